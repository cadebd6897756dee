// SPDX-License-Identifier: GPL-2.0

#include <linux/security.h>
#include <net/tcp_states.h>

#include "netlink/npamp_inspect.h"
#include "npamp_assoc.h"
#include "policy/npamp_history.h"
#include "socket/npamp_connect.h"
#include "socket/npamp_reason.h"
#include "socket/npamp_service.h"
#include "tcp/npamp_handshake.h"
#include "tcp/npamp_inet.h"
#include "tcp/npamp_tcp.h"

static int bind_locked(struct npamp_sock *nsk, const struct sockaddr_npamp *addr,
		       struct npamp_caller *caller)
{
	if (nsk->addr.snp_type != NPAMP_ADDR_NONE || nsk->sk.sk_state != TCP_CLOSE)
		return -EINVAL;
	swap(nsk->caller, *caller);
	return npamp_address_is_inet(addr) ? npamp_inet_bind(nsk, addr) :
					     npamp_service_bind(nsk, addr);
}

int npamp_bind(struct socket *sock, struct sockaddr_unsized *uaddr, int len)
{
	struct npamp_net *nn = npamp_net(sock->sk);
	struct npamp_caller caller;
	struct sockaddr_npamp addr;
	int err;

	err = npamp_address_read(&addr, uaddr, len) ?: npamp_caller_capture(&caller);
	if (err)
		return err;
	mutex_lock(&nn->lock);
	err = bind_locked(npamp_sk(sock->sk), &addr, &caller);
	mutex_unlock(&nn->lock);
	npamp_caller_release(&caller);
	return err;
}

static void backlog_changed(struct npamp_net *nn)
{
	WRITE_ONCE(nn->backlog_changes, nn->backlog_changes + 1);
	wake_up_interruptible_all(&nn->backlog_wait);
	if (!list_empty(&nn->listeners))
		npamp_handshake_kick(nn);
}

/* For SO_PEERCRED.  A listener keeps its own here, to hand to its clients. */
static void set_peer_cred(struct sock *sk, struct pid *pid, const struct cred *cred)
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

static void set_peer_cred_to_caller(struct sock *sk)
{
	set_peer_cred(sk, task_tgid(current), current_cred());
}

int npamp_listen(struct socket *sock, int backlog)
{
	struct npamp_sock *nsk = npamp_sk(sock->sk);
	struct npamp_net *nn = npamp_net(sock->sk);
	struct sock *sk = sock->sk;
	int err = -EINVAL;

	mutex_lock(&nn->lock);
	if (nsk->addr.snp_type != NPAMP_ADDR_NONE &&
	    (sk->sk_state == TCP_CLOSE || sk->sk_state == TCP_LISTEN))
		err = npamp_address_is_inet(&nsk->addr) ? npamp_inet_listen(nsk, backlog) : 0;
	if (!err) {
		WRITE_ONCE(sk->sk_max_ack_backlog, backlog);
		WRITE_ONCE(sk->sk_state, TCP_LISTEN);
		set_peer_cred_to_caller(sk);
		backlog_changed(nn);
	}
	mutex_unlock(&nn->lock);
	return err;
}

