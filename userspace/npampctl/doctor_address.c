// SPDX-License-Identifier: MIT
/* npampctl doctor ADDRESS: can a call get there? */
#include <arpa/inet.h>
#include <errno.h>
#include <openssl/evp.h>
#include <unistd.h>

#include "config/folder.h"
#include "config/identity.h"
#include "doctor.h"

/* Over the kernel's limit for a handshake, so that its reason comes first. */
#define CONNECT_SECONDS	15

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

/* Empties the string @name if the exposure is for it. */
static int match_exposure(struct nlmsghdr *reply, void *name)
{
	struct nlattr *attrs[NPAMP_A_EXPOSURE_MAX + 1];

	netlink_parse(reply, attrs);
	if (!nla_strcmp(attrs[NPAMP_A_EXPOSURE_SERVICE], name))
		*(char *)name = '\0';
	return 0;
}

static bool is_exposed(struct sockaddr_npamp address)
{
	kernel_dump(NPAMP_CMD_EXPOSURE_GET, match_exposure, address.snp_service);
	return !*address.snp_service;
}

struct refused {
	const struct sockaddr_npamp *address;
	unsigned long long count;
};

static int count_refusal(struct nlmsghdr *reply, void *arg)
{
	struct nlattr *attrs[NPAMP_A_REFUSAL_MAX + 1], *service;
	struct refused *refused = arg;

	netlink_parse(reply, attrs);
	service = attrs[NPAMP_A_REFUSAL_SERVICE];
	if (service && !nla_memcmp(service, refused->address, sizeof(*refused->address)))
		refused->count += netlink_number(attrs[NPAMP_A_REFUSAL_COUNT]);
	return 0;
}

/* A refusal is no fault, but it may be why the doctor was called. */
static void check_refusals(const struct sockaddr_npamp *address, const char *text)
{
	struct refused refused = { .address = address };

	kernel_dump(NPAMP_CMD_REFUSAL_GET, count_refusal, &refused);
	if (refused.count)
		finding(GOOD, "address", "refused calls to %s: %llu; \"%s refusals\" says why",
			text, refused.count, self);
}

static void check_service(const struct sockaddr_npamp *address, const char *text)
{
	struct listener listener;

	if (is_exposed(*address)) {
		finding(GOOD, "address", "%s is exposed here; ask the host's doctor too", text);
		return;
	}
	if (!listener_find(&listener, address)) {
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
	check_refusals(address, text);
}

static void introduce_ourselves(const char *host, const struct status *status)
{
	EVP_PKEY *key = status->other_folder ? NULL :
			identity_load(folder_default(), IDENTITY_FILE);
	char text[KEY_TEXT_SIZE];

	if (key)
		remedy("npampctl peer add NAME %s  # on %s", identity_format(key, text), host);
	else
		remedy("npampctl peer add NAME KEY  # on %s; KEY: \"npampctl identity\" here",
		       host);
	EVP_PKEY_free(key);
}

static void mend_connection(const struct sockaddr_npamp *address, const struct status *status,
			    int reason, int err)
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
		introduce_ourselves(host, status);
		break;
	case NPAMP_R_RULE_DENIED:
		remedy("%s refusals --wide  # then: policy del RULE", self);
		break;
	default:
		if (err == EKEYREJECTED)
			introduce_ourselves(host, status);
		else if (err == ECONNREFUSED)
			remedy("npampctl sockets  # on %s, whose service must listen on port %u",
			       host, ntohs(address->snp_port));
		else
			remedy("npampctl doctor  # on %s; also check the route and firewall", host);
	}
}

/*
 * Our key is the last thing in a handshake, so connect() returns before the other host has
 * judged it.  A host that admits us answers our closing with its own.  Sets errno if not.
 */
static bool is_admitted(int fd)
{
	char octet;

	shutdown(fd, SHUT_WR);
	return recv(fd, &octet, sizeof(octet), 0) >= 0 || errno == EAGAIN || errno == EMSGSIZE;
}

static void check_host(const struct sockaddr_npamp *address, const char *text,
		       const struct status *status)
{
	int fd = socket(AF_NPAMP, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), err;
	struct timeval limit = { .tv_sec = CONNECT_SECONDS };
	struct npamp_refusal refusal = {};
	struct npamp_peer_info peer = {};

	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	err = connect(fd, (const void *)address, sizeof(*address));
	if (!err)
		getsockopt(fd, SOL_NPAMP, NPAMP_PEER, &peer, &(socklen_t){ sizeof(peer) });
	if (err || !is_admitted(fd)) {
		err = errno == EINPROGRESS ? ETIMEDOUT : errno;
		getsockopt(fd, SOL_NPAMP, NPAMP_REFUSAL, &refusal, &(socklen_t){ sizeof(refusal) });
		finding(FAULT, "address", "%s: %s", text,
			refusal.reason ? npamp_reason_text(refusal.reason) : strerror(err));
		mend_connection(address, status, refusal.reason, err);
	} else {
		finding(GOOD, "address", "%s is the peer %s, which proved its key",
			text, peer.name);
	}
	close(fd);
}

void check_address(const struct sockaddr_npamp *address, const struct status *status)
{
	char text[NPAMP_ADDRESS_SIZE];

	npamp_address_format(address, text);
	if (address->snp_type == NPAMP_ADDR_SERVICE)
		check_service(address, text);
	else
		check_host(address, text, status);
}
