// SPDX-License-Identifier: MIT
#include "admit.h"
#include "fields.h"
#include "mcp_headers.h"
#include "mcp_stream.h"

#define METHODS		"GET, POST, DELETE, OPTIONS"
#define MAX_HEADERS	12

struct npamp_span mcp_token(yyjson_val *token)
{
	struct npamp_span text = {};

	if (token)
		text.ptr = must(yyjson_val_write(token, 0, &text.len));
	return text;
}

struct mcp_stream *mcp_stream_new(struct client *client, const struct npamp_http *http,
				  const struct npamp_jsonrpc *rpc)
{
	struct mcp_stream *stream = must(calloc(1, sizeof(*stream)));

	stream->client = client;
	stream->origin = span_copy(admitted_origin(http));
	stream->written_at = loop_now;
	if (!rpc || rpc->kind != NPAMP_REQUEST)
		return stream;
	stream->id = span_copy(rpc->id);
	stream->token = mcp_token(mcp_meta(rpc, "progressToken"));
	stream->logs = mcp_meta(rpc, MCP_META("logLevel"));
	stream->listens = mcp_is(rpc, "subscriptions/listen");
	stream->discovers = mcp_is(rpc, "server/discover");
	return stream;
}

void mcp_stream_free(struct mcp_stream *stream)
{
	span_free(stream->origin);
	span_free(stream->id);
	span_free(stream->token);
	free(stream);
}

static void add_field(struct npamp_http *http, const char *name, struct npamp_span value)
{
	struct npamp_field *fields = (struct npamp_field *)http->headers;

	if (value.len)
		fields[http->header_count++] = (struct npamp_field){
			.name = npamp_str(name), .value = value
		};
}

/* A browser asks by OPTIONS, which is answered with 204, whether a page may send its fields. */
static void add_cors(struct npamp_http *http, const struct mcp_stream *stream)
{
	struct npamp_http request = client_request(stream->client);

	add_field(http, "access-control-allow-origin", stream->origin);
	add_field(http, "access-control-expose-headers", npamp_str(MCP_SESSION_HEADER));
	add_field(http, "vary", npamp_str("origin"));
	if (http->status != 204)
		return;
	add_field(http, "access-control-allow-methods", npamp_str(METHODS));
	add_field(http, "access-control-allow-headers",
		  header_value(&request, "access-control-request-headers"));
}

static void put_head(struct mcp_stream *stream, unsigned int status, struct npamp_span body)
{
	struct npamp_field fields[MAX_HEADERS];
	struct npamp_http http = { .status = status, .headers = fields };
	struct npamp_message response = {
		.kind = NPAMP_RESPONSE, .more = stream->begun, .body = body, .http = &http
	};

	add_field(&http, "content-type", npamp_str(stream->begun ? "text/event-stream" :
						   body.len ? "application/json" : NULL));
	add_field(&http, "cache-control", npamp_str("no-store"));
	add_field(&http, "x-accel-buffering", npamp_str(stream->begun ? "no" : NULL));
	add_field(&http, "allow", npamp_str(status == 405 ? METHODS : NULL));
	add_field(&http, MCP_SESSION_HEADER, npamp_str(stream->session));
	if (stream->origin.len)
		add_cors(&http, stream);
	client_answer(stream->client, &response);
}

void mcp_stream_respond(struct mcp_stream *stream, unsigned int status, struct npamp_span body)
{
	put_head(stream, status, body);
	stream->client = NULL;
	stream->answered = true;
}

void mcp_stream_refuse(struct mcp_stream *stream, unsigned int status, struct npamp_jsonrpc error)
{
	stream->session = NULL;
	mcp_stream_respond(stream, status, error.body);
	mcp_unmake(&error);
}

/* Revision 2026-07-28, Streamable HTTP */
static unsigned int status_of(int code)
{
	switch (code) {
	case MCP_METHOD_NOT_FOUND:
		return 404;
	case MCP_PARSE_ERROR:
	case MCP_INVALID_REQUEST:
	case MCP_HEADER_MISMATCH:
	case MCP_MISSING_CAPABILITY:
	case MCP_UNSUPPORTED_VERSION:
		return 400;
	}
	return 200;
}

void mcp_stream_reply(struct mcp_stream *stream, const struct npamp_jsonrpc *reply)
{
	if (!stream->begun) {
		mcp_stream_respond(stream, stream->stateless ? status_of(reply->code) : 200,
				   reply->body);
		return;
	}
	mcp_stream_put(stream, reply->body);
	mcp_stream_end(stream);
	stream->answered = true;
}

void mcp_add_event(struct buffer *events, struct npamp_span message)
{
	buffer_add(events, npamp_str("event: message\ndata: "));
	mcp_add_unbroken(events, message);
	buffer_add(events, npamp_str("\n\n"));
}

void mcp_stream_write(struct mcp_stream *stream, struct npamp_span events)
{
	stream->written_at = loop_now;
	if (!stream->begun && stream->client) {
		stream->begun = true;
		put_head(stream, 200, span_of(NULL, 0));
	}
	if (events.len && stream->client)
		client_answer(stream->client,
			      &(struct npamp_message){ .kind = NPAMP_EVENT, .body = events });
}

void mcp_stream_put(struct mcp_stream *stream, struct npamp_span message)
{
	struct buffer event = {};

	mcp_add_event(&event, message);
	mcp_stream_write(stream, buffer_span(&event));
	free(event.data);
}

void mcp_stream_end(struct mcp_stream *stream)
{
	mcp_stream_write(stream, span_of(NULL, 0));
	if (stream->client)
		client_answer(stream->client, &(struct npamp_message){ .kind = NPAMP_END });
}
