// SPDX-License-Identifier: GPL-2.0

#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sockios.h>
#include <net/tcp_states.h>
#include <asm/ioctls.h>

#include "netlink/npamp_inspect.h"
#include "npamp_assoc.h"
#include "npamp_ending.h"
#include "socket/npamp_connect.h"
#include "socket/npamp_reason.h"
#include "socket/npamp_recv.h"
#include "socket/npamp_send.h"
#include "socket/npamp_service.h"
#include "socket/npamp_socket.h"
#include "tcp/npamp_inet.h"
#include "tcp/npamp_tcp.h"

static struct proto npamp_proto = {
	.name = "NPAMP",
	.owner = THIS_MODULE,
	.obj_size = sizeof(struct npamp_sock),
};

/* NULL unless it is connected to another host. */
const char *npamp_sock_peer_name(const struct npamp_sock *nsk)
{
	return nsk->end && nsk->end->assoc->tcp ? nsk->end->assoc->tcp->peer.name : NULL;
}

/*
 * Take both locks that a change of options needs.  Anyone can keep their own
 * association busy, so nobody waits for one while holding up the namespace.
 */
void npamp_sock_lock(struct npamp_sock *nsk)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);

	mutex_lock(&nn->lock);
	while (nsk->end && !mutex_trylock(&nsk->end->assoc->lock)) {
		mutex_unlock(&nn->lock);
		npamp_assoc_lock(nsk->end->assoc);
		/* Against the lock order, so this too can only be a try. */
		if (mutex_trylock(&nn->lock))
			return;
		npamp_assoc_unlock(nsk->end->assoc);
		mutex_lock(&nn->lock);
	}
}

void npamp_sock_unlock(struct npamp_sock *nsk)
{
	if (nsk->end)
		npamp_assoc_unlock(nsk->end->assoc);
	mutex_unlock(&npamp_net(&nsk->sk)->lock);
}

static void npamp_sock_destruct(struct sock *sk)
{
	npamp_caller_release(&npamp_sk(sk)->caller);
	npamp_count(npamp_net(sk), NPAMP_A_STATS_SOCKETS, -1);
}

/* @sock is NULL for a connection that has yet to be accepted. */
struct npamp_sock *npamp_sock_alloc(struct net *net, struct socket *sock)
{
	struct sock *sk = sk_alloc(net, PF_NPAMP, GFP_KERNEL, &npamp_proto, 0);
	struct npamp_sock *nsk;

	if (!sk)
		return NULL;
	sock_init_data(sock, sk);
	sk->sk_type = SOCK_SEQPACKET;
	sk->sk_destruct = npamp_sock_destruct;

	nsk = npamp_sk(sk);
	nsk->opt = NPAMP_DEFAULT_OPTIONS;
	nsk->addr.snp_family = AF_NPAMP;
	RB_CLEAR_NODE(&nsk->by_id);
	RB_CLEAR_NODE(&nsk->by_service);
	INIT_LIST_HEAD(&nsk->backlog);
	npamp_count(npamp_net(sk), NPAMP_A_STATS_SOCKETS, 1);
	return nsk;
}

static bool id_less(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct npamp_sock, by_id)->id <
	       rb_entry(b, struct npamp_sock, by_id)->id;
}

/* Under the namespace's lock: show @nsk to netlink, and to changes of agreement. */
void npamp_sock_list(struct npamp_sock *nsk)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);

	nsk->id = ++nn->last_socket_id;
	rb_add(&nsk->by_id, &nn->sockets, id_less);
}

/* Under the namespace's lock, once both ends of the association are ready. */
void npamp_sock_establish(struct npamp_sock *nsk, struct npamp_end *end)
{
	/* Pairs with npamp_sock_end(). */
	smp_store_release(&nsk->end, end);
	WRITE_ONCE(nsk->sk.sk_state, TCP_ESTABLISHED);
	nsk->sk.sk_state_change(&nsk->sk);
}

/* Drop the reference of the file or of the backlog.  No lock may be held. */
void npamp_sock_close(struct npamp_sock *nsk)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);
	struct npamp_end *end;

	/* After this no handshake can give it an end. */
	mutex_lock(&nn->lock);
	npamp_inet_release(nsk);
	npamp_service_unbind(nsk);
	end = nsk->end;
	if (end)
		npamp_inspect_tell(nsk, NPAMP_CMD_SOCKET_CLOSED);
	if (!RB_EMPTY_NODE(&nsk->by_id))
		rb_erase(&nsk->by_id, &nn->sockets);
	mutex_unlock(&nn->lock);
	sock_orphan(&nsk->sk);

	if (end) {
		npamp_assoc_lock(end->assoc);
		npamp_ending_close(end, NPAMP_R_PEER_CLOSED);
		npamp_queue_purge(end);
		npamp_assoc_unlock(end->assoc);
		npamp_assoc_put(end->assoc);
	}
	sock_put(&nsk->sk);
}

static int npamp_release(struct socket *sock)
{
	if (!sock->sk)
		return 0;
	if (READ_ONCE(sock->sk->sk_state) == TCP_LISTEN)
		npamp_stop_listening(npamp_sk(sock->sk), SHUT_RDWR);
	npamp_sock_close(npamp_sk(sock->sk));
	sock->sk = NULL;
	return 0;
}

