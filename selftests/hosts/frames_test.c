// SPDX-License-Identifier: GPL-2.0
/* Frames, keys and the connection's end, as the other host sees them. */
#include <linux/filter.h>
#include <netinet/in.h>
#include <sys/fsuid.h>

#include "kernel/lib/cgroup.h"
#include "lib/fixture.h"

#define NOTE		"0010 0006 20 03 01 00 00 00 31"

#define NUMBERED(n, len)	numbered(MSG(NOTIFY, .size = len), n)

static const struct msg *numbered(struct msg *msg, int number)
{
	msg->data = noise(msg->size, number);
	return msg;
}

static void send_sealed(size_t len)
{
	peer_write(peer, peer->wire, len);
}

static size_t seal_note(void)
{
	return peer_seal_msg(peer, MSG(NOTIFY, .data = "never delivered"));
}

static void flip(size_t at)
{
	size_t len = seal_note();

	peer->wire[at % len] ^= 1;
	send_sealed(len);
}

static void bad_magic(void)
{
	flip(0);
}

static void bad_crc(void)
{
	flip(NPAMP_FRAME_AAD);
}

static void reserved_set(void)
{
	flip(NPAMP_FRAME_HEADER - 1);
}

static void tampered_payload(void)
{
	flip(NPAMP_FRAME_HEADER + 12);
}

/* With a right CRC, so that only the tag can tell. */
static void tampered_type(void)
{
	size_t len = seal_note();

	peer->frame.type = 0x0100;
	npamp_frame_write(peer->wire, &peer->frame);
	send_sealed(len);
}

static void replayed(void)
{
	send_sealed(NPAMP_FRAME_HEADER + peer->frame.len);
}

static void skipped(void)
{
	seal_note();
	send_sealed(seal_note());
}

/* The peer's keys move on, and the frame that says so is lost. */
static void skipped_key_update(void)
{
	peer->tx[BRIDGE] = (struct flow){ .epoch = 1 };
	send_sealed(seal_note());
}

static void skipped_step(void)
{
	peer_step_silently(peer);
	send_sealed(seal_note());
}

static void with_flags(u8 flags)
{
	u8 payload[32];
	size_t len = cbor_build(payload, NOTE);

	seal_note();
	peer->frame.flags = flags;
	peer->frame.len = len + (flags & NPAMP_FRAME_ENC ? NPAMP_FRAME_TAG : 0);
	send_sealed(peer_reseal(peer, payload, len));
}

static void cleartext(void)
{
	with_flags(0);
}

static void compressed(void)
{
	with_flags(NPAMP_FRAME_ENC | NPAMP_FRAME_COMP);
}

static void fragment(void)
{
	with_flags(NPAMP_FRAME_ENC | NPAMP_FRAME_FRAG);
}

/* The header alone must be enough. */
static void announce(u32 len)
{
	seal_note();
	peer->frame.len = len;
	npamp_frame_write(peer->wire, &peer->frame);
	send_sealed(NPAMP_FRAME_HEADER + (len < NPAMP_FRAME_TAG ? len : 0));
}

static void oversized(void)
{
	announce(NPAMP_MAX_FRAME - NPAMP_FRAME_HEADER + 1);
}

static void endless(void)
{
	announce(UINT32_MAX);
}

static void shorter_than_a_tag(void)
{
	announce(NPAMP_FRAME_TAG - 1);
}

static void truncated(void)
{
	send_sealed(seal_note() - 1);
	shutdown(peer->fd, SHUT_WR);
}

static void truncated_header(void)
{
	seal_note();
	send_sealed(1);
	shutdown(peer->fd, SHUT_WR);
}

static void skipped_epoch(void)
{
	peer_send_hex(peer, BRIDGE, NPAMP_FRAME_KEY_UPDATE, "0017 0008 0000000000000002");
}

static void old_key_after_an_update(void)
{
	struct flow old = peer->tx[BRIDGE];

	peer_update_key(peer, BRIDGE);
	peer_read(peer);
	old.seq = 0;
	peer->tx[BRIDGE] = old;
	send_sealed(seal_note());
}

