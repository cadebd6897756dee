// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A message is matched in two steps.  The chains of its method give the first rule that names
 * no target, which is cached.  Only if a rule for the same sender with a target stands before
 * that is the message's own target looked up.
 *
 * A rule with a target also matches a message that may or may not reach it, but only to refuse
 * it or to count it.  Such a rule never allows what it cannot be sure of.
 */

#include "policy/npamp_match.h"
#include "proto/npamp_path.h"

static const struct npamp_match no_match = {
	NPAMP_NO_RULE, { NPAMP_NO_RULE, NPAMP_NO_RULE }, NPAMP_NO_RULE, 0
};

static bool covers(const struct npamp_rule *rule, const struct npamp_question *asked)
{
	return npamp_rule_covers(rule, asked->sender) &&
	       (!*rule->protocol || !strcasecmp(rule->protocol, asked->protocol));
}

static struct npamp_span session_method(const struct npamp_question *asked)
{
	return (struct npamp_span){ asked->session_method, strlen(asked->session_method) };
}

static void add_rated(struct npamp_match *match, u32 at)
{
	if (at < match->rated[0])
		swap(at, match->rated[0]);
	if (at != match->rated[0])
		match->rated[1] = min(match->rated[1], at);
}

/* Apply rule @at, whose target the message may reach.  Returns true if the rule refuses it. */
static bool refuses_unsure(const struct npamp_policy *policy, u32 at,
			   const struct npamp_question *asked, struct npamp_match *match)
{
	const struct npamp_rule *rule = policy->rules[at];

	if (npamp_rule_refusal(rule, asked))
		return true;
	if (rule->rate)
		add_rated(match, at);
	return false;
}

/* Does rule @at, which has a target, match a message whatever target that names? */
static bool matches_unnamed(const struct npamp_policy *policy, u32 at,
			    const struct npamp_question *asked, struct npamp_match *match)
{
	const struct npamp_rule *rule = policy->rules[at];

	if (asked->by_path && *rule->target.data != '/')
		return false;
	if (asked->reach == NPAMP_REACH_HOUSEKEEPING)
		return rule->max_effect;
	if (asked->reach == NPAMP_REACH_ANY)
		return refuses_unsure(policy, at, asked, match);
	if (match->targeted == NPAMP_NO_RULE)
		match->targeted = at;
	match->own_count += at == match->targeted + match->own_count;
	return false;
}

static noinline struct npamp_match walk_method(const struct npamp_policy *policy, u32 at,
					       const struct npamp_question *asked)
{
	struct npamp_match match = no_match;

	for (; at != NPAMP_NO_RULE; at = policy->next[NPAMP_BY_METHOD][at]) {
		const struct npamp_rule *rule = policy->rules[at];

		if (covers(rule, asked) &&
		    (!rule->target.data || matches_unnamed(policy, at, asked, &match)))
			break;
	}
	match.rule = at;
	return match;
}

/* All that walk_method() depends on, for one sender.  It is never 0. */
static inline u32 cache_key(u32 chain, const struct npamp_question *asked)
{
	u32 key = (chain + 1) << 10 | asked->slot << 7 | asked->by_path << 6;

	static_assert(NPAMP_MAX_PROTOCOLS <= 8, "the key has three bits for the slot");
	if (asked->reach == NPAMP_REACH_ANY)
		return key | asked->effect << 2 | asked->claim << 1;
	return key | (asked->reach == NPAMP_REACH_HOUSEKEEPING);
}

/* Any entry can hold any key, or two methods in turn could evict each other for ever. */
static __always_inline const struct npamp_match *
cached_walk(const struct npamp_policy *policy, u32 chain, const struct npamp_question *asked,
	    struct npamp_cached_match *entries, size_t count, u32 *evictions)
{
	u32 key = cache_key(chain, asked);
	struct npamp_cached_match *entry;

	if (chain == NPAMP_NO_RULE)
		return &no_match;
	for (entry = entries; entry < entries + count; entry++)
		if (entry->key == key)
			return &entry->match;
	entry = &entries[(*evictions)++ % count];
	*entry = (struct npamp_cached_match){ key, walk_method(policy, chain, asked) };
	return &entry->match;
}

static void add_method(const struct npamp_policy *policy, const struct npamp_index *index,
		       struct npamp_match_cache *cache, const struct npamp_question *asked,
		       struct npamp_span method, struct npamp_match *match)
{
	u32 chain = *npamp_policy_chain(policy, index, NPAMP_BY_METHOD, method);
	const struct npamp_match *own = cached_walk(policy, chain, asked, cache->by_method,
						    ARRAY_SIZE(cache->by_method),
						    &cache->evictions);

