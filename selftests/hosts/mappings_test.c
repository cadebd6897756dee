// SPDX-License-Identifier: GPL-2.0
/*
 * The exchanges that close the NLIP and LMOS mappings, from libnpamp to the
 * frames that a scripted peer reads and back.  Every exchange has the id "i".
 */
#include <sched.h>
#include <sys/mount.h>

#include "lib/fixture.h"

/* The module's codec has a type of its own under this name. */
#define npamp_span library_span
#include <npamp.h>
#undef npamp_span

#define JSON		NPAMP_CONTENT_JSON
#define CBOR		NPAMP_CONTENT_CBOR
#define RESUMABLE	.flags = NPAMP_F_RESUMABLE
#define ON_HTTP		.protocol = NLIP, .id = "i", .content = CBOR
#define ON_SESSION	.protocol = NLIP, .id = "i"
#define ON_LMOS		.protocol = LMOS, .id = "i"

#define HELLO		"{\"format\":\"text\",\"subformat\":\"english\",\"content\":\"Hello\"}"
#define TOKEN		"{\"format\":\"token\", \"subformat\":\"conversation\", \"content\":\"c\"}"
#define WITH_TOKEN	"{\"format\":\"text\",\"submessages\":[" TOKEN "]}"
#define JSON_HEADER	"08 81 82'content-type'<application/json> "
#define POST		"a5 0101 02'POST' 03'/nlip' " JSON_HEADER "09<" HELLO ">"

#define LIB(...)	(&(struct npamp_message){ __VA_ARGS__ })
#define BODY(text)	.body = npamp_str(text)
#define LIB_SENDS(...)	ASSERT_TRUE(lib_sends(LIB(__VA_ARGS__)))
#define LIB_GETS(...)	ASSERT_TRUE(lib_gets(__VA_ARGS__))
#define FRAME_WAS(...)	ASSERT_TRUE(frame_was(__VA_ARGS__))
#define NO_MORE()	ASSERT_TRUE(peer_settles(peer) && lib_next(0) == -EAGAIN)

static struct npamp_conn *conn;
static struct npamp_failure why;
static const struct npamp_message *seen;
/* The exchange of the latest request, in either direction. */
static __s64 exchange;

/* The peer has yet to take its part in the handshake. */
static bool lib_dials(const char *protocol, const char *description)
{
	struct npamp_options options = { .protocol = protocol, .max_effect = DESTRUCTIVE };
	int port, listener = tcp_listen("127.0.0.1", &port);
	struct npamp_things *things = NULL;
	char address[NPAMP_ADDRESS_SIZE];

	if (description && npamp_things_add(&things, npamp_str(description), &why))
		return complain("%s", why.text);
	options.things = things;
	sprintf(address, "npamp://127.0.0.1:%d", port);
	conn = npamp_connect(address, &options, &why);
	return (conn && peer_accept(peer, listener)) || complain("no connection: %s", why.text);
}

static bool lib_connects(const char *protocol, const char *description)
{
	return lib_dials(protocol, description) && peer_shake(peer) &&
	       (!npamp_flush(conn, PATIENCE_MS, &why) || complain("no connection: %s", why.text));
}

static bool lib_sends(const struct npamp_message *msg)
{
	__s64 name = npamp_send(conn, msg, &why);

	exchange = name > 0 ? name : exchange;
	return (name >= 0 && !npamp_flush(conn, PATIENCE_MS, &why)) || complain("%s", why.text);
}

static int lib_next(int timeout_ms)
{
	int result;

	do
		result = npamp_next(conn, &seen, timeout_ms, &why);
	while (result > 0 && seen->kind == NPAMP_DRAINED);
	return result;
}

static bool lib_gets(int kind, const char *body)
{
	if (lib_next(PATIENCE_MS) <= 0)
		return complain("no message: %s", why.text);
	if (seen->kind == NPAMP_REQUEST)
		exchange = seen->exchange;
	return (seen->kind == kind && npamp_span_is(seen->body, body)) ||
	       complain("kind %d: %.*s%s", seen->kind, (int)seen->body.len, seen->body.ptr,
			seen->failure ? seen->failure->text : "");
}

