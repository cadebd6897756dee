// SPDX-License-Identifier: GPL-2.0
/* Bare JSON-RPC and MCP through the library. */
#include <kselftest_harness.h>

#include "../kernel/lib/control.h"
#include "pair.h"

/* @members are in single quotes, to spare the backslashes. */
static struct npamp_span rpc(const char *members)
{
	struct npamp_span text = format("{'jsonrpc':'2.0',%s}", members);

	for (char *c = (char *)text.ptr; (c = strchr(c, '\''));)
		*c = '"';
	return text;
}

static void pair_of(const char *protocol, const struct npamp_catalog *catalog)
{
	if (npamp_carriage("mcp", NULL) < 0) {
		agreement_add("mcp", 1, NPAMP_CLASS_MCP);
		agreement_add("rpc", 0x20, NPAMP_CLASS_JSONRPC);
	}
	pair_with(OPTIONS(.protocol = protocol),
		  OPTIONS(.protocol = protocol, .catalog = catalog,
			  .max_effect = NPAMP_EFFECT_DESTRUCTIVE));
}

static __s64 ask(const char *members)
{
	__s64 mine;

	deliver(MSG(.body = rpc(members)), &mine);
	return mine;
}

/* The server names no exchange.  Where and as what does its message arrive? */
static bool arrives(int kind, __s64 exchange, const char *members)
{
	return put(server, MSG(.body = rpc(members))) >= 0 && take(client) == kind &&
	       got->exchange == exchange && same(rpc(members), got->body);
}

TEST(replies_find_their_requests_by_the_value_of_the_id)
{
	__s64 text, number, huge;

	pair_of("rpc", NULL);
	text = ask("'id':'\\u0037', 'method':'a\\/b','params':[1]");
	ASSERT_TRUE(is("\"7\"", got->id) && is("a/b", got->method));
	ASSERT_EQ(NPAMP_EFFECT_NON_IDEMPOTENT_WRITE, got->label);
	number = ask("'id':0.7e1,'method':'a'");
	ASSERT_TRUE(is("7", got->id));
	huge = ask("'id':18446744073709551616,'method':'a'");
	ASSERT_GT(0, put(client, MSG(.body = rpc("'id':7,'method':'a'"))));
	ASSERT_TRUE(says(&why, "still open"));

	ASSERT_TRUE(arrives(NPAMP_RESPONSE, huge, "'id':18446744073709551616,'result':null"));
	ASSERT_TRUE(arrives(NPAMP_ERROR, number, "'id':7,'error':{'code':-32601,'data':[]}"));
	ASSERT_TRUE(got->failed && got->jsonrpc->code == -32601 && !got->method.len);
	ASSERT_TRUE(arrives(NPAMP_RESPONSE, text, "'id':'7','result':1"));
	ASSERT_EQ(-ENOENT, put(server, MSG(.body = rpc("'id':'7','result':1"))));
	ASSERT_TRUE(arrives(NPAMP_NOTIFY, 0, "'method':'news'"));
	ASSERT_EQ(0, got->id.len);
}

TEST(null_ids_have_exchanges_of_their_own)
{
	__s64 first, second, third, at_server;

	pair_of("rpc", NULL);
	first = ask("'id':null,'method':'a'");
	second = ask("'id':null,'method':'a'");
	at_server = deliver(MSG(.body = rpc("'id':3,'method':'a'")), &third);
	ASSERT_TRUE(arrives(NPAMP_RESPONSE, first, "'id':null,'result':1"));
	ASSERT_TRUE(arrives(NPAMP_RESPONSE, second, "'id':null,'result':2"));

	ASSERT_GT(0, put(server, MSG(.exchange = at_server, .body = rpc("'id':4,'result':1"))));
	ASSERT_LT(0, put(server, MSG(.exchange = at_server,
				     .body = rpc("'id':null,'error':{'code':-32700}"))));
	ASSERT_EQ(NPAMP_ERROR, take(client));
	ASSERT_EQ(third, got->exchange);
}

