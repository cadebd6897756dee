// SPDX-License-Identifier: MIT
/* npampctl exchanges */
#include "npampctl.h"
#include "output.h"

static const char *const columns[] = {
	"socket", "uid", "pid", "direction", "peer", WIDE("peer_socket"), "service",
	"protocol", "method", WIDE("effect"), "state", "age_ms", WIDE("deadline_ms"),
	"event_id", WIDE("requester_event_id"), WIDE("id"), WIDE("id_hex"),
	WIDE("netns"), NULL
};

static const char *const states[] = {
	[NPAMP_EXCHANGE_STATE_UNREAD] = "unread",
	[NPAMP_EXCHANGE_STATE_WAITING] = "waiting",
	[NPAMP_EXCHANGE_STATE_STREAMING] = "streaming",
	[NPAMP_EXCHANGE_STATE_RESUMING] = "resuming",
	[NPAMP_EXCHANGE_STATE_CANCELLING] = "cancelling",
	[NPAMP_EXCHANGE_STATE_ABANDONED] = "abandoned",
};

/* An id is any octets, which its text alone would not give back. */
static void cell_id_hex(const struct nlattr *id)
{
	static const char digits[] = "0123456789abcdef";
	char hex[2 * UINT8_MAX];
	__u8 octets[UINT8_MAX];
	int len = nla_memcpy(octets, id, sizeof(octets));

	for (int i = 0; i < len; i++) {
		hex[2 * i] = digits[octets[i] >> 4];
		hex[2 * i + 1] = digits[octets[i] & 0xf];
	}
	cell_octets(hex, 2 * len);
}

static int exchange_row(struct nlmsghdr *reply, void *unused)
{
	struct nlattr *attrs[NPAMP_A_EXCHANGE_MAX + 1];

	netlink_parse(reply, attrs);
	cell_attr_number(attrs[NPAMP_A_EXCHANGE_SOCKET]);
	cell_attr_number(attrs[NPAMP_A_EXCHANGE_UID]);
	cell_attr_number(attrs[NPAMP_A_EXCHANGE_PID]);
	cell_text(attrs[NPAMP_A_EXCHANGE_INCOMING] ? "in" :
		  attrs[NPAMP_A_EXCHANGE_PEER] ? "out" : "local");
	cell_attr_text(attrs[NPAMP_A_EXCHANGE_PEER]);
	cell_attr_number(attrs[NPAMP_A_EXCHANGE_PEER_SOCKET]);
	cell_attr_address(attrs[NPAMP_A_EXCHANGE_SERVICE]);
	cell_attr_text(attrs[NPAMP_A_EXCHANGE_PROTOCOL]);
	cell_attr_octets(attrs[NPAMP_A_EXCHANGE_METHOD]);
	cell_attr_effect(attrs[NPAMP_A_EXCHANGE_EFFECT]);
	cell_attr_name(attrs[NPAMP_A_EXCHANGE_STATE], states, ARRAY_SIZE(states));
	cell_attr_number(attrs[NPAMP_A_EXCHANGE_AGE_MS]);
	cell_attr_number(attrs[NPAMP_A_EXCHANGE_DEADLINE_MS]);
	cell_attr_number(attrs[NPAMP_A_EXCHANGE_EVENT_ID]);
	cell_attr_number(attrs[NPAMP_A_EXCHANGE_REQUESTER_EVENT_ID]);
	cell_attr_octets(attrs[NPAMP_A_EXCHANGE_ID]);
	cell_id_hex(attrs[NPAMP_A_EXCHANGE_ID]);
	cell_attr_number(attrs[NPAMP_A_EXCHANGE_NETNS]);
	return 0;
}

static int exchanges_show(int argc, char **argv)
{
	return show_dump(argc, argv, NPAMP_CMD_EXCHANGE_GET, columns, exchange_row);
}

COMMAND(exchanges) = {
	.name = "exchanges",
	.summary = "list the open exchanges",
	.help =
	"Usage: npampctl exchanges [--wide | --json]\n"
	"\n"
	"SOCKET, UID and PID are the requester's, or the responder's when the request\n"
	"came in from another host.  SERVICE is the responder.  METHOD is known on\n"
	"stream carriage only.  EVENT-ID is that of the responder's last event.\n"
	"\n"
	"  unread      nobody has read the request\n"
	"  waiting     the responder has it, and has not answered\n"
	"  streaming   events are passing\n"
	"  resuming    a replay has been asked for, and has not begun\n"
	"  cancelling  another host has yet to acknowledge a cancel\n"
	"  abandoned   it has had its outcome, and another host has yet to end it\n"
	"\n"
	"Example, the exchanges that are over a minute old:\n"
	"  npampctl exchanges --json | jq '.[] | select(.age_ms > 60000)'\n",
	.verbs = (const struct verb[]){ { "show", exchanges_show }, {} },
	.run = exchanges_show,
};
