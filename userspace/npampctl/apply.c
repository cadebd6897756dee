// SPDX-License-Identifier: MIT
/* npampctl apply: replace the configuration with a file's, or only check the file. */
#include "draft.h"

static int apply_run(int argc, char **argv)
{
	enum { CHECK, SANDBOX, PASSWD, HOST, OPTIONS };
	static const struct option options[] = {
		{ "check", no_argument, NULL, CHECK },
		{ "sandbox", no_argument, NULL, SANDBOX },
		{ "passwd", required_argument, NULL, PASSWD },
		{ "host", required_argument, NULL, HOST },
		{}
	};
	const char *values[OPTIONS] = {}, *path;
	int host;

	take_options(argc, argv, options, values);
	path = *operands(argc, argv, 1, 1);
	if (!values[CHECK] && (values[SANDBOX] || values[PASSWD]))
		usage_error("--sandbox and --passwd go with --check");
	if (values[PASSWD])
		users_load(values[PASSWD]);

	/* Only the kernel knows who has a name in a given host. */
	host = host_namespace(values[HOST]);
	if (values[CHECK] && host < 0)
		nlmsg_free(draft_check_offline(path, values[SANDBOX]));
	else
		draft_send(path, host, values[CHECK]);
	return 0;
}

COMMAND(apply) = {
	.name = "apply",
	.summary = "replace a network namespace's whole configuration from a file",
	.help =
	"Usage: npampctl apply [--host NETNS] FILE\n"
	"       npampctl apply --check [--sandbox] [--passwd FILE] FILE\n"
	"\n"
	"Applies all of FILE or none of it, with no instant between the old rules and\n"
	"the new.  What FILE leaves out is deleted.  An agreement that stays the same\n"
	"keeps its open exchanges.  FILE may be \"-\" for standard input.\n"
	"\n"
	"  --host NETNS   as for \"npampctl expose\".  Without this or -n, the exposures\n"
	"                 stay as they are.\n"
	"  --check        find its faults, and change nothing.  Without -n and --host\n"
	"                 it needs no module and no privilege.\n"
	"  --sandbox      the file is a sandbox's, and may have \"expose\" lines\n"
	"  --passwd FILE  the names of the users, in place of this machine's\n"
	"\n"
	"Example of a file, whose lines are commands:\n"
	"  version 1\n"
	"  agreement add nlip --id 0x10\n"
	"  reserve @billing --uid billing\n"
	"  policy add --uid agent --max-effect read_only  # a comment\n",
	.run = apply_run,
};
