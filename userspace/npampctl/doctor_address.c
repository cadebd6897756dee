// SPDX-License-Identifier: MIT
/* npampctl doctor ADDRESS: can a call get there? */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "doctor.h"

/* Over the kernel's limit for a handshake, so that its reason comes first. */
#define CONNECT_SECONDS	15

struct listener {
	const struct sockaddr_npamp *address;
	bool found, draining;
	unsigned int pid, ceiling, waiting;
	char protocols[NPAMP_MAX_PROTOCOLS][NPAMP_NAME_SIZE];
	size_t protocol_count;
};

static int find_listener(struct nlmsghdr *reply, void *arg)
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

static void check_protocols(const struct listener *listener, const char *text)
{
	struct npamp_failure why;

	for (size_t i = 0; i < listener->protocol_count; i++) {
		const char *name = listener->protocols[i];

		if (npamp_carriage(name, &why) >= 0) {
			finding(GOOD, "address", "%s carries %s", text, name);
			continue;
		}
		finding(FAULT, "address", "%s carries %s, which has no agreement", text, name);
		remedy("%s agreement add %s --id ID", self, name);
	}
}

/* It does not connect, which a service would take for a client. */
static void check_service(const struct sockaddr_npamp *address, const char *text)
{
	struct listener listener = { .address = address };

	kernel_talk(kernel_request(NPAMP_CMD_SOCKET_GET, NLM_F_DUMP), find_listener, &listener);
	if (!listener.found) {
		finding(FAULT, "address", "nothing listens at %s; start its service, or a stand-in",
			text);
		remedy("%s serve %s --proto nlip --echo", self, text);
		return;
	}
	if (listener.draining) {
		finding(FAULT, "address", "%s is draining, and takes no new work; restart it",
			text);
		remedy("systemctl status %u", listener.pid);
		return;
	}
	finding(GOOD, "address", "pid %u listens at %s, up to %s; %u connections wait",
		listener.pid, text, npamp_effect_name(listener.ceiling), listener.waiting);
	check_protocols(&listener, text);
}

static void mend_connection(const struct sockaddr_npamp *address, int reason, int err)
{
	char host[INET6_ADDRSTRLEN];

	inet_ntop(address->snp_type == NPAMP_ADDR_INET ? AF_INET : AF_INET6, address->snp_inet6,
		  host, sizeof(host));
	switch (reason) {
	case NPAMP_R_NO_DAEMON:
		remedy("systemctl start npampd");
		break;
	case NPAMP_R_ADDRESS_UNLISTED:
	case NPAMP_R_KEY_UNLISTED:
	case NPAMP_R_WRONG_PEER:
		remedy("%s peer add NAME KEY --address %s  # KEY: \"npampctl identity\" there",
		       self, host);
		break;
	case NPAMP_R_HANDSHAKE_CLOSED:
		remedy("npampctl peer add NAME KEY  # on %s; KEY: \"npampctl identity\" here",
		       host);
		break;
	case NPAMP_R_RULE_DENIED:
		remedy("%s refusals --wide  # then: policy del RULE", self);
		break;
	default:
		if (err == ECONNREFUSED)
			remedy("npampctl sockets  # on %s, whose service must listen on port %u",
			       host, ntohs(address->snp_port));
		else
			remedy("npampctl doctor  # on %s; also check the route and firewall", host);
	}
}

static void check_host(const struct sockaddr_npamp *address, const char *text)
{
	int fd = socket(AF_NPAMP, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), err;
	struct timeval limit = { .tv_sec = CONNECT_SECONDS };
	struct npamp_refusal refusal = {};
	struct npamp_peer_info peer = {};

	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	if (connect(fd, (const void *)address, sizeof(*address))) {
		err = errno == EINPROGRESS ? ETIMEDOUT : errno;
		getsockopt(fd, SOL_NPAMP, NPAMP_REFUSAL, &refusal, &(socklen_t){ sizeof(refusal) });
		finding(FAULT, "address", "%s: %s", text,
			refusal.reason ? npamp_reason_text(refusal.reason) : strerror(err));
		mend_connection(address, refusal.reason, err);
	} else {
		getsockopt(fd, SOL_NPAMP, NPAMP_PEER, &peer, &(socklen_t){ sizeof(peer) });
		finding(GOOD, "address", "%s is the peer %s, which proved its key",
			text, peer.name);
	}
	close(fd);
}

void check_address(const struct sockaddr_npamp *address)
{
	char text[NPAMP_ADDRESS_SIZE];

	npamp_address_format(address, text);
	(address->snp_type == NPAMP_ADDR_SERVICE ? check_service : check_host)(address, text);
}
