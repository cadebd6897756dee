/* SPDX-License-Identifier: MIT */
/* Lists of tools: asking for one, and taking tools out of one. */
#ifndef GATEWAY_MCP_LIST_H
#define GATEWAY_MCP_LIST_H

#include "mcp.h"

/**
 * struct mcp_lister - the gateway's own request, inside a client's session or in its own
 * @id: of the request that is open, or empty.  A client cannot guess it.
 * @requests: how many it has made since it was last idle
 * @stateless: they are of revision 2026-07-28
 */
struct mcp_lister {
	char id[sizeof("\"npamp-gateway-\"") + MCP_SECRET_SIZE];
	unsigned int requests;
	bool stateless;
};

/* A request of @method with what its revision requires, and @cursor unless that is NULL. */
struct npamp_jsonrpc mcp_lister_ask(struct mcp_lister *lister, const char *method,
				    yyjson_val *cursor);
/* The cursor of the page that follows @list, or NULL. */
yyjson_val *mcp_list_cursor(const struct npamp_jsonrpc *list);
/* Whether it has asked so often that the server's list seems to have no end. */
bool mcp_lister_is_tired(const struct mcp_lister *lister);

static inline bool mcp_lister_awaits(const struct mcp_lister *lister, struct npamp_span id)
{
	return id.len && npamp_span_is(id, lister->id);
}

/*
 * Says what a list is to show of the tool @name, whose annotations give @effect:
 * the same effect, another, or NPAMP_EFFECT_NONE to leave the tool out.
 */
typedef enum npamp_effect mcp_judge_t(void *arg, struct npamp_span name, enum npamp_effect effect,
				      yyjson_val *definition);

/*
 * Gives each tool of the result @list to @judge.  Returns 0 if the list can stay as it is,
 * an error if it is malformed, or 1 with the new one in @edited, for mcp_unmake().  With
 * @edited NULL it makes none.
 */
int mcp_list_edit(const struct npamp_jsonrpc *list, mcp_judge_t *judge, void *arg,
		  struct npamp_jsonrpc *edited, struct npamp_failure *why);

#endif
