// SPDX-License-Identifier: GPL-2.0
/* Threads that race.  Each test holds for every order that they can take. */
/* This program needs both CPUs. */
#define LOCAL_ONLY
#include "lib/fixture.h"

#include <sys/epoll.h>

#define EXCHANGES	1500
#define WINDOW		8
#define SENDERS		8
#define MESSAGES	250
#define ROUNDS		100

static atomic_bool delivered[EXCHANGES + 1], stop;

/* Answers each request with two events and an end, as far as it is let. */
static long respond(int fd)
{
	struct npamp_record *record;
	__u64 buffer[512];
	long size;

	while ((size = recv(fd, buffer, sizeof(buffer), 0)) > 0) {
		for_each_record(record, buffer, size) {
			if (record->kind != NPAMP_REQUEST)
				continue;
			delivered[atoi(record_payload(record))] = true;
			record_send(fd, MSG(EVENT, .handle = record->handle), 0);
			record_send(fd, MSG(EVENT, .handle = record->handle), 0);
			record_send(fd, MSG(END, .handle = record->handle), 0);
		}
	}
	return size;
}

/* What the requester knows of each exchange, by cookie. */
static struct fate {
	bool cancelled, retry_safe, over;
	__u64 last_event;
} fates[EXCHANGES + 1];

static long request(int cookie, __u64 timeout_ns)
{
	char number[16];

	sprintf(number, "%d.", cookie);
	return record_send(client, MSG(REQUEST, .cookie = cookie, .protocol = STREAM,
				       .timeout_ns = timeout_ns, .data = number), 0);
}

/* Reads once.  Returns how many exchanges ended, or -1 for a broken promise. */
static int collect(void)
{
	struct npamp_record *record;
	__u64 buffer[512];
	long size = result(recv(client, buffer, sizeof(buffer), 0));
	int ended = 0;

	if (size <= 0)
		return complain("recv: %ld with an outcome missing", size) - 1;
	for_each_record(record, buffer, size) {
		struct fate *fate = &fates[record->cookie];

		if (fate->over)
			return complain("kind %d after the outcome", record->kind) - 1;
		if (record->kind != NPAMP_EVENT) {
			fate->over = true;
			fate->retry_safe = record->flags & NPAMP_F_RETRY_SAFE;
			ended++;
		} else if (fate->cancelled || record->event_id != ++fate->last_event) {
			return complain("an event out of order, or after its cancel") - 1;
		}
	}
	return ended;
}

static bool safe_means_undelivered(void)
{
	for (int i = 1; i <= EXCHANGES; i++)
		if (fates[i].retry_safe && delivered[i])
			return complain("request %d was read, yet is safe to retry", i);
	return true;
}

TEST_F(pair, reply_cancel_and_deadline)
{
	struct sleeper responders[2];
	int next = 1, open = 0, ended;

	srandom(test_seed());
	for_each(responder, responders)
		sleeper_start(responder, respond, server);
	while (next <= EXCHANGES || open) {
		int victim = next - 1 - random() % WINDOW;

		/* Deadlines from 1 us to 30 ms, to suit any machine's speed. */
		for (; next <= EXCHANGES && open < WINDOW; open++)
			ASSERT_LT(0, request(next++, 1000ULL << random() % 16));
		if (victim > 0 && random() % 2) {
			SEND(client, CANCEL, .cookie = victim);
			fates[victim].cancelled = true;
		}
		ended = collect();
		ASSERT_LE(0, ended);
		open -= ended;
	}
	QUIET(client);
	SHUTDOWN(client, SHUT_WR);
	for_each(responder, responders)
		ASSERT_EQ(0, sleeper_result(responder));
	MUST(safe_means_undelivered());
}

static long do_close(int fd)
{
	return close(fd);
}

static long do_shutdown(int fd)
{
	return shutdown(fd, SHUT_RDWR);
}

static long delete_agreement(int fd)
{
	return agreement_del("stream") ?: agreement_add("stream", STREAM, NPAMP_CLASS_STREAM);
}

TEST_F(pair, endings_against_requests_and_deadlines)
{
	static long (*const endings[])(int) = { do_close, do_shutdown, delete_agreement };
	struct sleeper ender;
	int next = 1;

	srandom(test_seed());
	for (int round = 0; round < ROUNDS; round++) {
		int open = 0, ended;

		CONNECT(ANY, ANY);
		sleeper_start(&ender, endings[round % 3], server);
		while (!ender.tid)
			;
		for (int i = 0; i < EXCHANGES / ROUNDS; i++)
			open += request(next++, 1000ULL << random() % 12) > 0;
		ASSERT_EQ(0, sleeper_result(&ender));
		if (ender.call == do_close)
			server = -1;
		for (; open; open -= ended) {
			ended = collect();
			ASSERT_LE(0, ended);
		}
		CLOSE(server);
		AT_END(client);
	}
}

static long dump_sockets(int fd)
{
	int error = 0;

	while (!stop && !error)
		error = control_dump(NPAMP_CMD_SOCKET_GET, NULL, NULL);
	return error;
}

TEST_F(pair, both_closes_against_deadlines_and_a_dump)
{
	struct sleeper dumper, closer;

	sleeper_start(&dumper, dump_sockets, -1);
	for (int round = 0; round < ROUNDS; round++) {
		CONNECT(ANY, ANY);
		for (int i = 0; i < 4; i++) {
			SEND(client, REQUEST, .timeout_ns = (1 + round) * 5000 << i);
			SEND(server, REQUEST, .timeout_ns = (1 + round) * 5000 << i);
		}
		sleeper_start(&closer, do_close, server);
		server = -1;
		CLOSE(client);
		ASSERT_EQ(0, sleeper_result(&closer));
	}
	stop = true;
	ASSERT_EQ(0, sleeper_result(&dumper));
}

