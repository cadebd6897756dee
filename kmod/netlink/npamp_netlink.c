// SPDX-License-Identifier: GPL-2.0
/* The table of commands.  Documentation/netlink/npamp.yaml is their contract. */

#include <linux/module.h>

#include "netlink/npamp_netlink.h"
#include "policy/npamp_history.h"
#include "policy/npamp_monitor.h"
#include "tcp/npamp_daemon.h"
#include "tcp/npamp_kem.h"
#include "tcp/npamp_peer.h"

static int socket_released(struct notifier_block *block, unsigned long event, void *data)
{
	const struct netlink_notify *released = data;

	if (event != NETLINK_URELEASE || released->protocol != NETLINK_GENERIC)
		return NOTIFY_DONE;
	npamp_monitor_detach(npamp_pernet(released->net), released->portid);
	npamp_daemon_detach(npamp_pernet(released->net), released->portid);
	return NOTIFY_OK;
}

struct notifier_block npamp_nl_notifier = { .notifier_call = socket_released };

/* GENL_ADMIN_PERM asks about the initial user namespace: root in a container gets nothing. */
#define DO(command, handler, rules) {						\
	.cmd = NPAMP_CMD_##command, .doit = handler, .flags = GENL_ADMIN_PERM,	\
	.policy = rules, .maxattr = ARRAY_SIZE(rules) - 1,			\
}

#define GET(command, handler) {							\
	.cmd = NPAMP_CMD_##command, .doit = handler, .flags = GENL_ADMIN_PERM,	\
}

#define DUMP(command, handler) {						\
	.cmd = NPAMP_CMD_##command, .dumpit = handler, .flags = GENL_ADMIN_PERM,	\
}

static const struct nla_policy monitor_policy[NPAMP_A_MONITOR_MAX + 1] = {
	[NPAMP_A_MONITOR_CALLS] = { .type = NLA_FLAG },
};

static const struct genl_ops npamp_nl_ops[] = {
	DO(AGREEMENT_NEW, npamp_agreement_new_doit, npamp_agreement_policy),
	DO(AGREEMENT_DEL, npamp_agreement_del_doit, npamp_agreement_policy),
	DUMP(AGREEMENT_GET, npamp_agreement_get_dumpit),
	DUMP(SOCKET_GET, npamp_socket_get_dumpit),
	GET(STATS_GET, npamp_stats_get_doit),
	DO(PEERS_SET, npamp_peers_set_doit, npamp_peers_policy),
	GET(DAEMON_ATTACH, npamp_daemon_attach_doit),
	GET(HANDSHAKE_ACCEPT, npamp_handshake_accept_doit),
	DO(HANDSHAKE_VERIFY, npamp_handshake_verify_doit, npamp_handshake_policy),
	DO(HANDSHAKE_DONE, npamp_handshake_done_doit, npamp_handshake_policy),
	DO(RULE_NEW, npamp_rule_new_doit, npamp_rule_policy),
	DO(RULE_DEL, npamp_rule_del_doit, npamp_rule_policy),
	DUMP(RULE_GET, npamp_rule_get_dumpit),
	DO(RULE_CHECK, npamp_rule_check_doit, npamp_rule_policy),
	DO(RESERVATION_NEW, npamp_reservation_new_doit, npamp_reservation_policy),
	DO(RESERVATION_DEL, npamp_reservation_del_doit, npamp_reservation_policy),
	DUMP(RESERVATION_GET, npamp_reservation_get_dumpit),
	DO(CONFIG_SET, npamp_config_set_doit, npamp_config_policy),
	DUMP(EXCHANGE_GET, npamp_exchange_get_dumpit),
	DUMP(REFUSAL_GET, npamp_refusal_get_dumpit),
	GET(STATUS_GET, npamp_status_get_doit),
	DO(MONITOR_ATTACH, npamp_monitor_attach_doit, monitor_policy),
	GET(KEM_GET, npamp_kem_get_doit),
	DO(KEM_DONE, npamp_kem_done_doit, npamp_kem_policy),
	DO(REKEY, npamp_rekey_doit, npamp_rekey_policy),
	DO(EXPOSURE_NEW, npamp_exposure_new_doit, npamp_exposure_policy),
	DO(EXPOSURE_DEL, npamp_exposure_del_doit, npamp_exposure_policy),
	DUMP(EXPOSURE_GET, npamp_exposure_get_dumpit),
	DUMP(SERVICE_GET, npamp_service_get_dumpit),
	DUMP(CATALOG_GET, npamp_catalog_get_dumpit),
};

struct genl_family npamp_genl_family __ro_after_init = {
	.name = NPAMP_FAMILY_NAME,
	.version = NPAMP_FAMILY_VERSION,
	.netnsok = true,
	.parallel_ops = true,
	.module = THIS_MODULE,
	.ops = npamp_nl_ops,
	.n_ops = ARRAY_SIZE(npamp_nl_ops),
};
