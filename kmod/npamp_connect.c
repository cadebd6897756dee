// SPDX-License-Identifier: GPL-2.0

#include <linux/security.h>
#include <net/tcp_states.h>

#include "npamp_assoc.h"
#include "npamp_connect.h"
#include "npamp_text.h"

/* Copy an address, with zeros for whatever follows its name. */
static int read_address(struct sockaddr_npamp *addr, const void *uaddr, int len)
{
	const struct sockaddr_npamp *given = uaddr;

	if (len < (int)sizeof(*addr))
		return -EINVAL;
	if (given->snp_family != AF_NPAMP || given->snp_type == NPAMP_ADDR_INET ||
	    given->snp_type == NPAMP_ADDR_INET6)
		return -EAFNOSUPPORT;
	if (given->snp_type != NPAMP_ADDR_SERVICE || given->snp_port || given->snp_reserved ||
	    given->snp_scope_id || !npamp_text_is_name(given->snp_service, NPAMP_SERVICE_SIZE))
		return -EINVAL;

	*addr = *given;
	strscpy_pad(addr->snp_service, given->snp_service, NPAMP_SERVICE_SIZE);
	return 0;
}

static int service_cmp(const void *name, const struct rb_node *node)
{
	return strcmp(name, rb_entry(node, struct npamp_sock, by_service)->addr.snp_service);
}

static bool service_less(struct rb_node *a, const struct rb_node *b)
{
	return service_cmp(rb_entry(a, struct npamp_sock, by_service)->addr.snp_service, b) < 0;
}

static struct npamp_sock *find_service(struct npamp_net *nn, const char *name)
{
	return rb_entry_safe(rb_find(name, &nn->services, service_cmp), struct npamp_sock,
			     by_service);
}

int npamp_bind(struct socket *sock, struct sockaddr_unsized *uaddr, int len)
{
	struct npamp_sock *nsk = npamp_sk(sock->sk);
	struct npamp_net *nn = npamp_net(sock->sk);
	struct sockaddr_npamp addr;
	int err;

	err = read_address(&addr, uaddr, len);
	if (err)
		return err;

	mutex_lock(&nn->lock);
	if (nsk->addr.snp_type != NPAMP_ADDR_NONE || nsk->sk.sk_state != TCP_CLOSE) {
		err = -EINVAL;
	} else if (find_service(nn, addr.snp_service)) {
		err = -EADDRINUSE;
	} else {
		nsk->addr = addr;
		rb_add(&nsk->by_service, &nn->services, service_less);
	}
	mutex_unlock(&nn->lock);
	return err;
}

static void backlog_changed(struct npamp_net *nn)
{
	WRITE_ONCE(nn->backlog_changes, nn->backlog_changes + 1);
	wake_up_interruptible_all(&nn->backlog_wait);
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
	    (sk->sk_state == TCP_CLOSE || sk->sk_state == TCP_LISTEN)) {
		WRITE_ONCE(sk->sk_max_ack_backlog, backlog);
		WRITE_ONCE(sk->sk_state, TCP_LISTEN);
		npamp_sock_take(nsk);
		set_peer_cred_to_caller(sk);
		backlog_changed(nn);
		err = 0;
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
		list_splice_init(&nsk->backlog, &backlog);
		sk->sk_state_change(sk);
		backlog_changed(nn);
	}
	mutex_unlock(&nn->lock);

	list_for_each_entry_safe(child, next, &backlog, backlog_entry)
		npamp_sock_close(child);
	return listening ? 0 : -ENOTCONN;
}

void npamp_unbind(struct npamp_sock *nsk)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);

	if (RB_EMPTY_NODE(&nsk->by_service))
		return;
	npamp_stop_listening(nsk, SHUT_RDWR);
	mutex_lock(&nn->lock);
	rb_erase(&nsk->by_service, &nn->services);
	mutex_unlock(&nn->lock);
}

static bool accept_is_ready(const struct sock *sk)
{
	return READ_ONCE(sk->sk_ack_backlog) || READ_ONCE(sk->sk_state) != TCP_LISTEN;
}

static int accept_one(struct npamp_sock *listener, struct socket *newsock)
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

	npamp_sock_take(child);
	newsock->state = SS_CONNECTED;
	sock_graft(&child->sk, newsock);
	return 0;
}

