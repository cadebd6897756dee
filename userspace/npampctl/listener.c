// SPDX-License-Identifier: MIT
/* Finds a listening socket without connecting, which a service would take for a client. */
#include <netinet/tcp.h>

#include "npampctl.h"

static int take_listener(struct nlmsghdr *reply, void *arg)
{
	struct nlattr *attrs[NPAMP_A_SOCKET_MAX + 1], *attr;
	struct sockaddr_npamp local = {};
	struct listener *listener = arg;
	int rest;

	netlink_parse(reply, attrs);
	nla_memcpy(&local, attrs[NPAMP_A_SOCKET_LOCAL], sizeof(local));
	if (netlink_number(attrs[NPAMP_A_SOCKET_STATE]) != TCP_LISTEN ||
	    memcmp(&local, listener->address, sizeof(local)))
		return 0;
	*listener = (struct listener){
		.address = listener->address,
		.found = true,
		.draining = attrs[NPAMP_A_SOCKET_DRAINING],
		.pid = netlink_number(attrs[NPAMP_A_SOCKET_PID]),
		.ceiling = netlink_number(attrs[NPAMP_A_SOCKET_MAX_EFFECT]),
		.waiting = netlink_number(attrs[NPAMP_A_SOCKET_RECV_QUEUE]),
	};
	netlink_for_each(attr, reply, rest)
		if (nla_type(attr) == NPAMP_A_SOCKET_PROTOCOL &&
		    listener->protocol_count < NPAMP_MAX_PROTOCOLS)
			nla_strlcpy(listener->protocols[listener->protocol_count++], attr,
				    NPAMP_NAME_SIZE);
	return 0;
}

bool listener_find(struct listener *listener, const struct sockaddr_npamp *address)
{
	*listener = (struct listener){ .address = address };
	kernel_dump(NPAMP_CMD_SOCKET_GET, take_listener, listener);
	return listener->found;
}
