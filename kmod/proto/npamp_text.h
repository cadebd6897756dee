/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What counts as text, and as a name. */
#ifndef _NPAMP_TEXT_H
#define _NPAMP_TEXT_H

#include "proto/npamp_msg.h"

bool npamp_text_decodes(struct npamp_span text);
bool npamp_text_is_token(struct npamp_span text, bool upper_case);
bool npamp_text_is_visible(struct npamp_span text);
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

#endif /* _NPAMP_TEXT_H */
