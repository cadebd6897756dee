// SPDX-License-Identifier: MIT
/* A WebSocket to the server: RFC 6455, section 4.1. */
#include "fields.h"
#include "job.h"
#include "mapping.h"

#define HANDSHAKE_MS	30000

void dial_begin(struct job *job, const char *target)
{
	struct npamp_span protocol = npamp_str(settings.mapping->subprotocol);
	struct link *link = &job->upstream.link;

	websocket_make_key(job->key);
	job_put_start(job, npamp_str("GET"), npamp_str(target));
	put_literal(link, WEBSOCKET_UPGRADE "sec-websocket-version: 13\r\n");
	put_field(link, npamp_str("sec-websocket-key"), npamp_str(job->key));
	if (protocol.len)
		put_field(link, npamp_str("sec-websocket-protocol"), protocol);
	/* One head speaks for every message, so it gives the most that any can do. */
	job_put_identity(job, settings.options.max_effect ?: NPAMP_EFFECT_NON_IDEMPOTENT_WRITE);
	job->deadline = loop_now + HANDSHAKE_MS;
	job->relay = settings.mapping->relay(link, job->assoc, false);
}

static bool is_acceptance(struct job *job, const struct npamp_http *http)
{
	struct npamp_span protocol = header_value(http, "sec-websocket-protocol");
	char accept[WEBSOCKET_ACCEPT_LEN + 1];

	websocket_make_accept(accept, job->key);
	return job->reader.upgrade && header_lists(http, "upgrade", npamp_str("websocket")) &&
	       npamp_span_is(header_value(http, "sec-websocket-accept"), accept) &&
	       !find_header(http, "sec-websocket-extensions") &&
	       (!protocol.len || npamp_span_is(protocol, settings.mapping->subprotocol ?: ""));
}

/* Returns NULL unless it has failed.  The text lasts until the next call. */
static const char *read_handshake(struct job *job)
{
	struct http_reader *reader = &job->reader;
	struct link *link = &job->upstream.link;
	static char refusal[32];
	struct npamp_http http;

	link_flush(link);
	link_fill(link);
	http_read(reader);
	if (reader->refusal)
		return reader->why;
	if (!reader->has_head)
		return link->eof ? "it closed the connection" : NULL;
	http = http_view(reader);
	if (http.status != 101) {
		snprintf(refusal, sizeof(refusal), "it answered %u", http.status);
		return refusal;
	}
	if (!is_acceptance(job, &http))
		return "a malformed handshake";
	http_reader_next(reader);
	websocket_start(&job->relay->ws);
	return NULL;
}

/* Returns false if it has failed. */
static bool open_websocket(struct job *job)
{
	struct websocket *ws = &job->relay->ws;
	const char *why;
	char text[UINT8_MAX];

	why = upstream_connect(&job->upstream) ? read_handshake(job) : job->upstream.failure;
	if (!why && !ws->started && task_due(ws->link->task, job->deadline))
		why = strerror(ETIMEDOUT);
	if (!why)
		return true;
	snprintf(text, sizeof(text), "no WebSocket to the server: %s", why);
	ws->ops->broken(ws, text);
	return false;
}

bool dial_run(struct job *job)
{
	struct websocket *ws = &job->relay->ws;

	if (!ws->started && !open_websocket(job))
		return false;
	if (!ws->started)
		return true;
	if (!ws->closed)
		relay_run(job->relay);
	if (!ws->closed) {
		link_flush(ws->link);
		return true;
	}
	/* A session that was not ended in good order must not look complete. */
	if (job->exchange && npamp_may_send(job->assoc->conn, job->exchange))
		ws->ops->broken(ws, "the session was cut");
	job_detach(job);
	return !link_finish(ws->link, false);
}
