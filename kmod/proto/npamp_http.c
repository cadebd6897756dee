// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "proto/npamp_cbor.h"
#include "proto/npamp_http.h"
#include "proto/npamp_limits.h"
#include "proto/npamp_text.h"

/*
 * The body is stepped over.  These bound the work on everything else, which
 * is read octet by octet, and compared with the passthrough block.
 */
#define MAX_LIST_LEN		(256 << 10)
#define MAX_SELECTION_LEN	(64 << 10)
#define MAX_EXTENSION_DEPTH	8

enum {
	KEY_KIND = 1, KEY_METHOD, KEY_TARGET, KEY_AUTHORITY, KEY_SCHEME, KEY_STATUS,
	KEY_REASON, KEY_HEADERS, KEY_BODY, KEY_TRAILERS, KEY_PASSTHROUGH,
	KEY_FIRST_EXTENSION = 64,
};

enum { PASS_HEADERS = 1, PASS_TRAILERS, PASS_REDIRECT, PASS_WELL_KNOWN };
enum { REDIRECT_LOCATION = 1, REDIRECT_PRESERVE_METHOD };

/* Section 4.2, by the kind of message that carries the object. */
static const struct shape {
	u8 kind;
	u16 required;
	u16 optional;
} shapes[] = {
	[NPAMP_REQUEST] = { 1, BIT(KEY_METHOD) | BIT(KEY_TARGET),
			    BIT(KEY_AUTHORITY) | BIT(KEY_SCHEME) | BIT(KEY_HEADERS) |
			    BIT(KEY_BODY) | BIT(KEY_PASSTHROUGH) },
	[NPAMP_RESPONSE] = { 2, BIT(KEY_STATUS),
			     BIT(KEY_REASON) | BIT(KEY_HEADERS) | BIT(KEY_BODY) |
			     BIT(KEY_PASSTHROUGH) },
	[NPAMP_EVENT] = { 3, 0, BIT(KEY_BODY) },
	[NPAMP_END] = { 4, 0, BIT(KEY_HEADERS) | BIT(KEY_TRAILERS) | BIT(KEY_PASSTHROUGH) },
};

struct field {
	struct npamp_span name;
	struct npamp_span value;
};

struct reader {
	struct npamp_span input;
	/* The entries of the two lists, once they have been checked. */
	struct npamp_span headers;
	struct npamp_span trailers;
	const struct npamp_msg *msg;
	struct npamp_http *http;
	bool over_limit;
};

static bool is_origin_form(struct npamp_span target)
{
	return target.len && target.data[0] == '/' && npamp_text_is_visible(target);
}

static bool field_is(const struct field *field, struct npamp_span name, struct npamp_span value)
{
	return npamp_span_equal(field->value, value) && npamp_text_same_letters(field->name, name);
}

static bool read_text(struct reader *r, struct npamp_span *text)
{
	if (!npamp_cbor_octets(&r->input, NPAMP_CBOR_TEXT, text))
		return false;
	r->over_limit = text->len > MAX_LIST_LEN;
	return !r->over_limit && npamp_text_is_utf8(*text);
}

/* It reads no octet of the name, since a list is walked once for each selected field. */
static bool take_field(struct npamp_span *list, struct field *field)
{
	u64 count;

	return npamp_cbor_head(list, NPAMP_CBOR_ARRAY, &count) && count == 2 &&
	       npamp_cbor_octets(list, NPAMP_CBOR_TEXT, &field->name) &&
	       npamp_cbor_octets(list, NPAMP_CBOR_BYTES, &field->value);
}

static bool list_has(struct npamp_span list, struct npamp_span name, struct npamp_span value)
{
	struct field field;

	while (take_field(&list, &field))
		if (field_is(&field, name, value))
			return true;
	return false;
}

/* Section 4.4.  A sender must use lower case, and a receiver accept either. */
static bool read_list(struct reader *r, struct npamp_span *list)
{
	struct field field;
	u64 count;

	if (!npamp_cbor_head(&r->input, NPAMP_CBOR_ARRAY, &count))
		return false;
	r->over_limit = count > READ_ONCE(npamp_limits.max_http_fields);
	*list = r->input;
	while (count-- && !r->over_limit) {
		if (!take_field(&r->input, &field))
			return false;
		r->over_limit = list->len - r->input.len > MAX_LIST_LEN;
		if (!r->over_limit && !npamp_text_is_token(field.name, r->msg->from_wire))
			return false;
	}
	list->len -= r->input.len;
	return !r->over_limit;
}

/* Section 5.2: the passthrough can never contradict the message. */
static bool read_selection(struct reader *r, struct npamp_span from)
{
	struct npamp_span selection;
	struct field field;

	if (!read_list(r, &selection))
		return false;
	r->over_limit = selection.len > MAX_SELECTION_LEN;
	if (r->over_limit)
		return false;
	while (take_field(&selection, &field))
		if (!list_has(from, field.name, field.value))
			return false;
	return true;
}

/* Section 5.3.  The end of a stream has neither the status nor the headers. */
static bool read_redirect(struct reader *r)
{
	static const struct npamp_span name = NPAMP_SPAN("location");
	bool end = r->msg->kind == NPAMP_END;
	struct npamp_span location;
	u64 count, key = 0;

	if ((!end && (r->http->status < 300 || r->http->status > 399)) ||
	    !npamp_cbor_head(&r->input, NPAMP_CBOR_MAP, &count))
		return false;
	while (count--) {
		if (!npamp_cbor_key(&r->input, &key) || key > REDIRECT_PRESERVE_METHOD)
			return false;
		if (key == REDIRECT_PRESERVE_METHOD) {
			if (!npamp_cbor_bool(&r->input))
				return false;
		} else if (!read_text(r, &location) ||
			   (!end && !list_has(r->headers, name, location))) {
			return false;
		}
	}
	return true;
}

