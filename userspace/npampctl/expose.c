// SPDX-License-Identifier: MIT
/* npampctl expose and unexpose: the host's services that a network namespace can reach. */
#include "entries.h"
#include "output.h"

static const struct option options[] = {
	{ "host", required_argument, NULL, NPAMP_A_EXPOSURE_HOST_FD },
#define ENTRY_OPTIONS	(options + 1)
	{ "uid", required_argument, NULL, NPAMP_A_EXPOSURE_UID },
	{}
};

static void put_exposure(struct nl_msg *request, int argc, char **argv, const char *user)
{
	struct sockaddr_npamp address = parse_service(*operands(argc, argv, 1, 1));

	nla_put_string(request, NPAMP_A_EXPOSURE_SERVICE, address.snp_service);
	if (user)
		nla_put_u32(request, NPAMP_A_EXPOSURE_UID, parse_user(user));
}

void exposure_parse(struct nl_msg *request, int argc, char **argv)
{
	const char *values[NPAMP_A_EXPOSURE_MAX + 1] = {};

	take_options(argc, argv, ENTRY_OPTIONS, values);
	put_exposure(request, argc, argv, values[NPAMP_A_EXPOSURE_UID]);
}

void exposure_write(FILE *to, struct nlmsghdr *reply)
{
	struct nlattr *attrs[NPAMP_A_EXPOSURE_MAX + 1];

	netlink_parse(reply, attrs);
	fprintf(to, "@%s --uid %llu", nla_get_string(attrs[NPAMP_A_EXPOSURE_SERVICE]),
		netlink_number(attrs[NPAMP_A_EXPOSURE_UID]));
}

static int expose_add(int argc, char **argv)
{
	struct nl_msg *request = kernel_request(NPAMP_CMD_EXPOSURE_NEW, 0);
	const char *values[NPAMP_A_EXPOSURE_MAX + 1] = {};
	int host;

	take_options(argc, argv, options, values);
	put_exposure(request, argc, argv, values[NPAMP_A_EXPOSURE_UID]);
	host = host_namespace(values[NPAMP_A_EXPOSURE_HOST_FD]);
	if (host < 0)
		usage_error("name the sandbox with -n, or from inside it the host with --host");
	nla_put_u32(request, NPAMP_A_EXPOSURE_HOST_FD, host);
	kernel_talk(request, NULL, NULL);
	return 0;
}

static int expose_del(int argc, char **argv)
{
	struct nl_msg *request = kernel_request(NPAMP_CMD_EXPOSURE_DEL, 0);

	next_option(argc, argv, NULL);
	put_exposure(request, argc, argv, NULL);
	kernel_talk(request, NULL, NULL);
	return 0;
}

static int exposure_row(struct nlmsghdr *reply, void *unused)
{
	struct nlattr *attrs[NPAMP_A_EXPOSURE_MAX + 1];

	netlink_parse(reply, attrs);
	cell_attr_service(attrs[NPAMP_A_EXPOSURE_SERVICE]);
	cell_attr_number(attrs[NPAMP_A_EXPOSURE_UID]);
	cell_attr_number(attrs[NPAMP_A_EXPOSURE_HOST]);
	return 0;
}

static int expose_show(int argc, char **argv)
{
	static const char *const columns[] = { "service", "uid", "host", NULL };

	return show_dump(argc, argv, NPAMP_CMD_EXPOSURE_GET, columns, exposure_row);
}

static int expose_run(int argc, char **argv)
{
	return (names_a_service(argc, argv) ? expose_add : expose_show)(argc, argv);
}

COMMAND(expose) = {
	.name = "expose",
	.summary = "let another network namespace reach a service of this one",
	.help =
	"Usage: npampctl expose -n NETNS @NAME [--uid USER]\n"
	"       npampctl expose [show] -n NETNS [--json]\n"
	"\n"
	"A process in NETNS then connects to @NAME as if it were there, with no agreement\n"
	"of its own.  The rules of NETNS judge it, and then those of the host.  The\n"
	"exposure outlasts a restart of the service, and ends with NETNS.\n"
	"\n"
	"  --uid USER    whose service it must be; by default, the user who has\n"
	"                reserved the name or holds it now\n"
	"  --host NETNS  where the service is, if not where npampctl starts\n"
	"\n"
	"In a listing, HOST is the inode number of the host's namespace.\n"
	"\n"
	"Example:\n"
	"  npampctl -n /proc/4242/ns/net expose @files\n",
	.verbs = (const struct verb[]){
		{ "add", expose_add },
		{ "del", expose_del },
		{ "show", expose_show },
		{}
	},
	.run = expose_run,
};

COMMAND(unexpose) = {
	.name = "unexpose",
	.summary = "take an exposed service away again",
	.help =
	"Usage: npampctl unexpose -n NETNS @NAME\n"
	"\n"
	"The associations that were made through the exposure end at once.\n"
	"\n"
	"Example:\n"
	"  npampctl -n sandbox unexpose @files\n",
	.run = expose_del,
};
