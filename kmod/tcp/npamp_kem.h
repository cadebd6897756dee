/* SPDX-License-Identifier: GPL-2.0 */
/* The ratchet's netlink commands: the daemon's key exchanges, and the operator's rekey. */
#ifndef _NPAMP_KEM_H
#define _NPAMP_KEM_H

#include <net/genetlink.h>

#include "tcp/npamp_tcp.h"

void npamp_kem_erase_reply(struct npamp_net *nn);

extern const struct nla_policy npamp_kem_policy[NPAMP_A_KEM_MAX + 1];
extern const struct nla_policy npamp_rekey_policy[NPAMP_A_REKEY_MAX + 1];

int npamp_kem_get_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_kem_done_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_rekey_doit(struct sk_buff *skb, struct genl_info *info);

#endif /* _NPAMP_KEM_H */
