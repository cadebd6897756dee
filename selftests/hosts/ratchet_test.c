// SPDX-License-Identifier: GPL-2.0
/* The master ratchet, started from each side. */
#include "lib/fixture.h"

#define STEP_MARKER	"0019 0008 0000000000000001"

static bool reads(u16 type)
{
	return peer_read(peer) && (peer->frame.type == type ||
				   complain("frame %#x, not %#x", peer->frame.type, type));
}

static bool follows(u16 type)
{
	return reads(type) && peer_follow_ratchet(peer);
}

static bool new_keys(void)
{
	return shell("test \"$(npampctl rekey --peer good)\" = 're-keying 1 association'");
}

static bool key_epoch_is(const char *epoch)
{
	return shell("npampctl sockets | grep -qw '%s'", epoch);
}

/* A numbered message each way, of which the host's is read last. */
static bool traffic_passes(void)
{
	static unsigned int number;
	char text[16];

	sprintf(text, "%u", ++number);
	return peer_send(peer, MSG(NOTIFY, .data = text)) &&
	       app_sends(line.app, MSG(NOTIFY, .data = text)) &&
	       app_gets(line.app, MSG(NOTIFY, .data = text)) &&
	       peer_gets(peer, MSG(NOTIFY, .data = text));
}

static bool traffic_passes_until(u64 sent_steps, u64 received_steps)
{
	double end = seconds_now() + PATIENCE_MS / 1000;

	peer->ratchets = true;
	while (peer->tx_root.steps < sent_steps || peer->rx_root.steps < received_steps)
		if (!traffic_passes() || seconds_now() > end)
			return false;
	return traffic_passes();
}

TEST_F(either, peer_starts_both_tiers_under_traffic)
{
	CONNECT();
	for (int round = 1; round <= 3; round++) {
		ASSERT_TRUE(peer_update_key(peer, BRIDGE) && reads(NPAMP_FRAME_KEY_UPDATE_ACK));
		/* In one TLS record with frames under the old root and the new. */
		peer->holding = true;
		PEER_SENDS(NOTIFY, .data = "old");
		ASSERT_TRUE(peer_step(peer, 0) && peer_ask_rekem(peer, 0));
		peer->holding = false;
		PEER_SENDS(NOTIFY, .data = "new");
		APP_GETS(NOTIFY, .data = "old");
		APP_GETS(NOTIFY, .data = "new");
		ASSERT_TRUE(traffic_passes_until(round, round));
	}
	EXPECT_TRUE(key_epoch_is("3.0/3.0"));
	EXPECT_EQ(3, counter(NPAMP_A_STATS_RATCHET_STEPS));
	EXPECT_EQ(3, counter(NPAMP_A_STATS_REKEMS));
}

TEST_F(either, operator_starts_both_tiers_under_traffic)
{
	CONNECT();
	for (int round = 1; round <= 2; round++)
		ASSERT_TRUE(new_keys() && traffic_passes_until(round, round));
	EXPECT_TRUE(key_epoch_is("2.0/2.0"));
	EXPECT_TRUE(shell("! npampctl rekey --peer other 2>/dev/null"));
}

TEST_F(host, long_association_rekeys_by_itself)
{
	EXPECT_EQ(3600, change_limit("rekey_seconds", 1));
	CONNECT();
	EXPECT_TRUE(traffic_passes_until(2, 2));
}

TEST_F(host, our_rekem_crosses_a_step)
{
	CONNECT();
	ASSERT_TRUE(new_keys() && follows(NPAMP_FRAME_RATCHET) && reads(NPAMP_FRAME_REKEM));
	ASSERT_TRUE(peer_step(peer, 0));
	EXPECT_TRUE(traffic_passes_until(2, 1));
}

TEST_F(host, their_rekem_crosses_a_step)
{
	CONNECT();
	ASSERT_TRUE(new_keys() && becomes(peer->fd, POLLIN, PATIENCE_MS));
	ASSERT_TRUE(peer_ask_rekem(peer, 0) && follows(NPAMP_FRAME_RATCHET));
	ASSERT_TRUE(peer_ask_rekem(peer, 0));
	EXPECT_TRUE(traffic_passes_until(1, 2));
}

TEST_F(host, another_daemon_finishes_the_exchanges)
{
	CONNECT();
	ASSERT_TRUE(new_keys() && follows(NPAMP_FRAME_RATCHET) && reads(NPAMP_FRAME_REKEM));
	daemon_stop(SIGKILL);
	ASSERT_TRUE(peer_follow_ratchet(peer) && peer_ask_rekem(peer, 0));
	PEER_SENDS(NOTIFY, .data = "waits for the secret");
	APP_SENDS(NOTIFY, .data = "does not wait");
	PEER_GETS(NOTIFY, .data = "does not wait");
	EXPECT_FALSE(becomes(line.app, POLLIN, 200));
	ASSERT_TRUE(daemon_start());
	APP_GETS(NOTIFY, .data = "waits for the secret");
	EXPECT_TRUE(traffic_passes_until(1, 2));
}

TEST_F(newest, dead_connection_does_not_wait_for_a_daemon)
{
	CONNECT();
	ASSERT_TRUE(link_open_exchanges(&line) && new_keys() && reads(NPAMP_FRAME_REKEM));
	change_limit("handshake_seconds", 1);
	daemon_stop(SIGKILL);
	ASSERT_TRUE(peer_follow_ratchet(peer));
	peer_close(peer);
	EXPECT_TRUE(link_exchanges_end(&line, NPAMP_R_NO_DAEMON));
}

