/* SPDX-License-Identifier: GPL-2.0 */
/* A rule that decided something, and how netlink tells of it. */
#ifndef _NPAMP_DECISION_H
#define _NPAMP_DECISION_H

#include "policy/npamp_index.h"
#include "policy/npamp_rate.h"

/* It holds @rule. */
struct npamp_decision {
	struct npamp_rule *rule;
	u32 position;
	u32 in_sandbox;		/* a flag, so wide that there is no padding */
};

static inline struct npamp_decision npamp_policy_decision(const struct npamp_policy *policy,
							  u32 rule, bool in_sandbox)
{
	if (rule == NPAMP_NO_RULE)
		return (struct npamp_decision){};
	return (struct npamp_decision){
		npamp_rule_hold(policy->rules[rule]), rule + 1, in_sandbox
	};
}

bool npamp_decision_put(struct sk_buff *skb, const void *decision);
bool npamp_decision_put_nested(struct sk_buff *skb, int attr, const struct npamp_decision *made);

#endif /* _NPAMP_DECISION_H */
