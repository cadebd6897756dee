// SPDX-License-Identifier: GPL-2.0
/* With no cgroup, a user cannot park large messages where no sender is held back by them. */
#define LOCAL_ONLY
#include "lib/fixture.h"

#include "lib/rule.h"

#define LARGE		(15 << 20)
#define TRIES		40
/* The allowance of 32 MiB, and the message that passes it. */
#define MOST_PARKED	3

static const struct end plain = { .plain = true, .only = "opaque" };
static char zeros[LARGE];

static long send_large(int fd)
{
	return send(fd, zeros, LARGE, 0);
}

static int client_of(uid_t uid, const char *name)
{
	int fd = new_socket();

	return configure(fd, plain) && !connect_as(uid, fd, name) ? fd : -1;
}

/* How many large messages closed senders could leave, or -1.  @listener accepts them, if any. */
static int park(uid_t uid, const char *name, int listener)
{
	int parked = 0;

	for (int i = 0; i < TRIES; i++) {
		int fd = client_of(uid, name);
		long size;

		if (listener >= 0 && accept(listener, NULL, NULL) < 0)
			return -1;
		size = result(send(fd, zeros, LARGE, MSG_DONTWAIT));
		if (size != LARGE && size != -EAGAIN)
			return complain("send: %ld", size) - 1;
		parked += size == LARGE;
		close(fd);
	}
	return parked;
}

#define EXPECT_FEW(parked) do {			\
	int count = parked;			\
						\
	EXPECT_LE(1, count);			\
	EXPECT_GE(MOST_PARKED, count);		\
} while (0)

TEST_F(pair, connections_that_nobody_accepts)
{
	ASSERT_LE(0, listen_as(AGENT, "own", plain));
	EXPECT_FEW(park(AGENT, "own", -1));
}

TEST_F(pair, connections_that_nobody_reads)
{
	EXPECT_FEW(park(AGENT, "own", listen_as(AGENT, "own", plain)));
}

TEST_F(pair, other_users_and_small_messages_go_on)
{
	ASSERT_LE(0, listen_as(AGENT, "own", plain));
	ASSERT_LE(0, listen_as(0, "other", plain));
	EXPECT_FEW(park(AGENT, "own", -1));
	EXPECT_EQ(5, send(client_of(AGENT, "own"), "small", 5, MSG_DONTWAIT));
	EXPECT_EQ(LARGE, send(client_of(AGENT - 1, "own"), zeros, LARGE, MSG_DONTWAIT));
	EXPECT_EQ(LARGE, send(client_of(AGENT, "other"), zeros, LARGE, MSG_DONTWAIT));
}

TEST_F(pair, sender_waits_until_the_service_catches_up)
{
	int listener = listen_as(0, "slow", plain);
	struct sleeper sender;

	EXPECT_FEW(park(AGENT, "slow", -1));
	MUST(sleeps(&sender, send_large, client_of(AGENT, "slow")));
	for (int i = 0; i < TRIES; i++)
		close(accept(listener, NULL, NULL));
	EXPECT_EQ(LARGE, sleeper_result(&sender));
}

TEST_F(pair, room_comes_back_with_the_listener_closed)
{
	for (int i = 0; i < 2; i++) {
		int listener = listen_as(AGENT, "own", plain);

		EXPECT_FEW(park(AGENT, "own", -1));
		close(listener);
	}
}

TEST_HARNESS_MAIN
