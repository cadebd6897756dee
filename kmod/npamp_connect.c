// SPDX-License-Identifier: GPL-2.0

#include <linux/security.h>
#include <net/tcp_states.h>

#include "npamp_assoc.h"
#include "npamp_connect.h"
#include "npamp_handshake.h"
#include "npamp_inet.h"
#include "npamp_tcp.h"
#include "npamp_text.h"

/* Copy an address, with zeros for whatever its type does not use. */
static int read_address(struct sockaddr_npamp *addr, const void *uaddr, int len)
{
	const struct sockaddr_npamp *given = uaddr;
	size_t used;

	if (len < (int)sizeof(*addr))
		return -EINVAL;
	if (given->snp_family != AF_NPAMP)
		return -EAFNOSUPPORT;
	if (given->snp_reserved || (given->snp_scope_id && given->snp_type != NPAMP_ADDR_INET6))
		return -EINVAL;

	if (npamp_address_is_inet(given))
		used = given->snp_type == NPAMP_ADDR_INET ? sizeof(given->snp_inet) :
							    sizeof(given->snp_inet6);
	else if (given->snp_type == NPAMP_ADDR_SERVICE && !given->snp_port &&
		 npamp_text_is_name(given->snp_service, NPAMP_SERVICE_SIZE))
		used = strlen(given->snp_service);
	else
		return -EINVAL;
	*addr = *given;
	memset(addr->snp_service + used, 0, NPAMP_SERVICE_SIZE - used);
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
	} else if (npamp_address_is_inet(&addr)) {
		err = npamp_inet_bind(nsk, &addr);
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
		npamp_sock_take(nsk);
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

void npamp_unbind(struct npamp_sock *nsk)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);

	if (READ_ONCE(nsk->sk.sk_state) == TCP_LISTEN)
		npamp_stop_listening(nsk, SHUT_RDWR);
	if (RB_EMPTY_NODE(&nsk->by_service))
		return;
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

/* Under the namespace's lock, which accept() needs: @child can be established after this. */
void npamp_add_to_backlog(struct npamp_sock *listener, struct npamp_sock *child)
{
	struct sock *from = &listener->sk;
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
	npamp_sock_list(child);

	list_add_tail(&child->backlog_entry, &listener->backlog);
	sk_acceptq_added(from);
	from->sk_data_ready(from);
}

static int check_can_connect(const struct npamp_sock *nsk, const struct sockaddr_npamp *addr)
{
	switch (nsk->sk.sk_state) {
	case TCP_ESTABLISHED:
		return -EISCONN;
	case TCP_SYN_SENT:
		return -EALREADY;
	case TCP_LISTEN:
		return -EINVAL;
	}
	return nsk->addr.snp_type == NPAMP_ADDR_NONE || nsk->addr.snp_type == addr->snp_type ?
	       0 : -EINVAL;
}

static int join_service(struct npamp_sock *nsk, const struct sockaddr_npamp *addr,
			struct npamp_sock *child, struct npamp_assoc *assoc)
{
	struct npamp_sock *listener = find_service(assoc->nn, addr->snp_service);
	int err = check_can_connect(nsk, addr);

	if (err)
		return err;
	if (!listener || listener->sk.sk_state != TCP_LISTEN)
		return -ECONNREFUSED;
	if (sk_acceptq_is_full(&listener->sk))
		return -EAGAIN;

	npamp_add_to_backlog(listener, child);
	npamp_sock_take(nsk);
	set_peer_cred_to_caller(&child->sk);
	set_peer_cred(&nsk->sk, listener->sk.sk_peer_pid, listener->sk.sk_peer_cred);
	join(assoc, nsk, child);
	return 0;
}

static int connect_service(struct sock *sk, const struct sockaddr_npamp *addr, long timeo)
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
		err = join_service(npamp_sk(sk), addr, child, assoc);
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

/* As with TCP, the attempt goes on after a signal or a timeout, and a second call joins it. */
static int connect_inet(struct sock *sk, const struct sockaddr_npamp *addr, long timeo)
{
	struct npamp_sock *nsk = npamp_sk(sk);
	struct npamp_net *nn = npamp_net(sk);
	int err, pending;

	mutex_lock(&nn->lock);
	err = check_can_connect(nsk, addr) ?: sock_error(sk);
	if (!err) {
		npamp_sock_take(nsk);
		err = npamp_handshake_connect(nsk, addr);
	}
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
	err = nsk->end ? 0 : sock_error(sk) ?: -ECONNABORTED;
	mutex_unlock(&nn->lock);
	return err;
}

int npamp_connect(struct socket *sock, struct sockaddr_unsized *uaddr, int len, int flags)
{
	long timeo = sock_sndtimeo(sock->sk, flags & O_NONBLOCK);
	struct sockaddr_npamp addr;
	int err = read_address(&addr, uaddr, len);

	if (err)
		return err;
	if (npamp_address_is_inet(&addr))
		return connect_inet(sock->sk, &addr, timeo);
	return connect_service(sock->sk, &addr, timeo);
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
	return 0;
}

/* A connected socket's address no longer changes. */
const struct sockaddr_npamp *npamp_peer_address(const struct npamp_end *end)
{
	return end->assoc->tcp ? &end->assoc->tcp->remote : &npamp_sk(end->peer->sk)->addr;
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
