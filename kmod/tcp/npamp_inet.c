// SPDX-License-Identifier: GPL-2.0

#include <linux/file.h>
#include <linux/memcontrol.h>
#include <net/tcp.h>

#include "policy/npamp_history.h"
#include "socket/npamp_reason.h"
#include "tcp/npamp_handshake.h"
#include "tcp/npamp_inet.h"
#include "tcp/npamp_tcp.h"

/* An idle peer that has died is noticed within a minute. */
#define KEEPALIVE_IDLE		25
#define KEEPALIVE_INTERVAL	10
#define KEEPALIVE_COUNT		3
#define MAX_ADMITTED		256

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

static struct npamp_inet *inet_of(struct npamp_sock *nsk)
{
	struct npamp_inet *inet = nsk->inet;

	if (inet)
		return inet;
	inet = kzalloc(sizeof(*inet), GFP_KERNEL_ACCOUNT);
	if (!inet)
		return NULL;
	inet->nsk = nsk;
	inet->nn = npamp_net(&nsk->sk);
	inet->memcg = get_mem_cgroup_from_mm(current->mm);
	INIT_LIST_HEAD(&inet->listener);
	nsk->inet = inet;
	return inet;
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

	if (!npamp_net(&nsk->sk)->daemon)
		return ERR_PTR(npamp_refuse_address(nsk, addr, NPAMP_R_NO_DAEMON));
	if (!inet_of(nsk))
		return ERR_PTR(-ENOMEM);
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

int npamp_inet_bind(struct npamp_sock *nsk, const struct sockaddr_npamp *addr)
{
	struct socket *sock = create(nsk, addr);
	union inet_address inet;
	int err;

	if (IS_ERR(sock))
		return PTR_ERR(sock);
	/* A restarted service need not wait for its old connections to time out. */
	sock_set_reuseaddr(sock->sk);
	err = kernel_bind(sock, (void *)&inet, to_inet(addr, &inet)) ?:
	      npamp_inet_name(sock, false, &nsk->addr);
	if (err)
		npamp_inet_close(sock);
	else
		nsk->inet->sock = sock;
	return err;
}

static int listener_event(struct wait_queue_entry *entry, unsigned int mode, int sync, void *key)
{
	npamp_handshake_kick(container_of(entry, struct npamp_inet, events)->nn);
	return 0;
}

int npamp_inet_listen(struct npamp_sock *nsk, int backlog)
{
	struct npamp_inet *inet = nsk->inet;
	int err = inet && inet->sock ? kernel_listen(inet->sock, backlog) : -EINVAL;

	if (err || !list_empty(&inet->listener))
		return err;
	/* After shutdown(), a port that TCP chose is chosen anew. */
	npamp_inet_name(inet->sock, false, &nsk->addr);
	list_add_tail(&inet->listener, &inet->nn->listeners);
	init_waitqueue_func_entry(&inet->events, listener_event);
	add_wait_queue(&inet->sock->wq.wait, &inet->events);
	return 0;
}

void npamp_inet_stop_listening(struct npamp_sock *nsk)
{
	struct npamp_inet *inet = nsk->inet;

	if (!inet || list_empty(&inet->listener))
		return;
	list_del_init(&inet->listener);
	remove_wait_queue(&inet->sock->wq.wait, &inet->events);
	/* This frees the port at once, which the file's release would do later. */
	kernel_sock_shutdown(inet->sock, SHUT_RDWR);
	npamp_handshake_cancel(nsk);
}

struct socket *npamp_inet_accept(struct npamp_inet *inet)
{
	const struct cred *own;
	struct socket *sock;
	int err;

	if (reqsk_queue_empty(&inet_csk(inet->sock->sk)->icsk_accept_queue))
		return ERR_PTR(-EAGAIN);
	/* This is a worker, and a firewall must see the listener's user. */
	own = override_creds(inet->sock->file->f_cred);
	err = kernel_accept(inet->sock, &sock, O_NONBLOCK);
	sock = err ? ERR_PTR(err) : with_file(sock);
	revert_creds(own);
	return sock;
}

/* Returns a socket whose SYN is on its way.  A bound one is used up. */
struct socket *npamp_inet_connect(struct npamp_sock *nsk, const struct sockaddr_npamp *addr)
{
	struct socket *sock = nsk->inet ? nsk->inet->sock : NULL;
	union inet_address inet;
	int err;

	sock = sock ?: create(nsk, addr);
	if (IS_ERR(sock))
		return sock;
	nsk->inet->sock = NULL;
	nsk->addr = (struct sockaddr_npamp){ .snp_family = AF_NPAMP };

	err = kernel_connect(sock, (void *)&inet, to_inet(addr, &inet), O_NONBLOCK);
	if (!err || err == -EINPROGRESS)
		return sock;
	npamp_inet_close(sock);
	return ERR_PTR(err);
}

bool npamp_inet_admits(const struct npamp_inet *inet, const char *name)
{
	for (unsigned int i = 0; i < inet->admit_count; i++)
		if (!strcmp(inet->admit[i], name))
			return true;
	return !inet->admit_count;
}

int npamp_inet_admit(struct npamp_sock *nsk, const char *name)
{
	struct npamp_inet *inet = inet_of(nsk);
	void *admit;

	if (!inet)
		return -ENOMEM;
	if (inet->admit_count == MAX_ADMITTED)
		return npamp_refuse(&nsk->sk, NPAMP_R_TOO_MANY);
	admit = krealloc_array(inet->admit, inet->admit_count + 1, sizeof(*inet->admit),
			       GFP_KERNEL_ACCOUNT);
	if (!admit)
		return -ENOMEM;
	inet->admit = admit;
	strscpy(inet->admit[inet->admit_count++], name, NPAMP_NAME_SIZE);
	return 0;
}

/* It is not the default, since it also kills a healthy peer that is slow to read. */
int npamp_inet_set_user_timeout(struct npamp_sock *nsk, unsigned int ms)
{
	struct npamp_transport *transport = nsk->end ? nsk->end->assoc->transport : NULL;

	if (!inet_of(nsk))
		return -ENOMEM;
	nsk->inet->user_timeout = ms;
	if (transport && npamp_tcp_of(transport)->sock)
		tcp_sock_set_user_timeout(npamp_tcp_of(transport)->sock->sk, ms);
	return 0;
}

void npamp_inet_release(struct npamp_sock *nsk)
{
	struct npamp_inet *inet = nsk->inet;

	if (!inet)
		return;
	npamp_handshake_cancel(nsk);
	if (inet->sock)
		npamp_inet_close(inet->sock);
	mem_cgroup_put(inet->memcg);
	kfree(inet->admit);
	kfree(inet);
	nsk->inet = NULL;
}