static void tampered_tls(void)
{
	char *held;

	peer->holding = true;
	send_sealed(seal_note());
	BIO_get_mem_data(SSL_get_wbio(peer->session.tls.ssl), &held);
	held[10] ^= 1;
	peer->holding = false;
	peer_flush(peer, 0);
}

static void reset(void)
{
	struct sockaddr nowhere = { AF_UNSPEC };

	connect(peer->fd, &nowhere, sizeof(nowhere));
}

static void fin(void)
{
	shutdown(peer->fd, SHUT_WR);
}

static void close_notify(void)
{
	SSL_shutdown(peer->session.tls.ssl);
	peer_flush(peer, 0);
}

static void close_frame(void)
{
	peer_send_hex(peer, CONTROL, NPAMP_FRAME_CLOSE, "");
}

#define ENDING(act, reason)	{ #act, act, NPAMP_R_##reason }
/* n-pamp/3 drops these. */
#define FORGERY(act)		{ #act, act, NPAMP_R_FRAME, true }

static const struct ending {
	const char *name;
	void (*act)(void);
	int reason;
	bool forged;
} endings[] = {
	ENDING(bad_magic, FRAME),
	ENDING(bad_crc, FRAME),
	ENDING(reserved_set, FRAME),
	FORGERY(tampered_payload),
	FORGERY(tampered_type),
	FORGERY(replayed),
	ENDING(skipped, FRAME),
	ENDING(skipped_key_update, FRAME),
	ENDING(skipped_step, FRAME),
	FORGERY(cleartext),
	ENDING(compressed, FRAME),
	ENDING(fragment, FRAME),
	ENDING(oversized, FRAME),
	ENDING(endless, FRAME),
	FORGERY(shorter_than_a_tag),
	ENDING(truncated, FRAME),
	ENDING(truncated_header, FRAME),
	ENDING(skipped_epoch, UNEXPECTED),
	FORGERY(old_key_after_an_update),
	ENDING(tampered_tls, LINK),
	ENDING(reset, LINK),
	ENDING(fin, LINK),
	ENDING(close_notify, PEER_CLOSED),
	ENDING(close_frame, PEER_CLOSED),
};

/* What came before is delivered, and nothing after. */
TEST_F_TIMEOUT(host, each_ending_gives_one_outcome_per_exchange, 300)
{
	struct link bystander = {};

	ASSERT_TRUE(link_open(&bystander));
	for (const struct ending *e = endings; e < endings + ARRAY_SIZE(endings); e++) {
		if (e->forged && peers_generation->drops_forgeries)
			continue;
		line.host_dials = !line.host_dials;
		CONNECT();
		ASSERT_TRUE(link_open_exchanges(&line));
		PEER_SENDS(NOTIFY, .data = "before");
		if (e->act == reset)
			ASSERT_TRUE(peer_settles(peer));
		e->act();
		EXPECT_TRUE(app_gets(line.app, MSG(NOTIFY, .data = "before")) &&
			    link_exchanges_end(&line, e->reason) &&
			    becomes(peer->fd, POLLRDHUP, PATIENCE_MS))
			TH_LOG("ending: %s", e->name);
		link_close(&line);
	}
	EXPECT_TRUE(link_works(&bystander));
}

TEST_F(newest, forgeries_are_dropped_and_counted)
{
	CONNECT();
	for (const struct ending *e = endings; e < endings + ARRAY_SIZE(endings); e++) {
		__s64 before = counter(NPAMP_A_STATS_FRAMES_DROPPED);
		struct flow genuine;

		if (!e->forged)
			continue;
		PEER_SENDS(NOTIFY, .data = "before");
		genuine = peer->tx[BRIDGE];
		e->act();
		if (e->act == old_key_after_an_update)
			genuine = (struct flow){ .epoch = genuine.epoch + 1 };
		peer->tx[BRIDGE] = genuine;
		PEER_SENDS(NOTIFY, .data = "after");
		EXPECT_TRUE(app_gets(line.app, MSG(NOTIFY, .data = "before")) &&
			    app_gets(line.app, MSG(NOTIFY, .data = "after")) &&
			    counter(NPAMP_A_STATS_FRAMES_DROPPED) == before + 1)
			TH_LOG("forgery: %s", e->name);
	}
}

