// SPDX-License-Identifier: MIT
/* The netlink socket, opened on first use so that -n has taken effect. */
#include <errno.h>

#include "npampctl.h"
#include "output.h"

struct netlink kernel;

struct nl_msg *kernel_request(int cmd, int flags)
{
	return netlink_request(&kernel, cmd, flags);
}

int kernel_try(struct nl_msg *request, netlink_reply_fn *fn, void *arg)
{
	int err = kernel.sock ? 0 : netlink_open(&kernel);

	if (err) {
		nlmsg_free(request);
		return err;
	}
	nlmsg_hdr(request)->nlmsg_type = kernel.family;
	return netlink_talk(&kernel, request, fn, arg);
}

void kernel_talk(struct nl_msg *request, netlink_reply_fn *fn, void *arg)
{
	if (kernel_try(request, fn, arg))
		die("%s", kernel.error);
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
	static const struct option options[] = { { "wide", no_argument, NULL, 'w' }, {} };
	int err, tries = 0;

	while (next_option(argc, argv, options) != -1)
		wide_output = true;
	operands(argc, argv, 0, 0);

	do {
		table_begin(columns);
		err = kernel_try(kernel_request(cmd, NLM_F_DUMP), row, NULL);
	} while (err == -EINTR && ++tries < DUMP_TRIES);
	if (err)
		die("%s", kernel.error);
	table_end();
	return 0;
}
