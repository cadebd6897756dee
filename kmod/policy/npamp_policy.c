// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_policy.h"

/* Two rules that say the same have the same digest.  It is keyed, so no others do. */
static u64 digest_of(struct nlattr **attrs)
{
	u64 parts[NPAMP_A_RULE_MAX + 1] = {};

	for (int type = NPAMP_A_RULE_POSITION + 1; type <= NPAMP_A_RULE_MAX; type++)
		if (attrs[type])
			parts[type] = npamp_table_hash(nla_data(attrs[type]), nla_len(attrs[type]));
	return npamp_table_hash(parts, sizeof(parts));
}

/* Give @rule the rate that its @attrs have, and the digest by which it keeps its budgets. */
int npamp_rule_alloc_rate(struct npamp_rule *rule, struct nlattr **attrs)
{
	bool names_sender = uid_valid(rule->uid) || rule->cgroup.data || *rule->peer;

	rule->digest.key = digest_of(attrs);
	rule->rate = npamp_rate_alloc(nla_get_u32(attrs[NPAMP_A_RULE_RATE_COUNT]),
				      nla_get_u32(attrs[NPAMP_A_RULE_RATE_SECONDS]), !names_sender);
	return rule->rate ? 0 : -ENOMEM;
}

void npamp_rule_free_rate(struct npamp_rule *rule)
{
	npamp_rate_free(rule->rate);
}

/* A rule that stays the same keeps its budgets, or each reload would lift every rate. */
void npamp_policy_keep_budgets(struct npamp_net *nn, struct npamp_policy *policy)
{
	const struct npamp_policy *old = npamp_net_policy(nn);
	struct npamp_table rated;

	npamp_table_init(&rated, NPAMP_KEYS_HASHED);
	for (u32 i = 0; old && i < old->count; i++)
		if (old->rules[i]->rate)
			npamp_table_add(&rated, &old->rules[i]->digest);
	for (u32 i = 0; i < policy->count; i++) {
		struct npamp_link *same = npamp_table_find(&rated, policy->rules[i]->digest.key);

		if (!same || !policy->rules[i]->rate)
			continue;
		npamp_table_del(&rated, same);
		npamp_rule_release(policy->rules[i]);
		policy->rules[i] = npamp_rule_hold(container_of(same, struct npamp_rule, digest));
	}
	npamp_table_destroy(&rated);
}

/* Link @policy and put it in force.  Returns the old one, to retire after unlocking. */
struct npamp_policy *npamp_policy_replace(struct npamp_net *nn, struct npamp_policy *policy)
{
	npamp_policy_link(policy);
	policy->generation = ++nn->policy_generation;
	return rcu_replace_pointer(nn->policy, policy, lockdep_is_held(&nn->lock));
}

void npamp_policy_retire(struct npamp_policy *policy)
{
	if (policy)
		synchronize_rcu_expedited();
	npamp_policy_free(policy);
}

/* The rule, if any, that leaves @sender nothing to send. */
struct npamp_decision npamp_policy_denies_connection(struct npamp_net *nn,
						     const struct npamp_sender *sender)
{
	const struct npamp_policy *policy = npamp_net_policy(nn);

	for (u32 i = 0; policy && i < policy->count; i++) {
		const struct npamp_rule *rule = policy->rules[i];

		if (rule->type != NPAMP_RULE_DECIDES || !npamp_rule_covers(rule, sender))
			continue;
		if (rule->max_effect)
			break;
		if (!*rule->protocol && !rule->keys[NPAMP_BY_METHOD].data && !rule->target.data)
			return npamp_policy_decision(policy, i, nn->host);
	}
	return (struct npamp_decision){};
}

/* The rule, if any, that keeps @caller from offering a service. */
struct npamp_decision npamp_policy_denies_listening(struct npamp_net *nn,
						    const struct npamp_caller *caller)
{
	const struct npamp_policy *policy = npamp_net_policy(nn);
	u32 at = policy ? npamp_policy_find_listening(policy, caller) : NPAMP_NO_RULE;

	return npamp_policy_decision(policy, at, nn->host);
}
