/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The operator's rules as an ordered list, with the chains by which they are found. */
#ifndef _NPAMP_INDEX_H
#define _NPAMP_INDEX_H

#include "policy/npamp_name.h"
#include "policy/npamp_rule.h"
#include "proto/npamp_text.h"

#define NPAMP_MAX_RULES		65536
#define NPAMP_TOO_MANY_RULES	"there can be up to 65536 rules"
#define NPAMP_NO_RULE		U32_MAX

/* The chains of the rules that decide, or of those that only limit. */
struct npamp_index {
	u32 count;
	u32 general;			/* the first rule that names no method */
	bool keyed[NPAMP_RULE_KEYS];	/* any rule has such a key */
	u32 *first[NPAMP_RULE_KEYS];	/* the first rule with each key, by hash */
};

/*
 * It never changes: an edit makes a new one, under the namespace's lock, and messages read it
 * under RCU.  A rule's number is its place in @rules.  Each rule is in the chain of its method
 * or in the general one, and if it has a target, also in the chain of that.  Keys that differ
 * only in letter case share a chain, and every chain is in order.
 */
struct npamp_policy {
	u64 generation;
	u32 count;
	u32 mask;			/* of each npamp_index.first */
	u32 listening;			/* the first rule on listening; they are a chain too */
	struct npamp_index index[NPAMP_RULE_LIMITS + 1];
	u32 *next[NPAMP_RULE_KEYS];	/* by rule */
	struct npamp_rule *rules[];
};

/* The slot that has the first rule with @key, or the free one where that belongs. */
static __always_inline u32 *npamp_policy_chain(const struct npamp_policy *policy,
					       const struct npamp_index *index,
					       enum npamp_rule_key by, struct npamp_span key)
{
	for (u32 at = npamp_name_hash(key, NPAMP_ANY_CASE); ; at++) {
		u32 *first = &index->first[by][at & policy->mask];

		if (*first == NPAMP_NO_RULE ||
		    npamp_span_equal(policy->rules[*first]->keys[by], key) ||
		    npamp_text_same_letters(policy->rules[*first]->keys[by], key))
			return first;
	}
}

struct npamp_policy *npamp_policy_alloc(size_t count);
void npamp_policy_free(struct npamp_policy *policy);
void npamp_policy_link(struct npamp_policy *policy);
u32 npamp_policy_find_listening(const struct npamp_policy *policy,
				const struct npamp_caller *caller);

#endif /* _NPAMP_INDEX_H */
