// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "policy/npamp_index.h"

/* The caller adds up to @count rules, and then calls npamp_policy_link(). */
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

void npamp_policy_link(struct npamp_policy *policy)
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

/* The first rule that keeps @caller from offering a service, or NPAMP_NO_RULE. */
u32 npamp_policy_find_listening(const struct npamp_policy *policy,
				const struct npamp_caller *caller)
{
	struct npamp_sender sender = { .caller = caller };
	u32 at = policy->listening;

	while (at != NPAMP_NO_RULE && !npamp_rule_covers(policy->rules[at], &sender))
		at = policy->next[NPAMP_BY_METHOD][at];
	return at;
}
