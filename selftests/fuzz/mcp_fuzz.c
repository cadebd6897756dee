// SPDX-License-Identifier: MIT
/*
 * The checker of MCP, against the readings that servers have.  Whatever it passes must
 * have the same method and tool for a decoder that takes the last of two keys, in any
 * letter case, and after its line breaks have become spaces.
 */
#include <ctype.h>

#include "fuzz.h"
#include "json.h"

static yyjson_val *get_last(yyjson_val *object, const char *name)
{
	yyjson_obj_iter keys = yyjson_obj_iter_with(object);
	yyjson_val *key, *found = NULL;

	while ((key = yyjson_obj_iter_next(&keys)))
		if (!strcasecmp(yyjson_get_str(key), name))
			found = yyjson_obj_iter_get_val(key);
	return found;
}

static void check_lenient_reading(const struct npamp_jsonrpc *rpc)
{
	const char *method = yyjson_get_str(get_last(rpc->root, "method"));
	yyjson_val *params = get_last(rpc->root, "params");

	check(!!get_last(rpc->root, "method") == !!rpc->method.len);
	check(span_equal(npamp_str(method), rpc->method));
	if (!method || strcasecmp(method, "tools/call"))
		return;
	check(rpc->kind == NPAMP_REQUEST && rpc->tool.len);
	check(span_equal(npamp_str(yyjson_get_str(get_last(params, "name"))), rpc->tool));
}

static void check_as_one_line(const struct npamp_jsonrpc *rpc)
{
	char *line = malloc(rpc->body.len);
	struct npamp_jsonrpc again;

	for (size_t i = 0; i < rpc->body.len; i++)
		line[i] = memchr("\r\n", rpc->body.ptr[i], 2) ? ' ' : rpc->body.ptr[i];
	check(!npamp_jsonrpc_parse(&again, span_of(line, rpc->body.len), NPAMP_CLASS_MCP, NULL));
	check(again.kind == rpc->kind && span_equal(again.id, rpc->id));
	check(span_equal(again.method, rpc->method) && span_equal(again.tool, rpc->tool));
	npamp_jsonrpc_release(&again);
	free(line);
}

/* Whatever has an id that could be read, an error can be made for it. */
static void check_error(const struct npamp_jsonrpc *rpc, const struct npamp_failure *why)
{
	struct npamp_jsonrpc read;
	struct npamp_span error;

	check(!npamp_jsonrpc_error(&error, rpc->id, 1, why));
	check(!npamp_jsonrpc_parse(&read, error, NPAMP_CLASS_MCP, NULL));
	check(read.kind == NPAMP_ERROR && (!rpc->id.len || span_equal(read.id, rpc->id)));
	npamp_jsonrpc_release(&read);
	free((void *)error.ptr);
}

void fuzz(const unsigned char *data, size_t size)
{
	struct npamp_catalog *catalog;
	struct npamp_failure why = {};
	struct npamp_jsonrpc rpc;

	if (npamp_jsonrpc_parse(&rpc, span_of(data, size), NPAMP_CLASS_MCP, &why)) {
		check(why.error == NPAMP_E_ENVELOPE_MALFORMED && *why.text);
		for (const char *c = why.text; *c; c++)
			check(isprint((unsigned char)*c));
	} else {
		check_lenient_reading(&rpc);
		check_as_one_line(&rpc);
		catalog = npamp_catalog_new();
		npamp_catalog_add_tools(catalog, &rpc, NULL);
		npamp_catalog_free(catalog);
	}
	check_error(&rpc, &why);
	npamp_jsonrpc_release(&rpc);
}
