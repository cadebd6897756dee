// SPDX-License-Identifier: GPL-2.0
/* The three dialects of LMOS: reading them, and composing in them. */
#include <glob.h>
#include <kselftest_harness.h>
#include <malloc.h>

#include "../kernel/lib/control.h"
#include "lamp.h"

#define COMPOSE(...)	MSG(.compose = true, __VA_ARGS__)

/* A Web Thing Protocol request, whose correlation id is its message id too. */
static __s64 ask_thing(const char *operation, const char *id, const char *more)
{
	return ask("request", id, format("'operation':'%s','correlationID':'%s'%s%s", operation, id,
					 *more ? "," : "", more).ptr);
}

TEST(web_thing_operations_have_their_effects_and_targets)
{
	static const struct {
		const char *operation, *name, *target;
		int effect, asks;
	} rows[] = {
		{ "readproperty", "on", "on", NPAMP_EFFECT_READ_ONLY, NPAMP_ASKS_REPLY },
		{ "readallproperties", "on", "", NPAMP_EFFECT_READ_ONLY, NPAMP_ASKS_REPLY },
		{ "writeproperty", "on", "on", NPAMP_EFFECT_IDEMPOTENT_WRITE, NPAMP_ASKS_REPLY },
		{ "observeproperty", "on", "on", NPAMP_EFFECT_IDEMPOTENT_WRITE, NPAMP_ASKS_EVENTS },
		{ "unobserveallproperties", "", "", NPAMP_EFFECT_IDEMPOTENT_WRITE,
		  NPAMP_ASKS_STOP },
		{ "invokeaction", "peek", "peek", NPAMP_EFFECT_READ_ONLY, NPAMP_ASKS_REPLY },
		{ "invokeaction", "toggle", "toggle", NPAMP_EFFECT_NON_IDEMPOTENT_WRITE,
		  NPAMP_ASKS_REPLY },
		{ "cancelaction", "peek", "", NPAMP_EFFECT_IDEMPOTENT_WRITE, NPAMP_ASKS_REPLY },
		{ "queryallactions", "", "", NPAMP_EFFECT_READ_ONLY, NPAMP_ASKS_REPLY },
		{ "subscribeevent", "hot", "hot", NPAMP_EFFECT_IDEMPOTENT_WRITE,
		  NPAMP_ASKS_EVENTS },
		{ "explode", "on", "", NPAMP_EFFECT_DESTRUCTIVE, NPAMP_ASKS_UNKNOWN },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		pair_lmos(things(), things());
		ask_thing(rows[i].operation, "m", format("'name':'%s'", rows[i].name).ptr);
		EXPECT_TRUE(got->lmos->web_thing && is(rows[i].operation, got->method));
		EXPECT_TRUE(is(rows[i].target, got->target) && is(rows[i].target, got->scope));
		EXPECT_EQ(rows[i].effect, got->effect);
		EXPECT_EQ(rows[i].asks, got->asks);
	}
}

TEST(web_thing_answers_an_action_once)
{
	__s64 mine;

	pair_lmos(things(), NULL);
	mine = ask_thing("invokeaction", "c", "'name':'toggle'");
	EXPECT_TRUE(arrives(NPAMP_RESPONSE, mine, "response",
			    "'operation':'invokeaction','correlationID':'c','status':{}"));
	mine = ask_thing("invokeaction", "d", "'name':'toggle'");
	ASSERT_TRUE(arrives(NPAMP_ERROR, mine, "response",
			    "'operation':'invokeaction','correlationID':'d','error':{}"));
	EXPECT_TRUE(got->failed);
}

