// SPDX-License-Identifier: GPL-2.0
/* LMOS exchanges through the library. */
#include <kselftest_harness.h>

#include "lamp.h"

TEST(read_property_has_one_reply)
{
	const char *trace = "'name':'on','traceparent':'00-ab-cd-01','tracestate':'a=b'";
	__s64 mine;

	pair("lmos");
	mine = ask("readProperty", "m1", trace);
	EXPECT_TRUE(same(lmos("readProperty", "m1", trace), got->body));
	EXPECT_TRUE(is("readProperty", got->method) && is("m1", got->id) && is("on", got->scope));
	EXPECT_TRUE(got->content == NPAMP_CONTENT_JSON && is("on", got->lmos->name));
	ASSERT_TRUE(arrives(NPAMP_RESPONSE, mine, "propertyReading", "'correlationID':'m1'"));
	EXPECT_TRUE(got->outcome && is("m1", got->id));
}

/* The payload is the message and nothing more: no binding's header, no version. */
TEST(cbor_is_declared_and_carried_bare)
{
	const struct npamp_span request =
		OCTETS("\xa2\x6bmessageType\x6creadProperty\x69messageId\x61m");
	struct npamp_span payload, reply;
	const struct npamp_record *rec;
	__s64 theirs;

	pair("lmos");
	put(client, MSG(.body = request));
	rec = raw_take(server, &payload);
	EXPECT_TRUE(rec->protocol == LMOS_ID && rec->content == NPAMP_CONTENT_CBOR);
	EXPECT_TRUE(same(request, payload));

	pair("lmos");
	theirs = deliver(MSG(.body = request), NULL);
	ASSERT_EQ(0, npamp_lmos_reply(&reply, got->lmos, "propertyReading", NULL, "value",
				      OCTETS("\xf5")));
	put(server, MSG(.exchange = theirs, .body = reply));
	ASSERT_EQ(NPAMP_RESPONSE, take(client));
	EXPECT_TRUE(got->content == NPAMP_CONTENT_CBOR && is("m", got->lmos->correlation_id));
}

TEST(correlation_id_comes_first_and_either_id_routes)
{
	__s64 mine;

	pair("lmos");
	mine = ask("readProperty", "m1", "'correlationID':'c1'");
	EXPECT_TRUE(is("c1", got->id));
	EXPECT_TRUE(arrives(NPAMP_RESPONSE, mine, "propertyReading", "'correlationID':'c1'"));
	mine = ask("readProperty", "m2", "'correlationID':'c2'");
	EXPECT_TRUE(arrives(NPAMP_RESPONSE, mine, "propertyReading", "'correlationId':'m2'"));
	ask("readProperty", "m3", "'correlationId':null");
	EXPECT_TRUE(is("m3", got->id));
	ask("readProperty", format("%0300d", 4).ptr, "");
	EXPECT_EQ(255, got->id.len);
}

TEST(reused_ids_cross_no_replies)
{
	static const char *const ids[] = { "c", "c/m", "c/m#2" };
	__s64 mine[3];

	pair("lmos");
	for (int i = 0; i < 3; i++) {
		mine[i] = ask("readProperty", "m", "'correlationID':'c'");
		EXPECT_TRUE(is(ids[i], got->id));
	}
	for (int i = 0; i < 3; i++)
		EXPECT_TRUE(arrives(NPAMP_RESPONSE, mine[i], "propertyReading",
				    "'correlationID':'c'"));
}

TEST(action_streams_until_its_final_status)
{
	__s64 mine;

	pair_lmos(things(), NULL);
	mine = ask("invokeAction", "m1", "'action':'toggle'");
	ASSERT_TRUE(arrives(NPAMP_EVENT, mine, "actionStatus",
			    "'correlationID':'m1','status':'pending'"));
	ASSERT_TRUE(arrives(NPAMP_EVENT, mine, "actionStatus",
			    "'correlationID':'m1','status':'unheard of'"));
	ASSERT_TRUE(arrives(NPAMP_EVENT, mine, "actionStatus",
			    "'correlationID':'m1','status':'failed'"));
	EXPECT_TRUE(got->event_id == 3 && is("m1", got->id));
	EXPECT_TRUE(take(client) == NPAMP_END && got->outcome);

	mine = ask("invokeAction", "m2", "'action':'toggle'");
	EXPECT_TRUE(arrives(NPAMP_RESPONSE, mine, "actionStatus",
			    "'correlationID':'m2','status':'completed'"));
}

