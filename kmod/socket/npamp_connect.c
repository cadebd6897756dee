// SPDX-License-Identifier: GPL-2.0
/* Connecting, to a service or to another host. */

#include <net/tcp_states.h>

#include "policy/npamp_reservation.h"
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

/* Refuse the connection if a rule of @nn leaves it nothing to send. */
static int check_rules(struct npamp_sock *nsk, struct npamp_net *nn,
		       const struct sockaddr_npamp *addr, const struct npamp_caller *caller)
{
	struct npamp_attempt attempt = { .sender = { caller, .service = addr } };

	attempt.decision = npamp_policy_denies_connection(nn, &attempt.sender);
	return attempt.decision.rule ? npamp_refuse_attempt(nsk, &attempt, NPAMP_R_RULE_DENIED) : 0;
}

static int check_can_connect(struct npamp_sock *nsk, const struct sockaddr_npamp *addr,
			     const struct npamp_caller *caller)
{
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
	return check_rules(nsk, npamp_net(&nsk->sk), addr, caller);
}

/* One connect() to a service.  @assoc and @child are in the namespace where that listens. */
struct service_call {
	struct npamp_sock *nsk;
	const struct sockaddr_npamp *addr;
	struct npamp_caller *caller;
	struct npamp_assoc *assoc;
	struct npamp_sock *child;
};

/* With an @exposure, the listener must be that user's. */
static int join_listener(const struct service_call *call, const struct npamp_reservation *exposure)
{
	struct npamp_sock *listener = npamp_service_find(call->assoc->nn, call->addr->snp_service);

	if (!listener || listener->sk.sk_state != TCP_LISTEN ||
	    (exposure && !uid_eq(exposure->uid, listener->caller.uid)))
		return -ECONNREFUSED;
	if (sk_acceptq_is_full(&listener->sk))
		return -EAGAIN;

	npamp_sock_init_as_child(listener, call->child, call->assoc);
	set_caller(call->nsk, call->caller);
	npamp_sock_set_peer_cred(&call->nsk->sk, listener->sk.sk_peer_pid,
				 listener->sk.sk_peer_cred);
	join(call->assoc, call->nsk, call->child);
	npamp_listener_enqueue(listener, call->child);
	return 0;
}

/* Returns -EAGAIN for a full backlog, and -ESTALE if the name now leads to another namespace. */
static int join_service(const struct service_call *call)
{
	struct npamp_net *nn = npamp_net(&call->nsk->sk);
	const struct npamp_reservation *exposure;
	int err = check_can_connect(call->nsk, call->addr, call->caller);

	if (err)
		return err;
	exposure = npamp_reservation_find(&nn->exposures, call->addr->snp_service);
	if (call->assoc->nn != (exposure ? nn->host : nn))
		return -ESTALE;
	if (!exposure)
		return join_listener(call, NULL);

	mutex_lock_nested(&nn->host->lock, SINGLE_DEPTH_NESTING);
	err = check_rules(call->nsk, nn->host, call->addr, call->caller) ?:
	      join_listener(call, exposure);
	mutex_unlock(&nn->host->lock);
	return err;
}

static int connect_in(struct net *there, struct service_call *call, long *timeo)
{
	struct npamp_net *nn = npamp_net(&call->nsk->sk), *serving = npamp_pernet(there);
	int changes, err;

	/* These are allocated first, since a cgroup in reclaim must not hold up the namespace. */
	call->assoc = npamp_assoc_alloc(serving);
	if (!call->assoc)
		return -ENOMEM;
	call->child = npamp_sock_alloc(there, NULL);
	err = call->child ? 0 : -ENOMEM;

	while (!err) {
		changes = atomic_read_acquire(&serving->backlog_changes);
		mutex_lock(&nn->lock);
		err = join_service(call);
		mutex_unlock(&nn->lock);
		if (!err)
			return 0;
		if (err == -EAGAIN)
			err = npamp_sock_wait(&serving->backlog_wait,
					      atomic_read(&serving->backlog_changes) != changes,
					      timeo);
	}

	if (call->child)
		npamp_sock_close(call->child);
	npamp_assoc_free(call->assoc);
	return err;
}

static int connect_service(struct sock *sk, const struct sockaddr_npamp *addr,
			   struct npamp_caller *caller, long timeo)
{
	struct service_call call = { npamp_sk(sk), addr, caller };
	struct npamp_net *nn = npamp_net(sk);
	struct net *there;
	int err;

	do {
		mutex_lock(&nn->lock);
		there = get_net(npamp_reservation_find(&nn->exposures, addr->snp_service) ?
				nn->host->net : nn->net);
		mutex_unlock(&nn->lock);
		err = connect_in(there, &call, &timeo);
		put_net(there);
	} while (err == -ESTALE);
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
