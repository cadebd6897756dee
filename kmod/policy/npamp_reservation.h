/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lists of service names, each tied to one user.  A namespace has two, under its lock: the
 * names that are reserved in it, and those that its host has exposed to it.
 */
#ifndef _NPAMP_RESERVATION_H
#define _NPAMP_RESERVATION_H

#include "policy/npamp_genl.h"
#include "policy/npamp_net.h"

struct npamp_reservation {
	struct list_head list;	/* in order of name */
	kuid_t uid;
	char service[NPAMP_SERVICE_SIZE];
};

struct npamp_reservation *npamp_reservation_find(struct list_head *list, const char *service);
int npamp_reservation_parse(struct npamp_reservation *parsed, const struct nlattr *first, int len,
			    struct netlink_ext_ack *extack);
int npamp_reservation_add(struct list_head *list, const struct npamp_reservation *wanted);
void npamp_reservation_free_all(struct list_head *reservations);

#endif /* _NPAMP_RESERVATION_H */
