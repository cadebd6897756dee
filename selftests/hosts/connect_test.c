// SPDX-License-Identifier: GPL-2.0
/* Handshakes that succeed, fail and stall, and the hand-over to the kernel. */
#include <arpa/inet.h>
#include <sys/resource.h>

#include "config/identity.h"
#include "kernel/lib/cgroup.h"
#include "lib/fixture.h"

#define HANDSHAKE_SECONDS	10

/* A connect() gets the error; a listener hears nothing.  The peer is cut off. */
static bool refused_link(struct link *link, int error, int reason)
{
	bool ok;

	if (!becomes(link->peer.fd, POLLRDHUP, PATIENCE_MS))
		return complain("the connection stays open");
	if (link->host_dials)
		ok = app_refused(&link->dialing, error, reason);
	else
		ok = !(poll_events(link->listener) & POLLIN) || complain("it can be accepted");
	link_close(link);
	return ok;
}

#define REFUSED(error, reason)	ASSERT_TRUE(refused_link(&line, error, NPAMP_R_##reason))

static SSL_CTX *tls_with_alpn(const char *list)
{
	SSL_CTX *tls = tls_context_new();

	SSL_CTX_set_alpn_select_cb(tls, NULL, NULL);
	SSL_CTX_set_alpn_protos(tls, (const u8 *)list, strlen(list));
	return tls;
}

TEST_F(either, both_ip_versions_and_the_peers_name)
{
	struct npamp_peer_info info;
	socklen_t size = sizeof(info);
	char key[KEY_TEXT_SIZE];

	STILL_SERVES();
	line.ip = "::1";
	CONNECT();
	ASSERT_TRUE(link_works(&line));
	ASSERT_EQ(0, getsockopt(line.app, SOL_NPAMP, NPAMP_PEER, &info, &size));
	EXPECT_STREQ("good", info.name);
	EXPECT_STREQ(key_of(GOOD), key_format(info.key, key));
	EXPECT_TRUE(shell("test $(npampctl identity) = %s",
			  key_format(peer->session.handshake.peer_key, key)));
	EXPECT_EQ(0, log_count("failed"));
}

/* That is what a call which a signal has restarted finds. */
TEST_F(newest, connect_reports_a_finished_attempt_once)
{
	int port, fd = socket(AF_NPAMP, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
	struct sockaddr_npamp address;

	line.listener = tcp_listen("127.0.0.1", &port);
	address = inet_address("127.0.0.1", port);
	ASSERT_EQ(-EINPROGRESS, result(connect(fd, (void *)&address, sizeof(address))));
	ASSERT_TRUE(peer_accept(peer, line.listener) && peer_shake(peer));
	ASSERT_TRUE(becomes(fd, POLLOUT, PATIENCE_MS));
	EXPECT_EQ(0, connect(fd, (void *)&address, sizeof(address)));
	EXPECT_EQ(-EISCONN, result(connect(fd, (void *)&address, sizeof(address))));
}

TEST_F(newest, listening_again_reports_the_new_port)
{
	struct sockaddr_npamp address;
	socklen_t size = sizeof(address);
	int port, fd = app_listen("127.0.0.1", &port);

	ASSERT_EQ(0, shutdown(fd, SHUT_RD) ?: listen(fd, 1));
	ASSERT_EQ(0, getsockname(fd, (void *)&address, &size));
	EXPECT_LE(0, tcp_dial("127.0.0.1", ntohs(address.snp_port)));
}

/* A FIN would pass for an orderly end, though output may have been dropped. */
TEST_F(newest, broken_association_is_reset)
{
	CONNECT();
	ASSERT_TRUE(peer_write(peer, noise(NPAMP_FRAME_HEADER, 1), NPAMP_FRAME_HEADER));
	EXPECT_TRUE(becomes(peer->fd, 0, PATIENCE_MS));
}

TEST_F(either, other_tls_groups)
{
	static const char *const groups[] = { "X25519", "X25519MLKEM768", "X448:P-384" };

	peer->tls = tls_context_new();
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		ASSERT_TRUE(SSL_CTX_set1_groups_list(peer->tls, groups[i]));
		CONNECT();
		ASSERT_TRUE(link_works(&line));
		link_close(&line);
	}
}