static int npamp_shutdown(struct socket *sock, int how)
{
	struct npamp_end *end = npamp_sock_end(sock->sk);

	if (how < SHUT_RD || how > SHUT_RDWR)
		return -EINVAL;
	if (!end)
		return npamp_stop_listening(npamp_sk(sock->sk), how);

	npamp_assoc_lock(end->assoc);
	/* SHUT_RD, SHUT_WR and SHUT_RDWR are one less than their masks. */
	npamp_ending_shutdown(end, how + 1);
	npamp_assoc_unlock(end->assoc);
	return 0;
}

static __poll_t npamp_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct sock *sk = sock->sk;
	struct npamp_end *end;
	__poll_t mask = 0;

	sock_poll_wait(file, sock, wait);
	end = npamp_sock_end(sk);
	if (!end) {
		/* Pairs with a failed handshake, which sets the error first. */
		if (smp_load_acquire((u8 *)&sk->sk_state) == TCP_CLOSE)
			return EPOLLOUT | EPOLLWRNORM | EPOLLHUP |
			       (READ_ONCE(sk->sk_err) ? EPOLLERR : 0);
		return READ_ONCE(sk->sk_ack_backlog) ? EPOLLIN | EPOLLRDNORM : 0;
	}

	if (npamp_end_is_readable(end))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (npamp_end_input_ended(end))
		mask |= EPOLLRDHUP | (npamp_end_send_refusal(end) ? EPOLLHUP : 0);
	if (npamp_end_await_room(end, true))
		mask |= EPOLLOUT | EPOLLWRNORM;
	return mask;
}

static int npamp_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
{
	struct npamp_end *end = npamp_sock_end(sock->sk);
	int amount = 0;

	if (cmd != SIOCINQ && cmd != SIOCOUTQ)
		return -ENOIOCTLCMD;
	if (READ_ONCE(sock->sk->sk_state) == TCP_LISTEN)
		return -EINVAL;
	if (end && cmd == SIOCINQ)
		amount = npamp_recv_pending(end);
	else if (end)
		amount = min_t(long, atomic_long_read(&end->pool.charged), INT_MAX);
	return put_user(amount, (int __user *)arg);
}

/* Left unset, these two would fall back to recvmsg() and sendmsg(). */
static ssize_t npamp_splice_read(struct socket *sock, loff_t *pos, struct pipe_inode_info *pipe,
				 size_t len, unsigned int flags)
{
	return npamp_refuse(sock->sk, NPAMP_R_CALL_FLAGS);
}

#ifdef NPAMP_HAVE_SENDPAGE
static ssize_t npamp_sendpage(struct socket *sock, struct page *page, int offset, size_t size,
			      int flags)
{
	return npamp_refuse(sock->sk, NPAMP_R_CALL_FLAGS);
}
#endif

static const struct proto_ops npamp_ops = {
	.family = PF_NPAMP,
	.owner = THIS_MODULE,
	.release = npamp_release,
	.bind = npamp_bind,
	.connect = npamp_connect,
	.socketpair = npamp_socketpair,
	.accept = npamp_accept,
	.getname = npamp_getname,
	.poll = npamp_poll,
	.ioctl = npamp_ioctl,
	.listen = npamp_listen,
	.shutdown = npamp_shutdown,
	.setsockopt = npamp_setsockopt,
	.getsockopt = npamp_getsockopt,
	.sendmsg = npamp_sendmsg,
	.recvmsg = npamp_recvmsg,
	.mmap = sock_no_mmap,
	.splice_read = npamp_splice_read,
#ifdef NPAMP_HAVE_SENDPAGE
	.sendpage = npamp_sendpage,
#endif
};

static int npamp_create(struct net *net, struct socket *sock, int protocol, int kern)
{
	struct npamp_sock *nsk;

	if (sock->type != SOCK_SEQPACKET)
		return -ESOCKTNOSUPPORT;
	if (protocol)
		return -EPROTONOSUPPORT;
	/* A kernel socket would not hold its namespace, which all of this relies on. */
	if (kern)
		return -EOPNOTSUPP;

	nsk = npamp_sock_alloc(net, sock);
	if (!nsk)
		return -ENOMEM;
	sock->ops = &npamp_ops;
	sock->state = SS_UNCONNECTED;

	npamp_caller_init(&nsk->caller);
	npamp_sock_lock(nsk);
	npamp_sock_list(nsk);
	npamp_sock_unlock(nsk);
	return 0;
}

static const struct net_proto_family npamp_family = {
	.family = PF_NPAMP,
	.create = npamp_create,
	.owner = THIS_MODULE,
};

int __init npamp_socket_init(void)
{
	int err = proto_register(&npamp_proto, 1);

	if (err)
		return err;
	err = sock_register(&npamp_family);
	if (err)
		proto_unregister(&npamp_proto);
	return err;
}

void npamp_socket_exit(void)
{
	sock_unregister(PF_NPAMP);
	proto_unregister(&npamp_proto);
}
