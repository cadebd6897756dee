/* SPDX-License-Identifier: MIT */
/* What the gateway does differently for each mapping.  Each has a file of its own. */
#ifndef GATEWAY_MAPPING_H
#define GATEWAY_MAPPING_H

#include "problem.h"

struct caller;
struct client;
struct relay;

/**
 * struct mapping - the gateway's part of a mapping; any function may be NULL
 * @class: of the agreements that it serves
 * @root: egress delivers to this path and those below it, and takes it off the
 *	end of --to.  NULL if --to is the whole target of a WebSocket.
 * @subprotocol: the WebSocket subprotocol, if it has one
 * @setup: checks the options, or dies
 * @load: reads what it needs before the gateway listens; egress knows its server
 * @start: runs a role that is not ingress_start() or egress_start()
 * @pin: runs the role "pin"
 * @request: ingress has a whole HTTP request, which ingress.h answers.  @http
 *	and @body last until the answer begins.
 * @serve: egress has admitted an association, whose caller has that @name.  The
 *	mapping takes over @conn, and egress makes no struct caller for it.
 * @take: the caller on any other association has sent a message
 * @silent: that caller has sent none so far
 * @relay: makes the state of a WebSocket.  NULL if the mapping has none.
 * @wrap: off HTTP carriage, makes the message that holds @http, for free(); see tunnel.h
 * @unwrap: fills the empty buffer @http with what such a message holds
 */
struct mapping {
	enum npamp_class class;
	const char *root, *subprotocol;
	void (*setup)(void);
	void (*load)(void);
	void (*start)(void);
	void (*pin)(void);

	void (*request)(struct client *client, struct npamp_http *http, struct npamp_span body);

	void (*serve)(struct npamp_conn *conn, const char *name);
	void (*take)(struct caller *caller, const struct npamp_message *msg);
	void (*silent)(struct caller *caller);

	struct relay *(*relay)(struct link *link, struct watch *assoc, bool ingress);
	struct npamp_span (*wrap)(enum npamp_kind kind, struct npamp_span http);
	void (*unwrap)(struct buffer *http, struct npamp_span message);
};

/* The choices of the command line's --proto. */
extern const struct mapping http_mapping, nlip_mapping, lmos_mapping, mcp_mapping;

#endif