TEST_F(either, unlisted_key)
{
	peer->who = STRANGER;
	ASSERT_TRUE(link_begin(&line));
	/* A client gives up before it reveals its own key. */
	EXPECT_EQ(!line.host_dials, peer_shake(peer));
	REFUSED(EKEYREJECTED, KEY_UNLISTED);
	EXPECT_TRUE(logged(key_of(STRANGER)));
	EXPECT_EQ(1, log_count("failed"));
	STILL_SERVES();
}

TEST_F(either, listed_but_wrong_peer)
{
	peer->who = OTHER;
	ASSERT_TRUE(link_begin(&line));
	if (!line.host_dials)
		ASSERT_EQ(0, setsockopt(line.listener, SOL_NPAMP, NPAMP_ADMIT, "good", 5));
	EXPECT_EQ(!line.host_dials, peer_shake(peer));
	REFUSED(EKEYREJECTED, WRONG_PEER);
	EXPECT_TRUE(logged(key_of(OTHER)));

	line.ip = "127.0.0.2";
	CONNECT();
	ASSERT_TRUE(link_works(&line));
}

TEST_F(either, wrong_or_no_alpn)
{
	static const char *const lists[] = { "\2h2\10n-pamp/1", "" };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		peer->tls = tls_with_alpn(lists[i]);
		ASSERT_TRUE(link_begin(&line));
		EXPECT_FALSE(peer_shake(peer));
		REFUSED(EPROTONOSUPPORT, ALPN);
	}
	EXPECT_TRUE(eventually(log_count("ALPN") == 2));
	STILL_SERVES();
}

TEST_F(either, not_tls_13)
{
	static const char http[] = "GET /\033[2J HTTP/1.1\r\n\r\n";

	ASSERT_TRUE(link_begin(&line));
	ASSERT_LT(0, write(peer->fd, http, sizeof(http)));
	REFUSED(EPROTO, HANDSHAKE);

	peer->tls = tls_context_new();
	SSL_CTX_set_min_proto_version(peer->tls, TLS1_2_VERSION);
	SSL_CTX_set_max_proto_version(peer->tls, TLS1_2_VERSION);
	ASSERT_TRUE(link_begin(&line));
	EXPECT_FALSE(peer_shake(peer));
	REFUSED(EPROTO, HANDSHAKE);
	EXPECT_TRUE(eventually(log_count("failed: TLS: ") == 2));
	EXPECT_EQ(0, log_count("\033"));
	STILL_SERVES();
}

TEST_F(either, false_proof)
{
	struct npamp_generation wrong = *peers_generation;

	*(line.host_dials ? &wrong.server_context : &wrong.client_context) = "another context";
	peer->generation = &wrong;
	ASSERT_TRUE(link_begin(&line));
	peer_shake(peer);
	REFUSED(EPROTO, HANDSHAKE);
	EXPECT_TRUE(logged("a wrong signature"));
}

TEST_F(either, peer_hangs_up)
{
	ASSERT_TRUE(link_begin(&line));
	shutdown(peer->fd, SHUT_WR);
	REFUSED(ECONNABORTED, HANDSHAKE_CLOSED);
	EXPECT_TRUE(logged("hung up"));
}

TEST_F(either, daemon_killed)
{
	struct link open = { .host_dials = line.host_dials };

	ASSERT_TRUE(link_open(&open));
	ASSERT_TRUE(link_begin(&line));
	session_step(&peer->session);
	ASSERT_TRUE(peer_flush(peer, 0));
	ASSERT_TRUE(becomes(peer->fd, POLLIN, PATIENCE_MS));
	daemon_stop(SIGKILL);
	REFUSED(ENETDOWN, NO_DAEMON);
	ASSERT_TRUE(link_works(&open));

	ASSERT_TRUE(daemon_start());
	ASSERT_TRUE(link_works(&open));
	STILL_SERVES();
}