TEST(web_thing_answers_find_their_requests_without_ids)
{
	__s64 read, write, observation;

	pair("lmos");
	observation = ask("request", "1", "'operation':'observeproperty','name':'on'");
	write = ask("request", "2", "'operation':'writeproperty','name':'on'");
	read = ask("request", "3", "'operation':'readproperty','name':'on'");
	EXPECT_TRUE(arrives(NPAMP_EVENT, observation, "response",
			    "'operation':'observeproperty','name':'on'"));
	EXPECT_TRUE(arrives(NPAMP_EVENT, observation, "notification",
			    "'operation':'observeproperty','name':'on'"));
	EXPECT_TRUE(arrives(NPAMP_RESPONSE, read, "response",
			    "'operation':'readproperty','name':'on'"));
	EXPECT_TRUE(arrives(NPAMP_ERROR, write, "response",
			    "'operation':'writeproperty','error':{}"));
	EXPECT_TRUE(arrives(NPAMP_NOTIFY, 0, "response", "'operation':'readproperty','name':'on'"));
}

TEST(web_thing_subscription_replaces_the_one_before)
{
	__s64 old, other, mine, closer;

	pair("lmos");
	other = ask_thing("subscribeevent", "0", "'name':'cold'");
	old = ask_thing("subscribeevent", "1", "'name':'hot'");
	mine = ask_thing("subscribeevent", "2", "'name':'hot'");
	EXPECT_TRUE(take(server) == NPAMP_CANCEL && got->cancelled);
	EXPECT_TRUE(take(client) == NPAMP_END && got->exchange == old);
	EXPECT_TRUE(arrives(NPAMP_EVENT, mine, "notification",
			    "'operation':'subscribeevent','name':'hot'"));

	closer = ask_thing("unsubscribeallevents", "3", "");
	put(server, MSG(.kind = NPAMP_DONE, .exchange = got->exchange));
	EXPECT_TRUE(take(client) == NPAMP_END && got->exchange == other);
	EXPECT_TRUE(take(client) == NPAMP_END && got->exchange == mine);
	ASSERT_TRUE(take(client) == NPAMP_RESPONSE && got->exchange == closer);
	EXPECT_TRUE(holds(got->body, "'correlationID':'3','operation':'unsubscribeallevents'}"));
}

/* Where answers have ids, a reading without one must not be taken for a write's success. */
TEST(update_of_an_observed_property_answers_no_request)
{
	__s64 observation, write;

	pair("lmos");
	observation = ask("observeProperty", "m1", "'property':'on'");
	ASSERT_TRUE(arrives(NPAMP_EVENT, observation, "propertyReading", "'correlationId':'m1'"));
	write = ask("writeProperty", "m2", "'property':'on'");
	EXPECT_TRUE(arrives(NPAMP_EVENT, observation, "propertyReading", "'property':'on'"));
	EXPECT_TRUE(arrives(NPAMP_ERROR, write, "error", "'correlationId':'m2'"));
}

