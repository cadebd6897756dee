// SPDX-License-Identifier: MIT
/*
 * A rule between words and attributes.  A rule that cannot match confines
 * nobody, so spellings that can only be mistakes are mended or refused, unless
 * --literal is given.
 */
#include <linux/magic.h>
#include <netdb.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "entries.h"
#include "quoting.h"

#define CGROUP_MOUNT	"/sys/fs/cgroup"
#define CGROUP_SIZE	1024
#define METHOD_SIZE	256
#define CAPITALS	"ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The other options are numbered as their attributes. */
enum { OPTION_LITERAL = NPAMP_A_RULE_MAX + 1, OPTION_COUNT };

static const struct option options[] = {
	{ "position", required_argument, NULL, NPAMP_A_RULE_POSITION },
	{ "max-effect", required_argument, NULL, NPAMP_A_RULE_MAX_EFFECT },
	{ "trust-labels", no_argument, NULL, NPAMP_A_RULE_TRUST_LABELS },
	{ "deny", no_argument, NULL, NPAMP_A_RULE_DENY },
#define MATCH_OPTIONS	(options + 4)
	{ "uid", required_argument, NULL, NPAMP_A_RULE_UID },
	{ "cgroup", required_argument, NULL, NPAMP_A_RULE_CGROUP },
	{ "peer", required_argument, NULL, NPAMP_A_RULE_PEER },
	{ "service", required_argument, NULL, NPAMP_A_RULE_SERVICE },
	{ "proto", required_argument, NULL, NPAMP_A_RULE_PROTOCOL },
	{ "method", required_argument, NULL, NPAMP_A_RULE_METHOD },
	{ "literal", no_argument, NULL, OPTION_LITERAL },
	{}
};

/* What follows the folder @prefix in @path, or NULL. */
static const char *below(const char *path, const char *prefix)
{
	size_t len = strlen(prefix);

	return !strncmp(path, prefix, len) && (!path[len] || path[len] == '/') ? path + len : NULL;
}

/* Takes off the mount point, or the "0::" of /proc/PID/cgroup. */
static const char *skip_cgroup_prefix(const char *text)
{
	const char *hybrid = below(text, CGROUP_MOUNT "/unified");
	struct statfs mount;

	if (hybrid && !statfs(CGROUP_MOUNT, &mount) && mount.f_type == TMPFS_MAGIC)
		return hybrid;
	return below(text, CGROUP_MOUNT) ?: below(text, "0::") ?: text;
}

/* Returns NULL, or why @text is refused. */
static const char *clean_cgroup(const char *text, char path[CGROUP_SIZE])
{
	size_t used = 0, len;

	if (strchr(text, '*'))
		return "there are no wildcards; a cgroup matches its whole subtree";
	if (*text != '/' && !text[strcspn(text, "/")])
		return "write the whole path, such as /system.slice/agent.service";
	for (text = skip_cgroup_prefix(text); *(text += strspn(text, "/")); text += len) {
		len = strcspn(text, "/");
		if (len <= 2 && strspn(text, ".") == len)
			return "write the path without \".\" and \"..\"";
		if (used + 1 + len >= CGROUP_SIZE)
			return "a path has up to 1023 octets";
		used += sprintf(path + used, "/%.*s", (int)len, text);
	}
	if (!used)
		sprintf(path, "/");
	return NULL;
}

static void put_cgroup(struct nl_msg *request, const char *text, bool literal)
{
	char path[CGROUP_SIZE];
	const char *problem = literal ? NULL : clean_cgroup(text, path);

	if (problem)
		usage_error("--cgroup \"%.80s\": %s", text, problem);
	nla_put_string(request, NPAMP_A_RULE_CGROUP,
		       literal ? parse_text("--cgroup", text, CGROUP_SIZE) : path);
}

