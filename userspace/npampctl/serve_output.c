// SPDX-License-Identifier: MIT
/* npampctl serve --exec: a command's output, as the answer to its request. */
#include <yajl/yajl_gen.h>
#include <yajl/yajl_parse.h>

#include "serve.h"

/* More than this of one body is not held back, but sent on as a stream. */
#define WHOLE_MAX	(NPAMP_MAX_FRAME - (64 << 10))
#define MAX_FIELDS	256

static bool job_answer(struct job *job, struct npamp_message msg)
{
	msg.exchange = job->exchange;
	job->began = true;
	return answer(job->client->conn, &msg);
}

static bool job_refuse(struct job *job, const char *text)
{
	return refuse(job->client->conn, job->exchange, text);
}

static struct npamp_span take(struct job *job, size_t len)
{
	struct npamp_span span = { buffer_span(&job->output).ptr, len };

	buffer_consume(&job->output, len);
	return span;
}

static struct npamp_span take_all(struct job *job)
{
	return take(job, buffer_span(&job->output).len);
}

/* The length of the header lines with their blank line, or 0. */
static size_t find_cgi_head(struct job *job)
{
	struct npamp_span all = buffer_span(&job->output);
	size_t len;

	while ((len = buffer_next_line(&job->output))) {
		struct npamp_span before = chomp((struct npamp_span){ all.ptr, len });

		if (!before.len || chomp(before).len < before.len)
			return len;
	}
	return 0;
}

static bool parse_cgi_head(struct npamp_span head, struct npamp_http *http,
			   struct npamp_field *fields)
{
	http->headers = fields;
	for (const char *at = head.ptr, *end; http->header_count < MAX_FIELDS; at = end) {
		struct npamp_field *field = &fields[http->header_count];
		struct npamp_span line;

		end = (const char *)rawmemchr(at, '\n') + 1;
		line = chomp((struct npamp_span){ at, end - at });
		if (!line.len || !parse_field(field, line))
			return !line.len;
		if (!is_field(field, "status")) {
			http->header_count++;
			continue;
		}
		http->status = field->value.len ? strtoul(field->value.ptr, NULL, 10) : 0;
		if (!http->status)
			return false;
	}
	return false;
}

static bool send_http_response(struct job *job, bool more)
{
	struct npamp_message msg = { .kind = NPAMP_RESPONSE, .more = more };
	struct npamp_field fields[MAX_FIELDS];
	struct npamp_http http = {};

	if (job->service->cgi) {
		size_t len = find_cgi_head(job);

		if (!len && more && buffer_span(&job->output).len <= WHOLE_MAX)
			return true;
		if (!len || !parse_cgi_head(take(job, len), &http, fields))
			return job_refuse(job, "--cgi output needs headers, then a blank line");
		msg.http = &http;
	}
	msg.body = take_all(job);
	msg.content = guess_content(msg.body);
	return job_answer(job, msg);
}

/* HTTP, opaque and stream carriage, where the output is one body. */
static bool send_body(struct job *job, bool more)
{
	struct npamp_message msg = { .content = job->content, .media = job->media };

	if (job->http && !job->began)
		return send_http_response(job, more);
	msg.kind = more ? NPAMP_EVENT : job->began ? NPAMP_END : NPAMP_RESPONSE;
	msg.body = take_all(job);
	return job_answer(job, msg);
}

/* Without the newline, yajl would pass a string that begins after the value and never ends. */
static bool is_json(struct npamp_span text)
{
	yajl_handle parser = must(yajl_alloc(NULL, NULL, NULL));
	bool valid = !yajl_parse(parser, (const unsigned char *)text.ptr, text.len) &&
		     !yajl_parse(parser, (const unsigned char *)"\n", 1) &&
		     !yajl_complete_parse(parser);

	yajl_free(parser);
	return valid;
}

/* Sends the LMOS message that answers the request with @value, if there is one. */
static bool send_encoded(struct job *job, struct npamp_span value, bool more)
{
	struct npamp_message msg = { .resumable = job->service->resumable };
	const char *type = "actionStatus", *status = more ? "pending" : "completed";
	const char *key = "output";
	struct npamp_span request = job->lmos.type;
	bool sent;

	if (memmem(request.ptr, request.len, "Propert", strlen("Propert"))) {
		type = job->lmos.name.len ? "propertyReading" : "propertyReadings";
		status = NULL;
		key = job->lmos.capital_id && job->lmos.name.len ? "value" : "data";
	} else if (job->lmos.pattern == NPAMP_LMOS_SUBSCRIBE) {
		type = "event";
		status = NULL;
		key = "data";
	}
	if (npamp_lmos_reply(&msg.body, &job->lmos, type, status, value.len ? key : NULL, value))
		die("cannot make an LMOS reply");
	sent = job_answer(job, msg);
	free((void *)msg.body.ptr);
	return sent;
}

