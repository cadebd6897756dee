// SPDX-License-Identifier: GPL-2.0
/* No way round a rule, one outcome and no lost data, where the library has to see to it. */
#include <kselftest_harness.h>
#include <sys/socket.h>

#include "../kernel/lib/control.h"
#include "../kernel/lib/util.h"
#include "lamp.h"

TEST(key_that_folds_to_another_is_refused)
{
	static const char *const members[] = {
		"'me\u017f\u017fageType':'invokeAction'",
		"'me\\u017f\\u017FageType':'invokeAction'",
		"'act\u0131on':'x'", "'TH\u0130NGID':'door'", "'messageType\\u0000':'invokeAction'",
	};
	const char *cbor = "\xa3\x6bmessageType\x61x\x69messageId\x61m\x6cme\u017fsageType\x61y";
	const struct npamp_record request = { .kind = NPAMP_REQUEST };

	pair("lmos");
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		EXPECT_EQ(-EBADMSG,
			  put(client, MSG(.body = lmos("readProperty", "m", members[i]))));
		raw_send(client, request, "readProperty", lmos("readProperty", "m", members[i]));
		ASSERT_EQ(NPAMP_FAILED, take(server));
		EXPECT_TRUE(says(got->failure, "some decoders read"));
		EXPECT_EQ(NPAMP_E_ENVELOPE_MALFORMED, raw_take(client, NULL)->error);
	}
	EXPECT_EQ(-EBADMSG, put(client, MSG(.body = npamp_str(cbor))));
	EXPECT_EQ(-EBADMSG, put(client, MSG(.body = lmos("invo\u212aeAction", "m", ""))));
	ask("readProperty", "m", "'gr\u00f6\u00dfe':1,'\u017fize':2,'\u540d':3");
}

TEST(read_only_rule_admits_each_read)
{
	static const char *const reads[] = {
		"readProperty", "readAllProperties", "readMultipleProperties", "queryAction",
	};
	int arrived = 0;

	pair("lmos");
	add_rule(NULL, NPAMP_EFFECT_READ_ONLY, 0);
	for (size_t i = 0; i < ARRAY_SIZE(reads); i++) {
		put(client, MSG(.body = lmos(reads[i], reads[i], "")));
		arrived += take(server) == NPAMP_REQUEST;
	}
	delete_rules();
	EXPECT_EQ(ARRAY_SIZE(reads), arrived);
}

/* Returns how many octets of the response's body have come before its end. */
static size_t receive_streamed(struct npamp_span body)
{
	size_t at = 0;

	if (take(client) != NPAMP_RESPONSE || !got->more)
		return 0;
	for (; take(client) == NPAMP_EVENT; at += got->body.len)
		if (memcmp(body.ptr + at, got->body.ptr, got->body.len))
			return 0;
	return got->kind == NPAMP_END ? at : 0;
}

TEST(response_is_streamed_under_a_lowered_max_frame)
{
	static const long limits[] = { 256 << 10, 4096 };
	struct npamp_span body = pattern(1 << 20);

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		size_t received;
		__s64 theirs;

		pair("nlip");
		theirs = deliver(MSG(), NULL);
		ASSERT_TRUE(set_limit("max_frame", limits[i]));
		put(server, MSG(.exchange = theirs, .body = body));
		received = receive_streamed(body);
		set_limit("max_frame", NPAMP_MAX_FRAME);
		EXPECT_EQ(body.len, received);
	}
}

TEST(last_status_is_an_event_before_an_empty_end)
{
	struct npamp_span last = lmos("actionStatus", "r", "'status':'completed'"), payload;
	struct npamp_record end = { .kind = NPAMP_END };
	__s64 theirs;

	pair_lmos(NULL, NULL);
	theirs = deliver(MSG(.body = lmos("invokeAction", "m1", "")), NULL);
	put(server, MSG(.exchange = theirs, .body = lmos("actionStatus", "r", "")));
	put(server, MSG(.exchange = theirs, .body = last));
	EXPECT_EQ(NPAMP_EVENT, raw_take(client, NULL)->kind);
	ASSERT_EQ(NPAMP_EVENT, raw_take(client, &payload)->kind);
	EXPECT_TRUE(same(last, payload));
	EXPECT_TRUE(raw_take(client, &payload)->kind == NPAMP_END && !payload.len);

	/* Another sender may still put it in the end. */
	end.handle = deliver(MSG(.body = lmos("invokeAction", "m2", "")), NULL);
	ASSERT_EQ(0, raw_send(server, end, "actionStatus", last));
	EXPECT_TRUE(take(client) == NPAMP_EVENT && same(last, got->body));
	EXPECT_TRUE(take(client) == NPAMP_END && got->outcome);
}

TEST(large_request_that_times_out_unread_leaves_the_way_free)
{
	__s64 small;

	pair("nlip");
	for (int i = 0; i < 2; i++)
		put(client, MSG(.body = pattern(10 << 20), .timeout_ns = 1000000));
	small = put(client, MSG(.body = OCTETS("{}")));
	for (int failed = 0; failed < 2; failed += got->kind == NPAMP_FAILED)
		ASSERT_EQ(1, npamp_next(client, &got, PATIENCE_MS, &why));
	ASSERT_TRUE(take(server) == NPAMP_REQUEST && is("{}", got->body));
	put(server, MSG(.exchange = got->exchange));
	while (take(client) == NPAMP_DRAINED)
		;
	EXPECT_TRUE(got->kind == NPAMP_RESPONSE && got->exchange == small);
}

static void echo_until_closed(void)
{
	close(npamp_fd(client));
	while (npamp_next(server, &got, -1, NULL) > 0)
		if (got->kind == NPAMP_REQUEST)
			put(server, MSG(.exchange = got->exchange, .body = got->body));
	_exit(0);
}