/* The length of "POST" in "POST /nlip"; 0 for any other kind of method. */
static size_t verb_before_target(const char *method)
{
	size_t len = strspn(method, CAPITALS);

	return strncmp(method + len, " /", 2) ? 0 : len;
}

/* Returns NULL, or why it is refused.  @protocol may be NULL. */
static const char *check_method(const char *method, const char *protocol)
{
	if (strchr(method, '*'))
		return "there are no wildcards; leave --method out to match every method";
	if (verb_before_target(method))
		return "an HTTP method is matched without its target";
	if (protocol && !strcmp(protocol, "nlip") && method[strspn(method, CAPITALS "-")])
		return "NLIP has an HTTP method in capitals, or '' in a session";
	return NULL;
}

/* A rule holds one address, so a name that has several would leave a way round. */
static void check_one_address(const char *url)
{
	const char *start = strstr(url, "//") + 2;
	char *host = must(strndup(start, strcspn(start, ":")));
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;

	if (*host != '[' && !getaddrinfo(host, NULL, &hints, &found)) {
		for (const struct addrinfo *at = found; at; at = at->ai_next)
			if (at->ai_addrlen != found->ai_addrlen ||
			    memcmp(at->ai_addr, found->ai_addr, at->ai_addrlen))
				usage_error("%s has several addresses; write a rule for each",
					    host);
		freeaddrinfo(found);
	}
	free(host);
}

static void put_text(struct nl_msg *request, const char **values, int type,
		     const char *what, size_t size)
{
	if (values[type])
		nla_put_string(request, type, parse_text(what, values[type], size));
}

static void put_match(struct nl_msg *request, const char **values)
{
	struct sockaddr_npamp service;

	if (values[NPAMP_A_RULE_PEER] && (values[NPAMP_A_RULE_UID] || values[NPAMP_A_RULE_CGROUP]))
		usage_error("a sender is either remote (--peer) or local (--uid, --cgroup)");
	if (values[NPAMP_A_RULE_UID])
		nla_put_u32(request, NPAMP_A_RULE_UID,
			    parse_uid("--uid", values[NPAMP_A_RULE_UID]));
	if (values[NPAMP_A_RULE_CGROUP])
		put_cgroup(request, values[NPAMP_A_RULE_CGROUP], values[OPTION_LITERAL]);
	if (values[NPAMP_A_RULE_SERVICE]) {
		service = parse_address(values[NPAMP_A_RULE_SERVICE]);
		nla_put(request, NPAMP_A_RULE_SERVICE, sizeof(service), &service);
	}
	put_text(request, values, NPAMP_A_RULE_PEER, "--peer", NPAMP_NAME_SIZE);
	put_text(request, values, NPAMP_A_RULE_PROTOCOL, "--proto", NPAMP_NAME_SIZE);
	put_text(request, values, NPAMP_A_RULE_METHOD, "--method", METHOD_SIZE);
}

static void put_verdict(struct nl_msg *request, const char **values)
{
	const char *ceiling = values[NPAMP_A_RULE_MAX_EFFECT];

	if (!ceiling == !values[NPAMP_A_RULE_DENY])
		usage_error("a rule needs either --max-effect or --deny");
	if (!ceiling && values[NPAMP_A_RULE_TRUST_LABELS])
		usage_error("--trust-labels goes with --max-effect");
	if (ceiling)
		nla_put_u8(request, NPAMP_A_RULE_MAX_EFFECT,
			   parse_effect("--max-effect", ceiling, NPAMP_EFFECT_READ_ONLY));
	else
		nla_put_flag(request, NPAMP_A_RULE_DENY);
	if (values[NPAMP_A_RULE_TRUST_LABELS])
		nla_put_flag(request, NPAMP_A_RULE_TRUST_LABELS);
}

