// SPDX-License-Identifier: GPL-2.0

#include "netlink/npamp_netlink.h"
#include "socket/npamp_socket.h"
#include "tcp/npamp_peer.h"

static int at_or_after(const void *id, const struct rb_node *node)
{
	return rb_entry(node, struct npamp_sock, by_id)->id < *(const u64 *)id;
}

/* The first number of the cursor is the socket's id. */
int npamp_nl_dump_sockets(struct sk_buff *skb, struct netlink_callback *cb,
			  bool (*dump)(struct sk_buff *, struct netlink_callback *,
				       struct npamp_sock *))
{
	struct npamp_net *nn = npamp_pernet(sock_net(skb->sk));
	u64 *cursor = npamp_nl_cursor(cb);
	struct rb_node *node;

	mutex_lock(&nn->lock);
	for (node = rb_find_first(cursor, &nn->sockets, at_or_after); node; node = rb_next(node)) {
		struct npamp_sock *nsk = rb_entry(node, struct npamp_sock, by_id);

		/* The rest of the cursor is a place within one socket. */
		if (*cursor != nsk->id) {
			memset(cb->ctx, 0, sizeof(cb->ctx));
			*cursor = nsk->id;
		}
		if (!dump(skb, cb, nsk))
			break;
		cond_resched();
	}
	if (!node)
		*cursor = U64_MAX;
	mutex_unlock(&nn->lock);
	return skb->len;
}

static bool dump_socket(struct sk_buff *skb, struct netlink_callback *cb, struct npamp_sock *nsk)
{
	bool fitted;

	mutex_lock(&nsk->lock);
	fitted = npamp_nl_dump_one(skb, cb, npamp_sock_describe, nsk);
	mutex_unlock(&nsk->lock);
	return fitted;
}

int npamp_socket_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return npamp_nl_dump_sockets(skb, cb, dump_socket);
}

struct listed_exchange {
	const struct npamp_sock *nsk;
	const struct npamp_end *requester;
	const struct npamp_exchange *ex;
};

static enum npamp_exchange_state state_of(const struct npamp_exchange *ex)
{
	const struct npamp_party *responder = &ex->party[NPAMP_RESPONDER];

	if (npamp_exchange_is_over(ex))
		return NPAMP_EXCHANGE_STATE_ABANDONED;
	for (const struct npamp_party *party = ex->party; party <= responder; party++) {
		if (party->stream.cancelled && npamp_stream_is_live(&party->stream))
			return NPAMP_EXCHANGE_STATE_CANCELLING;
		if (party->stream.replaying && npamp_stream_is_live(&party->stream))
			return NPAMP_EXCHANGE_STATE_RESUMING;
	}
	if (!npamp_party_has_read(responder))
		return NPAMP_EXCHANGE_STATE_UNREAD;
	return responder->stream.content || ex->party[NPAMP_REQUESTER].stream.content ?
	       NPAMP_EXCHANGE_STATE_STREAMING : NPAMP_EXCHANGE_STATE_WAITING;
}

static bool put_exchange_u64(struct sk_buff *skb, int attr, u64 value)
{
	return !nla_put_u64_64bit(skb, attr, value, NPAMP_A_EXCHANGE_PAD);
}

static bool put_parties(struct sk_buff *skb, const struct listed_exchange *listed)
{
	const struct npamp_end *requester = listed->requester;
	const struct npamp_sock *nsk = listed->nsk;
	const struct npamp_caller *caller = requester->sender.caller ?: &nsk->caller;
	const char *peer = requester->sender.peer ?: requester->peer->sender.peer;

	return put_exchange_u64(skb, NPAMP_A_EXCHANGE_SOCKET, nsk->id) &&
	       npamp_nl_put_uid(skb, NPAMP_A_EXCHANGE_UID, caller->uid) &&
	       !nla_put_u32(skb, NPAMP_A_EXCHANGE_PID, pid_nr(caller->pid)) &&
	       npamp_nl_put_u32(skb, NPAMP_A_EXCHANGE_NETNS, requester->sender.netns) &&
	       (npamp_end_is_local(requester) || !nla_put_flag(skb, NPAMP_A_EXCHANGE_INCOMING)) &&
	       npamp_nl_put_address(skb, NPAMP_A_EXCHANGE_SERVICE, requester->sender.service) &&
	       (peer ? npamp_nl_put_name(skb, NPAMP_A_EXCHANGE_PEER, peer) :
		       put_exchange_u64(skb, NPAMP_A_EXCHANGE_PEER_SOCKET,
					requester->peer->socket_id));
}

