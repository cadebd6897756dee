/* SPDX-License-Identifier: GPL-2.0 */
/* What a network namespace has for connections between hosts. */
#ifndef _NPAMP_TCP_NET_H
#define _NPAMP_TCP_NET_H

#include "policy/npamp_net.h"

/* The namespace's lock covers it. */
struct npamp_tcp_net {
	struct npamp_net *nn;
	struct npamp_peers *peers;
	u32 daemon;			/* its netlink port, or 0; also read unlocked */
	struct list_head listeners;	/* on IP addresses */
	struct list_head handshakes;
	unsigned int handshake_count[2];	/* outgoing, incoming */
	struct list_head kem_jobs;	/* connections that may have one for the daemon */
	struct sk_buff *kem_reply;	/* shares its data with the latest job's message */
	u64 last_job;			/* counts handshakes too */
	struct delayed_work handshake_work;
	struct list_head connections;	/* established, until torn down */
};

extern struct workqueue_struct *npamp_wq;

/* One worker for the namespace looks at all of its handshakes, and tells the daemon of work. */
static inline void npamp_handshake_kick(struct npamp_net *nn)
{
	mod_delayed_work(npamp_wq, &nn->tcp->handshake_work, 0);
}

#endif /* _NPAMP_TCP_NET_H */
