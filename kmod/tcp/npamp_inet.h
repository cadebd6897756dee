/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The TCP sockets behind IP addresses.  They are made in the caller's context,
 * so that firewall owner rules, cgroup BPF and privileged ports apply to the
 * application, which never gets their descriptors.
 */
#ifndef _NPAMP_INET_H
#define _NPAMP_INET_H

#include "policy/npamp_address.h"
#include "socket/npamp_socket.h"

/* A socket's part in connections between hosts.  The namespace's lock covers it. */
struct npamp_inet {
	struct socket *sock;		/* bound or listening; its file is held */
	struct mem_cgroup *memcg;	/* of its owner, for remote input */
	struct npamp_net *nn;
	struct npamp_sock *nsk;
	struct list_head listener;	/* in the namespace, while it listens */
	struct wait_queue_entry events;	/* on @sock, likewise */
	unsigned int user_timeout;
	unsigned int admit_count;
	char (*admit)[NPAMP_NAME_SIZE];
};

/* All of these need the namespace's lock. */
int npamp_inet_bind(struct npamp_sock *nsk, const struct sockaddr_npamp *addr);
int npamp_inet_listen(struct npamp_sock *nsk, int backlog);
void npamp_inet_stop_listening(struct npamp_sock *nsk);
struct socket *npamp_inet_accept(struct npamp_inet *inet);
struct socket *npamp_inet_connect(struct npamp_sock *nsk, const struct sockaddr_npamp *addr);
int npamp_inet_name(struct socket *sock, bool peer, struct sockaddr_npamp *addr);
int npamp_inet_admit(struct npamp_sock *nsk, const char *name);
bool npamp_inet_admits(const struct npamp_inet *inet, const char *name);
int npamp_inet_set_user_timeout(struct npamp_sock *nsk, unsigned int ms);
void npamp_inet_release(struct npamp_sock *nsk);
void npamp_inet_close(struct socket *sock);

#endif /* _NPAMP_INET_H */
