/* SPDX-License-Identifier: GPL-2.0 */
/* Connections between hosts, from TCP until the daemon hands them back with keys. */
#ifndef _NPAMP_HANDSHAKE_H
#define _NPAMP_HANDSHAKE_H

#include <net/genetlink.h>

#include "socket/npamp_socket.h"

void npamp_handshake_net_init(struct npamp_net *nn);
void npamp_handshake_kick(struct npamp_net *nn);

/* These two need the namespace's lock. */
int npamp_handshake_connect(struct npamp_sock *nsk, const struct sockaddr_npamp *addr);
void npamp_handshake_cancel(struct npamp_sock *owner);

extern const struct nla_policy npamp_handshake_policy[NPAMP_A_HANDSHAKE_MAX + 1];

void npamp_daemon_detach(struct npamp_net *nn, u32 portid);
int npamp_daemon_attach_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_handshake_accept_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_handshake_verify_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_handshake_done_doit(struct sk_buff *skb, struct genl_info *info);

#endif /* _NPAMP_HANDSHAKE_H */
