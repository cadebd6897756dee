// SPDX-License-Identifier: MIT
/* npampctl serve --exec: a command's output, as the answer to its request. */
#include <yyjson.h>

#include "serve.h"

/* More than this of one body is not held back, but sent on as a stream. */
#define WHOLE_MAX	(NPAMP_MAX_FRAME - (64 << 10))
#define MAX_FIELDS	256

enum form {
	FORM_BODY,	/* one body, which may be sent in pieces */
	FORM_LINES,	/* an event on each line */
	FORM_MESSAGES,	/* the mapping's own messages, or values for it to wrap */
	FORM_VALUE,	/* one such message or value, which is sent at the end */
};

/* What is kept of a request, and how far its answer has come. */
struct answer {
	enum form form;
	enum npamp_asks asks;
	enum npamp_content content;
	bool http, began;
	size_t media_len;
	char media[];
};

static enum form choose_form(const struct npamp_message *request)
{
	if (mapping_has_messages(service.mapping))
		return request->content == NPAMP_CONTENT_CBOR ? FORM_VALUE : FORM_MESSAGES;
	return request->session || (request->duplex && service.stream) ? FORM_LINES : FORM_BODY;
}

struct answer *answer_new(const struct npamp_message *request)
{
	struct answer *answer = must(malloc(sizeof(*answer) + request->media.len));

	*answer = (struct answer){
		.form = choose_form(request), .asks = request->asks, .content = request->content,
		.http = request->http, .media_len = request->media.len,
	};
	memcpy(answer->media, request->media.ptr ?: "", request->media.len);
	return answer;
}

static bool job_answer(struct job *job, struct npamp_message msg)
{
	msg.exchange = job->exchange;
	msg.resumable = service.resumable && job->answer->form != FORM_BODY;
	job->answer->began = true;
	return client_send(job->client, &msg);
}

static bool job_refuse(struct job *job, const char *text)
{
	return client_refuse(job->client, job->exchange, text);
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

	if (service.cgi) {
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

static bool send_body(struct job *job, bool more)
{
	const struct answer *answer = job->answer;

	if (answer->http && !answer->began)
		return send_http_response(job, more);
	return job_answer(job, (struct npamp_message){
		.kind = more ? NPAMP_EVENT : answer->began ? NPAMP_END : NPAMP_RESPONSE,
		.content = answer->content, .media = { answer->media, answer->media_len },
		.body = take_all(job),
	});
}

static bool is_json(struct npamp_span text)
{
	char *copy = memcpy(must(calloc(1, text.len + 1)), text.ptr, text.len);
	yyjson_doc *doc;

	/* Half a surrogate pair is valid JSON, but yyjson refuses it. */
	for (char *at = copy; (at = strstr(at, "\\u")); at += 2)
		if (at[2] == 'd' || at[2] == 'D')
			at[2] = '0';
	doc = yyjson_read(copy, text.len, YYJSON_READ_NUMBER_AS_RAW);
	yyjson_doc_free(doc);
	free(copy);
	return doc;
}

/* Output that is not JSON becomes a JSON string. */
static bool send_value(struct job *job, struct npamp_span value, bool more)
{
	struct npamp_message msg = { .compose = true, .more = more, .body = value };
	yyjson_mut_val string = {};
	bool sent;

	if (!value.len || job->answer->content == NPAMP_CONTENT_CBOR || is_json(value))
		return job_answer(job, msg);
	yyjson_mut_set_strn(&string, value.ptr, value.len);
	msg.body.ptr = yyjson_mut_val_write(&string, 0, &msg.body.len);
	if (!msg.body.ptr)
		return job_refuse(job, "the command's output is neither JSON nor UTF-8 text");
	sent = job_answer(job, msg);
	free((void *)msg.body.ptr);
	return sent;
}

static bool streams_values(const struct answer *answer)
{
	return answer->asks == NPAMP_ASKS_EVENTS ||
	       (answer->asks == NPAMP_ASKS_STATUSES && service.stream);
}

/*
 * A message is one line, or an indented block from "{" to "}".  Whatever else is
 * printed is a value: each line of it in a stream, or else all of it.
 */
static bool send_message_lines(struct job *job, size_t len)
{
	struct npamp_span text = chomp((struct npamp_span){ buffer_span(&job->output).ptr, len });
	bool in_block = text.len && text.ptr[0] == '{' &&
			(text.len == 1 || text.ptr[1] == '\n' || text.ptr[1] == '\r');

	if (in_block && (text.len < 3 || memcmp(text.ptr + text.len - 2, "\n}", 2)))
		return true;
	if (npamp_is_answer(job->client->watch.conn, text)) {
		take(job, len);
		return job_answer(job, (struct npamp_message){ .body = text });
	}
	if (text.len && !streams_values(job->answer)) {
		job->answer->form = FORM_VALUE;
		return true;
	}
	take(job, len);
	return !text.len || send_value(job, text, true);
}

static bool send_event_line(struct job *job, size_t len)
{
	struct npamp_message msg = { .kind = NPAMP_EVENT, .body = chomp(take(job, len)) };

	return !msg.body.len || job_answer(job, msg);
}

bool answer_continue(struct job *job)
{
	const struct answer *answer = job->answer;
	bool has_pieces = answer->http || service.mapping->carriage == NPAMP_CARRIAGE_OPAQUE;
	size_t len;

	while ((answer->form == FORM_LINES || answer->form == FORM_MESSAGES) &&
	       job_is_awaited(job) && (len = buffer_next_line(&job->output)))
		if (!(answer->form == FORM_LINES ? send_event_line : send_message_lines)(job, len))
			return false;
	len = buffer_span(&job->output).len;
	if (has_pieces && (service.stream || answer->began || len > WHOLE_MAX))
		return send_body(job, true);
	return len <= NPAMP_MAX_FRAME || job_refuse(job, npamp_reason_text(NPAMP_R_TOO_LARGE));
}

static void send_last_message(struct job *job)
{
	const struct answer *answer = job->answer;
	bool is_owed = answer->asks != NPAMP_ASKS_EVENTS &&
		       (!answer->began || streams_values(answer));
	struct npamp_span rest = take_all(job);

	if (answer->content != NPAMP_CONTENT_CBOR)
		rest = chomp(rest);
	if (npamp_is_answer(job->client->watch.conn, rest))
		job_answer(job, (struct npamp_message){ .body = rest });
	else if (rest.len || is_owed)
		send_value(job, rest, answer->asks == NPAMP_ASKS_EVENTS);
}

void answer_finish(struct job *job)
{
	if (job->answer->form == FORM_BODY)
		send_body(job, false);
	else if (job->answer->form == FORM_LINES)
		send_event_line(job, buffer_span(&job->output).len);
	else
		send_last_message(job);
	if (job_is_awaited(job))
		job_answer(job, (struct npamp_message){ .kind = NPAMP_END });
}
