// SPDX-License-Identifier: MIT
/* What MCP adds to the checker of JSON-RPC, and the effects in a list of tools. */
#include <errno.h>

#include "mcp.h"
#include "proto/npamp_mapping.h"
#include "words.h"

/* The first member that a decoder which ignores letter case would take for @name. */
static yyjson_val *get_folded(yyjson_val *object, const char *name)
{
	yyjson_obj_iter keys = yyjson_obj_iter_with(object);
	yyjson_val *key;

	while ((key = yyjson_obj_iter_next(&keys)))
		if (fold_equal(json_key(key), npamp_str(name)))
			return yyjson_obj_iter_get_val(key);
	return NULL;
}

/* In revision 2026-07-28 a client's roots come inside a request, whether asked for or not. */
static bool gives_roots(yyjson_val *params)
{
	yyjson_obj_iter keys = yyjson_obj_iter_with(get_folded(params, "inputResponses"));
	yyjson_val *key;

	while ((key = yyjson_obj_iter_next(&keys)))
		if (get_folded(yyjson_obj_iter_get_val(key), "roots"))
			return true;
	return false;
}

/* The kernel takes "Tools/Call" for an unknown method, and a lenient server would not. */
static __noinline int check_spelling(struct npamp_span method, struct npamp_failure *why)
{
	const struct npamp_operation *op = npamp_mapping_of(NPAMP_CLASS_MCP)->operations;

	for (; op->name; op++)
		if (fold_equal(method, span_of(op->name, op->len)))
			return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED,
				       "the method is another spelling of \"%s\"", op->name);
	return 0;
}

static int read_tool(struct npamp_jsonrpc *rpc, yyjson_val *params, struct npamp_failure *why)
{
	struct npamp_span name = json_text(yyjson_obj_get(params, "name"));

	if (rpc->kind != NPAMP_REQUEST)
		return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED, "tools/call needs an id");
	if (!jsonrpc_is_name(name))
		return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED,
			       "tools/call needs a name of 1 to 255 octets, with no control character");
	rpc->tool = name;
	return 0;
}

static __flatten int read_call(struct npamp_jsonrpc *rpc, yyjson_val *params,
			       struct npamp_failure *why)
{
	struct jsonrpc_storage *storage = rpc->storage;
	int err;

	if (yyjson_is_arr(params))
		return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED, "MCP's params must be an object");
	err = yyjson_is_obj(params) ? jsonrpc_check_keys(params, "params", why) : 0;
	if (err)
		return err;
	rpc->gives_roots = gives_roots(params);
	if (npamp_span_is(rpc->method, "tools/call"))
		return read_tool(rpc, params, why);
	if (!npamp_operation_find(npamp_mapping_of(NPAMP_CLASS_MCP), rpc->method.ptr,
				  rpc->method.len))
		return check_spelling(rpc->method, why);
	if (rpc->kind == NPAMP_NOTIFY && npamp_span_is(rpc->method, "notifications/cancelled"))
		rpc->cancels = jsonrpc_spell_id(storage->cancels,
						yyjson_obj_get(params, "requestId"), true);
	return 0;
}

/* Stock servers give no answer to the id null, or to one that a double cannot hold. */
const struct jsonrpc_dialect mcp_dialect = {
	.safe_ids = true,
	.read_call = read_call,
	.target_key = "name",
	.input_key = "arguments",
	.no_result = "{}",
};

/* The MCP mapping, section 6.2 */
static enum npamp_effect effect_of(yyjson_val *hints)
{
	yyjson_val *read_only = yyjson_obj_get(hints, "readOnlyHint");

	if (yyjson_is_true(read_only))
		return NPAMP_EFFECT_READ_ONLY;
	if (!yyjson_is_false(read_only) ||
	    !yyjson_is_false(yyjson_obj_get(hints, "destructiveHint")))
		return NPAMP_EFFECT_DESTRUCTIVE;
	return yyjson_is_true(yyjson_obj_get(hints, "idempotentHint")) ?
	       NPAMP_EFFECT_IDEMPOTENT_WRITE : NPAMP_EFFECT_NON_IDEMPOTENT_WRITE;
}

int npamp_catalog_add_tools(struct npamp_catalog *catalog, const struct npamp_jsonrpc *list,
			    struct npamp_failure *why)
{
	yyjson_val *result = yyjson_obj_get(list->root, "result"), *tool;
	yyjson_arr_iter tools;
	int err;

	if (!yyjson_arr_iter_init(yyjson_obj_get(result, "tools"), &tools))
		return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED, "the result has no array of tools");
	err = jsonrpc_check_keys(result, "the result", why);
	while (!err && (tool = yyjson_arr_iter_next(&tools))) {
		struct npamp_span name = json_text(yyjson_obj_get(tool, "name"));
		yyjson_val *hints = yyjson_obj_get(tool, "annotations");

		if (jsonrpc_is_name(name))
			err = jsonrpc_check_keys(tool, "a tool", why) ?:
			      npamp_catalog_add(catalog, NPAMP_TARGET_ACTION, name,
						effect_of(hints), why);
	}
	return err;
}
