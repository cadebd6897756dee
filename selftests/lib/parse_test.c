// SPDX-License-Identifier: GPL-2.0
/* What the library reads and writes without a connection. */
#include <arpa/inet.h>
#include <kselftest_harness.h>

#include "pair.h"

#define JSON_HEAD	"{\"messageType\":\"invokeAction\",\"messageId\":\"m\""
#define CBOR_HEAD	"\x6bmessageType\x6cinvokeAction\x69messageId\x61m"

static struct npamp_lmos lmos;

static int parse(struct npamp_span body)
{
	npamp_lmos_release(&lmos);
	return npamp_lmos_parse(&lmos, body, NPAMP_CONTENT_DEFAULT, &why);
}

static bool refused(struct npamp_span body, const char *cause)
{
	why.text[0] = '\0';
	parse(body);
	return says(&why, cause);
}

TEST(json_as_people_save_it)
{
	static const char text[] =
		"\xef\xbb\xbf\r\n{ \"input\": {\"action\": \"no\", \"a\": [1, 1]},\r\n"
		"\t\"thingID\" : \"http:\\/\\/x\", \"messageType\": \"invoke\\u0041ction\",\r\n"
		"\"messageID\": \"m\", \"messageId\": \"m\",\r\n"
		"\"action\": \"a/\\ud83d\\ude00\" }\r\n\r\n";

	ASSERT_EQ(0, parse(npamp_str(text)));
	EXPECT_TRUE(is("invokeAction", lmos.type) && is("http://x", lmos.thing));
	EXPECT_TRUE(is("a/\xf0\x9f\x98\x80", lmos.name));
	EXPECT_EQ(NPAMP_LMOS_ACTION, lmos.pattern);
}

TEST(json_refusals_name_the_cause)
{
	EXPECT_TRUE(refused(OCTETS(""), "not valid JSON"));
	EXPECT_TRUE(refused(OCTETS("{\r\n \"a\": NaN,\r\n}"), "line 2, column 7, at \"NaN,\":"));
	EXPECT_TRUE(refused(OCTETS("[]"), "not a JSON object"));
	EXPECT_TRUE(refused(OCTETS("\xff\xfe{\0}\0"), "UTF-16"));
	EXPECT_TRUE(refused(OCTETS(JSON_HEAD), "not valid JSON"));
	EXPECT_TRUE(refused(OCTETS(JSON_HEAD "}}"), "not valid JSON"));
	EXPECT_TRUE(refused(OCTETS(JSON_HEAD "} \"}"), "not valid JSON"));
	EXPECT_TRUE(refused(OCTETS(JSON_HEAD ",\"a\":\"\\x\"}"), "not valid JSON"));
	EXPECT_TRUE(refused(OCTETS(JSON_HEAD ",\"a\":\"\xe9\"}"), "not valid JSON"));
	EXPECT_TRUE(refused(OCTETS(JSON_HEAD ",\"messageID\":\"n\"}"), "repeated key"));
	EXPECT_TRUE(refused(OCTETS(JSON_HEAD ",\"correlationId\":7}"), "not a string"));
	EXPECT_TRUE(refused(OCTETS(JSON_HEAD ",\"action\":\"a\",\"name\":\"b\"}"), "differ"));
}

/* JavaScript writes half a pair when it cuts a text inside an emoji. */
TEST(any_valid_json_is_read)
{
	ASSERT_EQ(0, parse(format(JSON_HEAD ",\"input\":[%s],\"action\":\"%s\"}",
				  "\"\\ud83d\",\"\\uDE00\\ud83d\\n\",1e999",
				  "\\\\ud83d\\ud83d\\ude00")));
	EXPECT_TRUE(is("\\ud83d\xf0\x9f\x98\x80", lmos.name));
	ASSERT_EQ(0, parse(OCTETS(JSON_HEAD ",\"action\":\"\\/\\\"\"}")));
	EXPECT_TRUE(is("/\"", lmos.name));
	EXPECT_TRUE(refused(OCTETS(JSON_HEAD ",\"a\":\"\\ud83\"}"), "not valid JSON"));
	EXPECT_TRUE(refused(OCTETS(JSON_HEAD ",\"a\":\"\xed\xa0\xbd\"}"), "not valid JSON"));
}

