// SPDX-License-Identifier: MIT
/* npampctl agreement: the protocols that a network namespace carries. */
#include "entries.h"
#include "output.h"

#define MAX_AGREEMENTS	1024

static struct known {
	char name[NPAMP_NAME_SIZE];
	unsigned int class;
} known[MAX_AGREEMENTS];
static size_t known_count;

void agreement_remember(struct nlattr **attrs)
{
	__u64 class = netlink_number(attrs[NPAMP_A_AGREEMENT_CLASS]) ?:
		      npamp_mapping_class(netlink_text(attrs[NPAMP_A_AGREEMENT_NAME]));

	if (!class || class >= __NPAMP_CLASS_COUNT || known_count == MAX_AGREEMENTS)
		return;
	nla_strlcpy(known[known_count].name, attrs[NPAMP_A_AGREEMENT_NAME], NPAMP_NAME_SIZE);
	known[known_count++].class = class;
}

static int remember_reply(struct nlmsghdr *reply, void *unused)
{
	struct nlattr *attrs[NPAMP_A_AGREEMENT_MAX + 1];

	netlink_parse(reply, attrs);
	agreement_remember(attrs);
	return 0;
}

void agreements_load(void)
{
	known_count = 0;
	kernel_dump(NPAMP_CMD_AGREEMENT_GET, remember_reply, NULL);
}

const struct npamp_mapping *agreement_mapping_at(size_t index)
{
	return index < known_count ? npamp_mapping_of(known[index].class) : NULL;
}

/* A rule names its protocol in any letter case. */
const struct npamp_mapping *agreement_mapping(const char *name)
{
	int class;

	for (const struct known *k = known; k < known + known_count; k++)
		if (!strcasecmp(k->name, name))
			return npamp_mapping_of(k->class);
	class = npamp_class_parse(name);
	if (class < 0 || !(npamp_mapping_of(class)->flags & NPAMP_MAPPING_BY_NAME))
		return NULL;
	return npamp_mapping_of(class);
}

static int parse_class(const char *text)
{
	int carriage = npamp_class_parse(text);

	if (carriage < 0)
		usage_error("--class takes %s, not \"%s\"",
			    "opaque, http, stream, jsonrpc, nlip, lmos or mcp", text);
	return carriage;
}

void agreement_parse(struct nl_msg *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "id", required_argument, NULL, 'i' },
		{ "class", required_argument, NULL, 'c' },
		{ "peer", required_argument, NULL, 'p' },
		{}
	};
	int option, id = -1, carriage = 0;
	const char *name;

	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == 'i')
			id = parse_number("--id", optarg, UINT16_MAX);
		else if (option == 'p')
			kernel_put_string(request, NPAMP_A_AGREEMENT_PEER,
					  parse_text("--peer", optarg, NPAMP_NAME_SIZE));
		else
			carriage = parse_class(optarg);
	}
	name = parse_text("an agreement's name", *operands(argc, argv, 1, 1), NPAMP_NAME_SIZE);
	if (id < 0)
		usage_error("an agreement needs --id: 1 for mcp, or else %s",
			    "any unused number from 0x10; hosts that talk must use the same");

	kernel_put_string(request, NPAMP_A_AGREEMENT_NAME, name);
	nla_put_u16(request, NPAMP_A_AGREEMENT_ID, id);
	if (carriage)
		nla_put_u8(request, NPAMP_A_AGREEMENT_CLASS, carriage);
}

void agreement_write(FILE *to, struct nlmsghdr *reply)
{
	struct nlattr *attrs[NPAMP_A_AGREEMENT_MAX + 1], *attr;
	const char *name;
	int rest;

	netlink_parse(reply, attrs);
	name = nla_get_string(attrs[NPAMP_A_AGREEMENT_NAME]);
	/* A name that looks like an option goes last, after "--". */
	if (*name != '-')
		fprintf(to, "%s ", name);
	fprintf(to, "--id %#llx --class %s", netlink_number(attrs[NPAMP_A_AGREEMENT_ID]),
		npamp_class_name(netlink_number(attrs[NPAMP_A_AGREEMENT_CLASS])));
	netlink_for_each(attr, reply, rest)
		if (nla_type(attr) == NPAMP_A_AGREEMENT_PEER)
			fprintf(to, " --peer %s", nla_get_string(attr));
	if (*name == '-')
		fprintf(to, " -- %s", name);
}

static int agreement_add(int argc, char **argv)
{
	struct nl_msg *request = kernel_request(NPAMP_CMD_AGREEMENT_NEW, 0);

	agreement_parse(request, argc, argv);
	kernel_talk(request, NULL, NULL);
	return 0;
}

static int agreement_del(int argc, char **argv)
{
	struct nl_msg *request;
	const char *name;

	next_option(argc, argv, NULL);
	name = *operands(argc, argv, 1, 1);

	request = kernel_request(NPAMP_CMD_AGREEMENT_DEL, 0);
	kernel_put_string(request, NPAMP_A_AGREEMENT_NAME, name);
	kernel_talk(request, NULL, NULL);
	return 0;
}

static int agreement_row(struct nlmsghdr *reply, void *unused)
{
	struct nlattr *attrs[NPAMP_A_AGREEMENT_MAX + 1];

	netlink_parse(reply, attrs);
	cell_attr_text(attrs[NPAMP_A_AGREEMENT_NAME]);
	cell_hex(netlink_number(attrs[NPAMP_A_AGREEMENT_ID]));
	cell_text(npamp_class_name(netlink_number(attrs[NPAMP_A_AGREEMENT_CLASS])));
	cell_attr_list(reply, NPAMP_A_AGREEMENT_PEER);
	return 0;
}

static int agreement_show(int argc, char **argv)
{
	static const char *const columns[] = { "name", "id", "class", "peers", NULL };

	return show_dump(argc, argv, NPAMP_CMD_AGREEMENT_GET, columns, agreement_row);
}

COMMAND(agreement) = {
	.name = "agreement",
	.summary = "add, delete and show the protocols that are carried",
	.help =
	"Usage: npampctl agreement add NAME --id ID [--class CLASS] [--peer NAME]...\n"
	"       npampctl agreement del NAME\n"
	"       npampctl agreement [show] [--json]\n"
	"\n"
	"An agreement binds a name to a protocol_id and a carriage class in this\n"
	"network namespace.  Nothing is carried without one.  Deleting one ends\n"
	"its open exchanges with an error.\n"
	"\n"
	"  --id ID        0x10 to 0x7f are experimental, 0x80 to 0xff private; MCP has 1\n"
	"  --class CLASS  opaque, http, stream, jsonrpc, nlip, lmos or mcp; the names\n"
	"                 nlip, lmos and mcp need none\n"
	"  --peer NAME    between hosts, carry it with these peers alone; a private\n"
	"                 id goes to no peer that is not named\n"
	"\n"
	"Examples:\n"
	"  npampctl agreement add nlip --id 0x10\n"
	"  npampctl agreement add lmos --id 0x11\n"
	"  npampctl agreement add mcp --id 1\n"
	"  npampctl agreement add nlip-amqp --id 0x12 --class opaque\n",
	.verbs = (const struct verb[]){
		{ "add", agreement_add },
		{ "del", agreement_del },
		{ "show", agreement_show },
		{}
	},
	.run = agreement_show,
};
