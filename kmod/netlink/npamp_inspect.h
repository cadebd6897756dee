/* SPDX-License-Identifier: GPL-2.0 */
/* What an operator can look at.  Never a payload or a key. */
#ifndef _NPAMP_INSPECT_H
#define _NPAMP_INSPECT_H

#include <net/genetlink.h>

struct npamp_sock;

void npamp_inspect_tell(struct npamp_sock *nsk, u8 event);
int npamp_socket_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int npamp_exchange_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int npamp_status_get_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_stats_get_doit(struct sk_buff *skb, struct genl_info *info);

#endif /* _NPAMP_INSPECT_H */
