// SPDX-License-Identifier: GPL-2.0

#include <linux/hash.h>

#include "policy/npamp_policy.h"
#include "proto/npamp_compat.h"

/* The caller adds up to @count rules, and then calls npamp_policy_replace(). */
struct npamp_policy *npamp_policy_alloc(size_t count)
{
	size_t buckets = roundup_pow_of_two(2 * count + 2);
	struct npamp_policy *policy;

	policy = kvzalloc(struct_size(policy, rules, count) + (count + buckets) * sizeof(u32),
			  GFP_KERNEL);
	if (!policy)
		return NULL;
	policy->next = (u32 *)&policy->rules[count];
	policy->methods = policy->next + count;
	policy->method_mask = buckets - 1;
	memset32(policy->methods, NPAMP_NO_RULE, buckets);
	return policy;
}

void npamp_policy_free(struct npamp_policy *policy)
{
	for (u32 i = 0; policy && i < policy->count; i++)
		npamp_rule_release(policy->rules[i]);
	kvfree(policy);
}

static inline u64 word_at(struct npamp_span text, size_t at)
{
	return get_unaligned((const u64 *)(text.data + at));
}

/*
 * The operator chooses what is in the table, so the hash needs no key.  Each
 * message pays for it, so it goes by words; the last may overlap another.
 */
static inline u32 hash_method(struct npamp_span method)
{
	u64 hash = method.len;

	if (method.len < sizeof(u64)) {
		for (size_t at = 0; at < method.len; at++)
			hash = hash << 8 | method.data[at];
	} else {
		for (size_t at = 0; at + sizeof(u64) < method.len; at += sizeof(u64))
			hash = ror64((hash ^ word_at(method, at)) * GOLDEN_RATIO_64, 32);
		hash ^= word_at(method, method.len - sizeof(u64));
	}
	return hash_64(hash, 32);
}

static inline bool same_method(struct npamp_span a, struct npamp_span b)
{
	size_t last = a.len - sizeof(u64);

	if (a.len != b.len || last > sizeof(u64))
		return npamp_span_equal(a, b);
	return word_at(a, 0) == word_at(b, 0) && word_at(a, last) == word_at(b, last);
}

static inline u32 *method_chain(const struct npamp_policy *policy, struct npamp_span method)
{
	for (u32 at = reciprocal_scale(hash_method(method), policy->method_mask + 1); ; at++) {
		u32 *first = &policy->methods[at & policy->method_mask];

		if (*first == NPAMP_NO_RULE || same_method(policy->rules[*first]->method, method))
			return first;
	}
}

static void link_chains(struct npamp_policy *policy)
{
	bool any_method = false;

	policy->general = NPAMP_NO_RULE;
	for (u32 i = policy->count; i--;) {
		struct npamp_span method = policy->rules[i]->method;
		u32 *first = method.data ? method_chain(policy, method) : &policy->general;

		policy->next[i] = *first;
		*first = i;
		any_method |= !!method.data;
	}
	if (!any_method)
		policy->method_mask = 0;
}

/* Under the namespace's lock.  Returns the old one, to retire after unlocking. */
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

static u32 walk(const struct npamp_policy *policy, u32 at, const struct npamp_sender *sender,
		const char *protocol)
{
	for (; at != NPAMP_NO_RULE; at = policy->next[at]) {
		const struct npamp_rule *rule = policy->rules[at];

		if (npamp_rule_covers(rule, sender) &&
		    (!*rule->protocol || !strcmp(rule->protocol, protocol)))
			break;
	}
	return at;
}

static inline u32 first_for_method(const struct npamp_policy *policy, struct npamp_span method)
{
	return policy->method_mask ? *method_chain(policy, method) : NPAMP_NO_RULE;
}

/* The index of the first rule that matches, or NPAMP_NO_RULE. */
u32 npamp_policy_find(const struct npamp_policy *policy, const struct npamp_sender *sender,
		      const char *protocol, struct npamp_span method)
{
	return min(walk(policy, policy->general, sender, protocol),
		   walk(policy, first_for_method(policy, method), sender, protocol));
}

