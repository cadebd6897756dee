/* SPDX-License-Identifier: MIT */
/*
 * What all of the gateway's MCP files use.  The way of a client's message:
 *
 *   mcp_stdio.c, or mcp_request.c and mcp_endpoint.c, the client's transport
 *   mcp_session.c, ingress
 *   mcp_relay.c, at both ends of the association
 *   mcp_egress.c
 *   mcp_process.c or mcp_fetch.c, the server's transport
 */
#ifndef GATEWAY_MCP_H
#define GATEWAY_MCP_H

#include "gateway.h"
#include "libnpamp/json.h"

/* The last revision with a handshake and sessions, and the first without. */
#define MCP_SESSION_REVISION	"2025-11-25"
#define MCP_STATELESS_REVISION	"2026-07-28"
#define MCP_META(name)		"io.modelcontextprotocol/" name
/* Each message that the gateway writes begins so. */
#define MCP_START		"{\"jsonrpc\":\"2.0\","

enum {
	MCP_PARSE_ERROR = -32700,
	MCP_INVALID_REQUEST = -32600,
	MCP_METHOD_NOT_FOUND = -32601,
	MCP_INVALID_PARAMS = -32602,
	MCP_HEADER_MISMATCH = -32020,
	MCP_MISSING_CAPABILITY = -32021,
	MCP_UNSUPPORTED_VERSION = -32022,
	/* The gateway's own, outside the range that JSON-RPC reserves. */
	MCP_REFUSED = -31000,
};

/* For tsearch(), on structures that begin with the span that is their key. */
int span_order(const void *a, const void *b);
void *span_tree_find(void *const *tree, struct npamp_span key);
/* Both are for free(). */
struct npamp_span span_copy(struct npamp_span span);
__printf(1, 2) struct npamp_span span_format(const char *format, ...);

static inline void span_free(struct npamp_span span)
{
	free((void *)span.ptr);
}

/* Like npamp_jsonrpc_parse(), but a byte order mark is taken for part of the transport. */
int mcp_parse(struct npamp_jsonrpc *rpc, struct npamp_span text, struct npamp_failure *why);
/* For a message that the gateway has made.  mcp_unmake() releases it and frees @text. */
struct npamp_jsonrpc mcp_make(struct npamp_span text);
void mcp_unmake(struct npamp_jsonrpc *rpc);
/* The JSON-RPC error that tells the sender of the request @id about @why. */
struct npamp_jsonrpc mcp_make_error(struct npamp_span id, int code,
				    const struct npamp_failure *why);
/* The same for @input, which may have failed to parse. */
struct npamp_jsonrpc mcp_make_refusal(const struct npamp_jsonrpc *input,
				      const struct npamp_failure *why);
struct npamp_jsonrpc mcp_make_cancel(struct npamp_span id);

/* A request that the gateway turns away, and so has caused no work. */
__printf(2, 3) struct npamp_failure mcp_refusal(enum npamp_reason reason, const char *format, ...);
/* A request that may have been acted on, and will not be answered. */
__printf(1, 2) struct npamp_failure mcp_loss(const char *format, ...);

static inline bool mcp_is(const struct npamp_jsonrpc *rpc, const char *method)
{
	return npamp_span_is(rpc->method, method);
}

static inline bool mcp_is_reply(const struct npamp_jsonrpc *rpc)
{
	return rpc->kind == NPAMP_RESPONSE || rpc->kind == NPAMP_ERROR;
}

/* A member of params, of params._meta, or of the result; or NULL. */
struct yyjson_val *mcp_param(const struct npamp_jsonrpc *rpc, const char *key);
struct yyjson_val *mcp_meta(const struct npamp_jsonrpc *rpc, const char *key);
struct yyjson_val *mcp_result(const struct npamp_jsonrpc *rpc, const char *key);
/* The revision that a request without a session declares; otherwise empty. */
struct npamp_span mcp_revision(const struct npamp_jsonrpc *rpc);
/* The message of an error, for a "%.160s". */
const char *mcp_error_text(const struct npamp_jsonrpc *rpc);
/* Writes 128 random bits in hexadecimal. */
#define MCP_SECRET_SIZE	33
void mcp_make_secret(char secret[MCP_SECRET_SIZE]);

/*
 * Appends a checked message with a space for each CR and LF.  In valid JSON those
 * are white space, but a program that reads lines would find a message between them.
 */
void mcp_add_unbroken(struct buffer *to, struct npamp_span message);

struct client;

/* mcp_stdio.c and mcp_request.c: the two kinds of ingress */
void mcp_stdio_start(void);
void mcp_request(struct client *client, struct npamp_http *http, struct npamp_span body);

/* mcp_egress.c.  Before egress listens, this makes the catalog from the server's tools. */
void mcp_egress_load(void);
/* After that, this tells the operator which of them are not as they were pinned. */
void mcp_egress_report(void);
void mcp_egress_serve(struct npamp_conn *conn, const char *name);

#endif
