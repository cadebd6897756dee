// SPDX-License-Identifier: MIT
/* A carried HTTP request to the server, and its response back as it comes. */
#include "credential.h"
#include "fields.h"
#include "mapping.h"
#include "override.h"
#include "tunnel.h"
#include "url.h"

/* A body of a known length up to this is sent with its head, in one frame. */
#define WHOLE_BODY	(256 << 10)

/* With no root, the mapping chooses among the paths itself. */
static bool may_deliver_to(struct npamp_span target)
{
	if (!target.len || *target.ptr != '/' || !is_visible(target))
		return false;
	return settings.mapping->root ? url_allows(target) : !url_may_climb(target);
}

/* The server's answer to these is the request, with the credential in it. */
static bool would_reflect(struct npamp_span method)
{
	return credential_exists() &&
	       (span_is_caseless(method, "TRACE") || span_is_caseless(method, "TRACK"));
}

bool fetch_admits(struct watch *assoc, const struct npamp_message *msg)
{
	const struct npamp_http *http = msg->http;
	const char *override = find_override(http, msg->body);
	struct npamp_span rest = http->target, path = span_clip(take_until(&rest, "?"), 128);

	if (!may_deliver_to(http->target))
		refuse_message(assoc, msg, NPAMP_R_GATEWAY, NPAMP_E_SAFETY_POLICY,
			       "egress does not deliver to %.*s; see its --allow-path",
			       (int)path.len, path.ptr);
	else if (override)
		refuse_message(assoc, msg, NPAMP_R_GATEWAY, NPAMP_E_SAFETY_POLICY,
			       "%s could take the request past a rule; send the real method and path",
			       override);
	else if (would_reflect(http->method))
		refuse_message(assoc, msg, NPAMP_R_GATEWAY, NPAMP_E_SAFETY_POLICY,
			       "an egress that adds a credential passes no TRACE");
	else if (span_is_caseless(http->method, "CONNECT"))
		refuse_message(assoc, msg, NPAMP_R_GATEWAY, NPAMP_E_METHOD_UNSUPPORTED,
			       "egress makes no tunnels");
	else if (!fields_are_text(http))
		refuse_message(assoc, msg, NPAMP_R_MESSAGE, NPAMP_E_ENVELOPE_MALFORMED,
			       "a header's value holds a control character");
	else
		return true;
	return false;
}

/* A server has nothing to say on an idle connection, except that it is closing. */
bool fetch_is_idle(struct job *job)
{
	struct link *link = &job->upstream.link;

	link_fill(link);
	return !link->eof && !buffer_len(&link->in) && loop_now < job->deadline;
}

static __s64 length_of(const struct npamp_http *http, struct npamp_span body)
{
	if (body.len || npamp_span_is(http->method, "POST") || find_header(http, "content-length"))
		return body.len;
	return LENGTH_NONE;
}

void fetch_begin(struct job *job, const struct npamp_message *msg, job_answer_fn *answer)
{
	struct link *link = &job->upstream.link;
	const struct npamp_http *http = msg->http;

	job_attach(job, msg->exchange);
	job->answer = answer;
	job->deadline = loop_now + JOB_ANSWER_MS;
	job->idle = false;
	job->streaming = false;
	job->resent = false;
	job->notifies = msg->kind == NPAMP_NOTIFY;
	job->read_only = msg->effect == NPAMP_EFFECT_READ_ONLY;
	job->reader.answers_head = npamp_span_is(http->method, "HEAD");
	job->sent_before = link->sent;
	link->keeps_output = job->upstream.ready;

	job_put_start(job, http->method, http->target);
	job_put_fields(job, http, length_of(http, msg->body));
	job_put_identity(job, msg->effect);
	link_add(link, msg->body);
}

/*
 * The server closed a reused connection, and gave no answer.  If its TCP closed
 * in good order and has acknowledged no octet of the request, the close came
 * first.  A reset proves nothing: a server can read, act and then crash.
 */
static bool may_send_again(const struct job *job)
{
	const struct link *link = &job->upstream.link;

	if (!link->keeps_output)
		return false;
	return job->read_only || ((link_ended_well(link) || link->error == ENODATA) &&
				  link_unacknowledged(link) >= link->sent - job->sent_before);
}

static void send_again(struct job *job)
{
	struct link *link = &job->upstream.link;

	job->resent = job->read_only;
	upstream_reset(&job->upstream);
	link_rewind(link);
	link->keeps_output = false;
	task_wake(link->task);
}

/* Returns false, for the end of the job. */
static bool fail(struct job *job, enum cause cause, const char *what, const char *why)
{
	__s64 exchange = job_detach(job);

	if (job->upstream.failure && !job->resent)
		refuse_unstarted(job->assoc, exchange, "%s: %s (%s)", what, why, cause_name(cause));
	else
		refuse_request(job->assoc, exchange, NPAMP_E_NOT_DELIVERED, "%s: %s (%s)", what,
			       why, cause_name(cause));
	return false;
}

