// SPDX-License-Identifier: MIT
#include "mcp_list.h"

#define MAX_REQUESTS	4096

#define CLIENT_INFO	"{\"name\":\"npamp-gateway\",\"version\":\"" NPAMP_VERSION "\"}"
#define CAPABILITIES	"\"sampling\":{},\"elicitation\":{\"form\":{},\"url\":{}}"

/* Some servers list a tool only to a client that has what the tool needs. */
static const char *capabilities(void)
{
	return settings.allow_roots ? "{" CAPABILITIES ",\"roots\":{}}" : "{" CAPABILITIES "}";
}

/* The members of params by which a client says who it is, for free(). */
static struct npamp_span introduction(const struct mcp_lister *lister, const char *method)
{
	if (lister->stateless)
		return span_format("\"_meta\":{\"%s\":\"%s\",\"%s\":%s,\"%s\":%s}",
				   MCP_META("protocolVersion"), MCP_STATELESS_REVISION,
				   MCP_META("clientCapabilities"), capabilities(),
				   MCP_META("clientInfo"), CLIENT_INFO);
	if (strcmp(method, "initialize"))
		return span_copy(span_of(NULL, 0));
	return span_format("\"protocolVersion\":\"%s\",\"capabilities\":%s,\"clientInfo\":%s",
			   MCP_SESSION_REVISION, capabilities(), CLIENT_INFO);
}

struct npamp_jsonrpc mcp_lister_ask(struct mcp_lister *lister, const char *method,
				    yyjson_val *cursor)
{
	char *quoted = cursor ? must(yyjson_val_write(cursor, 0, NULL)) : NULL;
	struct npamp_span usual = introduction(lister, method), text;
	char secret[MCP_SECRET_SIZE];

	mcp_make_secret(secret);
	sprintf(lister->id, "\"npamp-gateway-%s\"", secret);
	lister->requests++;
	text = span_format(MCP_START "\"id\":%s,\"method\":\"%s\",\"params\":{%s%s%s%s}}",
			   lister->id, method, cursor ? "\"cursor\":" : "", quoted ?: "",
			   cursor && usual.len ? "," : "", usual.ptr);
	span_free(usual);
	free(quoted);
	return mcp_make(text);
}

yyjson_val *mcp_list_cursor(const struct npamp_jsonrpc *list)
{
	yyjson_val *cursor = mcp_result(list, "nextCursor");

	return json_text(cursor).len ? cursor : NULL;
}

bool mcp_lister_is_tired(const struct mcp_lister *lister)
{
	return lister->requests >= MAX_REQUESTS;
}

static void put_member(yyjson_mut_doc *doc, yyjson_mut_val *object, const char *key,
		       yyjson_mut_val *value)
{
	yyjson_mut_obj_put(object, must(yyjson_mut_str(doc, key)), must(value));
}

/* A client on another host has only these hints to label its calls by. */
static void annotate(yyjson_mut_doc *doc, yyjson_mut_val *tool, enum npamp_effect effect)
{
	yyjson_mut_val *hints = yyjson_mut_obj_get(tool, "annotations");

	if (!yyjson_mut_is_obj(hints)) {
		hints = yyjson_mut_obj(doc);
		put_member(doc, tool, "annotations", hints);
	}
	put_member(doc, hints, "readOnlyHint",
		   yyjson_mut_bool(doc, effect == NPAMP_EFFECT_READ_ONLY));
	put_member(doc, hints, "idempotentHint",
		   yyjson_mut_bool(doc, effect <= NPAMP_EFFECT_IDEMPOTENT_WRITE));
	put_member(doc, hints, "destructiveHint",
		   yyjson_mut_bool(doc, effect == NPAMP_EFFECT_DESTRUCTIVE));
}

/* The two effects of a tool in a list: the one that it has there, and the one to show. */
struct verdict {
	enum npamp_effect listed, shown;
};

static struct npamp_jsonrpc rewrite(const struct npamp_jsonrpc *list,
				    const struct verdict *verdict)
{
	yyjson_mut_doc *doc = must(yyjson_mut_doc_new(NULL));
	yyjson_mut_val *root = must(yyjson_val_mut_copy(doc, list->root)), *tool;
	yyjson_mut_val *result = yyjson_mut_obj_get(root, "result");
	yyjson_mut_val *all = yyjson_mut_obj_get(result, "tools");
	struct npamp_span text;

	for (size_t left = yyjson_mut_arr_size(all); left; left--, verdict++) {
		tool = yyjson_mut_arr_remove_first(all);
		if (verdict->shown && verdict->shown != verdict->listed)
			annotate(doc, tool, verdict->shown);
		if (verdict->shown)
			yyjson_mut_arr_append(all, tool);
	}
	/* The list is now this caller's own, so no cache may share it. */
	if (yyjson_mut_obj_get(result, "cacheScope"))
		put_member(doc, result, "cacheScope", yyjson_mut_str(doc, "private"));
	text.ptr = must(yyjson_mut_val_write(root, 0, &text.len));
	yyjson_mut_doc_free(doc);
	return mcp_make(text);
}

int mcp_list_edit(const struct npamp_jsonrpc *list, mcp_judge_t *judge, void *arg,
		  struct npamp_jsonrpc *edited, struct npamp_failure *why)
{
	yyjson_val *all = mcp_result(list, "tools"), *tool;
	yyjson_arr_iter tools = yyjson_arr_iter_with(all);
	struct verdict *verdicts = must(calloc(yyjson_arr_size(all) + 1, sizeof(*verdicts)));
	struct npamp_catalog *listed = must(npamp_catalog_new());
	struct npamp_failure fault;
	struct verdict *v;
	int result = npamp_catalog_add_tools(listed, list, &fault);

	if (result)
		*why = mcp_loss("the server's list of tools is malformed: %s", fault.text);
	for (v = verdicts; result >= 0 && (tool = yyjson_arr_iter_next(&tools)); v++) {
		struct npamp_span name = json_text(yyjson_obj_get(tool, "name"));

		/* The library has passed over a tool whose name no call can carry. */
		v->listed = npamp_catalog_effect(listed, NPAMP_TARGET_ACTION, name);
		v->shown = v->listed ? judge(arg, name, v->listed, tool) : NPAMP_EFFECT_NONE;
		result |= edited && (!v->shown || v->shown != v->listed);
	}
	if (result > 0)
		*edited = rewrite(list, verdicts);
	npamp_catalog_free(listed);
	free(verdicts);
	return result;
}
