/* SPDX-License-Identifier: GPL-2.0 */
/* The socket object, and the operations that are not about messages or addresses. */
#ifndef _NPAMP_SOCKET_H
#define _NPAMP_SOCKET_H

#include "policy/npamp_caller.h"
#include "policy/npamp_net.h"
#include "socket/npamp_options.h"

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

/*
 * Wait for @condition, using up *@timeo.  Gives 0, -EAGAIN or a signal's errno.
 * Unlike wait_event(), it does not join the queue again after the wake-up.
 */
#define npamp_sock_wait(wq, condition, timeo) ({				\
	int __err = 0;								\
										\
	while (!(condition) && !(__err = npamp_sock_may_wait(*(timeo)))) {	\
		DEFINE_WAIT(__wait);						\
										\
		prepare_to_wait(wq, &__wait, TASK_INTERRUPTIBLE);		\
		if (!(condition))						\
			*(timeo) = schedule_timeout(*(timeo));			\
		finish_wait(wq, &__wait);					\
	}									\
	__err;									\
})

static inline int npamp_sock_may_wait(long timeo)
{
	if (!timeo)
		return -EAGAIN;
	return signal_pending(current) ? sock_intr_errno(timeo) : 0;
}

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
