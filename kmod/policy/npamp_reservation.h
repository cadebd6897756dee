/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Lists of service names, each tied to one user.  A namespace has two, under its lock: the
 * names that are reserved in it, and those that its host has exposed to it.
 */
#ifndef _NPAMP_RESERVATION_H
#define _NPAMP_RESERVATION_H

#include "policy/npamp_attr.h"

struct npamp_net;

struct npamp_reservation {
	struct list_head list;	/* in order of name */
	kuid_t uid;
	char service[NPAMP_SERVICE_SIZE];
};

/* Who has the name @service in @host, or an invalid uid. */
typedef kuid_t npamp_owner_t(struct npamp_net *host, const char *service);

struct npamp_reservation *npamp_reservation_find(struct list_head *list, const char *service);
int npamp_reservation_add(struct list_head *list, const struct nlattr *first, int len,
			  struct netlink_ext_ack *extack);
int npamp_exposure_parse(struct npamp_reservation *wanted, npamp_owner_t *owner_of,
			 struct npamp_net *host, const struct nlattr *first, int len,
			 struct netlink_ext_ack *extack);
int npamp_exposure_add(struct list_head *list, const struct npamp_reservation *wanted,
		       struct netlink_ext_ack *extack);
void npamp_reservation_free_all(struct list_head *reservations);

#endif /* _NPAMP_RESERVATION_H */