static bool put_exchange(struct sk_buff *skb, const void *object)
{
	const struct listed_exchange *listed = object;
	const struct npamp_exchange *ex = listed->ex;
	const struct npamp_stream *upstream = &ex->party[NPAMP_REQUESTER].stream;
	const struct npamp_carried *carried = npamp_options_find(&listed->nsk->opt, ex->protocol);
	u64 age = div_u64(ktime_get_ns() - ex->opened, NSEC_PER_MSEC);

	return put_parties(skb, listed) &&
	       !nla_put(skb, NPAMP_A_EXCHANGE_ID, ex->id_len, ex->text) &&
	       npamp_nl_put_name(skb, NPAMP_A_EXCHANGE_PROTOCOL, carried ? carried->name : NULL) &&
	       !(ex->method_len && nla_put(skb, NPAMP_A_EXCHANGE_METHOD, ex->method_len,
					   npamp_exchange_method(ex).data)) &&
	       !nla_put_u8(skb, NPAMP_A_EXCHANGE_EFFECT, ex->effect) &&
	       !nla_put_u8(skb, NPAMP_A_EXCHANGE_STATE, state_of(ex)) &&
	       put_exchange_u64(skb, NPAMP_A_EXCHANGE_AGE_MS, age) &&
	       (!ex->timer_use ||
		put_exchange_u64(skb, NPAMP_A_EXCHANGE_DEADLINE_MS,
				 max_t(s64, ktime_ms_delta(ex->timer.expires, ktime_get()), 0))) &&
	       put_exchange_u64(skb, NPAMP_A_EXCHANGE_EVENT_ID,
				ex->party[NPAMP_RESPONDER].stream.last) &&
	       (upstream->state == NPAMP_STREAM_IDLE ||
		put_exchange_u64(skb, NPAMP_A_EXCHANGE_REQUESTER_EVENT_ID, upstream->last));
}

static bool dump_requests(struct sk_buff *skb, struct netlink_callback *cb,
			  struct listed_exchange *listed, u64 *last_key)
{
	struct npamp_link *link;

	while ((link = npamp_table_next(&listed->requester->ids, *last_key))) {
		listed->ex = container_of(link, struct npamp_exchange, by_id);
		if (!npamp_exchange_is_remembered(listed->ex) &&
		    !npamp_nl_dump_one(skb, cb, put_exchange, listed))
			return false;
		*last_key = link->key;
	}
	return true;
}

/* An exchange is listed with its requester's socket, if that is in this namespace. */
static bool dump_exchanges(struct sk_buff *skb, struct netlink_callback *cb, struct npamp_sock *nsk)
{
	struct listed_exchange listed = { .nsk = nsk, .requester = nsk->end };
	u64 *cursor = npamp_nl_cursor(cb);
	bool done;

	if (!nsk->end)
		return true;
	npamp_sock_lock_options(nsk);
	done = dump_requests(skb, cb, &listed, cursor + 1);
	listed.requester = nsk->end->peer;
	if (done && (!npamp_end_is_local(listed.requester) || npamp_end_other_net(nsk->end)))
		done = dump_requests(skb, cb, &listed, cursor + 2);
	npamp_sock_unlock_options(nsk);
	return done;
}

int npamp_exchange_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return npamp_nl_dump_sockets(skb, cb, dump_exchanges);
}

static bool put_status(struct sk_buff *skb, const void *object)
{
	const struct npamp_net *nn = object;

	return !(nn->tcp->daemon && nla_put_flag(skb, NPAMP_A_STATUS_DAEMON)) &&
	       !nla_put_u32(skb, NPAMP_A_STATUS_PEER_KEYS, npamp_peer_key_count(nn));
}

int npamp_status_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	int err;

	mutex_lock(&nn->lock);
	err = npamp_nl_reply(info, put_status, nn);
	mutex_unlock(&nn->lock);
	return err;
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
