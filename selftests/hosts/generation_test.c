// SPDX-License-Identifier: GPL-2.0
/* Choosing a generation, and what n-pamp/3 does differently. */
#include "lib/fixture.h"

#define RAW(type, hex)		ASSERT_TRUE(peer_send_hex(peer, BRIDGE, type, hex))
#define RAW_BACK(type, hex)	ASSERT_TRUE(peer_gets_hex(peer, BRIDGE, type, hex))
#define MEDIA(type)		.content = NPAMP_CONTENT_MEDIA, .media = type
#define MIB			(1024 * 1024)

static int generation_used(const struct link *link)
{
	return link->peer.session.handshake.generation->number;
}

TEST_F(either, newest_is_preferred_and_a_pin_holds)
{
	struct link both = { .host_dials = line.host_dials, .peer.tls = tls_context_new() };
	int pinned = peers_generation->number;

	ASSERT_TRUE(link_open(&both));
	EXPECT_EQ(3, generation_used(&both));
	link_close(&both);

	ASSERT_TRUE(shell("npampctl peer add good --generation %d", pinned));
	ASSERT_TRUE(link_open(&both) && link_works(&both));
	EXPECT_EQ(pinned, generation_used(&both));
	EXPECT_TRUE(shell("npampctl sockets --json | grep -q '%s%d,\"key_epoch\":\"0.0/0.0\"'",
			  "\"peer\":\"good\",\"generation\":", pinned));
	EXPECT_TRUE(shell("npampctl peer show --json | grep -q '\"generation\":\"%d\"'", pinned));
}

TEST_F(host, peer_in_the_wrong_generation_is_refused)
{
	ASSERT_TRUE(shell("npampctl peer add good --generation %d", 5 - peers_generation->number));
	ASSERT_TRUE(link_begin(&line));
	peer_shake(peer);
	EXPECT_TRUE(logged("pins another generation"));
	EXPECT_EQ(1, refusal_count(NPAMP_R_GENERATION));
	EXPECT_EQ(0, poll_events(line.listener));

	ASSERT_TRUE(shell("npampctl peer add good --generation any"));
	STILL_SERVES();
}

TEST_F(newest, one_listener_serves_both)
{
	struct link links[2] = {};
	int port, listener = app_listen("127.0.0.1", &port);

	for (int i = 0; i < 2; i++) {
		peers_generation = npamp_generation(2 + i);
		links[i].listener = listener;
		ASSERT_TRUE(peer_dial(&links[i].peer, "127.0.0.1", port));
		ASSERT_TRUE(peer_shake(&links[i].peer) && link_finish(&links[i]));
		EXPECT_EQ(2 + i, generation_used(&links[i]));
	}
	EXPECT_TRUE(link_works(&links[0]) && link_works(&links[1]) && link_works(&links[0]));
}

TEST_F(newest, nlip_is_6_on_the_wire_and_nowhere_else)
{
	peer->literal = true;
	CONNECT();
	APP_SENDS(REQUEST, .cookie = 1, .protocol = NLIP, .id = "i", .label = NON_IDEMPOTENT);
	RAW_BACK(0x0100, "0010 0008 0006 01 01 00 0169 00  0013 0002 0200");
	RAW(0x0101, "0010 0008 0006 02 01 00 0169 00 7b7d");
	APP_GETS(RESPONSE, .cookie = 1, .protocol = NLIP, .data = "{}");

	RAW(0x0100, "0010 0008 0010 01 01 00 016a 00");
	RAW_BACK(0x0102, "0010 0008 0010 04 02 00 016a 00  0200");
	RAW(0x0100, "0010 0008 0006 01 01 00 016b 00  0013 0002 0200");
	APP_GETS(REQUEST, .protocol = NLIP, .id = "k");
	ASSERT_EQ(0, agreement_del("nlip"));
	RAW_BACK(0x0102, "0010 0008 0006 04 02 00 016b 00  0400");
}

