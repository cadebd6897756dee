// SPDX-License-Identifier: GPL-2.0
/* A socket as listings and monitors see it. */

#include <net/tcp_states.h>

#include "policy/npamp_genl.h"
#include "socket/npamp_socket.h"

static bool put_socket_u64(struct sk_buff *skb, int attr, u64 value)
{
	return !nla_put_u64_64bit(skb, attr, value, NPAMP_A_SOCKET_PAD);
}

static bool put_options(struct sk_buff *skb, const struct npamp_options *opt)
{
	for (unsigned int i = 0; i < opt->carried_count; i++)
		if (nla_put_string(skb, NPAMP_A_SOCKET_PROTOCOL, opt->carried[i].name))
			return false;
	return !nla_put_u8(skb, NPAMP_A_SOCKET_MAX_EFFECT, opt->max_effect) &&
	       !(opt->record_mode && nla_put_flag(skb, NPAMP_A_SOCKET_RECORD_MODE)) &&
	       !(opt->draining && nla_put_flag(skb, NPAMP_A_SOCKET_DRAINING));
}

static bool put_peer(struct sk_buff *skb, const struct npamp_end *peer)
{
	struct npamp_transport *transport = peer->assoc->transport;

	if (!transport)
		return put_socket_u64(skb, NPAMP_A_SOCKET_PEER_ID, peer->socket_id);
	return !nla_put_string(skb, NPAMP_A_SOCKET_PEER, transport->peer.name) &&
	       !nla_put_u8(skb, NPAMP_A_SOCKET_GENERATION, peer->assoc->generation->number) &&
	       transport->ops->describe(transport, skb);
}

/* The counts are read unlocked, so that a busy association cannot hold up a listing. */
static bool put_end(struct sk_buff *skb, const struct npamp_end *end)
{
	const struct npamp_end *peer = end->peer;

	return !nla_put_u8(skb, NPAMP_A_SOCKET_STATE,
			   READ_ONCE(peer->closed) ? TCP_CLOSE_WAIT : TCP_ESTABLISHED) &&
	       !nla_put(skb, NPAMP_A_SOCKET_REMOTE, sizeof(struct sockaddr_npamp),
			end->sender.service) &&
	       put_peer(skb, peer) &&
	       /* Only shown, and may be stale by the time it is read anyway. */
	       !nla_put_u32(skb, NPAMP_A_SOCKET_REQUESTS_OUT, data_race(end->open)) &&
	       /* Likewise. */
	       !nla_put_u32(skb, NPAMP_A_SOCKET_REQUESTS_IN, data_race(peer->open)) &&
	       !nla_put_u32(skb, NPAMP_A_SOCKET_RECV_QUEUE, READ_ONCE(end->queue.count)) &&
	       !nla_put_u32(skb, NPAMP_A_SOCKET_SEND_QUEUE, atomic_long_read(&end->pool.charged));
}

bool npamp_sock_describe(struct sk_buff *skb, const void *object)
{
	struct npamp_sock *nsk = (struct npamp_sock *)object;
	struct sock *sk = &nsk->sk;
	unsigned long inode = sock_i_ino(sk);

	lockdep_assert_held(&nsk->lock);
	if (!put_socket_u64(skb, NPAMP_A_SOCKET_ID, nsk->id) ||
	    (inode && !put_socket_u64(skb, NPAMP_A_SOCKET_INODE, inode)) ||
	    !npamp_nl_put_uid(skb, NPAMP_A_SOCKET_UID, nsk->caller.uid) ||
	    nla_put_u32(skb, NPAMP_A_SOCKET_PID, pid_nr(nsk->caller.pid)) ||
	    !npamp_nl_put_name(skb, NPAMP_A_SOCKET_CGROUP, nsk->caller.cgroup) ||
	    nla_put(skb, NPAMP_A_SOCKET_LOCAL, sizeof(nsk->addr), &nsk->addr) ||
	    !put_options(skb, &nsk->opt))
		return false;
	if (nsk->end)
		return put_end(skb, nsk->end);
	return !nla_put_u8(skb, NPAMP_A_SOCKET_STATE, sk->sk_state) &&
	       !nla_put_u32(skb, NPAMP_A_SOCKET_RECV_QUEUE, sk->sk_ack_backlog);
}
