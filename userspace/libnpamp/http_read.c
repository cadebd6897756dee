// SPDX-License-Identifier: MIT
/* The kernel has validated the object, so this only finds its parts. */
#include <errno.h>
#include <stdlib.h>

#include "http.h"
#include "item.h"
#include "words.h"

/* Above the kernel's limit for an extension's value. */
#define EXTENSION_DEPTH	64

static bool read_pair(struct npamp_span *rest, __u64 *key, struct item *value)
{
	if (!item_read(rest, value))
		return false;
	*key = value->number;
	return item_read(rest, value);
}

static bool skip_value(struct npamp_span *rest, const struct item *value)
{
	bool too_deep = false;

	return item_skip(rest, value, EXTENSION_DEPTH, &too_deep);
}

static bool read_field(struct npamp_span *rest, struct npamp_field *field)
{
	struct item pair, name, value;

	if (!item_read(rest, &pair) || !item_read(rest, &name) || !item_read(rest, &value))
		return false;
	*field = (struct npamp_field){ .name = name.span, .value = value.span };
	return true;
}

static int read_fields(struct http_reader *reader, struct npamp_span *rest, size_t count)
{
	if (reader->count + count > reader->room) {
		void *fields = reallocarray(reader->fields, reader->count + count,
					    sizeof(*reader->fields));

		if (!fields)
			return -ENOMEM;
		reader->fields = fields;
		reader->room = reader->count + count;
	}
	while (count--)
		if (!read_field(rest, &reader->fields[reader->count++]))
			return -EBADMSG;
	return 0;
}

/* Marks the fields from @first up to @end that the next @count entries repeat. */
static bool read_selection(struct http_reader *reader, struct npamp_span *rest, size_t count,
			   size_t first, size_t end)
{
	struct npamp_field chosen;

	while (count--) {
		if (!read_field(rest, &chosen))
			return false;
		for (size_t i = first; i < end; i++)
			reader->fields[i].selected |=
				span_equal(reader->fields[i].name, chosen.name) &&
				span_equal(reader->fields[i].value, chosen.value);
	}
	return true;
}

static bool read_redirect(struct npamp_http *http, struct npamp_span *rest, size_t pairs)
{
	struct item value;
	__u64 key;

	while (pairs--) {
		if (!read_pair(rest, &key, &value) || !skip_value(rest, &value))
			return false;
		if (key == REDIRECT_LOCATION)
			http->location = value.span;
		else if (key == REDIRECT_PRESERVE)
			http->preserve_method = value.number;
	}
	return true;
}

static bool read_passthrough(struct http_reader *reader, struct npamp_span *rest, size_t pairs)
{
	size_t headers = reader->http.header_count;
	struct item value;
	bool good = true;
	__u64 key;

	while (good && pairs--) {
		if (!read_pair(rest, &key, &value))
			return false;
		if (key == PASS_HEADERS)
			good = read_selection(reader, rest, value.number, 0, headers);
		else if (key == PASS_TRAILERS)
			good = read_selection(reader, rest, value.number, headers, reader->count);
		else if (key == PASS_REDIRECT)
			good = read_redirect(&reader->http, rest, value.number);
		else if (key == PASS_WELL_KNOWN)
			reader->http.well_known = value.span;
		else
			good = skip_value(rest, &value);
	}
	return good;
}

static int read_member(struct http_reader *reader, struct npamp_span *rest,
		       struct npamp_span *body)
{
	struct npamp_http *http = &reader->http;
	struct item value;
	__u64 key;

	if (!read_pair(rest, &key, &value))
		return -EBADMSG;
	switch (key) {
	case HTTP_KIND:
		return 0;
	case HTTP_METHOD:
		http->method = value.span;
		return 0;
	case HTTP_TARGET:
		http->target = value.span;
		return 0;
	case HTTP_AUTHORITY:
		http->authority = value.span;
		return 0;
	case HTTP_SCHEME:
		http->scheme = value.span;
		return 0;
	case HTTP_STATUS:
		http->status = value.number;
		return 0;
	case HTTP_REASON:
		http->reason = value.span;
		return 0;
	case HTTP_BODY:
		*body = value.span;
		return 0;
	case HTTP_HEADERS:
		http->header_count = value.number;
		return read_fields(reader, rest, value.number);
	case HTTP_TRAILERS:
		http->trailer_count = value.number;
		return read_fields(reader, rest, value.number);
	case HTTP_PASSTHROUGH:
		return read_passthrough(reader, rest, value.number) ? 0 : -EBADMSG;
	}
	return skip_value(rest, &value) ? 0 : -EBADMSG;
}

int http_read(struct http_reader *reader, struct npamp_message *msg, struct npamp_failure *why)
{
	struct npamp_span rest = msg->body;
	struct item object = {};
	int err = 0;

	reader->http = (struct npamp_http){};
	reader->count = 0;
	msg->body.len = 0;
	/* The record's content type is the object's; a header has the body's. */
	msg->content = NPAMP_CONTENT_DEFAULT;

	/* An end may have no object. */
	if (rest.len && !item_read(&rest, &object))
		err = -EBADMSG;
	while (!err && object.number--)
		err = read_member(reader, &rest, &msg->body);
	if (err == -ENOMEM)
		return fail_memory(why);
	if (err)
		return fail_reason(why, NPAMP_R_HTTP_OBJECT, NPAMP_E_ENVELOPE_MALFORMED);

	reader->http.headers = reader->fields;
	reader->http.trailers = reader->count ? reader->fields + reader->http.header_count : NULL;
	if (msg->kind != NPAMP_EVENT)
		msg->http = &reader->http;
	return 0;
}