int npamp_accept(struct socket *sock, struct socket *newsock, NPAMP_ACCEPT_PARAMS)
{
	struct sock *sk = sock->sk;
	long timeo = sock_rcvtimeo(sk, NPAMP_ACCEPT_FLAGS & O_NONBLOCK);
	struct npamp_net *nn = npamp_net(sk);
	int err;

	do {
		err = npamp_sock_wait(sk_sleep(sk), accept_is_ready(sk), &timeo);
		if (err)
			return err;
		mutex_lock(&nn->lock);
		err = accept_one(npamp_sk(sk), newsock);
		mutex_unlock(&nn->lock);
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
}

static void inherit(struct npamp_sock *child, const struct npamp_sock *listener)
{
	const struct sock *from = &listener->sk;
	struct sock *sk = &child->sk;

	child->opt = listener->opt;
	child->addr = listener->addr;
	child->pid = get_pid(listener->pid);
	sk->sk_uid = from->sk_uid;
	sk->sk_sndbuf = READ_ONCE(from->sk_sndbuf);
	sk->sk_rcvbuf = READ_ONCE(from->sk_rcvbuf);
	sk->sk_sndtimeo = READ_ONCE(from->sk_sndtimeo);
	sk->sk_rcvtimeo = READ_ONCE(from->sk_rcvtimeo);
	security_sk_clone(from, sk);
}

static int connect_locked(struct npamp_sock *nsk, const char *service, struct npamp_sock *child,
			  struct npamp_assoc *assoc)
{
	struct npamp_sock *listener = find_service(assoc->nn, service);

	if (nsk->sk.sk_state != TCP_CLOSE)
		return nsk->sk.sk_state == TCP_LISTEN ? -EINVAL : -EISCONN;
	if (!listener || listener->sk.sk_state != TCP_LISTEN)
		return -ECONNREFUSED;
	if (sk_acceptq_is_full(&listener->sk))
		return -EAGAIN;

	inherit(child, listener);
	npamp_sock_take(nsk);
	set_peer_cred_to_caller(&child->sk);
	set_peer_cred(&nsk->sk, listener->sk.sk_peer_pid, listener->sk.sk_peer_cred);
	npamp_sock_list(child);
	join(assoc, nsk, child);

	list_add_tail(&child->backlog_entry, &listener->backlog);
	sk_acceptq_added(&listener->sk);
	listener->sk.sk_data_ready(&listener->sk);
	return 0;
}

int npamp_connect(struct socket *sock, struct sockaddr_unsized *uaddr, int len, int flags)
{
	struct sock *sk = sock->sk;
	long timeo = sock_sndtimeo(sk, flags & O_NONBLOCK);
	struct npamp_net *nn = npamp_net(sk);
	struct sockaddr_npamp addr;
	struct npamp_assoc *assoc;
	struct npamp_sock *child;
	unsigned int changes;
	int err;

	err = read_address(&addr, uaddr, len);
	if (err)
		return err;
	/* Allocated first: a cgroup in reclaim must not hold up the namespace. */
	assoc = npamp_assoc_alloc(nn);
	if (!assoc)
		return -ENOMEM;
	child = npamp_sock_alloc(sock_net(sk), NULL);
	err = child ? 0 : -ENOMEM;

	while (!err) {
		mutex_lock(&nn->lock);
		changes = nn->backlog_changes;
		err = connect_locked(npamp_sk(sk), addr.snp_service, child, assoc);
		mutex_unlock(&nn->lock);
		if (!err) {
			sock->state = SS_CONNECTED;
			return 0;
		}
		if (err == -EAGAIN)
			err = npamp_sock_wait(&nn->backlog_wait,
					      READ_ONCE(nn->backlog_changes) != changes, &timeo);
	}

	if (child)
		npamp_sock_close(child);
	npamp_assoc_free(assoc);
	return err;
}

int npamp_socketpair(struct socket *a, struct socket *b)
{
	struct npamp_net *nn = npamp_net(a->sk);
	struct npamp_assoc *assoc = npamp_assoc_alloc(nn);

	if (!assoc)
		return -ENOMEM;
	mutex_lock(&nn->lock);
	set_peer_cred_to_caller(a->sk);
	set_peer_cred_to_caller(b->sk);
	join(assoc, npamp_sk(a->sk), npamp_sk(b->sk));
	mutex_unlock(&nn->lock);
	a->state = SS_CONNECTED;
	b->state = SS_CONNECTED;
	return 0;
}

/* A connected socket's address no longer changes. */
const struct sockaddr_npamp *npamp_peer_address(const struct npamp_end *end)
{
	return &npamp_sk(end->peer->sk)->addr;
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
