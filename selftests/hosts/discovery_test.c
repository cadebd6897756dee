// SPDX-License-Identifier: GPL-2.0
/* The Discovery channel toward a scripted peer. */
#include <fcntl.h>

#include "kernel/lib/catalog.h"
#include "kernel/lib/rule.h"
#include "lib/fixture.h"
#include "proto/npamp_disc.h"

#define QUERY(members)		NPAMP_DISC_QUERY, members " 00190100 "
#define SUBSCRIBE(members)	NPAMP_DISC_SUBSCRIBE, members " 00190104 "
#define UNSUBSCRIBE		NPAMP_DISC_UNSUBSCRIBE, "a2 00190106 "
#define SNAPSHOT		NPAMP_DISC_RESULT, "a4 00190101 01<catalog> 02"
#define UPDATE			NPAMP_DISC_UPDATE, "a3 00190105 01<catalog> "
#define LMOS_TOOL(id, name, revision, effect) \
	"a4 00<" id "> 0103 02" revision " 04 a3 00'" name "' 0111 02" effect " "
#define TOOL_A(revision, effect)	LMOS_TOOL("1", "a", revision, effect)
#define TOOL_B(revision, effect)	LMOS_TOOL("2", "b", revision, effect)
#define STRAY_TOOL			LMOS_TOOL("3", "stray", "01", "00")
#define TOOL_B_WITHOUT_EFFECT		"a4 00<2> 0103 0201 04 a2 00'b' 0111 "
#define AGENT_RECORD			"a4 00<4> 0104 0201 04 a2 00<c> 018111 "
/* The id is the start of the SHA-256 of 00 11 02 "level". */
#define LEVEL_ID	"6b1987272827e2bb637e22ed40c990fe"
#define LEVEL_RECORD	"a4 0050" LEVEL_ID "0103 0201 04 a4 00'level' 0111 0200 03'property' "

#define SENDS(...)	ASSERT_TRUE(peer_send_hex(peer, DISCOVERY, __VA_ARGS__))
#define HEARS(...)	ASSERT_TRUE(hears(__VA_ARGS__))
#define REFUSED(code)	ASSERT_TRUE(peer_gets_hex(peer, DISCOVERY, NPAMP_DISC_ERROR, \
						  "a3 00190102 01<q> 02" code))
#define MANY		10000

static const struct target *const lamp = TARGETS({ "on", IDEMPOTENT }, { "wipe", DESTRUCTIVE },
						 { "level", READ_ONLY, NPAMP_TARGET_PROPERTY });

/* The latest frame that the peer has read. */
static struct npamp_disc heard;

static bool reads(u16 type)
{
	return peer_read(peer) && ((peer->frame.channel == DISCOVERY && peer->frame.type == type &&
				    !npamp_disc_read(type, peer_payload(peer), &heard, NULL)) ||
				   complain("frame %#x, not a good %#x", peer->frame.type, type));
}

/* @want has "NAME=EFFECT " for each tool, "#ID " for each protocol, and "- " for each loss. */
static bool hears(u16 type, const char *corr, const char *want)
{
	struct npamp_disc_record record;
	char text[512] = "", *at = text;
	struct npamp_span items;

	if (!reads(type))
		return false;
	items = heard.records.items;
	for (u32 i = 0; i < heard.records.count; i++) {
		if (npamp_disc_take_record(&items, &record))
			return complain("a bad record");
		if (record.kind == NPAMP_DISC_PROTOCOL)
			at += sprintf(at, "#%x ", record.protocol);
		else
			at += sprintf(at, "%.*s=%d ", record.name.len, record.name.data,
				      record.effect);
	}
	for (u32 i = 0; i < heard.withdrawn.count; i++)
		at = stpcpy(at, "- ");
	return (npamp_span_equal(heard.corr, (struct npamp_span){ (u8 *)corr, strlen(corr) }) &&
		heard.complete == (type == NPAMP_DISC_RESULT) && !strcmp(text, want)) ||
	       complain("heard '%s', not '%s'", text, want);
}

static bool asks_for_next_page(const char *filter)
{
	char hex[128], *at = hex + sprintf(hex, "a4 00190100 01<q> %s 0648", filter);

	for (u32 i = 0; i < heard.cursor.len; i++)
		at += sprintf(at, "%02x", heard.cursor.data[i]);
	return peer_send_hex(peer, DISCOVERY, NPAMP_DISC_QUERY, hex);
}