/* As for TCP, shutting down its input stops a listener and wakes accept(). */
int npamp_stop_listening(struct npamp_sock *nsk, int how)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);
	struct npamp_sock *child, *next;
	struct sock *sk = &nsk->sk;
	LIST_HEAD(backlog);
	bool listening;

	mutex_lock(&nn->lock);
	listening = sk->sk_state == TCP_LISTEN;
	if (listening && how != SHUT_WR) {
		WRITE_ONCE(sk->sk_state, TCP_CLOSE);
		WRITE_ONCE(sk->sk_ack_backlog, 0);
		npamp_inet_stop_listening(nsk);
		list_splice_init(&nsk->backlog, &backlog);
		sk->sk_state_change(sk);
		backlog_changed(nn);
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

static int accept_one(struct npamp_sock *listener, struct socket *newsock,
		      struct npamp_caller *caller)
{
	struct npamp_sock *child;

	if (listener->sk.sk_state != TCP_LISTEN)
		return -EINVAL;
	child = list_first_entry_or_null(&listener->backlog, struct npamp_sock, backlog_entry);
	if (!child)
		return -EAGAIN;
	list_del(&child->backlog_entry);
	sk_acceptq_removed(&listener->sk);
	backlog_changed(npamp_net(&listener->sk));

	swap(child->caller, *caller);
	sock_graft(&child->sk, newsock);
	return 0;
}

int npamp_accept(struct socket *sock, struct socket *newsock, NPAMP_ACCEPT_PARAMS(arg))
{
	struct sock *sk = sock->sk;
	long timeo = sock_rcvtimeo(sk, NPAMP_ACCEPT_FLAGS(arg) & O_NONBLOCK);
	struct npamp_net *nn = npamp_net(sk);
	struct npamp_caller caller;
	int err;

	do {
		err = npamp_sock_wait(sk_sleep(sk), accept_is_ready(sk), &timeo) ?:
		      npamp_caller_capture(&caller);
		if (err)
			return err;
		mutex_lock(&nn->lock);
		err = accept_one(npamp_sk(sk), newsock, &caller);
		mutex_unlock(&nn->lock);
		npamp_caller_release(&caller);
	} while (err == -EAGAIN);
	return err;
}

/* Under the namespace's lock.  This hands over both references of @assoc. */
static void join(struct npamp_assoc *assoc, struct npamp_sock *first, struct npamp_sock *second)
{
	npamp_assoc_attach(assoc, 0, &first->sk);
	npamp_assoc_attach(assoc, 1, &second->sk);
	npamp_sock_establish(first, &assoc->end[0]);
	npamp_sock_establish(second, &assoc->end[1]);
	npamp_inspect_tell(first, NPAMP_CMD_SOCKET_OPENED);
	npamp_inspect_tell(second, NPAMP_CMD_SOCKET_OPENED);
}

/* Under the namespace's lock, which accept() needs: @child can be established after this. */
void npamp_add_to_backlog(struct npamp_sock *listener, struct npamp_sock *child)
{
	struct sock *from = &listener->sk;
	struct sock *sk = &child->sk;

	child->opt = listener->opt;
	child->addr = listener->addr;
	child->caller.pid = get_pid(listener->caller.pid);
	child->caller.uid = listener->caller.uid;
	sk->sk_uid = from->sk_uid;
	sk->sk_sndbuf = READ_ONCE(from->sk_sndbuf);
	sk->sk_rcvbuf = READ_ONCE(from->sk_rcvbuf);
	sk->sk_sndtimeo = READ_ONCE(from->sk_sndtimeo);
	sk->sk_rcvtimeo = READ_ONCE(from->sk_rcvtimeo);
	security_sk_clone(from, sk);
	npamp_sock_list(child);

	list_add_tail(&child->backlog_entry, &listener->backlog);
	sk_acceptq_added(from);
	from->sk_data_ready(from);
}

static int check_can_connect(struct npamp_sock *nsk, const struct sockaddr_npamp *addr,
			     const struct npamp_caller *caller)
{
	struct npamp_attempt attempt = { .nsk = nsk, .sender = { caller, .service = addr } };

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
	if (!attempt.decision.rule)
		return 0;
	npamp_history_connection(&attempt, NPAMP_R_RULE_DENIED);
	return npamp_refuse(&nsk->sk, NPAMP_R_RULE_DENIED);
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

	npamp_add_to_backlog(listener, child);
	swap(nsk->caller, *caller);
	set_peer_cred_to_caller(&child->sk);
	set_peer_cred(&nsk->sk, listener->sk.sk_peer_pid, listener->sk.sk_peer_cred);
	join(assoc, nsk, child);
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
		changes = nn->backlog_changes;
		err = join_service(npamp_sk(sk), addr, caller, child, assoc);
		mutex_unlock(&nn->lock);
		if (!err)
			return 0;
		if (err == -EAGAIN)
			err = npamp_sock_wait(&nn->backlog_wait,
					      READ_ONCE(nn->backlog_changes) != changes, &timeo);
	}

	if (child)
		npamp_sock_close(child);
	npamp_assoc_free(assoc);
	return err;
}

/* Under the namespace's lock.  One call is told that an attempt has succeeded. */
static bool take_success(struct socket *sock)
{
	struct npamp_end *end = npamp_sk(sock->sk)->end;

	if (!end || !end->assoc->tcp || sock->state != SS_CONNECTING)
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
		swap(nsk->caller, *caller);
		err = npamp_handshake_connect(nsk, addr);
	}
	if (!err)
		sock->state = SS_CONNECTING;
	mutex_unlock(&nn->lock);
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
		swap(npamp_sk(a->sk)->caller, first);
		swap(npamp_sk(b->sk)->caller, second);
		set_peer_cred_to_caller(a->sk);
		set_peer_cred_to_caller(b->sk);
		join(assoc, npamp_sk(a->sk), npamp_sk(b->sk));
		mutex_unlock(&nn->lock);
	}
	npamp_caller_release(&first);
	npamp_caller_release(&second);
	return assoc ? 0 : -ENOMEM;
}

/* A connected socket's address no longer changes. */
const struct sockaddr_npamp *npamp_peer_address(const struct npamp_end *end)
{
	return end->assoc->tcp ? &end->assoc->tcp->remote : &npamp_sk(end->peer->sk)->addr;
}

/* @end as the rules see it when it sends. */
struct npamp_sender npamp_end_sender(const struct npamp_end *end)
{
	if (npamp_end_is_local(end))
		return (struct npamp_sender){ .caller = &npamp_sk(end->sk)->caller,
					      .service = npamp_peer_address(end) };
	return (struct npamp_sender){ .peer = end->assoc->tcp->peer.name,
				      .service = &npamp_sk(end->peer->sk)->addr };
}

int npamp_getname(struct socket *sock, struct sockaddr *uaddr, int peer)
{
	struct sockaddr_npamp *addr = (struct sockaddr_npamp *)uaddr;
	struct npamp_sock *nsk = npamp_sk(sock->sk);
	struct npamp_net *nn = npamp_net(sock->sk);
	int ret = sizeof(*addr);

	static_assert(sizeof(*addr) <= sizeof(struct sockaddr_storage));
	mutex_lock(&nn->lock);
	if (!peer)
		*addr = nsk->addr;
	else if (nsk->end)
		*addr = *npamp_peer_address(nsk->end);
	else
		ret = -ENOTCONN;
	mutex_unlock(&nn->lock);
	return ret;
}