/* The host's REKEM asks about the other direction, so it does not wait. */
TEST_F(host, sending_root_advances_only_after_an_acknowledged_update)
{
	CONNECT();
	ASSERT_TRUE(traffic_passes() && new_keys() && reads(NPAMP_FRAME_REKEM));
	ASSERT_LE(1, peer->updates);
	/* The hold lapses, and messages go on under the old root. */
	ASSERT_TRUE(traffic_passes() && link_works(&line));
	ASSERT_EQ(2, peer->updates);

	/* These prove nothing of the messages since, so a third update follows. */
	ASSERT_TRUE(peer_ack_update(peer, BRIDGE, 1) && peer_ack_update(peer, BRIDGE, 2));
	EXPECT_TRUE(traffic_passes_until(0, 1));
	EXPECT_LE(3, peer->updates);
}

TEST_F(host, answer_to_a_rekem_waits_for_an_acknowledged_update)
{
	CONNECT();
	ASSERT_TRUE(traffic_passes() && peer_ask_rekem(peer, 0));
	while (peer->updates < 2)
		ASSERT_TRUE(peer_settles(peer));
	/* The first acknowledgment may have been lost before a ratchet of the peer's. */
	ASSERT_TRUE(peer_ack_update(peer, BRIDGE, 2));
	EXPECT_TRUE(follows(NPAMP_FRAME_REKEM_ACK) && traffic_passes());
}

TEST_F(newest, closing_does_not_wait_for_a_ratchet)
{
	CONNECT();
	ASSERT_TRUE(traffic_passes() && new_keys() && reads(NPAMP_FRAME_REKEM));
	APP_SENDS(NOTIFY, .data = "last");
	close(line.app);
	PEER_GETS(NOTIFY, .data = "last");
	EXPECT_TRUE(reads(NPAMP_FRAME_CLOSE));
}

TEST_F(host, traffic_goes_on_while_an_answer_awaits_a_daemon)
{
	CONNECT();
	daemon_stop(SIGKILL);
	ASSERT_TRUE(peer_ask_rekem(peer, 0));
	EXPECT_TRUE(traffic_passes() && link_works(&line));
}

static bool step_skips(void)
{
	return peer_step(peer, 1);
}

static bool step_repeats(void)
{
	return peer_step(peer, -1);
}

static bool step_is_cut(void)
{
	return peer_send_hex(peer, CONTROL, NPAMP_FRAME_RATCHET, "0019 0007 00000000000001");
}

static bool ack_unasked(void)
{
	return peer_send_hex(peer, CONTROL, NPAMP_FRAME_RATCHET_ACK, STEP_MARKER);
}

static bool rekem_skips(void)
{
	return peer_ask_rekem(peer, 1);
}

static bool rekem_repeats(void)
{
	return peer_ask_rekem(peer, -1);
}

static bool rekem_has_no_share(void)
{
	return peer_send_hex(peer, CONTROL, NPAMP_FRAME_REKEM, "0007 0000" STEP_MARKER);
}

static bool send_zeros(u16 type, u8 tlv, size_t len)
{
	u8 payload[2048] = { 0, tlv, len >> 8, len };

	len += 4 + cbor_build(payload + 4 + len, STEP_MARKER);
	return peer_send_frame(peer, CONTROL, type, payload, len);
}

/* X25519 refuses a point of small order. */
static bool rekem_has_a_bad_share(void)
{
	return send_zeros(NPAMP_FRAME_REKEM, 7, KEM_SHARE_SIZE);
}

static bool rekem_ack_unasked(void)
{
	return send_zeros(NPAMP_FRAME_REKEM_ACK, 8, KEM_CIPHERTEXT_SIZE);
}

static bool rekem_ack_has_a_bad_ciphertext(void)
{
	return shell("npampctl rekey --peer good >/dev/null") && reads(NPAMP_FRAME_REKEM) &&
	       rekem_ack_unasked();
}

static bool two_rekems_at_once(void)
{
	peer->holding = true;
	peer_ask_rekem(peer, 0);
	peer->holding = false;
	return peer_ask_rekem(peer, 0);
}

static bool flood(void)
{
	peer->holding = true;
	for (int i = 0; i < 100; i++)
		peer_step(peer, 0);
	peer->holding = false;
	return peer_ask_rekem(peer, 0);
}

#define FAULT(act, reason)	{ #act, act, NPAMP_R_##reason }

TEST_F_TIMEOUT(host, faults_end_only_that_association, 300)
{
	static const struct fault {
		const char *name;
		bool (*act)(void);
		int reason;
	} faults[] = {
		FAULT(step_skips, UNEXPECTED),
		FAULT(step_repeats, UNEXPECTED),
		FAULT(step_is_cut, UNEXPECTED),
		FAULT(ack_unasked, UNEXPECTED),
		FAULT(rekem_skips, UNEXPECTED),
		FAULT(rekem_repeats, UNEXPECTED),
		FAULT(rekem_has_no_share, UNEXPECTED),
		FAULT(rekem_has_a_bad_share, UNEXPECTED),
		FAULT(rekem_ack_unasked, UNEXPECTED),
		FAULT(rekem_ack_has_a_bad_ciphertext, UNEXPECTED),
		FAULT(two_rekems_at_once, UNEXPECTED),
		FAULT(flood, REKEY_FLOOD),
	};
	struct link bystander = { .peer.who = OTHER };

	ASSERT_TRUE(link_open(&bystander));
	for (const struct fault *f = faults; f < faults + ARRAY_SIZE(faults); f++) {
		CONNECT();
		ASSERT_TRUE(link_open_exchanges(&line));
		EXPECT_TRUE(f->act() && link_exchanges_end(&line, f->reason) &&
			    becomes(peer->fd, POLLRDHUP, PATIENCE_MS))
			TH_LOG("fault: %s", f->name);
		link_close(&line);
	}
	EXPECT_TRUE(link_works(&bystander));
}

TEST_HARNESS_MAIN
