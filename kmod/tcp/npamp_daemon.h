/* SPDX-License-Identifier: GPL-2.0 */
/* A namespace's set-up, and the commands by which npampd takes handshakes and gives them back. */
#ifndef _NPAMP_DAEMON_H
#define _NPAMP_DAEMON_H

#include <net/genetlink.h>

#include "policy/npamp_net.h"

int npamp_tcp_net_init(struct npamp_net *nn);
void npamp_tcp_net_exit(struct npamp_net *nn);

extern const struct nla_policy npamp_handshake_policy[NPAMP_A_HANDSHAKE_MAX + 1];

void npamp_daemon_detach(struct npamp_net *nn, u32 portid);
int npamp_daemon_attach_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_handshake_accept_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_handshake_verify_doit(struct sk_buff *skb, struct genl_info *info);
int npamp_handshake_done_doit(struct sk_buff *skb, struct genl_info *info);

#endif /* _NPAMP_DAEMON_H */