/* No text has more values for its length than this one. */
TEST(densest_json_is_within_the_bound_on_memory)
{
	for (size_t count = 1; count < 300000; count = 3 * count + 1) {
		char *values = repeat('1', 2 * count + 1);

		for (size_t i = 0; i < count; i++)
			values[2 * i + 1] = ',';
		EXPECT_EQ(0, parse(format(JSON_HEAD ",\"a\":[%s]}", values)));
	}
}

TEST(limits_are_exact)
{
	struct npamp_span members = OCTETS(JSON_HEAD);

	for (int extra = 0; extra < 2; extra++) {
		int depth = NPAMP_LMOS_MAX_DEPTH - 1 + extra;

		EXPECT_EQ(extra * -EBADMSG, parse(format(JSON_HEAD ",\"a\":%s%s}",
							 repeat('[', depth), repeat(']', depth))));
		EXPECT_EQ(extra * -EBADMSG, parse(format("\xa3" CBOR_HEAD "\x61x%s\x01",
							 repeat(0x81, depth))));
	}
	EXPECT_TRUE(says(&why, "nesting"));

	for (int i = 2; i < NPAMP_LMOS_MAX_MEMBERS; i++)
		members = format("%s,\"%d\":0", members.ptr, i);
	EXPECT_EQ(0, parse(format("%s}", members.ptr)));
	EXPECT_TRUE(refused(format("%s,\"x\":0}", members.ptr), "more than 64 members"));
}

TEST(cbor_as_encoders_write_it)
{
	/* Self-described, of indefinite length, with text in chunks and a COSE tag. */
	ASSERT_EQ(0, parse(OCTETS("\xd9\xd9\xf7\xbf" CBOR_HEAD "\x66\x61\x63tion\x7f\x61g\x61o\xff"
				  "\x67thingID\xd8\x20\x61u\x61x\x9f\xd2\x80"
				  "\xe6\xf8\x20\xf9\x3c\x01\x20\xa1\x01\x41\xff\xff\xff")));
	EXPECT_TRUE(is("go", lmos.name) && is("u", lmos.thing));
	EXPECT_EQ(NPAMP_CONTENT_CBOR, lmos.content);
}

TEST(cbor_refusals_name_the_cause)
{
	const struct npamp_span whole = OCTETS("\xa3" CBOR_HEAD "\x61x\x82\x19\x01\x01\x41y");

	ASSERT_EQ(0, parse(whole));
	for (size_t len = 1; len < whole.len; len++)
		EXPECT_TRUE(refused((struct npamp_span){ whole.ptr, len }, "well-formed"));
	EXPECT_TRUE(refused(OCTETS("\xa2" CBOR_HEAD "\x01"), "well-formed"));
	EXPECT_TRUE(refused(OCTETS("\xa3" CBOR_HEAD "\x61x\xff"), "well-formed"));
	EXPECT_TRUE(refused(OCTETS("\xa3" CBOR_HEAD "\x61x\x5b\xff\xff\xff\xff\xff\xff\xff\xf8"),
			    "well-formed"));
	EXPECT_TRUE(refused(OCTETS("\xa3" CBOR_HEAD "\x61x\xbb\x80\0\0\0\0\0\0\0"), "well-formed"));
	EXPECT_TRUE(refused(OCTETS("\xa3" CBOR_HEAD "\x01\x01"), "not text"));
	EXPECT_TRUE(refused(OCTETS("\xa3" CBOR_HEAD "\x7f\x67message\x64Type\xff\x61x"),
			    "repeated key"));
}