TEST(composed_answer_is_in_the_requests_dialect)
{
	static const char *const rows[][4] = {
		{ "readProperty", "'name':'on'", "propertyReading", "Z','name':'on','value':7}" },
		{ "readProperty", "'property':'on'", "propertyReading",
		  "Z','property':'on','data':7}" },
		{ "readAllProperties", "", "propertyReadings", "Z','data':7}" },
		{ "invokeAction", "'action':'peek'", "actionStatus",
		  "'action':'peek','status':'completed','output':7}" },
		{ "subscribeEvent", "'event':'hot'", "event", "Z','event':'hot','data':7}" },
		{ "request", "'operation':'readproperty','name':'on'", "response",
		  "Z','name':'on','value':7}" },
		{ "request", "'operation':'readallproperties'", "response", "Z','values':7}" },
		{ "request", "'operation':'invokeaction','name':'peek'", "response",
		  "'operation':'invokeaction','name':'peek','output':7}" },
		{ "request", "'operation':'queryaction','actionID':'a'", "response",
		  "'status':{'actionID':'a','state':'completed','output':7}}" },
		{ "request", "'operation':'queryallactions'", "response", "'statuses':7}" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		pair_lmos(things(), NULL);
		ask(rows[i][0], "m", rows[i][1]);
		ASSERT_GT(put(server, COMPOSE(.exchange = got->exchange, .body = OCTETS("7"))), 0);
		ASSERT_TRUE(take(client) && got->lmos && is(rows[i][2], got->lmos->type));
		EXPECT_TRUE(is("m", got->lmos->correlation_id) && is("lamp", got->lmos->thing));
		EXPECT_TRUE(holds(got->body, rows[i][3]) && npamp_is_answer(client, got->body));
	}
	EXPECT_FALSE(npamp_is_answer(client, OCTETS("7")));
}

TEST(composed_statuses_stream_until_the_last)
{
	__s64 theirs;

	pair_lmos(things(), NULL);
	ask("invokeAction", "m", "'action':'toggle'");
	theirs = got->exchange;
	put(server, COMPOSE(.exchange = theirs, .body = OCTETS("1"), .more = true));
	put(server, COMPOSE(.exchange = theirs));
	EXPECT_TRUE(take(client) == NPAMP_EVENT && holds(got->body, "'pending','output':1}"));
	EXPECT_TRUE(take(client) == NPAMP_EVENT && holds(got->body, "'status':'completed'}"));
	EXPECT_EQ(NPAMP_END, take(client));

	ask_thing("invokeaction", "m", "'name':'toggle'");
	EXPECT_EQ(-EPROTO, put(server, COMPOSE(.exchange = got->exchange, .more = true)));
}

TEST(composed_notification_follows_a_confirmation)
{
	pair("lmos");
	ask_thing("observeallproperties", "c", "");
	put(server,
	    COMPOSE(.exchange = got->exchange, .target = OCTETS("on"), .body = OCTETS("1")));
	EXPECT_TRUE(take(client) == NPAMP_EVENT && is("response", got->method));
	EXPECT_TRUE(take(client) == NPAMP_EVENT && is("notification", got->method));
	EXPECT_TRUE(holds(got->body, "'operation':'observeallproperties'"));
	EXPECT_TRUE(holds(got->body, "'name':'on','value':1}"));
}

static bool is_random_uuid(struct npamp_span id)
{
	char *text = strndup(id.ptr, id.len);

	return id.len == 36 && strspn(text, "0123456789abcdef-") == 36 && text[8] == '-' &&
	       text[13] == '-' && text[14] == '4' && text[18] == '-' && strchr("89ab", text[19]) &&
	       text[23] == '-';
}

/* The library makes an event from the one before it, when both are of one subscription. */
TEST(each_composed_event_is_its_own)
{
	static const char *const methods[] = {
		"subscribeEvent", "subscribeEvent", "subscribeAllEvents"
	};
	static const char *const names[] = { "hot", "cold", "", "" };
	static const int order[] = { 0, 0, 0, 1, 1, 0, 2, 2, 3, 2, 2, 0 };
	const char *ids[ARRAY_SIZE(order)];

	for (int variant = 0; variant < 4; variant++) {
		const struct npamp_lmos like = { .thing = OCTETS("t"), .web_thing = variant & 1 };
		bool cbor = variant & 2;
		__s64 mine[4], theirs[4];

		pair("lmos");
		/* For a Web Thing, a subscription to everything would end the earlier ones. */
		for (int i = 2; i >= 0; i--)
			theirs[i] = deliver(COMPOSE(.method = npamp_str(methods[i]),
						    .target = npamp_str(names[i]), .lmos = &like,
						    .content = cbor ? NPAMP_CONTENT_CBOR : 0),
					    &mine[i]);
		theirs[3] = theirs[2];
		mine[3] = mine[2];

		for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
			/* Each of these octets is a number in both encodings. */
			char value = '0' + i % 8;
			int to = order[i];

			put(server, COMPOSE(.exchange = theirs[to], .body = { &value, 1 },
					    .target = npamp_str(to == 3 ? "dim" : NULL)));
			while (take(client) == NPAMP_EVENT &&
			       npamp_span_is(got->method, "response"))
				;
			ASSERT_TRUE(got->kind == NPAMP_EVENT && got->exchange == mine[to]);
			EXPECT_TRUE(is(to == 3 ? "dim" : names[to], got->lmos->name));
			EXPECT_EQ(value, got->body.ptr[got->body.len - 1 - !cbor]);
			EXPECT_TRUE(same(got->id, got->lmos->correlation_id));
			ASSERT_TRUE(is_random_uuid(got->lmos->message_id));
			ids[i] = strndup(got->lmos->message_id.ptr, got->lmos->message_id.len);
			for (size_t earlier = 0; earlier < i; earlier++)
				EXPECT_STRNE(ids[earlier], ids[i]);
		}
	}
}

