/* SPDX-License-Identifier: MIT */
/* One session of egress with its MCP server, whichever transport that has. */
#ifndef GATEWAY_MCP_SERVER_H
#define GATEWAY_MCP_SERVER_H

#include "loop.h"
#include "mcp_list.h"
#include "mcp_tools.h"

struct mcp_server;

/* What a server tells its owner, always from inside @run below. */
struct mcp_owner {
	void (*take)(struct task *task, const struct npamp_jsonrpc *rpc);
	/* The request @id will get no answer.  If @id is empty, it is not known which. */
	void (*lose)(struct task *task, struct npamp_span id, const struct npamp_failure *why);
};

struct mcp_transport {
	/* Queues a message.  @effect is that of a request, as the kernel computed it. */
	void (*send)(struct mcp_server *server, const struct npamp_jsonrpc *rpc,
		     enum npamp_effect effect);
	/* Moves what it can.  It reads only while the association is not congested. */
	void (*run)(struct mcp_server *server);
	/* Whether the server is not keeping up. */
	bool (*congested)(const struct mcp_server *server);
	/* In the place of @run: ends the session step by step, and at last frees @server. */
	bool (*finish)(struct mcp_server *server);
};

/**
 * struct mcp_server - the start of each transport's state
 * @transport: its functions
 * @owner: those of its owner
 * @task: the owner's, which all of its events wake
 * @watch: the association that takes its messages, or NULL
 * @ended: why the session is over; NULL until then
 */
struct mcp_server {
	const struct mcp_transport *transport;
	const struct mcp_owner *owner;
	struct task *task;
	const struct watch *watch;
	const char *ended;
};

/* All that any of its servers has listed. */
extern struct mcp_tools mcp_server_tools;

/* Starts the command, or a session at the URL.  @caller is the value of Npamp-Caller. */
struct mcp_server *mcp_server_open(const struct mcp_server *start, const char *caller,
				   struct npamp_failure *why);
struct mcp_server *mcp_process_open(const struct mcp_server *start, struct npamp_failure *why);
struct mcp_server *mcp_fetch_open(const struct mcp_server *start, const char *caller);

static inline bool mcp_server_has_room(const struct mcp_server *server)
{
	return !server->watch || watch_is_flushed(server->watch);
}

/* Sends a message that the gateway has made, and frees it. */
void mcp_server_send_own(struct mcp_server *server, struct npamp_jsonrpc rpc);

/*
 * For a transport: checks @text, which came from the server.  Returns true with a message
 * in @rpc, which must be released either way.  Otherwise the owner has been told what it
 * needs to know.  @id is the request that @text came in answer to, or empty.
 */
bool mcp_server_parse(struct mcp_server *server, struct npamp_jsonrpc *rpc, struct npamp_span text,
		      struct npamp_span id);

/*
 * mcp_survey.c: asks the server for its tools, in each revision, and gives each to @judge.
 * It runs the loop until then, and dies if the server gives no list.
 */
void mcp_survey(mcp_judge_t *judge);

#endif