/* In the envelope, the content type and the flags stand before the id. */
static bool frame_was(u16 type, u8 content, bool final)
{
	const u8 octets[] = { content, final, 1, 'i' };

	return peer->frame.type == type &&
	       memmem(peer->wire + NPAMP_FRAME_HEADER, 12, octets, sizeof(octets));
}

TEST_F(host, nlip_post_and_its_response)
{
	ASSERT_TRUE(lib_connects("nlip", NULL));
	LIB_SENDS(.id = npamp_str("i"), BODY(HELLO));
	PEER_GETS(REQUEST, ON_HTTP, .method = "POST /nlip", .label = NON_IDEMPOTENT, .cbor = POST);
	FRAME_WAS(0x0100, CBOR, false);
	PEER_SENDS(RESPONSE, ON_HTTP, .cbor = "a3 0102 0618c8 09<" WITH_TOKEN ">");
	LIB_GETS(NPAMP_RESPONSE, WITH_TOKEN);
	EXPECT_TRUE(seen->outcome && seen->exchange == exchange);
	NO_MORE();
}

TEST_F(host, nlip_post_without_a_label)
{
	ASSERT_TRUE(lib_connects("nlip", NULL));
	PEER_SENDS(REQUEST, ON_HTTP, .method = "POST /nlip", .cbor = POST);
	LIB_GETS(NPAMP_REQUEST, HELLO);
	EXPECT_TRUE(!seen->label && seen->effect == DESTRUCTIVE);
	LIB_SENDS(.exchange = exchange, BODY(WITH_TOKEN));
	PEER_GETS(RESPONSE, ON_HTTP, .cbor = "a4 0102 0618c8 " JSON_HEADER "09<" WITH_TOKEN ">");
	FRAME_WAS(0x0101, CBOR, true);

	ASSERT_EQ(0, set_option(npamp_fd(conn), SOL_NPAMP, NPAMP_MAX_EFFECT, NON_IDEMPOTENT));
	PEER_SENDS(REQUEST, ON_HTTP, .method = "POST /nlip", .cbor = POST);
	PEER_GETS(ERROR, ON_HTTP, .error = NPAMP_E_SAFETY_POLICY);
	NO_MORE();
}

TEST_F(host, nlip_streamed_response)
{
	ASSERT_TRUE(lib_connects("nlip", NULL));
	PEER_SENDS(REQUEST, ON_HTTP, .method = "POST /nlip", .label = NON_IDEMPOTENT, .cbor = POST);
	LIB_GETS(NPAMP_REQUEST, HELLO);
	LIB_SENDS(.exchange = exchange, .more = true);
	PEER_GETS(RESPONSE, ON_HTTP, .cbor = "a3 0102 0618c8 " JSON_HEADER);
	FRAME_WAS(0x0101, CBOR, false);
	for (int i = 0; i < 2; i++) {
		LIB_SENDS(.exchange = exchange, .kind = NPAMP_EVENT, BODY(HELLO));
		PEER_GETS(EVENT, ON_HTTP, .cbor = "a2 0103 09<" HELLO ">");
		FRAME_WAS(0x0104, CBOR, false);
	}
	LIB_SENDS(.exchange = exchange, .kind = NPAMP_END);
	PEER_GETS(END, ON_HTTP, .cbor = "a1 0104");
	FRAME_WAS(0x0105, CBOR, true);
	NO_MORE();
}