static void prepare_head(struct npamp_http *http, struct npamp_field *fields)
{
	for (size_t i = 0; i < http->header_count; i++)
		if (span_is_caseless(fields[i].name, "location") ||
		    span_is_caseless(fields[i].name, "content-location"))
			fields[i].value = url_hide(fields[i].value);
	/* The carriage takes UTF-8, and HTTP gives Latin-1. */
	for (size_t i = 0; i < http->reason.len; i++)
		if (http->reason.ptr[i] & 0x80)
			http->reason.len = 0;
}

/* Passes on what has come.  If that fails, libnpamp has ended the exchange. */
static bool pass_on(struct job *job)
{
	struct http_reader *reader = &job->reader;
	struct npamp_http http = http_view(reader);
	struct npamp_field *fields = keep_end_to_end(&http);
	struct npamp_message msg = {
		.exchange = job->exchange, .http = &http, .body = http_body(reader)
	};

	if (credential_is_echoed(&http, msg.body))
		return fail(job, CAUSE_WITHHELD, "the server's response is withheld",
			    "it repeats the credential");
	if (job->answer) {
		prepare_head(&http, fields);
		job->answer(job, &http, msg.body);
		return true;
	}
	if (job->streaming) {
		msg.kind = reader->done ? NPAMP_END : NPAMP_EVENT;
	} else {
		msg.kind = NPAMP_RESPONSE;
		msg.more = !reader->done;
		prepare_head(&http, fields);
	}
	job->streaming = true;
	/* An exchange that still had data would end with a message for nothing. */
	if (reader->done)
		job_detach(job);
	return npamp_send(job->assoc->conn, &msg, NULL) >= 0;
}

static bool become_idle(struct job *job)
{
	struct link *link = &job->upstream.link;
	bool reusable = job->reader.keep_alive && !link->deaf && !buffer_len(&link->out);

	http_reader_next(&job->reader);
	job->idle = true;
	job->deadline = loop_now + settings.keep_alive_ms;
	return reusable;
}

/* Another implementation may take a head that comes alone for the whole response. */
static bool waits_for_body(struct job *job)
{
	struct http_reader *reader = &job->reader;
	struct npamp_span type;
	struct npamp_http http;

	if (reader->done || job->streaming)
		return false;
	http = http_view(reader);
	type = header_value(&http, "content-type");
	return job->answer || (reader->announced && reader->announced <= WHOLE_BODY &&
			       !skip_prefix(&type, npamp_str("text/event-stream")));
}

static bool is_final(unsigned int status)
{
	return status >= 200 && status <= 599;
}

bool fetch_take_input(struct job *job)
{
	struct link *link = &job->upstream.link;
	struct http_reader *reader = &job->reader;

	link->keeps_output &= !buffer_len(&link->in);
	if (link->eof && may_send_again(job)) {
		send_again(job);
		return true;
	}

	http_read(reader);
	if (reader->refusal || (reader->has_head && !is_final(reader->parser.status_code)))
		return fail(job, CAUSE_MALFORMED, "the server's response is malformed",
			    reader->why ?: "its status is not from 200 to 599");
	if (job->answer && reader->body.len > TUNNEL_MAX_BODY)
		return fail(job, CAUSE_TOO_LARGE, "the server's response is withheld",
			    "it is over 8 MiB");
	/* Nobody awaits the answer to a notification. */
	if (reader->has_head && job->notifies)
		return false;
	if (reader->has_head && !waits_for_body(job)) {
		if (!pass_on(job))
			return false;
		if (reader->done)
			return become_idle(job);
		http_drop_body(reader);
	}
	if (!link->eof)
		return true;
	return fail(job, reader->begun || job->streaming ? CAUSE_CUT : CAUSE_CLOSED,
		    reader->has_head ? "the server's response was cut" :
				       "the server gave no response",
		    link->error && link->error != ENODATA ? strerror(link->error) :
		    "it closed the connection");
}

static bool await_response(struct job *job)
{
	struct link *link = &job->upstream.link;

	if (job->answer && task_due(link->task, job->deadline))
		return fail(job, CAUSE_SLOW, "the server gave no response", strerror(ETIMEDOUT));
	if (!upstream_connect(&job->upstream))
		return !job->upstream.failure ||
		       fail(job, job->upstream.cause, "cannot reach the server",
			    job->upstream.failure);
	link_flush(link);
	return (job->assoc && npamp_congested(job->assoc->conn)) || !link_fill(link) ||
	       fetch_take_input(job);
}

bool fetch_run(struct job *job)
{
	struct link *link = &job->upstream.link;

	if (!job->idle && !await_response(job))
		return false;
	if (job->idle && (!fetch_is_idle(job) || loop_draining || !job->assoc ||
			  job->assoc->ended || task_due(link->task, job->deadline)))
		return false;
	link_flush(link);
	if (!link->out.data)
		quota_return(&memory_quota, &job->memory, 0);
	return true;
}
