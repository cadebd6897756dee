/* SPDX-License-Identifier: MIT */
/* Making a connection to the server: its addresses, TCP and TLS. */
#ifndef GATEWAY_UPSTREAM_H
#define GATEWAY_UPSTREAM_H

#include "host.h"
#include "problem.h"

struct upstream {
	struct link link;
	unsigned int tried;	/* addresses */
	__u64 deadline;		/* for the one that is being tried */
	bool ready;
	const char *failure;	/* it names no address, so callers may see it */
	enum cause cause;	/* of that failure */
};

/* Prepares for server_url, or dies. */
void upstream_setup(void);
bool upstream_has_address(const struct in6_addr *ip);

void upstream_init(struct upstream *upstream, struct task *task);
/* Does what it can.  Until it returns true, upstream->failure may be set. */
bool upstream_connect(struct upstream *upstream);
/* Closes the connection, so that the next upstream_connect() makes another. */
void upstream_reset(struct upstream *upstream);

#endif
