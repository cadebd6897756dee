// SPDX-License-Identifier: GPL-2.0

#include "npamp_assoc.h"
#include "npamp_exchange.h"

/* A queued message, in its slot.  It holds a reference on @buf. */
struct npamp_item {
	struct npamp_node node;
	struct npamp_fields fields;
	struct npamp_buffer *buf;
	u64 event_id;
	u32 body_at;	/* from the item */
	u32 epoch;
};

static_assert(sizeof(struct npamp_item) <= NPAMP_SLOT_SIZE);

static const struct npamp_item *item_of(const struct npamp_node *node)
{
	if (node->party && node == &node->party->node)
		return NULL;
	return container_of(node, struct npamp_item, node);
}

/* The stream whose epoch decides whether a message of this kind is stale. */
static const struct npamp_stream *stream_of(struct npamp_party *reader, u8 kind)
{
	return kind == NPAMP_RESUME ? &reader->stream : &npamp_party_other(reader)->stream;
}

static inline void append(struct npamp_end *to, struct npamp_node *node)
{
	npamp_assoc_assert_locked(to->assoc);
	node->next = NULL;
	WRITE_ONCE(*to->queue.tail, node);
	to->queue.tail = &node->next;
	WRITE_ONCE(to->queue.count, to->queue.count + 1);
	if (node->party)
		node->party->queued++;
	to->wakeups |= NPAMP_WAKE_INPUT;
}

/* Call it after the message has had its effect on the stream. */
void npamp_queue_push(struct npamp_end *to, struct npamp_party *party,
		      const struct npamp_inbound *in)
{
	const struct npamp_msg *msg = &in->msg;
	struct npamp_item *item = in->slot;

	item->node.party = party;
	item->fields = msg->fields;
	item->buf = in->buf;
	item->event_id = msg->event_id;
	item->body_at = msg->method - (u8 *)item;
	item->epoch = party ? stream_of(party, msg->kind)->epoch : 0;
	in->buf->refs++;
	append(to, &item->node);
}

static void queue_next_notice(struct npamp_end *to, struct npamp_party *party)
{
	party->notice = party->later_notices & -party->later_notices;
	party->later_notices &= ~party->notice;
	if (party->notice)
		append(to, &party->node);
}

noinline void npamp_queue_notify(struct npamp_end *to, struct npamp_party *party,
				 enum npamp_notice notice)
{
	party->later_notices |= notice;
	if (!party->notice)
		queue_next_notice(to, party);
}

/* A remote consumer discards for itself, and is owed the true tail. */
static bool reader_cancelled(const struct npamp_end *end, struct npamp_party *reader)
{
	return npamp_party_other(reader)->stream.cancelled && npamp_end_is_local(end);
}

static __always_inline bool is_stale(const struct npamp_end *end, const struct npamp_node *node)
{
	const struct npamp_item *item = item_of(node);
	struct npamp_party *party = node->party;

	if (!party)
		return false;
	if (npamp_party_is_muted(party))
		return true;
	/* A plain socket learns of a cancel from its next send. */
	if (!item)
		return npamp_end_is_plain(end) &&
		       (party->notice & (NPAMP_NOTICE_CANCEL | NPAMP_NOTICE_STOP));

	switch (item->fields.kind) {
	case NPAMP_REQUEST:	/* an empty opener is not one of a session's messages */
		return !item->fields.payload_len && npamp_end_is_plain(end) &&
		       npamp_party_exchange(party)->carriage.session;
	case NPAMP_RESPONSE:
		return (item->fields.flags & NPAMP_F_MORE) && reader_cancelled(end, party);
	case NPAMP_EVENT:
		if (reader_cancelled(end, party))
			return true;
		fallthrough;
	case NPAMP_END:
	case NPAMP_RESUME:
		return item->epoch != stream_of(party, item->fields.kind)->epoch;
	}
	return false;
}

static inline void view_item(const struct npamp_item *item, struct npamp_msg *msg)
{
	msg->fields = item->fields;
	msg->cookie = 0;
	msg->handle = 0;
	msg->event_id = item->event_id;
	msg->timeout_ns = 0;
	msg->id = NULL;
	npamp_msg_set_body(msg, (const u8 *)item + item->body_at);
	npamp_msg_clear_notes(msg);
}

