/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finding the rule that matches a message. */
#ifndef _NPAMP_MATCH_H
#define _NPAMP_MATCH_H

#include "policy/npamp_index.h"
#include "proto/npamp_mapping.h"

/**
 * struct npamp_question - a message, as the rules see it
 * @sender: who sends it, and to whom
 * @protocol: the name of its agreement
 * @session_method: for a session, the mapping's other name for its empty method; or NULL
 * @method: on HTTP carriage, without the target
 * @target: what it names, if @reach is NPAMP_REACH_ONE
 * @slot: numbers @protocol among its sender's
 * @reach: enum npamp_reach
 * @effect: enum npamp_effect
 * @claim: nothing but the sender's word bears out @effect
 * @by_path: its targets are HTTP paths
 */
struct npamp_question {
	const struct npamp_sender *sender;
	const char *protocol;
	const char *session_method;
	struct npamp_span method;
	struct npamp_span target;
	u8 slot;
	u8 reach;
	u8 effect;
	bool claim;
	bool by_path;
};

/* Each number is a rule's, or NPAMP_NO_RULE.  Only those before @rule count. */
struct npamp_match {
	u32 rule;	/* the first that matches */
	u32 rated[2];	/* the first two with a rate on a target that the message may reach */
	u32 targeted;	/* the first for this sender that names any target */
	u32 own_count;	/* how many rules from @targeted on are all for this sender */
};

/*
 * What one sender's messages have met in one index, so that they need not walk its chains
 * again.  All zeros is empty.  It is good for one generation of the policy.
 */
struct npamp_match_cache {
	struct npamp_cached_match {
		u32 key;
		struct npamp_match match;
	} general[4], by_method[8];
	struct npamp_cached_start {
		u32 key;
		u32 start;	/* the first rule for this sender in the chain of a target */
	} by_target[4];
	u32 evictions;
};

/* A label is not permission, so a bare claim counts as a write unless it is trusted. */
static inline int npamp_rule_refusal(const struct npamp_rule *rule,
				     const struct npamp_question *asked)
{
	u8 effect = asked->effect;

	if (asked->claim && !rule->trust_labels)
		effect = max_t(u8, effect, NPAMP_EFFECT_NON_IDEMPOTENT_WRITE);
	if (effect <= rule->max_effect)
		return 0;
	return rule->max_effect ? NPAMP_R_RULE_CEILING : NPAMP_R_RULE_DENIED;
}

struct npamp_match npamp_match_find(const struct npamp_policy *policy, enum npamp_rule_type type,
				    struct npamp_match_cache *cache,
				    const struct npamp_question *asked);

#endif /* _NPAMP_MATCH_H */