TEST_F(host, nlip_session_in_both_directions)
{
	ASSERT_TRUE(lib_connects("nlip", NULL));
	LIB_SENDS(.session = true, .id = npamp_str("i"));
	PEER_GETS(REQUEST, ON_SESSION, .method = "", .label = NON_IDEMPOTENT);
	for (int id = 1; id <= 2; id++) {
		LIB_SENDS(.exchange = exchange, .kind = NPAMP_EVENT, .content = CBOR, BODY("\xa0"));
		PEER_GETS(EVENT, ON_SESSION, .event_id = id, .data = "\xa0");
		FRAME_WAS(0x0104, CBOR, false);
		PEER_SENDS(EVENT, ON_SESSION, .event_id = id * id, .data = HELLO);
		LIB_GETS(NPAMP_EVENT, HELLO);
		EXPECT_TRUE(seen->event_id == id * id && seen->content == JSON);
	}

	npamp_cancel(conn, exchange);
	PEER_GETS(CANCEL, ON_SESSION);
	PEER_SENDS(END, ON_SESSION, .event_id = 4, .flags = NPAMP_F_CANCEL_ACK);
	LIB_GETS(NPAMP_END, "");
	EXPECT_TRUE(seen->cancelled && !seen->last);
	LIB_SENDS(.exchange = exchange, .kind = NPAMP_END);
	PEER_GETS(END, ON_SESSION, .event_id = 3);
	FRAME_WAS(0x0105, JSON, true);
	NO_MORE();
}

TEST_F(host, nlip_session_is_resumed_and_keeps_its_order)
{
	ASSERT_TRUE(lib_connects("nlip", NULL));
	PEER_SENDS(REQUEST, ON_SESSION, .label = NON_IDEMPOTENT, .data = HELLO);
	LIB_GETS(NPAMP_REQUEST, HELLO);
	for (int id = 1; id <= 2; id++) {
		LIB_SENDS(.exchange = exchange, .kind = NPAMP_EVENT, .resumable = true,
			  BODY(id == 1 ? HELLO : WITH_TOKEN));
		PEER_GETS(EVENT, ON_SESSION, RESUMABLE, .event_id = id);
	}
	PEER_SENDS(RESUME, ON_SESSION, .label = NON_IDEMPOTENT, .event_id = 1);
	ASSERT_TRUE(peer_settles(peer) && lib_next(0) == -EAGAIN);
	PEER_GETS(EVENT, ON_SESSION, RESUMABLE, .event_id = 2, .data = WITH_TOKEN);

	PEER_SENDS(EVENT, ON_SESSION, .event_id = 1, .data = HELLO);
	PEER_SENDS(EVENT, ON_SESSION, .event_id = 1, .data = HELLO);
	LIB_GETS(NPAMP_EVENT, HELLO);
	LIB_GETS(NPAMP_FAILED, "");
	PEER_GETS(ERROR, ON_SESSION, .error = NPAMP_E_ENVELOPE_MALFORMED);
}

TEST_F(host, nlip_session_with_a_bad_stream_control)
{
	static const char *const controls[] = {
		"0011 000b 02 00 00 0000000000000001",		/* version */
		"0011 000b 01 03 00 0000000000000001",		/* control */
		"0011 000c 01 00 00 0000000000000001 00",	/* length */
		"0011 000b 01 00 00 00000000000000",		/* cut short */
	};

	ASSERT_TRUE(lib_connects("nlip", NULL));
	for (int i = 0; i < ARRAY_SIZE(controls); i++) {
		PEER_SENDS(REQUEST, ON_SESSION, .label = NON_IDEMPOTENT, .cbor = controls[i]);
		PEER_GETS(ERROR, ON_SESSION, .error = NPAMP_E_ENVELOPE_MALFORMED);
	}
	NO_MORE();
}

TEST_F(host, nlip_unsolicited_status)
{
	ASSERT_TRUE(lib_connects("nlip", NULL));
	LIB_SENDS(.kind = NPAMP_NOTIFY, BODY(HELLO));
	PEER_GETS(NOTIFY, .protocol = NLIP, .id = "", .method = "POST /nlip", .cbor = POST);
	PEER_SENDS(NOTIFY, .protocol = NLIP, .content = CBOR, .method = "POST /nlip",
		   .label = NON_IDEMPOTENT, .cbor = POST);
	LIB_GETS(NPAMP_NOTIFY, HELLO);
	NO_MORE();
}

