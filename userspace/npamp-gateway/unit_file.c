// SPDX-License-Identifier: MIT
/* The syntax is that of EnvironmentFile= in systemd.exec(5). */
#include <ctype.h>

#include "fields.h"
#include "unit_file.h"

#define NAME_CHARACTERS	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

struct scan {
	const char *path, *start, *at;
};

static __noreturn void refuse(const struct scan *scan, const char *why)
{
	unsigned int line = 1;

	for (const char *at = scan->start; at < scan->at; at++)
		line += *at == '\n';
	usage_error("%s:%u: %s", scan->path, line, why);
}

/* Passes what comes before one of @ends, where a backslash escapes any character. */
static void skip_escaped(struct scan *scan, const char *ends)
{
	for (; *scan->at && !strchr(ends, *scan->at); scan->at++) {
		if (*scan->at != '\\' || !scan->at[1])
			continue;
		if (scan->at[1] == '\r')
			refuse(scan, "systemd joins no lines that end in CRLF; save with LF");
		scan->at++;
	}
}

/* A quote is special only at the start of the value, or after another quoted part. */
static void skip_value(struct scan *scan)
{
	for (;;) {
		struct scan quote = *scan;

		quote.at += strspn(quote.at, " \t");
		scan->at = quote.at + 1;
		if (*quote.at == '\'') {
			scan->at = strchrnul(scan->at, '\'');
		} else if (*quote.at == '"') {
			skip_escaped(scan, "\"");
		} else {
			scan->at = quote.at;
			skip_escaped(scan, "\r\n");
			return;
		}
		if (!*scan->at++)
			refuse(&quote, "this quote is never closed");
	}
}

/* Returns whether it is that of ARGS. */
static bool skip_assignment(struct scan *scan)
{
	struct npamp_span name = span_of(scan->at, strspn(scan->at, NAME_CHARACTERS));
	const char *mark = name.ptr + name.len + strspn(name.ptr + name.len, " \t");

	if (span_skip_bom(npamp_str(scan->at)).ptr != scan->at)
		refuse(scan, "systemd cannot read a line after a byte order mark; save without it");
	if (!name.len || isdigit((unsigned char)*name.ptr) || *mark != '=')
		refuse(scan, "systemd would ignore this line; is a backslash missing before it?");
	scan->at = mark + 1;
	skip_value(scan);
	return npamp_span_is(name, "ARGS");
}

/* Before version 254, systemd continues a comment after a backslash. */
static void skip_comment(struct scan *scan)
{
	do
		scan->at += 1 + strcspn(scan->at + 1, "\r\n");
	while (scan->at[-1] == '\\' && *scan->at == '\n' &&
	       strncmp(scan->at + 1, "ARGS=", strlen("ARGS=")));
}

void unit_file_check(const char *path)
{
	struct npamp_span file = read_file(path);
	char *text = must(strndup(file.ptr ?: "", file.len));
	struct scan scan = { .path = path, .start = text, .at = text };
	const char *first = span_skip_bom(npamp_str(text)).ptr;
	bool has_args = false;

	if (strlen(text) != file.len)
		usage_error("%s: a NUL octet; save the file as UTF-8, not UTF-16", path);
	/* A byte order mark does no harm on a line that has no assignment. */
	if (*first && strchr("#;\r\n", *first))
		scan.at = first;
	while (*(scan.at += strspn(scan.at, " \t\r\n"))) {
		if (*scan.at == '#' || *scan.at == ';')
			skip_comment(&scan);
		else
			has_args |= skip_assignment(&scan);
	}
	if (!has_args)
		usage_error("%s has no line that begins with ARGS=, in capitals", path);
	free(text);
	free((void *)file.ptr);
}
