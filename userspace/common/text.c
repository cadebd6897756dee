// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#include "text.h"

#define BOM	"\xef\xbb\xbf"

void *must(void *allocated)
{
	if (allocated)
		return allocated;
	fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
	exit(EXIT_FAILURE);
}

/* Printable Unicode can still reorder or hide a line, so only ASCII passes. */
char *text_escape(const void *text, size_t len)
{
	char *escaped = must(malloc(4 * len + 1)), *to = escaped;

	for (const unsigned char *from = text; len--; from++) {
		if (*from >= ' ' && *from <= '~')
			*to++ = *from;
		else
			to += sprintf(to, "\\x%02x", *from);
	}
	*to = '\0';
	return escaped;
}

char *text_vformat(const char *format, va_list args)
{
	char *text;

	return must(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = text_vformat(format, args);
	va_end(args);
	return text;
}

void text_write(FILE *to, const void *payload, size_t len)
{
	const char *at = payload, *end = at + len;

	if (!isatty(fileno(to))) {
		fwrite(payload, 1, len, to);
		return;
	}
	while (at < end) {
		mbstate_t state = {};
		wchar_t wide;
		ssize_t size = mbrtowc(&wide, at, end - at, &state);

		if (size > 0 && (iswprint(wide) || wide == '\n' || wide == '\t' ||
				 (wide == '\r' && at + 1 < end && at[1] == '\n'))) {
			fwrite(at, 1, size, to);
			at += size;
		} else {
			fprintf(to, "\\x%02x", (unsigned char)*at++);
		}
	}
}

const char *text_line(char **line, size_t len)
{
	char *text = *line;

	if (strlen(text) != len)
		return "a NUL octet; save the file as UTF-8, not UTF-16";
	while (len && (text[len - 1] == '\n' || text[len - 1] == '\r'))
		text[--len] = '\0';
	if (!strncmp(text, BOM, strlen(BOM)))
		*line += strlen(BOM);
	if (strchr(text, '\r'))
		return "a carriage return inside the line; end lines with LF or CRLF";
	return NULL;
}

__printf(1, 0) static void vsay(const char *format, va_list args)
{
	char *line = text_vformat(format, args), *escaped = text_escape(line, strlen(line));

	fprintf(stderr, "%s: %s\n", program_invocation_short_name, escaped);
	free(escaped);
	free(line);
}

void say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsay(format, args);
	va_end(args);
}

void die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsay(format, args);
	va_end(args);
	exit(EXIT_FAILURE);
}
