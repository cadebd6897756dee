// SPDX-License-Identifier: MIT
#include <ctype.h>

#include "fields.h"

struct npamp_span trim(struct npamp_span text)
{
	while (text.len && isblank((unsigned char)text.ptr[0]))
		text = span_of(text.ptr + 1, text.len - 1);
	while (text.len && isblank((unsigned char)text.ptr[text.len - 1]))
		text.len--;
	return text;
}

bool is_field_text(struct npamp_span text)
{
	for (size_t i = 0; i < text.len; i++) {
		unsigned char c = text.ptr[i];

		if ((c < ' ' && c != '\t') || c == 0x7f)
			return false;
	}
	return true;
}

bool is_visible(struct npamp_span text)
{
	for (size_t i = 0; i < text.len; i++)
		if (text.ptr[i] <= ' ' || text.ptr[i] > '~')
			return false;
	return true;
}

bool skip_prefix(struct npamp_span *text, struct npamp_span prefix)
{
	if (!span_same_letters(span_clip(*text, prefix.len), prefix))
		return false;
	*text = span_of(text->ptr + prefix.len, text->len - prefix.len);
	return true;
}

size_t count_headers(const struct npamp_http *http, const char *name)
{
	struct npamp_span wanted = npamp_str(name);
	size_t count = 0;

	for (size_t i = 0; i < http->header_count; i++)
		count += span_same_letters(http->headers[i].name, wanted);
	return count;
}

struct npamp_span header_value(const struct npamp_http *http, const char *name)
{
	const struct npamp_field *field = find_header(http, name);

	return field ? field->value : span_of("", 0);
}

/* Takes the first item off a list that is not empty. */
static struct npamp_span take_item(struct npamp_span *list)
{
	const char *comma = memchr(list->ptr, ',', list->len);
	struct npamp_span item = comma ? span_of(list->ptr, comma - list->ptr) : *list;

	*list = comma ? span_of(comma + 1, list->len - item.len - 1) : span_of(NULL, 0);
	return trim(item);
}

bool header_lists(const struct npamp_http *http, const char *name, struct npamp_span token)
{
	for (size_t i = 0; i < http->header_count; i++) {
		struct npamp_span list = http->headers[i].value;

		if (!is_field(&http->headers[i], name))
			continue;
		while (list.len)
			if (span_same_letters(take_item(&list), token))
				return true;
	}
	return false;
}

bool fields_are_text(const struct npamp_http *http)
{
	for (size_t i = 0; i < http->header_count; i++)
		if (!is_field_text(http->headers[i].value))
			return false;
	for (size_t i = 0; i < http->trailer_count; i++)
		if (!is_field_text(http->trailers[i].value))
			return false;
	return true;
}

/* RFC 9110, section 7.6.1.  Host travels as the authority, and Expect is met here. */
static bool is_hop_by_hop(struct npamp_span name)
{
	static const struct npamp_span names[] = {
		LITERAL("connection"), LITERAL("keep-alive"), LITERAL("proxy-connection"),
		LITERAL("proxy-authenticate"), LITERAL("proxy-authorization"), LITERAL("te"),
		LITERAL("transfer-encoding"), LITERAL("upgrade"), LITERAL("host"),
		LITERAL("expect"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (span_same_letters(name, names[i]))
			return true;
	return false;
}

/* Empties the names of the @count @fields that a Connection header lists. */
static void strike_listed(const struct npamp_http *http, struct npamp_field *fields, size_t count)
{
	for (size_t i = 0; i < http->header_count; i++) {
		struct npamp_span list = http->headers[i].value;

		if (!span_is_caseless(http->headers[i].name, "connection"))
			continue;
		while (list.len) {
			struct npamp_span item = take_item(&list);

			for (size_t j = 0; item.len && j < count; j++)
				if (span_same_letters(fields[j].name, item))
					fields[j].name.len = 0;
		}
	}
}

struct npamp_field *keep_end_to_end(struct npamp_http *http)
{
	size_t count = http->header_count + http->trailer_count, kept = 0, headers = 0;
	static struct npamp_field *fields;
	static size_t room;

	if (count >= room) {
		room = count + 1;
		fields = must(reallocarray(fields, room, sizeof(*fields)));
	}
	for (size_t i = 0; i < count; i++)
		fields[i] = i < http->header_count ? http->headers[i] :
			    http->trailers[i - http->header_count];
	strike_listed(http, fields, count);
	for (size_t i = 0; i < count; i++) {
		if (!fields[i].name.len || is_hop_by_hop(fields[i].name))
			continue;
		fields[kept++] = fields[i];
		headers += i < http->header_count;
	}
	http->headers = fields;
	http->header_count = headers;
	http->trailers = fields + headers;
	http->trailer_count = kept - headers;
	return fields;
}

void put_number(struct link *link, __u64 number, unsigned int base)
{
	char digits[20], *end = digits + sizeof(digits), *at = end;

	do {
		*--at = "0123456789abcdef"[number % base];
		number /= base;
	} while (number);
	link_add(link, span_of(at, end - at));
}

void put_field(struct link *link, struct npamp_span name, struct npamp_span value)
{
	struct buffer *out = &link->out;
	char *to;

	buffer_reserve(out, name.len + value.len + strlen(": \r\n"));
	to = span_put(span_put(out->data + out->end, name), npamp_str(": "));
	to = span_put(span_put(to, value), npamp_str("\r\n"));
	out->end = to - out->data;
}

void put_length(struct link *link, __u64 length)
{
	put_literal(link, "content-length: ");
	put_number(link, length, 10);
	put_literal(link, "\r\n");
}

void put_status(struct link *link, unsigned int status, struct npamp_span reason)
{
	put_literal(link, "HTTP/1.1 ");
	put_number(link, status, 10);
	put_literal(link, " ");
	if (is_field_text(reason))
		link_add(link, reason);
	put_literal(link, "\r\n");
}

void put_fields(struct link *link, const struct npamp_field *fields, size_t count, __s64 length)
{
	bool has_length = false;

	for (size_t i = 0; i < count; i++) {
		if (!span_is_caseless(fields[i].name, "content-length")) {
			put_field(link, fields[i].name, fields[i].value);
		} else if (length >= 0 && !has_length) {
			put_length(link, length);
			has_length = true;
		}
	}
	if (length >= 0 && !has_length)
		put_length(link, length);
}
