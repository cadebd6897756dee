// SPDX-License-Identifier: MIT
#include <search.h>
#include <stdarg.h>
#include <sys/random.h>

#include "mcp.h"

int span_order(const void *a, const void *b)
{
	const struct npamp_span *first = a, *second = b;
	size_t len = span_clip(*first, second->len).len;

	return (len ? memcmp(first->ptr, second->ptr, len) : 0) ?:
	       (first->len > second->len) - (first->len < second->len);
}

void *span_tree_find(void *const *tree, struct npamp_span key)
{
	void **node = tfind(&key, tree, span_order);

	return node ? *node : NULL;
}

struct npamp_span span_copy(struct npamp_span span)
{
	char *room = must(malloc(span.len + 1));

	room[span.len] = '\0';
	return span_keep(&room, span);
}

struct npamp_span span_format(const char *format, ...)
{
	va_list args;
	char *text;
	int len;

	va_start(args, format);
	len = vasprintf(&text, format, args);
	va_end(args);
	return span_of(must(len < 0 ? NULL : text), len);
}

int mcp_parse(struct npamp_jsonrpc *rpc, struct npamp_span text, struct npamp_failure *why)
{
	int err = npamp_jsonrpc_parse(rpc, span_skip_bom(text), NPAMP_CLASS_MCP, why);

	if (err)
		why->retry_safe = true;
	return err;
}

struct npamp_jsonrpc mcp_make(struct npamp_span text)
{
	struct npamp_failure why;
	struct npamp_jsonrpc rpc;

	/* Only a want of memory can make it fail, which must() treats in the same way. */
	if (npamp_jsonrpc_parse(&rpc, text, NPAMP_CLASS_MCP, &why))
		die("%s", why.text);
	return rpc;
}

void mcp_unmake(struct npamp_jsonrpc *rpc)
{
	struct npamp_span text = rpc->body;

	npamp_jsonrpc_release(rpc);
	span_free(text);
}

struct npamp_jsonrpc mcp_make_error(struct npamp_span id, int code,
				    const struct npamp_failure *why)
{
	struct npamp_span text;

	if (npamp_jsonrpc_error(&text, id, code, why))
		must(NULL);
	return mcp_make(text);
}

/* The id of a reply is one of the other end's, so an error with it would answer another request. */
struct npamp_jsonrpc mcp_make_refusal(const struct npamp_jsonrpc *input,
				      const struct npamp_failure *why)
{
	if (input->id.len && !mcp_is_reply(input))
		return mcp_make_error(input->id, MCP_REFUSED, why);
	return mcp_make_error(span_of(NULL, 0), input->body.len && !input->root ?
			      MCP_PARSE_ERROR : MCP_INVALID_REQUEST, why);
}

struct npamp_jsonrpc mcp_make_cancel(struct npamp_span id)
{
	return mcp_make(span_format(MCP_START "\"method\":\"%s\",\"params\":{\"requestId\":%.*s}}",
				    "notifications/cancelled", (int)id.len, id.ptr));
}

/* The text may quote a peer, and may be cut inside a character. */
__printf(2, 0) static void describe(struct npamp_failure *why, const char *format, va_list args)
{
	char *escaped;

	vsnprintf(why->text, sizeof(why->text), format, args);
	escaped = text_escape(why->text, strlen(why->text));
	snprintf(why->text, sizeof(why->text), "%s", escaped);
	free(escaped);
}

struct npamp_failure mcp_refusal(enum npamp_reason reason, const char *format, ...)
{
	struct npamp_failure why = {
		.reason = reason, .error = NPAMP_E_SAFETY_POLICY, .retry_safe = true
	};
	va_list args;

	if (reason == NPAMP_R_MESSAGE)
		why.error = NPAMP_E_ENVELOPE_MALFORMED;
	else if (!reason || reason == NPAMP_R_BUSY)
		why.error = NPAMP_E_NOT_DELIVERED;
	va_start(args, format);
	describe(&why, format, args);
	va_end(args);
	return why;
}

struct npamp_failure mcp_loss(const char *format, ...)
{
	struct npamp_failure why = { .error = NPAMP_E_NOT_DELIVERED };
	va_list args;

	va_start(args, format);
	describe(&why, format, args);
	va_end(args);
	return why;
}

yyjson_val *mcp_param(const struct npamp_jsonrpc *rpc, const char *key)
{
	return yyjson_obj_get(yyjson_obj_get(rpc->root, "params"), key);
}

yyjson_val *mcp_meta(const struct npamp_jsonrpc *rpc, const char *key)
{
	return yyjson_obj_get(mcp_param(rpc, "_meta"), key);
}

yyjson_val *mcp_result(const struct npamp_jsonrpc *rpc, const char *key)
{
	return yyjson_obj_get(yyjson_obj_get(rpc->root, "result"), key);
}

struct npamp_span mcp_revision(const struct npamp_jsonrpc *rpc)
{
	return json_text(mcp_meta(rpc, MCP_META("protocolVersion")));
}

const char *mcp_error_text(const struct npamp_jsonrpc *rpc)
{
	return yyjson_get_str(yyjson_obj_get(yyjson_obj_get(rpc->root, "error"), "message")) ?: "";
}

void mcp_make_secret(char secret[MCP_SECRET_SIZE])
{
	unsigned long long bits[2];

	if (getentropy(bits, sizeof(bits)))
		die("cannot get random numbers: %m");
	sprintf(secret, "%016llx%016llx", bits[0], bits[1]);
}

void mcp_add_unbroken(struct buffer *to, struct npamp_span message)
{
	buffer_add(to, message);
	for (const char *line_end = "\r\n"; *line_end; line_end++) {
		char *end = to->data + to->end, *at = end - message.len;

		while ((at = memchr(at, *line_end, end - at)))
			*at = ' ';
	}
}