TEST_F(host, frames_split_at_every_octet)
{
	size_t len = 2;

	CONNECT();
	for (size_t cut = 1; cut < len; cut++) {
		len = peer_seal_msg(peer, MSG(NOTIFY, .data = "in two records"));
		ASSERT_TRUE(peer_write(peer, peer->wire, cut));
		nap_ms(2);
		ASSERT_TRUE(peer_write(peer, peer->wire + cut, len - cut));
		APP_GETS(NOTIFY, .data = "in two records");
	}
}

/* Several arrive in one read, with a buffer that could take each as it is. */
TEST_F(newest, padded_tls_records)
{
	CONNECT();
	ASSERT_TRUE(SSL_set_block_padding(peer->session.tls.ssl, 256));
	peer->holding = true;
	for (int i = 1; i <= 20; i++)
		ASSERT_TRUE(peer_send(peer, NUMBERED(i, 50 * i)));
	ASSERT_TRUE(peer_flush(peer, 0));
	for (int i = 1; i <= 20; i++)
		ASSERT_TRUE(app_gets(line.app, NUMBERED(i, 50 * i)));
}

TEST_F(host, largest_frame)
{
	size_t size = NPAMP_MAX_FRAME - NPAMP_FRAME_HEADER - NPAMP_FRAME_TAG - 9 -
		      peers_generation->id_size;
	const struct msg *note = NUMBERED(1, size);

	CONNECT();
	ASSERT_EQ(NPAMP_MAX_FRAME, peer_seal_msg(peer, note));
	ASSERT_TRUE(peer_write(peer, peer->wire, NPAMP_MAX_FRAME));
	ASSERT_TRUE(app_gets(line.app, note));
}

TEST_F(either, ping_is_answered_on_its_channel)
{
	CONNECT();
	SETTLED();
	ASSERT_TRUE(peer_send_hex(peer, BRIDGE, NPAMP_FRAME_PING, ""));
	ASSERT_TRUE(peer_gets_hex(peer, BRIDGE, NPAMP_FRAME_PONG, ""));
	ASSERT_TRUE(peer_send_hex(peer, CONTROL, NPAMP_FRAME_PONG, ""));
	SETTLED();
	ASSERT_TRUE(link_works(&line));
}

TEST_F(host, other_channels_and_types_are_dropped_and_counted)
{
	__s64 before;

	CONNECT();
	before = counter(NPAMP_A_STATS_FRAMES_DROPPED);
	ASSERT_TRUE(peer_send_hex(peer, 0x0001, 0x0103, NOTE));
	ASSERT_TRUE(peer_send_hex(peer, 0x0001, NPAMP_FRAME_PING, ""));
	ASSERT_TRUE(peer_send_hex(peer, 0xffff, 0x0103, NOTE));
	SETTLED();
	EXPECT_EQ(before + 3, counter(NPAMP_A_STATS_FRAMES_DROPPED));
	ASSERT_TRUE(peer_send_hex(peer, BRIDGE, 0x0777, NOTE));
	if (!peers_generation->state_machine) {
		ASSERT_TRUE(peer_send_hex(peer, CONTROL, 0x0777, NOTE));
		ASSERT_TRUE(peer_send_hex(peer, CONTROL, NPAMP_FRAME_ERROR, "a2 0101 0240"));
		ASSERT_TRUE(peer_send_hex(peer, CONTROL, NPAMP_FRAME_FLOW_UPDATE,
					  "0000000000100000"));
	}
	SETTLED();
	ASSERT_TRUE(link_works(&line));
}

