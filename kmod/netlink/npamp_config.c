// SPDX-License-Identifier: GPL-2.0

#include "netlink/npamp_netlink.h"
#include "policy/npamp_monitor.h"
#include "policy/npamp_policy.h"
#include "policy/npamp_reservation.h"
#include "socket/npamp_carried.h"

#define TOO_MANY_RULES	"there can be up to 65536 rules"

const struct nla_policy npamp_config_policy[NPAMP_A_CONFIG_MAX + 1] = {
	[NPAMP_A_CONFIG_AGREEMENT] = NLA_POLICY_NESTED(npamp_agreement_policy),
	[NPAMP_A_CONFIG_RULE] = NLA_POLICY_NESTED(npamp_rule_policy),
	[NPAMP_A_CONFIG_RESERVATION] = NLA_POLICY_NESTED(npamp_reservation_policy),
	[NPAMP_A_CONFIG_CHECK] = { .type = NLA_FLAG },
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
		return ERR_PTR(NPAMP_NL_FAIL(info->extack, NULL, TOO_MANY_RULES, E2BIG));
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
	if (!IS_ERR(policy))
		policy = npamp_policy_replace(nn, policy);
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

static bool put_decision(struct sk_buff *skb, const void *object)
{
	const struct npamp_decision *decision = object;

	return !decision->rule || npamp_rule_put(skb, decision->rule, decision->position);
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

		if (!npamp_nl_dump_one(skb, cb, put_decision, &listed))
			break;
	}
	mutex_unlock(&nn->lock);
	return skb->len;
}

int npamp_rule_check_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_rule *asked = npamp_rule_parse(info->attrs, false, info->extack);
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct npamp_decision decision = {};
	const struct npamp_policy *policy;
	struct npamp_caller caller = {};
	struct npamp_sender sender;
	u32 found;
	int err;

	if (IS_ERR(asked))
		return PTR_ERR(asked);
	caller.uid = asked->uid;
	caller.cgroup = asked->cgroup.data ? asked->text : "/";
	sender = (struct npamp_sender){
		*asked->peer ? NULL : &caller, asked->peer, &asked->service
	};

	mutex_lock(&nn->lock);
	policy = npamp_net_policy(nn);
	found = policy ? npamp_policy_find(policy, &sender, asked->protocol, asked->method) :
			 NPAMP_NO_RULE;
	if (found != NPAMP_NO_RULE)
		decision = (struct npamp_decision){ policy->rules[found], found + 1 };
	err = npamp_nl_reply(info, put_decision, &decision);
	mutex_unlock(&nn->lock);
	npamp_rule_release(asked);
	return err;
}

struct npamp_config {
	struct list_head agreements;
	struct list_head reservations;
	struct npamp_policy *policy;
};

static int add_rule(struct npamp_policy *policy, const struct nlattr *nest,
		    struct netlink_ext_ack *extack)
{
	struct nlattr *attrs[NPAMP_A_RULE_MAX + 1];
	struct npamp_rule *rule;
	int err;

	if (policy->count == NPAMP_MAX_RULES)
		return NPAMP_NL_FAIL(extack, nest, TOO_MANY_RULES, E2BIG);
	err = nla_parse_nested(attrs, NPAMP_A_RULE_MAX, nest, NULL, extack);
	rule = err ? ERR_PTR(err) : npamp_rule_parse(attrs, true, extack);
	if (IS_ERR(rule))
		return PTR_ERR(rule);
	policy->rules[policy->count++] = rule;
	return 0;
}

static int add_entry(struct npamp_config *config, const struct nlattr *nest,
		     struct netlink_ext_ack *extack)
{
	switch (nla_type(nest)) {
	case NPAMP_A_CONFIG_AGREEMENT:
		return npamp_agreement_add(&config->agreements, nla_data(nest), nla_len(nest),
					   extack);
	case NPAMP_A_CONFIG_RESERVATION:
		return npamp_reservation_add(&config->reservations, nla_data(nest), nla_len(nest),
					     extack);
	case NPAMP_A_CONFIG_RULE:
		return add_rule(config->policy, nest, extack);
	}
	return 0;
}

static int parse_config(struct npamp_config *config, struct genl_info *info)
{
	const struct nlattr *first = genlmsg_data(info->genlhdr), *nest;
	int len = genlmsg_len(info->genlhdr), left, err;

	config->policy = npamp_policy_alloc(min_t(size_t, NPAMP_MAX_RULES,
						  npamp_nl_count(first, len, NPAMP_A_CONFIG_RULE)));
	if (!config->policy)
		return -ENOMEM;
	nla_for_each_attr(nest, first, len, left) {
		err = add_entry(config, nest, info->extack);
		if (err) {
			info->extack->bad_attr = info->extack->bad_attr ?: nest;
			return err;
		}
		cond_resched();
	}
	return 0;
}

static void swap_lists(struct list_head *a, struct list_head *b)
{
	LIST_HEAD(held);

	list_splice_init(a, &held);
	list_splice_init(b, a);
	list_splice(&held, b);
}

/*
 * Sockets lose the old agreements before the old rules go, and gain the new
 * ones only after the new rules hold.  @config is left with the old state.
 */
static void install(struct npamp_net *nn, struct npamp_config *config)
{
	mutex_lock(&nn->lock);
	swap_lists(&nn->agreements, &config->agreements);
	npamp_carried_refresh_all(nn, false);
	config->policy = npamp_policy_replace(nn, config->policy);
	npamp_carried_refresh_all(nn, true);
	swap_lists(&nn->reservations, &config->reservations);
	npamp_service_enforce(nn);
	mutex_unlock(&nn->lock);
}

int npamp_config_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_config config = {
		.agreements = LIST_HEAD_INIT(config.agreements),
		.reservations = LIST_HEAD_INIT(config.reservations),
	};
	int err = parse_config(&config, info);

	if (!err && !info->attrs[NPAMP_A_CONFIG_CHECK]) {
		install(npamp_pernet(genl_info_net(info)), &config);
		npamp_nl_changed(info, 0);
	}
	npamp_policy_retire(config.policy);
	npamp_agreement_free_all(&config.agreements);
	npamp_reservation_free_all(&config.reservations);
	return err;
}
