// SPDX-License-Identifier: MIT
/* Batches of records to the kernel, and what becomes of those it refuses. */
#include <sys/socket.h>

#include "conn.h"

#define BATCH_PARTS	256
#define BATCH_SIZE	(64 << 10)
/* From here on, a copy costs more than a system call of its own. */
#define DIRECT_SIZE	(16 << 10)
#define DRAFT_PARTS	8

static size_t record_len(const struct outgoing *draft)
{
	const struct npamp_message *msg = &draft->msg;

	return sizeof(draft->rec) + msg->id.len + msg->method.len + msg->scope.len +
	       msg->media.len + draft->before.len + msg->body.len + draft->after.len;
}

static void put_header(struct npamp_record *restrict rec, const struct outgoing *draft, size_t len)
{
	const struct npamp_message *msg = &draft->msg;

	*rec = draft->rec;
	rec->len = len;
	rec->header_len = sizeof(*rec);
	rec->id_len = msg->id.len;
	rec->method_len = msg->method.len;
	rec->scope_len = msg->scope.len;
	rec->media_len = msg->media.len;
	if (msg->media.len)
		rec->content = NPAMP_CONTENT_MEDIA;
}

static struct out *out_new(struct npamp_conn *conn, const struct outgoing *draft)
{
	const struct npamp_message *msg = &draft->msg;
	size_t len = record_len(draft), size = NPAMP_ALIGN(len);
	struct out *out = arena_alloc(conn, size, draft->rec.flags & NPAMP_F_RESUMABLE);
	char *to;

	if (!out)
		return NULL;
	to = (char *)out->rec;
	out->size = size;
	out->x = NULL;
	out->data = msg->data;
	out->deadline = 0;
	out->provisional = draft->provisional;
	out->is_pending = false;
	out->is_kept = false;

	/* The last word holds the padding, if there is any. */
	memset(to + size - sizeof(__u64), 0, sizeof(__u64));
	put_header((struct npamp_record *)to, draft, len);
	to = span_put(to + sizeof(draft->rec), msg->id);
	to = span_put(to, msg->method);
	to = span_put(to, msg->scope);
	to = span_put(to, msg->media);
	to = span_put(to, draft->before);
	to = span_put(to, msg->body);
	span_put(to, draft->after);
	return out;
}

void out_release(struct npamp_conn *conn, struct out *out)
{
	if (!out->is_pending && !out->is_kept)
		arena_free(conn, out);
}

static void out_queue(struct npamp_conn *conn, struct out *out)
{
	out->is_pending = true;
	conn->queued += out->size;
	if (out->x)
		TAILQ_INSERT_TAIL(&out->x->pending, out, pending);
	if (!out->x || !out->x->held)
		TAILQ_INSERT_TAIL(&conn->queue, out, queue);
}

/* Puts a record before the others of its exchange, which is held. */
void out_queue_first(struct npamp_conn *conn, struct out *out)
{
	out->is_pending = true;
	conn->queued += out->size;
	TAILQ_INSERT_HEAD(&out->x->pending, out, pending);
}

static void out_unqueue(struct npamp_conn *conn, struct out *out)
{
	out->is_pending = false;
	conn->queued -= out->size;
	if (out->x)
		TAILQ_REMOVE(&out->x->pending, out, pending);
	if (!out->x || !out->x->held)
		TAILQ_REMOVE(&conn->queue, out, queue);
	out_release(conn, out);
}

/* Takes an exchange's records out of the queue, to let the others pass. */
void out_hold(struct npamp_conn *conn, struct exchange *x)
{
	struct out *out;

	if (x->held)
		return;
	x->held = true;
	conn->held++;
	TAILQ_FOREACH(out, &x->pending, pending)
		TAILQ_REMOVE(&conn->queue, out, queue);
}

void out_unhold(struct npamp_conn *conn, struct exchange *x)
{
	struct out *out;

	if (!x->held)
		return;
	x->held = false;
	conn->held--;
	TAILQ_FOREACH(out, &x->pending, pending)
		TAILQ_INSERT_TAIL(&conn->queue, out, queue);
}

void out_drop(struct npamp_conn *conn, struct exchange *x)
{
	while (!TAILQ_EMPTY(&x->pending))
		out_unqueue(conn, TAILQ_FIRST(&x->pending));
	out_unhold(conn, x);
}

void out_drop_all(struct npamp_conn *conn)
{
	while (!TAILQ_EMPTY(&conn->queue))
		out_unqueue(conn, TAILQ_FIRST(&conn->queue));
}

/* Queues a transport error that belongs to none of our exchanges. */
void out_error(struct npamp_conn *conn, struct npamp_record rec, struct npamp_span text)
{
	struct outgoing draft = { .rec = rec, .msg.body = text_clip(text, UINT8_MAX) };
	struct out *out = out_new(conn, &draft);

	/* Unanswered, the other end would wait for ever. */
	if (out)
		out_queue(conn, out);
	else
		conn_break(conn, (struct npamp_refusal){ .sys_errno = ENOMEM });
}

