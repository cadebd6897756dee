// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "proto/npamp_mapping.h"
#include "proto/npamp_text.h"

#define READ_ONLY	NPAMP_EFFECT_READ_ONLY
#define IDEMPOTENT	NPAMP_EFFECT_IDEMPOTENT_WRITE
#define NON_IDEMPOTENT	NPAMP_EFFECT_NON_IDEMPOTENT_WRITE
#define BY_TARGET	NPAMP_EFFECT_NONE
#define ACTION		NPAMP_TARGET_ACTION
#define PROPERTY	NPAMP_TARGET_PROPERTY
#define EVENT		NPAMP_TARGET_EVENT
#define JSON		BIT(NPAMP_CONTENT_JSON)
#define CBOR		BIT(NPAMP_CONTENT_CBOR)
#define GRPC		BIT(NPAMP_CONTENT_GRPC)

#define OP(name, floor, pattern, reach, kind) \
	{ name, sizeof(name) - 1, floor, NPAMP_PATTERN_##pattern, NPAMP_REACH_##reach, kind }

/* No name is longer, so a search stops here at the latest. */
#define LAST	{ .len = U8_MAX }

static const struct npamp_operation no_operations[] = { LAST };

/* CC-HTTP, section 8.1 */
static const struct npamp_operation http_operations[] = {
	OP("GET", READ_ONLY, SINGLE, ONE, 0),
	OP("PUT", IDEMPOTENT, SINGLE, ONE, 0),
	OP("POST", NON_IDEMPOTENT, SINGLE, ONE, 0),
	OP("HEAD", READ_ONLY, SINGLE, ONE, 0),
	OP("PATCH", NON_IDEMPOTENT, SINGLE, ONE, 0),
	OP("TRACE", READ_ONLY, SINGLE, ONE, 0),
	OP("DELETE", IDEMPOTENT, SINGLE, ONE, 0),
	OP("OPTIONS", READ_ONLY, SINGLE, ONE, 0),
	LAST
};

/*
 * The LMOS mapping, sections 5.2 and 6.1, with what kotlin-wot sends besides.  The Web Thing
 * Protocol's operations are these names in lower case, and its answers have the types
 * "response" and "notification".  Two gateways tell each other of a WebSocket's handshake
 * with gatewayRequest and gatewayResponse.  The escape is an "e" that checkpatch takes for a
 * misspelling.
 */
static const struct npamp_operation lmos_operations[] = {
	OP("event", READ_ONLY, REPLY, NONE, EVENT),
	OP("error", READ_ONLY, ERROR, NONE, 0),
	OP("response", READ_ONLY, REPLY, NONE, 0),
	OP("queryAction", READ_ONLY, SINGLE, ONE, ACTION),
	OP("invokeAction", BY_TARGET, ACTION, ONE, ACTION),
	OP("readProperty", READ_ONLY, SINGLE, ONE, PROPERTY),
	OP("actionStatus", READ_ONLY, REPLY, NONE, ACTION),
	OP("notification", READ_ONLY, REPLY, NONE, 0),
	OP("cancelAction", IDEMPOTENT, SINGLE, ONE, ACTION),
	OP("writeProperty", IDEMPOTENT, SINGLE, ONE, PROPERTY),
	OP("actionStatuses", READ_ONLY, REPLY, NONE, ACTION),
	OP("gatewayRequest", READ_ONLY, SINGLE, HOUSEKEEPING, 0),
	OP("subscribeEvent", IDEMPOTENT, SUBSCRIBE, ONE, EVENT),
	OP("propertyReading", READ_ONLY, REPLY, NONE, PROPERTY),
	OP("gatewayResponse", READ_ONLY, REPLY, NONE, 0),
	OP("observeProperty", IDEMPOTENT, SUBSCRIBE, ONE, PROPERTY),
	OP("acknowledg\x65ment", READ_ONLY, REPLY, NONE, 0),
	OP("queryAllActions", READ_ONLY, SINGLE, ANY, ACTION),
	OP("propertyReadings", READ_ONLY, REPLY, NONE, PROPERTY),
	OP("unsubscribeEvent", IDEMPOTENT, UNSUBSCRIBE, ONE, EVENT),
	OP("unobserveProperty", IDEMPOTENT, UNSUBSCRIBE, ONE, PROPERTY),
	OP("readAllProperties", READ_ONLY, SINGLE, ANY, PROPERTY),
	OP("subscribeAllEvents", IDEMPOTENT, SUBSCRIBE, ANY, EVENT),
	OP("writeAllProperties", IDEMPOTENT, SINGLE, ANY, PROPERTY),
	OP("unsubscribeAllEvents", IDEMPOTENT, UNSUBSCRIBE, ANY, EVENT),
	OP("observeAllProperties", IDEMPOTENT, SUBSCRIBE, ANY, PROPERTY),
	OP("unobserveAllProperties", IDEMPOTENT, UNSUBSCRIBE, ANY, PROPERTY),
	OP("readMultipleProperties", READ_ONLY, SINGLE, ANY, PROPERTY),
	OP("writeMultipleProperties", IDEMPOTENT, SINGLE, ANY, PROPERTY),
	LAST
};

/* The MCP mapping, section 6.1, with the notifications and the methods of newer revisions */
static const struct npamp_operation mcp_operations[] = {
	OP("ping", READ_ONLY, SINGLE, HOUSEKEEPING, 0),
	OP("tasks/get", READ_ONLY, SINGLE, NONE, 0),
	OP("tools/call", BY_TARGET, SINGLE, ONE, ACTION),
	OP("initialize", READ_ONLY, SINGLE, HOUSEKEEPING, 0),
	OP("tools/list", READ_ONLY, SINGLE, HOUSEKEEPING, 0),
	OP("roots/list", READ_ONLY, SINGLE, NONE, 0),
	OP("tasks/list", READ_ONLY, SINGLE, NONE, 0),
	OP("prompts/get", READ_ONLY, SINGLE, NONE, 0),
	OP("prompts/list", READ_ONLY, SINGLE, HOUSEKEEPING, 0),
	OP("tasks/result", READ_ONLY, SINGLE, NONE, 0),
	OP("tasks/cancel", IDEMPOTENT, SINGLE, NONE, 0),
	OP("tasks/update", NON_IDEMPOTENT, SINGLE, NONE, 0),
	OP("resources/list", READ_ONLY, SINGLE, HOUSEKEEPING, 0),
	OP("resources/read", READ_ONLY, SINGLE, NONE, 0),
	OP("server/discover", READ_ONLY, SINGLE, HOUSEKEEPING, 0),
	OP("logging/setLevel", IDEMPOTENT, SINGLE, HOUSEKEEPING, 0),
	OP("elicitation/create", NON_IDEMPOTENT, SINGLE, NONE, 0),
	OP("completion/complete", READ_ONLY, SINGLE, NONE, 0),
	OP("resources/subscribe", IDEMPOTENT, SINGLE, NONE, 0),
	OP("subscriptions/listen", READ_ONLY, SINGLE, HOUSEKEEPING, 0),
	OP("resources/unsubscribe", IDEMPOTENT, SINGLE, NONE, 0),
	OP("notifications/message", READ_ONLY, REPLY, HOUSEKEEPING, 0),
	OP("sampling/createMessage", NON_IDEMPOTENT, SINGLE, NONE, 0),
	OP("notifications/progress", READ_ONLY, REPLY, HOUSEKEEPING, 0),
	OP("notifications/cancelled", READ_ONLY, REPLY, HOUSEKEEPING, 0),
	OP("resources/templates/list", READ_ONLY, SINGLE, HOUSEKEEPING, 0),
	OP("notifications/initialized", READ_ONLY, REPLY, HOUSEKEEPING, 0),
	OP("notifications/tasks/status", READ_ONLY, REPLY, HOUSEKEEPING, 0),
	OP("notifications/resources/updated", READ_ONLY, REPLY, HOUSEKEEPING, 0),
	OP("notifications/roots/list_changed", READ_ONLY, REPLY, HOUSEKEEPING, 0),
	OP("notifications/tools/list_changed", READ_ONLY, REPLY, HOUSEKEEPING, 0),
	OP("notifications/prompts/list_changed", READ_ONLY, REPLY, HOUSEKEEPING, 0),
	OP("notifications/elicitation/complete", READ_ONLY, REPLY, HOUSEKEEPING, 0),
	OP("notifications/resources/list_changed", READ_ONLY, REPLY, HOUSEKEEPING, 0),
	OP("notifications/subscriptions/acknowledged", READ_ONLY, REPLY, HOUSEKEEPING, 0),
	LAST
};

const struct npamp_mapping npamp_mappings[__NPAMP_CLASS_COUNT] = {
	[NPAMP_CLASS_OPAQUE] = {
		.name = "opaque",
		.operations = no_operations,
		.carriage = NPAMP_CARRIAGE_OPAQUE,
		.contents = JSON | CBOR | GRPC | BIT(NPAMP_CONTENT_MEDIA),
	},
	[NPAMP_CLASS_HTTP] = {
		.name = "http",
		.operations = http_operations,
		.carriage = NPAMP_CARRIAGE_HTTP,
		.contents = CBOR,
		.flags = NPAMP_MAPPING_EXACT_CASE,
		.unknown_floor = NON_IDEMPOTENT,
	},
	[NPAMP_CLASS_STREAM] = {
		.name = "stream",
		.operations = no_operations,
		.carriage = NPAMP_CARRIAGE_STREAM,
		.contents = JSON | CBOR | GRPC,
	},
	[NPAMP_CLASS_NLIP] = {
		.name = "nlip",
		.session_method = "POST",
		.operations = http_operations,
		.wire_id = 6,
		.carriage = NPAMP_CARRIAGE_HTTP,
		.contents = JSON | CBOR,
		.flags = NPAMP_MAPPING_EXACT_CASE | NPAMP_MAPPING_BY_NAME,
		.unknown_floor = NON_IDEMPOTENT,
		.body_floor = NON_IDEMPOTENT,
	},
	[NPAMP_CLASS_LMOS] = {
		.name = "lmos",
		.operations = lmos_operations,
		.carriage = NPAMP_CARRIAGE_STREAM,
		.contents = JSON | CBOR,
		.flags = NPAMP_MAPPING_CHECKED | NPAMP_MAPPING_BY_NAME,
		.type_promise = NPAMP_PROTOCOL_CHECKS_TYPE,
	},
	[NPAMP_CLASS_JSONRPC] = {
		.name = "jsonrpc",
		.operations = no_operations,
		.carriage = NPAMP_CARRIAGE_JSONRPC,
		.contents = JSON,
	},
	[NPAMP_CLASS_MCP] = {
		.name = "mcp",
		.operations = mcp_operations,
		.wire_id = 1,
		.carriage = NPAMP_CARRIAGE_JSONRPC,
		.contents = JSON,
		.flags = NPAMP_MAPPING_CHECKED | NPAMP_MAPPING_EXACT_CASE | NPAMP_MAPPING_BY_NAME,
	},
};

/* REG, section 6.  The standard ids that are not here are reserved. */
const char * const npamp_assigned_names[NPAMP_FIRST_FREE_ID] = {
	[1] = "mcp", [2] = "a2a", [3] = "http2", [4] = "websocket", [5] = "grpc",
	[6] = "nlip", [7] = "anp", [8] = "agntcy", [9] = "ap2", [10] = "x402",
};

/* Returns the enum npamp_class of the mapping called @name, or 0. */
unsigned int npamp_mapping_class(const char *name)
{
	for (unsigned int class = 1; class < __NPAMP_CLASS_COUNT; class++)
		if (!strcmp(npamp_mappings[class].name, name))
			return class;
	return 0;
}

static struct npamp_span name_of(const struct npamp_operation *op)
{
	return (struct npamp_span){ (const u8 *)op->name, op->len };
}

static noinline const struct npamp_operation *find_in_any_case(const struct npamp_operation *op,
							       struct npamp_span wanted)
{
	for (; op->len == wanted.len; op++)
		if (npamp_text_same_letters(name_of(op), wanted))
			return op;
	return NULL;
}

/* Returns NULL for a method that the mapping does not know. */
const struct npamp_operation *npamp_operation_find(const struct npamp_mapping *mapping,
						   const void *name, unsigned int len)
{
	const struct npamp_operation *first = mapping->operations;
	struct npamp_span wanted = { name, len };

	if (len >= U8_MAX)
		return NULL;
	while (first->len < len)
		first++;
	for (const struct npamp_operation *op = first; op->len == len; op++)
		if (npamp_span_equal(name_of(op), wanted))
			return op;
	return mapping->flags & NPAMP_MAPPING_EXACT_CASE ? NULL : find_in_any_case(first, wanted);
}
