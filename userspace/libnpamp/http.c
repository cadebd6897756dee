// SPDX-License-Identifier: MIT
/* HTTP carriage: CC-HTTP's requests, and its responses in one frame or as a stream. */
#include <sys/socket.h>

#include "conn.h"
#include "http.h"

/* With this much room for the frame around it, a payload always fits. */
#define FRAME_HEADROOM	1024
/* The least that max_frame can be, less that room. */
#define SURE_PAYLOAD	(4096 - FRAME_HEADROOM)
/* A larger piece of a stream would only delay the other exchanges. */
#define LONGEST_PIECE	(1024 << 10)

/* Sends out->msg, with an object of its kind around its body. */
static __s64 send_object(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			 struct npamp_failure *why)
{
	struct http_writer object;
	__s64 result;

	if (http_write(&object, x ? out->msg.kind : NPAMP_REQUEST, out->msg.http,
		       out->msg.body.len))
		return fail_memory(why);
	out->before = object.before;
	out->after = object.after;
	result = send_message(conn, x, out, why);
	http_writer_release(&object);
	return result;
}

/*
 * A key that does not fit is left out, and the kernel judges the object.  Where no
 * key would mean a session, it is cut instead.
 */
static struct npamp_span routing_key(const struct npamp_conn *conn, char key[UINT8_MAX],
				     const struct npamp_http *http)
{
	char *to;

	if (http->method.len + 1 + http->target.len > UINT8_MAX && !conn->mapping->session_method)
		return span_of(NULL, 0);
	to = span_put(key, span_clip(http->method, UINT8_MAX - 1));
	*to++ = ' ';
	return span_of(key, span_put(to, span_clip(http->target, key + UINT8_MAX - to)) - key);
}

/* CC-HTTP, section 8.1 */
static enum npamp_effect effect_of(const struct npamp_mapping *mapping,
				   const struct npamp_message *msg)
{
	const struct npamp_operation *op;

	if (msg->body.len && mapping->body_floor)
		return mapping->body_floor;
	op = npamp_operation_find(mapping, msg->http->method.ptr, msg->http->method.len);
	return op ? op->floor : mapping->unknown_floor;
}

static __s64 send_request(struct npamp_conn *conn, struct outgoing *out,
			  struct npamp_failure *why)
{
	struct npamp_message *msg = &out->msg;
	struct npamp_http http = *msg->http;
	char key[UINT8_MAX];

	if (!http.method.len)
		http.method = npamp_str("POST");
	if (!http.target.len)
		http.target = npamp_str("/");
	msg->http = &http;
	msg->method = routing_key(conn, key, &http);
	msg->label = msg->label ?: effect_of(conn->mapping, msg);
	return send_object(conn, NULL, out, why);
}

static __noinline void ask_frame_limit(struct npamp_conn *conn)
{
	socklen_t len = sizeof(conn->frame_limit);

	conn->frame_limit = NPAMP_MAX_FRAME;
	getsockopt(conn->fd, SOL_NPAMP, NPAMP_FRAME_LIMIT, &conn->frame_limit, &len);
}

/* The operator may change max_frame at any time, so the kernel is asked for each batch. */
size_t http_payload_limit(struct npamp_conn *conn, size_t wanted)
{
	if (wanted <= SURE_PAYLOAD)
		return SURE_PAYLOAD;
	if (!conn->frame_limit || TAILQ_EMPTY(&conn->queue))
		ask_frame_limit(conn);
	return conn->frame_limit - FRAME_HEADROOM;
}

static __s64 send_part(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
		       int kind, struct npamp_span body, struct npamp_failure *why)
{
	out->msg.kind = kind;
	out->msg.more = kind == NPAMP_RESPONSE;
	out->msg.body = body;
	return send_object(conn, x, out, why);
}

/* Any part of a streamed response: the head, pieces of the body, the end. */
static __s64 send_stream(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			 size_t piece_size, struct npamp_failure *why)
{
	bool ends = out->msg.kind != NPAMP_EVENT && !out->msg.more;
	struct npamp_span rest = out->msg.body, none = {};
	__s64 result = check_following(x, &out->msg, why);

	if (result)
		return result;
	if (out->msg.kind == NPAMP_RESPONSE)
		result = send_part(conn, x, out, NPAMP_RESPONSE, none, why);
	while (result >= 0 && rest.len) {
		struct npamp_span piece = span_clip(rest, piece_size);

		result = send_part(conn, x, out, NPAMP_EVENT, piece, why);
		rest = span_of(rest.ptr + piece.len, rest.len - piece.len);
	}
	if (result >= 0 && ends)
		result = send_part(conn, x, out, NPAMP_END, none, why);
	if (result >= 0)
		return exchange_name(x);

	/* Part of the message may have gone, so the rest cannot be sent again. */
	if (tx_is_open(x))
		exchange_abort(conn, x, NPAMP_E_NOT_DELIVERED, npamp_str("the response was cut"));
	return result;
}

static __s64 http_send(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
		       struct npamp_failure *why)
{
	static const struct npamp_http defaults;
	struct npamp_message *msg = &out->msg;
	size_t size, limit;

	msg->kind = usual_kind(x, msg);
	msg->more &= !msg->compose || msg->kind == NPAMP_RESPONSE;
	msg->http = msg->http ?: &defaults;
	/* The record's content type is the object's; a header has the body's. */
	msg->content = NPAMP_CONTENT_DEFAULT;
	if (!RESERVED_IS_ZERO(msg->http))
		return fail_too_old(why);
	if (!x)
		return send_request(conn, out, why);

	msg->method.len = 0;
	size = msg->body.len + http_size_bound(msg->http);
	limit = http_payload_limit(conn, size);
	if (msg->kind == NPAMP_RESPONSE && !msg->more && !msg->http->trailer_count && size <= limit)
		return send_object(conn, x, out, why);
	return send_stream(conn, x, out, limit < LONGEST_PIECE ? limit : LONGEST_PIECE, why);
}

static __flatten int http_read_message(struct npamp_conn *conn, struct exchange *x,
				       struct reading *reading)
{
	struct npamp_message *msg = &conn->msg;
	int err = http_read(conn->state, msg, &conn->failure);
	const char *query;

	if (err || x)
		return err;
	msg->asks = NPAMP_ASKS_REPLY;
	msg->target = msg->http->target;
	query = msg->target.len ? memchr(msg->target.ptr, '?', msg->target.len) : NULL;
	if (query)
		msg->target.len = query - msg->target.ptr;
	return 0;
}

void http_destroy(struct npamp_conn *conn)
{
	free(((struct http_reader *)conn->state)->fields);
}

const struct mapping_ops http_ops = {
	.state_size = sizeof(struct http_reader),
	.send = http_send,
	.read = http_read_message,
	.destroy = http_destroy,
};
