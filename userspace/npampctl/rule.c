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
#define TARGET_SIZE	256

/* The other options are numbered as their attributes. */
enum { OPTION_LITERAL = NPAMP_A_RULE_MAX + 1, OPTION_FILE, OPTION_PASSWD, OPTION_COUNT };

static const struct option options[] = {
	{ "position", required_argument, NULL, NPAMP_A_RULE_POSITION },
	{ "max-effect", required_argument, NULL, NPAMP_A_RULE_MAX_EFFECT },
	{ "trust-labels", no_argument, NULL, NPAMP_A_RULE_TRUST_LABELS },
	{ "deny", no_argument, NULL, NPAMP_A_RULE_DENY },
	{ "rate", required_argument, NULL, NPAMP_A_RULE_RATE_COUNT },
#define MATCH_OPTIONS	(options + 5)
	{ "listen", no_argument, NULL, NPAMP_A_RULE_LISTEN },
	{ "uid", required_argument, NULL, NPAMP_A_RULE_UID },
	{ "cgroup", required_argument, NULL, NPAMP_A_RULE_CGROUP },
	{ "peer", required_argument, NULL, NPAMP_A_RULE_PEER },
	{ "service", required_argument, NULL, NPAMP_A_RULE_SERVICE },
	{ "proto", required_argument, NULL, NPAMP_A_RULE_PROTOCOL },
	{ "method", required_argument, NULL, NPAMP_A_RULE_METHOD },
	{ "target", required_argument, NULL, NPAMP_A_RULE_TARGET },
	{ "literal", no_argument, NULL, OPTION_LITERAL },
	{}
};

const char *path_below(const char *path, const char *prefix)
{
	size_t len = strlen(prefix);

	return !strncmp(path, prefix, len) && (!path[len] || path[len] == '/') ? path + len : NULL;
}

