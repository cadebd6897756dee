/* SPDX-License-Identifier: MIT */
/* The values of options.  @what names the option in a message. */
#ifndef COMMON_PARSE_H
#define COMMON_PARSE_H

#include <npamp.h>

#include "compiler.h"

/* The program defines this.  It exits with status 2. */
__printf(1, 2) __noreturn void usage_error(const char *format, ...);

__u64 parse_number(const char *what, const char *text, __u64 max);
/* Returns nanoseconds. */
__u64 parse_seconds(const char *what, const char *text);
/* @least is NPAMP_EFFECT_NONE where "none" is allowed. */
enum npamp_effect parse_effect(const char *what, const char *text,
			       enum npamp_effect least);
struct sockaddr_npamp parse_address(const char *text);
/* The same, for "@name" only. */
struct sockaddr_npamp parse_service(const char *text);
/* A number, or a user's name. */
__u32 parse_uid(const char *what, const char *text);
/* Returns @text, if it and its NUL fit in @size octets. */
const char *parse_text(const char *what, const char *text, size_t size);

#endif
