// SPDX-License-Identifier: GPL-2.0
/* Each network namespace has its own names, agreements and counters. */
#define LOCAL_ONLY
#include "lib/fixture.h"

#include <sched.h>

TEST_F(pair, new_namespace_carries_nothing)
{
	int fds[2];

	ASSERT_EQ(0, unshare(CLONE_NEWNET));
	EXPECT_EQ(0, counter(NPAMP_A_STATS_SOCKETS));
	ASSERT_EQ(0, socketpair(AF_NPAMP, SOCK_SEQPACKET, 0, fds));
	EXPECT_TRUE(refusal_is(fds[0], add_protocol(fds[0], "nlip", 0), NPAMP_R_NO_AGREEMENT));
	EXPECT_TRUE(refusal_is(fds[0], result(send(fds[0], "x", 1, 0)), NPAMP_R_NO_AGREEMENT));
	SET(fds[0], RECORD_MODE, 1);
	REFUSED(fds[0], NO_AGREEMENT, REQUEST, .protocol = NLIP);
	REFUSED(fds[0], NO_AGREEMENT, REQUEST);
}

TEST_F(pair, names_are_per_namespace)
{
	int outer = listen_service("a", 1), outer_client = new_socket(), inner;

	ASSERT_EQ(0, unshare(CLONE_NEWNET));
	ASSERT_EQ(-ECONNREFUSED, connect_service(new_socket(), "a"));
	inner = listen_service("a", 1);
	ASSERT_LE(0, inner);

	/* A socket stays in the namespace in which it was made. */
	ASSERT_EQ(0, add_protocol(outer_client, "nlip", 0));
	ASSERT_EQ(0, connect_service(outer_client, "a"));
	EXPECT_EQ(POLLIN, poll_events(outer));
	EXPECT_EQ(0, poll_events(inner));
}

TEST_F(pair, deleted_agreement_ends_nothing_elsewhere)
{
	__u64 h = OPEN(.cookie = 1);

	MUST(enter_namespace(&local_transport));
	ASSERT_EQ(0, agreement_del("opaque"));
	SEND(server, RESPONSE, .handle = h);
	RECV(client, RESPONSE, .cookie = 1);
	EXPECT_EQ(0, counter(NPAMP_A_STATS_RESPONSES));
}

/* The module's check at unload finds what a dying namespace would leave. */
TEST_F(pair, sockets_outlive_the_last_process_of_their_namespace)
{
	int listener = listen_service("a", 1);
	__u64 h = OPEN(.cookie = 1, .timeout_ns = HOUR);

	ASSERT_EQ(0, connect_service(new_socket(), "a"));
	ASSERT_EQ(0, unshare(CLONE_NEWNET));
	SEND(server, EVENT, .handle = h);
	RECV(client, EVENT, .cookie = 1);
	SEND(client, REQUEST, .timeout_ns = MS);
	EXPECT_EQ(POLLIN, poll_events(listener));
}

TEST_HARNESS_MAIN
