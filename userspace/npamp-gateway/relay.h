/* SPDX-License-Identifier: MIT */
/*
 * A WebSocket joined to an exchange, or to a whole association.  Both gateways
 * use the same code; ingress is the WebSocket's server.
 */
#ifndef GATEWAY_RELAY_H
#define GATEWAY_RELAY_H

#include "problem.h"
#include "websocket.h"

struct relay;

struct relay_ops {
	struct websocket_ops ws;
	/* Ingress: makes the request that opens the relay for @target, or refuses it. */
	struct problem (*open)(struct relay *relay, struct npamp_span target);
	/* A message from the association. */
	void (*take)(struct relay *relay, const struct npamp_message *msg);
	/* After each read: closes the WebSocket if it has done its job. */
	void (*check)(struct relay *relay);
	void (*release)(struct relay *relay);
};

/* It is the first member of each protocol's state, as @ws is of it. */
struct relay {
	struct websocket ws;
	const struct relay_ops *ops;
	struct watch *assoc;
	__s64 exchange;		/* 0 if it stands for the association */
	bool to_gateway;	/* the association's other end is a gateway too */
	bool full;		/* it wants no more from the WebSocket for now */
};

/* A relay may be given messages before websocket_start(). */
void relay_init(struct relay *relay, const struct relay_ops *ops, struct link *link,
		struct watch *assoc, bool ingress);
void relay_free(struct relay *relay);
/* Moves what the WebSocket has to the association, unless that is congested. */
void relay_run(struct relay *relay);
/* Closes the WebSocket because the carriage has failed. */
void relay_fail(struct relay *relay, const struct npamp_failure *why);

/* Whether the association should be read now. */
static inline bool relay_has_room(const struct relay *relay)
{
	return relay->ws.closed || !websocket_congested(&relay->ws);
}

#endif
