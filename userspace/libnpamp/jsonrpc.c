// SPDX-License-Identifier: MIT
/* JSON-RPC messages on exchanges: the carriage class, sections 4 to 8. */
#include <stdio.h>

#include "conn.h"
#include "jsonrpc.h"

static __u64 id_hash(const struct npamp_conn *conn, bool requester, struct npamp_span id)
{
	return index_hash(&conn->keys, requester, id);
}

struct exchange *jsonrpc_find(const struct npamp_conn *conn, bool requester, struct npamp_span id)
{
	__u64 hash = id_hash(conn, requester, id);
	struct entry *entry = NULL;

	while ((entry = index_next(&conn->keys, hash, entry))) {
		struct exchange *x = entry->owner;
		const struct jsonrpc_request *request = x->state;

		if (x->requester == requester && span_equal(request->id, id) &&
		    (requester ? x->rx == RX_OPEN : tx_is_writable(x)))
			return x;
	}
	return NULL;
}

static size_t request_size(const struct npamp_jsonrpc *rpc)
{
	return sizeof(struct jsonrpc_request) + rpc->id.len;
}

static void remember(struct npamp_conn *conn, struct exchange *x, const struct npamp_jsonrpc *rpc)
{
	struct jsonrpc_request *request = x->state;
	char *room = (char *)(request + 1);

	*request = (struct jsonrpc_request){
		.id = span_keep(&room, rpc->id),
		.continues = yyjson_obj_get(yyjson_obj_get(rpc->root, "params"), "cursor"),
	};
	index_add(&conn->keys, &request->by_id, id_hash(conn, x->requester, rpc->id), x);
}

void jsonrpc_accept(struct npamp_conn *conn, struct exchange *x)
{
	remember(conn, x, conn->msg.jsonrpc);
}

void jsonrpc_forget(struct npamp_conn *conn, struct exchange *x)
{
	index_remove(&conn->keys, &((struct jsonrpc_request *)x->state)->by_id);
}

static bool is_reply(const struct npamp_jsonrpc *rpc)
{
	return rpc->kind == NPAMP_RESPONSE || rpc->kind == NPAMP_ERROR;
}

static bool is_null(struct npamp_span id)
{
	return npamp_span_is(id, "null");
}

static int check_reply(const struct exchange *x, const struct npamp_jsonrpc *rpc,
		       struct npamp_failure *why)
{
	const struct jsonrpc_request *request = x->state;

	if (span_equal(rpc->id, request->id) || (rpc->kind == NPAMP_ERROR && is_null(rpc->id)))
		return 0;
	return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED, "the reply's id is not its request's");
}

/*
 * Whether @rpc is what @msg's envelope says.  @x is the exchange of a reply.  A program
 * answers by the id alone, so a second request could take the answer to the first.
 */
static int check_envelope(const struct npamp_conn *conn, const struct exchange *x, bool sending,
			  const struct npamp_message *msg, const struct npamp_jsonrpc *rpc,
			  struct npamp_failure *why)
{
	static const char *const kinds[] = {
		[NPAMP_REQUEST] = "a request", [NPAMP_RESPONSE] = "a response",
		[NPAMP_NOTIFY] = "a notification", [NPAMP_ERROR] = "an error",
	};

	if (msg->kind != rpc->kind || is_reply(rpc) != !!x)
		return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message is %s, but it was sent as another kind",
			       kinds[rpc->kind]);
	if (x)
		return check_reply(x, rpc, why);
	if (!span_equal(msg->method, rpc->method))
		return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the method \"%.*s\" is not the message's own, \"%.*s\"",
			       (int)msg->method.len, msg->method.ptr, (int)rpc->method.len,
			       rpc->method.ptr);
	if (rpc->id.len && !is_null(rpc->id) && jsonrpc_find(conn, sending, rpc->id))
		return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED,
			       "a request with this id is still open");
	return 0;
}

static enum npamp_class class_of(const struct npamp_conn *conn)
{
	return conn->mapping - npamp_mappings;
}

__s64 jsonrpc_send_parsed(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			  struct npamp_failure *why)
{
	struct npamp_message *msg = &out->msg;
	const struct npamp_jsonrpc *rpc = msg->jsonrpc;
	__s64 result;

	if (!x && is_reply(rpc))
		x = jsonrpc_find(conn, false, rpc->id);
	if (!x && is_reply(rpc))
		return fail_reason(why, NPAMP_R_NO_EXCHANGE, 0);
	msg->kind = msg->kind ?: rpc->kind;
	msg->method = msg->method.len && !x ? msg->method : rpc->method;
	/* Section 8.2.  The kernel gives a request with any other id a token of its own. */
	if (!msg->id.len && rpc->id.len <= UINT8_MAX && !is_null(rpc->id))
		msg->id = rpc->id;
	out->state_size = request_size(rpc);

	result = check_envelope(conn, x, true, msg, rpc, why) ?: send_message(conn, x, out, why);
	if (result > 0 && !x)
		remember(conn, exchange_find(conn, result), rpc);
	return result;
}

