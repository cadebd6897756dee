/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A sender mostly repeats itself, so what the rules have allowed it is remembered, and the same
 * again needs no judging.  A shortcut only ever allows: for anything else npamp_judge() runs.
 * It covers requests and notifications of a checked mapping, and needs the association's lock.
 */
#ifndef _NPAMP_SHORTCUT_H
#define _NPAMP_SHORTCUT_H

#include "npamp_assoc.h"

/* What npamp_judge() went by when it allowed a message.  It is good under RCU. */
struct npamp_grounds {
	u64 generations;			/* the sum over the policies that it read */
	struct npamp_rate *rate;		/* the one that counted the message, if any */
	const struct npamp_catalog *catalog;	/* the receiver's, if that has the target */
	unsigned int slot;			/* of the agreement, at the receiver */
};

bool npamp_shortcut_allows(struct npamp_end *from, const struct npamp_operation *op,
			   struct npamp_msg *msg);
void npamp_shortcut_learn(struct npamp_end *from, const struct npamp_operation *op,
			  const struct npamp_msg *msg, const struct npamp_grounds *grounds);
void npamp_shortcut_forget(struct npamp_assoc *assoc);

#endif /* _NPAMP_SHORTCUT_H */
