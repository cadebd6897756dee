/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The audit: an event for each finished call.  While no monitor asks for it, it costs a message
 * only the tests below.  All of it needs the association's lock.
 */
#ifndef _NPAMP_AUDIT_H
#define _NPAMP_AUDIT_H

#include "npamp_assoc.h"

static inline bool npamp_audit_is_on(const struct npamp_end *from)
{
	return READ_ONCE(from->nn->auditors) | READ_ONCE(from->peer->nn->auditors);
}

void npamp_audit_begin(struct npamp_end *from, struct npamp_exchange *ex, struct npamp_span method,
		       const struct npamp_msg *msg);
void npamp_audit_count(struct npamp_assoc *assoc, struct npamp_party *sender, u32 octets);
void npamp_audit_finish(struct npamp_assoc *assoc, struct npamp_exchange *ex,
			enum npamp_outcome outcome);

#endif /* _NPAMP_AUDIT_H */
