// SPDX-License-Identifier: GPL-2.0

#include "netlink/npamp_netlink.h"
#include "policy/npamp_monitor.h"
#include "socket/npamp_carried.h"

const struct nla_policy npamp_agreement_policy[NPAMP_A_AGREEMENT_MAX + 1] = {
	[NPAMP_A_AGREEMENT_NAME] = NPAMP_NL_NAME(NPAMP_NAME_SIZE),
	[NPAMP_A_AGREEMENT_ID] = { .type = NLA_U16 },
	[NPAMP_A_AGREEMENT_CLASS] = NLA_POLICY_RANGE(NLA_U8, 1, __NPAMP_CLASS_COUNT - 1),
	[NPAMP_A_AGREEMENT_PEER] = NPAMP_NL_NAME(NPAMP_NAME_SIZE),
};

int npamp_agreement_new_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	int err;

	mutex_lock(&nn->lock);
	err = npamp_agreement_add(&nn->agreements, genlmsg_data(info->genlhdr),
				  genlmsg_len(info->genlhdr), info->extack);
	if (!err)
		npamp_carried_refresh_all(nn, true);
	mutex_unlock(&nn->lock);
	return npamp_nl_changed(info, err);
}

int npamp_agreement_del_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct nlattr *name = info->attrs[NPAMP_A_AGREEMENT_NAME];
	struct npamp_agreement *agreement;
	int err = 0;

	if (GENL_REQ_ATTR_CHECK(info, NPAMP_A_AGREEMENT_NAME))
		return -EINVAL;
	mutex_lock(&nn->lock);
	agreement = npamp_agreement_find(&nn->agreements, nla_data(name));
	if (agreement) {
		list_del(&agreement->list);
		kfree(agreement);
		npamp_carried_refresh_all(nn, true);
	} else {
		err = NPAMP_NL_FAIL(info->extack, name, "no agreement has that name", ENOENT);
	}
	mutex_unlock(&nn->lock);
	return npamp_nl_changed(info, err);
}

static bool put_agreement(struct sk_buff *skb, const void *object)
{
	const struct npamp_agreement *agreement = object;

	for (unsigned int i = 0; i < agreement->peer_count; i++)
		if (nla_put_string(skb, NPAMP_A_AGREEMENT_PEER, agreement->peers[i]))
			return false;
	return !nla_put_string(skb, NPAMP_A_AGREEMENT_NAME, agreement->name) &&
	       !nla_put_u16(skb, NPAMP_A_AGREEMENT_ID, agreement->id) &&
	       !nla_put_u8(skb, NPAMP_A_AGREEMENT_CLASS, agreement->class);
}

int npamp_agreement_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct npamp_net *nn = npamp_pernet(sock_net(skb->sk));
	u64 *last_id = npamp_nl_cursor(cb);
	struct npamp_agreement *agreement;

	mutex_lock(&nn->lock);
	list_for_each_entry(agreement, &nn->agreements, list) {
		if (agreement->id <= *last_id)
			continue;
		if (!npamp_nl_dump_one(skb, cb, put_agreement, agreement))
			break;
		*last_id = agreement->id;
	}
	mutex_unlock(&nn->lock);
	return skb->len;
}
