// SPDX-License-Identifier: MIT
/* Records from the kernel, as messages for the application. */
#include <sys/socket.h>

#include "conn.h"

#define FIRST_SIZE	(16 << 10)
#define BATCH_SIZE	(128 << 10)

/* A kind that no record has, for one that must not be shown after all. */
#define DISCARDED	0

static int in_resize(struct npamp_conn *conn, size_t size)
{
	free(conn->in);
	conn->in = malloc(size);
	conn->in_size = conn->in ? size : 0;
	return conn->in ? 0 : -1;
}

/* An idle connection does not hold on to the room for its largest message. */
void npamp_trim(struct npamp_conn *conn)
{
	if (conn->in_size <= FIRST_SIZE || conn->in_at < conn->in_len)
		return;
	free(conn->in);
	conn->in = NULL;
	conn->in_size = 0;
}

/* Like recv().  Every earlier record has been shown. */
ssize_t in_fill(struct npamp_conn *conn, int flags)
{
	bool busy = conn->in_len > conn->in_size / 2 && conn->in_size < BATCH_SIZE;
	ssize_t len;

	if ((!conn->in || busy) && in_resize(conn, conn->in ? BATCH_SIZE : FIRST_SIZE))
		return -1;
	conn->in_at = 0;
	conn->in_len = 0;
	conn->split_end = NULL;
	while ((len = recv(conn->fd, conn->in, conn->in_size, flags)) < 0 && errno == EMSGSIZE) {
		/* A deadline may withdraw the record meanwhile. */
		len = recv(conn->fd, NULL, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
		if (len > (ssize_t)conn->in_size && in_resize(conn, NPAMP_ALIGN(len)))
			return -1;
	}
	if (len > 0)
		conn->in_len = len;
	return len;
}

static __s64 record_name(const struct npamp_record *rec)
{
	return rec->handle ?: rec->cookie;
}

/* After a resume, what we had read ahead comes again. */
void in_discard_stream(struct npamp_conn *conn, const struct exchange *x)
{
	struct npamp_record *rec;

	for (size_t at = conn->in_at; at < conn->in_len; at += NPAMP_ALIGN(rec->len)) {
		rec = (void *)(conn->in + at);
		if (record_name(rec) == exchange_name(x) &&
		    (rec->kind == NPAMP_EVENT || rec->kind == NPAMP_END))
			rec->kind = DISCARDED;
	}
}

static void read_envelope(struct npamp_message *msg, const struct npamp_record *rec)
{
	const char *id = record_id(rec);

	*msg = (struct npamp_message){
		.kind = rec->kind,
		.content = rec->content,
		.label = rec->label,
		.effect = rec->effect,
		.more = rec->flags & NPAMP_F_MORE,
		.resumable = rec->flags & NPAMP_F_RESUMABLE,
		.cancelled = rec->flags & NPAMP_F_CANCEL_ACK,
		.event_id = rec->event_id,
		.id = span_of(id, rec->id_len),
		.method = span_of(id + rec->id_len, rec->method_len),
		.scope = span_of(id + rec->id_len + rec->method_len, rec->scope_len),
		.media = span_of(id + rec->id_len + rec->method_len + rec->scope_len,
				 rec->media_len),
		.body = record_payload(rec),
	};
}

/* On failure, conn->failure says why. */
static int read_payload(struct npamp_conn *conn, bool http, bool from_requester)
{
	if (http)
		return http_read(&conn->http, &conn->msg, &conn->failure);
	return conn->carriage == NPAMP_CLASS_LMOS ? lmos_check(conn, from_requester) : 0;
}

static void show_failure(struct npamp_conn *conn)
{
	conn->msg = (struct npamp_message){
		.kind = NPAMP_FAILED, .id = conn->msg.id, .failure = &conn->failure
	};
}

static void read_failure(struct npamp_conn *conn, const struct npamp_record *rec)
{
	struct npamp_refusal refusal = {
		.reason = rec->reason, .error = rec->error, .flags = rec->flags
	};

	fail_refusal(&conn->failure, &refusal, conn->msg.body.ptr, conn->msg.body.len);
	show_failure(conn);
}

static enum npamp_error failure_code(const struct npamp_conn *conn)
{
	return conn->failure.error ?: NPAMP_E_NOT_DELIVERED;
}

/* The error's name is left out, since the other end puts it first itself. */
static struct npamp_span failure_cause(const struct npamp_conn *conn)
{
	const char *text = conn->failure.text;

	return npamp_str(conn->failure.error ? strchr(text, ' ') + 1 : text);
}

static int accept_request(struct npamp_conn *conn, const struct npamp_record *rec)
{
	const struct npamp_message *msg = &conn->msg;
	size_t text_len = msg->id.len + (msg->lmos ? lmos_text_len(msg->lmos) : 0);
	struct exchange *x = exchange_new(conn, rec->handle, false, msg->method, text_len);

	if (!x)
		return fail_memory(&conn->failure);
	x->id = span_keep(&x->room, msg->id);
	x->label = msg->effect;
	if (msg->lmos)
		lmos_accept(conn, x);
	exchange_describe(conn, x);
	return 0;
}

static void in_opener(struct npamp_conn *conn, const struct npamp_record *rec)
{
	bool http = carries_http(conn, rec->method_len);
	bool request = rec->kind == NPAMP_REQUEST;
	struct npamp_record error = { .kind = NPAMP_ERROR, .handle = rec->handle };

	if (!read_payload(conn, http, true) && (!request || !accept_request(conn, rec)))
		return;
	error.error = failure_code(conn);
	if (request)
		out_error(conn, error, failure_cause(conn));
	show_failure(conn);
}

/* We have answered, and then the requester began a stream that nobody reads. */
static void refuse_stray(struct npamp_conn *conn, const struct npamp_record *rec)
{
	struct draft cancel = { .rec = { .kind = NPAMP_CANCEL, .handle = rec->handle } };

	if (rec->handle && rec->kind == NPAMP_EVENT)
		out_send_now(conn, &cancel);
}

static bool in_cancel(struct npamp_conn *conn, struct exchange *x, const struct npamp_record *rec)
{
	replay_forget(conn, x);
	if (!x->tx_open)
		return false;
	read_failure(conn, rec);
	conn->msg.kind = NPAMP_CANCEL;
	exchange_close_tx(conn, x);
	return true;
}

static bool in_stream(struct npamp_conn *conn, struct exchange *x, const struct npamp_record *rec)
{
	struct npamp_message *msg = &conn->msg;

	if (x->rx_cancelled && (msg->kind == NPAMP_EVENT || msg->more))
		return false;
	if (msg->kind == NPAMP_END && (x->rx_cancelled || rec == conn->split_end)) {
		msg->cancelled |= x->rx_cancelled;
		msg->body.len = 0;
	} else if (msg->kind == NPAMP_END && msg->body.len && !x->http) {
		/* An end that holds the last event is read twice, first as that event. */
		msg->kind = NPAMP_EVENT;
		conn->split_end = rec;
		conn->in_at = (const char *)rec - conn->in;
	}

	x->rx_open = true;
	if (read_payload(conn, x->http, !x->requester)) {
		exchange_abort(conn, x, failure_code(conn), failure_cause(conn));
		show_failure(conn);
		return true;
	}

	x->rx_resumable = msg->resumable && !x->rx_cancelled && replay_learn_id(x, msg->id);
	if (msg->kind == NPAMP_EVENT)
		x->rx_id = msg->event_id;
	else if (msg->kind == NPAMP_END)
		exchange_close_rx(conn, x);
	else if (!msg->more)
		exchange_close(conn, x);
	return true;
}

static bool in_follower(struct npamp_conn *conn, const struct npamp_record *rec)
{
	struct exchange *x = exchange_find(conn, record_name(rec));
	bool shown = true;

	if (!x || x->retired) {
		if (x && rec->kind == NPAMP_CANCEL)
			exchange_free(conn, x);
		refuse_stray(conn, rec);
		return false;
	}

	if (rec->kind == NPAMP_CANCEL) {
		shown = in_cancel(conn, x, rec);
	} else if (rec->kind == NPAMP_ERROR && rec->error) {
		read_failure(conn, rec);
		exchange_close(conn, x);
	} else {
		shown = in_stream(conn, x, rec);
	}
	if (!shown || x->forgotten)
		return false;
	exchange_describe(conn, x);
	return true;
}

/* Takes one record from the buffer.  Returns true if conn->msg now holds it. */
bool in_next(struct npamp_conn *conn)
{
	const struct npamp_record *rec = (void *)(conn->in + conn->in_at);

	conn->in_at += NPAMP_ALIGN(rec->len);
	read_envelope(&conn->msg, rec);
	switch (rec->kind) {
	case NPAMP_REQUEST:
	case NPAMP_NOTIFY:
		in_opener(conn, rec);
		return true;
	case NPAMP_RESPONSE:
	case NPAMP_ERROR:
	case NPAMP_EVENT:
	case NPAMP_END:
	case NPAMP_CANCEL:
		return in_follower(conn, rec);
	case NPAMP_RESUME:
		replay_answer(conn, rec);
	}
	return false;
}
