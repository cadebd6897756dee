/* SPDX-License-Identifier: MIT */
/*
 * One end of an MCP association, and the program at that end: the client at ingress,
 * the server at egress.  Either may send requests, so both gateways use this code.
 * It keeps the open requests, and turns what happens to them below JSON-RPC, such as
 * a refusal or a deadline, into messages that the program understands.
 */
#ifndef GATEWAY_MCP_RELAY_H
#define GATEWAY_MCP_RELAY_H

#include "mcp.h"
#include "quota.h"

/**
 * struct mcp_call - an open request; the data of its exchange
 * @id: its JSON-RPC id, the key in its set
 * @entry: in that set
 * @set: which one
 * @exchange: 0 if there is none yet, or none any more
 * @held: the request, while it waits for a list of the tools; otherwise empty
 * @memory: at egress, for a large request until it is answered
 * @changes: of a tools/list at egress: how often the tools had changed when it was sent
 * @effect: as the kernel computed it
 * @lists: it is a tools/list
 * @continues: it is a tools/list with a cursor
 * @listens: it is a subscriptions/listen, which may never be answered
 */
struct mcp_call {
	struct npamp_span id;

	TAILQ_ENTRY(mcp_call) entry;
	struct mcp_calls *set;
	__s64 exchange;
	struct npamp_span held;
	struct claim memory;
	unsigned int changes;
	__u8 effect;
	bool lists, continues, listens;
};

struct mcp_calls {
	TAILQ_HEAD(, mcp_call) list;
	void *by_id;
	size_t count, listening;
};

/**
 * struct mcp_relay - the association and its open requests
 * @watch: the association
 * @deliver: gives @rpc to the program.  @call is the request that it is, answers or
 *	cancels; or NULL.  It may end @call only if @rpc is that request.
 * @asked: the requests that the program has sent
 * @served: the requests that it has to answer
 * @abandoned: those of them that were cancelled.  It may still answer them, so their
 *	ids are not used again.
 * @held_size: octets of the requests that are held
 */
struct mcp_relay {
	struct watch watch;
	void (*deliver)(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
			struct mcp_call *call);
	struct mcp_calls asked, served, abandoned;
	size_t held_size;
};

void mcp_relay_init(struct mcp_relay *relay,
		    void (*deliver)(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
				    struct mcp_call *call));
void mcp_relay_release(struct mcp_relay *relay);

/* A message from the association. */
void mcp_relay_take(struct mcp_relay *relay, const struct npamp_message *msg);

/* Enters a request of the program in relay->asked, unless its id is there. */
struct mcp_call *mcp_relay_ask(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
			       struct npamp_failure *why);
/* Sends that request.  If it is refused, the error is delivered and @call ends. */
void mcp_relay_send_call(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
			 struct mcp_call *call);
/* Sends a notification or a reply of the program.  A reply that nobody awaits is dropped. */
int mcp_relay_send(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
		   struct npamp_failure *why);

static inline struct mcp_call *mcp_call_find(struct mcp_calls *set, struct npamp_span id)
{
	return span_tree_find(&set->by_id, id);
}

/* Ends @call, and tells whoever sent it why. */
void mcp_relay_fail(struct mcp_relay *relay, struct mcp_call *call,
		    const struct npamp_failure *why);
/* Fails each request that the program has to answer.  An answer that still comes is dropped. */
void mcp_relay_fail_served(struct mcp_relay *relay, const struct npamp_failure *why);
/* Tells the operator that @msg is turned away, and fails its exchange if it has one. */
void mcp_relay_refuse(struct mcp_relay *relay, const struct npamp_message *msg,
		      const struct npamp_failure *why);

void mcp_relay_hold(struct mcp_relay *relay, struct mcp_call *call,
		    const struct npamp_jsonrpc *rpc);
/* Gives each held request of @set, in order, to @resume, which may end its call. */
void mcp_relay_resume(struct mcp_relay *relay, struct mcp_calls *set,
		      void (*resume)(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
				     struct mcp_call *call));

/* Whether as many requests are held as may be, so that no more should be read. */
static inline bool mcp_relay_is_full(const struct mcp_relay *relay)
{
	return relay->held_size > MAX_MESSAGE;
}

/* Whether the other end is not keeping up. */
static inline bool mcp_relay_congested(const struct mcp_relay *relay)
{
	return !watch_is_flushed(&relay->watch);
}

#endif
