/* SPDX-License-Identifier: MIT */
/* The response to one request on Streamable HTTP: a single message, or a stream of them. */
#ifndef GATEWAY_MCP_STREAM_H
#define GATEWAY_MCP_STREAM_H

#include "ingress.h"
#include "mcp.h"

/**
 * struct mcp_stream - a client that waits for a response
 * @entry: in its endpoint's list
 * @client: NULL once the response is over, or the client has gone
 * @origin: of a web page that may read the response; or empty
 * @session: the id of the session that the response opens; or NULL
 * @unsent: the client's message, while it waits for room on the association
 * @id: of the request that it answers; empty for a GET
 * @token: the progressToken of that request, as JSON; or empty
 * @written_at: when it was last written to, or asked for
 * @begun: it is a stream of events, whose head has been written
 * @answered: it has had its reply or its refusal
 * @stateless: the request has no session, and so an error has a status of its own
 * @logs: that request asks for log messages
 * @listens: it is a subscriptions/listen
 * @discovers: it is a server/discover
 */
struct mcp_stream {
	TAILQ_ENTRY(mcp_stream) entry;
	struct client *client;
	struct npamp_span origin;
	const char *session;
	struct npamp_span unsent, id, token;
	__u64 written_at;
	bool begun, answered, stateless, logs, listens, discovers;
};

/* @rpc is the message in the request, or NULL. */
struct mcp_stream *mcp_stream_new(struct client *client, const struct npamp_http *http,
				  const struct npamp_jsonrpc *rpc);
void mcp_stream_free(struct mcp_stream *stream);
/* A progressToken, as JSON for free(); empty if @token is NULL. */
struct npamp_span mcp_token(yyjson_val *token);

/* The whole response, if none has begun.  @body is a message, or empty. */
void mcp_stream_respond(struct mcp_stream *stream, unsigned int status, struct npamp_span body);
/* The same with an error that the gateway has made, which it frees. */
void mcp_stream_refuse(struct mcp_stream *stream, unsigned int status, struct npamp_jsonrpc error);
/* Ends the response, of either kind, with the reply to its request. */
void mcp_stream_reply(struct mcp_stream *stream, const struct npamp_jsonrpc *reply);

void mcp_add_event(struct buffer *events, struct npamp_span message);
/* Each of these begins a stream if need be. */
void mcp_stream_write(struct mcp_stream *stream, struct npamp_span events);
void mcp_stream_put(struct mcp_stream *stream, struct npamp_span message);
void mcp_stream_end(struct mcp_stream *stream);

#endif
