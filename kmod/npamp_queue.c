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

/* NULL for a party's own node, which stands for a notice. */
static const struct npamp_item *item_of(const struct npamp_node *node)
{
	static_assert(offsetof(struct npamp_party, node) == 0);
	if ((const void *)node == node->party)
		return NULL;
	return container_of(node, struct npamp_item, node);
}

/* The stream whose epoch decides whether a message of this kind is stale. */
static const struct npamp_stream *stream_of(struct npamp_party *reader, u8 kind)
{
	return kind == NPAMP_RESUME ? &reader->stream : &npamp_party_other(reader)->stream;
}

static inline void append(struct npamp_end *to, struct npamp_node *node, struct npamp_party *party)
{
	npamp_assoc_assert_locked(to->assoc);
	node->next = NULL;
	node->party = party;
	WRITE_ONCE(*to->queue.tail, node);
	to->queue.tail = &node->next;
	WRITE_ONCE(to->queue.count, to->queue.count + 1);
	if (party)
		party->queued++;
	to->wakeups |= NPAMP_WAKE_INPUT;
}

/* @epoch is that of the stream which the message is of, or which it resumes. */
void npamp_queue_push(struct npamp_end *to, struct npamp_party *party, u32 epoch,
		      const struct npamp_inbound *in)
{
	const struct npamp_msg *msg = &in->msg;
	struct npamp_item *item = in->slot;

	item->fields = msg->fields;
	item->fields.text_len = msg->payload - msg->method;
	item->buf = in->buf;
	item->event_id = msg->event_id;
	item->body_at = msg->method - (u8 *)item;
	item->epoch = epoch;
	in->buf->refs++;
	append(to, &item->node, party);
}

/*
 * Queue a further event of the run whose @first slot has just been queued.  It lies in the same
 * buffer, and in the same way behind its @slot.
 */
void npamp_queue_push_alike(struct npamp_end *to, const void *first, void *slot, u32 payload_len,
			    u64 event_id)
{
	struct npamp_item *item = slot;

	*item = *(const struct npamp_item *)first;
	item->fields.payload_len = payload_len;
	item->event_id = event_id;
	item->buf->refs++;
	append(to, &item->node, item->node.party);
}

static void queue_next_notice(struct npamp_end *to, struct npamp_party *party)
{
	party->notice = party->later_notices & -party->later_notices;
	party->later_notices &= ~party->notice;
	if (party->notice)
		append(to, &party->node, party);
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

static noinline void describe_notice(struct npamp_party *party, struct npamp_record *rec)
{
	const struct npamp_stream *incoming = &npamp_party_other(party)->stream;
	const struct npamp_exchange *ex = npamp_party_exchange(party);

	*rec = (struct npamp_record){
		.protocol = ex->protocol,
		.content = npamp_carriage_content(ex->carriage),
		.id_len = ex->id_len,
	};
	switch (party->notice) {
	case NPAMP_NOTICE_END:
	case NPAMP_NOTICE_ACK:
		rec->kind = NPAMP_END;
		rec->content = npamp_stream_end_content(incoming) ?: rec->content;
		rec->event_id = incoming->last;
		if (party->notice == NPAMP_NOTICE_ACK)
			rec->flags = NPAMP_F_CANCEL_ACK;
		break;
	case NPAMP_NOTICE_CANCEL:
		rec->kind = NPAMP_CANCEL;
		rec->reason = NPAMP_R_CANCELLED;
		break;
	default:
		rec->kind = party->notice == NPAMP_NOTICE_STOP ? NPAMP_CANCEL : NPAMP_ERROR;
		rec->reason = ex->reason;
		rec->error = ex->error;
		if (ex->party[NPAMP_RESPONDER].reader == NPAMP_READER_WITHDRAWN)
			rec->flags = NPAMP_F_RETRY_SAFE;
	}
}

/* An end that the cancel came too late for still holds no event. */
static noinline void describe_as_ack(struct npamp_record *rec)
{
	rec->flags = NPAMP_F_CANCEL_ACK;
	rec->method_len = 0;
	rec->scope_len = 0;
	rec->media_len = 0;
	rec->content = rec->content == NPAMP_CONTENT_MEDIA ? NPAMP_CONTENT_JSON : rec->content;
}

/*
 * Write at @rec the header with which @end is to read @node, and say in @parts where the rest
 * of that record is, until @node is popped.  Returns false if @node is stale.
 */
bool npamp_queue_describe(const struct npamp_end *end, const struct npamp_node *node,
			  struct npamp_record *rec, struct npamp_parts *parts)
{
	const struct npamp_item *item = item_of(node);
	struct npamp_party *party = node->party;
	u64 cookie = 0, handle = 0;

	npamp_assoc_assert_locked(end->assoc);
	if (is_stale(end, node))
		return false;
	if (likely(item)) {
		parts->body.data = (const u8 *)item + item->body_at;
		parts->body.len = item->fields.text_len + item->fields.payload_len;
		memcpy(rec, &item->fields, sizeof(item->fields));
		rec->event_id = item->event_id;
	} else {
		describe_notice(party, rec);
		parts->body = (struct npamp_span)NPAMP_SPAN("");
	}
	parts->id = (struct npamp_span){ NULL, 0 };
	if (party) {
		parts->id = (struct npamp_span){ npamp_party_exchange(party)->text, rec->id_len };
		if (party->role == NPAMP_REQUESTER)
			cookie = party->name.key;
		else
			handle = party->name.key;
		if (unlikely(rec->kind == NPAMP_END) && reader_cancelled(end, party)) {
			describe_as_ack(rec);
			parts->body.len = 0;
		}
	}
	rec->len = sizeof(*rec) + parts->id.len + parts->body.len;
	rec->header_len = sizeof(*rec);
	rec->cookie = cookie;
	rec->handle = handle;
	rec->timeout_ns = 0;
	rec->reserved2 = 0;
	return true;
}

/* The same as a message. */
__flatten bool npamp_queue_view(const struct npamp_end *end, const struct npamp_node *node,
				struct npamp_msg *msg)
{
	struct npamp_record rec __uninitialized;
	struct npamp_parts parts __uninitialized;

	if (!npamp_queue_describe(end, node, &rec, &parts))
		return false;
	npamp_record_view(&rec, &parts, msg);
	return true;
}

static inline bool is_answering(const struct npamp_party *party)
{
	return party->role == NPAMP_RESPONDER && npamp_stream_is_live(&party->stream);
}

static inline void pop(struct npamp_end *end)
{
	struct npamp_queue *queue = &end->queue;
	struct npamp_node *node = queue->head;
	const struct npamp_item *item = item_of(node);
	struct npamp_party *party = node->party;

	WRITE_ONCE(queue->head, node->next);
	if (!node->next)
		queue->tail = &queue->head;

	if (item && item->fields.kind == NPAMP_RESUME && item->epoch == party->stream.epoch &&
	    party->stream.state == NPAMP_STREAM_RESUMING && npamp_end_is_local(end))
		party->stream.state = NPAMP_STREAM_OPEN;
	if (item)
		npamp_buffer_put(item->buf);
	else
		queue_next_notice(end, party);
	/* Nothing of an exchange is given up while its responder has yet to finish. */
	if (party && !--party->queued && !is_answering(party))
		npamp_exchange_settle(end->assoc, npamp_party_exchange(party));
}

/* The first nodes have been read, or are not wanted.  Their exchanges may be freed. */
noinline __flatten void npamp_queue_pop(struct npamp_end *end, unsigned int count)
{
	npamp_assoc_assert_locked(end->assoc);
	WRITE_ONCE(end->queue.count, end->queue.count - count);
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
