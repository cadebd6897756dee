/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* One of the operator's rules. */
#ifndef _NPAMP_RULE_H
#define _NPAMP_RULE_H

#include "policy/npamp_caller.h"
#include "policy/npamp_table.h"
#include "proto/npamp_msg.h"

#define NPAMP_MAX_RATE_COUNT	1000000
#define NPAMP_MAX_RATE_SECONDS	86400

/* The two things by which rules are looked up. */
enum npamp_rule_key {
	NPAMP_BY_METHOD,
	NPAMP_BY_TARGET,	/* a name, or a path as npamp_path_decode() gives it */
	NPAMP_RULE_KEYS
};

enum npamp_rule_type {
	NPAMP_RULE_DECIDES,	/* it has a ceiling or denies, and may have a rate too */
	NPAMP_RULE_LIMITS,	/* it has only a rate */
	NPAMP_RULE_DENIES_LISTENING,
};

/* Only its budgets change.  Each policy, refusal and audited call that has it holds it. */
struct npamp_rule {
	refcount_t refs;
	/* What it says */
	u8 type;
	u8 max_effect;		/* NPAMP_EFFECT_NONE denies */
	bool trust_labels;
	struct npamp_rate *rate;
	/* What it matches.  An invalid uid, an empty name or a NULL matches anything. */
	struct npamp_span keys[NPAMP_RULE_KEYS];
	kuid_t uid;
	struct npamp_span cgroup;
	struct npamp_span target;	/* as it was given */
	struct sockaddr_npamp service;
	char peer[NPAMP_NAME_SIZE];
	char protocol[NPAMP_NAME_SIZE];
	struct npamp_link digest;	/* linked only while a policy is replaced */
	char text[];		/* what the spans point at, each with a NUL */
};

struct npamp_rule *npamp_rule_parse(struct nlattr **attrs, bool verdict,
				    struct netlink_ext_ack *extack);
bool npamp_rule_covers(const struct npamp_rule *rule, const struct npamp_sender *sender);

static inline struct npamp_rule *npamp_rule_hold(struct npamp_rule *rule)
{
	refcount_inc(&rule->refs);
	return rule;
}

void npamp_rule_release(struct npamp_rule *rule);

#ifdef __KERNEL__
int npamp_rule_alloc_rate(struct npamp_rule *rule, struct nlattr **attrs);
void npamp_rule_free_rate(struct npamp_rule *rule);
#else
/* Only the kernel counts messages, so only there does a rule have budgets. */
static inline int npamp_rule_alloc_rate(struct npamp_rule *rule, struct nlattr **attrs)
{
	return 0;
}

static inline void npamp_rule_free_rate(struct npamp_rule *rule) { }
#endif

#endif /* _NPAMP_RULE_H */
