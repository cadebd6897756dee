// SPDX-License-Identifier: MIT
#include "mcp_server.h"

struct mcp_tools mcp_server_tools;

struct mcp_server *mcp_server_open(const struct mcp_server *start, const char *caller,
				   struct npamp_failure *why)
{
	return settings.command ? mcp_process_open(start, why) : mcp_fetch_open(start, caller);
}

void mcp_server_send_own(struct mcp_server *server, struct npamp_jsonrpc rpc)
{
	server->transport->send(server, &rpc, NPAMP_EFFECT_READ_ONLY);
	mcp_unmake(&rpc);
}

/* It is not JSON, but it was meant for a message, and so may have been an answer. */
static bool is_broken_message(const struct npamp_jsonrpc *rpc)
{
	static const struct npamp_span key = LITERAL("\"jsonrpc\"");

	return !rpc->root && rpc->body.len && *rpc->body.ptr == '{' &&
	       memmem(rpc->body.ptr, rpc->body.len, key.ptr, key.len);
}

bool mcp_server_parse(struct mcp_server *server, struct npamp_jsonrpc *rpc, struct npamp_span text,
		      struct npamp_span id)
{
	struct npamp_failure why, loss;

	if (!mcp_parse(rpc, text, &why))
		return true;
	/* Servers print banners and logs among their messages. */
	service_complain("the server wrote what is not a message: %.*s",
			 (int)span_clip(text, 200).len, text.ptr);
	loss = mcp_loss("the server's answer is malformed: %s", why.text);
	if (rpc->kind == NPAMP_REQUEST)
		mcp_server_send_own(server, mcp_make_refusal(rpc, &why));
	else if (mcp_is_reply(rpc) && rpc->id.len)
		server->owner->lose(server->task, rpc->id, &loss);
	else if (is_broken_message(rpc))
		server->owner->lose(server->task, id, &loss);
	return false;
}
