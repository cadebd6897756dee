// SPDX-License-Identifier: MIT
/* A rule's rate between words, such as 10/min, and attributes. */
#include "entries.h"

#define MAX_RATE_COUNT		1000000
#define MAX_RATE_SECONDS	86400

static const struct unit {
	const char *name;
	unsigned int seconds;
} units[] = { { "h", 3600 }, { "min", 60 }, { "s", 1 } };

/* The period may have a number too, as in 5/10s.  Returns 0 if it is not understood. */
static __u64 parse_period(const char *text)
{
	size_t digits = strspn(text, "0123456789");
	__u64 count = digits ? strtoull(text, NULL, 10) : 1;

	for (const struct unit *unit = units; unit < units + ARRAY_SIZE(units); unit++)
		if (!strcasecmp(text + digits, unit->name) &&
		    count <= MAX_RATE_SECONDS / unit->seconds)
			return count * unit->seconds;
	return 0;
}

void rule_put_rate(struct nl_msg *request, const char *text)
{
	const char *slash = text + strspn(text, "0123456789");
	__u64 seconds = *slash == '/' ? parse_period(slash + 1) : 0;
	__u64 count = strtoull(text, NULL, 10);

	if (!seconds || !count || count > MAX_RATE_COUNT)
		usage_error("--rate takes N/s, N/min or N/h with N from 1 to %d, not \"%.40s\"",
			    MAX_RATE_COUNT, text);
	nla_put_u32(request, NPAMP_A_RULE_RATE_COUNT, count);
	nla_put_u32(request, NPAMP_A_RULE_RATE_SECONDS, seconds);
}

const char *rule_rate(struct nlattr **attrs, char text[RATE_SIZE])
{
	unsigned int count = netlink_number(attrs[NPAMP_A_RULE_RATE_COUNT]);
	unsigned int seconds = netlink_number(attrs[NPAMP_A_RULE_RATE_SECONDS]);
	const struct unit *unit = units;

	if (!count)
		return NULL;
	while (seconds % unit->seconds)
		unit++;
	if (seconds == unit->seconds)
		snprintf(text, RATE_SIZE, "%u/%s", count, unit->name);
	else
		snprintf(text, RATE_SIZE, "%u/%u%s", count, seconds / unit->seconds, unit->name);
	return text;
}
