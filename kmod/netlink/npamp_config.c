// SPDX-License-Identifier: GPL-2.0
/* Replacing the whole configuration at once. */

#include "netlink/npamp_netlink.h"
#include "policy/npamp_monitor.h"
#include "policy/npamp_policy.h"
#include "policy/npamp_reservation.h"
#include "socket/npamp_carried.h"

const struct nla_policy npamp_config_policy[NPAMP_A_CONFIG_MAX + 1] = {
	[NPAMP_A_CONFIG_AGREEMENT] = NLA_POLICY_NESTED(npamp_agreement_policy),
	[NPAMP_A_CONFIG_RULE] = NLA_POLICY_NESTED(npamp_rule_policy),
	[NPAMP_A_CONFIG_RESERVATION] = NLA_POLICY_NESTED(npamp_reservation_policy),
	[NPAMP_A_CONFIG_CHECK] = { .type = NLA_FLAG },
	[NPAMP_A_CONFIG_EXPOSURE] = NLA_POLICY_NESTED(npamp_exposure_policy),
	[NPAMP_A_CONFIG_HOST_FD] = { .type = NLA_U32 },
};

struct npamp_config {
	struct list_head agreements;
	struct list_head reservations;
	struct list_head exposures;
	struct npamp_net *host;		/* NULL leaves the exposures alone */
	struct npamp_policy *policy;
};

static int add_rule(struct npamp_policy *policy, const struct nlattr *nest,
		    struct netlink_ext_ack *extack)
{
	struct nlattr *attrs[NPAMP_A_RULE_MAX + 1];
	struct npamp_rule *rule;
	int err;

	if (policy->count == NPAMP_MAX_RULES)
		return NPAMP_NL_FAIL(extack, nest, NPAMP_TOO_MANY_RULES, E2BIG);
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
		return npamp_nl_add_reservation(&config->reservations, nla_data(nest),
						nla_len(nest), extack);
	case NPAMP_A_CONFIG_EXPOSURE:
		return npamp_nl_add_exposure(&config->exposures, config->host, nla_data(nest),
					     nla_len(nest), extack);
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
 * Sockets lose the old agreements before the old rules go, and gain the new ones only after
 * the new rules hold.  Exposures change first, and the lock keeps connect() out until the
 * rules have changed too.  @config is left with the old state.
 */
static int install(struct npamp_net *nn, struct npamp_config *config,
		   struct netlink_ext_ack *extack)
{
	lockdep_assert_held(&nn->lock);
	if (config->host) {
		struct npamp_net *host = list_empty(&config->exposures) ? NULL : config->host;
		int err = npamp_nl_set_host(nn, host, extack);

		if (err)
			return err;
		swap_lists(&nn->exposures, &config->exposures);
		npamp_service_enforce(nn);
	}
	swap_lists(&nn->agreements, &config->agreements);
	npamp_carried_refresh_all(nn, false);
	npamp_policy_keep_budgets(nn, config->policy);
	config->policy = npamp_policy_replace(nn, config->policy);
	npamp_carried_refresh_all(nn, true);
	npamp_inet_ops->review_offers(nn);
	swap_lists(&nn->reservations, &config->reservations);
	npamp_service_enforce(nn);
	return 0;
}

int npamp_config_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct nlattr *host_fd = info->attrs[NPAMP_A_CONFIG_HOST_FD];
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct npamp_config config = {
		.agreements = LIST_HEAD_INIT(config.agreements),
		.reservations = LIST_HEAD_INIT(config.reservations),
		.exposures = LIST_HEAD_INIT(config.exposures),
	};
	int err;

	if (host_fd || info->attrs[NPAMP_A_CONFIG_EXPOSURE]) {
		struct net *host = npamp_nl_get_host(host_fd, info->extack);

		if (IS_ERR(host))
			return PTR_ERR(host);
		config.host = npamp_pernet(host);
	}
	err = parse_config(&config, info);
	if (!err && !info->attrs[NPAMP_A_CONFIG_CHECK]) {
		mutex_lock(&nn->lock);
		err = install(nn, &config, info->extack);
		mutex_unlock(&nn->lock);
		npamp_nl_changed(info, err);
	}
	npamp_policy_retire(config.policy);
	npamp_agreement_free_all(&config.agreements);
	npamp_reservation_free_all(&config.reservations);
	npamp_reservation_free_all(&config.exposures);
	if (config.host)
		put_net(config.host->net);
	return err;
}
