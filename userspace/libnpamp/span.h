/* SPDX-License-Identifier: MIT */
#ifndef NPAMP_SPAN_H
#define NPAMP_SPAN_H

#include "npamp.h"

#define LITERAL(text)	{ text, sizeof(text) - 1 }

static inline struct npamp_span span_of(const void *ptr, size_t len)
{
	return (struct npamp_span){ ptr, len };
}

static inline struct npamp_span span_clip(struct npamp_span span, size_t max)
{
	return span_of(span.ptr, span.len < max ? span.len : max);
}

static inline bool span_equal(struct npamp_span a, struct npamp_span b)
{
	return a.len == b.len && (a.ptr == b.ptr || !a.len || !memcmp(a.ptr, b.ptr, a.len));
}

static inline bool span_starts(struct npamp_span span, struct npamp_span start)
{
	return span_equal(span_clip(span, start.len), start);
}

/* At most @max octets of UTF-8, without cutting a character. */
static inline struct npamp_span text_clip(struct npamp_span text, size_t max)
{
	if (text.len > max)
		for (text.len = max; text.len && (text.ptr[text.len] & 0xc0) == 0x80;)
			text.len--;
	return text;
}

/* ASCII only: the application's locale must not change what a name means. */
static inline char to_lower(char c)
{
	return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c;
}

static inline bool span_same_letters(struct npamp_span a, struct npamp_span b)
{
	if (a.len != b.len)
		return false;
	if (span_equal(a, b))
		return true;
	for (size_t i = 0; i < a.len; i++)
		if (to_lower(a.ptr[i]) != to_lower(b.ptr[i]))
			return false;
	return true;
}

static inline bool span_is_caseless(struct npamp_span span, const char *text)
{
	return span_same_letters(span, npamp_str(text));
}

static inline char *span_put(char *to, struct npamp_span span)
{
	return span.len ? mempcpy(to, span.ptr, span.len) : to;
}

/* Copies @span to *@to, which it advances, and returns the copy. */
static inline struct npamp_span span_keep(char **to, struct npamp_span span)
{
	*to = span_put(*to, span);
	return span_of(*to - span.len, span.len);
}

/* Editors put a byte order mark before JSON.  It is carried, but not read. */
static inline struct npamp_span span_skip_bom(struct npamp_span text)
{
	if (text.len >= 3 && !memcmp(text.ptr, "\xef\xbb\xbf", 3))
		return span_of(text.ptr + 3, text.len - 3);
	return text;
}

#endif
