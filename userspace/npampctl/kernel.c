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

static int keep_reply(struct nlmsghdr *reply, void *replies)
{
	return fwrite(reply, NLMSG_ALIGN(reply->nlmsg_len), 1, replies) ? 0 : -ENOMEM;
}

void kernel_dump(int cmd, netlink_reply_fn *fn, void *arg)
{
	char *replies = NULL;
	int err, tries = 0;
	size_t len;

	do {
		FILE *to;

		free(replies);
		to = must(open_memstream(&replies, &len));
		err = kernel_try(kernel_request(cmd, NLM_F_DUMP), keep_reply, to);
		must(fclose(to) ? NULL : replies);
	} while (err == -EINTR && ++tries < DUMP_TRIES);
	if (err && err != DUMP_UNKNOWN)
		die("%s", kernel.error);
	for (size_t at = 0; at < len;) {
		struct nlmsghdr *reply = (void *)(replies + at);

		fn(reply, arg);
		at += NLMSG_ALIGN(reply->nlmsg_len);
	}
	free(replies);
}

char *attr_address(const struct nlattr *attr, char text[NPAMP_ADDRESS_SIZE])
{
	struct sockaddr_npamp address = {};

	nla_memcpy(&address, attr, sizeof(address));
	return npamp_address_format(&address, text);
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

	while (next_option(argc, argv, options) != -1)
		wide_output = true;
	operands(argc, argv, 0, 0);

	table_begin(columns);
	kernel_dump(cmd, row, NULL);
	table_end();
	return 0;
}
