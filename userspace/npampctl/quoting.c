// SPDX-License-Identifier: MIT
#include <ctype.h>

#include "npampctl.h"
#include "quoting.h"

#define BLANKS	" \t"

static bool is_printable(char c)
{
	return c >= ' ' && c <= '~';
}

static bool is_plain(char c)
{
	return is_printable(c) && (isalnum(c) || strchr("@%_+=:,./-", c));
}

void quote_word(FILE *to, const char *text, size_t len)
{
	bool plain = len, escapes = false;

	for (size_t i = 0; i < len; i++) {
		plain &= is_plain(text[i]);
		escapes |= !is_printable(text[i]) || text[i] == '\'';
	}
	if (!escapes) {
		fprintf(to, plain ? "%.*s" : "'%.*s'", (int)len, text);
		return;
	}
	fputs("$'", to);
	for (size_t i = 0; i < len; i++) {
		if (is_printable(text[i]) && text[i] != '\'' && text[i] != '\\')
			putc(text[i], to);
		else
			fprintf(to, "\\x%02x", (unsigned char)text[i]);
	}
	putc('\'', to);
}

/* *@from is just past the backslash. */
static char take_escape(char **from)
{
	char *at = *from, octet = 0;

	if (*at == '\\' || *at == '\'')
		return *(*from)++;
	if (*at == 'x' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]))
		octet = strtoul((char[]){ at[1], at[2], '\0' }, NULL, 16);
	if (!octet)
		usage_error("the escapes of $'...' are \\\\, \\' and \\x01 to \\xff");
	*from += 3;
	return octet;
}

/* Copies what the quotes at *@from enclose, and returns the copy's end. */
static char *take_quoted(char **from, char *to)
{
	bool escapes = **from == '$';
	char quote = (*from)[escapes], c;

	*from += escapes + 1;
	while ((c = *(*from)++) != quote) {
		if (!c)
			usage_error("the quote %c is not closed", quote);
		*to++ = escapes && c == '\\' ? take_escape(from) : c;
	}
	return to;
}

/* Returns where the rest of the line begins. */
static char *take_word(char *from)
{
	char *to = from;

	while (*from && !strchr(BLANKS, *from)) {
		if (*from == '\'' || *from == '"' || !strncmp(from, "$'", 2))
			to = take_quoted(&from, to);
		else if (is_printable(*from))
			*to++ = *from++;
		else
			/* A curly quote or a hard space would make a rule that never matches. */
			usage_error("what is not ASCII must be in straight quotes: %.8s", from);
	}
	from += !!*from;
	*to = '\0';
	return from;
}

int split_words(char *line, char **words)
{
	int count = 0;

	for (;;) {
		line += strspn(line, BLANKS);
		if (!*line || *line == '#')
			break;
		words[count++] = line;
		line = take_word(line);
	}
	words[count] = NULL;
	return count;
}