static void view_notice(struct npamp_party *party, struct npamp_msg *msg)
{
	const struct npamp_stream *incoming = &npamp_party_other(party)->stream;
	const struct npamp_exchange *ex = npamp_party_exchange(party);

	*msg = (struct npamp_msg){
		.protocol = ex->protocol,
		.content = npamp_carriage_content(ex->carriage),
	};
	switch (party->notice) {
	case NPAMP_NOTICE_END:
	case NPAMP_NOTICE_ACK:
		msg->kind = NPAMP_END;
		msg->content = npamp_stream_end_content(incoming) ?: msg->content;
		msg->event_id = incoming->last;
		if (party->notice == NPAMP_NOTICE_ACK)
			msg->flags = NPAMP_F_CANCEL_ACK;
		break;
	case NPAMP_NOTICE_CANCEL:
		msg->kind = NPAMP_CANCEL;
		msg->reason = NPAMP_R_CANCELLED;
		break;
	default:
		msg->kind = party->notice == NPAMP_NOTICE_STOP ? NPAMP_CANCEL : NPAMP_ERROR;
		msg->reason = ex->reason;
		msg->error = ex->error;
		if (ex->party[NPAMP_RESPONDER].reader == NPAMP_READER_WITHDRAWN)
			msg->flags = NPAMP_F_RETRY_SAFE;
	}
}

/*
 * Give @node as its reader is to see it, or return false if it is stale.  The
 * pointers are good until it is popped.
 */
bool npamp_queue_view(const struct npamp_end *end, const struct npamp_node *node,
		      struct npamp_msg *msg)
{
	const struct npamp_item *item = item_of(node);
	struct npamp_party *party = node->party;
	const struct npamp_exchange *ex;

	npamp_assoc_assert_locked(end->assoc);
	if (is_stale(end, node))
		return false;
	if (item)
		view_item(item, msg);
	else
		view_notice(party, msg);
	if (!party)
		return true;

	ex = npamp_party_exchange(party);
	msg->id = ex->text;
	msg->id_len = ex->id_len;
	if (party->role == NPAMP_REQUESTER)
		msg->cookie = party->name.key;
	else
		msg->handle = party->name.key;

	/* An end that the cancel came too late for still holds no event. */
	if (msg->kind == NPAMP_END && reader_cancelled(end, party)) {
		msg->flags = NPAMP_F_CANCEL_ACK;
		msg->method_len = 0;
		msg->scope_len = 0;
		msg->media_len = 0;
		msg->content = msg->content == NPAMP_CONTENT_MEDIA ?
			       NPAMP_CONTENT_JSON : msg->content;
		msg->payload_len = 0;
	}
	return true;
}

static inline void pop(struct npamp_end *end)
{
	struct npamp_queue *queue = &end->queue;
	struct npamp_node *node = queue->head;
	const struct npamp_item *item = item_of(node);
	struct npamp_party *party = node->party;

	WRITE_ONCE(queue->head, node->next);
	WRITE_ONCE(queue->count, queue->count - 1);
	if (!node->next)
		queue->tail = &queue->head;

	if (item && item->fields.kind == NPAMP_RESUME && item->epoch == party->stream.epoch &&
	    party->stream.state == NPAMP_STREAM_RESUMING && npamp_end_is_local(end))
		party->stream.state = NPAMP_STREAM_OPEN;
	if (item)
		npamp_buffer_put(item->buf);
	else
		queue_next_notice(end, party);
	if (party && !--party->queued)
		npamp_exchange_settle(end->assoc, npamp_party_exchange(party));
}

/* The first nodes have been read, or are not wanted.  Their exchanges may be freed. */
noinline __flatten void npamp_queue_pop(struct npamp_end *end, unsigned int count)
{
	npamp_assoc_assert_locked(end->assoc);
	while (count--)
		pop(end);
}

void npamp_queue_drop_stale(struct npamp_end *end)
{
	while (end->queue.head && !end->queue.pinned && is_stale(end, end->queue.head)) {
		npamp_count(end->assoc->nn, NPAMP_A_STATS_DISCARDS, 1);
		npamp_queue_pop(end, 1);
	}
}

/* @end has closed, and nothing is reading its queue. */
void npamp_queue_purge(struct npamp_end *end)
{
	while (end->queue.head) {
		npamp_queue_pop(end, 1);
		cond_resched();
	}
}
