// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_decision.h"
#include "policy/npamp_genl.h"

static bool put_verdict(struct sk_buff *skb, const struct npamp_rule *rule)
{
	if (rule->rate && (nla_put_u32(skb, NPAMP_A_RULE_RATE_COUNT, rule->rate->count) ||
			   nla_put_u32(skb, NPAMP_A_RULE_RATE_SECONDS, rule->rate->seconds)))
		return false;
	return rule->type == NPAMP_RULE_LIMITS ||
	       (npamp_nl_put_flag(skb, NPAMP_A_RULE_TRUST_LABELS, rule->trust_labels) &&
		npamp_nl_put_flag(skb, NPAMP_A_RULE_DENY, !rule->max_effect) &&
		npamp_nl_put_flag(skb, NPAMP_A_RULE_LISTEN, rule->type != NPAMP_RULE_DECIDES) &&
		npamp_nl_put_u8(skb, NPAMP_A_RULE_MAX_EFFECT, rule->max_effect));
}

/* This is an npamp_nl_put_t.  A decision with no rule has no attributes. */
bool npamp_decision_put(struct sk_buff *skb, const void *decision)
{
	const struct npamp_decision *made = decision;
	const struct npamp_rule *rule = made->rule;
	const char *method = rule ? rule->keys[NPAMP_BY_METHOD].data : NULL;

	return !rule ||
	       (!nla_put_u32(skb, NPAMP_A_RULE_POSITION, made->position) &&
		npamp_nl_put_flag(skb, NPAMP_A_RULE_SANDBOX, made->in_sandbox) &&
		npamp_nl_put_uid(skb, NPAMP_A_RULE_UID, rule->uid) &&
		npamp_nl_put_name(skb, NPAMP_A_RULE_CGROUP, rule->cgroup.data) &&
		npamp_nl_put_name(skb, NPAMP_A_RULE_PEER, rule->peer) &&
		npamp_nl_put_address(skb, NPAMP_A_RULE_SERVICE, &rule->service) &&
		npamp_nl_put_name(skb, NPAMP_A_RULE_PROTOCOL, rule->protocol) &&
		!(method && nla_put_string(skb, NPAMP_A_RULE_METHOD, method)) &&
		npamp_nl_put_name(skb, NPAMP_A_RULE_TARGET, rule->target.data) &&
		put_verdict(skb, rule));
}

bool npamp_decision_put_nested(struct sk_buff *skb, int attr, const struct npamp_decision *made)
{
	struct nlattr *nest;

	if (!made->rule)
		return true;
	nest = nla_nest_start(skb, attr);
	if (!nest || !npamp_decision_put(skb, made))
		return false;
	nla_nest_end(skb, nest);
	return true;
}