TEST_F(either, peer_updates_its_keys)
{
	char ack[32];

	CONNECT();
	for (int epoch = 1; epoch <= 3; epoch++) {
		sprintf(ack, "0017 0008 %016x", epoch);
		PEER_SENDS(NOTIFY, .data = "old");
		ASSERT_TRUE(peer_update_key(peer, BRIDGE));
		PEER_SENDS(NOTIFY, .data = "new");
		ASSERT_TRUE(peer_update_key(peer, CONTROL));
		ASSERT_TRUE(peer_gets_hex(peer, BRIDGE, NPAMP_FRAME_KEY_UPDATE_ACK, ack));
		ASSERT_TRUE(peer_gets_hex(peer, CONTROL, NPAMP_FRAME_KEY_UPDATE_ACK, ack));
		APP_GETS(NOTIFY, .data = "old");
		APP_GETS(NOTIFY, .data = "new");
		SETTLED();
	}
}

/* The peer checks every number and epoch, and never acknowledges. */
TEST_F(either, host_updates_its_keys)
{
	EXPECT_GE(1 << 24, change_limit("rekey_frames", 16));
	CONNECT();
	for (int i = 0; i < 160; i++)
		ASSERT_TRUE(app_sends(line.app, NUMBERED(i, 100)));
	for (int i = 0; i < 160; i++) {
		ASSERT_TRUE(peer_gets(peer, NUMBERED(i, 100)));
		ASSERT_GE(16, peer->frame.seq);
	}
	EXPECT_LE(9, peer->updates);
	ASSERT_TRUE(link_works(&line));
}

/* The peer's own data is unread, which would make TCP reset and drop ours. */
TEST_F(either, data_sent_straight_before_close_arrives)
{
	size_t size = 1 << 20;
	const struct msg *note = NUMBERED(1, size);

	CONNECT();
	PEER_SENDS(NOTIFY, .data = "unread");
	ASSERT_TRUE(app_sends(line.app, note));
	close(line.app);
	PEER_SENDS(NOTIFY, .data = "late");
	ASSERT_TRUE(peer_gets(peer, note));
	ASSERT_TRUE(peer_gets_hex(peer, CONTROL, NPAMP_FRAME_CLOSE, ""));
	EXPECT_TRUE(peer_sees_end(peer));
}

TEST_F(host, shutdown_sends_no_end_while_a_request_is_open)
{
	CONNECT();
	APP_SENDS(REQUEST, .cookie = 1, .id = "a");
	ASSERT_EQ(0, shutdown(line.app, SHUT_WR));
	PEER_GETS(REQUEST, .id = "a");
	ASSERT_TRUE(peer_settles(peer));
	PEER_SENDS(RESPONSE, .id = "a", .data = "slow");
	APP_GETS(RESPONSE, .cookie = 1, .data = "slow");
}

/* Returns how many notes of that size it sent. */
static int fill_numbered(int fd, size_t size)
{
	int count = 0;

	while (becomes(fd, POLLOUT, 500))
		while (record_send(fd, NUMBERED(count, size), MSG_DONTWAIT) > 0)
			count++;
	return count;
}

static bool drain(struct peer *reader, int count, size_t size)
{
	for (int i = 0; i < count; i++)
		if (!peer_gets(reader, NUMBERED(i, size)))
			return false;
	return count > 0;
}

TEST_F(host, peer_that_reads_nothing_holds_up_only_sending)
{
	int count;

	ASSERT_TRUE(small_tcp_buffers());
	CONNECT();
	count = fill_numbered(line.app, 30000);
	EXPECT_GT(100, count);
	PEER_SENDS(NOTIFY, .data = "still heard");
	APP_GETS(NOTIFY, .data = "still heard");
	STILL_SERVES();
	EXPECT_TRUE(drain(peer, count, 30000));
}

TEST_F(host, peer_that_provokes_answers_and_reads_none)
{
	ASSERT_TRUE(small_tcp_buffers());
	CONNECT();
	ASSERT_TRUE(link_open_exchanges(&line));
	for (int i = 0; i < 1000 && !(poll_events(line.app) & POLLIN); i++) {
		peer->holding = true;
		for (int ping = 0; ping < 200; ping++)
			peer_send_hex(peer, CONTROL, NPAMP_FRAME_PING, "");
		peer_flush(peer, 0);
	}
	EXPECT_TRUE(link_exchanges_end(&line, NPAMP_R_PEER_DEAF));
	STILL_SERVES();
}

