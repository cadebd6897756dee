// SPDX-License-Identifier: GPL-2.0
/*
 * A read has three steps: choose nodes under the lock, copy them without it,
 * and pop them under it again.  So a fault loses nothing.
 */

#include <linux/sizes.h>

#include "socket/npamp_calls.h"
#include "socket/npamp_reason.h"

/* Small records are gathered, because each copy to userspace has a fixed cost. */
#define GATHER_RECORD	SZ_1K
#define GATHER_ON_STACK	448
#define GATHER_MAX	(SZ_32K - sizeof(struct npamp_buffer))

static_assert(sizeof(struct npamp_record) + U8_MAX <= GATHER_ON_STACK);

struct npamp_read {
	struct npamp_end *end;
	struct iov_iter *to;
	int flags;
	size_t total;		/* given to the caller so far */

	/* One pass: @nodes are pinned, and give @used of @gather, @tail and @pad. */
	u8 *gather;
	size_t gather_size;
	size_t used;
	struct npamp_span tail;
	unsigned int pad;
	unsigned int nodes;
	bool more;		/* a further pass could give more */
};

static size_t size_when_read(const struct npamp_end *end, const struct npamp_record *rec)
{
	if (!npamp_end_is_plain(end))
		return NPAMP_ALIGN(rec->len);
	if (rec->kind == NPAMP_ERROR)
		return 0;
	return rec->len - sizeof(*rec) - rec->id_len - npamp_record_text_len(rec);
}

/* For SIOCINQ */
int npamp_recv_pending(struct npamp_end *end)
{
	struct npamp_parts parts;
	struct npamp_record rec;
	struct npamp_node *node;
	size_t total = 0;

	npamp_assoc_lock(end->assoc);
	for (node = end->queue.head; node && total < INT_MAX; node = node->next)
		if (npamp_queue_describe(end, node, &rec, &parts))
			total += size_when_read(end, &rec);
	npamp_assoc_commit(end->assoc);
	return min_t(size_t, total, INT_MAX);
}

/* From here on a retry is not safe, even if the copy fails. */
static inline void hand_over(struct npamp_party *party)
{
	if (party)
		party->reader = NPAMP_READER_READING;
}

/* The header at @at is the last that is gathered.  Its body is copied from where it lies. */
static noinline void gather_last(struct npamp_read *rd, u8 *at, struct npamp_span id,
				 struct npamp_span body)
{
	const struct npamp_record *rec = (struct npamp_record *)at;

	npamp_copy_short(at + sizeof(*rec), id);
	rd->used = at + sizeof(*rec) + id.len - rd->gather;
	rd->tail = body;
	rd->pad = NPAMP_ALIGN(rec->len) - rec->len;
}

/* Complete the record of @size whose header is at @at. */
static __always_inline void gather_whole(u8 *at, size_t size, const struct npamp_parts *parts)
{
	/* This is the padding, or if nothing follows the header, its last field, which is 0. */
	*(u64 *)(at + size - sizeof(u64)) = 0;
	at += sizeof(struct npamp_record);
	npamp_copy_short(at, parts->id);
	memcpy(at + parts->id.len, parts->body.data, parts->body.len);
}

static __always_inline void choose_records(struct npamp_read *rd, struct npamp_node *node)
{
	u8 *at = rd->gather, *full = at + rd->gather_size;
	size_t room = iov_iter_count(rd->to);
	struct npamp_end *end = rd->end;
	unsigned int nodes = 0;

	for (; node && full - at >= sizeof(struct npamp_record); node = node->next, nodes++) {
		struct npamp_record *rec = (struct npamp_record *)at;
		struct npamp_parts parts __uninitialized;
		bool alone;
		size_t size;

		if (!npamp_queue_describe(end, node, rec, &parts)) {
			npamp_count(end->assoc->nn, NPAMP_A_STATS_DISCARDS, 1);
			continue;
		}
		/*
		 * Reading a resume lets the producer's sends through again, so
		 * it must have nothing left to act on from before.
		 */
		alone = rec->kind == NPAMP_RESUME;
		size = NPAMP_ALIGN(rec->len);
		if (size > room || (alone && (rd->total || at != rd->gather))) {
			node = NULL;
			break;
		}
		if (unlikely(alone || size > GATHER_RECORD || size > full - at)) {
			if (at != rd->gather && min_t(size_t, size, GATHER_RECORD) > full - at)
				break;
			hand_over(node->party);
			gather_last(rd, at, parts.id, parts.body);
			rd->nodes = nodes + 1;
			rd->more = !alone && node->next;
			return;
		}
		hand_over(node->party);
		gather_whole(at, size, &parts);
		room -= size;
		at += size;
	}
	rd->used = at - rd->gather;
	rd->nodes = nodes;
	rd->more = node;
}

/* Pin the first message alone: for a plain socket, or for MSG_PEEK. */
static int choose_one(struct npamp_read *rd, struct npamp_msg *msg)
{
	struct npamp_record *rec = (struct npamp_record *)rd->gather;
	struct npamp_end *end = rd->end;
	struct npamp_node *node = end->queue.head;
	struct npamp_parts parts;
	size_t size;

	npamp_queue_describe(end, node, rec, &parts);
	npamp_record_view(rec, &parts, msg);
	size = size_when_read(end, rec);
	if (size > iov_iter_count(rd->to) && (~rd->flags & (MSG_PEEK | MSG_TRUNC)))
		return npamp_refuse(end->sk, NPAMP_R_BUFFER_SMALL);

	/* Asking only for its size tells nothing of a request. */
	if (iov_iter_count(rd->to) || !(rd->flags & MSG_PEEK))
		hand_over(node->party);
	rd->nodes = 1;
	if (!npamp_end_is_plain(end)) {
		gather_last(rd, rd->gather, parts.id, parts.body);
		return size;
	}
	rd->tail = (struct npamp_span){ msg->payload, size };
	return npamp_plain_result(end, msg);
}

