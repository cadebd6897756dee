// SPDX-License-Identifier: MIT
/* Records from the kernel, as messages for the application. */
#include <sys/socket.h>

#include "conn.h"

#define FIRST_SIZE	(16 << 10)
#define BATCH_SIZE	(128 << 10)

/* What npamp_flush() may read ahead */
#define AHEAD_SIZE	(64 << 20)
/* The spare exchanges that an idle connection keeps */
#define IDLE_SPARES	2
/* How long it keeps the room for a large message.  Fresh pages cost more than copying into them. */
#define LINGER_NS	(100 * NS_PER_MS)

/* A kind that no record has, for one that must not be shown after all. */
#define DISCARDED	0

static void in_free(struct input *in)
{
	free(in->data);
	*in = (struct input){};
}

static __cold int in_resize(struct input *in, size_t size)
{
	in_free(in);
	in->data = malloc(size);
	in->size = in->data ? size : 0;
	return in->data ? 0 : -1;
}

/* An idle connection does not hold on to the room for its largest message. */
__noinline void npamp_trim(struct npamp_conn *conn)
{
	exchange_skip_silent(conn);
	conn->trim_at = 0;
	if (conn->in.size > FIRST_SIZE && conn->in.at == conn->in.len)
		in_free(&conn->in);
	if (TAILQ_EMPTY(&conn->queue))
		arena_trim(conn, FIRST_SIZE);
	exchange_free_spares(conn, IDLE_SPARES);
}

/* No exchange is open, and nothing has come. */
__noinline void in_rest(struct npamp_conn *conn)
{
	if (conn->in.size > BATCH_SIZE && conn->in.at == conn->in.len) {
		__u64 now = now_ns();

		conn->trim_at = conn->trim_at ?: now + LINGER_NS;
		if (now < conn->trim_at)
			return;
	}
	npamp_trim(conn);
}

