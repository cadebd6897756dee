/* SPDX-License-Identifier: MIT */
/*
 * A WebSocket joined to an NLIP session, or to a whole LMOS association.  Both
 * gateways use the same code; ingress is the WebSocket's server.
 */
#ifndef GATEWAY_RELAY_H
#define GATEWAY_RELAY_H

#include "assoc.h"
#include "websocket.h"

struct relay;

struct relay_ops {
	struct websocket_ops ws;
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
	struct assoc *assoc;
};

/* session.c and lmos.c.  Messages may be given to it before websocket_start(). */
struct relay *session_relay(struct link *link, struct assoc *assoc, __s64 exchange, bool ingress);
struct relay *lmos_relay(struct link *link, struct assoc *assoc, bool ingress);

void relay_init(struct relay *relay, const struct relay_ops *ops, struct link *link,
		struct assoc *assoc, bool ingress);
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