TEST_F(either, every_octet_by_itself)
{
	/* A debug kernel needs longer for thousands of segments. */
	change_limit("handshake_seconds", 120);
	peer->segment = 1;
	CONNECT();
	ASSERT_TRUE(link_works(&line));
	peer->segment = 0;
	peer->record = 1;
	ASSERT_TRUE(link_works(&line));
}

/* The host learns of it all at once: its daemon is stopped, or still waits. */
TEST_F(either, data_and_close_straight_after_the_handshake)
{
	size_t size = 20000;

	ASSERT_TRUE(link_begin(&line));
	ASSERT_TRUE(peer_shake_half(peer));
	if (!line.host_dials)
		kill(daemon_pid, SIGSTOP);
	ASSERT_TRUE(peer_shake(peer));
	PEER_SENDS(NOTIFY, .data = noise(size, 1), .size = size);
	PEER_SENDS(NOTIFY, .data = "last");
	SSL_shutdown(peer->session.tls.ssl);
	ASSERT_TRUE(peer_flush(peer, 0));
	shutdown(peer->fd, SHUT_WR);
	kill(daemon_pid, SIGCONT);

	ASSERT_TRUE(link_finish(&line));
	APP_GETS(NOTIFY, .data = noise(size, 1), .size = size);
	APP_GETS(NOTIFY, .data = "last");
	EXPECT_TRUE(at_end(line.app));
}

/* So much of two frames shares CLIENT_AUTH's record; the next record is cut too. */
TEST_F(host, frames_in_the_last_record_of_the_handshake)
{
	static const size_t shares[] = { 0, 1, 35, 36, 37, 16384 - 194 };
	struct handshake *hs = &peer->session.handshake;
	size_t size = 17000, len, auth_len;
	static u8 octets[20000];

	for (size_t i = 0; i < ARRAY_SIZE(shares); i++) {
		ASSERT_TRUE(link_begin(&line));
		ASSERT_TRUE(peer_shake_half(peer));
		handshake_admit(hs);
		auth_len = hs->out_len;
		memcpy(octets, hs->out, auth_len);
		len = peer_seal_msg(peer, MSG(NOTIFY, .data = "first"));
		memcpy(octets + auth_len, peer->wire, len);
		len += auth_len;
		peer_seal_msg(peer, MSG(NOTIFY, .data = noise(size, i), .size = size));
		memcpy(octets + len, peer->wire, NPAMP_FRAME_HEADER + peer->frame.len);
		len += NPAMP_FRAME_HEADER + peer->frame.len;

		peer->holding = true;
		peer_write(peer, octets, auth_len + shares[i]);
		peer_write(peer, octets + auth_len + shares[i], len - auth_len - shares[i]);
		ASSERT_TRUE(peer_flush(peer, 7));
		ASSERT_TRUE(link_finish(&line));
		if (shares[i] > 100)
			APP_GETS(NOTIFY, .data = "first");
		peer->holding = false;
		ASSERT_TRUE(peer_flush(peer, 0));
		if (shares[i] <= 100)
			APP_GETS(NOTIFY, .data = "first");
		APP_GETS(NOTIFY, .data = noise(size, i), .size = size);
		link_close(&line);
	}
}

TEST_F(host, tickets_before_and_after_the_hand_over)
{
	line.host_dials = true;
	peer->tls = tls_context_new();
	SSL_CTX_set_num_tickets(peer->tls, 3);
	CONNECT();
	ASSERT_EQ(4, peer->session.tls.tx.records);
	ASSERT_TRUE(link_works(&line));
	ASSERT_TRUE(SSL_new_session_ticket(peer->session.tls.ssl));
	ASSERT_TRUE(link_works(&line));
}

