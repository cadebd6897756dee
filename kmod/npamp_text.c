// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "npamp_text.h"

bool npamp_text_is_utf8(struct npamp_span text)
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
