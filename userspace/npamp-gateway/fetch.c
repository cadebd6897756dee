// SPDX-License-Identifier: MIT
/* A carried HTTP request to the server, and its response back as it comes. */
#include "fields.h"
#include "job.h"
#include "url.h"

bool fetch_admits(struct watch *assoc, const struct npamp_message *msg)
{
	const struct npamp_http *http = msg->http;

	if (!url_allows(http->target))
		refuse_request(assoc, msg->exchange, NPAMP_E_SAFETY_POLICY,
			       "egress does not deliver to %.*s; see its --allow-path",
			       (int)span_clip(http->target, 128).len, http->target.ptr);
	else if (span_is_caseless(http->method, "CONNECT"))
		refuse_request(assoc, msg->exchange, NPAMP_E_METHOD_UNSUPPORTED,
			       "egress makes no tunnels");
	else if (!fields_are_text(http))
		refuse_request(assoc, msg->exchange, NPAMP_E_ENVELOPE_MALFORMED,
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

void fetch_begin(struct job *job, const struct npamp_message *msg)
{
	struct link *link = &job->upstream.link;
	struct npamp_http http = *msg->http;
	struct npamp_field *fields = keep_end_to_end(&http);
	size_t count = 0;

	job_attach(job, msg->exchange);
	job->idle = false;
	job->streaming = false;
	job->read_only = msg->effect == NPAMP_EFFECT_READ_ONLY;
	job->reader.answers_head = npamp_span_is(http.method, "HEAD");
	job->sent_before = link->sent;
	link->keeps_output = job->upstream.ready;

	for (size_t i = 0; i < http.header_count; i++)
		if (!is_identity_field(fields[i].name))
			fields[count++] = fields[i];
	http.header_count = count;
	job_put_start(job, http.method, http.target);
	put_fields(link, fields, count, length_of(&http, msg->body));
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

	upstream_reset(&job->upstream);
	link_rewind(link);
	link->keeps_output = false;
	task_wake(link->task);
}

static bool fail(struct job *job, const char *what, const char *why)
{
	refuse_request(job->assoc, job->exchange, NPAMP_E_NOT_DELIVERED, "%s: %s", what, why);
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

static bool take_input(struct job *job)
{
	struct link *link = &job->upstream.link;
	struct http_reader *reader = &job->reader;

	link->keeps_output &= !buffer_len(&link->in);
	if (link->eof && may_send_again(job)) {
		send_again(job);
		return true;
	}

	http_read(reader);
	if (reader->refusal)
		return fail(job, "the server's response is malformed", reader->why);
	if (reader->has_head) {
		if (reader->parser.status_code < 200)
			return fail(job, "the server's response is malformed", "it is not final");
		/* Nobody awaits the answer to a notification. */
		if (!job->exchange || !pass_on(job))
			return false;
		if (reader->done)
			return become_idle(job);
		http_drop_body(reader);
	}
	if (!link->eof)
		return true;
	return fail(job, job->streaming ? "the server's response was cut" :
		    "the server gave no response",
		    link->error && link->error != ENODATA ? strerror(link->error) :
		    "it closed the connection");
}

bool fetch_run(struct job *job)
{
	struct link *link = &job->upstream.link;

	if (!job->idle) {
		if (!upstream_connect(&job->upstream))
			return !job->upstream.failure ||
			       fail(job, "cannot reach the server", job->upstream.failure);
		link_flush(link);
		if (!npamp_congested(job->assoc->conn) && link_fill(link) && !take_input(job))
			return false;
	}
	if (job->idle && (!fetch_is_idle(job) || loop_draining || job->assoc->ended ||
			  task_due(link->task, job->deadline)))
		return false;
	link_flush(link);
	return true;
}
