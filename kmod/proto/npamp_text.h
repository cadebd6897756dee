/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What counts as text, and as a name. */
#ifndef _NPAMP_TEXT_H
#define _NPAMP_TEXT_H

#include "proto/npamp_msg.h"

bool npamp_text_decodes(struct npamp_span text);
bool npamp_text_has_token_octets(struct npamp_span text, bool upper_case);
bool npamp_text_is_media_type(struct npamp_span text);
bool npamp_text_is_name(const char *name, size_t size);

static inline u8 npamp_text_lower(u8 c)
{
	return c >= 'A' && c <= 'Z' ? c | 0x20 : c;
}

/* Are they the same but for ASCII's letter case?  strncasecmp() goes by a locale or Latin-1. */
static inline bool npamp_text_same_letters(struct npamp_span a, struct npamp_span b)
{
	if (a.len != b.len)
		return false;
	for (u32 i = 0; i < a.len; i++)
		if (npamp_text_lower(a.data[i]) != npamp_text_lower(b.data[i]))
			return false;
	return true;
}

/* Nearly all of it is ASCII, which can be told a word at a time. */
static inline bool npamp_text_is_utf8(struct npamp_span text)
{
	const u8 *at = text.data, *end = at + text.len;
	u64 bits = 0;

	if (text.len >= sizeof(bits))
		for (bits = get_unaligned_le64(end - sizeof(bits)); at + sizeof(bits) < end;
		     at += sizeof(bits))
			bits |= get_unaligned_le64(at);
	else if (text.len)
		bits = npamp_span_short(text);
	return !(bits & 0x8080808080808080ULL) || npamp_text_decodes(text);
}

#define NPAMP_EACH_OCTET	0x0101010101010101ULL

/* The high bit of each octet of @word that is not from @low to @high, if all are ASCII. */
static inline u64 npamp_text_outside(u64 word, u8 low, u8 high)
{
	return ~(word + NPAMP_EACH_OCTET * (0x80 - low)) |
	       (word + NPAMP_EACH_OCTET * (0x7f - high));
}

/* Is each octet of @text, which is not empty, from @low to @high, or @other?  All are ASCII. */
static __always_inline bool npamp_text_is_within(struct npamp_span text, u8 low, u8 high, u8 other)
{
	const u8 *at = text.data, *end = at + text.len;
	u64 word;

	if (text.len >= sizeof(word))
		word = get_unaligned_le64(end - sizeof(word));
	else
		word = npamp_span_short(text) |
		       (text.len < sizeof(u32) ? NPAMP_EACH_OCTET * low << 24 : 0);
	for (;; at += sizeof(word)) {
		u64 bad = npamp_text_outside(word, low, high);

		if (other != low)
			bad &= npamp_text_outside(word, other, other);
		if ((bad | word) & NPAMP_EACH_OCTET * 0x80)
			return false;
		if (end - at <= (long)sizeof(word))
			return true;
		word = get_unaligned_le64(at);
	}
}

/* Is it ASCII, with no space and no control character? */
static inline bool npamp_text_is_visible(struct npamp_span text)
{
	return !text.len || npamp_text_is_within(text, '!', '~', '!');
}

/* Nearly every token is letters and hyphens, which can be told a word at a time. */
static __always_inline bool npamp_text_is_token(struct npamp_span text, bool upper_case)
{
	return text.len && (npamp_text_is_within(text, 'a', 'z', '-') ||
			    (upper_case && npamp_text_is_within(text, 'A', 'Z', 'A')) ||
			    npamp_text_has_token_octets(text, upper_case));
}

#endif /* _NPAMP_TEXT_H */
