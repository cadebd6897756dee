// SPDX-License-Identifier: GPL-2.0
/* Connecting, to a service or to another host. */

#include <net/tcp_states.h>

#include "socket/npamp_calls.h"
#include "socket/npamp_reason.h"

static void set_caller(struct npamp_sock *nsk, struct npamp_caller *caller)
{
	mutex_lock(&nsk->lock);
	swap(nsk->caller, *caller);
	mutex_unlock(&nsk->lock);
}

/* This hands over both references of @assoc.  Nobody can use @second yet. */
static void join(struct npamp_assoc *assoc, struct npamp_sock *first, struct npamp_sock *second)
{
	npamp_sock_set_peer_cred(&second->sk, task_tgid(current), current_cred());
	npamp_sock_attach(first, &assoc->end[0]);
	npamp_sock_attach(second, &assoc->end[1]);
	npamp_sock_establish(second, &assoc->end[1]);
	npamp_sock_establish(first, &assoc->end[0]);
}

static int check_can_connect(struct npamp_sock *nsk, const struct sockaddr_npamp *addr,
			     const struct npamp_caller *caller)
{
	struct npamp_attempt attempt = { .sender = { caller, .service = addr } };

	lockdep_assert_held(&npamp_net(&nsk->sk)->lock);
	switch (nsk->sk.sk_state) {
	case TCP_ESTABLISHED:
		return -EISCONN;
	case TCP_SYN_SENT:
		return -EALREADY;
	case TCP_LISTEN:
		return -EINVAL;
	}
	if (nsk->addr.snp_type != NPAMP_ADDR_NONE && nsk->addr.snp_type != addr->snp_type)
		return -EINVAL;

	attempt.decision = npamp_policy_denies_connection(npamp_net(&nsk->sk), &attempt.sender);
	return attempt.decision.rule ? npamp_refuse_attempt(nsk, &attempt, NPAMP_R_RULE_DENIED) : 0;
}

static int join_service(struct npamp_sock *nsk, const struct sockaddr_npamp *addr,
			struct npamp_caller *caller, struct npamp_sock *child,
			struct npamp_assoc *assoc)
{
	struct npamp_sock *listener = npamp_service_find(assoc->nn, addr->snp_service);
	int err = check_can_connect(nsk, addr, caller);

	if (err)
		return err;
	if (!listener || listener->sk.sk_state != TCP_LISTEN)
		return -ECONNREFUSED;
	if (sk_acceptq_is_full(&listener->sk))
		return -EAGAIN;

	npamp_listener_bequeath(listener, child);
	set_caller(nsk, caller);
	npamp_sock_set_peer_cred(&nsk->sk, listener->sk.sk_peer_pid, listener->sk.sk_peer_cred);
	join(assoc, nsk, child);
	npamp_listener_enqueue(listener, child);
	return 0;
}

static int connect_service(struct sock *sk, const struct sockaddr_npamp *addr,
			   struct npamp_caller *caller, long timeo)
{
	struct npamp_net *nn = npamp_net(sk);
	struct npamp_assoc *assoc;
	struct npamp_sock *child;
	unsigned int changes;
	int err;

	/* Allocated first: a cgroup in reclaim must not hold up the namespace. */
	assoc = npamp_assoc_alloc(nn);
	if (!assoc)
		return -ENOMEM;
	child = npamp_sock_alloc(sock_net(sk), NULL);
	err = child ? 0 : -ENOMEM;

	while (!err) {
		mutex_lock(&nn->lock);
		changes = atomic_read_acquire(&nn->backlog_changes);
		err = join_service(npamp_sk(sk), addr, caller, child, assoc);
		mutex_unlock(&nn->lock);
		if (!err)
			return 0;
		if (err == -EAGAIN)
			err = npamp_sock_wait(&nn->backlog_wait,
					      atomic_read(&nn->backlog_changes) != changes, &timeo);
	}

	if (child)
		npamp_sock_close(child);
	npamp_assoc_free(assoc);
	return err;
}

