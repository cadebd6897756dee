// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_policy.h"

/* The caller adds up to @count rules, and then calls npamp_policy_replace(). */
struct npamp_policy *npamp_policy_alloc(size_t count)
{
	size_t slots = roundup_pow_of_two(3 * count + 1);
	struct npamp_policy *policy;
	size_t words = NPAMP_RULE_KEYS * (count + ARRAY_SIZE(policy->index) * slots);
	u32 *word;

	policy = kvzalloc(struct_size(policy, rules, count) + words * sizeof(u32), GFP_KERNEL);
	if (!policy)
		return NULL;
	policy->mask = slots - 1;
	policy->listening = NPAMP_NO_RULE;
	word = memset32((u32 *)&policy->rules[count], NPAMP_NO_RULE, words);
	for (unsigned int by = 0; by < NPAMP_RULE_KEYS; by++) {
		policy->next[by] = word;
		word += count;
		for (unsigned int type = 0; type < ARRAY_SIZE(policy->index); type++) {
			policy->index[type].general = NPAMP_NO_RULE;
			policy->index[type].first[by] = word;
			word += slots;
		}
	}
	return policy;
}

void npamp_policy_free(struct npamp_policy *policy)
{
	for (u32 i = 0; policy && i < policy->count; i++)
		npamp_rule_release(policy->rules[i]);
	kvfree(policy);
}

static void link_rule(struct npamp_policy *policy, u32 number, enum npamp_rule_key by)
{
	const struct npamp_rule *rule = policy->rules[number];
	struct npamp_index *index = &policy->index[rule->type];
	u32 *first = &index->general;

	if (rule->keys[by].data) {
		first = npamp_policy_chain(policy, index, by, rule->keys[by]);
		index->keyed[by] = true;
	}
	policy->next[by][number] = *first;
	*first = number;
}

static void link_chains(struct npamp_policy *policy)
{
	for (u32 number = policy->count; number--;) {
		const struct npamp_rule *rule = policy->rules[number];

		if (rule->type == NPAMP_RULE_DENIES_LISTENING) {
			policy->next[NPAMP_BY_METHOD][number] = policy->listening;
			policy->listening = number;
			continue;
		}
		policy->index[rule->type].count++;
		link_rule(policy, number, NPAMP_BY_METHOD);
		if (rule->target.data)
			link_rule(policy, number, NPAMP_BY_TARGET);
	}
}

/* A rule that stays the same keeps its budgets, or each reload would lift every rate. */
void npamp_policy_keep_budgets(struct npamp_net *nn, struct npamp_policy *policy)
{
	const struct npamp_policy *old = npamp_net_policy(nn);
	struct npamp_table rated;

	npamp_table_init(&rated, true);
	for (u32 i = 0; old && i < old->count; i++)
		if (old->rules[i]->rate)
			npamp_table_add(&rated, &old->rules[i]->digest);
	for (u32 i = 0; i < policy->count; i++) {
		struct npamp_link *same = npamp_table_find(&rated, policy->rules[i]->digest.key);

		if (!same)
			continue;
		npamp_table_del(&rated, same);
		npamp_rule_release(policy->rules[i]);
		policy->rules[i] = npamp_rule_hold(container_of(same, struct npamp_rule, digest));
	}
	npamp_table_destroy(&rated);
}

/* Returns the old policy, to retire after unlocking. */
struct npamp_policy *npamp_policy_replace(struct npamp_net *nn, struct npamp_policy *policy)
{
	link_chains(policy);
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
	u32 at = policy ? policy->listening : NPAMP_NO_RULE;
	struct npamp_sender sender = { caller };

	while (at != NPAMP_NO_RULE && !npamp_rule_covers(policy->rules[at], &sender))
		at = policy->next[NPAMP_BY_METHOD][at];
	return npamp_policy_decision(policy, at, nn->host);
}
