// SPDX-License-Identifier: MIT
/* The JSON-RPC messages that the library writes. */
#include <errno.h>
#include <stdio.h>

#include "jsonrpc.h"

/* Room for the keys, the punctuation, the numbers and the names in any message here. */
#define FRAME_SIZE	512

#define INTERNAL_ERROR	(-32603)

static char *put_start(char *to, struct npamp_span id)
{
	to = stpcpy(to, "{\"jsonrpc\":\"2.0\"");
	return id.len ? span_put(stpcpy(to, ",\"id\":"), id) : to;
}

/* The error's object is left open. */
static char *put_error(char *to, int code, struct npamp_span message)
{
	to += sprintf(to, ",\"error\":{\"code\":%d,\"message\":", code);
	return json_put_string(to, message);
}

static char *put_key(char *to, const char *key)
{
	return stpcpy(stpcpy(stpcpy(to, "\""), key), "\":");
}

static char *put_call(char *to, const struct npamp_message *msg,
		      const struct jsonrpc_dialect *dialect)
{
	to = json_put_string(stpcpy(to, ",\"method\":"), msg->method);
	if (!dialect->target_key || !msg->target.len)
		return msg->body.len ? span_put(stpcpy(to, ",\"params\":"), msg->body) : to;
	to = put_key(stpcpy(to, ",\"params\":{"), dialect->target_key);
	to = json_put_string(to, msg->target);
	if (msg->body.len)
		to = span_put(put_key(stpcpy(to, ","), dialect->input_key), msg->body);
	return stpcpy(to, "}");
}

struct npamp_span jsonrpc_compose(const struct npamp_message *msg, struct npamp_span id,
				  const struct jsonrpc_dialect *dialect)
{
	size_t texts = msg->method.len + msg->target.len +
		       (msg->kind == NPAMP_ERROR ? msg->body.len : 0);
	char *start = malloc(FRAME_SIZE + id.len + msg->body.len + JSON_STRING_MAX(texts)), *to;

	if (!start)
		return span_of(NULL, 0);
	to = put_start(start, id);
	if (!msg->exchange)
		to = put_call(to, msg, dialect);
	else if (msg->kind == NPAMP_ERROR)
		to = stpcpy(put_error(to, INTERNAL_ERROR, msg->body), "}");
	else
		to = span_put(stpcpy(to, ",\"result\":"),
			      msg->body.len ? msg->body : npamp_str(dialect->no_result));
	return span_of(start, stpcpy(to, "}") - start);
}

int npamp_jsonrpc_error(struct npamp_span *reply, struct npamp_span id, int code,
			const struct npamp_failure *failure)
{
	struct npamp_span text = npamp_str(failure->text);
	char *start = malloc(FRAME_SIZE + id.len + 2 * JSON_STRING_MAX(text.len)), *to;

	if (!start)
		return -ENOMEM;
	to = put_error(put_start(start, id.len ? id : npamp_str("null")), code, text);
	to = json_put_string(stpcpy(to, ",\"data\":{\"cause\":"), text);
	if (failure->error)
		to += sprintf(to, ",\"error\":\"%s\"", npamp_error_name(failure->error));
	if (failure->reason)
		to += sprintf(to, ",\"reason\":\"%s\"", npamp_reason_name(failure->reason));
	if (failure->reason == NPAMP_R_RATE)
		to += sprintf(to, ",\"retryAfterMs\":%u", failure->retry_after_ms);
	to += sprintf(to, ",\"retrySafe\":%s}}}", failure->retry_safe ? "true" : "false");
	*reply = span_of(start, to - start);
	return 0;
}
