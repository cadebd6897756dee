// SPDX-License-Identifier: GPL-2.0

#include <linux/file.h>
#include <linux/memcontrol.h>
#include <net/tcp.h>

#include "policy/npamp_history.h"
#include "socket/npamp_reason.h"
#include "tcp/npamp_inet.h"
#include "tcp/npamp_tcp.h"

/* An idle peer that has died is noticed within a minute. */
#define KEEPALIVE_IDLE		25
#define KEEPALIVE_INTERVAL	10
#define KEEPALIVE_COUNT		3
#define MAX_ADMITTED		256

struct admitted {
	struct list_head list;
	char name[NPAMP_NAME_SIZE];
};

union inet_address {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
	struct sockaddr_storage storage;
};

static int to_inet(const struct sockaddr_npamp *addr, union inet_address *inet)
{
	memset(inet, 0, sizeof(*inet));
	if (addr->snp_type == NPAMP_ADDR_INET) {
		inet->in.sin_family = AF_INET;
		inet->in.sin_port = addr->snp_port;
		inet->in.sin_addr.s_addr = addr->snp_inet;
		return sizeof(inet->in);
	}
	inet->in6.sin6_family = AF_INET6;
	inet->in6.sin6_port = addr->snp_port;
	inet->in6.sin6_scope_id = addr->snp_scope_id;
	memcpy(&inet->in6.sin6_addr, addr->snp_inet6, sizeof(addr->snp_inet6));
	return sizeof(inet->in6);
}

int npamp_inet_name(struct socket *sock, bool peer, struct sockaddr_npamp *addr)
{
	union inet_address inet;
	int err = peer ? kernel_getpeername(sock, &inet.any) : kernel_getsockname(sock, &inet.any);

	if (err < 0)
		return err;
	memset(addr, 0, sizeof(*addr));
	addr->snp_family = AF_NPAMP;
	if (inet.any.sa_family == AF_INET) {
		addr->snp_type = NPAMP_ADDR_INET;
		addr->snp_port = inet.in.sin_port;
		addr->snp_inet = inet.in.sin_addr.s_addr;
	} else {
		addr->snp_type = NPAMP_ADDR_INET6;
		addr->snp_port = inet.in6.sin6_port;
		addr->snp_scope_id = inet.in6.sin6_scope_id;
		memcpy(addr->snp_inet6, &inet.in6.sin6_addr, sizeof(addr->snp_inet6));
	}
	return 0;
}

/* The daemon may have the file too, so closing ours might close nothing. */
void npamp_inet_close(struct socket *sock)
{
	/* With SO_LINGER the caller wants a reset, and no FIN before it. */
	if (!sock_flag(sock->sk, SOCK_LINGER))
		kernel_sock_shutdown(sock, SHUT_RDWR);
	fput(sock->file);
}

void npamp_inet_free(struct npamp_inet *inet)
{
	struct admitted *admitted, *next;

	if (inet->sock)
		npamp_inet_close(inet->sock);
	list_for_each_entry_safe(admitted, next, &inet->admitted, list)
		kfree(admitted);
	mem_cgroup_put(inet->memcg);
	kfree(inet);
}

/* Returns the socket's own, which is made on first use and stays until it closes. */
static struct npamp_inet *obtain_inet(struct npamp_sock *nsk)
{
	struct npamp_inet *inet = kzalloc(sizeof(*inet), GFP_KERNEL_ACCOUNT);
	struct npamp_net *nn = npamp_net(&nsk->sk);

	if (!inet)
		return NULL;
	inet->nsk = nsk;
	inet->nn = nn;
	inet->memcg = get_mem_cgroup_from_mm(current->mm);
	INIT_LIST_HEAD(&inet->listener);
	INIT_LIST_HEAD(&inet->admitted);

	mutex_lock(&nn->lock);
	if (!nsk->inet)
		swap(nsk->inet, inet);
	mutex_unlock(&nn->lock);
	if (inet)
		npamp_inet_free(inet);
	return nsk->inet;
}