TEST_F(host, nlip_error_status)
{
	ASSERT_TRUE(lib_connects("nlip", NULL));
	PEER_SENDS(REQUEST, ON_HTTP, .method = "POST /nlip", .label = NON_IDEMPOTENT, .cbor = POST);
	LIB_GETS(NPAMP_REQUEST, HELLO);
	LIB_SENDS(.exchange = exchange, .http = &(struct npamp_http){ .status = 422 }, BODY("No"));
	PEER_GETS(RESPONSE, ON_HTTP, .cbor = "a3 0102 061901a6 09<No>");

	LIB_SENDS(.id = npamp_str("i"), BODY(HELLO));
	PEER_GETS(REQUEST, ON_HTTP);
	PEER_SENDS(RESPONSE, ON_HTTP, .cbor = "a3 0102 061901f7 09<Busy>");
	LIB_GETS(NPAMP_RESPONSE, "Busy");
	EXPECT_EQ(503, seen->http->status);
}

#define MEMBER(key, text)	", \"" key "\":\"" text "\""
#define MESSAGE(type, more)	"{\"messageType\":\"" type "\"" MEMBER("thingID", "t") more "}"
#define ASK(type, more)		MESSAGE(type, MEMBER("messageID", "i") more)
#define ANSWER(type, more)	MESSAGE(type, MEMBER("correlationID", "i") more)

#define READ_ON			ASK("readProperty", MEMBER("name", "on"))
#define READING			ANSWER("propertyReading", MEMBER("value", "yes"))
#define INVOKE(name)		ASK("invokeAction", MEMBER("action", name))
#define STATUS(status)		ANSWER("actionStatus", MEMBER("status", status))
#define HOT			MEMBER("event", "hot")

TEST_F(host, lmos_read_property)
{
	ASSERT_TRUE(lib_connects("lmos", NULL));
	LIB_SENDS(BODY(READ_ON));
	PEER_GETS(REQUEST, ON_LMOS, .method = "readProperty", .data = READ_ON);
	FRAME_WAS(0x0100, JSON, false);
	PEER_SENDS(RESPONSE, ON_LMOS, .method = "propertyReading", .data = READING);
	LIB_GETS(NPAMP_RESPONSE, READING);

	PEER_SENDS(REQUEST, ON_LMOS, .method = "readProperty", .data = READ_ON);
	LIB_GETS(NPAMP_REQUEST, READ_ON);
	EXPECT_EQ(READ_ONLY, seen->effect);
	LIB_SENDS(BODY(READING));
	PEER_GETS(RESPONSE, ON_LMOS, .method = "propertyReading", .data = READING);
	NO_MORE();
}

TEST_F(host, lmos_action_is_labelled_from_its_terms)
{
	static const char terms[] =
		"{\"actions\":{\"a\":{\"safe\":true},\"b\":{\"idempotent\":true},\"c\":{}}}";
	static const char *const actions[] = { INVOKE("a"), INVOKE("b"), INVOKE("c"), INVOKE("d") };

	ASSERT_TRUE(lib_connects("lmos", terms));
	for (int i = 0; i < ARRAY_SIZE(actions); i++) {
		LIB_SENDS(BODY(actions[i]));
		/* Only the action that the description lacks makes the host ask. */
		if (READ_ONLY + i == DESTRUCTIVE)
			ASSERT_TRUE(peer_is_asked(peer));
		PEER_GETS(REQUEST, ON_LMOS, .method = "invokeAction", .label = READ_ONLY + i,
			  .data = actions[i]);
		PEER_SENDS(EVENT, ON_LMOS, .method = "actionStatus", .event_id = 1,
			   .data = STATUS("completed"));
		PEER_SENDS(END, ON_LMOS, .event_id = 2);
		LIB_GETS(NPAMP_EVENT, STATUS("completed"));
		LIB_GETS(NPAMP_END, "");
	}
}

