// SPDX-License-Identifier: GPL-2.0

#include "netlink/npamp_netlink.h"
#include "policy/npamp_reservation.h"
#include "socket/npamp_service.h"

#define MAX_RESERVATIONS	4096

struct npamp_reservation {
	struct list_head list;	/* in order of name */
	kuid_t uid;
	char service[NPAMP_SERVICE_SIZE];
};

const struct nla_policy npamp_reservation_policy[NPAMP_A_RESERVATION_MAX + 1] = {
	[NPAMP_A_RESERVATION_SERVICE] = NPAMP_NL_NAME(NPAMP_SERVICE_SIZE),
	[NPAMP_A_RESERVATION_UID] = { .type = NLA_U32 },
};

static struct npamp_reservation *find(struct npamp_net *nn, const char *service)
{
	struct npamp_reservation *reservation;

	list_for_each_entry(reservation, &nn->reservations, list)
		if (!strcmp(reservation->service, service))
			return reservation;
	return NULL;
}

bool npamp_reservation_allows(struct npamp_net *nn, const char *service, kuid_t uid)
{
	const struct npamp_reservation *reservation = find(nn, service);

	return !reservation || uid_eq(reservation->uid, uid);
}

/* Add to @reservations the one that these attributes describe. */
int npamp_reservation_add(struct list_head *reservations, const struct nlattr *first, int len,
			  struct netlink_ext_ack *extack)
{
	const struct nlattr *service = nla_find(first, len, NPAMP_A_RESERVATION_SERVICE);
	const struct nlattr *uid = nla_find(first, len, NPAMP_A_RESERVATION_UID);
	struct npamp_reservation wanted = {}, *reservation;
	struct list_head *after = reservations;
	unsigned int count = 0;
	int err;

	err = npamp_nl_get_name(wanted.service, sizeof(wanted.service), service, extack);
	if (err)
		return err;
	wanted.uid = uid ? make_kuid(&init_user_ns, nla_get_u32(uid)) : INVALID_UID;
	if (!uid_valid(wanted.uid))
		return NPAMP_NL_FAIL(extack, uid, "a reservation needs a uid", EINVAL);

	list_for_each_entry(reservation, reservations, list) {
		int order = strcmp(reservation->service, wanted.service);

		if (!order)
			return NPAMP_NL_FAIL(extack, service, "that name is reserved already",
					     EEXIST);
		if (++count == MAX_RESERVATIONS)
			return NPAMP_NL_FAIL(extack, service,
					     "there can be up to 4096 reservations", E2BIG);
		if (order < 0)
			after = &reservation->list;
	}
	reservation = kmemdup(&wanted, sizeof(wanted), GFP_KERNEL);
	if (!reservation)
		return -ENOMEM;
	list_add(&reservation->list, after);
	return 0;
}

/* Whoever came early to take a name would otherwise keep it, and its clients. */
void npamp_reservation_enforce(struct npamp_net *nn)
{
	struct npamp_reservation *reservation;

	list_for_each_entry(reservation, &nn->reservations, list) {
		struct npamp_sock *holder = npamp_service_find(nn, reservation->service);

		/* Those who have connected stay connected. */
		if (holder && !uid_eq(holder->caller.uid, reservation->uid))
			npamp_service_unbind(holder);
	}
}

void npamp_reservation_free_all(struct list_head *reservations)
{
	struct npamp_reservation *reservation, *next;

	list_for_each_entry_safe(reservation, next, reservations, list)
		kfree(reservation);
}

int npamp_reservation_new_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	int err;

	mutex_lock(&nn->lock);
	err = npamp_reservation_add(&nn->reservations, genlmsg_data(info->genlhdr),
				    genlmsg_len(info->genlhdr), info->extack);
	npamp_reservation_enforce(nn);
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
	reservation = find(nn, nla_data(service));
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
