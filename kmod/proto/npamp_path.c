// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "proto/npamp_path.h"
#include "proto/npamp_text.h"

static int hex_digit(u8 c)
{
	c = npamp_text_lower(c);
	if (c >= '0' && c <= '9')
		return c - '0';
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* Take the octet at *@at, decoded.  Returns -1 for a "%" without two digits. */
static int take_octet(struct npamp_span path, u32 *at)
{
	const u8 *text = path.data + (*at)++;

	if (*text != '%')
		return *text;
	if (path.len - *at < 2 || hex_digit(text[1]) < 0 || hex_digit(text[2]) < 0)
		return -1;
	*at += 2;
	return hex_digit(text[1]) << 4 | hex_digit(text[2]);
}

/*
 * Some server takes each of these for the end of a segment or of the path.  0xc0 and 0xc1
 * begin the overlong forms of ASCII.
 */
static bool may_separate(int c)
{
	return c < ' ' || c == 0x7f || c == 0xc0 || c == 0xc1 || strchr("/\\;?#", c);
}

/* A server that decodes twice would find an escape after the "%" that was just decoded. */
static bool escape_follows(struct npamp_span path, u32 at)
{
	for (int digits = 0; digits < 2; digits++)
		if (at == path.len || hex_digit(take_octet(path, &at)) < 0)
			return false;
	return true;
}

/*
 * Write the start of @path, which begins with "/" and has no query, with its escapes decoded
 * and without a last "/".  Returns how much was written, or 0 if servers could disagree on
 * where the path leads: it has a dot segment, an empty one, or a separator in disguise.
 */
u32 npamp_path_decode(struct npamp_span path, u8 out[NPAMP_PATH_KEPT])
{
	u32 at = 1, len = 1, segment = 0, dots = 0;

	out[0] = '/';
	while (at < path.len) {
		bool slash = path.data[at] == '/';
		int c = take_octet(path, &at);

		if (slash ? segment == dots && dots <= 2 :
			    may_separate(c) || (c == '%' && escape_follows(path, at)))
			return 0;
		segment = slash ? 0 : segment + 1;
		dots = slash ? 0 : dots + (c == '.');
		if (len < NPAMP_PATH_KEPT && !(slash && at == path.len))
			out[len++] = c;
	}
	return segment && segment == dots && dots <= 2 ? 0 : len;
}