TEST_F(host, lmos_action_streams_its_statuses)
{
	ASSERT_TRUE(lib_connects("lmos", NULL));
	PEER_SENDS(REQUEST, ON_LMOS, .method = "invokeAction", .data = INVOKE("a"));
	LIB_GETS(NPAMP_REQUEST, INVOKE("a"));
	EXPECT_EQ(DESTRUCTIVE, seen->effect);
	for (int id = 1; id <= 2; id++) {
		LIB_SENDS(BODY(STATUS("pending")));
		PEER_GETS(EVENT, ON_LMOS, .method = "actionStatus", .event_id = id,
			  .data = STATUS("pending"));
	}
	LIB_SENDS(BODY(STATUS("completed")));
	PEER_GETS(EVENT, ON_LMOS, .method = "actionStatus", .event_id = 3,
		  .data = STATUS("completed"));
	PEER_GETS(END, ON_LMOS, .event_id = 4, .data = "");
	FRAME_WAS(0x0105, JSON, true);
	NO_MORE();
}

/* Whichever address the resolver gives first, one of the two rounds finds nobody there. */
TEST_F(newest, each_address_of_a_name_is_tried)
{
	static const char *const addresses[] = { "127.0.0.1", "::1" };
	const struct npamp_options options = { .protocol = "nlip" };
	char hosts[] = "/tmp/hosts.XXXXXX", address[NPAMP_ADDRESS_SIZE];

	ASSERT_GT(dprintf(mkstemp(hosts), "::1 twice\n127.0.0.1 twice\n"), 0);
	ASSERT_EQ(0, unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	ASSERT_EQ(0, mount(hosts, "/etc/hosts", NULL, MS_BIND, NULL));
	unlink(hosts);
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		int port, listener = tcp_listen(addresses[i], &port);
		struct pollfd dialled = { .fd = listener, .events = POLLIN };

		sprintf(address, "npamp://twice:%d", port);
		conn = npamp_connect(address, &options, &why);
		ASSERT_NE(NULL, conn);
		while (!poll(&dialled, 1, 0))
			ASSERT_EQ(-EAGAIN, npamp_flush(conn, 1, &why));
		ASSERT_TRUE(peer_accept(peer, listener) && peer_shake(peer));
		EXPECT_EQ(0, npamp_flush(conn, PATIENCE_MS, &why));
		npamp_close(conn);
		close(listener);
	}
}

/* The peer answers in this thread, so a call that waited would end with no catalog. */
TEST_F(host, lmos_actions_await_the_catalog_in_the_queue)
{
	/* It is complete, and in it "a" is read-only. */
	static const char snapshot[] =
		"a4 00190101 01<catalog> 0281 a4 00<1> 0103 0201 04 a3 00'a' 0111 0200 03f5";
	const struct npamp_catalog *catalog;

	ASSERT_TRUE(lib_dials("lmos", NULL));
	ASSERT_LT(0, npamp_send(conn, LIB(BODY(INVOKE("a"))), &why));
	ASSERT_LE(0, npamp_send(conn, LIB(.kind = NPAMP_NOTIFY, BODY(INVOKE("b"))), &why));
	ASSERT_TRUE(npamp_congested(conn) && peer_shake(peer));
	ASSERT_TRUE(becomes(npamp_fd(conn), POLLOUT, PATIENCE_MS));
	ASSERT_EQ(-EAGAIN, npamp_flush(conn, 0, &why));
	ASSERT_EQ(-EAGAIN, npamp_try_discover(conn, &catalog, &why));
	ASSERT_TRUE(peer_is_asked(peer));
	ASSERT_TRUE(peer_send_hex(peer, DISCOVERY, 0x0101, snapshot));

	ASSERT_EQ(1, npamp_next(conn, &seen, PATIENCE_MS, &why));
	EXPECT_EQ(NPAMP_DRAINED, seen->kind);
	PEER_GETS(REQUEST, ON_LMOS, .label = READ_ONLY, .data = INVOKE("a"));
	PEER_GETS(NOTIFY, .protocol = LMOS, .label = DESTRUCTIVE, .data = INVOKE("b"));
	ASSERT_EQ(0, npamp_try_discover(conn, &catalog, &why));
	EXPECT_EQ(READ_ONLY, npamp_catalog_effect(catalog, NPAMP_TARGET_ACTION, npamp_str("a")));
}

