// SPDX-License-Identifier: GPL-2.0

#include <linux/module.h>

#include "npamp_agreement.h"
#include "npamp_handshake.h"
#include "npamp_inspect.h"
#include "npamp_netlink.h"
#include "npamp_peer.h"
#include "npamp_text.h"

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
		return NPAMP_NL_FAIL(extack, attr, "a name has only letters, digits and ._-:/", EINVAL);
	return 0;
}

static bool put_message(struct sk_buff *skb, u32 portid, u32 seq, int flags, u8 cmd,
			npamp_nl_put_t *put, const void *object)
{
	void *header = genlmsg_put(skb, portid, seq, &npamp_nl_family, flags, cmd);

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

	return put_message(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq, NLM_F_MULTI,
			   request->cmd, put, object);
}

int npamp_nl_reply(struct genl_info *info, npamp_nl_put_t *put, const void *object)
{
	struct sk_buff *reply = genlmsg_new(GENLMSG_DEFAULT_SIZE, GFP_KERNEL);

	if (!reply)
		return -ENOMEM;
	if (put_message(reply, info->snd_portid, info->snd_seq, 0, info->genlhdr->cmd, put, object))
		return genlmsg_reply(reply, info);
	nlmsg_free(reply);
	return -EMSGSIZE;
}

/* Send a message that has no attributes. */
int npamp_nl_signal(struct net *net, u32 portid, u8 cmd)
{
	struct sk_buff *skb = genlmsg_new(0, GFP_KERNEL);

	if (!skb)
		return -ENOMEM;
	put_message(skb, 0, 0, 0, cmd, NULL, NULL);
	return genlmsg_unicast(net, skb, portid);
}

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
