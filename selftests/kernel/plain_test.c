// SPDX-License-Identifier: GPL-2.0
/* Plain mode, between two plain sockets and toward record mode. */
#include "lib/fixture.h"

#define PLAIN(name)		END(.plain = true, .only = name)
#define PUT(fd, text)		MUST(plain_sent(fd, text))
#define GET(fd, text)		MUST(plain_received(fd, text))
#define GET_FAILS(fd, error, reason) \
	MUST(plain_fails(fd, error, NPAMP_R_##reason))
#define PUT_REFUSED(fd, reason)	MUST(put_refused(fd, NPAMP_R_##reason))

static bool put_refused(int fd, int reason)
{
	return refusal_is(fd, result(send(fd, "x", 1, 0)), reason);
}

TEST_F(pair, session_is_full_duplex)
{
	CONNECT(PLAIN("nlip"), PLAIN("nlip"));
	PUT(client, "one");
	PUT(client, "two");
	GET(server, "one");
	PUT(server, "three");
	PUT(server, "four");
	GET(server, "two");
	GET(client, "three");
	GET(client, "four");
	QUIET(client);
}

TEST_F(pair, either_end_opens_the_session)
{
	CONNECT(PLAIN("nlip"), PLAIN("nlip"));
	PUT(server, "greeting");
	PUT(client, "crossing");
	GET(client, "greeting");
	GET(server, "crossing");
}

TEST_F(pair, session_ends_well_by_shutdown)
{
	CONNECT(PLAIN("nlip"), PLAIN("nlip"));
	PUT(client, "question");
	SHUTDOWN(client, SHUT_WR);
	FAILS(EPIPE, send(client, "x", 1, 0));
	GET(server, "question");
	AT_END(server);
	PUT(server, "slow answer");
	SHUTDOWN(server, SHUT_WR);
	CLOSE(server);
	GET(client, "slow answer");
	AT_END(client);
	AT_END(client);
}

TEST_F(pair, close_aborts_the_session)
{
	CONNECT(PLAIN("nlip"), PLAIN("nlip"));
	PUT(client, "question");
	GET(server, "question");
	PUT(server, "half");
	CLOSE(server);
	GET(client, "half");
	GET_FAILS(client, ECONNRESET, PEER_CLOSED);
	GET_FAILS(client, ECONNRESET, PEER_CLOSED);
	FAILS(EPIPE, send(client, "x", 1, 0));
}

TEST_F(pair, close_by_the_opener_aborts_too)
{
	CONNECT(PLAIN("nlip"), PLAIN("nlip"));
	PUT(client, "half");
	CLOSE(client);
	GET(server, "half");
	GET_FAILS(server, ECONNRESET, PEER_CLOSED);
}

TEST_F(pair, close_before_any_message_is_a_clean_end)
{
	CONNECT(PLAIN("nlip"), PLAIN("nlip"));
	CLOSE(client);
	AT_END(server);
}

TEST_F(pair, session_as_records)
{
	__u64 h;

	CONNECT(PLAIN("nlip"), END());
	PUT(client, "one");
	SET(client, PLAIN_CONTENT, NPAMP_CONTENT_CBOR);
	PUT(client, "two");
	SHUTDOWN(client, SHUT_WR);
	RECV(server, REQUEST, .protocol = NLIP, .method = "", .data = "one",
	     .label = NON_IDEMPOTENT, .content = NPAMP_CONTENT_JSON);
	h = got->handle;
	RECV(server, EVENT, .handle = h, .event_id = 1, .data = "two",
	     .effect = NON_IDEMPOTENT, .content = NPAMP_CONTENT_CBOR);
	RECV(server, END, .handle = h, .event_id = 2, .data = "");
	SEND(server, END, .handle = h, .data = "last");
	GET(client, "last");
	AT_END(client);
}

TEST_F(pair, empty_message_is_not_the_end)
{
	char buffer[8];
	__u64 h;

	CONNECT(PLAIN("nlip"), END());
	MUST(refusal_is(client, result(send(client, "", 0, 0)), NPAMP_R_EMPTY));
	PUT(client, "x");
	RECV(server, REQUEST);
	h = got->handle;
	SEND(server, EVENT, .handle = h);
	SEND(server, EVENT, .handle = h, .data = "next");
	FAILS(ENODATA, recv(client, buffer, sizeof(buffer), 0));
	GET(client, "next");
}

TEST_F(pair, error_ends_the_session_for_good)
{
	CONNECT(PLAIN("nlip"), END());
	PUT(client, "x");
	RECV(server, REQUEST);
	SEND(server, ERROR, .handle = got->handle, .data = "not a payload");
	GET_FAILS(client, EREMOTEIO, FOREIGN_ERROR);
	GET_FAILS(client, EREMOTEIO, FOREIGN_ERROR);
	ASSERT_GT(0, send(client, "x", 1, 0));
	QUIET(server);
}

TEST_F(pair, label_option)
{
	CONNECT(PLAIN("nlip"), PLAIN("nlip"));
	SET(client, PLAIN_LABEL, READ_ONLY);
	PUT_REFUSED(client, LABEL_TOO_LOW);
	SET(client, PLAIN_LABEL, NPAMP_EFFECT_NONE);
	MUST(plain_peer_refuses(client, NPAMP_R_UNLABELLED, "x"));

	CONNECT(PLAIN("opaque"), END());
	SET(client, PLAIN_LABEL, DESTRUCTIVE);
	MUST(plain_peer_refuses(client, NPAMP_R_CEILING, "x"));
	SET(client, PLAIN_LABEL, READ_ONLY);
	SET(client, PLAIN_CONTENT, NPAMP_CONTENT_GRPC);
	PUT(client, "x");
	RECV(server, REQUEST, .label = READ_ONLY, .content = NPAMP_CONTENT_GRPC);
}

TEST_F(pair, opaque_pipelines)
{
	CONNECT(PLAIN("opaque"), PLAIN("opaque"));
	if (variant->transport->remote)
		SKIP(return, "a remote peer may be in record mode");
	PUT(client, "q1");
	PUT(client, "q2");
	GET(server, "q1");
	GET(server, "q2");
	PUT(server, "a1");
	PUT(server, "a2");
	GET(client, "a1");
	GET(client, "a2");
}

TEST_F(pair, opaque_send_is_a_request_when_nothing_is_owed)
{
	CONNECT(PLAIN("opaque"), END());
	SEND(server, REQUEST, .cookie = 1, .label = READ_ONLY, .data = "theirs");
	PUT(client, "ours");
	GET(client, "theirs");
	PUT(client, "answer");
	RECV(server, REQUEST, .data = "ours");
	RECV(server, RESPONSE, .cookie = 1, .data = "answer");
}

TEST_F(pair, opaque_answers_the_oldest_request)
{
	CONNECT(END(), PLAIN("opaque"));
	SEND(client, REQUEST, .cookie = 1, .label = READ_ONLY, .data = "q1");
	SEND(client, REQUEST, .cookie = 2, .label = READ_ONLY, .data = "q2");
	GET(server, "q1");
	GET(server, "q2");
	PUT(server, "a1");
	PUT(server, "a2");
	RECV(client, RESPONSE, .cookie = 1, .data = "a1");
	RECV(client, RESPONSE, .cookie = 2, .data = "a2");
}

static long ask(int fd)
{
	return send(fd, "q2", 2, 0);
}

TEST_F(pair, opaque_waits_for_a_record_mode_peer)
{
	struct sleeper second;
	__u64 h;

	CONNECT(PLAIN("opaque"), END());
	PUT(client, "q1");
	RECV(server, REQUEST, .data = "q1");
	h = got->handle;
	FAILS(EAGAIN, send(client, "q2", 2, MSG_DONTWAIT));
	EXPECT_EQ(0, poll_events(client) & POLLOUT);
	MUST(sleeps(&second, ask, client));
	SEND(server, RESPONSE, .handle = h, .data = "a1");
	ASSERT_EQ(2, sleeper_result(&second));
	GET(client, "a1");
	RECV(server, REQUEST, .data = "q2");
}

TEST_F(pair, opaque_failure_takes_the_place_of_the_reply)
{
	static const int errnos[] = {
		EREMOTEIO, EBADMSG, EPROTONOSUPPORT, EOPNOTSUPP, ECOMM, EACCES, ESPIPE,
	};

	CONNECT(PLAIN("opaque"), END());
	for (int code = 0; code < ARRAY_SIZE(errnos); code++) {
		PUT(client, "q");
		RECV(server, REQUEST);
		SEND(server, ERROR, .handle = got->handle, .error = code, .data = "why");
		MUST(plain_fails(client, errnos[code], code ?
					NPAMP_R_PEER_ERROR : NPAMP_R_FOREIGN_ERROR));
		QUIET(client);
	}
}

TEST_F(pair, opaque_close_fails_the_open_request)
{
	CONNECT(PLAIN("opaque"), PLAIN("opaque"));
	PUT(client, "never read");
	CLOSE(server);
	GET_FAILS(client, ECONNRESET, PEER_CLOSED);
	if (!variant->transport->remote)
		EXPECT_EQ(NPAMP_F_RETRY_SAFE, refusal.flags);
	AT_END(client);
}

TEST_F(pair, pipelined_errors_come_in_order)
{
	if (variant->transport->remote)
		SKIP(return, "a remote peer may be in record mode");
	CONNECT(PLAIN("opaque"), PLAIN("opaque"));
	for (int i = 0; i < 20; i++)
		PUT(client, "q");
	for (int i = 0; i < 7; i++)
		GET(server, "q");
	CLOSE(server);
	for (int i = 0; i < 20; i++) {
		GET_FAILS(client, ECONNRESET, PEER_CLOSED);
		EXPECT_EQ(i < 7 ? 0 : NPAMP_F_RETRY_SAFE, refusal.flags);
	}
}

TEST_F(pair, session_is_still_read_after_our_stream_has_ended)
{
	CONNECT(PLAIN("nlip"), PLAIN("nlip"));
	PUT(client, "one");
	SHUTDOWN(server, SHUT_WR);
	PUT(client, "two");
	CLOSE(client);
	GET(server, "one");
	GET(server, "two");
	GET_FAILS(server, ECONNRESET, PEER_CLOSED);
}

TEST_F(pair, greeting_first_lifts_no_ceiling)
{
	CONNECT(PLAIN("nlip"), END(.plain = true, .only = "nlip", .ceiling = READ_ONLY));
	PUT(server, "greeting");
	GET(client, "greeting");
	MUST(plain_peer_refuses(client, NPAMP_R_CEILING, "prompt"));
	if (variant->transport->remote)
		GET_FAILS(server, EACCES, CEILING);
	else
		QUIET(server);
}

static long await_end_of_input(int fd)
{
	return poll(&(struct pollfd){ fd, POLLRDHUP }, 1, -1);
}

TEST_F(pair, reading_the_end_wakes_other_threads)
{
	struct sleeper other;

	CONNECT(PLAIN("nlip"), END());
	PUT(client, "x");
	RECV(server, REQUEST);
	SEND(server, END, .handle = got->handle);
	MUST(sleeps(&other, await_end_of_input, client));
	AT_END(client);
	EXPECT_EQ(1, sleeper_result(&other));
}

TEST_F(pair, opaque_answer_to_a_request_that_was_given_up)
{
	CONNECT(END(), PLAIN("opaque"));
	SEND(client, REQUEST, .cookie = 1, .label = READ_ONLY, .data = "q1",
	     .timeout_ns = 200 * MS);
	SEND(client, REQUEST, .cookie = 2, .label = READ_ONLY, .data = "q2");
	RECV(client, ERROR, .cookie = 1, ABORTED(DEADLINE));
	QUIET(client);
	GET(server, "q1");
	GET(server, "q2");
	PUT_REFUSED(server, CANCELLED);
	PUT(server, "a2");
	RECV(client, RESPONSE, .cookie = 2, .data = "a2");
}

TEST_F(pair, other_carriage_needs_record_mode)
{
	static const char *const names[] = { "http", "stream", "lmos" };

	for_each(name, names) {
		CONNECT(PLAIN(*name), ANY);
		FAILS(EPROTO, send(client, "x", 1, 0));
	}
}

TEST_F(pair, plain_socket_refuses_other_traffic)
{
	CONNECT(END(), END(.plain = true, .ceiling = DESTRUCTIVE));
	PEER_REFUSES(client, PEER_PLAIN, REQUEST, .cookie = 1, .protocol = STREAM);
	PEER_REFUSES(client, PEER_PLAIN, REQUEST, .cookie = 1, .protocol = NLIP);
	PEER_REFUSES(client, PEER_PLAIN, NOTIFY, .data = "x");

	CONNECT(END(), PLAIN("nlip"));
	PEER_REFUSES(client, PEER_PLAIN, REQUEST, .cookie = 1, .protocol = NLIP,
		     .method = "GET /", .cbor = "a3 01 01 02 'GET' 03 '/'");
	SEND(client, REQUEST, .cookie = 1, .protocol = NLIP, .label = NON_IDEMPOTENT,
	     .data = "first");
	PEER_REFUSES(client, PEER_PLAIN, REQUEST, .cookie = 2, .protocol = NLIP,
		     .label = NON_IDEMPOTENT, .data = "second session");
	GET(server, "first");
	QUIET(server);
}

TEST_F(pair, message_stays_until_it_fits)
{
	size_t size = 12 << 20;
	char *data = noise(size, 1), *buffer = malloc(size);

	CONNECT(PLAIN("nlip"), PLAIN("nlip"));
	ASSERT_EQ(size, send(client, data, size, 0));
	MUST(refusal_is(server, result(recv(server, buffer, size - 1, 0)), NPAMP_R_BUFFER_SMALL));
	ASSERT_EQ(size, recv(server, NULL, 0, MSG_PEEK | MSG_TRUNC));
	ASSERT_EQ(size, queue_size(server, SIOCINQ));
	ASSERT_EQ(size, recv(server, buffer, size, 0));
	ASSERT_EQ(0, memcmp(data, buffer, size));
}

TEST_F(pair, peek_returns_one_payload)
{
	char buffer[64];

	CONNECT(PLAIN("nlip"), PLAIN("nlip"));
	PUT(client, "one");
	PUT(client, "three");
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(3, recv(server, buffer, sizeof(buffer), MSG_PEEK));
		ASSERT_EQ(8, queue_size(server, SIOCINQ));
	}
	GET(server, "one");
	ASSERT_EQ(5, queue_size(server, SIOCINQ));
}

TEST_HARNESS_MAIN
