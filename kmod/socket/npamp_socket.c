// SPDX-License-Identifier: GPL-2.0

#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sockios.h>
#include <net/tcp_states.h>
#include <asm/ioctls.h>

#include "npamp_ending.h"
#include "policy/npamp_monitor.h"
#include "socket/npamp_calls.h"
#include "socket/npamp_carried.h"

const struct npamp_inet_ops *npamp_inet_ops __ro_after_init;

struct proto npamp_proto = {
	.name = "NPAMP",
	.owner = THIS_MODULE,
	.obj_size = sizeof(struct npamp_sock),
};

/* Take the locks that a change of options needs: the association's too, once there is one. */
void npamp_sock_lock_options(struct npamp_sock *nsk)
{
	mutex_lock(&nsk->lock);
	if (!nsk->end)
		return;
	mutex_unlock(&nsk->lock);
	npamp_assoc_lock(nsk->end->assoc);
	mutex_lock(&nsk->lock);
}

void npamp_sock_unlock_options(struct npamp_sock *nsk)
{
	struct npamp_end *end = nsk->end;

	mutex_unlock(&nsk->lock);
	if (end && end->assoc->transport)
		end->assoc->transport->ops->options_changed(end->assoc->transport);
	if (end)
		npamp_assoc_commit(end->assoc);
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
	mutex_init(&nsk->lock);
	nsk->id = atomic64_inc_return(&npamp_net(sk)->last_socket_id);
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

/* Show @nsk to netlink, and to changes of agreement. */
void npamp_sock_register(struct npamp_sock *nsk)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);

	lockdep_assert_held(&nn->lock);
	rb_add(&nsk->by_id, &nn->sockets, id_less);
}

/*
 * Make @nsk this end of an association that is not yet published.  The socket is held for as
 * long as the association, so that the other end can wake it and read its options.
 */
void npamp_sock_attach(struct npamp_sock *nsk, struct npamp_end *end)
{
	sock_hold(&nsk->sk);
	end->sk = &nsk->sk;
	end->nn = npamp_net(&nsk->sk);
	end->opt = &nsk->opt;
	end->adapter = &npamp_plain_adapter;
	end->sender.caller = &nsk->caller;
	end->sender.netns = npamp_net_sandbox_id(end->nn);
	end->socket_id = nsk->id;
	end->peer->sender.service = &nsk->addr;
}

/* Whoever sees the new state also sees sk_err and the end, if they were set before. */
void npamp_sock_set_state(struct npamp_sock *nsk, int state)
{
	lockdep_assert_held(&npamp_net(&nsk->sk)->lock);
	lockdep_assert_held(&nsk->lock);
	/* Pairs with npamp_poll(). */
	smp_store_release((u8 *)&nsk->sk.sk_state, state);
	nsk->sk.sk_state_change(&nsk->sk);
}

/* Publish the association to @nsk, once both of its ends are attached. */
void npamp_sock_establish(struct npamp_sock *nsk, struct npamp_end *end)
{
	mutex_lock(&nsk->lock);
	npamp_carried_resolve(nsk, end);
	/* Pairs with npamp_sock_end(). */
	smp_store_release(&nsk->end, end);
	npamp_sock_set_state(nsk, TCP_ESTABLISHED);
	npamp_monitor_tell(end->nn, NPAMP_CMD_SOCKET_OPENED, npamp_sock_describe, nsk);
	mutex_unlock(&nsk->lock);
}

/* Drop the reference of the file or of the backlog.  No lock may be held. */
void npamp_sock_close(struct npamp_sock *nsk)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);
	struct npamp_offer *offer;
	struct npamp_end *end;

	/* After this no handshake can give it an end. */
	npamp_inet_ops->release(nsk);
	mutex_lock(&nn->lock);
	npamp_service_unbind(nsk);
	mutex_lock(&nsk->lock);
	end = nsk->end;
	if (end)
		npamp_monitor_tell(nn, NPAMP_CMD_SOCKET_CLOSED, npamp_sock_describe, nsk);
	mutex_unlock(&nsk->lock);
	if (!RB_EMPTY_NODE(&nsk->by_id))
		rb_erase(&nsk->by_id, &nn->sockets);
	mutex_unlock(&nn->lock);
	sock_orphan(&nsk->sk);

	/* The other end may keep the socket for long, but has no use for its catalogs. */
	npamp_sock_lock_options(nsk);
	offer = nsk->opt.offer;
	nsk->opt.offer = NULL;
	npamp_sock_unlock_options(nsk);
	npamp_offer_put(offer);

	if (end) {
		npamp_assoc_lock(end->assoc);
		npamp_ending_close(end, NPAMP_R_PEER_CLOSED);
		npamp_queue_purge(end);
		npamp_assoc_commit(end->assoc);
		npamp_assoc_put(end->assoc);
	}
	sock_put(&nsk->sk);
}

int npamp_release(struct socket *sock)
{
	if (!sock->sk)
		return 0;
	if (READ_ONCE(sock->sk->sk_state) == TCP_LISTEN)
		npamp_listener_stop(npamp_sk(sock->sk), SHUT_RDWR);
	npamp_sock_close(npamp_sk(sock->sk));
	sock->sk = NULL;
	return 0;
}

int npamp_shutdown(struct socket *sock, int how)
{
	struct npamp_end *end = npamp_sock_end(sock->sk);

	if (how < SHUT_RD || how > SHUT_RDWR)
		return -EINVAL;
	if (!end)
		return npamp_listener_stop(npamp_sk(sock->sk), how);

	if (how == SHUT_WR)
		npamp_plain_open_silent(end);
	npamp_assoc_lock(end->assoc);
	/* SHUT_RD, SHUT_WR and SHUT_RDWR are one less than their masks. */
	npamp_ending_shutdown(end, how + 1);
	npamp_assoc_commit(end->assoc);
	return 0;
}

__poll_t npamp_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct npamp_transport *transport;
	struct sock *sk = sock->sk;
	struct npamp_end *end;
	__poll_t mask = 0;
	bool asking;

	sock_poll_wait(file, sock, wait);
	end = npamp_sock_end(sk);
	if (!end) {
		/* Pairs with a failed handshake, which sets the error first. */
		if (smp_load_acquire((u8 *)&sk->sk_state) == TCP_CLOSE)
			return EPOLLOUT | EPOLLWRNORM | EPOLLHUP |
			       (READ_ONCE(sk->sk_err) ? EPOLLERR : 0);
		return READ_ONCE(sk->sk_ack_backlog) ? EPOLLIN | EPOLLRDNORM : 0;
	}

	transport = end->assoc->transport;
	asking = transport && transport->ops->poll(transport);
	if (npamp_end_is_readable(end))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (npamp_end_input_ended(end))
		mask |= EPOLLRDHUP | (npamp_end_send_refusal(end) ? EPOLLHUP : 0);
	if (!asking && npamp_end_await_room(end, true))
		mask |= EPOLLOUT | EPOLLWRNORM;
	return mask;
}

int npamp_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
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
