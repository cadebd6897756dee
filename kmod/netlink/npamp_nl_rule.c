// SPDX-License-Identifier: GPL-2.0
/* The commands on single rules. */

#include "netlink/npamp_netlink.h"
#include "policy/npamp_check.h"
#include "policy/npamp_monitor.h"
#include "policy/npamp_policy.h"
#include "socket/npamp_socket.h"

const struct nla_policy npamp_rule_policy[NPAMP_A_RULE_MAX + 1] = {
	[NPAMP_A_RULE_POSITION] = NLA_POLICY_MIN(NLA_U32, 1),
	[NPAMP_A_RULE_UID] = { .type = NLA_U32 },
	[NPAMP_A_RULE_CGROUP] = { .type = NLA_NUL_STRING, .len = NPAMP_CGROUP_MAX },
	[NPAMP_A_RULE_PEER] = NPAMP_NL_NAME(NPAMP_NAME_SIZE),
	[NPAMP_A_RULE_SERVICE] = NLA_POLICY_EXACT_LEN(sizeof(struct sockaddr_npamp)),
	[NPAMP_A_RULE_PROTOCOL] = NPAMP_NL_NAME(NPAMP_NAME_SIZE),
	[NPAMP_A_RULE_METHOD] = { .type = NLA_NUL_STRING, .len = U8_MAX },
	[NPAMP_A_RULE_MAX_EFFECT] = NLA_POLICY_RANGE(NLA_U8, NPAMP_EFFECT_READ_ONLY,
						     NPAMP_EFFECT_DESTRUCTIVE),
	[NPAMP_A_RULE_DENY] = { .type = NLA_FLAG },
	[NPAMP_A_RULE_TRUST_LABELS] = { .type = NLA_FLAG },
	[NPAMP_A_RULE_TARGET] = { .type = NLA_NUL_STRING, .len = U8_MAX },
	[NPAMP_A_RULE_RATE_COUNT] = { .type = NLA_U32 },
	[NPAMP_A_RULE_RATE_SECONDS] = { .type = NLA_U32 },
	[NPAMP_A_RULE_LISTEN] = { .type = NLA_FLAG },
};

/* A copy of @old with @rule put at a position, or with NULL, without the rule there. */
static struct npamp_policy *edited(const struct npamp_policy *old, struct npamp_rule *rule,
				   struct genl_info *info)
{
	struct nlattr *position = info->attrs[NPAMP_A_RULE_POSITION];
	u32 count = old ? old->count : 0, at = position ? nla_get_u32(position) - 1 : count;
	struct npamp_policy *policy;

	if (at >= count + !!rule)
		return ERR_PTR(NPAMP_NL_FAIL(info->extack, position,
					     "there is no rule with that number", ENOENT));
	if (rule && count == NPAMP_MAX_RULES)
		return ERR_PTR(NPAMP_NL_FAIL(info->extack, NULL, NPAMP_TOO_MANY_RULES, E2BIG));
	policy = npamp_policy_alloc(count + 1);
	if (!policy)
		return ERR_PTR(-ENOMEM);

	for (u32 i = 0; i <= count; i++) {
		if (i == at && rule)
			policy->rules[policy->count++] = npamp_rule_hold(rule);
		if (i < count && (i != at || rule))
			policy->rules[policy->count++] = npamp_rule_hold(old->rules[i]);
	}
	return policy;
}

static int edit(struct genl_info *info, struct npamp_rule *rule)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct npamp_policy *policy;

	mutex_lock(&nn->lock);
	policy = edited(npamp_net_policy(nn), rule, info);
	if (!IS_ERR(policy)) {
		policy = npamp_policy_replace(nn, policy);
		npamp_inet_ops->review_offers(nn);
	}
	if (!IS_ERR(policy) && rule && rule->type == NPAMP_RULE_DENIES_LISTENING)
		npamp_service_enforce(nn);
	mutex_unlock(&nn->lock);
	if (IS_ERR(policy))
		return PTR_ERR(policy);
	npamp_policy_retire(policy);
	return npamp_nl_changed(info, 0);
}

int npamp_rule_new_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_rule *rule = npamp_rule_parse(info->attrs, true, info->extack);
	int err;

	if (IS_ERR(rule))
		return PTR_ERR(rule);
	err = edit(info, rule);
	npamp_rule_release(rule);
	return err;
}

int npamp_rule_del_doit(struct sk_buff *skb, struct genl_info *info)
{
	return GENL_REQ_ATTR_CHECK(info, NPAMP_A_RULE_POSITION) ? -EINVAL : edit(info, NULL);
}

int npamp_rule_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct npamp_net *nn = npamp_pernet(sock_net(skb->sk));
	const struct npamp_policy *policy;
	u64 *next = npamp_nl_cursor(cb);

	mutex_lock(&nn->lock);
	policy = npamp_net_policy(nn);
	/* A listing that mixes two policies is marked as interrupted. */
	cb->seq = nn->policy_generation;
	for (; policy && *next < policy->count; ++*next) {
		struct npamp_decision listed = { policy->rules[*next], *next + 1 };

		if (!npamp_nl_dump_one(skb, cb, npamp_decision_put, &listed))
			break;
	}
	mutex_unlock(&nn->lock);
	return skb->len;
}

static int check(struct genl_info *info, const struct npamp_rule *message)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	const struct npamp_policy *policy;
	struct npamp_decision decision;
	u32 rule = NPAMP_NO_RULE;
	int err;

	mutex_lock(&nn->lock);
	policy = npamp_net_policy(nn);
	if (policy)
		rule = npamp_check_find_rule(policy, &nn->agreements, message, info->attrs);
	decision = npamp_policy_decision(policy, rule, false);
	mutex_unlock(&nn->lock);
	err = npamp_nl_reply(info, npamp_decision_put, &decision);
	npamp_rule_release(decision.rule);
	return err;
}

int npamp_rule_check_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_rule *message = npamp_rule_parse(info->attrs, false, info->extack);
	int err;

	if (IS_ERR(message))
		return PTR_ERR(message);
	err = check(info, message);
	npamp_rule_release(message);
	return err;
}
