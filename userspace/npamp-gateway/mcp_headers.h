/* SPDX-License-Identifier: MIT */
/*
 * The header fields in which revision 2026-07-28 repeats parts of a request.  None
 * crosses an association: ingress compares them with the body, and egress makes them anew.
 */
#ifndef GATEWAY_MCP_HEADERS_H
#define GATEWAY_MCP_HEADERS_H

#include "mcp_tools.h"

#define MCP_VERSION_HEADER	"mcp-protocol-version"
#define MCP_SESSION_HEADER	"mcp-session-id"

/* Appends a field, in Base64 if HTTP could not hold @value as it is. */
void mcp_add_header(struct buffer *to, const char *prefix, const char *name,
		    struct npamp_span value);
/* Appends the fields for @request.  @tool is the one that it calls, or NULL. */
void mcp_add_headers(struct buffer *to, const struct npamp_jsonrpc *request,
		     const struct mcp_tool *tool);
/* The name of a field that is missing, repeated or not as in @request; or NULL. */
const char *mcp_wrong_header(const struct npamp_http *http, const struct npamp_jsonrpc *request);

#endif
