/* SPDX-License-Identifier: MIT */
/* Host names and IP addresses.  An IPv4 address is held mapped into IPv6. */
#ifndef GATEWAY_HOST_H
#define GATEWAY_HOST_H

#include <netinet/in.h>
#include <sys/un.h>

#include "gateway.h"

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_un local;
};

/* The parts of "host", "host:port" or "[host]:port".  The port may be empty. */
bool split_authority(struct npamp_span authority, struct npamp_span *host,
		     struct npamp_span *port);
bool parse_ip(struct npamp_span host, struct in6_addr *ip);
struct in6_addr ip_of(const struct sockaddr *address);
bool is_loopback(const struct in6_addr *ip);
/* "localhost", or a loopback address. */
bool names_this_host(struct npamp_span host);

#define MAX_SERVICE_ADDRESSES	16

/* With no host name in them, so that using one never waits for a look-up. */
struct service_addresses {
	char at[MAX_SERVICE_ADDRESSES][NPAMP_ADDRESS_SIZE];
	unsigned int count;
	bool local;
};

/* Finds each address of "@name" or "npamp://host:port", or dies. */
void resolve_service(struct service_addresses *service, const char *text);

#endif