TEST(reply_follows_the_requests_spelling)
{
	static const char request[] =
		"{\"messageType\":\"x\",\"messageID\":\"a\\\"b\",\"name\":\"n\"}";
	struct npamp_span reply, id;

	ASSERT_EQ(0, parse(npamp_str(request)));
	ASSERT_EQ(0, npamp_lmos_reply(&reply, &lmos, "actionStatus", "completed", "output",
				      OCTETS("\xef\xbb\xbf[ 1 ]")));
	ASSERT_EQ(0, parse(reply));
	id = lmos.message_id;
	EXPECT_TRUE(id.len == 36 && id.ptr[14] == '4');
	EXPECT_TRUE(same(format("{\"messageType\":\"actionStatus\",%s:\"%.36s\",%s,%s}",
				"\"thingID\":\"\",\"messageID\"", id.ptr,
				"\"correlationID\":\"a\\\"b\",\"name\":\"n\"",
				"\"status\":\"completed\",\"output\":[ 1 ]"), reply));
}

static int effect_of(const struct npamp_things *things, const char *thing, const char *action)
{
	parse(format(JSON_HEAD ",\"thingId\":\"%s\",\"action\":\"%s\"}", thing, action));
	return npamp_lmos_effect(&lmos, things);
}

TEST(descriptions_give_the_mappings_table)
{
	static const char lamp[] =
		"\xef\xbb\xbf{\"properties\": {\"p\": {\"safe\": true}, \"actions\": {\"p\": {}}},\r\n"
		"\"actions\": {\r\n"
		" \"both\": {\"idempotent\": true, \"safe\": true},\r\n"
		" \"safe\": {\"safe\": true, \"idempotent\": false},\r\n"
		" \"a\\/b\": {\"safe\": false, \"idempotent\": true},\r\n"
		" \"nested\": {\"input\": {\"safe\": true}, \"forms\": [{\"safe\": true}]},\r\n"
		" \"null\": {\"safe\": null}},\r\n"
		"\"id\": \"urn:lamp\"}\r\n";
	struct npamp_things *things = NULL;

	ASSERT_EQ(0, npamp_things_add(&things, npamp_str(lamp), &why));
	EXPECT_EQ(NPAMP_EFFECT_READ_ONLY, effect_of(things, "urn:lamp", "both"));
	EXPECT_EQ(NPAMP_EFFECT_READ_ONLY, effect_of(things, "urn:lamp", "safe"));
	EXPECT_EQ(NPAMP_EFFECT_IDEMPOTENT_WRITE, effect_of(things, "urn:lamp", "a/b"));
	EXPECT_EQ(NPAMP_EFFECT_NON_IDEMPOTENT_WRITE, effect_of(things, "urn:lamp", "nested"));
	EXPECT_EQ(NPAMP_EFFECT_NON_IDEMPOTENT_WRITE, effect_of(things, "urn:lamp", "null"));
	EXPECT_EQ(NPAMP_EFFECT_DESTRUCTIVE, effect_of(things, "urn:lamp", "p"));
	EXPECT_EQ(NPAMP_EFFECT_DESTRUCTIVE, effect_of(things, "urn:door", "safe"));

	/* One with no id could describe any Thing. */
	ASSERT_EQ(0, npamp_things_add(&things, OCTETS("{\"actions\":{\"safe\":{}}}"), &why));
	EXPECT_EQ(NPAMP_EFFECT_NON_IDEMPOTENT_WRITE, effect_of(things, "urn:door", "safe"));
	EXPECT_EQ(NPAMP_EFFECT_NON_IDEMPOTENT_WRITE, effect_of(things, "urn:lamp", "safe"));
	npamp_things_free(things);
}

TEST(bad_descriptions_name_the_cause)
{
	const char *const cases[][2] = {
		{ "{\n\"actions\": {,}}", "line 2" },
		{ "[1]", "not a JSON object" },
		{ "{\"actions\": {\"a\": {},\n}}", "trailing comma" },
		{ "{\"actions\": []}", "each name to an object" },
		{ "{\"actions\": {\"a\": {\"safe\": \"true\"}}}", "neither true nor false" },
		{ "{\"actions\": {\"a\": {\"safe\": false, \"safe\": true}}}", "repeated key" },
		{ "{\"actions\": {\"a\": {}, \"a\": {\"safe\": true}}}", "\"a\" twice" },
		{ format("{\"a\":%s", repeat('[', 100000)).ptr, "nesting is deeper" },
		{ format("{\"a\":%s%s}", repeat('[', 100000), repeat(']', 100000)).ptr,
		  "nesting is deeper" },
	};
	struct npamp_things *things = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_EQ(-EBADMSG, npamp_things_add(&things, npamp_str(cases[i][0]), &why));
		EXPECT_TRUE(says(&why, cases[i][1]) && !things);
	}
}

