// SPDX-License-Identifier: GPL-2.0
/* No spelling of a method or a protocol gets past a rule, or keeps it from matching. */
#include "lib/fixture.h"

#include "lib/rule.h"

#define ADD(...)	ASSERT_EQ(0, rule_add(RULE(SENDER, __VA_ARGS__)))
#define HTTP_REQUEST(id, verb) \
	.protocol = id, .method = verb " /nlip/x", .cbor = "a3 01 01 02 '" verb "' 03 '/nlip/x'"
#define DENIED(...)	PEER_REFUSES(client, RULE_DENIED, REQUEST, .cookie = 1, __VA_ARGS__)

TEST_F(pair, http_method_in_any_case)
{
	ADD(.method = "DELETE");
	DENIED(HTTP_REQUEST(NLIP, "DELETE"));
	DENIED(HTTP_REQUEST(NLIP, "delete"));
	DENIED(HTTP_REQUEST(HTTP, "dELETe"));
	DENIED(.protocol = HTTP, .cbor = "a3 01 01 02 'Delete' 03 '/'");
	PEER_REFUSES(client, RULE_DENIED, NOTIFY, HTTP_REQUEST(HTTP, "delete"));
	OPEN(HTTP_REQUEST(HTTP, "DELETED"));
}

/* A server may take "get" for anything, so a rule for reads does not admit it. */
TEST_F(pair, http_method_in_another_case_is_no_read)
{
	ADD(.method = "GET", .ceiling = READ_ONLY);
	PEER_REFUSES(client, RULE_CEILING, REQUEST, .cookie = 1, HTTP_REQUEST(HTTP, "get"));
	OPEN(HTTP_REQUEST(HTTP, "GET"));
}

TEST_F(pair, message_type_in_any_case)
{
	static const char *const types[] = { "subscribeEvent", "subscribeevent", "SUBSCRIBEEVENT" };

	for_each(written, types) {
		ADD(.method = *written);
		for_each(sent, types)
			DENIED(.protocol = LMOS, .method = *sent);
		ASSERT_EQ(0, rule_del(1));
	}
}

/* Only letters fold: each of these pairs differs in the bit that tells their cases apart. */
TEST_F(pair, other_octets_match_exactly)
{
	static const char *const pairs[][2] = {
		{ "a[", "a{" }, { "a@", "a`" }, { "a_", "a\x7f" }, { "\xc3\x89", "\xc3\xa9" },
	};

	for_each(pair, pairs) {
		ADD(.method = (*pair)[0]);
		DENIED(.method = (*pair)[0]);
		OPEN(.method = (*pair)[1]);
	}
}

TEST_F(pair, protocol_in_any_case)
{
	ADD(.protocol = "NLIP");
	DENIED(HTTP_REQUEST(NLIP, "GET"));
	OPEN(HTTP_REQUEST(HTTP, "GET"));
	ADD(.protocol = "Lmos", .method = "invokeaction");
	DENIED(.protocol = LMOS, .method = "invokeAction");
	OPEN(.protocol = LMOS, .method = "queryAction");
}

TEST_F(pair, session_is_a_post)
{
	OPEN(.cookie = 2, .protocol = NLIP);
	ADD(.protocol = "nlip", .method = "POST");
	DENIED(.protocol = NLIP, .data = "{}");
	PEER_REFUSES(client, RULE_DENIED, EVENT, .cookie = 2, .method = "GET", .data = "{}");
}

TEST_F(pair, rule_for_post_admits_a_session)
{
	ADD(.protocol = "nlip", .method = "post", .ceiling = NON_IDEMPOTENT);
	ADD(.protocol = "nlip");
	OPEN(.protocol = NLIP, .label = NON_IDEMPOTENT, .data = "{}");
	DENIED(HTTP_REQUEST(NLIP, "GET"));
}

TEST_F(pair, only_a_session_is_a_post)
{
	ADD(.method = "POST");
	OPEN(.protocol = OPAQUE);
	OPEN(.protocol = STREAM);
	OPEN(.protocol = HTTP, .cbor = "a3 01 01 02 'GET' 03 '/'");
}

TEST_F(pair, every_read_is_read_only)
{
	static const char *const reads[] = {
		"readProperty", "readAllProperties", "readMultipleProperties", "queryAction",
		"queryAllActions", "readproperty", "readallproperties",
	};
	static const char *const writes[] = {
		"writeAllProperties", "observeAllProperties", "writeproperty", "subscribeevent",
	};

	ADD(.ceiling = READ_ONLY);
	for_each(type, reads)
		EXPECT_ROW(*type, opened(MSG(REQUEST, .protocol = LMOS, .method = *type)));
	for_each(type, writes)
		EXPECT_ROW(*type, refused(client, NPAMP_R_LABEL_TOO_LOW,
					  MSG(REQUEST, .protocol = LMOS, .method = *type,
					      .label = READ_ONLY)));
}

/* No rule judges a reply, so a request's type in one would be a free call. */
TEST_F(pair, reply_has_no_request_type_in_any_case)
{
	static const char *const types[] = {
		"invokeaction", "WRITEPROPERTY", "writeAllProperties",
	};
	__u64 h = OPEN(.cookie = 1, .protocol = LMOS, .method = "readProperty");

	for_each(type, types)
		REFUSED(server, METHOD, RESPONSE, .handle = h, .method = *type, .data = "{}");
}

TEST_HARNESS_MAIN