/* Any entry can hold any key, or two methods in turn could evict each other for ever. */
static struct npamp_verdict *method_verdict(struct npamp_verdicts *verdicts, u32 key)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(verdicts->by_method); i++)
		if (verdicts->by_method[i].key == key)
			return &verdicts->by_method[i];
	return &verdicts->by_method[verdicts->evictions++ % ARRAY_SIZE(verdicts->by_method)];
}

static inline u32 cached_walk(const struct npamp_policy *policy, u32 chain,
			      struct npamp_verdicts *verdicts, const struct npamp_question *asked)
{
	u32 key = chain * NPAMP_MAX_PROTOCOLS + asked->slot + 1;
	struct npamp_verdict *entry;

	if (chain == NPAMP_NO_RULE)
		return NPAMP_NO_RULE;
	entry = chain == policy->general ? &verdicts->general[asked->slot] :
					   method_verdict(verdicts, key);
	if (unlikely(entry->key != key))
		*entry = (struct npamp_verdict){
			key, walk(policy, chain, asked->sender, asked->protocol)
		};
	return entry->rule;
}

/* A label is not permission, so a bare claim counts as a write unless it is trusted. */
static int apply(const struct npamp_rule *rule, const struct npamp_msg *msg)
{
	u8 effect = msg->effect;

	if (!rule->max_effect)
		return NPAMP_R_RULE_DENIED;
	if (msg->claim && !rule->trust_labels)
		effect = max_t(u8, effect, NPAMP_EFFECT_NON_IDEMPOTENT_WRITE);
	return effect > rule->max_effect ? NPAMP_R_RULE_CEILING : 0;
}

/* For a message whose effect has been set, in a namespace that has a policy. */
int npamp_policy_judge(struct npamp_net *nn, struct npamp_verdicts *verdicts,
		       const struct npamp_question *asked, const struct npamp_msg *msg)
{
	const struct npamp_policy *policy;
	int reason;
	u32 rule;

	rcu_read_lock();
	policy = rcu_dereference(nn->policy);
	if (verdicts->generation != policy->generation)
		*verdicts = (struct npamp_verdicts){ .generation = policy->generation };
	rule = min(cached_walk(policy, policy->general, verdicts, asked),
		   cached_walk(policy, first_for_method(policy, asked->method), verdicts, asked));
	verdicts->refused_by = rule;
	reason = rule == NPAMP_NO_RULE ? 0 : apply(policy->rules[rule], msg);
	rcu_read_unlock();
	return reason;
}

static struct npamp_decision decision(const struct npamp_policy *policy, u32 rule)
{
	return (struct npamp_decision){ npamp_rule_hold(policy->rules[rule]), rule + 1 };
}

/* Straight after npamp_policy_judge() has refused.  The rule may just have been replaced. */
struct npamp_decision npamp_policy_last_refusal(struct npamp_net *nn,
						const struct npamp_verdicts *verdicts)
{
	struct npamp_decision made = {};
	const struct npamp_policy *policy;

	rcu_read_lock();
	policy = rcu_dereference(nn->policy);
	if (policy->generation == verdicts->generation)
		made = decision(policy, verdicts->refused_by);
	rcu_read_unlock();
	return made;
}

/* Under the namespace's lock: the rule, if any, that leaves @sender nothing to send. */
struct npamp_decision npamp_policy_denies_connection(struct npamp_net *nn,
						     const struct npamp_sender *sender)
{
	const struct npamp_policy *policy = npamp_net_policy(nn);

	for (u32 i = 0; policy && i < policy->count; i++) {
		const struct npamp_rule *rule = policy->rules[i];

		if (!npamp_rule_covers(rule, sender))
			continue;
		if (rule->max_effect)
			break;
		if (!*rule->protocol && !rule->method.data)
			return decision(policy, i);
	}
	return (struct npamp_decision){};
}