TEST_F(host, ids_that_only_the_newest_has)
{
	const struct msg *wide = MSG(NOTIFY, .protocol = 0x1234, .label = READ_ONLY);
	const struct msg *assigned = MSG(NOTIFY, .protocol = 10, .label = READ_ONLY);

	peer->literal = true;
	ASSERT_TRUE(shell("npampctl agreement add wide --id 0x1234 --class opaque --peer good"));
	ASSERT_EQ(0, agreement_add("x402", 10, NPAMP_CLASS_OPAQUE));
	CONNECT();
	ASSERT_EQ(0, add_protocol(line.app, "wide", 0) ?: add_protocol(line.app, "x402", 0));
	if (generation_used(&line) == 2) {
		EXPECT_TRUE(refused(line.app, NPAMP_R_PEER_EXCLUDED, wide));
		EXPECT_TRUE(refused(line.app, NPAMP_R_PEER_EXCLUDED, assigned));
		return;
	}
	ASSERT_TRUE(app_sends(line.app, wide) && app_sends(line.app, assigned));
	RAW_BACK(0x0103, "0010 0007 1234 03 01 00 00 00  0013 0002 0000");
	RAW_BACK(0x0103, "0010 0007 000a 03 01 00 00 00  0013 0002 0000");
	RAW(0x0103, "0010 0007 1234 03 01 00 00 00 31");
	APP_GETS(NOTIFY, .protocol = 0x1234, .data = "1");
}

TEST_F(host, media_types)
{
	static const char *const malformed[] = {
		"0010 0007 20 01 04 00 0169 00",			/* none */
		"0010 0007 20 01 04 00 0169 00 0012 0000",		/* empty */
		"0010 0007 20 01 04 00 0169 00 0012 0003 612062",	/* no slash */
		"0010 0007 20 01 04 00 0169 00 0012 0004 612f6200",	/* NUL */
		"0010 0007 22 01 04 00 0169 00 0012 0003 612f62",	/* not opaque */
	};
	const struct msg *note = MSG(NOTIFY, MEDIA("a/b"), .label = READ_ONLY, .data = "1");

	CONNECT();
	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++) {
		RAW(0x0100, malformed[i]);
		PEER_GETS(ERROR, .id = "i", .error = NPAMP_E_ENVELOPE_MALFORMED);
	}
	if (generation_used(&line) == 2) {
		EXPECT_TRUE(refused(line.app, NPAMP_R_CONTENT_TYPE, note));
		return;
	}
	ASSERT_TRUE(app_sends(line.app, note));
	RAW_BACK(0x0103, "0010 0006 20 03 04 00 00 00  0013 0002 0000  0012 0003 612f62  31");

	RAW(0x0103, "0010 0007 20 03 04 00 00 016d  0013 0003 000173  0012 0003 612f62  0012");
	RAW(0x0103, "0010 0007 20 03 04 00 00 016d  0012 0003 612f62  0013 0003 000173  0012");
	for (int i = 0; i < 2; i++)
		APP_GETS(NOTIFY, MEDIA("a/b"), .method = "m", .scope = "s", .cbor = "0012");
}

TEST_F(host, close_is_acknowledged_last)
{
	CONNECT();
	peer->holding = true;
	PEER_SENDS(NOTIFY, .data = "in flight");
	ASSERT_TRUE(peer_send_hex(peer, CONTROL, NPAMP_FRAME_PING, ""));
	peer->holding = false;
	ASSERT_TRUE(peer_send_hex(peer, CONTROL, NPAMP_FRAME_CLOSE, ""));
	ASSERT_TRUE(peer_gets_hex(peer, CONTROL, NPAMP_FRAME_PONG, ""));
	ASSERT_TRUE(peer_gets_hex(peer, CONTROL, NPAMP_FRAME_CLOSE_ACK, ""));
	EXPECT_TRUE(peer_sees_end(peer));
	EXPECT_EQ(NPAMP_FRAME_CLOSE_ACK, peer->frame.type);
	APP_GETS(NOTIFY, .data = "in flight");
	EXPECT_TRUE(at_end(line.app));
}

