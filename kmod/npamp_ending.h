/* SPDX-License-Identifier: GPL-2.0 */
/* The endings that no message brings.  All need the association's lock. */
#ifndef _NPAMP_ENDING_H
#define _NPAMP_ENDING_H

#include "npamp_exchange.h"

void npamp_ending_abort(struct npamp_assoc *assoc, struct npamp_exchange *ex,
			enum npamp_reason reason, enum npamp_error error,
			const struct npamp_end *by);
void npamp_ending_deadline(struct npamp_assoc *assoc, struct npamp_exchange *ex);
void npamp_ending_agreement(struct npamp_end *end, u16 protocol);
void npamp_ending_shutdown(struct npamp_end *end, u8 how);
void npamp_ending_close(struct npamp_end *end, enum npamp_reason reason);
void npamp_ending_sever(struct npamp_end *end, enum npamp_reason reason);

#endif /* _NPAMP_ENDING_H */
