// SPDX-License-Identifier: GPL-2.0

#include <linux/module.h>

#include "netlink/npamp_config.h"
#include "netlink/npamp_inspect.h"
#include "netlink/npamp_netlink.h"
#include "policy/npamp_agreement.h"
#include "policy/npamp_history.h"
#include "policy/npamp_monitor.h"
#include "policy/npamp_reservation.h"
#include "proto/npamp_text.h"
#include "tcp/npamp_handshake.h"
#include "tcp/npamp_kem.h"
#include "tcp/npamp_peer.h"

size_t npamp_nl_count(const struct nlattr *first, int len, int type)
{
	const struct nlattr *attr;
	size_t count = 0;
	int left;

	nla_for_each_attr(attr, first, len, left)
		count += nla_type(attr) == type;
	return count;
}

/* @attr has passed NPAMP_NL_NAME(@size), or is NULL.  The name is padded with zeros. */
int npamp_nl_get_name(char *name, size_t size, const struct nlattr *attr,
		      struct netlink_ext_ack *extack)
{
	if (!attr)
		return NPAMP_NL_FAIL(extack, NULL, "a name is missing", EINVAL);
	strscpy_pad(name, nla_data(attr), size);
	if (!npamp_text_is_name(name, size))
		return NPAMP_NL_FAIL(extack, attr, "a name has only letters, digits and ._-:/",
				     EINVAL);
	return 0;
}

/* These three leave the attribute out when there is no value. */
bool npamp_nl_put_name(struct sk_buff *skb, int attr, const char *name)
{
	return !name || !*name || !nla_put_string(skb, attr, name);
}

bool npamp_nl_put_uid(struct sk_buff *skb, int attr, kuid_t uid)
{
	return !uid_valid(uid) || !nla_put_u32(skb, attr, from_kuid(&init_user_ns, uid));
}

bool npamp_nl_put_address(struct sk_buff *skb, int attr, const struct sockaddr_npamp *addr)
{
	return addr->snp_type == NPAMP_ADDR_NONE || !nla_put(skb, attr, sizeof(*addr), addr);
}

static bool fill_message(struct sk_buff *skb, void *header, npamp_nl_put_t *put, const void *object)
{
	if (!header)
		return false;
	if (put && !put(skb, object)) {
		genlmsg_cancel(skb, header);
		return false;
	}
	genlmsg_end(skb, header);
	return true;
}

bool npamp_nl_dump_one(struct sk_buff *skb, struct netlink_callback *cb, npamp_nl_put_t *put,
		       const void *object)
{
	const struct genlmsghdr *request = nlmsg_data(cb->nlh);
	void *header = genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq,
				   &npamp_nl_family, NLM_F_MULTI, request->cmd);

	if (!fill_message(skb, header, put, object))
		return false;
	genl_dump_check_consistent(cb, header);
	return true;
}

/* It never waits for the receiver.  @put is NULL for a message with no attributes. */
int npamp_nl_send(struct net *net, u32 portid, u32 seq, u8 cmd, npamp_nl_put_t *put,
		  const void *object)
{
	struct sk_buff *skb = genlmsg_new(put ? GENLMSG_DEFAULT_SIZE : 0, GFP_KERNEL);

	if (!skb)
		return -ENOMEM;
	if (fill_message(skb, genlmsg_put(skb, portid, seq, &npamp_nl_family, 0, cmd), put, object))
		return genlmsg_unicast(net, skb, portid);
	nlmsg_free(skb);
	return -EMSGSIZE;
}

int npamp_nl_reply(struct genl_info *info, npamp_nl_put_t *put, const void *object)
{
	return npamp_nl_send(genl_info_net(info), info->snd_portid, info->snd_seq,
			     info->genlhdr->cmd, put, object);
}

/* Its buffer is freed as it is, and an error's acknowledgment would carry it back. */
void npamp_nl_erase(struct nlattr *secret)
{
	if (secret)
		memzero_explicit(nla_data(secret), nla_len(secret));
}

/* The result of a command that changes the configuration. */
int npamp_nl_changed(struct genl_info *info, int err)
{
	if (!err)
		npamp_monitor_tell(npamp_pernet(genl_info_net(info)), NPAMP_CMD_CONFIG_CHANGED,
				   NULL, NULL);
	return err;
}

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
	GET(MONITOR_ATTACH, npamp_monitor_attach_doit),
	GET(KEM_GET, npamp_kem_get_doit),
	DO(KEM_DONE, npamp_kem_done_doit, npamp_kem_policy),
	DO(REKEY, npamp_rekey_doit, npamp_rekey_policy),
};

struct genl_family npamp_nl_family __ro_after_init = {
	.name = NPAMP_FAMILY_NAME,
	.version = NPAMP_FAMILY_VERSION,
	.netnsok = true,
	.parallel_ops = true,
	.module = THIS_MODULE,
	.ops = npamp_nl_ops,
	.n_ops = ARRAY_SIZE(npamp_nl_ops),
};
