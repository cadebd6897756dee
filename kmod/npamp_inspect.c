// SPDX-License-Identifier: GPL-2.0

#include <net/tcp_states.h>

#include "npamp_assoc.h"
#include "npamp_connect.h"
#include "npamp_inspect.h"
#include "npamp_netlink.h"
#include "npamp_tcp.h"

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
	const struct npamp_tcp *tcp = peer->assoc->tcp;

	if (!tcp)
		return put_socket_u64(skb, NPAMP_A_SOCKET_PEER_ID, npamp_sk(peer->sk)->id);
	return !nla_put_string(skb, NPAMP_A_SOCKET_PEER, tcp->peer.name) &&
	       put_socket_u64(skb, NPAMP_A_SOCKET_SEND_EPOCH, data_race(tcp->tx_cipher.bridge.epoch)) &&
	       put_socket_u64(skb, NPAMP_A_SOCKET_RECV_EPOCH, data_race(tcp->rx_cipher.bridge.epoch));
}

/* The counts are read unlocked, so that a busy association cannot hold up a listing. */
static bool put_end(struct sk_buff *skb, const struct npamp_end *end)
{
	const struct npamp_end *peer = end->peer;

	return !nla_put_u8(skb, NPAMP_A_SOCKET_STATE,
			   READ_ONCE(peer->closed) ? TCP_CLOSE_WAIT : TCP_ESTABLISHED) &&
	       !nla_put(skb, NPAMP_A_SOCKET_REMOTE, sizeof(struct sockaddr_npamp),
			npamp_peer_address(end)) &&
	       put_peer(skb, peer) &&
	       !nla_put_u32(skb, NPAMP_A_SOCKET_REQUESTS_OUT, data_race(end->open)) &&
	       !nla_put_u32(skb, NPAMP_A_SOCKET_REQUESTS_IN, data_race(peer->open)) &&
	       !nla_put_u32(skb, NPAMP_A_SOCKET_RECV_QUEUE, READ_ONCE(end->queue.count)) &&
	       !nla_put_u32(skb, NPAMP_A_SOCKET_SEND_QUEUE, atomic_long_read(&end->pool.charged));
}

static bool put_socket(struct sk_buff *skb, const void *object)
{
	const struct npamp_sock *nsk = object;
	struct sock *sk = (struct sock *)&nsk->sk;
	unsigned long inode = sock_i_ino(sk);

	if (!put_socket_u64(skb, NPAMP_A_SOCKET_ID, nsk->id) ||
	    (inode && !put_socket_u64(skb, NPAMP_A_SOCKET_INODE, inode)) ||
	    nla_put_u32(skb, NPAMP_A_SOCKET_UID, from_kuid_munged(&init_user_ns, sk->sk_uid)) ||
	    nla_put_u32(skb, NPAMP_A_SOCKET_PID, pid_vnr(nsk->pid)) ||
	    nla_put(skb, NPAMP_A_SOCKET_LOCAL, sizeof(nsk->addr), &nsk->addr) ||
	    !put_options(skb, &nsk->opt))
		return false;
	if (nsk->end)
		return put_end(skb, nsk->end);
	return !nla_put_u8(skb, NPAMP_A_SOCKET_STATE, sk->sk_state) &&
	       !nla_put_u32(skb, NPAMP_A_SOCKET_RECV_QUEUE, sk->sk_ack_backlog);
}

static int at_or_after(const void *id, const struct rb_node *node)
{
	return rb_entry(node, struct npamp_sock, by_id)->id < *(const u64 *)id;
}

int npamp_socket_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct npamp_net *nn = npamp_pernet(sock_net(skb->sk));
	u64 *next_id = npamp_nl_cursor(cb);
	struct rb_node *node;

	mutex_lock(&nn->lock);
	for (node = rb_find_first(next_id, &nn->sockets, at_or_after); node; node = rb_next(node)) {
		struct npamp_sock *nsk = rb_entry(node, struct npamp_sock, by_id);

		if (!npamp_nl_dump_one(skb, cb, put_socket, nsk))
			break;
		*next_id = nsk->id + 1;
	}
	mutex_unlock(&nn->lock);
	return skb->len;
}

static bool put_refusals(struct sk_buff *skb, enum npamp_reason reason, u64 count)
{
	struct nlattr *nest = nla_nest_start(skb, NPAMP_A_STATS_REFUSALS);

	if (!nest || nla_put_u16(skb, NPAMP_A_REFUSALS_REASON, reason) ||
	    nla_put_u64_64bit(skb, NPAMP_A_REFUSALS_COUNT, count, NPAMP_A_REFUSALS_PAD))
		return false;
	nla_nest_end(skb, nest);
	return true;
}

static bool put_stats(struct sk_buff *skb, const void *object)
{
	const struct npamp_net *nn = object;

	for (unsigned int attr = NPAMP_A_STATS_SOCKETS; attr <= NPAMP_A_STATS_MAX; attr++)
		if (nla_put_u64_64bit(skb, attr, npamp_net_count(nn, attr), NPAMP_A_STATS_PAD))
			return false;
	for (unsigned int reason = 0; reason < __NPAMP_R_COUNT; reason++) {
		u64 count = npamp_net_refusals(nn, reason);

		if (count && !put_refusals(skb, reason, count))
			return false;
	}
	return true;
}

int npamp_stats_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	return npamp_nl_reply(info, put_stats, npamp_pernet(genl_info_net(info)));
}
