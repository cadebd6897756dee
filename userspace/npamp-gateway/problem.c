// SPDX-License-Identifier: MIT
#include <cbor.h>
#include <stdarg.h>
#include <yajl/yajl_gen.h>

#include "fields.h"
#include "problem.h"

#define CBOR_HEAD_MAX	9

/* The errors are those of Proxy-Status, RFC 9209. */
static const struct kind {
	unsigned int status;
	const char *title, *error, *headers;
	unsigned int close_code;
} kinds[] = {
	{ 502, "Bad Gateway", "http_response_incomplete", "", 1011 },
	{ 400, "Bad Request", "http_request_error", "", 1007 },
	{ 403, "Forbidden", "http_request_denied", "", 1008 },
	{ 408, "Request Timeout", "http_request_error", "", 1008 },
	{ 413, "Content Too Large", "http_request_error", "", 1009 },
	{ 414, "URI Too Long", "http_request_error", "", 1009 },
	{ 426, "Upgrade Required", "http_request_error",
	  "upgrade: websocket\r\nsec-websocket-version: 13\r\n", 1002 },
	{ 431, "Request Header Fields Too Large", "http_request_error", "", 1009 },
	{ 501, "Not Implemented", "http_request_denied", "", 1003 },
	{ 503, "Service Unavailable", "destination_unavailable", "", 1013 },
	{ 504, "Gateway Timeout", "http_response_timeout", "", 1011 },
	{ 505, "HTTP Version Not Supported", "http_request_error", "", 1002 },
};

/* The members that are texts, as keys and values in turn. */
struct members {
	const char *at[6];
	char type[64];
};

static const struct kind *kind_of(const struct problem *problem)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (kinds[i].status == problem->status)
			return &kinds[i];
	return &kinds[0];
}

static unsigned int status_of(const struct npamp_failure *why)
{
	if (why->reason == NPAMP_R_TOO_LARGE)
		return 413;
	if (why->error == NPAMP_E_SAFETY_POLICY || why->sys_errno == EACCES)
		return 403;
	if (!why->retry_safe)
		return why->reason == NPAMP_R_DEADLINE ? 504 : 502;
	if (why->reason == NPAMP_R_HTTP_FIELDS)
		return 431;
	if (why->error == NPAMP_E_ENVELOPE_MALFORMED)
		return 400;
	return why->error == NPAMP_E_METHOD_UNSUPPORTED ? 501 : 503;
}

struct problem problem_of(const struct npamp_failure *why)
{
	return (struct problem){
		.status = status_of(why),
		.error = why->error ?: NPAMP_E_NOT_DELIVERED,
		.retry_safe = why->retry_safe,
		.detail = why->text,
	};
}

unsigned int problem_close_code(const struct problem *problem)
{
	return kind_of(problem)->close_code;
}

static const char *name_of(const struct problem *problem)
{
	return problem->error ? npamp_error_name(problem->error) : "Refused";
}

static void list_members(struct members *members, const struct problem *problem)
{
	*members = (struct members){ .at = {
		"type", members->type, "title", kind_of(problem)->title, "detail", problem->detail
	} };
	snprintf(members->type, sizeof(members->type), "urn:npamp:error:%s", name_of(problem));
}

static void json_text(yajl_gen json, const char *text)
{
	yajl_gen_string(json, (const unsigned char *)text, strlen(text));
}

/* Appends an object, and leaves out its first @skip octets. */
static void add_json(struct buffer *to, const struct problem *problem, bool with_status,
		     size_t skip)
{
	yajl_gen json = must(yajl_gen_alloc(NULL));
	const unsigned char *text;
	struct members members;
	size_t len;

	list_members(&members, problem);
	yajl_gen_map_open(json);
	for (size_t i = 0; i < ARRAY_SIZE(members.at); i++)
		json_text(json, members.at[i]);
	if (with_status) {
		json_text(json, "status");
		yajl_gen_integer(json, problem->status);
	}
	json_text(json, "retrySafe");
	yajl_gen_bool(json, problem->retry_safe);
	yajl_gen_map_close(json);
	yajl_gen_get_buf(json, &text, &len);
	buffer_add(to, span_of(text + skip, len - skip));
	yajl_gen_free(json);
}

void problem_put(struct link *link, const struct problem *problem, bool head, bool closing)
{
	const struct kind *kind = kind_of(problem);
	struct buffer body = {};

	add_json(&body, problem, true, 0);
	buffer_add(&body, npamp_str("\n"));

	put_status(link, kind->status, npamp_str(kind->title));
	put_literal(link, "content-type: application/problem+json\r\n"
			  "cache-control: no-store\r\n"
			  "proxy-status: npamp-gateway; error=");
	link_add(link, npamp_str(kind->error));
	put_literal(link, "; details=\"");
	link_add(link, npamp_str(name_of(problem)));
	put_literal(link, "\"\r\n");
	link_add(link, npamp_str(kind->headers));
	put_length(link, buffer_len(&body));
	if (closing)
		put_literal(link, "connection: close\r\n");
	put_literal(link, "\r\n");
	if (!head)
		link_add(link, buffer_span(&body));
	buffer_release(&body);
}

static void add_cbor_text(struct buffer *to, const char *text)
{
	unsigned char head[CBOR_HEAD_MAX];

	buffer_add(to, span_of(head, cbor_encode_string_start(strlen(text), head, sizeof(head))));
	buffer_add(to, npamp_str(text));
}

/* @map has so few pairs that its first octet counts them. */
static void extend_cbor(struct buffer *map, const struct problem *problem)
{
	struct members members;
	unsigned char flag;

	list_members(&members, problem);
	for (size_t i = 0; i < ARRAY_SIZE(members.at); i++)
		add_cbor_text(map, members.at[i]);
	add_cbor_text(map, "retrySafe");
	buffer_add(map, span_of(&flag, cbor_encode_bool(problem->retry_safe, &flag, 1)));
	map->data[0] += ARRAY_SIZE(members.at) / 2 + 1;
}

void problem_extend(struct buffer *message, enum npamp_content content,
		    const struct problem *problem)
{
	if (content == NPAMP_CONTENT_CBOR) {
		extend_cbor(message, problem);
	} else {
		message->data[message->end - 1] = ',';
		add_json(message, problem, false, strlen("{"));
	}
}

void refuse_request(struct watch *assoc, __s64 exchange, enum npamp_error error,
		    const char *format, ...)
{
	struct npamp_message msg = { .kind = NPAMP_FAILED, .exchange = exchange, .error = error };
	char text[UINT8_MAX + 1];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	msg.body = npamp_str(text);
	service_complain("%s: %s", npamp_error_name(error), text);
	if (exchange)
		npamp_send(assoc->conn, &msg, NULL);
}
