// SPDX-License-Identifier: GPL-2.0
/* The commands on single rules. */

#include "netlink/npamp_netlink.h"
#include "policy/npamp_agreement.h"
#include "policy/npamp_match.h"
#include "policy/npamp_monitor.h"
#include "socket/npamp_socket.h"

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

/* Fill in what the mapping knows of such a message, if its protocol has one. */
static void ask_mapping(struct npamp_net *nn, struct npamp_question *asked)
{
	const struct npamp_agreement *agreement = npamp_agreement_find(nn, asked->protocol);
	const struct npamp_mapping *mapping;
	const struct npamp_operation *op;

	mapping = npamp_mapping_of(agreement ? agreement->class :
					       npamp_mapping_class(asked->protocol));
	if (!mapping->name || !asked->method.data)
		return;
	op = npamp_operation_find(mapping, asked->method.data, asked->method.len);
	asked->effect = (op ? op->floor : mapping->unknown_floor) ?: asked->effect;
	if (!asked->method.len && mapping->session_method) {
		asked->session_method = mapping->session_method;
		asked->reach = NPAMP_REACH_ANY;
		asked->by_path = true;
	} else if (mapping->flags & NPAMP_MAPPING_CHECKED) {
		asked->by_path = false;
		if (!op || op->reach != NPAMP_REACH_ONE)
			asked->reach = op ? op->reach : NPAMP_REACH_ANY;
		else if (!asked->target.len)
			asked->reach = NPAMP_REACH_ANY;
	}
}

static int check(struct genl_info *info, const struct npamp_rule *message)
{
	struct npamp_caller caller = { .uid = message->uid, .cgroup = "/" };
	struct npamp_sender sender = {
		*message->peer ? NULL : &caller, message->peer, &message->service
	};
	struct npamp_question asked = {
		.sender = &sender,
		.protocol = message->protocol,
		.method = message->keys[NPAMP_BY_METHOD],
		.target = message->target,
		.reach = message->target.len ? NPAMP_REACH_ONE : NPAMP_REACH_NONE,
		.effect = NPAMP_EFFECT_READ_ONLY,
		.by_path = message->target.len && *message->target.data == '/',
	};
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct npamp_match_cache cache = {};
	struct npamp_decision decision = {};
	const struct npamp_policy *policy;
	int err;

	if (message->cgroup.data)
		caller.cgroup = (char *)message->cgroup.data;
	mutex_lock(&nn->lock);
	ask_mapping(nn, &asked);
	if (asked.by_path)
		asked.target = npamp_span_before_query(asked.target);
	policy = npamp_net_policy(nn);
	if (info->attrs[NPAMP_A_RULE_LISTEN])
		decision = npamp_policy_denies_listening(nn, &caller);
	else if (policy)
		decision = npamp_policy_decision(policy,
						 npamp_match_find(policy, NPAMP_RULE_DECIDES,
								  &cache, &asked).rule, false);
	mutex_unlock(&nn->lock);
	decision.in_sandbox = false;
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
