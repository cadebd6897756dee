/* SPDX-License-Identifier: MIT */
/*
 * An association of ingress on Streamable HTTP, which outlives HTTP's connections.  It is
 * one session of revision 2025-11-25, or it is shared by requests that have no session.
 */
#ifndef GATEWAY_MCP_ENDPOINT_H
#define GATEWAY_MCP_ENDPOINT_H

#include "mcp_stream.h"

struct mcp_endpoint;

/* The session of that id, or NULL. */
struct mcp_endpoint *mcp_endpoint_find(struct npamp_span id);
/*
 * For a stateless @stream, an endpoint that can tell its messages from all others there.
 * For any other, a new session, which @stream opens.  NULL if there are too many.
 */
struct mcp_endpoint *mcp_endpoint_for(struct mcp_stream *stream);
/* Takes over @stream, and sends @rpc.  With @rpc NULL, the stream is that of a GET. */
void mcp_endpoint_take(struct mcp_endpoint *endpoint, struct mcp_stream *stream,
		       const struct npamp_jsonrpc *rpc);
/* Fails the request that a malformed reply was meant for, if @rpc is one. */
void mcp_endpoint_drop(struct mcp_endpoint *endpoint, const struct npamp_jsonrpc *rpc,
		       const struct npamp_failure *why);
void mcp_endpoint_delete(struct mcp_endpoint *endpoint);

#endif