/* With room for the head alone, this returns its flags. */
static long ask(int fd)
{
	struct npamp_catalog_head head = { .protocol = "lmos" };
	socklen_t size = sizeof(head);

	return getsockopt(fd, SOL_NPAMP, NPAMP_CATALOG, &head, &size) ?: (long)head.flags;
}

/* The application asks, and the peer has the subscription. */
static bool is_asked(struct sleeper *asker)
{
	sleeper_start(asker, ask, line.app);
	return peer_is_asked(peer);
}

TEST_F(either, query_gets_what_passes_every_filter)
{
	CONNECT();
	ASSERT_EQ(0, publish(line.app, "lmos", lamp));
	SETTLED();
	SENDS(QUERY("a3") "01<q> 03 8111");
	HEARS(NPAMP_DISC_RESULT, "q", "on=2 wipe=4 level=1 #11 ");
	SENDS(QUERY("a7") "01<r> 02 8103 03 8111 04'w' 05f5 186301");
	HEARS(NPAMP_DISC_RESULT, "r", "wipe=4 ");
	SENDS(QUERY("a4") "01<s> 03 811820 04'w'");
	HEARS(NPAMP_DISC_RESULT, "s", "#20 ");
	SENDS(QUERY("a3") "01<t> 02 820204");
	ASSERT_TRUE(peer_gets_hex(peer, DISCOVERY, NPAMP_DISC_RESULT,
				  "a4 00190101 01<t> 0280 03f5"));

	SENDS(QUERY("a4") "01<u> 02 8103 04'l'");
	ASSERT_TRUE(peer_gets_hex(peer, DISCOVERY, NPAMP_DISC_RESULT,
				  "a4 00190101 01<u> 0281" LEVEL_RECORD "03f5"));
	ASSERT_TRUE(link_works(&line));
}

TEST_F(host, answer_has_only_what_the_peer_may_use)
{
	CONNECT();
	ASSERT_EQ(0, publish(line.app, "lmos", lamp));
	ASSERT_EQ(0, rule_add(RULE(.peer = "good", .protocol = "http")));
	ASSERT_EQ(0, rule_add(RULE(.peer = "other", .protocol = "stream")));
	ASSERT_EQ(0, rule_add(RULE(.peer = "good", .protocol = "lmos", .ceiling = IDEMPOTENT,
				   .trust = true)));
	SENDS(QUERY("a2") "01<q>");
	HEARS(NPAMP_DISC_RESULT, "q", peers_generation->id_size == 1 ?
	      "#20 #22 #10 on=2 level=1 #11 " : "#20 #22 #6 on=2 level=1 #11 ");

	/* A record is no permission. */
	PEER_SENDS(REQUEST, .protocol = LMOS, .id = "i", .method = "invokeAction",
		   .label = DESTRUCTIVE, .data = "{}");
	PEER_GETS(ERROR, .protocol = LMOS, .id = "i", .error = NPAMP_E_SAFETY_POLICY);
}

TEST_F(either, pages_follow_their_cursors_across_a_ratchet)
{
	unsigned int records = 0, pages = 0;

	CONNECT();
	peer->ratchets = true;
	change_limit("rekey_frames", 16);
	ASSERT_EQ(0, publish_many(line.app, "lmos", MANY, READ_ONLY));
	SENDS(QUERY("a3") "01<q> 02 8103");
	for (;;) {
		ASSERT_TRUE(reads(NPAMP_DISC_RESULT));
		records += heard.records.count;
		if (heard.complete)
			break;
		ASSERT_TRUE(asks_for_next_page("02 8103"));
		if (++pages == 20)
			ASSERT_TRUE(peer_step(peer, 0) && peer_ask_rekem(peer, 0));
	}
	EXPECT_EQ(MANY, records);
	EXPECT_GT(peer->updates, 0);
	while (!peer->rx_root.steps)
		ASSERT_TRUE(peer_settles(peer));
	SENDS(QUERY("a3") "01<q> 02 80");
	HEARS(NPAMP_DISC_RESULT, "q", "");
}

