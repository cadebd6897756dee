// SPDX-License-Identifier: MIT
/* A WebSocket to the server: RFC 6455, section 4.1. */
#include "credential.h"
#include "fields.h"
#include "mapping.h"
#include "tunnel.h"

/* Each hop has its own key, and no extension, since the gateways read the frames. */
static bool is_hops_own(struct npamp_span name)
{
	return skip_prefix(&name, npamp_str("sec-websocket-")) &&
	       !span_is_caseless(name, "protocol");
}

void dial_begin(struct job *job, struct npamp_span target, const struct npamp_message *handshake)
{
	struct npamp_span protocol = npamp_str(settings.mapping->subprotocol);
	struct link *link = &job->upstream.link;
	struct npamp_http http;

	websocket_make_key(job->key);
	job_put_start(job, npamp_str("GET"), target);
	put_literal(link, WEBSOCKET_UPGRADE "sec-websocket-version: 13\r\n");
	put_field(link, npamp_str("sec-websocket-key"), npamp_str(job->key));
	if (handshake) {
		http = *handshake->http;
		drop_headers(&http, keep_end_to_end(&http), is_hops_own);
		job_put_fields(job, &http, LENGTH_NONE);
		job_attach(job, handshake->exchange);
		job->answer = tunnel_pass_on;
	} else if (protocol.len) {
		put_field(link, npamp_str("sec-websocket-protocol"), protocol);
	}
	/* One head speaks for every message, so it gives the most that any can do. */
	job_put_identity(job, settings.options.max_effect ?: NPAMP_EFFECT_NON_IDEMPOTENT_WRITE);
	job->deadline = loop_now + JOB_ANSWER_MS;
	job->relay = settings.mapping->relay(link, job->assoc, false);
	job->relay->to_gateway = handshake;
}

/* A client that made the offer of subprotocols checks the server's choice itself. */
static bool is_acceptance(struct job *job, const struct npamp_http *http)
{
	struct npamp_span protocol = header_value(http, "sec-websocket-protocol");
	char accept[WEBSOCKET_ACCEPT_LEN + 1];

	websocket_make_accept(accept, job->key);
	return job->reader.upgrade && header_lists(http, "upgrade", npamp_str("websocket")) &&
	       npamp_span_is(header_value(http, "sec-websocket-accept"), accept) &&
	       !find_header(http, "sec-websocket-extensions") &&
	       (!protocol.len || job->answer ||
		npamp_span_is(protocol, settings.mapping->subprotocol ?: ""));
}

/* HTTP carriage has no status below 200. */
static void tell_acceptance(struct job *job, struct npamp_http *http)
{
	drop_headers(http, keep_end_to_end(http), is_hops_own);
	http->status = 200;
	http->reason.len = 0;
	tunnel_answer(job->assoc, job_detach(job), http, span_of(NULL, 0), TUNNEL_ACCEPTED);
	job->answer = NULL;
	job->deadline = loop_now + JOB_ANSWER_MS;
}

/* Returns false, for the end of the job. */
static bool fail(struct job *job, enum cause cause, const char *why)
{
	char text[UINT8_MAX];

	snprintf(text, sizeof(text), "no WebSocket to the server: %s (%s)", why, cause_name(cause));
	if (job->answer && !job->upstream.ready)
		refuse_unstarted(job->assoc, job_detach(job), "%s", text);
	else if (job->answer)
		refuse_request(job->assoc, job_detach(job), NPAMP_E_NOT_DELIVERED, "%s", text);
	else
		job->relay->ws.ops->broken(&job->relay->ws, text);
	return false;
}

static bool take_handshake(struct job *job)
{
	struct npamp_http http = http_view(&job->reader);
	char text[32];

	if (http.status != 101 && job->answer) {
		relay_free(job->relay);
		job->relay = NULL;
		return fetch_take_input(job);
	}
	if (http.status != 101) {
		snprintf(text, sizeof(text), "it answered %u", http.status);
		return fail(job, CAUSE_UPGRADE, text);
	}
	if (!is_acceptance(job, &http))
		return fail(job, CAUSE_UPGRADE, "a malformed handshake");
	if (credential_is_echoed(&http, span_of(NULL, 0)))
		return fail(job, CAUSE_WITHHELD, "its answer repeats the credential");
	if (job->answer)
		tell_acceptance(job, &http);
	http_reader_next(&job->reader);
	websocket_start(&job->relay->ws);
	task_wake(job->upstream.link.task);
	return true;
}

static bool await_handshake(struct job *job)
{
	struct http_reader *reader = &job->reader;
	struct link *link = &job->upstream.link;

	if (upstream_connect(&job->upstream)) {
		link_flush(link);
		link_fill(link);
		http_read(reader);
	}
	if (job->upstream.failure)
		return fail(job, job->upstream.cause, job->upstream.failure);
	if (reader->refusal)
		return fail(job, CAUSE_MALFORMED, reader->why);
	if (reader->has_head)
		return take_handshake(job);
	if (link->eof)
		return fail(job, CAUSE_CLOSED, "it closed the connection");
	return !task_due(link->task, job->deadline) ||
	       fail(job, CAUSE_SLOW, strerror(ETIMEDOUT));
}

bool dial_awaits_opener(const struct job *job)
{
	const struct relay *relay = job->relay;

	return relay && relay->ws.started && relay->ops->open && !relay->exchange;
}

bool dial_run(struct job *job)
{
	struct websocket *ws = &job->relay->ws;

	if (!ws->started)
		return await_handshake(job);
	if (dial_awaits_opener(job))
		return !job->assoc->ended && !task_due(ws->link->task, job->deadline);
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
