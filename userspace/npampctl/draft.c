// SPDX-License-Identifier: MIT
#include "draft.h"
#include "offline.h"
#include "quoting.h"

/* It keeps an entry within the 16-bit length of a netlink attribute. */
#define MAX_LINE	16384
/* The most by which an entry's attributes are longer than its line. */
#define ENTRY_SLACK	256

static const struct keyword {
	const char *name;
	int type;
	void (*parse)(struct nl_msg *request, int argc, char **argv);
	bool needs_verb;
} keywords[] = {
	{ "agreement", NPAMP_A_CONFIG_AGREEMENT, agreement_parse, true },
	{ "policy", NPAMP_A_CONFIG_RULE, rule_parse, true },
	{ "reserve", NPAMP_A_CONFIG_RESERVATION, reservation_parse, false },
	{ "expose", NPAMP_A_CONFIG_EXPOSURE, exposure_parse, false },
};

struct draft {
	struct nl_msg *request;
	bool versioned;
	/* For each entry: its line, and the offset in the request at which it begins. */
	struct place {
		size_t line, offset;
		bool literal;
	} *places;
	size_t count, room;
};

static void note_place(struct draft *draft, char **words)
{
	bool literal = false;

	while (*words)
		literal |= !strcasecmp(*words++, "--literal");
	if (draft->count == draft->room) {
		draft->room = 2 * draft->room + 64;
		draft->places = must(reallocarray(draft->places, draft->room,
						  sizeof(*draft->places)));
	}
	draft->places[draft->count++] = (struct place){
		origin.line, nlmsg_hdr(draft->request)->nlmsg_len, literal
	};
}

static void take_entry(struct draft *draft, int count, char **words)
{
	bool has_verb = count > 1 && !strcasecmp(words[1], "add");
	struct nlattr *nest;

	for (const struct keyword *k = keywords; k < keywords + ARRAY_SIZE(keywords); k++) {
		if (strcasecmp(words[0], k->name) || (k->needs_verb && !has_verb))
			continue;
		note_place(draft, words);
		nest = nla_nest_start(draft->request, k->type | NLA_F_NESTED);
		optind = 0;
		k->parse(draft->request, count - has_verb, words + has_verb);
		nla_nest_end(draft->request, nest);
		return;
	}
	usage_error("expected %s, not \"%.40s%s%.40s\"",
		    "\"agreement add\", \"policy add\", \"reserve\" or \"expose\"",
		    words[0], count > 1 ? " " : "", words[1] ?: "");
}

static void take_version(struct draft *draft, int count, char **words)
{
	if (count != 2 || strcasecmp(words[0], "version"))
		usage_error("the file must begin with \"version " CONFIG_VERSION "\"");
	if (strcmp(words[1], CONFIG_VERSION))
		usage_error("this npampctl reads only version " CONFIG_VERSION);
	draft->versioned = true;
}

static void take_line(struct draft *draft, char *line, size_t len)
{
	static char *words[MAX_LINE / 2 + 2];
	const char *problem = text_line(&line, len);
	int count, skip;

	if (problem)
		usage_error("%s", problem);
	count = split_words(line, words);
	if (!count)
		return;
	/* A command can be pasted whole. */
	skip = count > 1 && !strcasecmp(words[0], "npampctl");
	netlink_make_room(draft->request, 2 * len + ENTRY_SLACK);
	(draft->versioned ? take_entry : take_version)(draft, count - skip, words + skip);
}

static void read_lines(struct draft *draft, FILE *file)
{
	static char line[MAX_LINE + 1];
	int c = 0;

	while (c != EOF) {
		size_t len = 0;

		origin.line++;
		while ((c = getc_unlocked(file)) != EOF && c != '\n') {
			if (len == MAX_LINE)
				usage_error("a line has up to %d octets", MAX_LINE);
			line[len++] = c;
		}
		if (ferror(file))
			die("cannot read %s: %m", origin.file);
		line[len] = '\0';
		take_line(draft, line, len);
	}
	/* An empty file is more likely an accident than a wish to lift every rule. */
	if (!draft->versioned)
		die("%s: no \"version " CONFIG_VERSION "\" line; %s", origin.file,
		    "an empty configuration needs it too");
}

static __noreturn void explain_refusal(struct draft *draft)
{
	while (draft->count && draft->places[draft->count - 1].offset > kernel.error_offset)
		draft->count--;
	if (!draft->count)
		die("%s: %s", origin.file, kernel.error);
	origin.line = draft->places[draft->count - 1].line;
	usage_error("%s", kernel.error);
}

static struct nlattr *entry_at(const struct draft *draft, const struct place *place)
{
	return (void *)((char *)nlmsg_hdr(draft->request) + place->offset);
}

/* A rule may come before its agreement, so this goes through the entries twice. */
static void review_entries(const struct draft *draft, bool for_sandbox)
{
	const struct place *place, *end = draft->places + draft->count;

	for (place = draft->places; place < end; place++) {
		struct nlattr *attrs[NPAMP_A_AGREEMENT_MAX + 1], *entry = entry_at(draft, place);

		origin.line = place->line;
		if (nla_type(entry) == NPAMP_A_CONFIG_EXPOSURE && !for_sandbox)
			usage_error("a file that exposes is for a sandbox; %s",
				    "name that with -n, or check it with --check --sandbox");
		if (nla_type(entry) == NPAMP_A_CONFIG_AGREEMENT &&
		    !nla_parse_nested(attrs, NPAMP_A_AGREEMENT_MAX, entry, NULL))
			agreement_remember(attrs);
	}
	for (place = draft->places; place < end; place++) {
		struct nlattr *attrs[NPAMP_A_RULE_MAX + 1], *entry = entry_at(draft, place);
		char *mistake;

		if (nla_type(entry) != NPAMP_A_CONFIG_RULE || place->literal ||
		    nla_parse_nested(attrs, NPAMP_A_RULE_MAX, entry, NULL))
			continue;
		mistake = rule_mistake(attrs);
		if (mistake)
			say("%s:%zu: warning: %s", origin.file, place->line, mistake);
		free(mistake);
	}
}

static void read_draft(struct draft *draft, const char *path, bool for_sandbox)
{
	FILE *file = must(fdopen(open_input(path), "r"));

	origin.file = strcmp(path, "-") ? path : "standard input";
	read_lines(draft, file);
	fclose(file);
	review_entries(draft, for_sandbox);
}

void draft_send(const char *path, int host, bool only_check)
{
	struct draft draft = { .request = kernel_request(NPAMP_CMD_CONFIG_SET, 0) };

	if (only_check)
		nla_put_flag(draft.request, NPAMP_A_CONFIG_CHECK);
	if (host >= 0)
		nla_put_u32(draft.request, NPAMP_A_CONFIG_HOST_FD, host);
	read_draft(&draft, path, host >= 0);
	if (kernel_try(draft.request, NULL, NULL))
		explain_refusal(&draft);
	free(draft.places);
}

struct nl_msg *draft_check_offline(const char *path, bool for_sandbox)
{
	struct draft draft = { .request = kernel_request(NPAMP_CMD_CONFIG_SET, 0) };

	read_draft(&draft, path, for_sandbox);
	if (offline_check_config(&kernel, draft.request))
		explain_refusal(&draft);
	free(draft.places);
	return draft.request;
}
