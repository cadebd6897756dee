// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <openssl/asn1.h>
#include <time.h>

#include "fields.h"

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

struct npamp_span trim(struct npamp_span text)
{
	while (text.len && is_blank(text.ptr[0]))
		text = span_of(text.ptr + 1, text.len - 1);
	while (text.len && is_blank(text.ptr[text.len - 1]))
		text.len--;
	return text;
}

/* A tab is the one control character that may stand in a field, so it gets a space's bit. */
static inline bool is_field_word(__u64 word)
{
	__u64 others = word ^ EACH_OCTET * '\t', low = EACH_OCTET * 0x7f;
	__u64 tabs = ~(((others & low) + low) | others | low);

	return word_has_no_control(word | tabs >> 2) && !word_has(word, 0x7f);
}

bool is_field_text(struct npamp_span text)
{
	return span_all(text, is_field_word);
}

bool is_visible(struct npamp_span text)
{
	for (size_t i = 0; i < text.len; i++)
		if (text.ptr[i] <= ' ' || text.ptr[i] > '~')
			return false;
	return true;
}

size_t utf8_prefix(struct npamp_span text)
{
	const unsigned char *octets = (const unsigned char *)text.ptr;
	size_t at = 0;

	while (at < text.len) {
		unsigned long value = 0;
		int len = octets[at] < 0x80 ? 1 : UTF8_getc(octets + at, text.len - at, &value);

		if (len <= 0 || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
			break;
		at += len;
	}
	return at;
}

static char fold(char c)
{
	return isalnum((unsigned char)c) ? to_lower(c) : '_';
}

bool names_look_alike(struct npamp_span a, struct npamp_span b)
{
	if (a.len != b.len)
		return false;
	for (size_t i = 0; i < a.len; i++)
		if (fold(a.ptr[i]) != fold(b.ptr[i]))
			return false;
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
bool is_hop_by_hop(struct npamp_span name)
{
	static const struct npamp_span names[] = {
		LITERAL("connection"), LITERAL("keep-alive"), LITERAL("proxy-connection"),
		LITERAL("proxy-authenticate"), LITERAL("proxy-authorization"), LITERAL("te"),
		LITERAL("transfer-encoding"), LITERAL("upgrade"), LITERAL("host"),
		LITERAL("expect"),
	};

#pragma GCC unroll 16
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (name.len == names[i].len && to_lower(*name.ptr) == *names[i].ptr &&
		    span_same_letters(name, names[i]))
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

__flatten struct npamp_field *keep_end_to_end(struct npamp_http *http)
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

void drop_headers(struct npamp_http *http, struct npamp_field *fields,
		  bool (*unwanted)(struct npamp_span name))
{
	size_t kept = 0;

	for (size_t i = 0; i < http->header_count; i++)
		if (!unwanted(fields[i].name))
			fields[kept++] = fields[i];
	http->header_count = kept;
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

/* RFC 9110, section 6.6.1.  The gateway never leaves the C locale. */
void put_date(struct link *link)
{
	static char line[64];
	static time_t made;
	time_t now = time(NULL);

	if (now != made)
		strftime(line, sizeof(line), "date: %a, %d %b %Y %H:%M:%S GMT\r\n", gmtime(&now));
	made = now;
	link_add(link, npamp_str(line));
}

void put_request_line(struct link *link, struct npamp_span method, const char *prefix,
		      struct npamp_span target)
{
	link_add(link, method);
	put_literal(link, " ");
	link_add(link, npamp_str(prefix));
	link_add(link, target);
	put_literal(link, " HTTP/1.1\r\n");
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

__flatten void put_fields(struct link *link, const struct npamp_field *fields, size_t count,
			  __s64 length)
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
