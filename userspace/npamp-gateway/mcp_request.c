// SPDX-License-Identifier: MIT
/* Ingress on Streamable HTTP: what a request asks for, in either revision. */
#include "fields.h"
#include "mcp_endpoint.h"
#include "mcp_headers.h"

#define PATH	"/mcp"

static void refuse(struct mcp_stream *stream, unsigned int status, int code, const char *text)
{
	struct npamp_failure why = mcp_refusal(0, "%s", text);

	mcp_stream_refuse(stream, status, mcp_make_error(stream->id, code, &why));
}

static struct mcp_endpoint *find_session(struct mcp_stream *stream, const struct npamp_http *http)
{
	struct mcp_endpoint *endpoint =
		mcp_endpoint_find(trim(header_value(http, MCP_SESSION_HEADER)));

	if (!endpoint)
		refuse(stream, 404, MCP_REFUSED, "there is no such session; begin with initialize");
	return endpoint;
}

/* Revisions are dates, so the later is the greater text. */
static bool is_stateless(const struct npamp_http *http, const struct npamp_jsonrpc *rpc)
{
	struct npamp_span version = header_value(http, MCP_VERSION_HEADER);
	struct npamp_span first = LITERAL(MCP_STATELESS_REVISION);

	return mcp_revision(rpc).len || span_order(&version, &first) >= 0;
}

/* Returns false if it has answered. */
static bool check_stateless(struct mcp_stream *stream, const struct npamp_http *http,
			    const struct npamp_jsonrpc *rpc)
{
	const char *wrong = mcp_wrong_header(http, rpc);
	char text[128];

	snprintf(text, sizeof(text), "the header %s is missing, or is not as in the body",
		 wrong ?: "");
	/* The id in a cancel may be another client's, and here a client cancels by closing. */
	if (rpc->cancels.len)
		mcp_stream_respond(stream, 202, span_of(NULL, 0));
	else if (mcp_is_reply(rpc))
		refuse(stream, 400, MCP_INVALID_REQUEST, "a reply needs a session");
	else if (rpc->kind == NPAMP_NOTIFY)
		return true;
	else if (!mcp_revision(rpc).len || !mcp_meta(rpc, MCP_META("clientCapabilities")))
		refuse(stream, 400, MCP_INVALID_PARAMS,
		       "the request's _meta lacks protocolVersion or clientCapabilities");
	else if (wrong)
		refuse(stream, 400, MCP_HEADER_MISMATCH, text);
	return stream->client;
}

/* Returns NULL if it has answered. */
static struct mcp_endpoint *choose_endpoint(struct mcp_stream *stream,
					    const struct npamp_http *http,
					    const struct npamp_jsonrpc *rpc)
{
	struct mcp_endpoint *endpoint;

	if (find_header(http, MCP_SESSION_HEADER))
		return find_session(stream, http);
	stream->stateless = is_stateless(http, rpc);
	if (stream->stateless && !check_stateless(stream, http, rpc))
		return NULL;
	if (!stream->stateless && (rpc->kind != NPAMP_REQUEST || !mcp_is(rpc, "initialize"))) {
		refuse(stream, 400, MCP_REFUSED,
		       "Mcp-Session-Id is missing; begin with initialize");
		return NULL;
	}
	endpoint = mcp_endpoint_for(stream);
	if (!endpoint)
		refuse(stream, 503, MCP_REFUSED, "ingress has as many sessions as it takes");
	return endpoint;
}

/* The body is checked as UTF-8 JSON whatever its Content-Type says. */
static void take_post(struct client *client, const struct npamp_http *http, struct npamp_span body)
{
	struct npamp_failure why;
	struct npamp_jsonrpc rpc;
	bool malformed = mcp_parse(&rpc, body, &why);
	struct mcp_stream *stream = mcp_stream_new(client, http, &rpc);
	struct mcp_endpoint *endpoint = malformed ? NULL : choose_endpoint(stream, http, &rpc);

	if (endpoint) {
		mcp_endpoint_take(endpoint, stream, &rpc);
		npamp_jsonrpc_release(&rpc);
		return;
	}
	if (malformed) {
		endpoint = mcp_endpoint_find(trim(header_value(http, MCP_SESSION_HEADER)));
		if (endpoint)
			mcp_endpoint_drop(endpoint, &rpc, &why);
		mcp_stream_refuse(stream, 400, mcp_make_refusal(&rpc, &why));
	}
	mcp_stream_free(stream);
	npamp_jsonrpc_release(&rpc);
}

static void take_other(struct client *client, const struct npamp_http *http)
{
	struct mcp_stream *stream = mcp_stream_new(client, http, NULL);
	bool gets = npamp_span_is(http->method, "GET");
	struct mcp_endpoint *endpoint = NULL;

	if (npamp_span_is(http->method, "OPTIONS"))
		mcp_stream_respond(stream, 204, span_of(NULL, 0));
	else if ((gets || npamp_span_is(http->method, "DELETE")) &&
		 find_header(http, MCP_SESSION_HEADER))
		endpoint = find_session(stream, http);
	else
		refuse(stream, 405, MCP_REFUSED, "send a POST, or in a session a GET or a DELETE");

	if (endpoint && gets) {
		mcp_endpoint_take(endpoint, stream, NULL);
		return;
	}
	if (endpoint) {
		mcp_endpoint_delete(endpoint);
		mcp_stream_respond(stream, 200, span_of(NULL, 0));
	}
	mcp_stream_free(stream);
}

void mcp_request(struct client *client, struct npamp_http *http, struct npamp_span body)
{
	struct npamp_span target = http->target, path = take_until(&target, "?");

	if (!npamp_span_is(path, PATH) && !npamp_span_is(path, PATH "/") &&
	    !npamp_span_is(path, "/"))
		client_refuse(client, refusal(404, "the MCP endpoint is " PATH));
	else if (npamp_span_is(http->method, "POST"))
		take_post(client, http, body);
	else
		take_other(client, http);
}
