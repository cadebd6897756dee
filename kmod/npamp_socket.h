/* SPDX-License-Identifier: GPL-2.0 */
/* The socket object, and the operations that are not about messages or addresses. */
#ifndef _NPAMP_SOCKET_H
#define _NPAMP_SOCKET_H

#include "npamp_caller.h"
#include "npamp_net.h"
#include "npamp_options.h"

/*
 * The namespace's lock covers everything here and sk_state, except as noted.
 * The file holds one reference, or until accept() the listener's backlog does.
 * The association holds another.
 */
struct npamp_sock {
	struct sock sk;			/* must be first */
	struct npamp_end *end;		/* set once; see npamp_sock_end() */
	atomic64_t refusal;		/* a struct npamp_refusal */
	struct npamp_options opt;
	struct sockaddr_npamp addr;
	struct npamp_inet *inet;	/* once it has to do with IP */
	struct npamp_caller caller;	/* fixed by the time that it can send */
	u64 id;
	struct rb_node by_id;
	struct rb_node by_service;	/* empty unless it owns the name in @addr */
	struct list_head backlog;	/* a listener's connections, by @backlog_entry */
	struct list_head backlog_entry;
};

static inline struct npamp_sock *npamp_sk(struct sock *sk)
{
	return container_of(sk, struct npamp_sock, sk);
}

/* NULL until the socket is connected, and then good until it is released. */
static inline struct npamp_end *npamp_sock_end(struct sock *sk)
{
	/* Pairs with npamp_sock_establish(). */
	return smp_load_acquire(&npamp_sk(sk)->end);
}

/* Wait for @condition, using up *@timeo.  Gives 0, -EAGAIN or a signal's errno. */
#define npamp_sock_wait(wq, condition, timeo) ({				\
	long *__timeo = (timeo), __left = 1;					\
										\
	if (!(condition)) {							\
		__left = *__timeo ?						\
			 wait_event_interruptible_timeout(*(wq), condition, *__timeo) : 0; \
		if (__left >= 0)						\
			*__timeo = __left;					\
	}									\
	__left > 0 ? 0 : __left ? sock_intr_errno(*__timeo) : -EAGAIN;		\
})

struct npamp_sock *npamp_sock_alloc(struct net *net, struct socket *sock);
void npamp_sock_list(struct npamp_sock *nsk);
void npamp_sock_establish(struct npamp_sock *nsk, struct npamp_end *end);
void npamp_sock_close(struct npamp_sock *nsk);
const char *npamp_sock_peer_name(const struct npamp_sock *nsk);
void npamp_sock_lock(struct npamp_sock *nsk);
void npamp_sock_unlock(struct npamp_sock *nsk);

int npamp_socket_init(void);
void npamp_socket_exit(void);

#endif /* _NPAMP_SOCKET_H */
