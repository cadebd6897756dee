// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_reservation.h"

#define MAX_RESERVATIONS	4096

struct npamp_reservation *npamp_reservation_find(struct list_head *list, const char *service)
{
	struct npamp_reservation *reservation;

	list_for_each_entry(reservation, list, list)
		if (!strcmp(reservation->service, service))
			return reservation;
	return NULL;
}

/* Read a reservation or an exposure, whose attributes agree.  An absent uid is left invalid. */
int npamp_reservation_parse(struct npamp_reservation *parsed, const struct nlattr *first, int len,
			    struct netlink_ext_ack *extack)
{
	const struct nlattr *uid = nla_find(first, len, NPAMP_A_RESERVATION_UID);

	static_assert(NPAMP_A_RESERVATION_SERVICE - NPAMP_A_EXPOSURE_SERVICE == 0);
	static_assert(NPAMP_A_RESERVATION_UID - NPAMP_A_EXPOSURE_UID == 0);
	parsed->uid = uid ? make_kuid(&init_user_ns, nla_get_u32(uid)) : INVALID_UID;
	if (uid && !uid_valid(parsed->uid))
		return NPAMP_NL_FAIL(extack, uid, "that is not a uid", EINVAL);
	return npamp_nl_get_name(parsed->service, sizeof(parsed->service),
				 nla_find(first, len, NPAMP_A_RESERVATION_SERVICE), extack);
}

/* Add a copy of @wanted.  Returns 0, -EEXIST, -E2BIG or -ENOMEM. */
int npamp_reservation_add(struct list_head *list, const struct npamp_reservation *wanted)
{
	struct npamp_reservation *reservation;
	struct list_head *after = list;
	unsigned int count = 0;

	list_for_each_entry(reservation, list, list) {
		int order = strcmp(reservation->service, wanted->service);

		if (!order)
			return -EEXIST;
		if (++count == MAX_RESERVATIONS)
			return -E2BIG;
		if (order < 0)
			after = &reservation->list;
	}
	reservation = kmemdup(wanted, sizeof(*wanted), GFP_KERNEL);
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
