// SPDX-License-Identifier: MIT
/* npampctl rekey */
#include <stdint.h>
#include <stdio.h>

#include "npampctl.h"

static int take_count(struct nlmsghdr *reply, void *count)
{
	struct nlattr *attrs[NPAMP_A_REKEY_MAX + 1];

	netlink_parse(reply, attrs);
	*(__u64 *)count = netlink_number(attrs[NPAMP_A_REKEY_COUNT]);
	return 0;
}

static int rekey(int argc, char **argv)
{
	enum { SOCKET = 1, PEER, OPTIONS };
	static const struct option options[] = {
		{ "socket", required_argument, NULL, SOCKET },
		{ "peer", required_argument, NULL, PEER },
		{}
	};
	const char *values[OPTIONS] = {};
	struct nl_msg *request;
	__u64 count = 0;

	take_options(argc, argv, options, values);
	operands(argc, argv, 0, 0);
	request = kernel_request(NPAMP_CMD_REKEY, 0);
	if (values[SOCKET])
		nla_put_u64(request, NPAMP_A_REKEY_SOCKET,
			    parse_number("--socket", values[SOCKET], UINT64_MAX));
	if (values[PEER])
		nla_put_string(request, NPAMP_A_REKEY_PEER,
			       parse_text("--peer", values[PEER], NPAMP_NAME_SIZE));
	kernel_talk(request, take_count, &count);
	if (!count && (values[SOCKET] || values[PEER]))
		die("no association between hosts matches; see \"npampctl sockets\"");
	printf("re-keying %llu association%s\n", count, count == 1 ? "" : "s");
	return 0;
}

COMMAND(rekey) = {
	.name = "rekey",
	.summary = "give associations between hosts new keys now",
	.help =
	"Usage: npampctl rekey [--peer NAME] [--socket ID]\n"
	"\n"
	"Advances the root of the sending keys, and starts a new key exchange for the\n"
	"receiving ones, on every association between hosts or on those named.\n"
	"Traffic goes on.  KEY-EPOCH in \"npampctl sockets\" shows when it is done.\n"
	"Each association also does this by itself, every net.npamp.rekey_seconds.\n"
	"\n"
	"Example:\n"
	"  npampctl rekey --peer billing\n",
	.run = rekey,
};
