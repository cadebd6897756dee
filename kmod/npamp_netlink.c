// SPDX-License-Identifier: GPL-2.0

#include <linux/module.h>

#include "npamp_agreement.h"
#include "npamp_inspect.h"
#include "npamp_netlink.h"

static bool put_message(struct sk_buff *skb, u32 portid, u32 seq, int flags, u8 cmd,
			npamp_nl_put_t *put, const void *object)
{
	void *header = genlmsg_put(skb, portid, seq, &npamp_nl_family, flags, cmd);

	if (!header)
		return false;
	if (!put(skb, object)) {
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
