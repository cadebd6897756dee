// SPDX-License-Identifier: GPL-2.0
/* Replacing the whole configuration at once. */

#include "netlink/npamp_netlink.h"
#include "policy/npamp_config.h"
#include "policy/npamp_monitor.h"
#include "policy/npamp_policy.h"
#include "socket/npamp_carried.h"

const struct nla_policy npamp_config_policy[NPAMP_A_CONFIG_MAX + 1] = {
	[NPAMP_A_CONFIG_AGREEMENT] = NLA_POLICY_NESTED(npamp_agreement_policy),
	[NPAMP_A_CONFIG_RULE] = NLA_POLICY_NESTED(npamp_rule_policy),
	[NPAMP_A_CONFIG_RESERVATION] = NLA_POLICY_NESTED(npamp_reservation_policy),
	[NPAMP_A_CONFIG_CHECK] = { .type = NLA_FLAG },
	[NPAMP_A_CONFIG_EXPOSURE] = NLA_POLICY_NESTED(npamp_exposure_policy),
	[NPAMP_A_CONFIG_HOST_FD] = { .type = NLA_U32 },
};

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
 * rules have changed too.  @config is left with the old state.  Without a host it leaves
 * the exposures alone.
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
	struct npamp_config config = { .owner_of = npamp_nl_owner_of };
	int err;

	if (host_fd || info->attrs[NPAMP_A_CONFIG_EXPOSURE]) {
		struct net *host = npamp_nl_get_host(host_fd, info->extack);

		if (IS_ERR(host))
			return PTR_ERR(host);
		config.host = npamp_pernet(host);
	}
	err = npamp_config_parse(&config, genlmsg_data(info->genlhdr), genlmsg_len(info->genlhdr),
				 info->extack);
	if (!err && !info->attrs[NPAMP_A_CONFIG_CHECK]) {
		mutex_lock(&nn->lock);
		err = install(nn, &config, info->extack);
		mutex_unlock(&nn->lock);
		npamp_nl_changed(info, err);
	}
	npamp_policy_retire(config.policy);
	config.policy = NULL;
	npamp_config_free(&config);
	if (config.host)
		put_net(config.host->net);
	return err;
}