TEST_F(host, our_server_sends_no_tickets)
{
	CONNECT();
	EXPECT_EQ(1, peer->session.tls.rx.records);
}

/* The host's own listener is the server, and so both ends are the product's. */
TEST_F(newest, client_learns_that_its_key_was_refused)
{
	int port, listener = app_listen("127.0.0.1", &port);
	struct dialing dialing;

	ASSERT_TRUE(shell("npampctl peer add self $(npampctl identity) --address 127.0.0.1"));
	app_dial(&dialing, "127.0.0.1", port);
	ASSERT_TRUE(app_connected(&dialing) && !shutdown(dialing.fd, SHUT_WR));
	EXPECT_TRUE(at_end(dialing.fd));

	ASSERT_EQ(0, setsockopt(listener, SOL_NPAMP, NPAMP_ADMIT, "good", 5));
	app_dial(&dialing, "127.0.0.1", port);
	ASSERT_TRUE(app_connected(&dialing) && !shutdown(dialing.fd, SHUT_WR));
	EXPECT_TRUE(refusal_is(dialing.fd, record_recv(dialing.fd, 0), NPAMP_R_KEY_REFUSED));
}

/* The request is unread, so the server's TCP answers with a reset. */
TEST_F(host, request_to_a_host_that_refuses_our_key)
{
	line.host_dials = true;
	CONNECT();
	APP_SENDS(REQUEST, .cookie = 1);
	ASSERT_TRUE(becomes(peer->fd, POLLIN, PATIENCE_MS));
	peer_close(peer);
	APP_GETS(ERROR, .cookie = 1, .error = NPAMP_E_NOT_DELIVERED, .reason = NPAMP_R_KEY_REFUSED);
}

TEST_F(host, no_syn_without_an_entry_or_a_daemon)
{
	int port, listener = tcp_listen("0.0.0.0", &port);
	struct dialing dialing;

	app_dial(&dialing, "127.0.0.3", port);
	EXPECT_TRUE(app_refused(&dialing, EHOSTUNREACH, NPAMP_R_ADDRESS_UNLISTED));
	EXPECT_EQ(0, daemon_stop(SIGTERM));
	app_dial(&dialing, "127.0.0.1", port);
	EXPECT_TRUE(app_refused(&dialing, ENETDOWN, NPAMP_R_NO_DAEMON));
	EXPECT_EQ(0, poll_events(listener));
}

/* Silent from the start, and silent half-way, in both roles and all at once. */
TEST_F(host, stalled_handshakes_delay_no_other)
{
	static struct link stalled[4];
	double start = seconds_now();

	for (int i = 0; i < 4; i++) {
		stalled[i].host_dials = i & 1;
		ASSERT_TRUE(link_begin(&stalled[i]));
	}
	ASSERT_TRUE(peer_shake_half(&stalled[2].peer));
	becomes(stalled[3].peer.fd, POLLIN, PATIENCE_MS);
	session_step(&stalled[3].peer.session);
	ASSERT_TRUE(peer_flush(&stalled[3].peer, 0));

	ASSERT_TRUE(host_serves(false));
	ASSERT_TRUE(host_serves(true));
	EXPECT_EQ(0, log_count("failed"));
	for (int i = 0; i < 4; i++) {
		ASSERT_TRUE(refused_link(&stalled[i], ETIMEDOUT, NPAMP_R_HANDSHAKE_TIME));
		EXPECT_LT(HANDSHAKE_SECONDS - 1, (int)(seconds_now() - start + 0.5));
	}
	EXPECT_TRUE(eventually(log_count("timed out") == 4));
}

