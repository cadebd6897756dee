/* SPDX-License-Identifier: GPL-2.0 */
/* One of the operator's rules. */
#ifndef _NPAMP_RULE_H
#define _NPAMP_RULE_H

#include <linux/npamp_netlink.h>
#include <net/genetlink.h>

#include "policy/npamp_caller.h"
#include "proto/npamp_msg.h"

/* It never changes.  Each policy and each entry of the history that has it holds it. */
struct npamp_rule {
	refcount_t refs;
	/* What it matches.  An invalid uid, an empty name or a NULL matches anything. */
	kuid_t uid;
	struct npamp_span cgroup;
	struct npamp_span method;
	struct sockaddr_npamp service;
	char peer[NPAMP_NAME_SIZE];
	char protocol[NPAMP_NAME_SIZE];
	/* What it says */
	u8 max_effect;		/* NPAMP_EFFECT_NONE denies */
	bool trust_labels;
	char text[];		/* the cgroup and the method, each with a NUL */
};

/* Who sends, and to whom.  It is a process or a peer; the pointers are borrowed. */
struct npamp_sender {
	const struct npamp_caller *caller;
	const char *peer;
	const struct sockaddr_npamp *service;
};

extern const struct nla_policy npamp_rule_policy[NPAMP_A_RULE_MAX + 1];

struct npamp_rule *npamp_rule_parse(struct nlattr **attrs, bool verdict,
				    struct netlink_ext_ack *extack);
bool npamp_rule_put(struct sk_buff *skb, const struct npamp_rule *rule, u32 position);
bool npamp_rule_covers(const struct npamp_rule *rule, const struct npamp_sender *sender);

static inline struct npamp_rule *npamp_rule_hold(struct npamp_rule *rule)
{
	refcount_inc(&rule->refs);
	return rule;
}

void npamp_rule_release(struct npamp_rule *rule);

#endif /* _NPAMP_RULE_H */
