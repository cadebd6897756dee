// SPDX-License-Identifier: MIT
/* npampctl sockets */
#include <netinet/tcp.h>
#include <stdio.h>

#include "npampctl.h"
#include "output.h"

static const char *const columns[] = {
	"id", "state", "local", "remote", WIDE("peer_id"), "peer", "generation",
	"key_epoch", "protocols",
	WIDE("mode"), "max_effect", WIDE("draining"), WIDE("requests_out"),
	WIDE("requests_in"), "recv_queue", WIDE("send_queue"), "uid", "pid",
	WIDE("inode"), WIDE("send_ratchet"), WIDE("recv_ratchet"), WIDE("send_epoch"),
	WIDE("recv_epoch"), WIDE("cgroup"), NULL
};

static const char *state_name(unsigned int state)
{
	switch (state) {
	case TCP_CLOSE:
		return "unconnected";
	case TCP_LISTEN:
		return "listen";
	case TCP_SYN_SENT:
		return "connecting";
	case TCP_ESTABLISHED:
		return "established";
	case TCP_CLOSE_WAIT:
		return "peer-closed";
	}
	return "unknown";
}

static void cell_key_epoch(struct nlattr **attrs)
{
	char text[96];

	sprintf(text, "%llu.%llu/%llu.%llu", netlink_number(attrs[NPAMP_A_SOCKET_SEND_RATCHET]),
		netlink_number(attrs[NPAMP_A_SOCKET_SEND_EPOCH]),
		netlink_number(attrs[NPAMP_A_SOCKET_RECV_RATCHET]),
		netlink_number(attrs[NPAMP_A_SOCKET_RECV_EPOCH]));
	cell_text(attrs[NPAMP_A_SOCKET_SEND_EPOCH] ? text : NULL);
}

static int socket_row(struct nlmsghdr *reply, void *unused)
{
	struct nlattr *attrs[NPAMP_A_SOCKET_MAX + 1];

	netlink_parse(reply, attrs);
	cell_attr_number(attrs[NPAMP_A_SOCKET_ID]);
	cell_text(state_name(netlink_number(attrs[NPAMP_A_SOCKET_STATE])));
	cell_attr_address(attrs[NPAMP_A_SOCKET_LOCAL]);
	cell_attr_address(attrs[NPAMP_A_SOCKET_REMOTE]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_PEER_ID]);
	cell_attr_text(attrs[NPAMP_A_SOCKET_PEER]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_GENERATION]);
	cell_key_epoch(attrs);
	cell_attr_list(reply, NPAMP_A_SOCKET_PROTOCOL);
	cell_text(attrs[NPAMP_A_SOCKET_RECORD_MODE] ? "record" : "plain");
	cell_attr_effect(attrs[NPAMP_A_SOCKET_MAX_EFFECT]);
	cell_bool(attrs[NPAMP_A_SOCKET_DRAINING]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_REQUESTS_OUT]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_REQUESTS_IN]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_RECV_QUEUE]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_SEND_QUEUE]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_UID]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_PID]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_INODE]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_SEND_RATCHET]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_RECV_RATCHET]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_SEND_EPOCH]);
	cell_attr_number(attrs[NPAMP_A_SOCKET_RECV_EPOCH]);
	cell_attr_text(attrs[NPAMP_A_SOCKET_CGROUP]);
	return 0;
}

static int sockets_show(int argc, char **argv)
{
	return show_dump(argc, argv, NPAMP_CMD_SOCKET_GET, columns, socket_row);
}

COMMAND(sockets) = {
	.name = "sockets",
	.summary = "list the sockets",
	.help =
	"Usage: npampctl sockets [--wide | --json]\n"
	"\n"
	"PEER-ID is the socket at the other end, if it is on this host, and\n"
	"PEER the other host if it is not.  GENERATION is 2 for n-pamp/2 and 3 for\n"
	"n-pamp/3.  KEY-EPOCH is ROOT.EPOCH for sending, then for receiving: how\n"
	"often the ratchet has advanced, and the key updates since.\n"
	"REQUESTS-OUT and REQUESTS-IN count open exchanges.  RECV-QUEUE counts\n"
	"unread messages, or a listener's waiting connections.  SEND-QUEUE counts\n"
	"octets charged against SO_SNDBUF.  UID and CGROUP are what rules match.\n"
	"\n"
	"Example:\n"
	"  npampctl -n agents sockets --json\n",
	.verbs = (const struct verb[]){ { "show", sockets_show }, {} },
	.run = sockets_show,
};