/* The server stops reading when its answers are not taken, so the flush has to take them. */
TEST(flush_of_many_requests_returns)
{
	enum { COUNT = 5000, SIZE = 2000 };
	pid_t child;

	pair("opaque");
	child = fork();
	if (!child)
		echo_until_closed();
	for (int i = 0; i < COUNT; i++)
		ASSERT_GT(put(client, MSG(.body = pattern(SIZE + i % 7))), 0);
	ASSERT_EQ(0, npamp_flush(client, PATIENCE_MS / 4, &why));
	for (int i = 0; i < COUNT; i += got->outcome) {
		ASSERT_EQ(1, npamp_next(client, &got, PATIENCE_MS, &why));
		ASSERT_TRUE(got->kind == NPAMP_DRAINED || same(pattern(SIZE + i % 7), got->body));
	}
	npamp_close(client);
	EXPECT_TRUE(child_passed(child));
}

TEST(large_echo_counts_as_no_refusal)
{
	__s64 before;

	pair("opaque");
	before = refusal_count(NPAMP_R_BUFFER_SMALL);
	put(server, MSG(.exchange = deliver(MSG(.body = pattern(2000000)), NULL),
			.body = pattern(2000000)));
	EXPECT_TRUE(take(client) == NPAMP_RESPONSE && same(pattern(2000000), got->body));
	EXPECT_EQ(before, refusal_count(NPAMP_R_BUFFER_SMALL));
}

TEST(action_with_no_description_asks_for_one)
{
	pair("lmos");
	put(client, MSG(.body = lmos("invokeAction", "m", "'action':'peek'")));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_TRUE(says(got->failure, "give the description") && got->failure->retry_safe);
	EXPECT_EQ(NULL, strstr(got->failure->text, "ceiling"));
}

TEST(description_with_a_last_comma_names_it)
{
	struct npamp_things *set = NULL;

	EXPECT_EQ(-EBADMSG, npamp_things_add(&set, quoted("{'actions':{'a':{},\r\n}}"), &why));
	EXPECT_TRUE(says(&why, "line 1, column 19") && says(&why, "trailing comma"));
}

TEST(list_of_ten_thousand_descriptions_loads)
{
	char *list = repeat('[', 1 << 20), *to = list + 1;
	struct npamp_things *set = NULL;

	for (int i = 0; i < 10000; i++)
		to += sprintf(to, "{'id':'t%d','actions':{'go':{'safe':%s}}},", i,
			      i % 2 ? "true" : "false");
	to[-1] = ']';
	ASSERT_EQ(0, npamp_things_add(&set, quoted(list), &why));
	for (int i = 0; i < 10000; i += 1111) {
		const char *text = format("{'messageType':'invokeAction','thingId':'t%d',%s}", i,
					  "'messageId':'m','action':'go'").ptr;
		struct npamp_lmos parsed;

		ASSERT_EQ(0, npamp_lmos_parse(&parsed, quoted(text), NPAMP_CONTENT_JSON, &why));
		EXPECT_EQ(i % 2 ? NPAMP_EFFECT_READ_ONLY : NPAMP_EFFECT_NON_IDEMPOTENT_WRITE,
			  npamp_lmos_effect(&parsed, set));
	}
}

TEST(answer_with_no_correlation_id_ends_its_request)
{
	__s64 write, first, second, action;

	pair_lmos(NULL, NULL);
	write = ask("writeProperty", "m1", "'name':'on'");
	ASSERT_TRUE(arrives(NPAMP_RESPONSE, write, "propertyReadings", "'data':{}"));

	action = ask("invokeAction", "m2", "'action':'toggle'");
	first = ask("readProperty", "m3", "'name':'a'");
	second = ask("readProperty", "m4", "'name':'b'");
	EXPECT_TRUE(arrives(NPAMP_NOTIFY, 0, "propertyReading", "'name':'c'"));
	EXPECT_TRUE(arrives(NPAMP_NOTIFY, 0, "propertyReading",
			    "'name':'a','correlationID':'old'"));
	EXPECT_TRUE(arrives(NPAMP_NOTIFY, 0, "error", ""));
	EXPECT_TRUE(arrives(NPAMP_RESPONSE, second, "propertyReading", "'name':'b'"));
	EXPECT_TRUE(arrives(NPAMP_RESPONSE, action, "actionStatus", "'status':'completed'"));
	EXPECT_TRUE(arrives(NPAMP_ERROR, first, "error", ""));
}

TEST(reading_has_its_required_members)
{
	struct npamp_span reply;

	pair("lmos");
	ask("readProperty", "m", "'name':'on'");
	ASSERT_EQ(0, npamp_lmos_reply(&reply, got->lmos, "propertyReading", NULL, "value",
				      OCTETS("1")));
	EXPECT_TRUE(holds(reply, "'timestamp':'2") && holds(reply, "Z','name':'on','value':1}"));
}

TEST(long_target_is_delivered)
{
	static const char *const protocols[] = { "http", "nlip" };
	static const size_t lengths[] = { 249, 250, 251, 2100, 8192, 60000 };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(lengths); i++) {
		struct npamp_span target = format("/%s?q", repeat('a', lengths[i / 2] - 3));

		pair(protocols[i % 2]);
		put(server, MSG(.exchange = deliver(MSG(.http = HTTP(.target = target)), NULL)));
		EXPECT_TRUE(!got->session && same(target, got->http->target));
		EXPECT_EQ(NPAMP_RESPONSE, take(client));
	}
}

TEST_HARNESS_MAIN
