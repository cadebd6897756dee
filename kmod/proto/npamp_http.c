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

/* What is left of the object's map.  It is apart from the reader, to stay in registers. */
struct members {
	struct npamp_span input;
	u64 count;
	u32 present;	/* a bit for each key that has been read, below the extensions */
};

struct reader {
	/* The entries of the two lists, once they have been checked. */
	struct npamp_span headers;
	struct npamp_span trailers;
	const struct npamp_msg *msg;
	struct npamp_http *http;
	bool over_limit;
};

static inline bool is_origin_form(struct npamp_span target)
{
	return target.len && target.data[0] == '/' && npamp_text_is_visible(target);
}

static bool field_is(const struct field *field, struct npamp_span name, struct npamp_span value)
{
	return npamp_span_equal(field->value, value) && npamp_text_same_letters(field->name, name);
}

/* Returns false, since the object is refused. */
static bool pass_limit(struct reader *r)
{
	r->over_limit = true;
	return false;
}

/* The caller checks what is in it. */
static __always_inline bool take_text(struct reader *r, struct npamp_span *input,
				      struct npamp_span *text)
{
	if (!npamp_cbor_octets(input, NPAMP_CBOR_TEXT, text))
		return false;
	return text->len <= MAX_LIST_LEN || pass_limit(r);
}

static __always_inline bool read_text(struct reader *r, struct npamp_span *input,
				      struct npamp_span *text)
{
	return take_text(r, input, text) && npamp_text_is_utf8(*text);
}

/* It reads no octet of the name, since a list is walked once for each selected field. */
static __always_inline bool take_field(struct npamp_span *list, struct field *field)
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
static __always_inline bool read_list(struct reader *r, struct npamp_span *input,
				      struct npamp_span *list)
{
	struct npamp_span start;
	struct field field;
	u64 count;

	if (!npamp_cbor_head(input, NPAMP_CBOR_ARRAY, &count))
		return false;
	if (count > READ_ONCE(npamp_limits.max_http_fields))
		return pass_limit(r);
	for (start = *input; count; count--) {
		if (!take_field(input, &field))
			return false;
		if (start.len - input->len > MAX_LIST_LEN)
			return pass_limit(r);
		if (!npamp_text_is_token(field.name, r->msg->from_wire))
			return false;
	}
	*list = (struct npamp_span){ start.data, start.len - input->len };
	return true;
}

/* Section 5.2: the passthrough can never contradict the message. */
static bool read_selection(struct reader *r, struct npamp_span *input, struct npamp_span from)
{
	struct npamp_span selection;
	struct field field;

	if (!read_list(r, input, &selection))
		return false;
	if (selection.len > MAX_SELECTION_LEN)
		return pass_limit(r);
	while (take_field(&selection, &field))
		if (!list_has(from, field.name, field.value))
			return false;
	return true;
}

/* Section 5.3.  The end of a stream has neither the status nor the headers. */
static bool read_redirect(struct reader *r, struct npamp_span *input)
{
	static const struct npamp_span name = NPAMP_SPAN("location");
	bool end = r->msg->kind == NPAMP_END;
	struct npamp_span location;
	u64 count, key = 0;

	if ((!end && (r->http->status < 300 || r->http->status > 399)) ||
	    !npamp_cbor_head(input, NPAMP_CBOR_MAP, &count))
		return false;
	while (count--) {
		if (!npamp_cbor_key(input, &key) || key > REDIRECT_PRESERVE_METHOD)
			return false;
		if (key == REDIRECT_PRESERVE_METHOD) {
			if (!npamp_cbor_bool(input))
				return false;
		} else if (!read_text(r, input, &location) ||
			   (!end && !list_has(r->headers, name, location))) {
			return false;
		}
	}
	return true;
}

static bool read_passthrough_value(struct reader *r, struct npamp_span *input, u64 key)
{
	struct npamp_span text;

	switch (key) {
	case PASS_HEADERS:
	case PASS_TRAILERS:
		return read_selection(r, input, key == PASS_HEADERS ? r->headers : r->trailers);
	case PASS_REDIRECT:
		return read_redirect(r, input);
	case PASS_WELL_KNOWN:
		return read_text(r, input, &text);
	}
	return false;
}

static bool read_passthrough(struct reader *r, struct npamp_span *input)
{
	u64 count, key = 0;

	if (!npamp_cbor_head(input, NPAMP_CBOR_MAP, &count))
		return false;
	while (count--)
		if (!npamp_cbor_key(input, &key) || !read_passthrough_value(r, input, key))
			return false;
	return true;
}

