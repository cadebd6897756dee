/* SPDX-License-Identifier: GPL-2.0 */
/* The operator's interface: the handlers of the netlink commands, and the sysctls. */
#ifndef _NPAMP_NETLINK_H
#define _NPAMP_NETLINK_H

#include "policy/npamp_genl.h"
#include "policy/npamp_net.h"

extern const struct nla_policy npamp_agreement_policy[NPAMP_A_AGREEMENT_MAX + 1];
extern const struct nla_policy npamp_rule_policy[NPAMP_A_RULE_MAX + 1];
extern const struct nla_policy npamp_reservation_policy[NPAMP_A_RESERVATION_MAX + 1];
extern const struct nla_policy npamp_exposure_policy[NPAMP_A_EXPOSURE_MAX + 1];
extern const struct nla_policy npamp_config_policy[NPAMP_A_CONFIG_MAX + 1];
extern struct genl_family npamp_genl_family;
extern struct notifier_block npamp_nl_notifier;

typedef int npamp_nl_doit_t(struct sk_buff *skb, struct genl_info *info);
typedef int npamp_nl_dumpit_t(struct sk_buff *skb, struct netlink_callback *cb);

npamp_nl_doit_t npamp_agreement_new_doit, npamp_agreement_del_doit;
npamp_nl_doit_t npamp_reservation_new_doit, npamp_reservation_del_doit;
npamp_nl_doit_t npamp_exposure_new_doit, npamp_exposure_del_doit;
npamp_nl_doit_t npamp_rule_new_doit, npamp_rule_del_doit, npamp_rule_check_doit;
npamp_nl_doit_t npamp_config_set_doit, npamp_stats_get_doit, npamp_status_get_doit;
npamp_nl_dumpit_t npamp_agreement_get_dumpit, npamp_reservation_get_dumpit;
npamp_nl_dumpit_t npamp_rule_get_dumpit, npamp_socket_get_dumpit, npamp_exchange_get_dumpit;
npamp_nl_dumpit_t npamp_exposure_get_dumpit, npamp_service_get_dumpit, npamp_catalog_get_dumpit;

kuid_t npamp_nl_owner_of(struct npamp_net *host, const char *service);
struct net *npamp_nl_get_host(const struct nlattr *fd, struct netlink_ext_ack *extack);
int npamp_nl_set_host(struct npamp_net *nn, struct npamp_net *host,
		      struct netlink_ext_ack *extack);

/* Calls @dump on each socket, under the namespace's lock, until it finds @skb full. */
struct npamp_sock;
int npamp_nl_dump_sockets(struct sk_buff *skb, struct netlink_callback *cb,
			  bool (*dump)(struct sk_buff *, struct netlink_callback *,
				       struct npamp_sock *));

int npamp_sysctl_init(void);
void npamp_sysctl_exit(void);

#endif /* _NPAMP_NETLINK_H */
