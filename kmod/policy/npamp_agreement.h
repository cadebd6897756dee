/* SPDX-License-Identifier: GPL-2.0 */
/* Agreements: the protocols that a namespace carries.  Its lock covers them. */
#ifndef _NPAMP_AGREEMENT_H
#define _NPAMP_AGREEMENT_H

#include <net/genetlink.h>

#include "socket/npamp_socket.h"

struct npamp_agreement {
	struct list_head list;
	char name[NPAMP_NAME_SIZE];
	u16 id;
	u8 class;
	unsigned int peer_count;	/* 0 if it is not limited to any */
	char peers[][NPAMP_NAME_SIZE];
};

extern const struct nla_policy npamp_agreement_policy[NPAMP_A_AGREEMENT_MAX + 1];

struct npamp_agreement *npamp_agreement_find(struct npamp_net *nn, const char *name);
void npamp_agreement_copy(struct npamp_carried *carried, const struct npamp_agreement *agreement,
			  struct npamp_end *end);
void npamp_agreement_refresh(struct npamp_sock *nsk, struct npamp_end *end, bool gain);
void npamp_agreement_refresh_all(struct npamp_net *nn, bool gain);
int npamp_agreement_add(struct list_head *agreements, const struct nlattr *first, int len,
			struct netlink_ext_ack *extack);
void npamp_agreement_free_all(struct list_head *agreements);

int npamp_agreement_new_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_agreement_del_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_agreement_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);

#endif /* _NPAMP_AGREEMENT_H */
