// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <yyjson.h>

#include "fields.h"
#include "problem.h"

static const char *const causes[] = {
	[CAUSE_REFUSED] = "connection_refused",
	[CAUSE_UNREACHABLE] = "destination_ip_unroutable",
	[CAUSE_TIMEOUT] = "connection_timeout",
	[CAUSE_CERTIFICATE] = "tls_certificate_error",
	[CAUSE_TLS] = "tls_protocol_error",
	[CAUSE_CLOSED] = "connection_terminated",
	[CAUSE_SLOW] = "http_response_timeout",
	[CAUSE_MALFORMED] = "http_protocol_error",
	[CAUSE_CUT] = "http_response_incomplete",
	[CAUSE_TOO_LARGE] = "http_response_body_size",
	[CAUSE_UPGRADE] = "http_upgrade_failed",
	[CAUSE_WITHHELD] = "proxy_internal_response",
};

/* The errors are those of Proxy-Status, RFC 9209. */
static const struct kind {
	unsigned int status;
	const char *title, *error, *headers;
	unsigned int close_code;
} kinds[] = {
	{ 502, "Bad Gateway", "connection_terminated", "", 1011 },
	{ 400, "Bad Request", "http_request_error", "", 1007 },
	{ 403, "Forbidden", "http_request_denied", "", 1008 },
	{ 404, "Not Found", "http_request_error", "", 1008 },
	{ 408, "Request Timeout", "http_request_error", "", 1008 },
	{ 413, "Content Too Large", "http_request_error", "", 1009 },
	{ 414, "URI Too Long", "http_request_error", "", 1009 },
	{ 426, "Upgrade Required", "http_request_error",
	  "upgrade: websocket\r\nsec-websocket-version: 13\r\n", 1002 },
	{ 429, "Too Many Requests", "http_request_denied", "", 1013 },
	{ 431, "Request Header Fields Too Large", "http_request_error", "", 1009 },
	{ 501, "Not Implemented", "http_request_denied", "", 1003 },
	{ 503, "Service Unavailable", "destination_unavailable", "", 1013 },
	{ 504, "Gateway Timeout", "http_response_timeout", "", 1011 },
	{ 505, "HTTP Version Not Supported", "http_request_error", "", 1002 },
};

const char *cause_name(enum cause cause)
{
	return causes[cause];
}

static const char *find_cause(const struct npamp_failure *why)
{
	const char *mark = strrchr(why->text, '(');

	for (size_t i = 0; mark && i < ARRAY_SIZE(causes); i++)
		if (!strncmp(mark + 1, causes[i], strlen(causes[i])))
			return causes[i];
	return !why->retry_safe && why->error == NPAMP_E_ENVELOPE_MALFORMED ?
	       causes[CAUSE_MALFORMED] : NULL;
}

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
	if (why->reason == NPAMP_R_RATE)
		return 429;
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
		.retry_after_ms = why->retry_after_ms,
		.detail = why->text,
		.cause = find_cause(why),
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

const char *problem_type(const struct problem *problem, char type[PROBLEM_TYPE_SIZE])
{
	snprintf(type, PROBLEM_TYPE_SIZE, "urn:npamp:error:%s", name_of(problem));
	return type;
}

const char *problem_title(const struct problem *problem)
{
	return kind_of(problem)->title;
}

/* For free(). */
static struct npamp_span as_json(const struct problem *problem)
{
	yyjson_mut_doc *doc = must(yyjson_mut_doc_new(NULL));
	yyjson_mut_val *root = must(yyjson_mut_obj(doc));
	char type[PROBLEM_TYPE_SIZE];
	struct npamp_span json;

	yyjson_mut_obj_add_str(doc, root, "type", problem_type(problem, type));
	yyjson_mut_obj_add_str(doc, root, "title", problem_title(problem));
	yyjson_mut_obj_add_strn(doc, root, "detail", problem->detail,
				utf8_prefix(npamp_str(problem->detail)));
	yyjson_mut_obj_add_uint(doc, root, "status", problem->status);
	yyjson_mut_obj_add_bool(doc, root, "retrySafe", problem->retry_safe);
	json.ptr = must(yyjson_mut_val_write(root, YYJSON_WRITE_NEWLINE_AT_END, &json.len));
	yyjson_mut_doc_free(doc);
	return json;
}

static void put_cors(struct link *link, struct npamp_span origin)
{
	put_field(link, npamp_str("access-control-allow-origin"), origin);
	put_literal(link, "access-control-allow-credentials: true\r\n"
			  "access-control-expose-headers: proxy-status, retry-after\r\n"
			  "vary: origin\r\n");
}

void problem_put(struct link *link, const struct problem *problem, bool head, bool closing)
{
	const struct kind *kind = kind_of(problem);
	struct npamp_span body = as_json(problem);

	put_status(link, kind->status, npamp_str(kind->title));
	put_date(link);
	put_literal(link, "content-type: application/problem+json\r\n"
			  "cache-control: no-store\r\n"
			  "proxy-status: npamp-gateway; error=");
	link_add(link, npamp_str(problem->cause ?: kind->error));
	put_literal(link, "; details=\"");
	link_add(link, npamp_str(name_of(problem)));
	put_literal(link, "\"\r\n");
	link_add(link, npamp_str(kind->headers));
	if (problem->status == 429) {
		put_literal(link, "retry-after: ");
		put_number(link, (problem->retry_after_ms + 999ULL) / 1000 ?: 1, 10);
		put_literal(link, "\r\n");
	}
	if (problem->origin.len)
		put_cors(link, problem->origin);
	put_length(link, body.len);
	if (closing)
		put_literal(link, "connection: close\r\n");
	put_literal(link, "\r\n");
	if (!head)
		link_add(link, body);
	free((void *)body.ptr);
}

__printf(3, 0) static void send_failure(struct watch *assoc, struct npamp_message msg,
					const char *format, va_list args)
{
	char text[UINT8_MAX + 1];

	vsnprintf(text, sizeof(text), format, args);
	msg.kind = NPAMP_FAILED;
	msg.body = npamp_str(text);
	service_complain("%s: %s", npamp_error_name(msg.error), text);
	if (msg.exchange)
		npamp_send(assoc->conn, &msg, NULL);
}

void refuse_request(struct watch *assoc, __s64 exchange, enum npamp_error error,
		    const char *format, ...)
{
	va_list args;

	va_start(args, format);
	send_failure(assoc, (struct npamp_message){ .exchange = exchange, .error = error }, format,
		     args);
	va_end(args);
}

void refuse_unstarted(struct watch *assoc, __s64 exchange, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	send_failure(assoc, (struct npamp_message){
		.exchange = exchange, .error = NPAMP_E_NOT_DELIVERED, .retry_safe = true
	}, format, args);
	va_end(args);
}

void refuse_message(struct watch *assoc, const struct npamp_message *msg,
		    enum npamp_reason reason, enum npamp_error error, const char *format, ...)
{
	va_list args;

	npamp_report(assoc->conn, msg, reason, 0);
	va_start(args, format);
	send_failure(assoc, (struct npamp_message){
		.exchange = msg->exchange, .error = error, .retry_safe = true
	}, format, args);
	va_end(args);
}