TEST(reply_with_another_id_fails_its_exchange)
{
	struct npamp_record reply = { .kind = NPAMP_RESPONSE };
	__s64 mine;

	pair_of("rpc", NULL);
	reply.handle = deliver(MSG(.body = rpc("'id':1,'method':'a'")), &mine);
	ASSERT_EQ(0, raw_send(server, reply, "", rpc("'id':'1','result':1")));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	ASSERT_TRUE(got->outcome && !got->failure->retry_safe);
	ASSERT_EQ(NPAMP_E_ENVELOPE_MALFORMED, got->failure->error);
}

TEST(messages_are_composed_around_bare_values)
{
	static const char composed[] =
		"'id':'npamp-0','method':'tools/call','params':{'name':'a\\'b','arguments':{}}";
	__s64 mine, theirs;

	pair_of("mcp", NULL);
	theirs = deliver(MSG(.compose = true, .method = OCTETS("tools/call"),
			     .target = OCTETS("a\"b"), .body = OCTETS("{}")), &mine);
	ASSERT_TRUE(is("a\"b", got->target) && is("a\"b", got->scope));
	ASSERT_TRUE(same(rpc(composed), got->body));
	ASSERT_FALSE(npamp_is_answer(server, got->body));
	ASSERT_GT(0, put(server, MSG(.exchange = theirs, .compose = true, .body = OCTETS("1,"))));
	ASSERT_LT(0, put(server, MSG(.exchange = theirs, .compose = true,
				     .body = OCTETS("{\"isError\":true}"))));
	ASSERT_EQ(NPAMP_RESPONSE, take(client));
	ASSERT_TRUE(got->failed && npamp_is_answer(client, got->body));

	theirs = deliver(MSG(.compose = true, .method = OCTETS("ping")), &mine);
	put(server, MSG(.kind = NPAMP_ERROR, .exchange = theirs, .compose = true,
			.body = OCTETS("no\n")));
	ASSERT_EQ(NPAMP_ERROR, take(client));
	ASSERT_TRUE(same(rpc("'id':'npamp-1','error':{'code':-32603,'message':'no\\u000a'}"),
			 got->body));
}

TEST(tool_is_labelled_from_the_catalog_and_checked_against_it)
{
	struct npamp_catalog *catalog = npamp_catalog_new();
	const char *reader = "{'name':'read','annotations':{'readOnlyHint':true}}";
	const char *list = format("'id':1,'result':{'tools':[{'name':'erase'},%s]}", reader).ptr;
	struct npamp_jsonrpc parsed;

	ASSERT_EQ(0, npamp_jsonrpc_parse(&parsed, rpc(list), NPAMP_CLASS_MCP, &why));
	ASSERT_EQ(0, npamp_catalog_add_tools(catalog, &parsed, &why));
	npamp_jsonrpc_release(&parsed);
	pair_of("mcp", catalog);
	ask("'id':1,'method':'tools/call','params':{'name':'read'}");
	ASSERT_EQ(NPAMP_EFFECT_READ_ONLY, got->label);
	ask("'id':2,'method':'tools/call','params':{'name':'other'}");
	ASSERT_EQ(NPAMP_EFFECT_DESTRUCTIVE, got->label);

	put(client, MSG(.label = NPAMP_EFFECT_READ_ONLY,
			.body = rpc("'id':3,'method':'tools/call','params':{'name':'erase'}")));
	ASSERT_EQ(NPAMP_FAILED, take(server));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	ASSERT_EQ(NPAMP_E_SAFETY_POLICY, got->failure->error);
	pair_of("mcp", NULL);
	npamp_catalog_free(catalog);
}

TEST(cancelled_request_has_an_outcome_without_an_answer)
{
	const char *cancel = "'method':'notifications/cancelled','params':{'requestId':1.0}";
	__s64 mine, theirs;

	pair_of("mcp", NULL);
	theirs = deliver(MSG(.body = rpc("'id':1,'method':'ping'")), &mine);
	ASSERT_EQ(0, put(client, MSG(.body = rpc(cancel))));
	ASSERT_EQ(NPAMP_NOTIFY, take(server));
	ASSERT_EQ(NPAMP_CANCEL, take(server));
	ASSERT_TRUE(got->exchange == theirs && got->cancelled);
	ASSERT_EQ(NPAMP_END, take(client));
	ASSERT_TRUE(got->exchange == mine && got->outcome && got->cancelled);
	ASSERT_EQ(0, take(client));
	ASSERT_EQ(0, take(server));
}

TEST_HARNESS_MAIN
