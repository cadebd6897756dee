// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_genl.h"

const struct genl_family *npamp_nl_family __ro_after_init;

/* Each npamp_nl_put_*() leaves the attribute out when the value is 0, empty or invalid. */
bool npamp_nl_put_flag(struct sk_buff *skb, int attr, bool value)
{
	return !value || !nla_put_flag(skb, attr);
}

bool npamp_nl_put_u8(struct sk_buff *skb, int attr, u8 value)
{
	return !value || !nla_put_u8(skb, attr, value);
}

bool npamp_nl_put_u32(struct sk_buff *skb, int attr, u32 value)
{
	return !value || !nla_put_u32(skb, attr, value);
}

bool npamp_nl_put_octets(struct sk_buff *skb, int attr, const void *data, int len)
{
	return !len || !nla_put(skb, attr, len, data);
}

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
				   npamp_nl_family, NLM_F_MULTI, request->cmd);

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
	if (fill_message(skb, genlmsg_put(skb, portid, seq, npamp_nl_family, 0, cmd), put, object))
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