TEST_F(host, our_close_may_be_acknowledged)
{
	CONNECT();
	ASSERT_EQ(0, shutdown(line.app, SHUT_WR));
	ASSERT_TRUE(peer_gets_hex(peer, CONTROL, NPAMP_FRAME_CLOSE, ""));
	PEER_SENDS(NOTIFY, .data = "in flight");
	ASSERT_TRUE(peer_send_hex(peer, CONTROL, NPAMP_FRAME_CLOSE_ACK, ""));
	shutdown(peer->fd, SHUT_WR);
	APP_GETS(NOTIFY, .data = "in flight");
	EXPECT_TRUE(at_end(line.app));
}

TEST_F_TIMEOUT(newest, fatal_frames_end_only_that_association, 300)
{
	static const struct fatal {
		u16 channel, type;
		const char *hex;
		int code;	/* of the host's ERROR */
	} rows[] = {
		{ CONTROL, 0x0100, "", 1 },
		{ CONTROL, 0x0777, "", 1 },
		{ BRIDGE, 0x0020, "", 1 },
		{ CONTROL, NPAMP_FRAME_CLOSE, "00", 1 },
		{ BRIDGE, NPAMP_FRAME_CLOSE, "", 1 },
		{ CONTROL, NPAMP_FRAME_CLOSE_ACK, "", 1 },
		{ BRIDGE, NPAMP_FRAME_KEY_UPDATE_ACK, "0017 0008 0000000000000001", 1 },
		{ BRIDGE, NPAMP_FRAME_KEY_UPDATE_ACK, "0017 0001 01", 9 },
		{ CONTROL, NPAMP_FRAME_KEY_UPDATE, "0017 0008 0000000000000002", 9 },
		{ CONTROL, NPAMP_FRAME_FLOW_UPDATE, "00100000", 1 },
		{ CONTROL, NPAMP_FRAME_ERROR, "", 1 },
		{ CONTROL, NPAMP_FRAME_ERROR, "a1 0103", 1 },
		{ CONTROL, NPAMP_FRAME_ERROR, "a2 0100 0240", 1 },
		{ CONTROL, NPAMP_FRAME_ERROR, "a2 011803 0240", 1 },
		{ CONTROL, NPAMP_FRAME_ERROR, "a2 0103 0260", 1 },
		{ CONTROL, NPAMP_FRAME_ERROR, "a2 0103 025bffffffffffffffff", 1 },
		{ CONTROL, NPAMP_FRAME_ERROR, "a2 0103 0240 00", 1 },
		{ CONTROL, NPAMP_FRAME_ERROR, "a2 0101 02<why>" },
		{ CONTROL, NPAMP_FRAME_ERROR, "a2 0118ff 0240" },
	};
	struct link bystander = {};
	char error[32];

	ASSERT_TRUE(link_open(&bystander));
	for (const struct fatal *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		CONNECT();
		ASSERT_TRUE(link_open_exchanges(&line));
		ASSERT_TRUE(peer_send_hex(peer, row->channel, row->type, row->hex));
		sprintf(error, "a2 01%02x 0240", row->code);
		EXPECT_TRUE((!row->code ||
			     peer_gets_hex(peer, CONTROL, NPAMP_FRAME_ERROR, error)) &&
			    peer_sees_end(peer) &&
			    link_exchanges_end(&line, row->code ? NPAMP_R_UNEXPECTED :
							      NPAMP_R_PEER_ABORTED))
			TH_LOG("row %td", row - rows);
		link_close(&line);
	}
	EXPECT_TRUE(link_works(&bystander));
}

TEST_F(newest, errors_that_are_not_fatal)
{
	CONNECT();
	ASSERT_TRUE(peer_send_hex(peer, CONTROL, NPAMP_FRAME_ERROR, "a2 0103 0240"));
	ASSERT_TRUE(peer_send_hex(peer, CONTROL, NPAMP_FRAME_ERROR, "a2 0104 02<channel>"));
	ASSERT_TRUE(link_works(&line));
}

