// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "proto/npamp_text.h"

bool npamp_text_decodes(struct npamp_span text)
{
	const u8 *pos = text.data;
	u32 left = text.len;

	while (left) {
		int size = 1;
		u32 c;

		if (*pos >= 0x80)
			size = utf8_to_utf32(pos, left, &c);
		if (size < 0)
			return false;
		pos += size;
		left -= size;
	}
	return true;
}

/* RFC 9110, section 5.6.2.  A pseudo-header's colon is not a token character. */
bool npamp_text_has_token_octets(struct npamp_span text, bool upper_case)
{
	for (u32 i = 0; i < text.len; i++) {
		u8 c = text.data[i];

		if ((c >= 'a' && c <= 'z') || c == '-' || (c >= '0' && c <= '9'))
			continue;
		if (c >= 'A' && c <= 'Z' ? !upper_case : !c || !strchr("!#$%&'*+.^_`|~", c))
			return false;
	}
	return text.len;
}

/* RFC 9110, section 8.3.1.  Of the parameters, only the alphabet is checked. */
bool npamp_text_is_media_type(struct npamp_span text)
{
	u32 slash = 0, end, next;

	while (slash < text.len && text.data[slash] != '/')
		slash++;
	for (end = slash; end < text.len && text.data[end] != ';' && text.data[end] != ' ';)
		end++;
	for (next = end; next < text.len && text.data[next] == ' ';)
		next++;
	if (end == slash || (end < text.len && (next == text.len || text.data[next] != ';')))
		return false;
	for (; next < text.len; next++)
		if (text.data[next] < ' ' || text.data[next] > '~')
			return false;
	return npamp_text_is_token((struct npamp_span){ text.data, slash }, true) &&
	       npamp_text_is_token((struct npamp_span){ text.data + slash + 1, end - slash - 1 },
				   true);
}

/*
 * A service, agreement or peer name, with its NUL within @size octets.  The
 * alphabet keeps a name safe in a log, a configuration file and a shell.
 */
bool npamp_text_is_name(const char *name, size_t size)
{
	static const char alphabet[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:/";
	size_t len = strnlen(name, size);

	return len && len < size && strspn(name, alphabet) == len;
}
