/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The TCP sockets behind IP addresses.  They are made in the caller's context,
 * so that firewall owner rules, cgroup BPF and privileged ports apply to the
 * application, which never gets their descriptors.
 *
 * A charged allocation can make a cgroup that is short of memory wait, so none
 * is made under the namespace's lock.  These functions take that lock themselves.
 */
#ifndef _NPAMP_INET_H
#define _NPAMP_INET_H

#include <linux/tcp.h>

#include "socket/npamp_socket.h"

/* A socket's part in connections between hosts.  The namespace's lock covers it. */
struct npamp_inet {
	struct socket *sock;		/* bound or listening; its file is held */
	struct mem_cgroup *memcg;	/* of its owner, for remote input; never changes */
	struct npamp_net *nn;
	struct npamp_sock *nsk;
	struct list_head listener;	/* in the namespace, while it listens */
	struct wait_queue_entry events;	/* on @sock, likewise */
	struct delayed_work accept_work;
	bool has_listened;		/* and so has that worker */
	unsigned int user_timeout;
	unsigned int admit_count;
	struct list_head admitted;	/* the names of NPAMP_ADMIT */
};

/* How many octets TCP has for a reader, as a hint.  A FIN counts as one. */
static inline size_t npamp_inet_unread(const struct socket *sock)
{
	const struct tcp_sock *tp = tcp_sk(sock->sk);

	return max_t(s32, READ_ONCE(tp->rcv_nxt) - READ_ONCE(tp->copied_seq), 0);
}

int npamp_inet_bind(struct npamp_sock *nsk, const struct sockaddr_npamp *addr);
struct socket *npamp_inet_connect(struct npamp_sock *nsk, const struct sockaddr_npamp *addr);
int npamp_inet_admit(struct npamp_sock *nsk, const char *name);
int npamp_inet_set_user_timeout(struct npamp_sock *nsk, unsigned int ms);

/* This one needs the namespace's lock. */
bool npamp_inet_admits(const struct npamp_inet *inet, const char *name);

/* These need no lock, and take none of ours. */
struct socket *npamp_inet_accept(struct socket *listener);
int npamp_inet_name(struct socket *sock, bool peer, struct sockaddr_npamp *addr);
void npamp_inet_close(struct socket *sock);
void npamp_inet_free(struct npamp_inet *inet);

#endif /* _NPAMP_INET_H */