TEST_F(host, urgent_flag_is_reserved_in_the_newest)
{
	CONNECT();
	ASSERT_TRUE(link_open_exchanges(&line));
	peer_seal(peer, CONTROL, NPAMP_FRAME_PING, "", 0);
	peer->frame.flags |= NPAMP_FRAME_URG;
	ASSERT_TRUE(peer_write(peer, peer->wire, peer_reseal(peer, "", 0)));
	if (generation_used(&line) == 2)
		EXPECT_TRUE(peer_gets_hex(peer, CONTROL, NPAMP_FRAME_PONG, ""));
	if (generation_used(&line) == 3)
		EXPECT_TRUE(link_exchanges_end(&line, NPAMP_R_FRAME));
}

static bool grant(u64 limit)
{
	u8 value[8];

	put_unaligned_be64(limit, value);
	return peer_send_frame(peer, CONTROL, NPAMP_FRAME_FLOW_UPDATE, value, sizeof(value));
}

static bool is_granted(u64 least)
{
	return peer_read(peer) && peer->frame.type == NPAMP_FRAME_FLOW_UPDATE &&
	       peer_payload(peer).len == 8 && get_unaligned_be64(peer_payload(peer).data) >= least;
}

/* Its frame counts @counted octets: an envelope, a label, the payload and the tag. */
static const struct msg *sized(struct msg *note, size_t counted)
{
	note->label = READ_ONLY;
	note->size = counted - 11 - 6 - NPAMP_FRAME_TAG;
	note->data = noise(note->size, 1);
	return note;
}

TEST_F(newest, no_flow_control_unless_the_peer_has_it)
{
	const struct msg *large = sized(MSG(NOTIFY), MIB + 1);

	CONNECT();
	ASSERT_TRUE(app_sends(line.app, large) && peer_gets(peer, large));
	SETTLED();

	ASSERT_TRUE(grant(2 * MIB) && is_granted(NPAMP_MAX_FRAME));
	ASSERT_TRUE(app_sends(line.app, large));
	SETTLED();
	ASSERT_TRUE(grant(2 * MIB + 1) && grant(0));
	SETTLED();
	ASSERT_TRUE(grant(2 * MIB + 2) && peer_gets(peer, large));
}

TEST_F(newest, configured_flow_control_loses_nothing_at_close)
{
	const struct msg *window = sized(MSG(NOTIFY), MIB), *over = sized(MSG(NOTIFY), 100);

	ASSERT_TRUE(shell("npampctl peer add good --flow-control on"));
	CONNECT();
	ASSERT_TRUE(is_granted(NPAMP_MAX_FRAME));
	ASSERT_TRUE(app_sends(line.app, window) && peer_gets(peer, window));
	ASSERT_TRUE(app_sends(line.app, over));
	close(line.app);
	ASSERT_TRUE(peer_settles(peer));
	ASSERT_TRUE(grant(MIB + 100) && peer_gets(peer, over));
	ASSERT_TRUE(peer_gets_hex(peer, CONTROL, NPAMP_FRAME_CLOSE, ""));
}

TEST_F(newest, credit_stays_a_largest_frame_ahead)
{
	u64 sent = 0;

	CONNECT();
	ASSERT_TRUE(grant(MIB) && is_granted(NPAMP_MAX_FRAME));
	for (peer_seal(peer, 1, 0x0100, noise(MIB, 1), MIB); sent <= NPAMP_MAX_FRAME;
	     sent += peer->frame.len)
		ASSERT_TRUE(peer_write(peer, peer->wire, NPAMP_FRAME_HEADER + peer->frame.len));
	EXPECT_TRUE(is_granted(sent + NPAMP_MAX_FRAME));
}

TEST_HARNESS_MAIN
