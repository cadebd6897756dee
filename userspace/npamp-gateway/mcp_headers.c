// SPDX-License-Identifier: MIT
#include <openssl/evp.h>

#include "fields.h"
#include "mcp.h"
#include "mcp_headers.h"

#define BASE64_START	"=?base64?"
#define BASE64_END	"?="

struct header {
	const char *name;
	struct npamp_span value;	/* with no ptr if the request does not have the field */
};

enum { VERSION, METHOD, NAME, HEADERS };

static void list_headers(struct header headers[HEADERS], const struct npamp_jsonrpc *request)
{
	const char *key = mcp_is(request, "resources/read") ? "uri" :
			  request->tool.len || mcp_is(request, "prompts/get") ? "name" :
			  span_starts(request->method, npamp_str("tasks/")) ? "taskId" : NULL;

	headers[VERSION] = (struct header){ MCP_VERSION_HEADER, mcp_revision(request) };
	headers[METHOD] = (struct header){ "mcp-method", request->method };
	headers[NAME] = (struct header){ "mcp-name", json_text(mcp_param(request, key)) };
}

static bool is_plain(struct npamp_span value)
{
	for (size_t i = 0; i < value.len; i++)
		if (value.ptr[i] < ' ' || value.ptr[i] > '~')
			return false;
	return trim(value).len == value.len && !span_starts(value, npamp_str(BASE64_START));
}

static void add_base64(struct buffer *to, struct npamp_span value)
{
	buffer_add(to, npamp_str(BASE64_START));
	buffer_reserve(to, (value.len + 2) / 3 * 4 + 1);
	to->end += EVP_EncodeBlock((void *)(to->data + to->end), (const void *)value.ptr,
				   value.len);
	buffer_add(to, npamp_str(BASE64_END));
}

void mcp_add_header(struct buffer *to, const char *prefix, const char *name,
		    struct npamp_span value)
{
	buffer_add(to, npamp_str(prefix));
	buffer_add(to, npamp_str(name));
	buffer_add(to, npamp_str(": "));
	if (is_plain(value))
		buffer_add(to, value);
	else
		add_base64(to, value);
	buffer_add(to, npamp_str("\r\n"));
}

/* Nothing for a value that has no place in a header, such as null. */
static struct npamp_span scalar_text(yyjson_val *value)
{
	if (yyjson_is_bool(value))
		return npamp_str(yyjson_is_true(value) ? "true" : "false");
	return yyjson_is_raw(value) ? span_of(yyjson_get_raw(value), yyjson_get_len(value)) :
				      json_text(value);
}

void mcp_add_headers(struct buffer *to, const struct npamp_jsonrpc *request,
		     const struct mcp_tool *tool)
{
	struct header headers[HEADERS];

	list_headers(headers, request);
	for (int i = 0; i < HEADERS; i++)
		if (headers[i].value.ptr)
			mcp_add_header(to, "", headers[i].name, headers[i].value);
	for (size_t i = 0; tool && i < tool->parameter_count; i++) {
		const struct mcp_parameter *parameter = &tool->parameters[i];
		yyjson_val *argument = yyjson_ptr_get(request->root, parameter->pointer);
		struct npamp_span value = scalar_text(argument);

		if (value.ptr)
			mcp_add_header(to, "mcp-param-", parameter->header, value);
	}
}

static bool says(struct npamp_span field, struct npamp_span value)
{
	struct buffer encoded = {};
	bool same;

	if (!span_starts(field, npamp_str(BASE64_START)))
		return span_equal(field, value);
	add_base64(&encoded, value);
	same = span_equal(field, buffer_span(&encoded));
	free(encoded.data);
	return same;
}

const char *mcp_wrong_header(const struct npamp_http *http, const struct npamp_jsonrpc *request)
{
	struct header headers[HEADERS];

	list_headers(headers, request);
	for (const struct header *header = headers; header < headers + HEADERS; header++)
		if (header->value.ptr &&
		    (count_headers(http, header->name) != 1 ||
		     !says(trim(header_value(http, header->name)), header->value)))
			return header->name;
	return NULL;
}
