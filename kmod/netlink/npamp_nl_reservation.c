// SPDX-License-Identifier: GPL-2.0

#include "netlink/npamp_netlink.h"
#include "policy/npamp_monitor.h"
#include "policy/npamp_reservation.h"
#include "socket/npamp_socket.h"

const struct nla_policy npamp_reservation_policy[NPAMP_A_RESERVATION_MAX + 1] = {
	[NPAMP_A_RESERVATION_SERVICE] = NPAMP_NL_NAME(NPAMP_SERVICE_SIZE),
	[NPAMP_A_RESERVATION_UID] = { .type = NLA_U32 },
};

int npamp_reservation_new_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	int err;

	mutex_lock(&nn->lock);
	err = npamp_reservation_add(&nn->reservations, genlmsg_data(info->genlhdr),
				    genlmsg_len(info->genlhdr), info->extack);
	npamp_service_enforce(nn);
	mutex_unlock(&nn->lock);
	return npamp_nl_changed(info, err);
}

int npamp_reservation_del_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct nlattr *service = info->attrs[NPAMP_A_RESERVATION_SERVICE];
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct npamp_reservation *reservation;

	if (GENL_REQ_ATTR_CHECK(info, NPAMP_A_RESERVATION_SERVICE))
		return -EINVAL;
	mutex_lock(&nn->lock);
	reservation = npamp_reservation_find(nn, nla_data(service));
	if (reservation)
		list_del(&reservation->list);
	mutex_unlock(&nn->lock);
	if (!reservation)
		return NPAMP_NL_FAIL(info->extack, service, "that name is not reserved", ENOENT);
	kfree(reservation);
	return npamp_nl_changed(info, 0);
}

static bool put_reservation(struct sk_buff *skb, const void *object)
{
	const struct npamp_reservation *reservation = object;

	return npamp_nl_put_name(skb, NPAMP_A_RESERVATION_SERVICE, reservation->service) &&
	       npamp_nl_put_uid(skb, NPAMP_A_RESERVATION_UID, reservation->uid);
}

int npamp_reservation_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct npamp_net *nn = npamp_pernet(sock_net(skb->sk));
	u64 *listed = npamp_nl_cursor(cb), index = 0;
	struct npamp_reservation *reservation;

	mutex_lock(&nn->lock);
	list_for_each_entry(reservation, &nn->reservations, list) {
		if (index++ < *listed)
			continue;
		if (!npamp_nl_dump_one(skb, cb, put_reservation, reservation))
			break;
		*listed = index;
	}
	mutex_unlock(&nn->lock);
	return skb->len;
}