TEST_F(host, handshakes_in_progress_are_limited)
{
	struct link first = { .host_dials = true };
	struct dialing second;

	EXPECT_EQ(1024, change_limit("max_handshakes", 1));
	ASSERT_TRUE(link_begin(&first));
	app_dial(&second, "127.0.0.1", ntohs(first.dialing.to.snp_port));
	EXPECT_TRUE(app_refused(&second, ENOBUFS, NPAMP_R_HANDSHAKES));
	ASSERT_TRUE(host_serves(false));
	ASSERT_TRUE(peer_shake(&first.peer) && link_finish(&first));
	ASSERT_TRUE(host_serves(true));
}

/* None of them times out.  A handshake from elsewhere, older than them all, is not displaced. */
TEST_F_TIMEOUT(newest, idle_connections_lock_no_peer_out, 300)
{
	struct rlimit files = { 4096, 4096 };
	struct link slow = {};
	int port;

	change_limit("handshake_seconds", 300);
	line.listener = app_listen("::", &port);
	slow.listener = line.listener;
	ASSERT_EQ(0, listen(line.listener, 4096) ?: setrlimit(RLIMIT_NOFILE, &files));
	ASSERT_EQ(0, prlimit(daemon_pid, RLIMIT_NOFILE, &files, NULL));
	ASSERT_TRUE(peer_dial(&slow.peer, "::1", port) && peer_shake_half(&slow.peer));
	for (int i = 0; i < 3100; i++)
		ASSERT_LE(0, tcp_dial("127.0.0.1", port));

	ASSERT_TRUE(peer_dial(peer, "127.0.0.1", port) && peer_shake(peer) && link_finish(&line));
	EXPECT_TRUE(link_works(&line));
	EXPECT_TRUE(peer_shake(&slow.peer) && link_finish(&slow) && link_works(&slow));
	EXPECT_EQ(3100 + 2 - 1024, refusal_count(NPAMP_R_HANDSHAKES));
}

/* The listener's backlog is full, so none of them gets further than its SYN. */
TEST_F_TIMEOUT(newest, handshake_limit_in_a_small_cgroup, 300)
{
	struct rlimit files = { 4096, 4096 };
	struct sockaddr_npamp address;
	int port, fd, begun = 0;
	long outcome;

	change_limit("handshake_seconds", 300);
	line.listener = tcp_listen("127.0.0.1", &port);
	ASSERT_EQ(0, listen(line.listener, 0) ?: setrlimit(RLIMIT_NOFILE, &files));
	ASSERT_LE(0, tcp_dial("127.0.0.1", port));
	address = inet_address("127.0.0.1", port);
	ASSERT_TRUE(confine_beside_neighbour());
	do {
		fd = socket(AF_NPAMP, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
		outcome = result(connect(fd, (void *)&address, sizeof(address)));
	} while (outcome == -EINPROGRESS && ++begun <= 1024);
	EXPECT_EQ(1024, begun);
	EXPECT_TRUE(refusal_is(fd, outcome, NPAMP_R_HANDSHAKES));
	EXPECT_TRUE(neighbour_goes_on());
}

/* More than the backlog, and more than may be in progress at once. */
TEST_F_TIMEOUT(host, many_failures_then_a_good_peer, 300)
{
	int port, fd, failures = 1100;
	double start = seconds_now();
	char rest[64];

	line.listener = app_listen("127.0.0.1", &port);
	for (int i = 0; i < failures; i++) {
		fd = tcp_dial("127.0.0.1", port);
		ASSERT_EQ(5, write(fd, "hello", 5));
		while (read(fd, rest, sizeof(rest)) > 0)
			;
		close(fd);
	}
	ASSERT_TRUE(peer_dial(peer, "127.0.0.1", port));
	ASSERT_TRUE(peer_shake(peer));
	ASSERT_TRUE(link_finish(&line));
	ASSERT_TRUE(link_works(&line));
	EXPECT_GE(20 * (int)((seconds_now() - start) / 5 + 2), log_count("failed"));
	EXPECT_LE(20, log_count("failed"));
}

TEST_HARNESS_MAIN
