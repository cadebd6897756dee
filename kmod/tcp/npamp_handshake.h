/* SPDX-License-Identifier: GPL-2.0 */
/* Connections between hosts, from TCP until the daemon hands them back with keys. */
#ifndef _NPAMP_HANDSHAKE_H
#define _NPAMP_HANDSHAKE_H

#include "tcp/npamp_transport.h"

enum npamp_handshake_state {
	NPAMP_HANDSHAKE_CONNECTING,
	NPAMP_HANDSHAKE_READY,		/* for the daemon to take */
	NPAMP_HANDSHAKE_TAKEN,
	NPAMP_HANDSHAKE_VERIFIED,
};

/*
 * Once it has begun, the namespace's lock covers it.  It ends in exactly one call
 * of npamp_handshake_finish(): when the daemon completes it or goes away, when its
 * time is up, when it is displaced, or when its owner closes, which is why it needs
 * no reference on the owner.
 */
struct npamp_handshake {
	struct list_head list;		/* in the namespace, oldest first */
	struct npamp_net *nn;
	struct npamp_sock *owner;	/* the connecting socket, or the listener */
	struct npamp_tcp_setup setup;	/* it holds the TCP socket's file */
	struct wait_queue_entry events;	/* on that socket, while connecting */
	struct sockaddr_npamp local;
	struct npamp_decision denial;	/* the rule that is failing it */
	enum npamp_handshake_state state;
	unsigned long begun, deadline;	/* in jiffies */
	u8 source;			/* if incoming, a hash of where from */
	u64 id;
};

void npamp_handshake_advance_all(struct work_struct *work);
struct npamp_handshake *npamp_handshake_alloc(struct npamp_sock *owner, struct socket *sock,
					      bool server);
int npamp_handshake_read_addresses(struct npamp_handshake *hs);
int npamp_handshake_dial(struct npamp_sock *nsk, const struct sockaddr_npamp *addr);

/* These need the namespace's lock. */
bool npamp_handshake_has_room(struct npamp_net *nn, bool server);
void npamp_handshake_begin(struct npamp_handshake *hs);
void npamp_handshake_finish(struct npamp_handshake *hs, int err);
void npamp_handshake_cancel(struct npamp_sock *owner);
struct npamp_sender npamp_handshake_sender(struct npamp_handshake *hs);
int npamp_handshake_check_connect(struct npamp_sock *nsk, const struct sockaddr_npamp *addr);

#endif /* _NPAMP_HANDSHAKE_H */
