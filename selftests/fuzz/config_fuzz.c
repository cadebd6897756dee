// SPDX-License-Identifier: MIT
/*
 * The configuration file, up to the request that "npampctl apply" would send.
 * Each rule in it is written as "save" does, and must read as the same rule.
 * The module's code then takes the request, or says which entry it refuses.
 */
#include <netdb.h>
#include <pwd.h>
#include <setjmp.h>

#include "fuzz.h"
#include "npampctl/draft.c"

/* The linker sends three calls here: a fault ends only the input, and no name is looked up. */

typeof(exit) __real_exit;
typeof(getaddrinfo) __real_getaddrinfo;

static jmp_buf refused;

void __wrap_exit(int status)
{
	if (origin.file)
		longjmp(refused, 1);
	__real_exit(status);
}

struct passwd *__wrap_getpwnam(const char *name)
{
	static struct passwd user = { .pw_uid = 1000 };

	return strcmp(name, "agent") ? NULL : &user;
}

int __wrap_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
		       struct addrinfo **found)
{
	struct addrinfo numeric = *hints;

	numeric.ai_flags |= AI_NUMERICHOST;
	return __real_getaddrinfo(host, port, &numeric, found);
}

static bool read_or_refuse(struct draft *draft, FILE *file)
{
	if (setjmp(refused))
		return false;
	read_lines(draft, file);
	return true;
}

/* Returns NULL if the text is refused. */
static struct nl_msg *read_text(const void *text, size_t len)
{
	struct draft draft = { .request = kernel_request(NPAMP_CMD_CONFIG_SET, 0) };
	FILE *file = fmemopen((void *)text, len, "r");

	origin = (struct origin){ .file = "input" };
	if (!read_or_refuse(&draft, file)) {
		nlmsg_free(draft.request);
		draft.request = NULL;
	}
	origin.file = NULL;
	fclose(file);
	free(draft.places);
	return draft.request;
}

static void check_saved(struct nlattr *rule)
{
	struct nlattr *attrs[NPAMP_A_RULE_MAX + 1], *again;
	struct nl_msg *request;
	char *words, *text;

	check(!nla_parse_nested(attrs, NPAMP_A_RULE_MAX, rule, NULL));
	words = rule_text(attrs);
	check(asprintf(&text, "version 1\npolicy add %s\n", words) > 0);
	request = read_text(text, strlen(text));
	check(request);
	again = nlmsg_attrdata(nlmsg_hdr(request), GENL_HDRLEN);
	check(again->nla_len == rule->nla_len && !memcmp(again, rule, rule->nla_len));
	nlmsg_free(request);
	free(words);
	free(text);
}

void fuzz(const unsigned char *data, size_t size)
{
	struct nl_msg *request = read_text(data, size);
	struct nlattr *attr;
	int rest;

	if (!request)
		return;
	netlink_for_each(attr, nlmsg_hdr(request), rest)
		if (nla_type(attr) == NPAMP_A_CONFIG_RULE)
			check_saved(attr);
	check(!rest);
	check(!offline_check_config(&kernel, request) || kernel.error_offset);
	nlmsg_free(request);
}
