// SPDX-License-Identifier: GPL-2.0
/*
 * The outer TLS authenticates nobody.  Here a relay ends it on both sides, between
 * two sockets of the host, and loses the frames that come just before a ratchet.
 */
#include "lib/fixture.h"

enum { CLIENT, SERVER };

static struct tls sides[2];
static int relay_listener, server_port;
static atomic_bool losing;

static bool read_all(SSL *ssl, u8 *to, size_t len)
{
	size_t n;

	for (; len; to += n, len -= n)
		if (!SSL_read_ex(ssl, to, len, &n))
			return false;
	return true;
}

static bool relay_frame(int from)
{
	struct npamp_frame frame;
	u8 wire[4096];

	if (!read_all(sides[from].ssl, wire, NPAMP_FRAME_HEADER) ||
	    !npamp_frame_read(wire, &frame) || frame.len > sizeof(wire) - NPAMP_FRAME_HEADER ||
	    !read_all(sides[from].ssl, wire + NPAMP_FRAME_HEADER, frame.len))
		return false;
	if (from == CLIENT && losing && frame.channel == BRIDGE)
		return true;
	if (from == CLIENT &&
	    (frame.type == NPAMP_FRAME_RATCHET || frame.type == NPAMP_FRAME_REKEM))
		losing = false;
	return SSL_write(sides[!from].ssl, wire, NPAMP_FRAME_HEADER + frame.len) > 0;
}

static long relay(int unused)
{
	struct pollfd fds[] = {
		[CLIENT] = { accept(relay_listener, NULL, NULL), POLLIN },
		[SERVER] = { tcp_dial("127.0.0.1", server_port), POLLIN },
	};
	SSL_CTX *context = tls_context_new();
	bool open = true;

	for (int side = CLIENT; side <= SERVER; side++)
		open &= tls_start(&sides[side], context, fds[side].fd, side == CLIENT,
				  peers_generation) && SSL_do_handshake(sides[side].ssl) == 1;
	while (open && poll(fds, 2, PATIENCE_MS) > 0)
		for (int side = CLIENT; side <= SERVER; side++)
			for (bool more = fds[side].revents; more && open;) {
				open = relay_frame(side);
				more = SSL_pending(sides[side].ssl);
			}
	close(fds[CLIENT].fd);
	return close(fds[SERVER].fd);
}

static bool connect_through_relay(void)
{
	static struct sleeper thread;
	int port, listener = app_listen("127.0.0.1", &server_port);
	struct dialing dialing;

	if (!shell("npampctl peer add self $(npampctl identity) --address 127.0.0.1"))
		return false;
	relay_listener = tcp_listen("127.0.0.1", &port);
	sleeper_start(&thread, relay, -1);
	app_dial(&dialing, "127.0.0.1", port);
	if (!app_connected(&dialing))
		return false;
	client = dialing.fd;
	server = app_accept(listener);
	return app_sends(client, MSG(NOTIFY, .data = "first")) &&
	       app_gets(server, MSG(NOTIFY, .data = "first"));
}

static bool lose_a_message_before_a_ratchet(void)
{
	losing = true;
	return app_sends(client, MSG(NOTIFY, .data = "lost")) &&
	       shell("npampctl rekey --peer self >/dev/null") && eventually(!losing);
}

TEST_F(host, faithful_relay_passes_a_ratchet)
{
	ASSERT_TRUE(connect_through_relay() && shell("npampctl rekey --peer self >/dev/null"));
	while (counter(NPAMP_A_STATS_REKEMS) < 4)
		ASSERT_TRUE(app_sends(client, MSG(NOTIFY, .data = "there")) &&
			    app_gets(server, MSG(NOTIFY, .data = "there")) &&
			    app_sends(server, MSG(NOTIFY, .data = "back")) &&
			    app_gets(client, MSG(NOTIFY, .data = "back")));
	EXPECT_EQ(0, counter(NPAMP_A_STATS_FRAMES_DROPPED));
}

TEST_F(host, nothing_is_delivered_after_the_loss)
{
	ASSERT_TRUE(connect_through_relay() && lose_a_message_before_a_ratchet());
	/* The association may have ended already. */
	record_send(client, MSG(NOTIFY, .data = "after"), 0);
	EXPECT_TRUE(refusal_is(server, record_recv(server, 0), NPAMP_R_FRAME));
}

TEST_F(host, loss_ends_an_idle_association)
{
	ASSERT_TRUE(connect_through_relay() && lose_a_message_before_a_ratchet());
	EXPECT_TRUE(refusal_is(server, record_recv(server, 0), NPAMP_R_FRAME));
	EXPECT_GE(0, record_recv(client, 0));
}

TEST_HARNESS_MAIN
