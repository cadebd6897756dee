/* SPDX-License-Identifier: MIT */
/* Ingress for MCP: one association, whichever transport the client has. */
#ifndef GATEWAY_MCP_SESSION_H
#define GATEWAY_MCP_SESSION_H

#include "mcp_list.h"
#include "mcp_relay.h"

/**
 * struct mcp_session - the start of each transport's state
 * @task: the transport's
 * @relay: the association, which is made for the first message
 * @put: gives @rpc to the client.  @call is as for the relay's @deliver.
 * @lister: ingress's own request for the tools
 * @can_label: the library knows the tools' effects, from a catalog or from a list
 * @awaits_catalog: calls are held until another host has said whether it has a catalog
 */
struct mcp_session {
	struct task task;
	struct mcp_relay relay;
	void (*put)(struct mcp_session *session, const struct npamp_jsonrpc *rpc,
		    struct mcp_call *call);
	struct mcp_lister lister;
	bool can_label, awaits_catalog;
};

void mcp_session_init(struct mcp_session *session, void (*run)(struct task *task),
		      void (*put)(struct mcp_session *session, const struct npamp_jsonrpc *rpc,
				  struct mcp_call *call));
void mcp_session_release(struct mcp_session *session);

/*
 * Sends a message of the client, or returns false with @why.  After true, a request has
 * one outcome from @put, perhaps at once.
 */
bool mcp_session_send(struct mcp_session *session, const struct npamp_jsonrpc *rpc,
		      struct npamp_failure *why);

/* Call it after taking the association's messages, to go on with calls that await a catalog. */
void mcp_session_check_catalog(struct mcp_session *session);

/* Gives up a malformed message.  If it was a reply, its request fails, and waits no more. */
void mcp_session_drop(struct mcp_session *session, const struct npamp_jsonrpc *rpc,
		      const struct npamp_failure *why);

/* Whether the client may be read. */
static inline bool mcp_session_has_room(const struct mcp_session *session)
{
	return !mcp_relay_congested(&session->relay) && !mcp_relay_is_full(&session->relay);
}

#endif