TEST(composed_request_is_read_as_it_was_meant)
{
	const struct npamp_span name = OCTETS("a\"\n\\b");

	for (int i = 0; i < 4; i++) {
		const struct npamp_lmos like = { .thing = OCTETS("lamp"), .web_thing = i & 1 };
		bool cbor = i & 2;

		pair("lmos");
		deliver(COMPOSE(.method = OCTETS("writeProperty"), .target = name, .lmos = &like,
				.content = cbor ? NPAMP_CONTENT_CBOR : 0,
				.body = npamp_str(cbor ? "\xf5" : "true")), NULL);
		EXPECT_STREQ("writeProperty", got->lmos->operation);
		EXPECT_EQ(like.web_thing, got->lmos->web_thing);
		EXPECT_TRUE(same(name, got->target) && same(name, got->scope) && got->id.len == 36);

		put(server, COMPOSE(.exchange = got->exchange, .kind = NPAMP_ERROR,
				    .body = OCTETS("no \xff")));
		EXPECT_TRUE(take(client) == NPAMP_ERROR && got->failed);
	}
}

TEST(error_has_every_member)
{
	const struct npamp_failure rate = {
		.reason = NPAMP_R_RATE, .retry_safe = true, .retry_after_ms = 20, .text = "wait"
	};
	struct npamp_lmos *request;
	struct npamp_span error;

	pair("lmos");
	ask("readProperty", "m", "'name':'on'");
	request = npamp_lmos_copy(got->lmos);
	ask_thing("readproperty", "c", "'name':'on'");

	ASSERT_EQ(0, npamp_lmos_error(&error, request, 429, "urn:a", "Busy", &rate));
	EXPECT_TRUE(holds(error, "{'messageType':'error','thingID':'lamp','messageID':'"));
	EXPECT_TRUE(holds(error,
			  "'correlationID':'m','status':'429','type':'urn:a','title':'Busy'"));
	EXPECT_TRUE(holds(error, "'detail':'wait','instance':'urn:uuid:"));
	EXPECT_TRUE(holds(error, "'retrySafe':true,'retryAfterMs':20}"));
	ASSERT_EQ(0, npamp_lmos_error(&error, got->lmos, 429, "urn:a", "Busy", &rate));
	EXPECT_TRUE(holds(error, "{'messageType':'response',") && holds(error, ":20}}"));
	EXPECT_TRUE(holds(error, "'operation':'readproperty','name':'on','error':{'status':429,"));
}

TEST(opposite_stops_the_stream)
{
	static const char *const rows[][2] = {
		{ "subscribeevent", "'event':'hot'" }, { "subscribeAllEvents", "" },
		{ "observeProperty", "'property':'on'" },
		{ "request", "'operation':'observeproperty','name':'on'" },
		{ "request", "'operation':'observeallproperties'" },
	};
	struct npamp_span stop;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		pair("lmos");
		ask(rows[i][0], "m", rows[i][1]);
		npamp_lmos_reply(&stop, got->lmos, npamp_lmos_opposite(got->lmos), NULL, NULL,
				 OCTETS(""));
		deliver(MSG(.body = stop), NULL);
		EXPECT_EQ(NPAMP_ASKS_STOP, got->asks);
		EXPECT_TRUE(take(server) == NPAMP_CANCEL && got->cancelled);
	}
}

static struct npamp_span load(const char *path)
{
	FILE *file = fopen(path, "r");
	char *text = repeat(0, 1 << 16);
	size_t len = fread(text, 1, 1 << 16, file);

	fclose(file);
	return (struct npamp_span){ text, len };
}