static bool read_late_value(struct reader *r, struct npamp_span *input, u64 key)
{
	if (key == KEY_TRAILERS)
		return read_list(r, input, &r->trailers);
	if (key == KEY_PASSTHROUGH)
		return read_passthrough(r, input);
	if (key < KEY_FIRST_EXTENSION)
		return false;
	/* Section 4.6.  Extensions come last, so together they get one list's room. */
	return input->len > MAX_LIST_LEN ? pass_limit(r) :
					   npamp_cbor_skip(input, MAX_EXTENSION_DEPTH);
}

/* All that follows the body, as in few objects.  Returns the bits of its keys, or -1. */
static noinline int read_late_members(struct reader *r, struct npamp_span input, u64 count)
{
	u64 key = KEY_BODY;
	int present = 0;

	while (count--) {
		if (!npamp_cbor_key(&input, &key) || !read_late_value(r, &input, key))
			return -1;
		if (key < KEY_FIRST_EXTENSION)
			present |= BIT(key);
	}
	return input.len ? -1 : present;
}

/* Takes @key if it comes next.  It is under 24, and so its shortest form is one octet. */
static __always_inline bool take_key(struct members *m, u8 key)
{
	if (!m->input.len || *m->input.data != key || !m->count)
		return false;
	npamp_cbor_advance(&m->input, 1);
	m->count--;
	m->present |= BIT(key);
	return true;
}

/*
 * Keys ascend, so each is asked for in its turn, and one that is out of order is left over.
 * A token and a target are ASCII, and so need no check for UTF-8.
 */
static __always_inline bool read_members(struct reader *r, struct members *m,
					 struct npamp_http *http)
{
	struct npamp_span *input = &m->input, text;
	int late;

	if (take_key(m, KEY_METHOD) &&
	    !(take_text(r, input, &http->method) && npamp_text_is_token(http->method, true)))
		return false;
	if (take_key(m, KEY_TARGET) &&
	    !(take_text(r, input, &http->target) && is_origin_form(http->target)))
		return false;
	if ((take_key(m, KEY_AUTHORITY) && !read_text(r, input, &text)) ||
	    (take_key(m, KEY_SCHEME) && !read_text(r, input, &text)))
		return false;
	if (take_key(m, KEY_STATUS) && !(npamp_cbor_head(input, NPAMP_CBOR_UINT, &http->status) &&
					 http->status >= 100 && http->status <= 599))
		return false;
	if ((take_key(m, KEY_REASON) && !read_text(r, input, &text)) ||
	    (take_key(m, KEY_HEADERS) && !read_list(r, input, &r->headers)) ||
	    (take_key(m, KEY_BODY) && !npamp_cbor_octets(input, NPAMP_CBOR_BYTES, &http->body)))
		return false;
	if (!m->count)
		return !input->len;

	late = read_late_members(r, *input, m->count);
	m->present |= late;
	return late >= 0;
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
	if (!npamp_span_equal((struct npamp_span){ msg->method, at }, http->method) ||
	    msg->method[at] != ' ')
		return false;
	return msg->method_len == U8_MAX ? npamp_span_begins(http->target, target) :
					   npamp_span_equal(http->target, target);
}

/* What the headers of a response with no body say of a body that is still to come. */
static noinline void read_body_signs(struct npamp_span headers, struct npamp_http *http)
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
	struct members m = { .input = { msg->payload, msg->payload_len } };
	struct reader r = { .msg = msg, .http = http };
	u64 kind;

	*http = (struct npamp_http){};
	if (!npamp_cbor_head(&m.input, NPAMP_CBOR_MAP, &m.count) || !take_key(&m, KEY_KIND) ||
	    !npamp_cbor_head(&m.input, NPAMP_CBOR_UINT, &kind))
		return NPAMP_R_HTTP_OBJECT;
	if (kind != shape->kind)
		return NPAMP_R_HTTP_MISMATCH;

	if (!read_members(&r, &m, http))
		return r.over_limit ? NPAMP_R_HTTP_FIELDS : NPAMP_R_HTTP_OBJECT;
	if ((m.present & ~(BIT(KEY_KIND) | shape->optional)) != shape->required)
		return NPAMP_R_HTTP_OBJECT;

	if (http->status && !http->body.data)
		read_body_signs(r.headers, http);
	return !http->method.len || routing_key_agrees(msg, http) ? 0 : NPAMP_R_HTTP_MISMATCH;
}
