/* SPDX-License-Identifier: GPL-2.0 */
/* The peer list: the one authority on which keys and addresses are whose. */
#ifndef _NPAMP_PEER_H
#define _NPAMP_PEER_H

#include <linux/in6.h>
#include <net/genetlink.h>

#include "tcp/npamp_tcp_net.h"

/* One key of a peer, with the settings of its entry. */
struct npamp_peer_key {
	struct npamp_peer_info info;
	u8 generation;			/* 0 unless it is pinned */
	bool flow_control;
};

/* All of these need the namespace's lock. */
const struct npamp_peer_key *npamp_peer_find(struct npamp_net *nn, const u8 *key);
bool npamp_peer_has_address(struct npamp_net *nn, const char *name,
			    const struct sockaddr_npamp *addr);
u8 npamp_peer_generation_at(struct npamp_net *nn, const struct sockaddr_npamp *addr);
size_t npamp_peer_key_count(const struct npamp_net *nn);
void npamp_peers_free(struct npamp_peers *peers);

extern const struct nla_policy npamp_peers_policy[NPAMP_A_PEERS_MAX + 1];
int npamp_peers_set_doit(struct sk_buff *skb, struct genl_info *info);

#endif /* _NPAMP_PEER_H */