/* Only MSG_PEEK with MSG_TRUNC comes here with too little room. */
static inline bool copy_part(struct iov_iter *to, const void *data, size_t len)
{
	return !len || copy_to_iter(data, len, to) == len || !iov_iter_count(to);
}

/* Called and returning with the lock, which it drops meanwhile. */
static bool copy_pinned(struct npamp_read *rd)
{
	static const u8 zeros[8];
	struct npamp_end *end = rd->end;
	size_t room = iov_iter_count(rd->to);
	bool copied;

	end->queue.pinned = true;
	end->assoc->now = 0;
	/* Pinning wakes nobody, and the next commit makes the wake-ups of earlier passes. */
	mutex_unlock(&end->assoc->lock);
	copied = copy_part(rd->to, rd->gather, rd->used) &&
		 copy_part(rd->to, rd->tail.data, rd->tail.len) &&
		 copy_part(rd->to, zeros, rd->pad);
	if (!copied)
		iov_iter_revert(rd->to, room - iov_iter_count(rd->to));
	npamp_assoc_lock(end->assoc);
	end->queue.pinned = false;

	if (copied && !(rd->flags & MSG_PEEK))
		npamp_queue_pop(end, rd->nodes);
	rd->total += room - iov_iter_count(rd->to);
	return copied;
}

static noinline __flatten int read_one(struct npamp_read *rd)
{
	struct npamp_msg msg;
	int ret = choose_one(rd, &msg);

	if (!rd->nodes)
		return ret;
	if (!copy_pinned(rd))
		return -EFAULT;
	if (!(rd->flags & MSG_PEEK))
		npamp_plain_consume(rd->end, &msg);
	return ret;
}

static noinline __flatten int read_records(struct npamp_read *rd)
{
	do {
		rd->tail.len = 0;
		rd->pad = 0;
		choose_records(rd, rd->end->queue.head);
		if (!rd->nodes)
			return rd->total ?: npamp_refuse(rd->end->sk, NPAMP_R_BUFFER_SMALL);
		if (!copy_pinned(rd))
			return rd->total ?: -EFAULT;
	} while (rd->more);
	return rd->total;
}

/* A connection that failed must not look like one that was closed. */
static int end_of_input(struct npamp_end *end)
{
	u8 reason = end->peer->closed;

	return !reason || reason == NPAMP_R_PEER_CLOSED ? 0 : npamp_refuse(end->sk, reason);
}

/* Returns -EAGAIN if another thread took the input.  The first node is never stale. */
static int read_locked(struct npamp_read *rd)
{
	struct npamp_end *end = rd->end;

	lockdep_assert_held(&end->read_lock);
	if (end->input_done)
		return npamp_plain_ending(end);
	if (!end->queue.head)
		return npamp_end_input_ended(end) ? end_of_input(end) : -EAGAIN;
	if (npamp_end_is_plain(end) || (rd->flags & MSG_PEEK))
		return read_one(rd);
	return read_records(rd);
}

static int read_queue(struct npamp_end *end, struct iov_iter *to, int flags)
{
	size_t wanted = (size_t)READ_ONCE(end->queue.count) * GATHER_ON_STACK;
	u8 on_stack[GATHER_ON_STACK] __aligned(8) __uninitialized;
	struct npamp_read rd = {
		end, to, flags, .gather = on_stack, .gather_size = sizeof(on_stack)
	};
	struct npamp_buffer *buf = NULL;
	int ret;

	if (mutex_lock_interruptible(&end->read_lock))
		return -ERESTARTSYS;
	wanted = min3(wanted, iov_iter_count(to), GATHER_MAX);
	if (wanted > sizeof(on_stack) && !npamp_end_is_plain(end) && !(flags & MSG_PEEK))
		buf = npamp_buffer_alloc(&end->assoc->scratch, wanted);
	/* Without the memory, it only takes more passes. */
	if (buf) {
		rd.gather = buf->data;
		rd.gather_size = npamp_buffer_room(buf);
	}

	npamp_assoc_lock(end->assoc);
	ret = read_locked(&rd);
	npamp_assoc_commit(end->assoc);
	mutex_unlock(&end->read_lock);
	if (buf)
		npamp_buffer_free(buf);
	return ret;
}

int npamp_recvmsg(struct socket *sock, struct msghdr *hdr, size_t len, int flags)
{
	struct sock *sk = sock->sk;
	struct npamp_end *end = npamp_sock_end(sk);
	long timeo = sock_rcvtimeo(sk, flags & MSG_DONTWAIT);
	int ret;

	if (flags & (MSG_OOB | MSG_WAITALL | MSG_ERRQUEUE))
		return npamp_refuse(sk, NPAMP_R_CALL_FLAGS);
	if (!end)
		return -ENOTCONN;

	do {
		struct npamp_transport *transport = end->assoc->transport;

		if (transport)
			ret = transport->ops->wait_readable(transport, &timeo);
		else
			ret = npamp_sock_wait(sk_sleep(sk), npamp_end_is_readable(end), &timeo);
		if (ret)
			return ret;
		ret = read_queue(end, &hdr->msg_iter, flags);
	} while (ret == -EAGAIN);

	if (ret > 0 && ret > len)
		hdr->msg_flags |= MSG_TRUNC;
	return ret;
}