TEST(cancel_action_ends_the_action_it_shares_an_id_with)
{
	__s64 action, cancel;

	pair_lmos(NULL, NULL);
	action = ask("invokeAction", "m1", "'correlationID':'c'");
	cancel = ask("cancelAction", "m2", "'correlationID':'c'");
	ASSERT_TRUE(arrives(NPAMP_RESPONSE, cancel, "actionStatus",
			    "'correlationID':'c','status':'failed'"));
	EXPECT_TRUE(take(client) == NPAMP_END && got->exchange == action);
}

TEST(action_is_labelled_from_its_description)
{
	static const char *const actions[] = { "peek", "reset", "toggle", "unlisted" };

	pair_lmos(things(), NULL);
	for (int i = 0; i < 4; i++) {
		ask("invokeAction", actions[i], format("'action':'%s'", actions[i]).ptr);
		EXPECT_EQ(NPAMP_EFFECT_READ_ONLY + i, got->label);
	}
	EXPECT_EQ(-EACCES, put(client, MSG(.body = lmos("invokeAction", "m", "'action':'toggle'"),
					   .label = NPAMP_EFFECT_READ_ONLY)));

	pair_lmos(NULL, NULL);
	ask("invokeAction", "m", "'action':'peek'");
	EXPECT_EQ(NPAMP_EFFECT_DESTRUCTIVE, got->label);
}

TEST(each_type_is_labelled_and_fails_safe)
{
	static const char *const reads[] = { "readProperty", "queryAction" };
	static const char *const writes[] = {
		"observeProperty", "unobserveProperty", "subscribeEvent", "unsubscribeEvent",
		"subscribeAllEvents", "unsubscribeAllEvents", "writeProperty",
		"writeMultipleProperties", "cancelAction", "subscribeevent", "writeAllProperties",
	};

	for (size_t i = 0; i < ARRAY_SIZE(reads) + ARRAY_SIZE(writes); i++) {
		bool is_read = i < ARRAY_SIZE(reads);
		const char *type = is_read ? reads[i] : writes[i - ARRAY_SIZE(reads)];

		pair_lmos(NULL, NULL);
		ask(type, "m1", "");
		EXPECT_EQ(is_read ? NPAMP_EFFECT_READ_ONLY : NPAMP_EFFECT_IDEMPOTENT_WRITE,
			  got->label);
		deliver(MSG(.body = lmos(type, "m2", ""), .unlabelled = true), NULL);
		EXPECT_EQ(is_read ? NPAMP_EFFECT_READ_ONLY : NPAMP_EFFECT_DESTRUCTIVE, got->effect);
	}
}

TEST(receiver_derives_the_effect_again)
{
	const struct npamp_span low[] = {
		lmos("invokeAction", "m1", "'action':'toggle'"),
		lmos("invokeAction", "m2", "'action':'unlisted'"),
	};

	pair_lmos(NULL, things());
	for (size_t i = 0; i < ARRAY_SIZE(low); i++) {
		put(client, MSG(.body = low[i], .label = NPAMP_EFFECT_IDEMPOTENT_WRITE));
		ASSERT_TRUE(take(server) == NPAMP_FAILED && !got->exchange && !got->body.len);
		ASSERT_EQ(NPAMP_FAILED, take(client));
		EXPECT_EQ(NPAMP_E_SAFETY_POLICY, got->failure->error);
		EXPECT_TRUE(got->failure->retry_safe);
		EXPECT_TRUE(says(got->failure, "is labelled idempotent_write"));
	}
	deliver(MSG(.body = low[0], .label = NPAMP_EFFECT_NON_IDEMPOTENT_WRITE), NULL);
}