TEST_F(either, subscription_follows_catalog_and_rules_until_it_ends)
{
	struct npamp_disc_record before, after;
	u8 id[NPAMP_DISC_MAX_ID];

	CONNECT();
	ASSERT_EQ(0, publish(line.app, "lmos", lamp));
	SENDS(SUBSCRIBE("a3") "01<s> 02 8103");
	HEARS(NPAMP_DISC_RESULT, "s", "on=2 wipe=4 level=1 ");
	ASSERT_EQ(0, npamp_disc_take_record(&heard.records.items, &before));
	before.id.data = memcpy(id, before.id.data, before.id.len);

	ASSERT_EQ(0, publish(line.app, "lmos", TARGETS({ "on", READ_ONLY }, { "new", IDEMPOTENT },
						       { "wipe", DESTRUCTIVE })));
	HEARS(NPAMP_DISC_UPDATE, "s", "- ");
	HEARS(NPAMP_DISC_UPDATE, "s", "on=1 new=2 ");
	ASSERT_EQ(0, npamp_disc_take_record(&heard.records.items, &after));
	EXPECT_TRUE(npamp_span_equal(before.id, after.id) && after.revision > before.revision);

	ASSERT_EQ(0, rule_add(RULE(.peer = "good", .ceiling = READ_ONLY, .trust = true)));
	HEARS(NPAMP_DISC_UPDATE, "s", "- - ");
	ASSERT_EQ(0, rule_del(1));
	HEARS(NPAMP_DISC_UPDATE, "s", "new=2 wipe=4 ");

	SENDS(UNSUBSCRIBE "01<s>");
	SENDS(UNSUBSCRIBE "01<s>");
	SETTLED();
	ASSERT_EQ(0, publish(line.app, "lmos", lamp));
	SENDS(QUERY("a3") "01<s> 02 80");
	HEARS(NPAMP_DISC_RESULT, "s", "");
	SETTLED();
}

TEST_F(host, update_is_whole_before_the_next_message)
{
	unsigned int added = 0;

	CONNECT();
	SENDS(SUBSCRIBE("a3") "01<s> 02 8103");
	HEARS(NPAMP_DISC_RESULT, "s", "");
	ASSERT_EQ(0, publish_many(line.app, "lmos", MANY, READ_ONLY));
	APP_SENDS(NOTIFY, .data = "changed");
	for (; added < MANY; added += heard.records.count)
		ASSERT_TRUE(reads(NPAMP_DISC_UPDATE));
	PEER_GETS(NOTIFY, .data = "changed");
}

TEST_F(either, each_bad_request_gets_its_error)
{
	CONNECT();
	SENDS(QUERY("a3") "01<q> 02 03");
	REFUSED("01");
	SENDS(QUERY("a3") "01<q> 20 00");
	REFUSED("01");
	SENDS(QUERY("a3") "01<q> 02 811803");
	REFUSED("01");
	SENDS(NPAMP_DISC_QUERY, "a2 00190104 01<q>");
	REFUSED("02");
	SENDS(QUERY("a3") "01<q> 03 91 0101010101010101 0101010101010101 01");
	REFUSED("04");
	SENDS(QUERY("a3") "01<q> 06<unknown>");
	REFUSED("05");

	/* A cursor lasts neither beyond its filter nor beyond a change. */
	ASSERT_EQ(0, publish_many(line.app, "lmos", 500, READ_ONLY));
	for (int changed = 0; changed < 2; changed++) {
		SENDS(QUERY("a3") "01<q> 02 8103");
		ASSERT_TRUE(reads(NPAMP_DISC_RESULT) && !heard.complete);
		if (changed)
			ASSERT_EQ(0, publish(line.app, "lmos", lamp));
		ASSERT_TRUE(asks_for_next_page(changed ? "02 8103" : "02 8101"));
		REFUSED("05");
	}

	for (char hex[64], corr[2] = "1"; *corr <= '4'; ++*corr) {
		sprintf(hex, "a3 00190104 01<%s> 0280", corr);
		SENDS(NPAMP_DISC_SUBSCRIBE, hex);
		HEARS(NPAMP_DISC_RESULT, corr, "");
	}
	SENDS(SUBSCRIBE("a2") "01<q>");
	REFUSED("06");

	/* None of these can be answered. */
	SENDS(QUERY("a2") "01<1>");
	SENDS(QUERY("a1"));
	SENDS(NPAMP_DISC_ANNOUNCE, "a2 00190103 0280");
	SENDS(SNAPSHOT "80 03f5");
	SENDS(0x0177, "");
	SETTLED();
	ASSERT_TRUE(link_works(&line));

	ASSERT_EQ(0, shutdown(line.app, SHUT_RD));
	SENDS(QUERY("a2") "01<q>");
	REFUSED("07");
}

