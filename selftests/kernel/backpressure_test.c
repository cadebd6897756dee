// SPDX-License-Identifier: GPL-2.0
/* What a sender may queue, and what still works when it may not. */
#define LOCAL_ONLY
#include "lib/fixture.h"

#define KILOBYTE	.data = noise(1000, 1), .size = 1000

static int send_buffer(int fd)
{
	return get_option(fd, SOL_SOCKET, SO_SNDBUF);
}

static long do_send(int fd)
{
	return record_send(fd, MSG(NOTIFY, .data = "late"), 0);
}

TEST_F(pair, charge_follows_the_queue)
{
	long count;

	EXPECT_EQ(0, queue_size(client, SIOCOUTQ));
	count = fill(client, MSG(NOTIFY, KILOBYTE));
	ASSERT_LE(send_buffer(client) / 4000, count);
	ASSERT_GE(send_buffer(client) / 1000 + 1, count);
	EXPECT_LE(send_buffer(client), queue_size(client, SIOCOUTQ));
	EXPECT_EQ(0, poll_events(client) & POLLOUT);
	while (count--)
		RECV(server, NOTIFY, KILOBYTE);
	QUIET(server);
	EXPECT_EQ(0, queue_size(client, SIOCOUTQ));
}

TEST_F(pair, empty_messages_are_charged)
{
	static const int kinds[] = { NPAMP_NOTIFY, NPAMP_REQUEST };

	for_each(kind, kinds) {
		long count;

		CONNECT(ANY, ANY);
		count = fill(client, &(struct msg){ *kind });
		ASSERT_LT(0, count);
		ASSERT_GE(send_buffer(client) / sizeof(struct npamp_record) + 1, count);
	}
}

TEST_F(pair, empty_queue_admits_any_legal_size)
{
	size_t size = NPAMP_MAX_FRAME - 1024;
	void *data = noise(size, 1);

	ASSERT_EQ(0, set_option(client, SOL_SOCKET, SO_SNDBUF, 1));
	ASSERT_LT(0, record_send(client, MSG(NOTIFY, .data = data, .size = size), MSG_DONTWAIT));
	ASSERT_EQ(-EAGAIN, record_send(client, MSG(NOTIFY), MSG_DONTWAIT));
	RECV(server, NOTIFY, .data = data, .size = size);
	SEND(client, NOTIFY);
}

TEST_F(pair, large_batch_stops_at_the_limit)
{
	struct msg *msg = MSG(NOTIFY, KILOBYTE);
	char *batch = malloc(4 << 20);
	size_t size = 0, one = record_build(batch, msg);
	long taken;

	while (size + one <= 4 << 20)
		size += record_build(batch + size, msg);
	taken = send(client, batch, size, MSG_DONTWAIT);
	ASSERT_LT(0, taken);
	ASSERT_EQ(0, taken % one);
	ASSERT_GE(2 * send_buffer(client), taken);
	ASSERT_EQ(taken, queue_size(server, SIOCINQ));
}

TEST_F(pair, sender_wakes_when_the_charge_is_half)
{
	struct sleeper sender;

	/* A send whose time is up would find the room, and hide that nothing woke it. */
	ASSERT_EQ(0, set_timeout(client, SO_SNDTIMEO, 0));
	ASSERT_LT(0, fill(client, MSG(NOTIFY, KILOBYTE)));
	MUST(sleeps(&sender, do_send, client));
	while (queue_size(client, SIOCOUTQ) > send_buffer(client) / 2)
		RECV(server, NOTIFY);
	MUST(eventually(sender.returned) ||
	     complain("it sleeps with %d charged", queue_size(client, SIOCOUTQ)));
	ASSERT_LT(0, sleeper_result(&sender));
}

TEST_F(pair, full_queue_stops_neither_receiving_nor_a_cancel)
{
	__u64 h = OPEN(.cookie = 1, .protocol = STREAM);
	long count = fill(client, MSG(NOTIFY, KILOBYTE));
	struct sleeper sender;

	MUST(sleeps(&sender, do_send, client));
	ASSERT_EQ(-EAGAIN, record_send(client, MSG(NOTIFY), MSG_DONTWAIT));
	SEND(server, EVENT, .handle = h);
	RECV(client, EVENT, .cookie = 1);
	ASSERT_LT(0, record_send(client, MSG(CANCEL, .cookie = 1), MSG_DONTWAIT));
	RECV(client, END, .cookie = 1, .flags = NPAMP_F_CANCEL_ACK);
	REFUSED(server, CANCELLED, EVENT, .handle = h);
	while (count--)
		RECV(server, NOTIFY);
	RECV(server, CANCEL, .handle = h);
	ASSERT_LT(0, sleeper_result(&sender));
}

TEST_F(pair, outcome_needs_no_room)
{
	OPEN(.cookie = 1);
	ASSERT_LT(0, fill(server, MSG(NOTIFY, KILOBYTE)));
	ASSERT_EQ(0, agreement_del("opaque"));
	while (record_recv(client, MSG_DONTWAIT) > 0 && got->kind == NPAMP_NOTIFY)
		;
	MUST(record_is(got, MSG(ERROR, .cookie = 1, ABORTED(AGREEMENT_GONE))));
}

TEST_F(pair, blocked_request_leaves_nothing_behind)
{
	long count = fill(client, MSG(NOTIFY, KILOBYTE));

	ASSERT_EQ(-EAGAIN, record_send(client, MSG(REQUEST, .cookie = 1, .id = "x"),
				       MSG_DONTWAIT));
	while (count--)
		RECV(server, NOTIFY);
	OPEN(.cookie = 1, .id = "x");
}

TEST_F(pair, other_associations_go_on)
{
	ASSERT_LT(0, fill(client, MSG(NOTIFY, KILOBYTE)));
	ASSERT_LE(0, dup(client) | dup(server));
	CONNECT(ANY, ANY);
	OPEN(.cookie = 1);
}

TEST_F(pair, dropped_events_give_their_room_back)
{
	__u64 h = OPEN(.cookie = 1, .protocol = STREAM);

	for (int behind_a_message = 0; behind_a_message < 2; behind_a_message++) {
		if (behind_a_message)
			SEND(server, NOTIFY);
		ASSERT_LT(0, fill(server, MSG(EVENT, .handle = h, KILOBYTE,
					      .flags = NPAMP_F_RESUMABLE)));
		SEND(client, RESUME, .cookie = 1);
		RECV(server, RESUME);
		if (behind_a_message)
			RECV(client, NOTIFY);
		ASSERT_EQ(0, queue_size(server, SIOCOUTQ));
	}
}

TEST_HARNESS_MAIN
