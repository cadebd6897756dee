/* SPDX-License-Identifier: GPL-2.0 */
/* Service names that are kept for one user.  The namespace's lock covers them. */
#ifndef _NPAMP_RESERVATION_H
#define _NPAMP_RESERVATION_H

#include "policy/npamp_genl.h"
#include "policy/npamp_net.h"

struct npamp_reservation {
	struct list_head list;	/* in order of name */
	kuid_t uid;
	char service[NPAMP_SERVICE_SIZE];
};

struct npamp_reservation *npamp_reservation_find(struct npamp_net *nn, const char *service);
int npamp_reservation_add(struct list_head *reservations, const struct nlattr *first, int len,
			  struct netlink_ext_ack *extack);
void npamp_reservation_free_all(struct list_head *reservations);

#endif /* _NPAMP_RESERVATION_H */
