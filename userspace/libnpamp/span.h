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

#define WORD		sizeof(__u64)
#define EACH_OCTET	0x0101010101010101ULL

static inline __u64 word_at(const char *at)
{
	__u64 word;

	memcpy(&word, at, sizeof(word));
	return word;
}

/* A word that has each octet of @span, which has 1 to 8 of them, and no other. */
static inline __u64 span_word(struct npamp_span span)
{
	const __u8 *at = (const __u8 *)span.ptr;
	__u32 first, last;

	if (span.len < sizeof(first)) {
		first = at[0] * 0x0101U | at[span.len / 2] << 16 | (__u32)at[span.len - 1] << 24;
		last = first;
	} else {
		memcpy(&first, at, sizeof(first));
		memcpy(&last, at + span.len - sizeof(last), sizeof(last));
	}
	return (__u64)last << 32 | first;
}

/* The last word of @span, which is not empty.  It overlaps the one before it. */
static inline __u64 span_last_word(struct npamp_span span)
{
	return span.len < WORD ? span_word(span) : word_at(span.ptr + span.len - WORD);
}

/*
 * Whether @test holds for each word of @span.  Names and ids are a few words long, so a call
 * of the C library, or a loop over their octets, would cost more than the work.
 */
static __always_inline bool span_all(struct npamp_span span, bool (*test)(__u64 word))
{
	for (size_t at = 0; at + WORD < span.len; at += WORD)
		if (!test(word_at(span.ptr + at)))
			return false;
	return !span.len || test(span_last_word(span));
}

/* Not 0 if @word has an octet under @limit, which is at most 128.  Such a one borrows a bit. */
static inline __u64 word_has_under(__u64 word, __u8 limit)
{
	return (word - EACH_OCTET * limit) & ~word & EACH_OCTET * 0x80;
}

static inline __u64 word_has(__u64 word, __u8 octet)
{
	return word_has_under(word ^ EACH_OCTET * octet, 1);
}

static inline bool word_has_no_control(__u64 word)
{
	return !word_has_under(word, ' ');
}

static inline bool word_is_ascii(__u64 word)
{
	return !(word & EACH_OCTET * 0x80);
}

static inline bool span_equal(struct npamp_span a, struct npamp_span b)
{
	if (a.len != b.len)
		return false;
	if (!a.len || a.ptr == b.ptr)
		return true;
	if (a.len > 2 * WORD)
		return !memcmp(a.ptr, b.ptr, a.len);
	return span_last_word(a) == span_last_word(b) &&
	       (a.len <= WORD || word_at(a.ptr) == word_at(b.ptr));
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

/* The sums carry into the high bit of each octet from "A" on, and of each one after "Z". */
static inline __u64 word_to_lower(__u64 word)
{
	__u64 low = word & EACH_OCTET * 0x7f;
	__u64 capitals = (low + EACH_OCTET * (0x80 - 'A')) ^ (low + EACH_OCTET * (0x7f - 'Z'));

	return word | (capitals & ~word & EACH_OCTET * 0x80) >> 2;
}

static inline bool word_same_letters(__u64 a, __u64 b)
{
	return a == b || word_to_lower(a) == word_to_lower(b);
}

static inline bool same_letters(const char *a, const char *b, size_t len)
{
	for (size_t at = 0; at + WORD < len; at += WORD)
		if (!word_same_letters(word_at(a + at), word_at(b + at)))
			return false;
	return !len ||
	       word_same_letters(span_last_word(span_of(a, len)), span_last_word(span_of(b, len)));
}

/* The lengths nearly always tell, and so cost no call. */
static __always_inline bool span_same_letters(struct npamp_span a, struct npamp_span b)
{
	return a.len == b.len && same_letters(a.ptr, b.ptr, a.len);
}

static __always_inline bool span_is_caseless(struct npamp_span span, const char *text)
{
	return span_same_letters(span, npamp_str(text));
}

static inline char *span_put(char *to, struct npamp_span span)
{
	return span.len ? mempcpy(to, span.ptr, span.len) : to;
}

static inline char *span_put_lower(char *to, struct npamp_span span)
{
	__u64 word;

	if (span.len < WORD) {
		for (size_t at = 0; at < span.len; at++)
			to[at] = to_lower(span.ptr[at]);
		return to + span.len;
	}
	for (size_t at = 0; at + WORD < span.len; at += WORD) {
		word = word_to_lower(word_at(span.ptr + at));
		memcpy(to + at, &word, WORD);
	}
	word = word_to_lower(span_last_word(span));
	return mempcpy(to + span.len - WORD, &word, WORD);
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

/*
 * memset() for a structure that is cleared for each message.  For more than this at once, the
 * compiler uses a string instruction, which takes longer to start than the stores take.
 */
#define CLEAR_PIECE	64

static __always_inline void clear(void *start, size_t size)
{
#pragma GCC unroll 8
	for (size_t at = 0; at < size; at += CLEAR_PIECE)
		memset((char *)start + at, 0, size - at < CLEAR_PIECE ? size - at : CLEAR_PIECE);
}

#endif
