// SPDX-License-Identifier: MIT
#include "fields.h"
#include "mapping.h"
#include "tunnel.h"

/* A mapping that is not on HTTP carriage wraps the message as HTTP/1.1 would send it. */
__s64 tunnel_send(struct npamp_conn *conn, const struct npamp_message *msg,
		  struct npamp_failure *why)
{
	const struct npamp_http *http = msg->http;
	struct npamp_message wrapped = *msg;
	struct link text = {};
	__s64 result;

	if (!settings.mapping->wrap)
		return npamp_send(conn, msg, why);
	if (msg->kind == NPAMP_REQUEST) {
		put_request_line(&text, http->method, "", http->target);
		put_field(&text, npamp_str("host"), http->authority);
	} else {
		put_status(&text, http->status, http->reason);
	}
	put_fields(&text, http->headers, http->header_count, msg->body.len);
	put_literal(&text, "\r\n");
	link_add(&text, msg->body);

	wrapped.http = NULL;
	wrapped.body = settings.mapping->wrap(msg->kind, buffer_span(&text.out));
	result = npamp_send(conn, &wrapped, why);
	free((void *)wrapped.body.ptr);
	buffer_release(&text.out);
	return result;
}

const struct npamp_message *tunnel_open(const struct npamp_message *msg)
{
	static struct npamp_message opened;
	static struct http_reader reader;
	static struct npamp_http http;
	static struct link text;

	if (!settings.mapping->wrap)
		return msg->http ? msg : NULL;
	buffer_release(&text.in);
	http_reader_release(&reader);
	http_reader_init(&reader, &text, msg->kind == NPAMP_REQUEST ? HTTP_REQUEST : HTTP_RESPONSE);
	settings.mapping->unwrap(&text.in, msg->body);
	http_read(&reader);
	if (!reader.done || reader.refusal)
		return NULL;
	http = http_view(&reader);
	http.authority = header_value(&http, "host");
	opened = *msg;
	opened.http = &http;
	opened.body = http_body(&reader);
	return &opened;
}

/* The server will get a GET, so the rules must have judged one. */
bool is_handshake(const struct npamp_http *http)
{
	return npamp_span_is(http->method, "GET") && find_header(http, "sec-websocket-key");
}

void tunnel_answer(struct watch *assoc, __s64 exchange, const struct npamp_http *http,
		   struct npamp_span body, const char *outcome)
{
	struct npamp_field *fields = must(calloc(1 + http->header_count, sizeof(*fields)));
	struct npamp_http marked = {
		.status = http->status,
		.reason = http->reason,
		.headers = fields,
		.header_count = 1 + http->header_count,
	};
	struct npamp_message msg = {
		.kind = NPAMP_RESPONSE, .exchange = exchange, .http = &marked, .body = body
	};

	fields[0].name = npamp_str(TUNNEL_FIELD);
	fields[0].value = npamp_str(outcome);
	for (size_t i = 0; i < http->header_count; i++)
		fields[1 + i] = http->headers[i];
	if (tunnel_send(assoc->conn, &msg, NULL) < 0)
		refuse_request(assoc, exchange, NPAMP_E_NOT_DELIVERED,
			       "the server's response cannot be carried");
	free(fields);
}

void tunnel_pass_on(struct job *job, struct npamp_http *http, struct npamp_span body)
{
	tunnel_answer(job->assoc, job_detach(job), http, body, TUNNEL_ANSWERED);
}