static __s64 parse_and_send(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			    jsonrpc_sender_t *sender, struct npamp_failure *why)
{
	struct npamp_jsonrpc rpc;
	__s64 result;

	if (out->msg.body.len > NPAMP_MAX_FRAME)
		return fail_reason(why, NPAMP_R_TOO_LARGE, NPAMP_E_NOT_DELIVERED);
	out->msg.jsonrpc = &rpc;
	result = npamp_jsonrpc_parse(&rpc, out->msg.body, class_of(conn), why) ?:
		 sender(conn, x, out, why);
	npamp_jsonrpc_release(&rpc);
	out->msg.jsonrpc = NULL;
	return result;
}

static __s64 compose_and_send(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			      jsonrpc_sender_t *sender, struct npamp_failure *why)
{
	struct npamp_message *msg = &out->msg;
	struct npamp_span id = {}, made;
	char own_id[32];
	__s64 result;

	if (x)
		id = ((const struct jsonrpc_request *)x->state)->id;
	else if (msg->kind != NPAMP_NOTIFY)
		id = span_of(own_id, sprintf(own_id, "\"npamp-%lld\"",
					     conn->next_cookie - FIRST_COOKIE));
	msg->body = span_skip_bom(msg->body);
	made = jsonrpc_compose(msg, id, conn->ops->dialect);
	if (!made.ptr)
		return fail_memory(why);
	msg->body = made;
	result = parse_and_send(conn, x, out, sender, why);
	free((void *)made.ptr);
	return result;
}

__s64 jsonrpc_send_with(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			jsonrpc_sender_t *sender, struct npamp_failure *why)
{
	const struct npamp_message *msg = &out->msg;
	const struct npamp_jsonrpc *rpc = msg->jsonrpc;

	/* There are no streams, so a requester sends nothing after its request. */
	if (msg->more || (x && x->requester))
		return fail_reason(why, NPAMP_R_WRONG_KIND, 0);
	if (msg->content && msg->content != NPAMP_CONTENT_JSON)
		return fail_reason(why, NPAMP_R_CONTENT_TYPE, NPAMP_E_ENVELOPE_MALFORMED);
	if (msg->compose)
		return compose_and_send(conn, x, out, sender, why);
	if (rpc && rpc->checked == class_of(conn) && rpc->body.ptr == msg->body.ptr &&
	    rpc->body.len == msg->body.len)
		return sender(conn, x, out, why);
	return parse_and_send(conn, x, out, sender, why);
}

static __s64 jsonrpc_send(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			  struct npamp_failure *why)
{
	return jsonrpc_send_with(conn, x, out, jsonrpc_send_parsed, why);
}

int jsonrpc_read(struct npamp_conn *conn, struct exchange *x, struct reading *reading)
{
	struct npamp_jsonrpc *rpc = conn->state;
	struct npamp_message *msg = &conn->msg;
	int err;

	/* It acknowledges a cancel. */
	if (msg->kind == NPAMP_END && !msg->body.len)
		return 0;
	err = npamp_jsonrpc_parse(rpc, msg->body, class_of(conn), &conn->failure) ?:
	      check_envelope(conn, x, false, msg, rpc, &conn->failure);
	msg->target = rpc->tool;
	if (err)
		return err;
	msg->jsonrpc = rpc;
	msg->asks = rpc->kind == NPAMP_REQUEST ? NPAMP_ASKS_REPLY : NPAMP_ASKS_UNKNOWN;
	msg->failed = rpc->kind == NPAMP_ERROR;
	reading->state_size = request_size(rpc);
	return 0;
}

void jsonrpc_release(struct npamp_conn *conn)
{
	npamp_jsonrpc_release(conn->state);
}

bool jsonrpc_is_answer(struct npamp_span body)
{
	struct npamp_jsonrpc rpc;
	bool whole = !npamp_jsonrpc_parse(&rpc, body, NPAMP_CLASS_JSONRPC, NULL) &&
		     rpc.kind != NPAMP_REQUEST;

	npamp_jsonrpc_release(&rpc);
	return whole;
}

static const struct jsonrpc_dialect bare_dialect = { .no_result = "null" };

const struct mapping_ops jsonrpc_ops = {
	.state_size = sizeof(struct npamp_jsonrpc),
	.dialect = &bare_dialect,
	.send = jsonrpc_send,
	.read = jsonrpc_read,
	.accept = jsonrpc_accept,
	.forget = jsonrpc_forget,
	.release = jsonrpc_release,
	.is_answer = jsonrpc_is_answer,
};