TEST_F(either, records_are_replaced_by_revision_and_withdrawn)
{
	struct sleeper asker;

	CONNECT();
	ASSERT_TRUE(is_asked(&asker));
	SENDS(NPAMP_DISC_RESULT, "a4 00190101 01<other> 02 81" STRAY_TOOL "03f5");
	SENDS(NPAMP_DISC_RESULT, "a5 00190101 01<catalog> 02 81" TOOL_A("05", "00") "03f4 04<c>");
	SENDS(SNAPSHOT "82" TOOL_B_WITHOUT_EFFECT AGENT_RECORD "03f5");
	sleeper_result(&asker);
	SETTLED();
	ASSERT_TRUE(discovers(line.app, "lmos", TARGETS({ "a", READ_ONLY }, { "b", DESTRUCTIVE })));
	ASSERT_EQ(0, discover(line.app, "opaque")->head.flags);

	SENDS(UPDATE "02 82" TOOL_A("05", "03") TOOL_B("02", "01"));
	SETTLED();
	ASSERT_TRUE(discovers(line.app, "lmos", TARGETS({ "a", READ_ONLY }, { "b", IDEMPOTENT })));
	SENDS(UPDATE "03 81<1>");
	SETTLED();
	ASSERT_TRUE(discovers(line.app, "lmos", TARGETS({ "b", IDEMPOTENT })));

	/* The next association starts with nothing. */
	link_close(&line);
	line = (struct link){ .host_dials = line.host_dials };
	CONNECT();
	ASSERT_TRUE(is_asked(&asker));
	SENDS(NPAMP_DISC_ERROR, "a3 00190102 01<catalog> 0207");
	EXPECT_EQ(0, sleeper_result(&asker));
}

TEST_F(host, unknown_kind_of_record_ends_the_subscription)
{
	struct sleeper asker;

	CONNECT();
	ASSERT_TRUE(is_asked(&asker));
	SENDS(SNAPSHOT "82" TOOL_A("01", "00") "a4 00<b> 0109 0201 04a0 03f5");
	ASSERT_TRUE(reads(NPAMP_DISC_UNSUBSCRIBE) && reads(NPAMP_DISC_ERROR));
	EXPECT_EQ(NPAMP_DISC_UNKNOWN_RECORD_KIND, heard.code);
	EXPECT_EQ(0, sleeper_result(&asker));
	ASSERT_TRUE(link_works(&line));
}

TEST_F(host, silent_peer_is_asked_once_and_may_answer_late)
{
	CONNECT();
	ASSERT_TRUE(link_works(&line));
	SETTLED();
	/* If each of these waited, the test would time out. */
	for (int i = 0; i < 1000; i++)
		ASSERT_EQ(0, ask(line.app));
	ASSERT_TRUE(peer_is_asked(peer));
	SETTLED();
	SENDS(SNAPSHOT "81" TOOL_A("01", "00") "03f5");
	SETTLED();
	ASSERT_TRUE(discovers(line.app, "lmos", TARGETS({ "a", READ_ONLY })));
}

static bool is_told_to_poll(void)
{
	return ask(line.app) == -1 && errno == EAGAIN && !becomes(line.app, POLLOUT, 0);
}

TEST_F(newest, non_blocking_socket_polls_for_the_answer)
{
	CONNECT();
	ASSERT_EQ(0, fcntl(line.app, F_SETFL, O_NONBLOCK));
	ASSERT_TRUE(is_told_to_poll() && peer_is_asked(peer));
	SENDS(SNAPSHOT "81" TOOL_A("01", "00") "03f5");
	ASSERT_TRUE(becomes(line.app, POLLOUT, PATIENCE_MS));
	SETTLED();
	EXPECT_TRUE(discovers(line.app, "lmos", TARGETS({ "a", READ_ONLY })));
}

TEST_F(newest, polling_ends_when_the_peer_is_silent_or_goes)
{
	for (int goes = 0; goes < 2; goes++) {
		CONNECT();
		ASSERT_EQ(0, fcntl(line.app, F_SETFL, O_NONBLOCK));
		ASSERT_TRUE(is_told_to_poll());
		if (goes)
			shutdown(peer->fd, SHUT_RDWR);
		ASSERT_TRUE(becomes(line.app, POLLOUT, PATIENCE_MS));
		EXPECT_EQ(0, ask(line.app));
		link_close(&line);
	}
}

