// SPDX-License-Identifier: MIT
#include "problem.h"
#include "relay.h"

void relay_init(struct relay *relay, const struct relay_ops *ops, struct link *link,
		struct watch *assoc, bool ingress)
{
	websocket_init(&relay->ws, &ops->ws, link, ingress);
	relay->ops = ops;
	relay->assoc = assoc;
}

void relay_free(struct relay *relay)
{
	if (!relay)
		return;
	if (relay->ops->release)
		relay->ops->release(relay);
	websocket_release(&relay->ws);
	free(relay);
}

void relay_fail(struct relay *relay, const struct npamp_failure *why)
{
	struct problem problem = problem_of(why);

	websocket_close(&relay->ws, problem_close_code(&problem), npamp_str(why->text));
}

void relay_run(struct relay *relay)
{
	struct watch *assoc = relay->assoc;
	bool is_held = relay->full && !(relay->ws.link->ready & POLLRDHUP);

	if (assoc->ended && assoc->failure)
		relay_fail(relay, assoc->failure);
	/* What a client sent before it vanished is no reason to keep its work. */
	if (!assoc->ended && ((!npamp_congested(assoc->conn) && !is_held) ||
			      (relay->ws.server && relay->ws.link->ready & POLLHUP)))
		websocket_read(&relay->ws);
	if (!relay->ws.closed)
		relay->ops->check(relay);
}
