// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_reservation.h"

#define MAX_RESERVATIONS	4096

struct npamp_reservation *npamp_reservation_find(struct npamp_net *nn, const char *service)
{
	struct npamp_reservation *reservation;

	lockdep_assert_held(&nn->lock);
	list_for_each_entry(reservation, &nn->reservations, list)
		if (!strcmp(reservation->service, service))
			return reservation;
	return NULL;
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

void npamp_reservation_free_all(struct list_head *reservations)
{
	struct npamp_reservation *reservation, *next;

	list_for_each_entry_safe(reservation, next, reservations, list)
		kfree(reservation);
}