/* A sample's name says what it is.  No action here is safe or idempotent. */
TEST(every_sample_passes_the_default_ceiling_with_its_effect)
{
	static const struct { const char *word; int kind, effect; } words[] = {
		{ "-response", NPAMP_NOTIFY, NPAMP_EFFECT_READ_ONLY },
		{ "-notification", NPAMP_NOTIFY, NPAMP_EFFECT_READ_ONLY },
		{ "-invoke", NPAMP_REQUEST, NPAMP_EFFECT_NON_IDEMPOTENT_WRITE },
		{ "subscribe", NPAMP_REQUEST, NPAMP_EFFECT_IDEMPOTENT_WRITE },
		{ "observe", NPAMP_REQUEST, NPAMP_EFFECT_IDEMPOTENT_WRITE },
		{ "-write", NPAMP_REQUEST, NPAMP_EFFECT_IDEMPOTENT_WRITE },
		{ "-read", NPAMP_REQUEST, NPAMP_EFFECT_READ_ONLY },
		{ "", NPAMP_NOTIFY, NPAMP_EFFECT_READ_ONLY },
	};
	glob_t files;

	ASSERT_EQ(0, glob(format("%s/samples/lmos/*.json", getenv("CORPUS")).ptr, 0, NULL, &files));
	for (char **path = files.gl_pathv; *path; path++) {
		struct npamp_span body = load(*path);
		struct npamp_things *set = NULL;
		struct npamp_lmos sample;
		size_t i = 0;

		while (!strstr(strrchr(*path, '/'), words[i].word))
			i++;
		ASSERT_EQ(0, npamp_lmos_parse(&sample, body, NPAMP_CONTENT_JSON, &why));
		npamp_things_add(&set, format("{\"actions\":{\"%.*s\":{}}}", (int)sample.name.len,
					      sample.name.ptr), NULL);
		pair_with(OPTIONS(.protocol = "lmos", .things = set),
			  OPTIONS(.protocol = "lmos", .things = set));
		put(client, MSG(.body = body));
		EXPECT_TRUE(take(server) == words[i].kind && got->effect == words[i].effect &&
			    same(body, got->body))
			TH_LOG("%s", *path);
	}
}

/* Sends 100 reads and as many notifications, and counts those that come to an end. */
static int play_round(const struct npamp_span *reads, const struct npamp_span *answers,
		      struct npamp_span event)
{
	int count = 0;

	for (int i = 0; i < 100; i++)
		put(client, MSG(.body = reads[i]));
	for (int i = 0; take(server) == NPAMP_REQUEST; i++) {
		put(server, MSG(.body = answers[i]));
		put(server, MSG(.body = event));
	}
	npamp_flush(server, 0, NULL);
	while (npamp_next(client, &got, 0, NULL) > 0)
		count += got->kind == NPAMP_RESPONSE || got->kind == NPAMP_NOTIFY;
	take(server);
	return count;
}

/* Together they are over 100,000 messages.  A leak of one block for each would be megabytes. */
TEST(reads_and_notifications_leave_no_state)
{
	static const char *const dialects[][4] = {
		{ "readProperty", "propertyReading", "event", "'name':'on'" },
		{ "readProperty", "propertyReading", "event", "'property':'on'" },
		{ "request", "response", "notification", "'operation':'readproperty','name':'on'" },
	};
	struct npamp_span reads[100], answers[100];

	pair("lmos");
	for (size_t variant = 0; variant < 2 * ARRAY_SIZE(dialects); variant++) {
		const char *const *dialect = dialects[variant / 2];
		struct npamp_span event = lmos(dialect[2], "e", dialect[3]);
		size_t before = 0;

		for (int i = 0; i < 100; i++) {
			reads[i] = lmos(dialect[0], format("%d", i).ptr, dialect[3]);
			answers[i] = lmos(dialect[1], "r", variant % 2 ? dialect[3] :
					  format("%s,'correlationID':'%d'", dialect[3], i).ptr);
		}
		for (int round = 0; round < 85; round++) {
			ASSERT_EQ(200, play_round(reads, answers, event));
			before = round == 2 ? mallinfo2().uordblks : before;
		}
		EXPECT_LT(mallinfo2().uordblks, before + 100000);
		EXPECT_EQ(0, counter(NPAMP_A_STATS_EXCHANGES));
	}
}

TEST_HARNESS_MAIN
