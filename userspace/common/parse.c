// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <pwd.h>
#include <stdlib.h>

#include "parse.h"

#define MAX_SECONDS	1e9

__u64 parse_number(const char *what, const char *text, __u64 max)
{
	__u64 number;
	char *end;

	/* Base 0 would read a padded 010 as eight. */
	errno = 0;
	number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*text) || *end || errno || number > max)
		usage_error("%s takes a number up to %llu, not \"%s\"",
			    what, max, text);
	return number;
}

__u64 parse_seconds(const char *what, const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end == text || end[*end == 's'] || !(seconds * 1e9 >= 1 && seconds <= MAX_SECONDS))
		usage_error("%s takes seconds, such as 30 or 0.5, not \"%s\"", what, text);
	return seconds * 1e9;
}

enum npamp_effect parse_effect(const char *what, const char *text,
			       enum npamp_effect least)
{
	int effect = npamp_effect_parse(text);

	if (effect < (int)least)
		usage_error("%s takes %s%s, not \"%s\"", what, least ? "" : "none, ",
			    "read_only, idempotent_write, non_idempotent_write or destructive",
			    text);
	return effect;
}

struct sockaddr_npamp parse_address(const char *text)
{
	struct sockaddr_npamp addr;
	struct npamp_failure why;

	if (npamp_address_parse(&addr, text, &why))
		usage_error("%s", why.text);
	return addr;
}

struct sockaddr_npamp parse_service(const char *text)
{
	if (*text != '@')
		usage_error("a service name begins with \"@\", unlike \"%s\"", text);
	return parse_address(text);
}

__u32 parse_uid(const char *what, const char *text)
{
	const struct passwd *user;

	if (!text[strspn(text, "0123456789")])
		return parse_number(what, text, UINT32_MAX - 1);
	user = getpwnam(text);
	if (!user)
		usage_error("there is no user \"%s\"", text);
	return user->pw_uid;
}

const char *parse_text(const char *what, const char *text, size_t size)
{
	if (strlen(text) >= size)
		usage_error("%s takes up to %zu octets, unlike \"%.24s...\"", what, size - 1,
			    text);
	return text;
}
