// SPDX-License-Identifier: GPL-2.0 OR MIT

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
static int parse(struct npamp_reservation *parsed, const struct nlattr *first, int len,
		 struct netlink_ext_ack *extack)
{
	const struct nlattr *uid = nla_find(first, len, NPAMP_A_RESERVATION_UID);

	static_assert(NPAMP_A_RESERVATION_SERVICE - NPAMP_A_EXPOSURE_SERVICE == 0, "they differ");
	static_assert(NPAMP_A_RESERVATION_UID - NPAMP_A_EXPOSURE_UID == 0, "they differ");
	parsed->uid = uid ? make_kuid(&init_user_ns, nla_get_u32(uid)) : INVALID_UID;
	if (uid && !uid_valid(parsed->uid))
		return NPAMP_NL_FAIL(extack, uid, "that is not a uid", EINVAL);
	return npamp_nl_get_name(parsed->service, sizeof(parsed->service),
				 nla_find(first, len, NPAMP_A_RESERVATION_SERVICE), extack);
}

/* Add a copy of @wanted.  Returns 0, -EEXIST, -E2BIG or -ENOMEM. */
static int insert(struct list_head *list, const struct npamp_reservation *wanted)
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
	reservation = kzalloc(sizeof(*reservation), GFP_KERNEL);
	if (!reservation)
		return -ENOMEM;
	*reservation = *wanted;
	list_add(&reservation->list, after);
	return 0;
}

/* Add to @list the reservation that these attributes describe. */
int npamp_reservation_add(struct list_head *list, const struct nlattr *first, int len,
			  struct netlink_ext_ack *extack)
{
	struct npamp_reservation wanted;
	int err = parse(&wanted, first, len, extack);

	if (err)
		return err;
	if (!uid_valid(wanted.uid))
		return NPAMP_NL_FAIL(extack, first, "a reservation needs a uid", EINVAL);
	err = insert(list, &wanted);
	if (err == -EEXIST)
		return NPAMP_NL_FAIL(extack, first, "that name is reserved already", EEXIST);
	if (err == -E2BIG)
		return NPAMP_NL_FAIL(extack, first, "there can be up to 4096 reservations", E2BIG);
	return err;
}

/* An exposure that names no user is tied to the one that @owner_of finds. */
int npamp_exposure_parse(struct npamp_reservation *wanted, npamp_owner_t *owner_of,
			 struct npamp_net *host, const struct nlattr *first, int len,
			 struct netlink_ext_ack *extack)
{
	int err = parse(wanted, first, len, extack);

	if (!err && !uid_valid(wanted->uid))
		wanted->uid = owner_of(host, wanted->service);
	if (!err && !uid_valid(wanted->uid))
		return NPAMP_NL_FAIL(extack, first,
				     "nobody holds or has reserved that name; start its service first",
				     ENOENT);
	return err;
}

int npamp_exposure_add(struct list_head *list, const struct npamp_reservation *wanted,
		       struct netlink_ext_ack *extack)
{
	int err = insert(list, wanted);

	if (err == -EEXIST)
		return NPAMP_NL_FAIL(extack, NULL, "that name is exposed already", EEXIST);
	if (err == -E2BIG)
		return NPAMP_NL_FAIL(extack, NULL, "there can be up to 4096 exposures", E2BIG);
	return err;
}

void npamp_reservation_free_all(struct list_head *reservations)
{
	struct npamp_reservation *reservation, *next;

	list_for_each_entry_safe(reservation, next, reservations, list)
		kfree(reservation);
}