TEST(addresses_round_trip)
{
	static const char *const good[][2] = {
		{ "@a.b_c-d:e/f", "@a.b_c-d:e/f" },
		{ "npamp://192.0.2.1:7000", "npamp://192.0.2.1:7000" },
		{ "NPAMP://[2001:DB8::1]:65535/", "npamp://[2001:db8::1]:65535" },
		{ "npamp://[fe80::1%lo]:0", "npamp://[fe80::1%1]:0" },
	};
	const char *const bad[] = {
		"", "@", "name", "@a b", format("@%064d", 0).ptr, "npamp://192.0.2.1",
		"npamp://192.0.2.1:", "npamp://192.0.2.1:65536", "npamp://192.0.2.1:-1",
		"npamp://192.0.2.1:1/x", "npamp://::1:7", "npamp://[::1", "npamp://[::1]7",
		"npamp://[192.0.2.1]:7", "npamp://:7", "http://192.0.2.1:7",
	};
	char text[NPAMP_ADDRESS_SIZE];
	struct sockaddr_npamp addr;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		ASSERT_EQ(0, npamp_address_parse(&addr, good[i][0], &why));
		EXPECT_STREQ(good[i][1], npamp_address_format(&addr, text));
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		EXPECT_LT(npamp_address_parse(&addr, bad[i], &why), 0)
			TH_LOG("%s", bad[i]);
	}
}

TEST(name_gives_each_of_its_addresses_once)
{
	struct sockaddr_npamp addrs[8];
	int count = npamp_address_list(addrs, ARRAY_SIZE(addrs), "npamp://localhost:7", &why);

	ASSERT_GE(count, 1);
	for (int i = 0; i < count; i++) {
		EXPECT_EQ(htons(7), addrs[i].snp_port);
		for (int other = 0; other < i; other++)
			EXPECT_NE(0, memcmp(&addrs[i], &addrs[other], sizeof(*addrs)));
	}
	EXPECT_EQ(1, npamp_address_list(addrs, 1, "npamp://localhost:7", &why));
	EXPECT_EQ(1, npamp_address_list(addrs, 8, "@name", &why));
}

/* A program that was built for libnpamp.so.1 has these sizes compiled in. */
TEST(structures_keep_their_sizes)
{
	EXPECT_EQ(544, sizeof(struct npamp_failure));
	if (sizeof(void *) != 8)
		return;
	EXPECT_EQ(232, sizeof(struct npamp_message));
	EXPECT_EQ(192, sizeof(struct npamp_http));
	EXPECT_EQ(232, sizeof(struct npamp_lmos));
	EXPECT_EQ(104, sizeof(struct npamp_options));
}

TEST(every_reason_has_a_name_and_a_remedy)
{
	for (int reason = 1; reason < __NPAMP_R_COUNT; reason++) {
		EXPECT_NE(NULL, strchr(npamp_reason_text(reason), ';'));
		EXPECT_STRNE("unknown", npamp_reason_name(reason));
		for (int other = 0; other < reason; other++)
			EXPECT_STRNE(npamp_reason_name(other), npamp_reason_name(reason));
	}
	EXPECT_STREQ("unknown", npamp_reason_name(__NPAMP_R_COUNT));
	EXPECT_EQ(NPAMP_EFFECT_READ_ONLY, npamp_effect_parse("Read-Only"));
	EXPECT_EQ(-EINVAL, npamp_effect_parse("read"));
}

TEST_HARNESS_MAIN