TEST_F(host, rate_of_the_other_host_says_when_to_retry)
{
	ASSERT_TRUE(lib_connects("lmos", NULL));
	LIB_SENDS(BODY(INVOKE("a")));
	ASSERT_TRUE(peer_is_asked(peer));
	PEER_GETS(REQUEST, ON_LMOS, .label = DESTRUCTIVE, .data = INVOKE("a"));
	PEER_SENDS(ERROR, ON_LMOS, .error = NPAMP_E_SAFETY_POLICY, .data = NPAMP_RATE_TEXT "1500");
	LIB_GETS(NPAMP_FAILED, "");
	EXPECT_TRUE(seen->failure->reason == NPAMP_R_RATE && seen->failure->retry_safe);
	EXPECT_EQ(1500, seen->failure->retry_after_ms);
}

TEST_F(host, lmos_subscription_until_its_unsubscribe)
{
	static const char unsubscribe[] = MESSAGE("unsubscribeEvent", MEMBER("messageID", "u") HOT);

	ASSERT_TRUE(lib_connects("lmos", NULL));
	PEER_SENDS(REQUEST, ON_LMOS, .method = "subscribeEvent", .label = IDEMPOTENT,
		   .data = ASK("subscribeEvent", HOT));
	LIB_GETS(NPAMP_REQUEST, ASK("subscribeEvent", HOT));
	for (int id = 1; id <= 2; id++) {
		LIB_SENDS(BODY(ANSWER("event", HOT)));
		PEER_GETS(EVENT, ON_LMOS, .method = "event", .event_id = id,
			  .data = ANSWER("event", HOT));
	}
	PEER_SENDS(REQUEST, .protocol = LMOS, .id = "u", .method = "unsubscribeEvent",
		   .label = IDEMPOTENT, .data = unsubscribe);
	LIB_GETS(NPAMP_REQUEST, unsubscribe);
	LIB_SENDS(.exchange = exchange, .kind = NPAMP_DONE);
	PEER_GETS(END, ON_LMOS, .event_id = 3, .data = "");
	FRAME_WAS(0x0105, JSON, true);
	PEER_GETS(RESPONSE, .protocol = LMOS, .id = "u", .data = "");
}

TEST_F(host, lmos_unsolicited_event)
{
	ASSERT_TRUE(lib_connects("lmos", NULL));
	LIB_SENDS(BODY(ASK("event", HOT)));
	PEER_GETS(NOTIFY, .protocol = LMOS, .id = "", .method = "event", .data = ASK("event", HOT));
	PEER_SENDS(NOTIFY, .protocol = LMOS, .method = "event", .data = ASK("event", HOT));
	LIB_GETS(NPAMP_NOTIFY, ASK("event", HOT));
	NO_MORE();
}

TEST_F(host, lmos_error)
{
	static const char problem[] =
		ANSWER("error", MEMBER("type", "https://example.org/e") MEMBER("title", "No")
		       MEMBER("status", "404") MEMBER("detail", "\\u00e9")
		       MEMBER("instance", "/x"));

	ASSERT_TRUE(lib_connects("lmos", NULL));
	PEER_SENDS(REQUEST, ON_LMOS, .method = "readProperty", .data = READ_ON);
	LIB_GETS(NPAMP_REQUEST, READ_ON);
	LIB_SENDS(BODY(problem));
	PEER_GETS(ERROR, ON_LMOS, .method = "error", .data = problem);
	FRAME_WAS(0x0102, JSON, false);

	LIB_SENDS(BODY(READ_ON));
	PEER_GETS(REQUEST, ON_LMOS);
	PEER_SENDS(ERROR, ON_LMOS, .method = "error", .data = problem);
	LIB_GETS(NPAMP_ERROR, problem);
	EXPECT_TRUE(seen->outcome && !seen->failure);
}

TEST_HARNESS_MAIN