static long connect_repeatedly(int fd)
{
	while (!stop) {
		int outcome;

		fd = new_socket();
		outcome = connect_service(fd, "a");
		if (!outcome && !(configure(fd, ANY) && at_end(fd)))
			return 1;
		close(fd);
		if (outcome && outcome != -ECONNREFUSED)
			return -outcome;
	}
	return 0;
}

TEST_F(pair, connect_against_a_closing_listener)
{
	struct sleeper connector;

	sleeper_start(&connector, connect_repeatedly, -1);
	for (int round = 0; round < 5 * ROUNDS; round++) {
		int listener = listen_service("a", 1);

		ASSERT_LE(0, listener);
		close(listener);
	}
	stop = true;
	ASSERT_EQ(0, sleeper_result(&connector));
}

struct stamp {
	int sender, number;
	char filler[3000];
};

static long send_stamps(int fd)
{
	static atomic_int senders;
	struct stamp stamp = { senders++ };

	memset(stamp.filler, stamp.sender, sizeof(stamp.filler));
	for (; stamp.number < MESSAGES; stamp.number++) {
		struct msg *msg = MSG(NOTIFY, .data = &stamp, .size = 9 + stamp.number * 11);

		if (!sent(fd, msg))
			return 1;
	}
	return 0;
}

/* Reads as an edge-triggered server would, so a lost wake-up stops it. */
TEST_F(pair, many_threads_through_a_tiny_buffer)
{
	struct epoll_event event = { EPOLLIN | EPOLLET };
	int epoll = epoll_create1(0), next[SENDERS] = { };
	struct sleeper senders[SENDERS];

	ASSERT_EQ(0, set_option(client, SOL_SOCKET, SO_SNDBUF, 1));
	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, server, &event));
	for_each(sender, senders)
		sleeper_start(sender, send_stamps, client);
	for (int count = 0; count < SENDERS * MESSAGES; count++) {
		const struct stamp *stamp;

		while (record_recv(server, MSG_DONTWAIT) == -EAGAIN)
			ASSERT_EQ(1, epoll_wait(epoll, &event, 1, PATIENCE_MS));
		stamp = (const void *)record_payload(got);
		ASSERT_EQ(next[stamp->sender]++, stamp->number);
		ASSERT_EQ(9 + stamp->number * 11, record_payload_size(got));
		ASSERT_EQ(stamp->sender, stamp->filler[stamp->number * 11]);
	}
	for_each(sender, senders)
		ASSERT_EQ(0, sleeper_result(sender));
}

static long count_messages(int fd)
{
	struct npamp_record buffer[3];
	long size, count = 0;

	while ((size = recv(fd, buffer, sizeof(buffer), 0)) > 0)
		count += size / sizeof(*buffer);
	return size ?: count;
}

TEST_F(pair, many_readers_and_an_edge_triggered_writer)
{
	struct epoll_event event = { EPOLLOUT | EPOLLET };
	struct sleeper readers[4];
	int epoll = epoll_create1(0);
	long total = 0;

	ASSERT_EQ(0, set_option(client, SOL_SOCKET, SO_SNDBUF, 1));
	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, client, &event));
	for_each(reader, readers)
		sleeper_start(reader, count_messages, server);
	for (int i = 0; i < SENDERS * MESSAGES; i++)
		while (record_send(client, MSG(NOTIFY), MSG_DONTWAIT) == -EAGAIN)
			ASSERT_EQ(1, epoll_wait(epoll, &event, 1, PATIENCE_MS));
	CLOSE(client);
	for_each(reader, readers)
		total += sleeper_result(reader);
	ASSERT_EQ(SENDERS * MESSAGES, total);
}

static struct npamp_record shared[2];

static long flip_label(int fd)
{
	while (!stop)
		__atomic_fetch_xor(&shared->label, READ_ONLY ^ DESTRUCTIVE, __ATOMIC_RELAXED);
	return 0;
}

TEST_F(pair, record_changed_during_its_send)
{
	size_t size = record_build(shared, MSG(NOTIFY, .label = READ_ONLY));
	struct sleeper flipper;

	CONNECT(END(), END());
	sleeper_start(&flipper, flip_label, -1);
	for (int i = 0; i < 10 * ROUNDS; i++) {
		long outcome = result(send(client, shared, size, 0));

		if (outcome < 0)
			MUST(refusal_is(client, outcome, NPAMP_R_CEILING));
		else
			RECV(server, NOTIFY, .label = READ_ONLY, .effect = READ_ONLY);
	}
	stop = true;
	sleeper_result(&flipper);
}

static struct npamp_record shifting;

static long shift_kind(int unused)
{
	while (!stop)
		__atomic_fetch_xor(&shifting.kind, NPAMP_CANCEL ^ NPAMP_NOTIFY, __ATOMIC_RELAXED);
	return 0;
}

/* Only a cancel may pass a full queue. */
TEST_F(pair, header_changes_while_it_is_sent)
{
	struct sleeper shifter;
	int queued;

	ASSERT_LT(0, fill(client, MSG(NOTIFY)));
	queued = queue_size(client, SIOCOUTQ);
	record_build(&shifting, MSG(CANCEL));
	sleeper_start(&shifter, shift_kind, -1);
	for (int i = 0; i < 5000; i++)
		send(client, &shifting, sizeof(shifting), MSG_DONTWAIT);
	stop = true;
	sleeper_result(&shifter);
	EXPECT_EQ(queued, queue_size(client, SIOCOUTQ));
}

TEST_HARNESS_MAIN
