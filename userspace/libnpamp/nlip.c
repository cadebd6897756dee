// SPDX-License-Identifier: MIT
/* NLIP: HTTP carriage with defaults of its own, or a session.  Its messages are never read. */
#include "conn.h"
#include "http.h"

static const struct npamp_field types[] = {
	{ LITERAL("content-type"), LITERAL("application/json"), false },
	{ LITERAL("content-type"), LITERAL("application/cbor"), false },
};

static const struct npamp_http untyped = { .target = LITERAL("/nlip") },
	json = { .target = LITERAL("/nlip"), .headers = &types[0], .header_count = 1 },
	cbor = { .target = LITERAL("/nlip"), .headers = &types[1], .header_count = 1 };

static __s64 nlip_send(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
		       struct npamp_failure *why)
{
	struct npamp_message *msg = &out->msg;
	struct npamp_http targeted;

	if (x ? x->session : msg->session)
		return bare_send(conn, x, out, why);

	if (!msg->http && !msg->body.len && !msg->more) {
		msg->http = &untyped;
	} else if (!msg->http) {
		msg->http = msg->content == NPAMP_CONTENT_CBOR ? &cbor : &json;
	} else if (!x && !msg->http->target.len) {
		targeted = *msg->http;
		targeted.target = untyped.target;
		msg->http = &targeted;
	}
	return http_ops.send(conn, x, out, why);
}

static int nlip_read(struct npamp_conn *conn, struct exchange *x, struct reading *reading)
{
	bool session = x ? x->session : !conn->msg.method.len;

	return session ? 0 : http_ops.read(conn, x, reading);
}

const struct mapping_ops nlip_ops = {
	.state_size = sizeof(struct http_reader),
	.send = nlip_send,
	.read = nlip_read,
	.destroy = http_destroy,
};
