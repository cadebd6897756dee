// SPDX-License-Identifier: MIT
/* What MCP adds to JSON-RPC's exchanges: labels, by section 6 of its mapping, and cancels. */
#include "conn.h"
#include "mcp.h"

/**
 * struct mcp_state - of a connection
 * @received: what conn->msg.jsonrpc points to; jsonrpc.c expects it first
 * @listed: the tools in the other end's latest list, for when it has no catalog here
 */
struct mcp_state {
	struct npamp_jsonrpc received;
	struct npamp_catalog *listed;
};

/* Also sets the target.  0 for a method that MCP does not know, and for tools/call. */
static enum npamp_effect floor_of(const struct npamp_conn *conn, struct npamp_message *msg)
{
	const struct npamp_jsonrpc *rpc = msg->jsonrpc;
	const struct npamp_operation *op =
		npamp_operation_find(conn->mapping, rpc->method.ptr, rpc->method.len);

	msg->target = rpc->tool;
	msg->target_kind = rpc->tool.len ? NPAMP_TARGET_ACTION : 0;
	return op ? op->floor : NPAMP_EFFECT_NONE;
}

static enum npamp_effect tool_effect(struct npamp_conn *conn, struct outgoing *out)
{
	static const char unknown[] =
		"a tool that has not been listed counts as destructive; send tools/list first";
	const struct mcp_state *state = conn->state;
	enum npamp_effect effect = peer_effect(conn, out, unknown);
	enum npamp_effect listed = npamp_catalog_effect(state->listed, NPAMP_TARGET_ACTION,
							out->msg.target);

	if (out->advice != unknown || !listed)
		return effect;
	out->advice = NULL;
	return listed;
}

/* A server need not answer a cancelled request, so its exchange is given up. */
static void give_up(struct npamp_conn *conn, struct npamp_span id)
{
	struct exchange *x = jsonrpc_find(conn, true, id);

	if (!x)
		return;
	/* The notification goes first, since it has the reason. */
	out_flush(conn);
	npamp_cancel(conn, exchange_name(x));
}

static __s64 send_parsed(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			 struct npamp_failure *why)
{
	struct npamp_message *msg = &out->msg;
	struct reading reading = { .floor = floor_of(conn, msg) };
	__s64 result = 0;

	if (msg->label)
		result = check_label(msg, msg->label, &reading, why);
	else if (!msg->unlabelled)
		msg->label = msg->target.len ? tool_effect(conn, out) : reading.floor;
	result = result ?: jsonrpc_send_parsed(conn, x, out, why);
	if (!result && msg->jsonrpc->cancels.len)
		give_up(conn, msg->jsonrpc->cancels);
	return result;
}

static __s64 mcp_send(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
		      struct npamp_failure *why)
{
	return jsonrpc_send_with(conn, x, out, send_parsed, why);
}

/* A tool that is not noted here counts as destructive, so a failure is safe to ignore. */
static void note_tools(struct mcp_state *state, const struct jsonrpc_request *request)
{
	if (!request->continues || !state->listed) {
		npamp_catalog_free(state->listed);
		state->listed = npamp_catalog_new();
	}
	if (state->listed)
		npamp_catalog_add_tools(state->listed, &state->received, NULL);
}

static void read_response(struct npamp_conn *conn, const struct exchange *x)
{
	struct mcp_state *state = conn->state;
	yyjson_val *result = yyjson_obj_get(state->received.root, "result");

	if (npamp_span_is(x->method, "tools/list"))
		note_tools(state, x->state);
	else if (npamp_span_is(x->method, "tools/call"))
		conn->msg.failed = yyjson_is_true(yyjson_obj_get(result, "isError"));
}

static void end_cancelled(struct npamp_conn *conn, struct npamp_span id)
{
	static const struct npamp_refusal cancelled = {
		.reason = NPAMP_R_CANCELLED, .flags = NPAMP_F_CANCEL_ACK
	};
	struct exchange *x = jsonrpc_find(conn, false, id);

	if (!x)
		return;
	exchange_abort(conn, x, NPAMP_E_NOT_DELIVERED, npamp_str("its sender has cancelled it"));
	exchange_notify(conn, x, NPAMP_CANCEL, cancelled);
}

static int mcp_read_message(struct npamp_conn *conn, struct exchange *x, struct reading *reading)
{
	struct npamp_message *msg = &conn->msg;
	int err = jsonrpc_read(conn, x, reading);

	if (!err && msg->kind == NPAMP_RESPONSE)
		read_response(conn, x);
	if (err || x)
		return err;
	reading->floor = floor_of(conn, msg) ?:
			 npamp_catalog_effect(conn->catalog, msg->target_kind, msg->target);
	/* A tool that the service's own catalog lacks could be anything. */
	reading->unlisted = msg->target.len && !reading->floor && conn->catalog;
	if (reading->unlisted)
		reading->floor = NPAMP_EFFECT_DESTRUCTIVE;
	if (msg->jsonrpc->cancels.len)
		end_cancelled(conn, msg->jsonrpc->cancels);
	return 0;
}

static void mcp_destroy(struct npamp_conn *conn)
{
	npamp_catalog_free(((struct mcp_state *)conn->state)->listed);
}

const struct mapping_ops mcp_ops = {
	.state_size = sizeof(struct mcp_state),
	.dialect = &mcp_dialect,
	.send = mcp_send,
	.read = mcp_read_message,
	.accept = jsonrpc_accept,
	.forget = jsonrpc_forget,
	.release = jsonrpc_release,
	.destroy = mcp_destroy,
	.is_answer = jsonrpc_is_answer,
};
