// SPDX-License-Identifier: GPL-2.0
/* Binding, listening and accepting. */

#include <linux/security.h>
#include <net/tcp_states.h>

#include "socket/npamp_calls.h"

/* *@offer takes the place of the socket's own, whose connections may still be reading that. */
static void install_offer(struct npamp_sock *nsk, struct npamp_offer **offer)
{
	for (unsigned int slot = 0; nsk->opt.offer && slot < NPAMP_MAX_PROTOCOLS; slot++) {
		struct npamp_catalog *catalog;

		catalog = rcu_dereference_protected(nsk->opt.offer->catalogs[slot],
						    lockdep_is_held(&nsk->lock));
		if (catalog)
			refcount_inc(&catalog->refs);
		RCU_INIT_POINTER((*offer)->catalogs[slot], catalog);
	}
	swap(nsk->opt.offer, *offer);
}

static int bind_locked(struct npamp_sock *nsk, const struct sockaddr_npamp *addr,
		       struct npamp_caller *caller, struct npamp_offer **offer)
{
	int err;

	lockdep_assert_held(&nsk->lock);
	if (nsk->addr.snp_type != NPAMP_ADDR_NONE || nsk->sk.sk_state != TCP_CLOSE)
		return -EINVAL;
	swap(nsk->caller, *caller);
	err = npamp_address_is_inet(addr) ? 0 : npamp_service_bind(nsk, addr);
	if (!err)
		install_offer(nsk, offer);
	return err;
}

int npamp_bind(struct socket *sock, struct sockaddr_unsized *uaddr, int len)
{
	struct npamp_sock *nsk = npamp_sk(sock->sk);
	struct npamp_net *nn = npamp_net(sock->sk);
	struct npamp_caller caller;
	struct sockaddr_npamp addr;
	struct npamp_offer *offer;
	int err;

	err = npamp_address_read(&addr, uaddr, len) ?: npamp_caller_capture(&caller);
	if (err)
		return err;
	offer = npamp_offer_alloc(&caller);
	mutex_lock(&nn->lock);
	mutex_lock(&nsk->lock);
	err = offer ? bind_locked(nsk, &addr, &caller, &offer) : -ENOMEM;
	mutex_unlock(&nsk->lock);
	mutex_unlock(&nn->lock);
	npamp_offer_put(offer);
	npamp_caller_release(&caller);
	return !err && npamp_address_is_inet(&addr) ? npamp_inet_ops->bind(nsk, &addr) : err;
}

static void backlog_changed(struct npamp_sock *listener)
{
	struct npamp_net *nn = npamp_net(&listener->sk);

	lockdep_assert_held(&listener->lock);
	atomic_inc(&nn->backlog_changes);
	wake_up_interruptible_all(&nn->backlog_wait);
	if (npamp_address_is_inet(&listener->addr))
		npamp_inet_ops->backlog_has_room(listener);
}

/* For SO_PEERCRED.  A listener keeps its own here, to hand to its clients. */
void npamp_sock_set_peer_cred(struct sock *sk, struct pid *pid, const struct cred *cred)
{
	pid = get_pid(pid);
	cred = get_cred(cred);
	spin_lock(&sk->sk_peer_lock);
	swap(sk->sk_peer_pid, pid);
	swap(sk->sk_peer_cred, cred);
	spin_unlock(&sk->sk_peer_lock);
	put_pid(pid);
	put_cred(cred);
}

int npamp_listen(struct socket *sock, int backlog)
{
	struct npamp_sock *nsk = npamp_sk(sock->sk);
	struct npamp_net *nn = npamp_net(sock->sk);
	struct sock *sk = sock->sk;
	int err = -EINVAL;

	mutex_lock(&nn->lock);
	mutex_lock(&nsk->lock);
	if (nsk->addr.snp_type != NPAMP_ADDR_NONE &&
	    (sk->sk_state == TCP_CLOSE || sk->sk_state == TCP_LISTEN))
		err = npamp_service_check(nsk, &nsk->addr);
	if (!err && npamp_address_is_inet(&nsk->addr))
		err = npamp_inet_ops->listen(nsk, backlog);
	if (!err) {
		WRITE_ONCE(sk->sk_max_ack_backlog, backlog);
		npamp_sock_set_state(nsk, TCP_LISTEN);
		npamp_sock_set_peer_cred(sk, task_tgid(current), current_cred());
		backlog_changed(nsk);
	}
	mutex_unlock(&nsk->lock);
	mutex_unlock(&nn->lock);
	return err;
}

