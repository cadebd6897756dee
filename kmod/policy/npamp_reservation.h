/* SPDX-License-Identifier: GPL-2.0 */
/* Service names that are kept for one user.  The namespace's lock covers them. */
#ifndef _NPAMP_RESERVATION_H
#define _NPAMP_RESERVATION_H

#include <net/genetlink.h>

#include "policy/npamp_net.h"

extern const struct nla_policy npamp_reservation_policy[NPAMP_A_RESERVATION_MAX + 1];

bool npamp_reservation_allows(struct npamp_net *nn, const char *service, kuid_t uid);
int npamp_reservation_add(struct list_head *reservations, const struct nlattr *first, int len,
			  struct netlink_ext_ack *extack);
void npamp_reservation_enforce(struct npamp_net *nn);
void npamp_reservation_free_all(struct list_head *reservations);

int npamp_reservation_new_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_reservation_del_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_reservation_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);

#endif /* _NPAMP_RESERVATION_H */
