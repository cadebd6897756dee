/* SPDX-License-Identifier: GPL-2.0 */
/* The rules that are in force in a namespace. */
#ifndef _NPAMP_POLICY_H
#define _NPAMP_POLICY_H

#include "policy/npamp_decision.h"
#include "policy/npamp_net.h"

/* Under RCU: a number that changes with the rules of @nn. */
static inline u64 npamp_rules_generation(struct npamp_net *nn)
{
	const struct npamp_policy *policy = rcu_dereference(nn->policy);

	return policy ? policy->generation : 0;
}

void npamp_policy_keep_budgets(struct npamp_net *nn, struct npamp_policy *policy);
struct npamp_policy *npamp_policy_replace(struct npamp_net *nn, struct npamp_policy *policy);
void npamp_policy_retire(struct npamp_policy *policy);

struct npamp_decision npamp_policy_denies_connection(struct npamp_net *nn,
						     const struct npamp_sender *sender);
struct npamp_decision npamp_policy_denies_listening(struct npamp_net *nn,
						    const struct npamp_caller *caller);

#endif /* _NPAMP_POLICY_H */