static bool read_passthrough_value(struct reader *r, u64 key)
{
	struct npamp_span text;

	switch (key) {
	case PASS_HEADERS:
		return read_selection(r, r->headers);
	case PASS_TRAILERS:
		return read_selection(r, r->trailers);
	case PASS_REDIRECT:
		return read_redirect(r);
	case PASS_WELL_KNOWN:
		return read_text(r, &text);
	}
	return false;
}

static bool read_passthrough(struct reader *r)
{
	u64 count, key = 0;

	if (!npamp_cbor_head(&r->input, NPAMP_CBOR_MAP, &count))
		return false;
	while (count--)
		if (!npamp_cbor_key(&r->input, &key) || !read_passthrough_value(r, key))
			return false;
	return true;
}

static bool read_value(struct reader *r, u64 key)
{
	struct npamp_http *http = r->http;
	struct npamp_span text;

	switch (key) {
	case KEY_METHOD:
		return read_text(r, &http->method) &&
		       npamp_text_is_token(http->method, true);
	case KEY_TARGET:
		return read_text(r, &http->target) &&
		       is_origin_form(http->target);
	case KEY_AUTHORITY:
	case KEY_SCHEME:
	case KEY_REASON:
		return read_text(r, &text);
	case KEY_STATUS:
		return npamp_cbor_head(&r->input, NPAMP_CBOR_UINT, &http->status) &&
		       http->status >= 100 && http->status <= 599;
	case KEY_HEADERS:
		return read_list(r, &r->headers);
	case KEY_BODY:
		return npamp_cbor_octets(&r->input, NPAMP_CBOR_BYTES, &http->body);
	case KEY_TRAILERS:
		return read_list(r, &r->trailers);
	case KEY_PASSTHROUGH:
		return read_passthrough(r);
	}

	/* Section 4.6.  Extensions come last, so together they get one list's room. */
	r->over_limit = key >= KEY_FIRST_EXTENSION && r->input.len > MAX_LIST_LEN;
	return key >= KEY_FIRST_EXTENSION && !r->over_limit &&
	       npamp_cbor_skip(&r->input, MAX_EXTENSION_DEPTH);
}

/*
 * Section 4.7: a method in the envelope must be the object's "METHOD /target".  One that
 * is as long as an envelope allows may be only the start of that.
 */
static bool routing_key_agrees(const struct npamp_msg *msg, const struct npamp_http *http)
{
	u32 at = http->method.len;
	struct npamp_span target;

	if (msg->method_len <= at)
		return !msg->method_len;
	target = (struct npamp_span){ msg->method + at + 1, msg->method_len - at - 1 };
	return npamp_span_begins(npamp_msg_method(msg), http->method) && msg->method[at] == ' ' &&
	       npamp_span_begins(http->target, target) &&
	       (target.len == http->target.len || msg->method_len == U8_MAX);
}

/* What the headers of a response with no body say of a body that is still to come. */
static void read_body_signs(struct npamp_span headers, struct npamp_http *http)
{
	static const struct npamp_span length = NPAMP_SPAN("content-length");
	static const struct npamp_span coding = NPAMP_SPAN("transfer-encoding");
	static const struct npamp_span type = NPAMP_SPAN("content-type");
	static const struct npamp_span events = NPAMP_SPAN("text/event-stream");
	static const struct npamp_span zero = NPAMP_SPAN("0");
	struct field field;

	while (take_field(&headers, &field)) {
		if (npamp_text_same_letters(field.name, type) && field.value.len >= events.len) {
			field.value.len = events.len;
			http->announces_body |= npamp_text_same_letters(field.value, events);
		} else if (field_is(&field, length, zero)) {
			http->zero_length = true;
		} else if (npamp_text_same_letters(field.name, length) ||
			   npamp_text_same_letters(field.name, coding)) {
			http->announces_body = true;
		}
	}
}

/* @msg is a request, notification, response, event or end. */
int npamp_http_read(const struct npamp_msg *msg, struct npamp_http *http)
{
	const struct shape *shape = &shapes[msg->kind == NPAMP_NOTIFY ? NPAMP_REQUEST : msg->kind];
	struct reader r = { .input = { msg->payload, msg->payload_len }, .msg = msg, .http = http };
	u64 count, kind, key = 0;
	u32 present = 0;

	*http = (struct npamp_http){};
	if (!npamp_cbor_head(&r.input, NPAMP_CBOR_MAP, &count) || !count-- ||
	    !npamp_cbor_key(&r.input, &key) || key != KEY_KIND ||
	    !npamp_cbor_head(&r.input, NPAMP_CBOR_UINT, &kind))
		return NPAMP_R_HTTP_OBJECT;
	if (kind != shape->kind)
		return NPAMP_R_HTTP_MISMATCH;

	while (count--) {
		if (!npamp_cbor_key(&r.input, &key) || !read_value(&r, key))
			return r.over_limit ? NPAMP_R_HTTP_FIELDS : NPAMP_R_HTTP_OBJECT;
		if (key < KEY_FIRST_EXTENSION)
			present |= BIT(key);
	}
	if (r.input.len || (present & ~shape->optional) != shape->required)
		return NPAMP_R_HTTP_OBJECT;

	if (http->status && !http->body.data)
		read_body_signs(r.headers, http);
	return !http->method.len || routing_key_agrees(msg, http) ? 0 : NPAMP_R_HTTP_MISMATCH;
}