/* Like recv().  Every earlier record has been shown. */
ssize_t in_fill(struct npamp_conn *conn, int flags)
{
	struct input *in = &conn->in;
	bool busy = in->len > in->size / 2 && in->size < BATCH_SIZE;
	ssize_t len;

	if ((!in->data || busy) && in_resize(in, in->data ? BATCH_SIZE : FIRST_SIZE))
		return -1;
	in->at = 0;
	in->len = 0;
	conn->split_end = NULL;
	while ((len = recv(conn->fd, in->data, in->size, flags)) < 0 && errno == EMSGSIZE) {
		/* A deadline may withdraw the record meanwhile. */
		len = recv(conn->fd, NULL, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
		if (len > (ssize_t)in->size && in_resize(in, NPAMP_ALIGN(len)))
			return -1;
	}
	if (len > 0) {
		in->len = NPAMP_ALIGN(len);
		conn->trim_at = 0;
	}
	return len;
}

/*
 * Reads what has arrived, and leaves the latest message valid.  Returns 1 if there may be
 * more to come, 0 at the end of the input, or an error.  The kernel takes a resume that
 * has been read to be in force, so only npamp_next() may read one: that gives -EAGAIN.
 */
int in_read_ahead(struct npamp_conn *conn)
{
	struct input *in = &conn->ahead;
	struct npamp_record next = {};
	ssize_t len = recv(conn->fd, &next, sizeof(next), MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);

	if (len <= 0)
		return len < 0 && errno == EAGAIN;
	if (next.kind == NPAMP_RESUME)
		return -EAGAIN;
	if (in->len >= AHEAD_SIZE)
		return -ENOBUFS;
	if (in->size - in->len < NPAMP_ALIGN(len)) {
		size_t size = NPAMP_ALIGN(in->len + in->len / 2 + len + BATCH_SIZE);
		char *data = realloc(in->data, size);

		if (!data)
			return -ENOMEM;
		in->data = data;
		in->size = size;
	}
	len = recv(conn->fd, in->data + in->len, in->size - in->len, MSG_DONTWAIT);
	if (len > 0)
		in->len += NPAMP_ALIGN(len);
	return 1;
}

static __s64 record_name(const struct npamp_record *rec)
{
	return rec->handle ?: rec->cookie;
}

static void discard_stream(struct input *in, const struct exchange *x)
{
	struct npamp_record *rec;

	for (size_t at = in->at; at < in->len; at += NPAMP_ALIGN(rec->len)) {
		rec = (void *)(in->data + at);
		if (record_name(rec) == exchange_name(x) &&
		    (rec->kind == NPAMP_EVENT || rec->kind == NPAMP_END))
			rec->kind = DISCARDED;
	}
}

/* After a resume, what we had read ahead comes again. */
void in_discard_stream(struct npamp_conn *conn, const struct exchange *x)
{
	discard_stream(&conn->in, x);
	discard_stream(&conn->ahead, x);
}

static void read_envelope(struct npamp_message *restrict msg,
			  const struct npamp_record *restrict rec)
{
	clear(msg, offsetof(struct npamp_message, reserved));
	msg->kind = rec->kind;
	msg->content = rec->content;
	msg->label = rec->label;
	msg->effect = rec->effect;
	if (rec->flags) {
		msg->more = rec->flags & NPAMP_F_MORE;
		msg->resumable = rec->flags & NPAMP_F_RESUMABLE;
		msg->cancelled = rec->flags & NPAMP_F_CANCEL_ACK;
	}
	msg->event_id = rec->event_id;
	msg->id = record_id(rec);
	msg->method = record_method(rec);
	msg->scope = record_scope(rec);
	msg->media = record_media(rec);
	msg->body = record_payload(rec);
}

static __cold void show_failure(struct npamp_conn *conn)
{
	conn->msg = (struct npamp_message){
		.kind = NPAMP_FAILED, .id = conn->msg.id, .failure = &conn->failure
	};
}

static __cold void read_failure(struct npamp_conn *conn, const struct exchange *x,
				const struct npamp_record *rec)
{
	struct npamp_refusal refusal = {
		.reason = rec->reason, .error = rec->error, .flags = rec->flags
	};

	exchange_explain(conn, x, &refusal, conn->msg.body);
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

static int accept_request(struct npamp_conn *conn, const struct npamp_record *rec,
			  const struct reading *reading)
{
	struct npamp_message *msg = &conn->msg;
	struct exchange *x = exchange_new(conn, rec->handle, false, &msg->id, &msg->method,
					  &msg->target, reading->state_size);

	if (!x)
		return fail_memory(&conn->failure);
	x->label = msg->effect;
	msg->duplex = exchange_has_streams(x);
	if (conn->ops->accept)
		conn->ops->accept(conn, x);
	exchange_describe(conn, x);
	return 0;
}

/* The application never sees the request, so its sender may always try again. */
static __cold void turn_away(struct npamp_conn *conn, const struct npamp_record *rec,
			     enum npamp_error error, struct npamp_span cause)
{
	struct npamp_record answer = { .kind = NPAMP_ERROR, .error = error, .handle = rec->handle };

	out_error(conn, answer,
		  error == NPAMP_E_NOT_DELIVERED ? npamp_str(NPAMP_UNSTARTED_TEXT) : cause);
}

static bool in_opener(struct npamp_conn *conn, const struct npamp_record *rec)
{
	bool request = rec->kind == NPAMP_REQUEST;
	struct reading reading = {};

	if (request && !conn->gateway && npamp_span_is(conn->msg.id, NPAMP_GATEWAY_ID)) {
		turn_away(conn, rec, NPAMP_E_METHOD_UNSUPPORTED, npamp_str("this is no gateway"));
		return false;
	}
	if (!check_message(conn, NULL, rec, &reading) &&
	    (!request || !accept_request(conn, rec, &reading)))
		return true;
	if (request)
		turn_away(conn, rec, failure_code(conn), failure_cause(conn));
	show_failure(conn);
	return true;
}

/* We have answered, and then the requester began a stream that nobody reads. */
static __cold void refuse_stray(struct npamp_conn *conn, const struct npamp_record *rec)
{
	struct outgoing cancel = { .rec = { .kind = NPAMP_CANCEL, .handle = rec->handle } };

	if (rec->handle && rec->kind == NPAMP_EVENT)
		out_send_now(conn, &cancel);
}

static __cold bool in_cancel(struct npamp_conn *conn, struct exchange *x,
			     const struct npamp_record *rec)
{
	replay_forget(conn, x);
	if (!tx_is_open(x))
		return false;
	read_failure(conn, x, rec);
	conn->msg.kind = NPAMP_CANCEL;
	exchange_close_tx(conn, x);
	return true;
}

static bool in_stream(struct npamp_conn *conn, struct exchange *x, const struct npamp_record *rec)
{
	bool cancelling = x->rx == RX_CANCELLING;
	struct npamp_message *msg = &conn->msg;

	if (cancelling && (msg->kind == NPAMP_EVENT || msg->more))
		return false;
	if (msg->kind == NPAMP_END && (cancelling || rec == conn->split_end)) {
		msg->cancelled |= cancelling;
		msg->body.len = 0;
	} else if (msg->kind == NPAMP_END && msg->body.len && x->carriage != NPAMP_CARRIAGE_HTTP) {
		/* An end that holds the last event is read twice, first as that event. */
		msg->kind = NPAMP_EVENT;
		conn->split_end = rec;
		conn->in.at = (const char *)rec - conn->in.data;
	}

	if (!cancelling)
		x->rx = RX_OPEN;
	if (check_message(conn, x, rec, &(struct reading){})) {
		exchange_abort(conn, x, failure_code(conn), failure_cause(conn));
		show_failure(conn);
		return true;
	}

	x->rx_resumable = msg->resumable && !cancelling && replay_learn_id(x, msg->id);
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

	if (!x || x->phase == PHASE_RETIRED) {
		if (x && rec->kind == NPAMP_CANCEL)
			exchange_free(conn, x);
		refuse_stray(conn, rec);
		return false;
	}

	if (rec->kind == NPAMP_CANCEL) {
		shown = in_cancel(conn, x, rec);
	} else if (rec->kind == NPAMP_ERROR && rec->error) {
		read_failure(conn, x, rec);
		exchange_close(conn, x);
	} else {
		shown = in_stream(conn, x, rec);
	}
	if (!shown || exchange_is_reported(x))
		return false;
	exchange_describe(conn, x);
	return true;
}

/* Takes one record from the buffer.  Returns true if conn->msg now holds it. */
bool in_next(struct npamp_conn *conn)
{
	const struct npamp_record *rec;

	if (conn->in.at == conn->in.len) {
		in_free(&conn->in);
		conn->in = conn->ahead;
		conn->ahead = (struct input){};
		conn->split_end = NULL;
	}
	rec = (void *)(conn->in.data + conn->in.at);
	conn->in.at += NPAMP_ALIGN(rec->len);
	read_envelope(&conn->msg, rec);
	switch (rec->kind) {
	case NPAMP_REQUEST:
	case NPAMP_NOTIFY:
		return in_opener(conn, rec);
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