/* The daemon needs a file, and so does a firewall's owner match. */
static struct socket *with_file(struct socket *sock)
{
	struct file *file = sock_alloc_file(sock, O_NONBLOCK, NULL);

	return IS_ERR(file) ? ERR_CAST(file) : sock;
}

/* Accepted connections inherit these options. */
static struct socket *create(struct npamp_sock *nsk, const struct sockaddr_npamp *addr)
{
	int family = addr->snp_type == NPAMP_ADDR_INET ? AF_INET : AF_INET6;
	struct socket *sock;
	int err;

	lockdep_assert_not_held(&npamp_net(&nsk->sk)->lock);
	err = __sock_create(sock_net(&nsk->sk), family, SOCK_STREAM, IPPROTO_TCP, &sock, 0);
	if (err)
		return ERR_PTR(err);

	tcp_sock_set_nodelay(sock->sk);
	tcp_sock_set_keepidle(sock->sk, KEEPALIVE_IDLE);
	tcp_sock_set_keepintvl(sock->sk, KEEPALIVE_INTERVAL);
	tcp_sock_set_keepcnt(sock->sk, KEEPALIVE_COUNT);
	sock_set_keepalive(sock->sk);
	return with_file(sock);
}

static int adopt_bound(struct npamp_sock *nsk, struct socket *sock)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);
	int err = -EINVAL;

	mutex_lock(&nn->lock);
	mutex_lock(&nsk->lock);
	/* Another thread may have bound or connected it meanwhile. */
	if (nsk->addr.snp_type == NPAMP_ADDR_NONE && nsk->sk.sk_state == TCP_CLOSE)
		err = npamp_inet_name(sock, false, &nsk->addr);
	if (!err)
		nsk->inet->sock = sock;
	mutex_unlock(&nsk->lock);
	mutex_unlock(&nn->lock);
	return err;
}

int npamp_inet_bind(struct npamp_sock *nsk, const struct sockaddr_npamp *addr)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);
	union inet_address inet;
	struct socket *sock;
	int err;

	mutex_lock(&nn->lock);
	err = nn->tcp->daemon ? 0 : npamp_refuse_address(nsk, addr, NPAMP_R_NO_DAEMON);
	mutex_unlock(&nn->lock);
	if (err)
		return err;
	sock = obtain_inet(nsk) ? create(nsk, addr) : ERR_PTR(-ENOMEM);
	if (IS_ERR(sock))
		return PTR_ERR(sock);
	/* A restarted service need not wait for its old connections to time out. */
	sock_set_reuseaddr(sock->sk);
	err = kernel_bind(sock, (void *)&inet, to_inet(addr, &inet)) ?: adopt_bound(nsk, sock);
	if (err)
		npamp_inet_close(sock);
	return err;
}

/*
 * TCP charges a connection's buffers to the cgroup of the task that accepts it, and
 * our worker has none.  What the buffers hold already must move too, or freeing it
 * would uncharge what was never charged.  So that amount is charged once more with
 * the listener's cgroup in place, and given back without it.
 */
static int inherit_memcg(struct sock *sk, const struct sock *listener)
{
	int err = 0;
#ifdef CONFIG_MEMCG
	struct mem_cgroup *memcg = listener->sk_memcg;
	int held;

	if (!memcg || sk->sk_memcg)
		return 0;
	lock_sock(sk);
	held = sk_mem_pages(sk->sk_forward_alloc + atomic_read(&sk->sk_rmem_alloc)) * PAGE_SIZE;
	sk->sk_memcg = memcg;
	if (held && !__sk_mem_schedule(sk, held, SK_MEM_RECV))
		err = -ENOMEM;
	sk->sk_memcg = NULL;
	if (held && !err)
		__sk_mem_reclaim(sk, held);
	if (!err)
		sk->sk_memcg = npamp_memcg_get(memcg);
	release_sock(sk);
#endif
	return err;
}