TEST(receiver_compares_the_type_with_the_envelope)
{
	const struct npamp_span lies[] = {
		lmos("invokeAction", "m", ""),
		lmos("readProperty", "m", "'messageType':'invokeAction'"),
		lmos("readProperty", "m", "'message\\u0054ype':'invokeAction'"),
		lmos("readProperty", "m", "'MESSAGETYPE':'invokeAction'"),
		lmos("readProperty", "m", "'operation':'invokeaction'"),
		lmos("request", "m", "'operation':'invokeaction'"),
		format("%s%s", lmos("readProperty", "m", "").ptr,
		       lmos("invokeAction", "m", "").ptr),
		OCTETS(""),
	};

	pair("lmos");
	for (size_t i = 0; i < ARRAY_SIZE(lies); i++) {
		ASSERT_EQ(0, raw_send(client, (struct npamp_record){ .kind = NPAMP_REQUEST },
				      "readProperty", lies[i]));
		ASSERT_EQ(NPAMP_FAILED, take(server));
		EXPECT_EQ(NPAMP_E_ENVELOPE_MALFORMED, raw_take(client, NULL)->error);
	}
	raw_send(client, (struct npamp_record){ .kind = NPAMP_NOTIFY }, "event", lies[0]);
	EXPECT_EQ(NPAMP_FAILED, take(server));
}

TEST(reply_cannot_smuggle_a_request)
{
	struct npamp_record event = { .kind = NPAMP_EVENT };

	pair("lmos");
	event.handle = deliver(MSG(.body = lmos("subscribeEvent", "m", "")), NULL);
	EXPECT_EQ(-EBADMSG, put(server, MSG(.exchange = event.handle,
					    .body = lmos("writeAllProperties", "m", ""))));
	ASSERT_EQ(0, raw_send(server, event, "event", lmos("invokeAction", "m", "")));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_TRUE(got->outcome && got->failure->error == NPAMP_E_ENVELOPE_MALFORMED);
	EXPECT_EQ(NPAMP_CANCEL, take(server));
	EXPECT_EQ(0, take(client));
}

