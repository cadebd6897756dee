// SPDX-License-Identifier: MIT
#include <openssl/evp.h>
#include <search.h>

#include "link.h"
#include "mcp.h"
#include "mcp_tools.h"

struct mcp_tool *mcp_tool_find(const struct mcp_tools *tools, struct npamp_span name)
{
	return span_tree_find(&tools->by_name, name);
}

struct mcp_tool *mcp_tool_add(struct mcp_tools *tools, struct npamp_span name)
{
	struct mcp_tool *tool = must(calloc(1, sizeof(*tool)));

	tool->name = span_of(must(strndup(name.ptr, name.len)), name.len);
	tool->number = tools->count;
	tools->at = must(reallocarray(tools->at, tools->count + 1, sizeof(*tools->at)));
	tools->at[tools->count++] = tool;
	must(tsearch(tool, &tools->by_name, span_order));
	return tool;
}

bool mcp_tool_has_hash(const struct mcp_tool *tool, const unsigned char *hash)
{
	for (size_t i = 0; i < tool->hash_count; i++)
		if (!memcmp(tool->hashes[i], hash, MCP_HASH_SIZE))
			return true;
	return false;
}

/* Keys that repeat stay in their order, since decoders choose between them by it. */
static int order_keys(const void *a, const void *b)
{
	yyjson_val *first = *(yyjson_val **)a, *second = *(yyjson_val **)b;
	struct npamp_span texts[] = { json_text(first), json_text(second) };

	return span_order(&texts[0], &texts[1]) ?: first < second ? -1 : 1;
}

static void describe(struct buffer *to, yyjson_val *value);

static void describe_members(struct buffer *to, yyjson_val *object)
{
	size_t count = yyjson_obj_size(object);
	yyjson_val **keys = must(calloc(count + 1, sizeof(*keys)));
	yyjson_obj_iter members = yyjson_obj_iter_with(object);

	for (size_t i = 0; i < count; i++)
		keys[i] = yyjson_obj_iter_next(&members);
	qsort(keys, count, sizeof(*keys), order_keys);
	for (size_t i = 0; i < count; i++) {
		describe(to, keys[i]);
		describe(to, yyjson_obj_iter_get_val(keys[i]));
	}
	free(keys);
}

/*
 * Appends what is hashed of @value: its type, its length and its contents.  White space,
 * escapes and the order of keys make no difference.  Pin files depend on this form.
 * The checker has bounded the depth.
 */
static void describe(struct buffer *to, yyjson_val *value)
{
	yyjson_arr_iter items = yyjson_arr_iter_with(value);
	const char *text = yyjson_get_str(value) ?: yyjson_get_raw(value);
	char head[32];
	char type = yyjson_is_obj(value) ? '{' : yyjson_is_arr(value) ? '[' :
		    yyjson_is_str(value) ? 's' : text ? '#' :
		    yyjson_is_null(value) ? 'n' : yyjson_is_true(value) ? 't' : 'f';

	buffer_add(to, span_of(head, sprintf(head, "%c%zu:", type, yyjson_get_len(value))));
	if (text)
		buffer_add(to, span_of(text, yyjson_get_len(value)));
	if (yyjson_is_obj(value))
		describe_members(to, value);
	while ((value = yyjson_arr_iter_next(&items)))
		describe(to, value);
}

static void hash_definition(unsigned char *hash, yyjson_val *definition)
{
	struct buffer form = {};

	describe(&form, definition);
	if (!EVP_Digest(form.data, buffer_len(&form), hash, NULL, EVP_sha256(), NULL))
		die("OpenSSL cannot compute SHA-256");
	free(form.data);
}

/* RFC 9110, section 5.6.2 */
static bool is_token(struct npamp_span text)
{
	static const char octets[] =
		"!#$%&'*+-.^_`|~0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

	return text.len && strspn(text.ptr, octets) == text.len;
}

static void extend_pointer(struct buffer *pointer, struct npamp_span key)
{
	buffer_add(pointer, npamp_str("/"));
	for (const char *c = key.ptr; c < key.ptr + key.len; c++)
		buffer_add(pointer, *c == '~' ? npamp_str("~0") :
				    *c == '/' ? npamp_str("~1") : span_of(c, 1));
}

/* Revision 2026-07-28, Streamable HTTP, "Custom Headers from Tool Parameters" */
static void find_parameters(struct mcp_tool *tool, yyjson_val *schema, struct buffer *pointer)
{
	yyjson_obj_iter properties = yyjson_obj_iter_with(yyjson_obj_get(schema, "properties"));
	struct npamp_span header = json_text(yyjson_obj_get(schema, "x-mcp-header"));
	size_t len = pointer->end;
	yyjson_val *key;

	if (is_token(header)) {
		tool->parameters = must(reallocarray(tool->parameters, tool->parameter_count + 1,
						     sizeof(*tool->parameters)));
		tool->parameters[tool->parameter_count++] = (struct mcp_parameter){
			must(strdup(header.ptr)), must(strndup(pointer->data, len))
		};
	}
	while ((key = yyjson_obj_iter_next(&properties))) {
		extend_pointer(pointer, json_text(key));
		find_parameters(tool, yyjson_obj_iter_get_val(key), pointer);
		pointer->end = len;
	}
}

static void learn_parameters(struct mcp_tool *tool, yyjson_val *definition)
{
	struct buffer pointer = {};

	for (; tool->parameter_count; tool->parameter_count--) {
		free(tool->parameters[tool->parameter_count - 1].header);
		free(tool->parameters[tool->parameter_count - 1].pointer);
	}
	buffer_add(&pointer, npamp_str("/params/arguments"));
	find_parameters(tool, yyjson_obj_get(definition, "inputSchema"), &pointer);
	free(pointer.data);
}

struct mcp_tool *mcp_tool_learn(struct mcp_tools *tools, struct npamp_span name,
				enum npamp_effect effect, yyjson_val *definition)
{
	struct mcp_tool *tool = mcp_tool_find(tools, name);
	unsigned char hash[MCP_HASH_SIZE];

	hash_definition(hash, definition);
	if (tools->pinned && (!tool || !mcp_tool_has_hash(tool, hash)))
		return NULL;
	if (!tools->pinned) {
		tool = tool ?: mcp_tool_add(tools, name);
		tool->effect = effect > tool->effect ? effect : tool->effect;
		if (tool->hash_count < MCP_MAX_HASHES && !mcp_tool_has_hash(tool, hash))
			memcpy(tool->hashes[tool->hash_count++], hash, sizeof(hash));
	}
	learn_parameters(tool, definition);
	return tool;
}