struct socket *npamp_inet_accept(struct socket *listener)
{
	const struct cred *own;
	struct socket *sock;
	int err;

	/* This is a worker, and a firewall must see the listener's user. */
	own = override_creds(listener->file->f_cred);
	err = kernel_accept(listener, &sock, O_NONBLOCK);
	sock = err ? ERR_PTR(err) : with_file(sock);
	revert_creds(own);
	if (IS_ERR(sock) || !inherit_memcg(sock->sk, listener->sk))
		return sock;
	npamp_inet_close(sock);
	return ERR_PTR(-ENOMEM);
}

/* Returns the TCP socket that @nsk is bound to, if any, and leaves @nsk unbound. */
static struct socket *take_bound(struct npamp_sock *nsk)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);
	struct socket *sock = NULL;

	mutex_lock(&nn->lock);
	mutex_lock(&nsk->lock);
	swap(sock, nsk->inet->sock);
	nsk->addr = (struct sockaddr_npamp){ .snp_family = AF_NPAMP };
	mutex_unlock(&nsk->lock);
	mutex_unlock(&nn->lock);
	return sock;
}

/* Returns a socket whose SYN is on its way.  A bound one is used up. */
struct socket *npamp_inet_connect(struct npamp_sock *nsk, const struct sockaddr_npamp *addr)
{
	union inet_address inet;
	struct socket *sock;
	int err;

	if (!obtain_inet(nsk))
		return ERR_PTR(-ENOMEM);
	sock = take_bound(nsk) ?: create(nsk, addr);
	if (IS_ERR(sock))
		return sock;
	err = kernel_connect(sock, (void *)&inet, to_inet(addr, &inet), O_NONBLOCK);
	if (!err || err == -EINPROGRESS)
		return sock;
	npamp_inet_close(sock);
	return ERR_PTR(err);
}

bool npamp_inet_admits(const struct npamp_inet *inet, const char *name)
{
	const struct admitted *admitted;

	lockdep_assert_held(&inet->nn->lock);
	list_for_each_entry(admitted, &inet->admitted, list)
		if (!strcmp(admitted->name, name))
			return true;
	return !inet->admit_count;
}

int npamp_inet_admit(struct npamp_sock *nsk, const char *name)
{
	struct npamp_inet *inet = obtain_inet(nsk);
	struct admitted *admitted;
	bool full;

	admitted = inet ? kmalloc(sizeof(*admitted), GFP_KERNEL_ACCOUNT) : NULL;
	if (!admitted)
		return -ENOMEM;
	strscpy(admitted->name, name, sizeof(admitted->name));

	mutex_lock(&inet->nn->lock);
	full = inet->admit_count == MAX_ADMITTED;
	if (!full) {
		list_add(&admitted->list, &inet->admitted);
		inet->admit_count++;
	}
	mutex_unlock(&inet->nn->lock);
	if (!full)
		return 0;
	kfree(admitted);
	return npamp_refuse(&nsk->sk, NPAMP_R_TOO_MANY);
}

/* A user timeout is not the default, since it also kills a healthy peer that is slow to read. */
int npamp_inet_set_user_timeout(struct npamp_sock *nsk, unsigned int ms)
{
	struct npamp_inet *inet = obtain_inet(nsk);
	struct npamp_end *end;
	struct npamp_tcp *tcp;

	if (!inet)
		return -ENOMEM;
	mutex_lock(&inet->nn->lock);
	inet->user_timeout = ms;
	end = nsk->end;
	mutex_unlock(&inet->nn->lock);
	if (!end || !end->assoc->transport)
		return 0;

	tcp = npamp_tcp_of(end->assoc->transport);
	mutex_lock(&tcp->tx_lock);
	if (tcp->sock)
		tcp_sock_set_user_timeout(tcp->sock->sk, ms);
	mutex_unlock(&tcp->tx_lock);
	return 0;
}
