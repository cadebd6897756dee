// SPDX-License-Identifier: GPL-2.0
/* Close, death, shutdown and draining. */
#include "lib/fixture.h"

#define SAFE		.flags = NPAMP_F_RETRY_SAFE
#define SESSION		.protocol = NLIP, .label = NON_IDEMPOTENT

TEST_F(pair, close_delivers_what_arrived_then_errors)
{
	__u64 answered = OPEN(.cookie = 1);
	__u64 streaming = OPEN(.cookie = 2, .protocol = STREAM);

	SEND(server, EVENT, .handle = streaming, .data = "half");
	SEND(server, RESPONSE, .handle = answered, .data = "whole");
	SEND(server, NOTIFY, .data = "bye");
	CLOSE(server);
	RECV(client, EVENT, .cookie = 2, .data = "half");
	RECV(client, RESPONSE, .cookie = 1, .data = "whole");
	RECV(client, NOTIFY, .data = "bye");
	RECV(client, ERROR, .cookie = 2, ABORTED(PEER_CLOSED));
	AT_END(client);
	AT_END(client);
	REFUSED(client, PEER_CLOSED, REQUEST);
	EXPECT_EQ(EPIPE, refusal.sys_errno);
}

TEST_F(pair, close_gives_each_exchange_one_error)
{
	int seen[200] = { };

	for (int i = 0; i < 100; i++)
		OPEN(.cookie = i);
	for (int i = 100; i < 200; i++)
		SEND(client, REQUEST, .cookie = i);
	CLOSE(server);
	for (int i = 0; i < 200; i++) {
		ASSERT_LT(0, record_recv(client, MSG_PEEK));
		ASSERT_GT(200, got->cookie);
		ASSERT_EQ(0, seen[got->cookie]++);
		RECV(client, ERROR, .cookie = got->cookie, ABORTED(PEER_CLOSED),
		     .flags = got->cookie < 100 ? 0 : NPAMP_F_RETRY_SAFE);
	}
	AT_END(client);
}

TEST_F(pair, peeked_request_is_not_safe_to_retry)
{
	SEND(client, REQUEST, .cookie = 1, .data = "seen");
	ASSERT_LT(0, record_recv(server, MSG_PEEK));
	CLOSE(server);
	RECV(client, ERROR, .cookie = 1, ABORTED(PEER_CLOSED));
}

TEST_F(pair, request_that_did_not_fit_is_safe_to_retry)
{
	char buffer[8];

	SEND(client, REQUEST, .cookie = 1);
	FAILS(EMSGSIZE, recv(server, buffer, sizeof(buffer), 0));
	CLOSE(server);
	RECV(client, ERROR, .cookie = 1, ABORTED(PEER_CLOSED), SAFE);
}

TEST_F(pair, killed_responder)
{
	pid_t responder;

	OPEN(.cookie = 1);
	responder = fork();
	if (!responder)
		_exit(pause());
	CLOSE(server);
	QUIET(client);
	kill(responder, SIGKILL);
	RECV(client, ERROR, .cookie = 1, ABORTED(PEER_CLOSED));
	AT_END(client);
	waitpid(responder, NULL, 0);
}

TEST_F(pair, responder_that_could_still_send_is_cancelled)
{
	__u64 h = OPEN(.cookie = 1);

	CLOSE(client);
	RECV(server, CANCEL, .handle = h, ABORTED(PEER_CLOSED));
	AT_END(server);
}

TEST_F(pair, responder_that_awaits_a_stream_gets_an_error)
{
	__u64 h = OPEN(.cookie = 1, SESSION);

	SEND(client, EVENT, .cookie = 1, .data = "half");
	CLOSE(client);
	RECV(server, EVENT, .handle = h, .data = "half");
	RECV(server, ERROR, .handle = h, ABORTED(PEER_CLOSED));
	AT_END(server);
}

TEST_F(pair, requester_that_has_its_outcome_gets_no_second)
{
	__u64 h = OPEN(.cookie = 1, SESSION);

	SEND(server, END, .handle = h);
	CLOSE(server);
	RECV(client, END, .cookie = 1);
	RECV(client, CANCEL, .cookie = 1, ABORTED(PEER_CLOSED));
	AT_END(client);
}

TEST_F(pair, request_sent_just_before_close_arrives)
{
	SEND(client, REQUEST, .data = "last words");
	CLOSE(client);
	RECV(server, REQUEST, .data = "last words");
	RECV(server, CANCEL, ABORTED(PEER_CLOSED));
	AT_END(server);
}

