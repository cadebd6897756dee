/* SPDX-License-Identifier: GPL-2.0 */
/* The socket object, and what the layers above may do with it. */
#ifndef _NPAMP_SOCKET_H
#define _NPAMP_SOCKET_H

#include "npamp_assoc.h"
#include "policy/npamp_address.h"
#include "socket/npamp_plain.h"

/*
 * @lock covers the socket's own state: sk_state, @opt, @addr, @caller and @backlog.  Its
 * holder never waits for an association or for userspace, which is why it is not
 * lock_sock().  A change of sk_state or @addr is the namespace's business too, so that
 * takes both locks, and either is enough to read them.  The namespace's lock alone covers
 * @inet, @by_id and @by_service, and the association's covers @plain.
 *
 * The file holds one reference, or until accept() the listener's backlog does.  The
 * association holds another.
 */
struct npamp_sock {
	struct sock sk;			/* must be first */
	struct mutex lock;		/* see above */
	struct npamp_end *end;		/* set once; see npamp_sock_end() */
	atomic64_t refusal;		/* a struct npamp_refusal */
	struct npamp_options opt;
	struct npamp_plain plain;
	struct sockaddr_npamp addr;
	struct npamp_inet *inet;	/* once it has to do with IP */
	struct npamp_caller caller;	/* fixed by the time that it can send */
	u64 id;
	struct rb_node by_id;
	struct rb_node by_service;	/* empty unless it owns the name in @addr */
	struct list_head backlog;	/* a listener's connections, by @backlog_entry */
	struct list_head backlog_entry;
};

/* What the system calls ask of the transport for an IP address. */
struct npamp_inet_ops {
	/* The caller holds the namespace's lock. */
	int (*listen)(struct npamp_sock *nsk, int backlog);
	void (*stop_listening)(struct npamp_sock *nsk);
	int (*check_connect)(struct npamp_sock *nsk, const struct sockaddr_npamp *addr);
	void (*review_offers)(struct npamp_net *nn);	/* the rules or a catalog have changed */

	/* These allocate or wait, so the caller holds no lock. */
	int (*bind)(struct npamp_sock *nsk, const struct sockaddr_npamp *addr);
	int (*connect)(struct npamp_sock *nsk, const struct sockaddr_npamp *addr);
	int (*admit)(struct npamp_sock *nsk, const char *name);
	int (*set_user_timeout)(struct npamp_sock *nsk, unsigned int ms);
	void (*release)(struct npamp_sock *nsk);

	void (*backlog_has_room)(struct npamp_sock *nsk);	/* under any lock */
};

/* The module sets this before it registers the family. */
extern const struct npamp_inet_ops *npamp_inet_ops;
extern struct proto npamp_proto;

#define npamp_for_each_socket(nsk, nn)								\
	for (nsk = rb_entry_safe(rb_first(&(nn)->sockets), struct npamp_sock, by_id); nsk;	\
	     nsk = rb_entry_safe(rb_next(&nsk->by_id), struct npamp_sock, by_id))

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
void npamp_sock_register(struct npamp_sock *nsk);
void npamp_sock_attach(struct npamp_sock *nsk, struct npamp_end *end);
void npamp_sock_establish(struct npamp_sock *nsk, struct npamp_end *end);
void npamp_sock_set_state(struct npamp_sock *nsk, int state);
void npamp_sock_close(struct npamp_sock *nsk);
void npamp_sock_lock_options(struct npamp_sock *nsk);
void npamp_sock_unlock_options(struct npamp_sock *nsk);

/* npamp_listen.c */
int npamp_listener_stop(struct npamp_sock *nsk, int how);
void npamp_sock_init_as_child(struct npamp_sock *listener, struct npamp_sock *child,
			      struct npamp_assoc *assoc);
void npamp_listener_enqueue(struct npamp_sock *listener, struct npamp_sock *child);
void npamp_sock_set_peer_cred(struct sock *sk, struct pid *pid, const struct cred *cred);

/* npamp_service.c: who may offer which service, under the namespace's lock */
struct npamp_sock *npamp_service_find(struct npamp_net *nn, const char *name);
int npamp_service_check(struct npamp_sock *nsk, const struct sockaddr_npamp *addr);
int npamp_service_bind(struct npamp_sock *nsk, const struct sockaddr_npamp *addr);
void npamp_service_unbind(struct npamp_sock *nsk);
void npamp_service_enforce(struct npamp_net *nn);

/* npamp_describe.c, npamp_recv.c */
bool npamp_sock_describe(struct sk_buff *skb, const void *nsk);
int npamp_recv_pending(struct npamp_end *end);

#endif /* _NPAMP_SOCKET_H */
