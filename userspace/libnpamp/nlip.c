// SPDX-License-Identifier: MIT
/* NLIP: HTTP carriage with defaults of its own, or a session.  Its messages are never read. */
#include "conn.h"
#include "http.h"

#define METHOD	"POST"
#define TARGET	"/nlip"

/**
 * struct nlip_state - of a connection
 * @reader: http.c expects it first
 * @templates: of the usual request and response, each in JSON and in CBOR
 */
struct nlip_state {
	struct http_reader reader;
	struct http_template templates[2][2];
};

static const struct npamp_field types[] = {
	{ LITERAL("content-type"), LITERAL("application/json"), false },
	{ LITERAL("content-type"), LITERAL("application/cbor"), false },
};

#define TYPED(type) \
	{ .method = LITERAL(METHOD), .target = LITERAL(TARGET), .headers = type, .header_count = 1 }

static const struct npamp_http untyped = { .target = LITERAL(TARGET) },
	typed[] = { TYPED(&types[0]), TYPED(&types[1]) };

/* Whether @msg is a request or a whole response, with a body and every default. */
static bool is_usual(struct npamp_conn *conn, const struct exchange *x,
		     const struct npamp_message *msg)
{
	size_t size = sizeof(struct http_template) + msg->body.len;

	if (msg->http || msg->more || !msg->body.len)
		return false;
	if (!x)
		return usual_kind(x, msg) == NPAMP_REQUEST;
	return usual_kind(x, msg) == NPAMP_RESPONSE && size <= http_payload_limit(conn, size);
}

/* It sends what http_ops would, but writes the object once for the connection. */
static __s64 send_usual(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			struct npamp_failure *why)
{
	struct npamp_message *msg = &out->msg;
	bool cbor = msg->content == NPAMP_CONTENT_CBOR;
	struct http_template *template = &((struct nlip_state *)conn->state)->templates[!x][cbor];

	msg->kind = x ? NPAMP_RESPONSE : NPAMP_REQUEST;
	msg->content = NPAMP_CONTENT_DEFAULT;
	msg->method = npamp_str(x ? NULL : METHOD " " TARGET);
	msg->label = msg->label ?: conn->mapping->body_floor;
	if (!template->len)
		http_template_init(template, msg->kind, &typed[cbor]);
	out->before = http_template_fill(template, msg->body.len);
	return send_message(conn, x, out, why);
}

static __noinline __s64 send_with_defaults(struct npamp_conn *conn, struct exchange *x,
					   struct outgoing *out, struct npamp_failure *why)
{
	struct npamp_message *msg = &out->msg;
	struct npamp_http targeted;

	if (!msg->http && !msg->body.len && !msg->more) {
		msg->http = &untyped;
	} else if (!msg->http) {
		msg->http = &typed[msg->content == NPAMP_CONTENT_CBOR];
	} else if (!x && !msg->http->target.len) {
		targeted = *msg->http;
		targeted.target = untyped.target;
		msg->http = &targeted;
	}
	return http_ops.send(conn, x, out, why);
}

static __flatten __s64 nlip_send(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
				 struct npamp_failure *why)
{
	if (x ? x->session : out->msg.session)
		return bare_send(conn, x, out, why);
	if (is_usual(conn, x, &out->msg))
		return send_usual(conn, x, out, why);
	return send_with_defaults(conn, x, out, why);
}

static int nlip_read(struct npamp_conn *conn, struct exchange *x, struct reading *reading)
{
	bool session = x ? x->session : !conn->msg.method.len;

	return session ? 0 : http_ops.read(conn, x, reading);
}

const struct mapping_ops nlip_ops = {
	.state_size = sizeof(struct nlip_state),
	.send = nlip_send,
	.read = nlip_read,
	.destroy = http_destroy,
};