/* Takes off the mount point, or the "0::" of /proc/PID/cgroup. */
static const char *skip_cgroup_prefix(const char *text)
{
	const char *hybrid = path_below(text, CGROUP_MOUNT "/unified");
	struct statfs mount;

	if (hybrid && !statfs(CGROUP_MOUNT, &mount) && mount.f_type == TMPFS_MAGIC)
		return hybrid;
	return path_below(text, CGROUP_MOUNT) ?: path_below(text, "0::") ?: text;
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

/* Returns NULL, or why it is refused. */
static const char *check_method(const char *method)
{
	if (strchr(method, '*'))
		return "there are no wildcards; leave --method out to match every method";
	if (verb_before_target(method))
		return "an HTTP method is matched without its target; give that with --target";
	return NULL;
}

/* Returns NULL, or why it is refused. */
static const char *check_target(const char *target)
{
	if (!*target)
		return "a target cannot be empty";
	if (strchr(target, '*'))
		return "there are no wildcards; a path matches all that is below it";
	if (*target == '/' && strpbrk(target, "?#"))
		return "a path is matched without its query";
	if (strchr(target, ','))
		return "a rule has one target; write a rule for each";
	return NULL;
}

const char *rule_parse_target(const char *what, const char *text)
{
	if (check_target(text))
		usage_error("%s \"%.80s\": %s", what, text, check_target(text));
	return parse_text(what, text, TARGET_SIZE);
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
		nla_put_u32(request, NPAMP_A_RULE_UID, parse_user(values[NPAMP_A_RULE_UID]));
	if (values[NPAMP_A_RULE_CGROUP])
		put_cgroup(request, values[NPAMP_A_RULE_CGROUP], values[OPTION_LITERAL]);
	if (values[NPAMP_A_RULE_SERVICE]) {
		service = parse_address(values[NPAMP_A_RULE_SERVICE]);
		nla_put(request, NPAMP_A_RULE_SERVICE, sizeof(service), &service);
	}
	put_text(request, values, NPAMP_A_RULE_PEER, "--peer", NPAMP_NAME_SIZE);
	put_text(request, values, NPAMP_A_RULE_PROTOCOL, "--proto", NPAMP_NAME_SIZE);
	put_text(request, values, NPAMP_A_RULE_METHOD, "--method", METHOD_SIZE);
	put_text(request, values, NPAMP_A_RULE_TARGET, "--target", TARGET_SIZE);
	if (values[NPAMP_A_RULE_LISTEN])
		nla_put_flag(request, NPAMP_A_RULE_LISTEN);
}

static void check_listen(const char **values)
{
	for (const struct option *o = options; o->name; o++) {
		switch (o->val) {
		case NPAMP_A_RULE_LISTEN:
		case NPAMP_A_RULE_UID:
		case NPAMP_A_RULE_CGROUP:
		case NPAMP_A_RULE_DENY:
		case NPAMP_A_RULE_POSITION:
		case OPTION_LITERAL:
			break;
		default:
			if (values[o->val])
				usage_error("--listen goes with %s, not --%s",
					    "--deny, --uid and --cgroup", o->name);
		}
	}
}

static void put_verdict(struct nl_msg *request, const char **values)
{
	const char *ceiling = values[NPAMP_A_RULE_MAX_EFFECT], *deny = values[NPAMP_A_RULE_DENY];
	const char *rate = values[NPAMP_A_RULE_RATE_COUNT];

	if (deny ? !!ceiling : !ceiling && !rate)
		usage_error("a rule needs either --max-effect or --deny, or else only --rate");
	if (deny && rate)
		usage_error("a rule that denies has no --rate");
	if (!ceiling && values[NPAMP_A_RULE_TRUST_LABELS])
		usage_error("--trust-labels goes with --max-effect");
	if (ceiling)
		nla_put_u8(request, NPAMP_A_RULE_MAX_EFFECT,
			   parse_effect("--max-effect", ceiling, NPAMP_EFFECT_READ_ONLY));
	if (deny)
		nla_put_flag(request, NPAMP_A_RULE_DENY);
	if (rate)
		rule_put_rate(request, rate);
	if (values[NPAMP_A_RULE_TRUST_LABELS])
		nla_put_flag(request, NPAMP_A_RULE_TRUST_LABELS);
}

/* A rule that names no protocol may be meant for an agreement that is yet to come. */
static void check_mistake(struct nl_msg *request)
{
	struct nlattr *attrs[NPAMP_A_RULE_MAX + 1];
	char *mistake;

	netlink_parse(nlmsg_hdr(request), attrs);
	if (!attrs[NPAMP_A_RULE_METHOD] && !attrs[NPAMP_A_RULE_TARGET])
		return;
	agreements_load();
	mistake = rule_mistake(attrs);
	if (mistake && attrs[NPAMP_A_RULE_PROTOCOL])
		usage_error("%s.  With --literal it is taken as it is", mistake);
	if (mistake)
		say("warning: %s", mistake);
	free(mistake);
}

void rule_parse(struct nl_msg *request, int argc, char **argv)
{
	const char *values[OPTION_COUNT] = {}, *method, *position, *problem = NULL;

	take_options(argc, argv, options, values);
	operands(argc, argv, 0, 0);
	method = values[NPAMP_A_RULE_METHOD];
	position = values[NPAMP_A_RULE_POSITION];

	if (method && !values[OPTION_LITERAL])
		problem = check_method(method);
	if (problem)
		usage_error("--method \"%.80s\": %s", method, problem);
	if (values[NPAMP_A_RULE_TARGET] && !values[OPTION_LITERAL])
		rule_parse_target("--target", values[NPAMP_A_RULE_TARGET]);
	if (values[NPAMP_A_RULE_LISTEN])
		check_listen(values);
	if (position && origin.file)
		usage_error("a file has no --position; its rules are in the order of their lines");
	if (position)
		nla_put_u32(request, NPAMP_A_RULE_POSITION,
			    parse_number("--position", position, UINT32_MAX));
	put_match(request, values);
	put_verdict(request, values);
	if (*(values[NPAMP_A_RULE_SERVICE] ?: "@") != '@')
		check_one_address(values[NPAMP_A_RULE_SERVICE]);
	/* A file that once loaded must go on loading, so apply only warns. */
	if (!origin.file && !values[OPTION_LITERAL])
		check_mistake(request);
}

const char *rule_parse_message(struct nl_msg *request, int argc, char **argv)
{
	const char *values[OPTION_COUNT] = {}, *method;
	struct option own[ARRAY_SIZE(options)] = {
		{ "file", required_argument, NULL, OPTION_FILE },
		{ "passwd", required_argument, NULL, OPTION_PASSWD },
		{ "effect", required_argument, NULL, NPAMP_A_RULE_MAX_EFFECT },
	};
	char *verb = NULL;

	for (int i = 0; MATCH_OPTIONS[i].name; i++)
		own[3 + i] = MATCH_OPTIONS[i];
	take_options(argc, argv, own, values);
	operands(argc, argv, 0, 0);
	if (values[OPTION_PASSWD] && !values[OPTION_FILE])
		usage_error("--passwd goes with --file");
	if (values[OPTION_PASSWD])
		users_load(values[OPTION_PASSWD]);
	method = values[NPAMP_A_RULE_METHOD];
	if (method && !values[OPTION_LITERAL] && verb_before_target(method)) {
		verb = must(strndup(method, verb_before_target(method)));
		values[NPAMP_A_RULE_METHOD] = verb;
		if (!values[NPAMP_A_RULE_TARGET])
			values[NPAMP_A_RULE_TARGET] = method + strlen(verb) + 1;
	}
	if (values[NPAMP_A_RULE_LISTEN])
		check_listen(values);
	if (!values[NPAMP_A_RULE_UID] && !values[NPAMP_A_RULE_PEER])
		nla_put_u32(request, NPAMP_A_RULE_UID, geteuid());
	put_match(request, values);
	if (values[NPAMP_A_RULE_MAX_EFFECT])
		nla_put_u8(request, NPAMP_A_RULE_MAX_EFFECT,
			   parse_effect("--effect", values[NPAMP_A_RULE_MAX_EFFECT],
					NPAMP_EFFECT_READ_ONLY));
	free(verb);
	return values[OPTION_FILE];
}

static bool needs_literal(struct nlattr **attrs)
{
	const char *cgroup = netlink_text(attrs[NPAMP_A_RULE_CGROUP]);
	const char *method = netlink_text(attrs[NPAMP_A_RULE_METHOD]);
	const char *target = netlink_text(attrs[NPAMP_A_RULE_TARGET]);
	char path[CGROUP_SIZE];

	return (cgroup && (clean_cgroup(cgroup, path) || strcmp(cgroup, path))) ||
	       (method && check_method(method)) || (target && check_target(target));
}

static void write_option(FILE *to, const char *name, const char *value)
{
	if (!value)
		return;
	fprintf(to, "--%s ", name);
	quote_word(to, value, strlen(value));
	putc(' ', to);
}

static void write_flag(FILE *to, const char *name, bool given)
{
	if (given)
		fprintf(to, "--%s ", name);
}

char *rule_text(struct nlattr **attrs)
{
	char address[NPAMP_ADDRESS_SIZE], rate[RATE_SIZE], *text;
	size_t len;
	FILE *to = must(open_memstream(&text, &len));

	if (attrs[NPAMP_A_RULE_UID])
		fprintf(to, "--uid %llu ", netlink_number(attrs[NPAMP_A_RULE_UID]));
	write_option(to, "cgroup", netlink_text(attrs[NPAMP_A_RULE_CGROUP]));
	write_option(to, "peer", netlink_text(attrs[NPAMP_A_RULE_PEER]));
	if (attrs[NPAMP_A_RULE_SERVICE])
		write_option(to, "service", attr_address(attrs[NPAMP_A_RULE_SERVICE], address));
	write_option(to, "proto", netlink_text(attrs[NPAMP_A_RULE_PROTOCOL]));
	write_option(to, "method", netlink_text(attrs[NPAMP_A_RULE_METHOD]));
	write_option(to, "target", netlink_text(attrs[NPAMP_A_RULE_TARGET]));
	write_flag(to, "listen", attrs[NPAMP_A_RULE_LISTEN]);
	write_flag(to, "literal", needs_literal(attrs));
	write_flag(to, "deny", attrs[NPAMP_A_RULE_DENY]);
	if (attrs[NPAMP_A_RULE_MAX_EFFECT])
		write_option(to, "max-effect",
			     npamp_effect_name(netlink_number(attrs[NPAMP_A_RULE_MAX_EFFECT])));
	write_flag(to, "trust-labels", attrs[NPAMP_A_RULE_TRUST_LABELS]);
	write_option(to, "rate", rule_rate(attrs, rate));
	must(fclose(to) ? NULL : text);
	/* Each word has a space after it, which the last does not need. */
	text[len - !!len] = '\0';
	return text;
}