/* The kernel has taken a record of @x. */
static void out_taken(struct npamp_conn *conn, struct exchange *x, int kind, int flags)
{
	if (!x)
		return;
	if (kind == NPAMP_REQUEST && x->rx == RX_CANCELLING)
		exchange_send_cancel(conn, x);
	if (kind == NPAMP_REQUEST)
		x->phase = PHASE_LIVE;
	else if (kind == NPAMP_EVENT || (flags & NPAMP_F_MORE))
		x->tx_began = true;
	else if (kind == NPAMP_END)
		exchange_close_tx(conn, x);
	else
		exchange_close(conn, x);
}

static ssize_t send_parts(struct npamp_conn *conn, struct iovec *parts, size_t count)
{
	struct msghdr header = { .msg_iov = parts, .msg_iovlen = count };

	if (count == 1)
		return send(conn->fd, parts->iov_base, parts->iov_len, MSG_DONTWAIT);
	return sendmsg(conn->fd, &header, MSG_DONTWAIT);
}

/* Sends one record past the queue, without a copy.  On failure errno is set. */
int out_send_now(struct npamp_conn *conn, const struct outgoing *draft)
{
	const struct npamp_message *msg = &draft->msg;
	struct npamp_record rec;
	const struct npamp_span spans[DRAFT_PARTS] = {
		span_of(&rec, sizeof(rec)), msg->id, msg->method, msg->scope,
		msg->media, draft->before, msg->body, draft->after
	};
	struct iovec parts[DRAFT_PARTS];
	size_t count = 0;

	put_header(&rec, draft, record_len(draft));
	for (size_t i = 0; i < DRAFT_PARTS; i++)
		if (spans[i].len)
			parts[count++] = (struct iovec){ (void *)spans[i].ptr, spans[i].len };
	return send_parts(conn, parts, count) < 0 ? -errno : 0;
}

static void notification_refused(struct npamp_conn *conn, struct out *out,
				 struct npamp_refusal refusal)
{
	/* An exchange with no name exists only to carry the notice. */
	const struct npamp_span none = {};
	struct exchange *x = exchange_new(conn, 0, false, &none, &none, &none, 0);

	if (!x) {
		conn_break(conn, refusal);
		return;
	}
	x->data = out->data;
	x->session = false;
	index_remove(&conn->names, &x->by_name);
	out_unqueue(conn, out);
	exchange_close(conn, x);
	exchange_notify(conn, x, NPAMP_FAILED, refusal);
}

static bool retry_renamed(struct npamp_conn *conn, struct out *out)
{
	struct outgoing draft = {
		.rec = *out->rec, .msg.method = record_method(out->rec),
		.msg.scope = record_scope(out->rec), .msg.body = record_payload(out->rec),
	};
	struct out *renamed = NULL;
	char id[UINT8_MAX];

	if (conn->ops->rename && conn->ops->rename(&draft, id, out->x->renames++))
		renamed = out_new(conn, &draft);
	if (!renamed)
		return false;
	renamed->x = out->x;
	renamed->deadline = out->deadline;
	renamed->is_pending = true;
	conn->queued += renamed->size;
	TAILQ_INSERT_BEFORE(out, renamed, queue);
	TAILQ_INSERT_BEFORE(out, renamed, pending);
	out_unqueue(conn, out);
	return true;
}

static void request_refused(struct npamp_conn *conn, struct exchange *x,
			    struct npamp_refusal refusal)
{
	refusal.flags |= NPAMP_F_RETRY_SAFE;
	exchange_close(conn, x);
	exchange_notify(conn, x, NPAMP_FAILED, refusal);
}

static bool was_given_up(struct npamp_refusal refusal)
{
	return refusal.reason == NPAMP_R_CANCELLED || refusal.reason == NPAMP_R_NO_EXCHANGE ||
	       refusal.sys_errno == EPIPE;
}

static __cold void out_refused(struct npamp_conn *conn, struct out *out,
			       struct npamp_refusal refusal)
{
	struct exchange *x = out->x;

	refusal.error = refusal.error ?: NPAMP_E_NOT_DELIVERED;
	if (out->rec->kind == NPAMP_NOTIFY) {
		notification_refused(conn, out, refusal);
	} else if (!x) {
		out_unqueue(conn, out);
	} else if (out->rec->kind == NPAMP_REQUEST) {
		if (refusal.reason != NPAMP_R_DUPLICATE_ID || !retry_renamed(conn, out))
			request_refused(conn, x, refusal);
	} else if (refusal.reason == NPAMP_R_RESUME_UNREAD) {
		out_hold(conn, x);
	} else if (was_given_up(refusal)) {
		if (refusal.reason == NPAMP_R_NO_EXCHANGE)
			refusal = (struct npamp_refusal){ .reason = NPAMP_R_CANCELLED };
		replay_forget(conn, x);
		exchange_close_tx(conn, x);
		exchange_notify(conn, x, NPAMP_CANCEL, refusal);
	} else {
		/* With this record left out, the stream must not look complete. */
		refusal.flags &= ~NPAMP_F_RETRY_SAFE;
		exchange_abort(conn, x, x->requester ? refusal.error : NPAMP_E_NOT_DELIVERED,
			       npamp_str(npamp_reason_text(refusal.reason)));
		exchange_notify(conn, x, NPAMP_FAILED, refusal);
	}
}

