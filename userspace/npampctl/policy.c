// SPDX-License-Identifier: MIT
/* npampctl policy: the operator's rules. */
#include "draft.h"
#include "offline.h"
#include "output.h"

#define EXIT_REFUSED	3

static const char *const columns[] = {
	"position", "uid", "cgroup", "peer", "service", "protocol", "method",
	"deny", "max_effect", "trust_labels", "target", "rate", "listen", NULL
};

static int policy_add(int argc, char **argv)
{
	struct nl_msg *request = kernel_request(NPAMP_CMD_RULE_NEW, 0);

	rule_parse(request, argc, argv);
	kernel_talk(request, NULL, NULL);
	return 0;
}

static int policy_del(int argc, char **argv)
{
	struct nl_msg *request = kernel_request(NPAMP_CMD_RULE_DEL, 0);

	next_option(argc, argv, NULL);
	nla_put_u32(request, NPAMP_A_RULE_POSITION,
		    parse_number("del", *operands(argc, argv, 1, 1), UINT32_MAX));
	kernel_talk(request, NULL, NULL);
	return 0;
}

static int rule_row(struct nlmsghdr *reply, void *unused)
{
	struct nlattr *attrs[NPAMP_A_RULE_MAX + 1], *method;
	char rate[RATE_SIZE];

	netlink_parse(reply, attrs);
	method = attrs[NPAMP_A_RULE_METHOD];
	cell_attr_number(attrs[NPAMP_A_RULE_POSITION]);
	cell_attr_number(attrs[NPAMP_A_RULE_UID]);
	cell_attr_text(attrs[NPAMP_A_RULE_CGROUP]);
	cell_attr_text(attrs[NPAMP_A_RULE_PEER]);
	cell_attr_address(attrs[NPAMP_A_RULE_SERVICE]);
	cell_attr_text(attrs[NPAMP_A_RULE_PROTOCOL]);
	/* The empty method of a session must not look like "any". */
	if (method && !*nla_get_string(method) && !json_output)
		cell_text("''");
	else
		cell_attr_text(method);
	cell_bool(attrs[NPAMP_A_RULE_DENY]);
	cell_attr_effect(attrs[NPAMP_A_RULE_MAX_EFFECT]);
	cell_bool(attrs[NPAMP_A_RULE_TRUST_LABELS]);
	cell_attr_text(attrs[NPAMP_A_RULE_TARGET]);
	cell_text(rule_rate(attrs, rate));
	cell_bool(attrs[NPAMP_A_RULE_LISTEN]);
	return 0;
}

static int policy_show(int argc, char **argv)
{
	return show_dump(argc, argv, NPAMP_CMD_RULE_GET, columns, rule_row);
}

/* If a rule matches, *@ceiling becomes its ceiling, which is 0 if it denies. */
static int show_decision(struct nlmsghdr *reply, void *ceiling)
{
	struct nlattr *attrs[NPAMP_A_RULE_MAX + 1];
	char *text;

	netlink_parse(reply, attrs);
	if (attrs[NPAMP_A_RULE_POSITION])
		*(__u8 *)ceiling = netlink_number(attrs[NPAMP_A_RULE_MAX_EFFECT]);
	if (!attrs[NPAMP_A_RULE_POSITION]) {
		puts(json_output ? "null" :
		     "no rule matches; only the receiver's own ceiling holds");
	} else if (json_output) {
		row_begin(NULL, columns);
		rule_row(reply, NULL);
		row_end();
	} else {
		text = rule_text(attrs);
		printf("rule %llu: %s\n", netlink_number(attrs[NPAMP_A_RULE_POSITION]), text);
		free(text);
	}
	return 0;
}

static int policy_check(int argc, char **argv)
{
	struct nl_msg *request = kernel_request(NPAMP_CMD_RULE_CHECK, 0);
	const char *path = rule_parse_message(request, argc, argv);
	__u8 effect = netlink_number(nlmsg_find_attr(nlmsg_hdr(request), GENL_HDRLEN,
						     NPAMP_A_RULE_MAX_EFFECT));
	__u8 ceiling = NPAMP_EFFECT_DESTRUCTIVE;

	if (path) {
		struct nl_msg *file = draft_check_offline(path, true);

		offline_check_rule(file, request, show_decision, &ceiling);
		nlmsg_free(file);
		nlmsg_free(request);
	} else {
		kernel_talk(request, show_decision, &ceiling);
	}
	if (effect && !json_output)
		puts(effect > ceiling ? "refused" : "allowed");
	return effect > ceiling ? EXIT_REFUSED : 0;
}

COMMAND(policy) = {
	.name = "policy",
	.summary = "add, delete, show and try the rules that confine senders",
	.help =
	"Usage: npampctl policy add [MATCH]... --max-effect EFFECT [--trust-labels]\n"
	"                           [--rate RATE]\n"
	"       npampctl policy add [MATCH]... --deny\n"
	"       npampctl policy add [MATCH]... --rate RATE\n"
	"       npampctl policy add [--uid USER] [--cgroup PATH] --listen --deny\n"
	"       npampctl policy del N\n"
	"       npampctl policy [show] [--json]\n"
	"       npampctl policy check [--file FILE [--passwd FILE]] [MATCH]...\n"
	"                             [--effect EFFECT] [--json]\n"
	"\n"
	"The first rule that matches a message decides it, on open sockets too.  With\n"
	"none, only the receiver's own ceiling holds.  check names the rule that would\n"
	"decide such a message; its sender is you, in cgroup /, unless you say so.\n"
	"Describe the message in full: a rule on what you leave out will not match.\n"
	"With --effect it also says whether the rules allow a message that counts as\n"
	"that, and exits with 3 if not.\n"
	"With --file it asks a configuration file, and needs no module and no privilege.\n"
	"--passwd then has the names of the users, in place of this machine's.\n"
	"\n"
	"In a rule, a MATCH that is left out matches anything:\n"
	"  --uid USER           a local sender, by name or number\n"
	"  --cgroup PATH        a local sender in that cgroup or below it\n"
	"  --peer NAME          a remote sender\n"
	"  --service ADDRESS    the receiver; a zero IP address or port matches any\n"
	"  --proto NAME         an agreement\n"
	"  --method METHOD      such as POST, invokeAction or tools/call, in any case\n"
	"  --target NAME|/PATH  an action, property, event or tool; or an HTTP path and\n"
	"                       all below it\n"
	"  --listen             not a message, but offering a service\n"
	"  --literal            take the words as they are, even if they look mistaken\n"
	"\n"
	"  --max-effect EFFECT  read_only, idempotent_write, non_idempotent_write or\n"
	"                       destructive\n"
	"  --trust-labels       believe a label that the kernel cannot check, which\n"
	"                       otherwise counts as at least non_idempotent_write\n"
	"  --rate N/s|N/min|N/h a budget for each sender.  Alone it decides nothing,\n"
	"                       and counts what the other rules allow.\n"
	"  --position N         insert it as rule N, not last\n"
	"\n"
	"Examples:\n"
	"  npampctl policy add --uid agent --max-effect read_only\n"
	"  npampctl policy add --position 1 --uid agent --service @billing --deny\n"
	"  npampctl policy add --position 1 --uid agent --target openValve \\\n"
	"      --max-effect destructive --rate 10/min\n"
	"  npampctl policy check --uid agent --service @lamp --proto lmos \\\n"
	"      --method writeProperty\n",
	.verbs = (const struct verb[]){
		{ "add", policy_add },
		{ "del", policy_del },
		{ "show", policy_show },
		{ "check", policy_check },
		{}
	},
	.run = policy_show,
};
