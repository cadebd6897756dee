/* SPDX-License-Identifier: GPL-2.0 */
/* Putting a message before the operator's rules, under the association's lock. */
#ifndef _NPAMP_JUDGE_H
#define _NPAMP_JUDGE_H

#include "npamp_audit.h"

/* Does anything but the receiver have a say in what @from sends, or want to know of it? */
static inline bool npamp_judge_is_needed(const struct npamp_end *from)
{
	return rcu_access_pointer(from->nn->policy) ||
	       rcu_access_pointer(from->assoc->nn->policy) || npamp_audit_is_on(from);
}

int npamp_judge(struct npamp_end *from, struct npamp_carriage carriage,
		const struct npamp_work *work, struct npamp_msg *msg, int receiver_refusal);
void npamp_judge_record_refusal(struct npamp_end *from, const struct npamp_msg *msg,
				enum npamp_reason reason, const struct npamp_end *reporter);

/* As npamp_judge()'s @receiver_refusal: only ask what the rules say, and spend no budget. */
#define NPAMP_JUDGE_ONLY_ASK	(-ECANCELED)
/* Likewise: the message passed the rules and then failed, so give back what it spent. */
#define NPAMP_JUDGE_REFUND	(-EALREADY)

#endif /* _NPAMP_JUDGE_H */