/* One call is told that an attempt has succeeded. */
static bool take_success(struct socket *sock)
{
	struct npamp_end *end = npamp_sk(sock->sk)->end;

	lockdep_assert_held(&npamp_net(sock->sk)->lock);
	if (!end || !end->assoc->transport || sock->state != SS_CONNECTING)
		return false;
	sock->state = SS_CONNECTED;
	return true;
}

/* As with TCP, the attempt goes on after a signal or a timeout, and a second call joins it. */
static int connect_inet(struct socket *sock, const struct sockaddr_npamp *addr,
			struct npamp_caller *caller, long timeo)
{
	struct npamp_sock *nsk = npamp_sk(sock->sk);
	struct npamp_net *nn = npamp_net(sock->sk);
	struct sock *sk = sock->sk;
	int err, pending;

	mutex_lock(&nn->lock);
	if (take_success(sock)) {
		mutex_unlock(&nn->lock);
		return 0;
	}
	err = check_can_connect(nsk, addr, caller) ?: sock_error(sk);
	if (!err) {
		mutex_lock(&nsk->lock);
		swap(nsk->caller, *caller);
		err = npamp_inet_ops->check_connect(nsk, addr);
		if (!err) {
			npamp_sock_set_state(nsk, TCP_SYN_SENT);
			sock->state = SS_CONNECTING;
		}
		mutex_unlock(&nsk->lock);
	}
	mutex_unlock(&nn->lock);
	err = err ?: npamp_inet_ops->connect(nsk, addr);
	if (err && err != -EALREADY)
		return err;

	pending = err ?: -EINPROGRESS;
	if (!timeo)
		return pending;
	err = npamp_sock_wait(sk_sleep(sk), READ_ONCE(sk->sk_state) != TCP_SYN_SENT, &timeo);
	if (err)
		return err == -EAGAIN ? pending : err;

	mutex_lock(&nn->lock);
	take_success(sock);
	err = nsk->end ? 0 : sock_error(sk) ?: -ECONNABORTED;
	mutex_unlock(&nn->lock);
	return err;
}

int npamp_connect(struct socket *sock, struct sockaddr_unsized *uaddr, int len, int flags)
{
	long timeo = sock_sndtimeo(sock->sk, flags & O_NONBLOCK);
	struct sockaddr_npamp addr;
	struct npamp_caller caller;
	int err;

	err = npamp_address_read(&addr, uaddr, len) ?: npamp_caller_capture(&caller);
	if (err)
		return err;
	if (npamp_address_is_inet(&addr))
		err = connect_inet(sock, &addr, &caller, timeo);
	else
		err = connect_service(sock->sk, &addr, &caller, timeo);
	npamp_caller_release(&caller);
	return err;
}

int npamp_socketpair(struct socket *a, struct socket *b)
{
	struct npamp_net *nn = npamp_net(a->sk);
	struct npamp_caller first = {}, second = {};
	struct npamp_assoc *assoc = NULL;

	if (!npamp_caller_capture(&first) && !npamp_caller_capture(&second))
		assoc = npamp_assoc_alloc(nn);
	if (assoc) {
		mutex_lock(&nn->lock);
		set_caller(npamp_sk(a->sk), &first);
		set_caller(npamp_sk(b->sk), &second);
		npamp_sock_set_peer_cred(a->sk, task_tgid(current), current_cred());
		join(assoc, npamp_sk(a->sk), npamp_sk(b->sk));
		mutex_unlock(&nn->lock);
	}
	npamp_caller_release(&first);
	npamp_caller_release(&second);
	return assoc ? 0 : -ENOMEM;
}

int npamp_getname(struct socket *sock, struct sockaddr *uaddr, int peer)
{
	struct sockaddr_npamp *addr = (struct sockaddr_npamp *)uaddr;
	struct npamp_sock *nsk = npamp_sk(sock->sk);
	int ret = sizeof(*addr);

	static_assert(sizeof(*addr) <= sizeof(struct sockaddr_storage));
	mutex_lock(&nsk->lock);
	if (!peer)
		*addr = nsk->addr;
	else if (nsk->end)
		*addr = *nsk->end->sender.service;
	else
		ret = -ENOTCONN;
	mutex_unlock(&nsk->lock);
	return ret;
}