	match->rule = min(match->rule, own->rule);
	if (own->rated[0] != NPAMP_NO_RULE) {
		add_rated(match, own->rated[0]);
		add_rated(match, own->rated[1]);
	}
	if (own->targeted < match->targeted) {
		match->targeted = own->targeted;
		match->own_count = own->own_count;
	}
}

/* Many senders may each have a rule on one target, so the place of ours is remembered. */
static noinline u32 first_covering(const struct npamp_policy *policy, u32 chain,
				   struct npamp_match_cache *cache,
				   const struct npamp_question *asked)
{
	struct npamp_cached_start *entry = &cache->by_target[chain % ARRAY_SIZE(cache->by_target)];
	u32 key = cache_key(chain, asked), at = chain;

	if (entry->key == key)
		return entry->start;
	while (at != NPAMP_NO_RULE && !covers(policy->rules[at], asked))
		at = policy->next[NPAMP_BY_TARGET][at];
	*entry = (struct npamp_cached_start){ key, at };
	return at;
}

static noinline bool covers_method(const struct npamp_rule *rule,
				   const struct npamp_question *asked)
{
	struct npamp_span method = rule->keys[NPAMP_BY_METHOD];

	return covers(rule, asked) &&
	       (!method.data || npamp_text_same_letters(method, asked->method));
}

static __always_inline void add_target(const struct npamp_policy *policy,
				       const struct npamp_index *index,
				       struct npamp_match_cache *cache,
				       const struct npamp_question *asked, struct npamp_span target,
				       struct npamp_match *match)
{
	u32 at = *npamp_policy_chain(policy, index, NPAMP_BY_TARGET, target);

	if (at < match->rule && at - match->targeted >= match->own_count)
		at = first_covering(policy, at, cache, asked);
	for (; at < match->rule; at = policy->next[NPAMP_BY_TARGET][at]) {
		const struct npamp_rule *rule = policy->rules[at];

		if (at - match->targeted >= match->own_count && !covers_method(rule, asked))
			continue;
		/* A name matches exactly, but many servers take a path in any letter case. */
		if (npamp_span_equal(rule->keys[NPAMP_BY_TARGET], target) ||
		    (asked->by_path && refuses_unsure(policy, at, asked, match))) {
			match->rule = at;
			return;
		}
	}
}

/*
 * A path matches the rules for itself and for each path above it.  A name that looks like a
 * path matches only its own, which was kept decoded.  Returns false if either is ambiguous.
 */
static noinline_for_stack bool add_path(const struct npamp_policy *policy,
					const struct npamp_index *index,
					struct npamp_match_cache *cache,
					const struct npamp_question *asked,
					struct npamp_match *match)
{
	u8 path[NPAMP_PATH_KEPT];
	u32 len = npamp_path_decode(asked->target, path);

	if (!len || (!asked->by_path && len != asked->target.len))
		return false;
	for (u32 end = asked->by_path ? 1 : len; end <= len; end++)
		if (end == 1 || end == len || path[end] == '/')
			add_target(policy, index, cache, asked, (struct npamp_span){ path, end },
				   match);
	return true;
}

static __always_inline struct npamp_match by_method(const struct npamp_policy *policy,
						    const struct npamp_index *index,
						    struct npamp_match_cache *cache,
						    const struct npamp_question *asked)
{
	struct npamp_match match = *cached_walk(policy, index->general, asked, cache->general,
						ARRAY_SIZE(cache->general), &cache->evictions);

	if (!index->keyed[NPAMP_BY_METHOD])
		return match;
	add_method(policy, index, cache, asked, asked->method, &match);
	if (asked->session_method)
		add_method(policy, index, cache, asked, session_method(asked), &match);
	return match;
}

static noinline struct npamp_match match_ambiguous(const struct npamp_policy *policy,
						   const struct npamp_index *index,
						   struct npamp_match_cache *cache,
						   struct npamp_question asked)
{
	asked.reach = NPAMP_REACH_ANY;
	return by_method(policy, index, cache, &asked);
}

/* In the result, npamp_match.targeted is NPAMP_NO_RULE unless the message's target mattered. */
struct npamp_match npamp_match_find(const struct npamp_policy *policy, enum npamp_rule_type type,
				    struct npamp_match_cache *cache,
				    const struct npamp_question *asked)
{
	const struct npamp_index *index = &policy->index[type];
	struct npamp_match match = by_method(policy, index, cache, asked);

	if (match.targeted >= match.rule || asked->reach != NPAMP_REACH_ONE)
		match.targeted = NPAMP_NO_RULE;
	else if (*asked->target.data != '/')
		add_target(policy, index, cache, asked, asked->target, &match);
	else if (!add_path(policy, index, cache, asked, &match))
		match = match_ambiguous(policy, index, cache, *asked);
	return match;
}
