// SPDX-License-Identifier: GPL-2.0
/* JSON-RPC carriage, and MCP's floors, tools and housekeeping. */
#include "lib/fixture.h"

#include "lib/catalog.h"
#include "lib/rule.h"

#define ADD(...)	ASSERT_EQ(0, rule_add(RULE(SENDER, __VA_ARGS__)))
#define RPC		.protocol = JSONRPC, .method = "sum", .data = "{}"
#define ON_MCP(name)	.protocol = MCP, .method = name, .data = "{}"
#define TOOL(name, effect) ON_MCP("tools/call"), .scope = name, .label = effect
#define STOPPED(reason, ...) PEER_REFUSES(client, reason, REQUEST, .cookie = 9, __VA_ARGS__)

static bool speaks_rpc(void)
{
	return rpc_agreements_add() && pair_connect(RPC_CHECKER, RPC_CHECKER);
}

TEST_F(pair, requests_notifications_and_both_answers)
{
	__u64 h;

	MUST(speaks_rpc());
	h = OPEN(.cookie = 1, .id = "\"1\"", RPC);
	EXPECT_EQ(NPAMP_CONTENT_JSON, got->content);
	SEND(server, RESPONSE, .handle = h, .data = "{\"result\":1}");
	RECV(client, RESPONSE, .cookie = 1, .id = "\"1\"", .data = "{\"result\":1}");
	h = OPEN(.cookie = 1, RPC);
	SEND(server, ERROR, .handle = h, .data = "{\"error\":1}");
	RECV(client, ERROR, .cookie = 1, .data = "{\"error\":1}");
	h = OPEN(.cookie = 1, RPC);
	SEND(server, RESPONSE, .handle = h, .method = "sum", .data = "{}");
	RECV(client, RESPONSE, .cookie = 1, .data = "{}");
	SEND(server, NOTIFY, RPC);
	RECV(client, NOTIFY, RPC);
}

TEST_F(pair, nothing_else_is_carried)
{
	__u64 h;

	MUST(speaks_rpc());
	REFUSED(client, METHOD, REQUEST, .protocol = JSONRPC, .data = "{}");
	REFUSED(client, METHOD, NOTIFY, .protocol = MCP, .data = "{}");
	REFUSED(client, CONTENT_TYPE, REQUEST, RPC, .content = NPAMP_CONTENT_CBOR);
	h = OPEN(.cookie = 1, RPC);
	REFUSED(client, WRONG_KIND, EVENT, .cookie = 1, .data = "{}");
	REFUSED(server, WRONG_KIND, EVENT, .handle = h, .data = "{}");
	REFUSED(server, WRONG_KIND, END, .handle = h);
	REFUSED(server, CONTENT_TYPE, RESPONSE, .handle = h, .content = NPAMP_CONTENT_CBOR);
	EXPECT_GT(0, record_send(server, MSG(RESPONSE, .handle = h, .flags = NPAMP_F_MORE), 0));
	EXPECT_GT(0, record_send(client, MSG(RESUME, .cookie = 1, .method = "sum"), 0));
	QUIET(client);
	QUIET(server);
}

TEST_F(pair, cancel_reaches_the_handler)
{
	__u64 h;

	MUST(speaks_rpc());
	h = OPEN(.cookie = 1, TOOL("slow", DESTRUCTIVE));
	SEND(client, CANCEL, .cookie = 1);
	ASSERT_LT(0, record_recv(server, MSG_DONTWAIT));
	EXPECT_TRUE(got->kind == NPAMP_CANCEL && got->handle == h);
	RECV(client, END, .cookie = 1, .flags = NPAMP_F_CANCEL_ACK);
	QUIET(client);
}

TEST_F(pair, mcp_needs_its_own_promise)
{
	static const unsigned int others[] = {
		0, NPAMP_PROTOCOL_CHECKS_TYPE, NPAMP_PROTOCOL_CHECKS(NPAMP_CLASS_LMOS),
	};

	MUST(speaks_rpc());
	for_each(flags, others) {
		CONNECT(RPC_CHECKER, ANY);
		if (add_protocol(server, "mcp", *flags))
			continue;
		record_send(client, MSG(REQUEST, TOOL("a", DESTRUCTIVE)), 0);
		QUIET(server);
	}
}

