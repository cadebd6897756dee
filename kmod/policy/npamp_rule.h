/* SPDX-License-Identifier: GPL-2.0 */
/* One of the operator's rules. */
#ifndef _NPAMP_RULE_H
#define _NPAMP_RULE_H

#include <linux/npamp_netlink.h>
#include <net/genetlink.h>

#include "policy/npamp_rate.h"
#include "policy/npamp_table.h"
#include "proto/npamp_msg.h"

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

/* A rule that decided something, held. */
struct npamp_decision {
	struct npamp_rule *rule;
	u32 position;
	u32 in_sandbox;		/* a flag, so wide that there is no padding */
};

extern const struct nla_policy npamp_rule_policy[NPAMP_A_RULE_MAX + 1];

struct npamp_rule *npamp_rule_parse(struct nlattr **attrs, bool verdict,
				    struct netlink_ext_ack *extack);
bool npamp_decision_put(struct sk_buff *skb, const void *decision);
bool npamp_decision_put_nested(struct sk_buff *skb, int attr, const struct npamp_decision *made);
bool npamp_rule_covers(const struct npamp_rule *rule, const struct npamp_sender *sender);

static inline struct npamp_rule *npamp_rule_hold(struct npamp_rule *rule)
{
	refcount_inc(&rule->refs);
	return rule;
}

void npamp_rule_release(struct npamp_rule *rule);

#endif /* _NPAMP_RULE_H */