TEST_F(pair, slow_reply_arrives_after_shutdown)
{
	__u64 h = OPEN(.cookie = 1);

	SHUTDOWN(client, SHUT_WR);
	REFUSED(client, SHUT_DOWN, REQUEST, .cookie = 2);
	EXPECT_EQ(EPIPE, refusal.sys_errno);
	if (!variant->transport->remote)
		AT_END(server);
	QUIET(client);
	SEND(server, RESPONSE, .handle = h, .data = "slow");
	RECV(client, RESPONSE, .cookie = 1, .data = "slow");
}

TEST_F(pair, shutdown_ends_our_streams_well)
{
	__u64 h = OPEN(.cookie = 1, .protocol = STREAM);

	SEND(server, EVENT, .handle = h);
	SHUTDOWN(server, SHUT_WR);
	RECV(client, EVENT, .cookie = 1, .event_id = 1);
	RECV(client, END, .cookie = 1, .event_id = 2, .data = "");
	AT_END(client);
}

TEST_F(pair, shutdown_fails_unanswered_requests)
{
	OPEN(.cookie = 1);
	SHUTDOWN(server, SHUT_WR);
	RECV(client, ERROR, .cookie = 1, ABORTED(SHUT_DOWN));
	AT_END(client);
	/* Nothing could answer it. */
	ASSERT_GT(0, record_send(client, MSG(REQUEST, .cookie = 2), 0));
}

TEST_F(pair, retry_safe_request_is_never_read)
{
	if (variant->transport->remote)
		SKIP(return, "the other kernel's queue is out of reach");
	SEND(client, REQUEST, .cookie = 1, .timeout_ns = MS, .data = "late");
	SEND(client, NOTIFY, .data = "marker");
	RECV(client, ERROR, .cookie = 1, ABORTED(DEADLINE), SAFE);
	RECV(server, NOTIFY, .data = "marker");
	QUIET(server);

	SEND(client, REQUEST, .cookie = 1);
	SHUTDOWN(server, SHUT_WR);
	RECV(client, ERROR, .cookie = 1, ABORTED(SHUT_DOWN), SAFE);
	QUIET(server);
}

TEST_F(pair, cancel_after_shutdown)
{
	__u64 h = OPEN(.cookie = 1, .protocol = STREAM);

	SHUTDOWN(client, SHUT_WR);
	SEND(server, EVENT, .handle = h);
	SEND(client, CANCEL, .cookie = 1);
	RECV(client, END, .cookie = 1, .flags = NPAMP_F_CANCEL_ACK);
	RECV(server, CANCEL, .handle = h);
}

TEST_F(pair, shutdown_for_reading)
{
	__u64 h = OPEN(.cookie = 1);

	SEND(server, NOTIFY, .data = "arrived");
	SHUTDOWN(client, SHUT_RD);
	RECV(client, NOTIFY, .data = "arrived");
	RECV(client, ERROR, .cookie = 1, ABORTED(SHUT_DOWN));
	AT_END(client);
	REFUSED(client, SHUT_DOWN, REQUEST, .cookie = 2);
	if (variant->transport->remote)
		return;
	REFUSED(server, SHUT_DOWN, NOTIFY);
	EXPECT_EQ(EPIPE, refusal.sys_errno);
	RECV(server, CANCEL, .handle = h, ABORTED(SHUT_DOWN));
	SEND(client, NOTIFY, .data = "still sent");
	RECV(server, NOTIFY, .data = "still sent");
}

TEST_F(pair, shutdown_again_changes_nothing)
{
	OPEN(.cookie = 1);
	for (int how = SHUT_RDWR; how >= SHUT_RD; how--)
		SHUTDOWN(server, how);
	FAILS(EINVAL, shutdown(server, SHUT_RDWR + 1));
	CLOSE(server);
	RECV(client, ERROR, .cookie = 1, ABORTED(SHUT_DOWN));
	AT_END(client);
}

TEST_F(pair, draining)
{
	__u64 h = OPEN(.cookie = 1, SESSION);

	SET(server, DRAIN, 1);
	PEER_REFUSES(client, PEER_DRAINING, REQUEST, .cookie = 2);
	PEER_REFUSES(client, PEER_DRAINING, NOTIFY);
	SEND(client, END, .cookie = 1, .data = "more");
	RECV(server, END, .handle = h, .data = "more");
	SEND(server, END, .handle = h);
	RECV(client, END, .cookie = 1);
	SET(server, DRAIN, 0);
	OPEN(.cookie = 2);
}

TEST_HARNESS_MAIN
