/* SPDX-License-Identifier: MIT */
/* Text for a terminal or a log. */
#ifndef COMMON_TEXT_H
#define COMMON_TEXT_H

#include <stdarg.h>
#include <stdio.h>

#include "compiler.h"

/* A copy for free() with \xNN for each octet that is not printable ASCII. */
char *text_escape(const void *text, size_t len);

/* A string for free(), made as by printf(). */
__printf(1, 2) char *text_format(const char *format, ...);
__printf(1, 0) char *text_vformat(const char *format, va_list args);

/* Writes a payload.  A terminal gets \xNN for what it would not just print. */
void text_write(FILE *to, const void *payload, size_t len);

/*
 * Takes the line ending and a byte order mark off the @len octets at *@line,
 * which a NUL follows.  Returns NULL, or why they are not a line of text.
 */
const char *text_line(char **line, size_t len);

/* One escaped line on standard error, after the program's name. */
__printf(1, 2) void say(const char *format, ...);
__printf(1, 2) __noreturn void die(const char *format, ...);

/* Returns the result of an allocation, or dies if there is none. */
void *must(void *allocated);

#endif
