// SPDX-License-Identifier: MIT
/* npampctl doctor: rules that can match no message. */
#include "config/folder.h"
#include "doctor.h"
#include "entries.h"

#define SEPARATORS	" \t\r\n'\"="

/* Tells whether @line has @option with @value.  It notes --literal in *@literal. */
static bool line_has(char *line, const char *option, const char *value, bool *literal)
{
	const char *before = "";
	bool found = false;

	*literal = false;
	for (char *word = strtok(line, SEPARATORS); word && *word != '#';
	     before = word, word = strtok(NULL, SEPARATORS)) {
		found |= !strcasecmp(before, option) && !strcasecmp(word, value);
		*literal |= !strcasecmp(word, "--literal");
	}
	return found;
}

/*
 * The first line of the file that has @option with @value, or 0.  This is a mere search,
 * since apply's parser would end the process at any fault in the file.
 */
static size_t find_line(const char *path, const char *option, const char *value, bool *literal)
{
	FILE *file = fopen(path, "re");
	size_t number = 0, room = 0;
	bool found = false;
	char *line = NULL;

	while (file && !found && getline(&line, &room, file) > 0) {
		found = line_has(line, option, value, literal);
		number++;
	}
	if (file)
		fclose(file);
	free(line);
	*literal = found && *literal;
	return found ? number : 0;
}

/* @option is the one at fault, with @value.  A line that says --literal means what it says. */
static void report_rule(enum verdict verdict, struct nlattr **attrs, const char *option,
			const char *value, const char *problem)
{
	__u64 position = netlink_number(attrs[NPAMP_A_RULE_POSITION]);
	char *path = folder_path(folder_default(), CONFIG_FILE);
	bool literal = false;
	size_t line = find_line(path, option, value, &literal);

	if (!line) {
		finding(verdict, "rules", "rule %llu: %s", position, problem);
		remedy("%s policy del %llu  # if it is a mistake", self, position);
	} else if (!literal) {
		finding(verdict, "rules", "rule %llu, %s:%zu: %s", position, path, line, problem);
		remedy("editor +%zu %s", line, quoted(path));
	}
	free(path);
}

/* HTTP services list no paths.  Without a catalog, the service may just not be running. */
static void check_target(struct nlattr **attrs)
{
	const char *protocol = netlink_text(attrs[NPAMP_A_RULE_PROTOCOL]) ?: "";
	const char *target = netlink_text(attrs[NPAMP_A_RULE_TARGET]);
	char service[NPAMP_ADDRESS_SIZE], *problem;
	bool known;

	attr_address(attrs[NPAMP_A_RULE_SERVICE], service);
	if (!target || *target == '/' || is_offered(service, protocol, target))
		return;
	known = is_offered(service, protocol, "");
	problem = text_format("no service has the target \"%s\"%s", target,
			      known ? "" : "; none that the rule covers has a catalog now");
	report_rule(known ? FAULT : UNUSED, attrs, "--target", target, problem);
	free(problem);
}

static int check_rule(struct nlmsghdr *reply, void *unused)
{
	struct nlattr *attrs[NPAMP_A_RULE_MAX + 1];
	const char *protocol, *method;
	char *mistake;

	netlink_parse(reply, attrs);
	protocol = netlink_text(attrs[NPAMP_A_RULE_PROTOCOL]);
	method = netlink_text(attrs[NPAMP_A_RULE_METHOD]);
	mistake = rule_mistake(attrs);
	if (mistake)
		report_rule(FAULT, attrs, method ? "--method" : "--target",
			    method ?: netlink_text(attrs[NPAMP_A_RULE_TARGET]), mistake);
	else if (protocol && !agreement_mapping(protocol))
		report_rule(UNUSED, attrs, "--proto", protocol, "its protocol has no agreement");
	else
		check_target(attrs);
	free(mistake);
	return 0;
}

void check_rules(void)
{
	agreements_load();
	offered_load();
	kernel_dump(NPAMP_CMD_RULE_GET, check_rule, NULL);
}