/* From the MCP mapping, section 6.1. */
TEST_F(pair, floors)
{
	static const struct {
		const char *method;
		int floor;
	} rows[] = {
		{ "initialize", READ_ONLY }, { "ping", READ_ONLY }, { "tools/list", READ_ONLY },
		{ "resources/read", READ_ONLY }, { "prompts/get", READ_ONLY },
		{ "completion/complete", READ_ONLY }, { "roots/list", READ_ONLY },
		{ "resources/subscribe", IDEMPOTENT }, { "resources/unsubscribe", IDEMPOTENT },
		{ "logging/setLevel", IDEMPOTENT }, { "sampling/createMessage", NON_IDEMPOTENT },
		{ "elicitation/create", NON_IDEMPOTENT }, { "tasks/update", NON_IDEMPOTENT },
	};

	MUST(speaks_rpc());
	for_each(row, rows) {
		struct msg *msg = MSG(REQUEST, ON_MCP(row->method), .label = row->floor);

		EXPECT_ROW(row->method, opened(msg) && got->effect == row->floor);
		if (--msg->label)
			EXPECT_ROW(row->method, refused(client, NPAMP_R_LABEL_TOO_LOW, msg));
	}
}

TEST_F(pair, tools_and_unknown_methods_are_claims)
{
	MUST(speaks_rpc());
	ADD(.ceiling = READ_ONLY);
	STOPPED(RULE_CEILING, TOOL("read_file", READ_ONLY));
	STOPPED(RULE_CEILING, ON_MCP("vendor/wipe"), .label = READ_ONLY);
	STOPPED(RULE_CEILING, ON_MCP("Ping"), .label = READ_ONLY);
	STOPPED(RULE_CEILING, .protocol = JSONRPC, .method = "ping", .label = READ_ONLY);
	ASSERT_EQ(0, publish(server, "mcp", TARGETS({ "read_file", READ_ONLY },
						    { "write_file", DESTRUCTIVE })));
	SEND(client, REQUEST, TOOL("read_file", READ_ONLY));
	RECV(server, REQUEST, .flags = NPAMP_F_TARGETED);
	STOPPED(RULE_CEILING, TOOL("write_file", READ_ONLY));
	STOPPED(RULE_CEILING, ON_MCP("Tools/Call"), .scope = "read_file", .label = READ_ONLY);
	STOPPED(RULE_CEILING, .protocol = LMOS, .method = "invokeAction", .scope = "read_file",
		.label = READ_ONLY);
}

static bool keeps_house(void)
{
	static const char *const methods[] = {
		"initialize", "ping", "tools/list", "prompts/list", "resources/list",
		"server/discover",
	};

	for_each(method, methods) {
		const struct msg *msg = MSG(REQUEST, ON_MCP(*method), .label = READ_ONLY);

		if (!admitted(msg))
			return complain("%s", *method);
	}
	return admitted(MSG(REQUEST, ON_MCP("logging/setLevel"), .label = IDEMPOTENT)) &&
	       sent(client, MSG(NOTIFY, ON_MCP("notifications/initialized"), .label = READ_ONLY)) &&
	       record_recv(server, MSG_DONTWAIT) > 0;
}

TEST_F(pair, agent_with_one_tool_can_shake_hands_and_no_more)
{
	MUST(speaks_rpc());
	ADD(.target = "read_file", .ceiling = DESTRUCTIVE, .rate = 1);
	ADD();
	MUST(keeps_house());
	ADMIT(TOOL("read_file", READ_ONLY));
	STOPPED(RATE, TOOL("read_file", READ_ONLY));
	MUST(keeps_house());
	STOPPED(RULE_DENIED, TOOL("write_file", READ_ONLY));
	STOPPED(RULE_DENIED, TOOL(NULL, READ_ONLY));
	STOPPED(RULE_DENIED, ON_MCP("resources/read"), .scope = "read_file", .label = READ_ONLY);
	STOPPED(RULE_DENIED, ON_MCP("vendor/call"), .scope = "read_file", .label = READ_ONLY);
}

TEST_F(pair, housekeeping_passes_read_only_and_a_denied_tool)
{
	MUST(speaks_rpc());
	ADD(.target = "write_file");
	ADD(.ceiling = READ_ONLY);
	MUST(keeps_house());
	ADMIT(ON_MCP("resources/read"), .label = READ_ONLY);
	STOPPED(RULE_CEILING, ON_MCP("resources/subscribe"), .label = IDEMPOTENT);
	STOPPED(RULE_DENIED, ON_MCP("TOOLS/CALL"), .scope = "write_file", .label = READ_ONLY);
}

TEST_F(pair, rule_can_still_deny_housekeeping)
{
	MUST(speaks_rpc());
	ADD(.method = "tools/list");
	ADD(.target = "read_file", .ceiling = DESTRUCTIVE);
	STOPPED(RULE_DENIED, ON_MCP("tools/list"), .label = READ_ONLY);
	STOPPED(RULE_DENIED, ON_MCP("Tools/List"), .label = READ_ONLY);
	ADD(.protocol = "mcp", .position = 1);
	STOPPED(RULE_DENIED, ON_MCP("ping"), .label = READ_ONLY);
}

TEST_HARNESS_MAIN
