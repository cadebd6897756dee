// SPDX-License-Identifier: MIT
/* npampctl refusals */
#include "entries.h"
#include "output.h"
#include "refusals.h"

static const char *const kinds[] = {
	[NPAMP_REQUEST] = "request",
	[NPAMP_RESPONSE] = "response",
	[NPAMP_NOTIFY] = "notification",
	[NPAMP_ERROR] = "error",
	[NPAMP_EVENT] = "event",
	[NPAMP_END] = "end",
	[NPAMP_CANCEL] = "cancel",
	[NPAMP_RESUME] = "resume",
};

const char *outcome_name(unsigned int outcome)
{
	static const char *const names[] = {
		[NPAMP_OUTCOME_OK] = "ok",
		[NPAMP_OUTCOME_ERROR] = "error",
		[NPAMP_OUTCOME_FAILED] = "failed",
		[NPAMP_OUTCOME_CANCELLED] = "cancelled",
	};

	return outcome < ARRAY_SIZE(names) ? names[outcome] : "unknown";
}

void cell_attr_kind(const struct nlattr *attr)
{
	cell_attr_name(attr, kinds, ARRAY_SIZE(kinds));
}

bool is_sandbox_rule(struct nlattr *nest)
{
	return nest && nla_find(nla_data(nest), nla_len(nest), NPAMP_A_RULE_SANDBOX);
}

void cell_rule(struct nlattr *nest)
{
	struct nlattr *attrs[NPAMP_A_RULE_MAX + 1] = {};
	char *text = NULL;

	if (nest && !nla_parse_nested(attrs, NPAMP_A_RULE_MAX, nest, NULL))
		text = rule_text(attrs);
	cell_attr_number(attrs[NPAMP_A_RULE_POSITION]);
	cell_text(text);
	free(text);
}

int refusal_row(struct nlmsghdr *reply, void *unused)
{
	struct nlattr *attrs[NPAMP_A_REFUSAL_MAX + 1];
	unsigned int reason;

	netlink_parse(reply, attrs);
	reason = netlink_number(attrs[NPAMP_A_REFUSAL_REASON]);
	cell_time(netlink_number(attrs[NPAMP_A_REFUSAL_TIME]));
	cell_attr_number(attrs[NPAMP_A_REFUSAL_SERIAL]);
	cell_attr_number(attrs[NPAMP_A_REFUSAL_COUNT]);
	cell_text(npamp_reason_name(reason));
	cell_attr_number(attrs[NPAMP_A_REFUSAL_UID]);
	cell_attr_number(attrs[NPAMP_A_REFUSAL_PID]);
	cell_attr_number(attrs[NPAMP_A_REFUSAL_SOCKET]);
	cell_attr_text(attrs[NPAMP_A_REFUSAL_CGROUP]);
	cell_attr_text(attrs[NPAMP_A_REFUSAL_PEER]);
	cell_attr_address(attrs[NPAMP_A_REFUSAL_SOURCE]);
	cell_attr_address(attrs[NPAMP_A_REFUSAL_SERVICE]);
	cell_attr_kind(attrs[NPAMP_A_REFUSAL_KIND]);
	cell_attr_text(attrs[NPAMP_A_REFUSAL_PROTOCOL]);
	cell_attr_octets(attrs[NPAMP_A_REFUSAL_METHOD]);
	cell_attr_effect(attrs[NPAMP_A_REFUSAL_LABEL]);
	cell_attr_effect(attrs[NPAMP_A_REFUSAL_EFFECT]);
	cell_attr_effect(attrs[NPAMP_A_REFUSAL_CEILING]);
	cell_rule(attrs[NPAMP_A_REFUSAL_RULE]);
	cell_text(npamp_reason_text(reason));
	cell_attr_octets(attrs[NPAMP_A_REFUSAL_TARGET]);
	cell_attr_number(attrs[NPAMP_A_REFUSAL_NETNS]);
	cell_bool(is_sandbox_rule(attrs[NPAMP_A_REFUSAL_RULE]));
	cell_bool(attrs[NPAMP_A_REFUSAL_REPORTED]);
	return 0;
}

static int refusals_show(int argc, char **argv)
{
	static const char *const columns[] = { REFUSAL_COLUMNS, NULL };

	return show_dump(argc, argv, NPAMP_CMD_REFUSAL_GET, columns, refusal_row);
}

COMMAND(refusals) = {
	.name = "refusals",
	.summary = "list who was refused what, and by which rule",
	.help =
	"Usage: npampctl refusals [--wide | --json]\n"
	"\n"
	"The latest 512, oldest first.  Repeats are counted in one entry, whose TIME is\n"
	"that of the last.  UID and PID name a local sender, PEER a remote one, and\n"
	"SERVICE the receiver.  RULE is the rule's position at that time; --wide also\n"
	"shows its text, the effect, and the cause in words.  NETNS is a sandbox's inode,\n"
	"and SANDBOX-RULE says that the rule is that namespace's.  REPORTED marks what a\n"
	"library or a gateway refused.  No payload is kept.\n"
	"\n"
	"Example:\n"
	"  npampctl refusals --json | jq '.[-1]'\n",
	.verbs = (const struct verb[]){ { "show", refusals_show }, {} },
	.run = refusals_show,
};
