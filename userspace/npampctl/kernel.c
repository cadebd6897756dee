// SPDX-License-Identifier: MIT
/* The netlink socket, opened on first use so that -n has taken effect. */
#include "npampctl.h"
#include "output.h"

static struct netlink nl;

struct nl_msg *kernel_request(int cmd, int flags)
{
	if (!nl.sock && netlink_open(&nl))
		die("%s", nl.error);
	return netlink_request(&nl, cmd, flags);
}

void kernel_talk(struct nl_msg *request, netlink_reply_fn *fn, void *arg)
{
	if (netlink_talk(&nl, request, fn, arg))
		die("%s", nl.error);
}

void kernel_put_string(struct nl_msg *request, int type, const char *text)
{
	/* libnl does not notice when a length overflows its 16 bits. */
	if (strlen(text) >= UINT16_MAX - NLA_HDRLEN ||
	    nla_put_string(request, type, text))
		die("\"%.32s...\" is too long", text);
}

int show_dump(int argc, char **argv, int cmd, const char *const *columns,
	      netlink_reply_fn *row)
{
	next_option(argc, argv, NULL);
	operands(argc, argv, 0, 0);

	table_begin(columns);
	kernel_talk(kernel_request(cmd, NLM_F_DUMP), row, NULL);
	table_end();
	return 0;
}