void rule_parse(struct nl_msg *request, int argc, char **argv)
{
	const char *values[OPTION_COUNT] = {}, *method, *position, *problem = NULL;

	take_options(argc, argv, options, values);
	operands(argc, argv, 0, 0);
	method = values[NPAMP_A_RULE_METHOD];
	position = values[NPAMP_A_RULE_POSITION];

	if (method && !values[OPTION_LITERAL])
		problem = check_method(method, values[NPAMP_A_RULE_PROTOCOL]);
	if (problem)
		usage_error("--method \"%.80s\": %s", method, problem);
	if (position && origin.file)
		usage_error("a file has no --position; its rules are in the order of their lines");
	if (position)
		nla_put_u32(request, NPAMP_A_RULE_POSITION,
			    parse_number("--position", position, UINT32_MAX));
	put_match(request, values);
	put_verdict(request, values);
	if (*(values[NPAMP_A_RULE_SERVICE] ?: "@") != '@')
		check_one_address(values[NPAMP_A_RULE_SERVICE]);
}

void rule_parse_message(struct nl_msg *request, int argc, char **argv)
{
	const char *values[OPTION_COUNT] = {}, *method;
	char *verb = NULL;

	take_options(argc, argv, MATCH_OPTIONS, values);
	operands(argc, argv, 0, 0);
	method = values[NPAMP_A_RULE_METHOD];
	if (method && !values[OPTION_LITERAL] && verb_before_target(method)) {
		verb = must(strndup(method, verb_before_target(method)));
		values[NPAMP_A_RULE_METHOD] = verb;
	}
	if (!values[NPAMP_A_RULE_UID] && !values[NPAMP_A_RULE_PEER])
		nla_put_u32(request, NPAMP_A_RULE_UID, geteuid());
	put_match(request, values);
	free(verb);
}

static const char *text_of(const struct nlattr *attr)
{
	return attr ? nla_get_string(attr) : NULL;
}

static bool needs_literal(struct nlattr **attrs)
{
	const char *cgroup = text_of(attrs[NPAMP_A_RULE_CGROUP]);
	const char *method = text_of(attrs[NPAMP_A_RULE_METHOD]);
	char path[CGROUP_SIZE];

	return (cgroup && (clean_cgroup(cgroup, path) || strcmp(cgroup, path))) ||
	       (method && check_method(method, text_of(attrs[NPAMP_A_RULE_PROTOCOL])));
}

static void write_option(FILE *to, const char *name, const char *value)
{
	if (!value)
		return;
	fprintf(to, "--%s ", name);
	quote_word(to, value, strlen(value));
	putc(' ', to);
}

char *rule_text(struct nlattr **attrs)
{
	char address[NPAMP_ADDRESS_SIZE], *text;
	struct sockaddr_npamp service = {};
	size_t len;
	FILE *to = must(open_memstream(&text, &len));

	if (attrs[NPAMP_A_RULE_UID])
		fprintf(to, "--uid %llu ", netlink_number(attrs[NPAMP_A_RULE_UID]));
	write_option(to, "cgroup", text_of(attrs[NPAMP_A_RULE_CGROUP]));
	write_option(to, "peer", text_of(attrs[NPAMP_A_RULE_PEER]));
	if (nla_memcpy(&service, attrs[NPAMP_A_RULE_SERVICE], sizeof(service)))
		write_option(to, "service", npamp_address_format(&service, address));
	write_option(to, "proto", text_of(attrs[NPAMP_A_RULE_PROTOCOL]));
	write_option(to, "method", text_of(attrs[NPAMP_A_RULE_METHOD]));
	if (needs_literal(attrs))
		fputs("--literal ", to);
	if (attrs[NPAMP_A_RULE_DENY])
		fputs("--deny", to);
	else
		fprintf(to, "--max-effect %s%s",
			npamp_effect_name(netlink_number(attrs[NPAMP_A_RULE_MAX_EFFECT])),
			attrs[NPAMP_A_RULE_TRUST_LABELS] ? " --trust-labels" : "");
	return must(fclose(to) ? NULL : text);
}