TEST_F(newest, endless_answer_is_cut_off)
{
	static u8 items[1000 * 32], text[sizeof(items) + 2 * NPAMP_DISC_MAX_ENVELOPE];
	struct npamp_disc page = {
		.type = NPAMP_DISC_RESULT, .corr = NPAMP_SPAN("catalog"), .cursor = NPAMP_SPAN("c"),
		.records = { .items.data = items, .count = 1000 },
	};
	struct sleeper asker;
	u32 number = 0;
	struct npamp_disc_record record = {
		.id = { (u8 *)&number, sizeof(number) }, .kind = NPAMP_DISC_TOOL, .protocol = LMOS,
		.target_kind = NPAMP_TARGET_ACTION, .effect = READ_ONLY, .name = NPAMP_SPAN("t"),
	};

	CONNECT();
	ASSERT_TRUE(is_asked(&asker));
	while (number < NPAMP_MAX_TARGETS + 2000) {
		u8 *at = items;

		for (u32 i = 0; i < page.records.count; i++, number++)
			at = npamp_disc_write_record(at, &record);
		page.records.items.len = at - items;
		ASSERT_TRUE(peer_send_frame(peer, DISCOVERY, page.type, text,
					    npamp_disc_write(text, &page) - text));
	}
	ASSERT_TRUE(reads(NPAMP_DISC_UNSUBSCRIBE));
	EXPECT_EQ(0, sleeper_result(&asker));
	ASSERT_TRUE(link_works(&line));
	STILL_SERVES();
}

TEST_F(newest, flood_of_queries_is_refused)
{
	unsigned int refused = 0;
	char hex[64];

	CONNECT();
	ASSERT_EQ(0, publish_many(line.app, "lmos", MANY, READ_ONLY));
	peer->holding = true;
	for (int i = 0; i < 2000; i++) {
		sprintf(hex, "a3 00190100 01<%d> 04'none'", i);
		SENDS(NPAMP_DISC_QUERY, hex);
	}
	peer->holding = false;
	ASSERT_TRUE(peer_flush(peer, 0));
	STILL_SERVES();
	for (int i = 0; i < 2000; i++) {
		ASSERT_TRUE(peer_read(peer));
		refused += peer->frame.type == NPAMP_DISC_ERROR;
	}
	EXPECT_GE(refused, 1800);
	EXPECT_LT(refused, 2000);
	ASSERT_TRUE(link_works(&line));
}

/* Both ends are the module's. */
FIXTURE(pair) {};
FIXTURE_VARIANT(pair) { const struct transport *transport; };
FIXTURE_VARIANT_ADD(pair, v2) { &tcp2_transport };
FIXTURE_VARIANT_ADD(pair, v3) { &tcp3_transport };

FIXTURE_SETUP(pair)
{
	ASSERT_TRUE(enter_namespace(variant->transport));
}

FIXTURE_TEARDOWN(pair)
{
	EXPECT_TRUE(end_test(_metadata->exit_code));
}

static bool has_many(int fd, u32 count, int effect)
{
	const struct catalog *catalog = discover(fd, "lmos");
	const struct npamp_target *target = (const void *)catalog->targets;

	if (catalog->head.count != count)
		return false;
	for (; count && target->effect == effect; count--)
		target = (const void *)(target->name + target->name_len);
	return !count;
}

TEST_F(pair, large_catalog_arrives_whole_across_a_ratchet_and_a_change)
{
	int port, listener = app_listen("127.0.0.1", &port);
	struct dialing dialing;

	ASSERT_EQ(0, publish_many(listener, "lmos", MANY, READ_ONLY));
	app_dial(&dialing, "127.0.0.1", port);
	ASSERT_TRUE(app_connected(&dialing));
	ASSERT_TRUE(eventually(has_many(dialing.fd, MANY, READ_ONLY)));

	ASSERT_TRUE(shell("npampctl rekey --peer self >/dev/null"));
	ASSERT_EQ(0, publish_many(listener, "lmos", 2 * MANY, DESTRUCTIVE));
	ASSERT_EQ(0, publish_many(listener, "lmos", MANY + 1, IDEMPOTENT));
	ASSERT_TRUE(eventually(has_many(dialing.fd, MANY + 1, IDEMPOTENT)));
	ASSERT_TRUE(eventually(counter(NPAMP_A_STATS_REKEMS) >= 2));

	/* A catalog of which nothing may be used is not the same as none. */
	ASSERT_EQ(0, publish_many(listener, "lmos", 0, READ_ONLY));
	ASSERT_TRUE(eventually(has_many(dialing.fd, 0, 0)));
	EXPECT_EQ(NPAMP_CATALOG_PRESENT, ask(dialing.fd));
	catalog_begin("lmos")->head.flags = 0;
	ASSERT_EQ(0, catalog_set(listener));
	ASSERT_TRUE(eventually(!ask(dialing.fd)));
}

TEST_HARNESS_MAIN