/* Each pair of frames would hold a whole buffer. */
TEST_F(host, control_frames_between_messages_multiply_no_memory)
{
	CONNECT();
	peer->holding = true;
	for (int i = 0; i < 500; i++)
		ASSERT_TRUE(peer_send(peer, MSG(NOTIFY, .data = "x")) &&
			    peer_send_hex(peer, CONTROL, NPAMP_FRAME_PONG, ""));
	ASSERT_TRUE(peer_flush(peer, 0) && becomes(line.app, POLLIN, PATIENCE_MS));
	nap_ms(1000);
	EXPECT_GT(32, counter(NPAMP_A_STATS_BUFFERS));
	for (int i = 0; i < 500; i++) {
		char record[72];

		ASSERT_EQ(sizeof(record), recv(line.app, record, sizeof(record), 0));
	}
}

TEST_F(host, send_fails_after_a_reset_though_input_is_unread)
{
	const struct msg *note = NUMBERED(1, 10000);
	long outcome;

	CONNECT();
	ASSERT_EQ(0, set_option(line.app, SOL_SOCKET, SO_RCVBUF, 1));
	ASSERT_TRUE(peer_send(peer, note) && becomes(line.app, POLLIN, PATIENCE_MS));
	reset();
	while ((outcome = record_send(line.app, note, 0)) > 0)
		;
	EXPECT_EQ(-EPIPE, outcome);
	EXPECT_TRUE(app_gets(line.app, note));
}

TEST_F(host, accepted_connection_belongs_to_the_listeners_user)
{
	int port;

	setfsuid(4321);
	line.listener = app_listen("127.0.0.1", &port);
	setfsuid(0);
	ASSERT_TRUE(peer_dial(peer, "127.0.0.1", port) && peer_shake(peer) && link_finish(&line));
	EXPECT_TRUE(shell("ss -Htne state established sport = %d | grep -q uid:4321", port));
}