/* As for TCP, shutting down its input stops a listener and wakes accept(). */
int npamp_listener_stop(struct npamp_sock *nsk, int how)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);
	struct npamp_sock *child, *next;
	struct sock *sk = &nsk->sk;
	LIST_HEAD(backlog);
	bool listening;

	mutex_lock(&nn->lock);
	listening = sk->sk_state == TCP_LISTEN;
	if (listening && how != SHUT_WR) {
		npamp_inet_ops->stop_listening(nsk);
		mutex_lock(&nsk->lock);
		WRITE_ONCE(sk->sk_ack_backlog, 0);
		list_splice_init(&nsk->backlog, &backlog);
		npamp_sock_set_state(nsk, TCP_CLOSE);
		backlog_changed(nsk);
		mutex_unlock(&nsk->lock);
	}
	mutex_unlock(&nn->lock);

	list_for_each_entry_safe(child, next, &backlog, backlog_entry)
		npamp_sock_close(child);
	return listening ? 0 : -ENOTCONN;
}

static bool accept_is_ready(const struct sock *sk)
{
	return READ_ONCE(sk->sk_ack_backlog) || READ_ONCE(sk->sk_state) != TCP_LISTEN;
}

static struct npamp_sock *dequeue(struct npamp_sock *listener)
{
	struct npamp_sock *child;

	mutex_lock(&listener->lock);
	child = list_first_entry_or_null(&listener->backlog, struct npamp_sock, backlog_entry);
	if (child) {
		list_del(&child->backlog_entry);
		sk_acceptq_removed(&listener->sk);
		backlog_changed(listener);
	} else {
		child = ERR_PTR(listener->sk.sk_state == TCP_LISTEN ? -EAGAIN : -EINVAL);
	}
	mutex_unlock(&listener->lock);
	return child;
}

/* Large messages wait for accept(): a transport's in the network, a socket's for its allowance. */
static void admit_large_input(struct npamp_end *end)
{
	struct npamp_assoc *assoc = end->assoc;

	/* Whoever takes in the next one must see the socket that has just been grafted. */
	smp_mb();
	if (assoc->transport)
		assoc->transport->ops->wake(end->peer, 0, true);
	/* The flag is only a hint, since any later unlock updates the allowance too. */
	if (data_race(assoc->has_large)) {
		npamp_assoc_lock(assoc);
		npamp_assoc_commit(assoc);
	}
}

int npamp_accept(struct socket *sock, struct socket *newsock, NPAMP_ACCEPT_PARAMS(arg))
{
	struct sock *sk = sock->sk;
	long timeo = sock_rcvtimeo(sk, NPAMP_ACCEPT_FLAGS(arg) & O_NONBLOCK);
	struct npamp_caller caller;
	struct npamp_sock *child;
	int err;

	do {
		err = npamp_sock_wait(sk_sleep(sk), accept_is_ready(sk), &timeo) ?:
		      npamp_caller_capture(&caller);
		if (err)
			return err;
		child = dequeue(npamp_sk(sk));
		err = PTR_ERR_OR_ZERO(child);
		if (!err) {
			mutex_lock(&child->lock);
			swap(child->caller, caller);
			mutex_unlock(&child->lock);
			sock_graft(&child->sk, newsock);
			admit_large_input(child->end);
		}
		npamp_caller_release(&caller);
	} while (err == -EAGAIN);
	return err;
}

/* Give a new connection, which nobody else can reach yet, its listener's settings. */
void npamp_sock_init_as_child(struct npamp_sock *listener, struct npamp_sock *child,
			      struct npamp_assoc *assoc)
{
	struct sock *from = &listener->sk;
	struct sock *sk = &child->sk;

	mutex_lock(&listener->lock);
	child->opt = listener->opt;
	child->opt.offer = NULL;
	child->opt.inherited = listener->opt.carried_count;
	assoc->offer = listener->opt.offer;
	refcount_inc(&assoc->offer->refs);
	child->addr = listener->addr;
	child->caller.pid = get_pid(listener->caller.pid);
	child->caller.uid = listener->caller.uid;
	mutex_unlock(&listener->lock);
	sk->sk_uid = from->sk_uid;
	sk->sk_sndbuf = READ_ONCE(from->sk_sndbuf);
	sk->sk_rcvbuf = READ_ONCE(from->sk_rcvbuf);
	sk->sk_sndtimeo = READ_ONCE(from->sk_sndtimeo);
	sk->sk_rcvtimeo = READ_ONCE(from->sk_rcvtimeo);
	security_sk_clone(from, sk);
	npamp_sock_register(child);
}

/* Offer an established @child to accept().  The namespace's lock keeps the listener listening. */
void npamp_listener_enqueue(struct npamp_sock *listener, struct npamp_sock *child)
{
	lockdep_assert_held(&npamp_net(&listener->sk)->lock);
	mutex_lock(&listener->lock);
	list_add_tail(&child->backlog_entry, &listener->backlog);
	sk_acceptq_added(&listener->sk);
	mutex_unlock(&listener->lock);
	listener->sk.sk_data_ready(&listener->sk);
}