/* Time spent in the queue counts against a request's timeout. */
static void charge_timeout(struct out *out, __u64 *now)
{
	*now = *now ?: now_ns();
	out->rec->timeout_ns = out->deadline > *now ? out->deadline - *now : 1;
}

static ssize_t send_batch(struct npamp_conn *conn)
{
	struct iovec parts[BATCH_PARTS];
	size_t count = 0, size = 0;
	const char *end = NULL;
	struct out *out;
	__u64 now = 0;

	for (out = TAILQ_FIRST(&conn->queue); out; out = TAILQ_NEXT(out, queue)) {
		if (out->deadline)
			charge_timeout(out, &now);
		if ((char *)out->rec != end)
			parts[count++] = (struct iovec){ out->rec, 0 };
		parts[count - 1].iov_len += out->size;
		end = (char *)out->rec + out->size;
		size += out->size;
		if (count == BATCH_PARTS || size > 4 * BATCH_SIZE)
			break;
	}
	return send_parts(conn, parts, count);
}

/* Nothing of an exchange is queued behind its ending, so @sent stays in step. */
static void batch_taken(struct npamp_conn *conn, ssize_t sent)
{
	while (sent > 0) {
		struct out *out = TAILQ_FIRST(&conn->queue);
		int kind = out->rec->kind, flags = out->rec->flags;
		struct exchange *x = out->x;

		sent -= out->size;
		out_unqueue(conn, out);
		out_taken(conn, x, kind, flags);
	}
}

__flatten void out_flush(struct npamp_conn *conn)
{
	if (conn->connecting && !conn_check_connected(conn))
		return;
	if (conn->asking && !conn_check_answered(conn))
		return;
	/* npamp_resume() can find the kernel full while nothing is queued. */
	if (conn->blocked && TAILQ_EMPTY(&conn->queue) && !conn_polls(conn, POLLOUT))
		return;

	conn->blocked = false;
	conn->frame_limit = 0;
	while (!TAILQ_EMPTY(&conn->queue) && !conn->blocked) {
		ssize_t sent = send_batch(conn);

		if (sent >= 0)
			batch_taken(conn, sent);
		else if (errno == EAGAIN)
			conn->blocked = true;
		else if (errno != EINTR)
			out_refused(conn, TAILQ_FIRST(&conn->queue), socket_refusal(conn->fd));
	}
	conn->drain_due |= npamp_congested(conn);
	if (TAILQ_EMPTY(&conn->queue))
		conn->first_deadline = 0;
}

static void note_deadline(struct npamp_conn *conn, __u64 deadline)
{
	if (!conn->first_deadline || deadline < conn->first_deadline)
		conn->first_deadline = deadline;
}

/* The kernel keeps the deadline of a request only once it has taken it. */
void out_expire(struct npamp_conn *conn, __u64 now)
{
	static const struct npamp_refusal late = {
		.reason = NPAMP_R_DEADLINE, .error = NPAMP_E_NOT_DELIVERED
	};
	struct exchange *x;

	if (!conn->first_deadline || conn->first_deadline > now)
		return;
	conn->first_deadline = 0;
	for (x = TAILQ_FIRST(&conn->open); x; x = TAILQ_NEXT(x, link)) {
		const struct out *first = TAILQ_FIRST(&x->pending);

		if (first && first->deadline > now)
			note_deadline(conn, first->deadline);
		else if (first && first->deadline)
			request_refused(conn, x, late);
	}
}

static bool may_skip_queue(struct npamp_conn *conn, const struct outgoing *draft)
{
	if (draft->msg.body.len < DIRECT_SIZE || (draft->rec.flags & NPAMP_F_RESUMABLE) ||
	    npamp_congested(conn))
		return false;
	out_flush(conn);
	return !npamp_congested(conn);
}

/* Sends or queues a record.  The fate of an earlier one can make it -ECANCELED. */
int out_send(struct npamp_conn *conn, struct exchange *x, const struct outgoing *draft)
{
	bool direct = may_skip_queue(conn, draft);
	struct out *out;

	if (x && tx_is_closed(x))
		return -ECANCELED;
	/* If this fails, the queue meets the same refusal and deals with it. */
	if (direct && !out_send_now(conn, draft)) {
		out_taken(conn, x, draft->rec.kind, draft->rec.flags);
		return 0;
	}

	out = out_new(conn, draft);
	if (!out)
		return -ENOMEM;
	out->x = x;
	if (draft->rec.timeout_ns && draft->rec.timeout_ns < INT64_MAX) {
		out->deadline = now_ns() + draft->rec.timeout_ns;
		note_deadline(conn, out->deadline);
	}
	out_queue(conn, out);
	if (draft->rec.flags & NPAMP_F_RESUMABLE)
		replay_keep(conn, out);
	if (conn->queued >= BATCH_SIZE && !conn->blocked)
		out_flush(conn);
	return 0;
}