TEST(unsubscribe_ends_its_stream)
{
	static const char *const types[][3] = {
		{ "subscribeEvent", "event", "unsubscribeEvent" },
		{ "subscribeevent", "event", "unsubscribeEvent" },
		{ "subscribeAllEvents", "event", "unsubscribeAllEvents" },
		{ "observeProperty", "propertyReading", "unobserveProperty" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		__s64 other, mine, closer;

		pair("lmos");
		other = ask(i == 3 ? "observeProperty" : "subscribeEvent", "m0", "'name':'other'");
		mine = ask(types[i][0], "m1", "'name':'hot'");
		ASSERT_TRUE(arrives(NPAMP_EVENT, mine, types[i][1], "'correlationID':'m1'"));
		ASSERT_TRUE(arrives(NPAMP_EVENT, mine, types[i][1],
				    "'correlationId':null,'property':'hot'"));

		closer = ask(types[i][2], "m2", "'name':'hot'");
		put(server, MSG(.kind = NPAMP_DONE, .exchange = got->exchange));
		EXPECT_EQ(NPAMP_CANCEL, take(server));
		EXPECT_TRUE(take(client) == NPAMP_END && got->exchange == mine && !got->cancelled);
		EXPECT_TRUE(take(client) == NPAMP_RESPONSE && got->exchange == closer);
		EXPECT_EQ(0, got->body.len);

		EXPECT_TRUE(arrives(NPAMP_NOTIFY, 0, types[i][1], "'name':'hot'"));
		EXPECT_TRUE(arrives(NPAMP_EVENT, other, types[i][1], "'name':'other'"));
	}
}

TEST(acknowledgment_may_follow_an_event)
{
	__s64 mine;

	pair("lmos");
	mine = ask("subscribeevent", "m1", "'event':'hot'");
	EXPECT_TRUE(arrives(NPAMP_EVENT, mine, "event", "'correlationId':'m1'"));
	EXPECT_TRUE(arrives(NPAMP_EVENT, mine, "acknowledg\x65ment", "'correlationId':'m1'"));
}

TEST(unsolicited_event_is_a_notification)
{
	pair("lmos");
	ASSERT_TRUE(arrives(NPAMP_NOTIFY, 0, "event", "'event':'hot','data':90"));
	EXPECT_TRUE(!got->id.len && got->effect == NPAMP_EFFECT_READ_ONLY);
	EXPECT_EQ(0, take(client) + take(server));
}

TEST(error_is_verbatim)
{
	const char *problem = "'correlationID':'m1','type':'https://example.org/e','title':'No',\n"
			      "'status':404,'detail':'\\u00e9 ','instance':'/x'";
	__s64 mine;

	pair_lmos(NULL, NULL);
	mine = ask("invokeAction", "m1", "");
	ASSERT_TRUE(arrives(NPAMP_EVENT, mine, "actionStatus", "'correlationID':'m1'"));
	ASSERT_TRUE(arrives(NPAMP_ERROR, mine, "error", problem));
	EXPECT_TRUE(got->outcome && !got->failure);
}

TEST(unknown_types_are_carried)
{
	__s64 mine;

	pair_lmos(NULL, NULL);
	mine = ask("question", "m1", "'correlationID':'c'");
	EXPECT_EQ(NPAMP_EFFECT_DESTRUCTIVE, got->label);
	EXPECT_TRUE(arrives(NPAMP_RESPONSE, mine, "answer", "'correlationID':'c'"));
	deliver(MSG(.body = lmos("question", "m2", ""), .label = NPAMP_EFFECT_READ_ONLY), NULL);
	EXPECT_EQ(NPAMP_EFFECT_READ_ONLY, got->effect);
}

TEST(parsed_message_is_trusted_for_its_own_body_alone)
{
	struct npamp_span body = lmos("readProperty", "m1", "");
	struct npamp_span other = lmos("writeProperty", "m2", "");
	struct npamp_lmos parsed;

	pair("lmos");
	ASSERT_EQ(0, npamp_lmos_parse(&parsed, body, NPAMP_CONTENT_DEFAULT, &why));
	deliver(MSG(.body = body, .lmos = &parsed), NULL);
	EXPECT_TRUE(is("readProperty", got->method) && is("m1", got->id));
	deliver(MSG(.body = other, .lmos = &parsed), NULL);
	EXPECT_TRUE(is("writeProperty", got->method) && is("m2", got->id));
	EXPECT_EQ(-EBADMSG, put(client, MSG(.body = body, .lmos = &parsed,
					    .content = NPAMP_CONTENT_CBOR)));
	body.len--;
	EXPECT_EQ(-EBADMSG, put(client, MSG(.body = body, .lmos = &parsed)));
}

TEST(subscriptions_end_with_their_association)
{
	pair("lmos");
	ask("subscribeEvent", "m1", "'event':'hot'");
	npamp_close(client);
	client = NULL;
	EXPECT_TRUE(take(server) == NPAMP_CANCEL && got->last);
	pair("lmos");
	EXPECT_TRUE(arrives(NPAMP_NOTIFY, 0, "event", "'correlationID':'m1','event':'hot'"));
}

TEST(bad_messages_are_refused_before_anything_is_sent)
{
	const struct { struct npamp_span body; const char *cause; } cases[] = {
		{ OCTETS("{\"messageID\":\"m\"}"), "no messageType" },
		{ OCTETS("{\"messageType\":\"readProperty\"}"), "no id" },
		{ lmos("readProperty", "m", "'x':1,'x':2"), "repeated key \"x\"" },
		{ lmos("readProperty", "m", "\n'x':,"), "not valid JSON: line 2" },
		{ lmos("readProperty", "m", format("'x':%s", repeat('[', 300)).ptr),
		  "nesting is deeper than 256" },
		{ lmos(format("%0256d", 0).ptr, "m", ""), "255 octets" },
	};

	pair("lmos");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_EQ(-EBADMSG, put(client, MSG(.body = cases[i].body)));
		EXPECT_TRUE(says(&why, cases[i].cause));
	}
	EXPECT_EQ(-EBADMSG, put(client, MSG(.body = lmos("invokeAction", "m", ""),
					    .method = OCTETS("readProperty"))));
	EXPECT_EQ(0, take(server) + take(client));
	ask("readProperty", "m", "");
}

TEST_HARNESS_MAIN