/* Output that is not JSON becomes a JSON string. */
static bool send_value(struct job *job, struct npamp_span value, bool more)
{
	const unsigned char *quoted;
	yajl_gen json;
	size_t len;
	bool sent;

	if (!value.len || job->content == NPAMP_CONTENT_CBOR || is_json(value))
		return send_encoded(job, value, more);
	json = must(yajl_gen_alloc(NULL));
	yajl_gen_string(json, (const unsigned char *)value.ptr, value.len);
	yajl_gen_get_buf(json, &quoted, &len);
	sent = send_encoded(job, (struct npamp_span){ (const char *)quoted, len }, more);
	yajl_gen_free(json);
	return sent;
}

static bool is_lmos_answer(struct npamp_span text)
{
	struct npamp_lmos lmos;

	if (npamp_lmos_parse(&lmos, text, NPAMP_CONTENT_DEFAULT, NULL))
		return false;
	npamp_lmos_release(&lmos);
	return lmos.pattern == NPAMP_LMOS_UNKNOWN || lmos.pattern >= NPAMP_LMOS_REPLY;
}

static bool send_message(struct job *job, struct npamp_span body)
{
	return job_answer(job, (struct npamp_message){
		.kind = job->session || !job->request.len ? NPAMP_EVENT : 0,
		.body = body, .resumable = job->service->resumable,
	});
}

static bool streams_values(const struct job *job)
{
	return job->lmos.pattern == NPAMP_LMOS_SUBSCRIBE ||
	       (job->lmos.pattern == NPAMP_LMOS_ACTION && job->service->stream);
}

/*
 * An LMOS message is one line, or an indented block from "{" to "}".  Whatever
 * else is printed is a value: each line of it in a stream, or else all of it.
 */
static bool send_lmos_lines(struct job *job, size_t len)
{
	struct npamp_span text = chomp((struct npamp_span){ buffer_span(&job->output).ptr, len });
	bool in_block = text.len && text.ptr[0] == '{' &&
			(text.len == 1 || text.ptr[1] == '\n' || text.ptr[1] == '\r');

	if (in_block && (text.len < 3 || memcmp(text.ptr + text.len - 2, "\n}", 2)))
		return true;
	if (is_lmos_answer(text)) {
		take(job, len);
		return send_message(job, text);
	}
	if (text.len && !streams_values(job)) {
		job->whole = true;
		return true;
	}
	take(job, len);
	return !text.len || send_value(job, text, true);
}

static bool send_line(struct job *job, size_t len)
{
	struct npamp_span line;

	if (job->request.len)
		return send_lmos_lines(job, len);
	line = chomp(take(job, len));
	return !line.len || send_message(job, line);
}

static bool sends_lines(const struct job *job)
{
	if (job->request.len)
		return job->content != NPAMP_CONTENT_CBOR && !job->whole;
	return job->session ||
	       (job->service->carriage == NPAMP_CLASS_STREAM && job->service->stream);
}

bool job_send_output(struct job *job)
{
	bool is_body = job->http || job->service->carriage == NPAMP_CLASS_OPAQUE;
	size_t len;

	while (sends_lines(job) && job_is_awaited(job) && (len = buffer_next_line(&job->output)))
		if (!send_line(job, len))
			return false;
	len = buffer_span(&job->output).len;
	if (is_body && (job->service->stream || job->began || len > WHOLE_MAX))
		return send_body(job, true);
	return len <= NPAMP_MAX_FRAME || job_refuse(job, npamp_reason_text(NPAMP_R_TOO_LARGE));
}

static void send_lmos_ending(struct job *job)
{
	struct npamp_span rest = take_all(job);

	if (job->content != NPAMP_CONTENT_CBOR)
		rest = chomp(rest);
	if (is_lmos_answer(rest))
		send_message(job, rest);
	else if (rest.len || (job->lmos.pattern == NPAMP_LMOS_ACTION &&
			      (!job->began || job->service->stream)))
		send_value(job, rest, false);
	if (job_is_awaited(job))
		job_answer(job, (struct npamp_message){
			.kind = job->began || streams_values(job) ? NPAMP_END : NPAMP_RESPONSE
		});
}

/* The command has succeeded. */
void job_send_ending(struct job *job)
{
	if (job->request.len)
		send_lmos_ending(job);
	else if (!sends_lines(job))
		send_body(job, false);
	else if (send_line(job, buffer_span(&job->output).len))
		job_answer(job, (struct npamp_message){ .kind = NPAMP_END });
}
