// SPDX-License-Identifier: MIT
/* npampctl reserve: service names that only one user may bind. */
#include "entries.h"
#include "output.h"

static void put_name(struct nl_msg *request, const char *text)
{
	struct sockaddr_npamp address = parse_service(text);

	nla_put_string(request, NPAMP_A_RESERVATION_SERVICE, address.snp_service);
}

void reservation_parse(struct nl_msg *request, int argc, char **argv)
{
	static const struct option options[] = { { "uid", required_argument, NULL, 0 }, {} };
	const char *user = NULL;

	take_options(argc, argv, options, &user);
	put_name(request, *operands(argc, argv, 1, 1));
	if (!user)
		usage_error("a reservation needs --uid");
	nla_put_u32(request, NPAMP_A_RESERVATION_UID, parse_user(user));
}

void reservation_write(FILE *to, struct nlmsghdr *reply)
{
	struct nlattr *attrs[NPAMP_A_RESERVATION_MAX + 1];

	netlink_parse(reply, attrs);
	fprintf(to, "@%s --uid %llu", nla_get_string(attrs[NPAMP_A_RESERVATION_SERVICE]),
		netlink_number(attrs[NPAMP_A_RESERVATION_UID]));
}

static int reserve_add(int argc, char **argv)
{
	struct nl_msg *request = kernel_request(NPAMP_CMD_RESERVATION_NEW, 0);

	reservation_parse(request, argc, argv);
	kernel_talk(request, NULL, NULL);
	return 0;
}

static int reserve_del(int argc, char **argv)
{
	struct nl_msg *request = kernel_request(NPAMP_CMD_RESERVATION_DEL, 0);

	next_option(argc, argv, NULL);
	put_name(request, *operands(argc, argv, 1, 1));
	kernel_talk(request, NULL, NULL);
	return 0;
}

static int reservation_row(struct nlmsghdr *reply, void *unused)
{
	struct nlattr *attrs[NPAMP_A_RESERVATION_MAX + 1];

	netlink_parse(reply, attrs);
	cell_attr_service(attrs[NPAMP_A_RESERVATION_SERVICE]);
	cell_attr_number(attrs[NPAMP_A_RESERVATION_UID]);
	return 0;
}

static int reserve_show(int argc, char **argv)
{
	static const char *const columns[] = { "service", "uid", NULL };

	return show_dump(argc, argv, NPAMP_CMD_RESERVATION_GET, columns, reservation_row);
}

/* With no verb: "add" if there is anything to add, and otherwise "show". */
static int reserve_run(int argc, char **argv)
{
	return (names_a_service(argc, argv) ? reserve_add : reserve_show)(argc, argv);
}

COMMAND(reserve) = {
	.name = "reserve",
	.summary = "keep a service name for one user",
	.help =
	"Usage: npampctl reserve @NAME --uid USER\n"
	"       npampctl reserve del @NAME\n"
	"       npampctl reserve [show] [--json]\n"
	"\n"
	"Nobody else can then bind the name, and so pose as that service.  Another\n"
	"user's socket that has the name loses it, and its clients are disconnected.\n"
	"USER is a name or a number.\n"
	"\n"
	"Example:\n"
	"  npampctl reserve @billing --uid billing\n",
	.verbs = (const struct verb[]){
		{ "add", reserve_add },
		{ "del", reserve_del },
		{ "show", reserve_show },
		{}
	},
	.run = reserve_run,
};