/* From now on nothing reaches the peer's TCP, not even a probe. */
static bool cut(struct link *link)
{
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog program = { 1, &drop };

	return peer_settles(&link->peer) &&
	       !setsockopt(link->peer.fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
}

/* Gives TCP what it will take, and returns how much the peer still holds. */
static size_t flush_until_full(struct peer *sender)
{
	BIO *held = SSL_get_wbio(sender->session.tls.ssl);

	while (BIO_pending(held) > 1000 && becomes(sender->fd, POLLOUT, 500))
		peer_flush(sender, BIO_pending(held) - 1000);
	return BIO_pending(held);
}

/* Leaves the peer with more to send than the host will take. */
static int flood(struct peer *sender, size_t size)
{
	int count;

	sender->holding = true;
	for (count = 0; count < 100; count++)
		peer_send(sender, NUMBERED(count, size));
	return flush_until_full(sender) > 1000 ? count : 0;
}

static struct peer *flushing;

static long finish_flood(int fd)
{
	return peer_flush(flushing, 0);
}

/* The frame is larger than TCP's buffers, which are all that it may fill. */
TEST_F(newest, large_frame_waits_in_tcp_until_accept)
{
	const struct msg *large = NUMBERED(1, 2 << 20);
	struct sleeper flusher;
	int port;

	ASSERT_TRUE(small_tcp_buffers() && join_cgroup("listener"));
	line.listener = app_listen("127.0.0.1", &port);
	ASSERT_TRUE(join_cgroup("peer") && peer_dial(peer, "127.0.0.1", port) && peer_shake(peer));
	PEER_SENDS(NOTIFY, .data = "small");
	ASSERT_TRUE(peer_settles(peer));
	peer->holding = true;
	ASSERT_TRUE(peer_send(peer, large));
	EXPECT_LT(1 << 20, flush_until_full(peer));
	EXPECT_TRUE(eventually(cgroup_number("listener", "memory.stat", "\nsock ") > 32768));

	flushing = peer;
	sleeper_start(&flusher, finish_flood, -1);
	ASSERT_TRUE(link_finish(&line) && becomes(line.app, POLLIN, PATIENCE_MS));
	APP_GETS(NOTIFY, .data = "small");
	ASSERT_TRUE(becomes(line.app, POLLIN, PATIENCE_MS) && app_gets(line.app, large));
	EXPECT_EQ(true, sleeper_result(&flusher));
}

static struct link idle, busy, slow_peer, slow_app, closer, rekeying;

/* The host's input on that link then waits for a daemon to decapsulate. */
static bool stop_daemon_in_mid_ratchet(struct link *link)
{
	if (!shell("npampctl rekey --peer other >/dev/null") || !peer_read(&link->peer) ||
	    link->peer.frame.type != NPAMP_FRAME_REKEM)
		return complain("no REKEM");
	daemon_stop(SIGKILL);
	return peer_follow_ratchet(&link->peer) &&
	       peer_send(&link->peer, MSG(RESPONSE, .id = "ours", .data = "waited"));
}

/*
 * All that takes a minute, at once.  The retransmission limit is cut to a few
 * seconds, which the paused readers outlast many times; NPAMP_PAUSE adds
 * seconds to their pause.  The daemon is away meanwhile.
 */
TEST_F_TIMEOUT(host, cut_links_end_and_paused_readers_do_not, 800)
{
	int sent_count, last_count, flooded, arrived = 0;
	struct sleeper flusher;
	double start, stopped;

	ASSERT_TRUE(small_tcp_buffers());
	ASSERT_TRUE(write_file("/proc/sys/net/ipv4/tcp_retries2", "4"));
	busy.host_dials = true;
	ASSERT_TRUE(link_open(&idle) && link_open_exchanges(&idle) && cut(&idle));
	start = seconds_now();
	ASSERT_TRUE(link_open(&busy) && link_open_exchanges(&busy) && cut(&busy));
	ASSERT_TRUE(app_sends(busy.app, MSG(NOTIFY, .data = "lost")));
	ASSERT_TRUE(link_open(&slow_peer) && link_open(&slow_app));
	sent_count = fill_numbered(slow_peer.app, 30000);
	ASSERT_TRUE(link_open(&closer));
	last_count = fill_numbered(closer.app, 30000);
	close(closer.app);
	flooded = flood(&slow_app.peer, 30000);
	ASSERT_LT(0, flooded);
	rekeying.peer.who = OTHER;
	ASSERT_TRUE(link_open(&rekeying) && link_open_exchanges(&rekeying));
	ASSERT_TRUE(stop_daemon_in_mid_ratchet(&rekeying));
	stopped = seconds_now();

	EXPECT_TRUE(link_exchanges_end(&busy, NPAMP_R_LINK));
	/* TCP's timers may run an eighth late. */
	EXPECT_TRUE(becomes(idle.app, POLLIN, (start + 68 - seconds_now()) * 1000));
	EXPECT_TRUE(link_exchanges_end(&idle, NPAMP_R_LINK));
	sleep(atoi(getenv("NPAMP_PAUSE") ?: "0"));
	EXPECT_FALSE(becomes(rekeying.app, POLLIN, (stopped + 63 - seconds_now()) * 1000));
	EXPECT_TRUE(daemon_start() &&
		    app_gets(rekeying.app, MSG(RESPONSE, .cookie = 77, .data = "waited")));
	STILL_SERVES();

	EXPECT_TRUE(drain(&slow_peer.peer, sent_count, 30000));
	EXPECT_TRUE(link_works(&slow_peer));
	EXPECT_TRUE(drain(&closer.peer, last_count, 30000) && peer_sees_end(&closer.peer));
	flushing = &slow_app.peer;
	sleeper_start(&flusher, finish_flood, -1);
	while (arrived < flooded && app_gets(slow_app.app, NUMBERED(arrived, 30000)))
		arrived++;
	ASSERT_EQ(flooded, arrived);
	EXPECT_EQ(true, sleeper_result(&flusher));
}

TEST_HARNESS_MAIN
