// SPDX-License-Identifier: GPL-2.0
/* The replay buffer, and resume from both sides. */
#include <kselftest_harness.h>
#include <malloc.h>
#include <sys/socket.h>

#include "pair.h"

#define STREAMS	4
#define EVENTS	60

/* An event's length tells its id. */
static __s64 produce(__s64 exchange, int first, int last)
{
	__s64 result = 0;

	for (int id = first; id <= last; id++)
		result = put(server, MSG(.exchange = exchange, .kind = NPAMP_EVENT,
					 .resumable = true, .body = pattern(id)));
	return result;
}

static bool consume(__s64 exchange, int first, int last)
{
	for (int id = first; id <= last; id++) {
		while (take(server))
			;
		if (take(client) != NPAMP_EVENT || got->exchange != exchange ||
		    got->event_id != id || !same(pattern(id), got->body))
			return false;
	}
	return true;
}

TEST(live_stream_replays_what_was_read_ahead)
{
	__s64 mine, theirs;

	pair("stream");
	theirs = deliver(MSG(.method = OCTETS("watch")), &mine);
	produce(theirs, 1, 6);
	ASSERT_TRUE(consume(mine, 1, 3));
	EXPECT_EQ(-ERANGE, npamp_resume(client, mine, 4, &why));
	ASSERT_EQ(0, npamp_resume(client, mine, 1, &why));
	EXPECT_EQ(0, take(client));
	EXPECT_TRUE(consume(mine, 2, 6));
	EXPECT_EQ(0, take(client));
}

TEST(ended_stream_has_a_second_outcome)
{
	__s64 mine, theirs;

	pair("stream");
	theirs = deliver(MSG(), &mine);
	produce(theirs, 1, 3);
	put(server, MSG(.exchange = theirs, .kind = NPAMP_END, .body = pattern(4)));
	for (int cursor = 0; cursor < 3; cursor++) {
		ASSERT_TRUE(consume(mine, cursor + 1, 4));
		ASSERT_EQ(NPAMP_END, take(client));
		EXPECT_TRUE(got->outcome && got->last);
		EXPECT_EQ(0, take(client));
		ASSERT_EQ(0, npamp_resume(client, mine, cursor + 1, &why));
	}
}

TEST(resume_as_the_stream_ends_gives_the_last_event_once)
{
	__s64 mine, theirs;

	pair("stream");
	theirs = deliver(MSG(), &mine);
	produce(theirs, 1, 3);
	put(server, MSG(.exchange = theirs, .kind = NPAMP_END));
	ASSERT_TRUE(consume(mine, 1, 2));
	ASSERT_EQ(0, npamp_resume(client, mine, 1, &why));
	ASSERT_TRUE(consume(mine, 2, 3));
	EXPECT_EQ(NPAMP_END, take(client));
	EXPECT_EQ(0, take(client));
}

TEST(unread_resume_holds_only_its_stream)
{
	__s64 mine, theirs, my_other, other;

	pair("stream");
	theirs = deliver(MSG(), &mine);
	other = deliver(MSG(), &my_other);
	produce(theirs, 1, 2);
	ASSERT_TRUE(consume(mine, 1, 2));
	ASSERT_EQ(0, npamp_resume(client, mine, 0, &why));

	npamp_pause(server, true);
	produce(theirs, 3, 4);
	produce(other, 1, 1);
	put(server, MSG(.exchange = theirs, .body = OCTETS("after the events")));
	EXPECT_EQ(-EAGAIN, npamp_flush(server, -1, &why));
	EXPECT_TRUE(consume(my_other, 1, 1));
	EXPECT_TRUE(consume(mine, 1, 4));
	EXPECT_EQ(NPAMP_RESPONSE, take(client));
}

TEST(events_that_were_not_kept_cannot_be_resumed)
{
	__s64 mine, theirs;

	pair_with(OPTIONS(.protocol = "stream"),
		  OPTIONS(.protocol = "stream", .replay_size = 1000));
	theirs = deliver(MSG(), &mine);
	put(server, MSG(.exchange = theirs, .kind = NPAMP_EVENT, .body = pattern(1)));
	ASSERT_TRUE(consume(mine, 1, 1));
	EXPECT_EQ(-ESPIPE, npamp_resume(client, mine, 0, &why));

	produce(theirs, 2, 30);
	ASSERT_TRUE(consume(mine, 2, 30));
	ASSERT_EQ(0, npamp_resume(client, mine, 28, &why));
	ASSERT_TRUE(consume(mine, 29, 30));

	ASSERT_EQ(0, npamp_resume(client, mine, 5, &why));
	EXPECT_TRUE(take(server) == NPAMP_FAILED && got->last);
	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_TRUE(got->outcome && says(got->failure, "NotResumable"));
}

TEST(cancelled_stream_cannot_be_resumed)
{
	__s64 mine;

	pair("stream");
	produce(deliver(MSG(), &mine), 1, 2);
	ASSERT_TRUE(consume(mine, 1, 1));
	npamp_cancel(client, mine);
	EXPECT_EQ(-ESPIPE, npamp_resume(client, mine, 0, &why));
	EXPECT_EQ(NPAMP_END, take(client));
}

static size_t heap_used(void)
{
	return mallinfo2().uordblks + mallinfo2().hblkhd;
}

TEST(room_for_a_large_message_outlasts_it_briefly)
{
	const struct npamp_span body = pattern(1 << 20);
	struct pollfd pfd;
	size_t before;
	int ms;

	pair("stream");
	before = heap_used();
	put(server, MSG(.exchange = deliver(MSG(.body = body), NULL)));
	ASSERT_EQ(NPAMP_RESPONSE, take(client));
	ASSERT_EQ(0, take(server));
	EXPECT_GT(heap_used(), before + body.len);
	while ((ms = npamp_pollfd(server, &pfd)) >= 0)
		ASSERT_EQ(-EAGAIN, npamp_next(server, &got, ms, &why));
	EXPECT_LT(heap_used(), before + body.len / 4);
}

TEST(memory_is_bounded_and_returned)
{
	size_t before;

	agree();
	before = heap_used();
	pair_with(OPTIONS(.protocol = "stream"),
		  OPTIONS(.protocol = "stream", .replay_size = 100000));
	for (int i = 0; i < 4000; i++) {
		put(server, MSG(.exchange = deliver(MSG(), NULL), .kind = NPAMP_END,
				.resumable = true, .body = pattern(1000)));
		ASSERT_TRUE(take(client) == NPAMP_EVENT && take(client) == NPAMP_END);
	}
	/* 1,024 ended streams at each end; all 4,000 would take three times this. */
	EXPECT_LT(heap_used() - before, 1500000);
	npamp_close(client);
	npamp_close(server);
	/* The allocator caches a few blocks of each size. */
	EXPECT_LT(heap_used(), before + 50000);
}

struct model {
	__s64 mine, theirs;
	int produced, next, outcomes;
	bool cancelled;
};

static size_t size_of(int id)
{
	return id % 7 ? id : 20000 + id;
}

static void step_producer(struct model *stream)
{
	int id = stream->produced + 1;

	if (id <= EVENTS + 1 && npamp_may_send(server, stream->theirs))
		put(server, MSG(.exchange = stream->theirs, .resumable = true,
				.kind = id > EVENTS ? NPAMP_END : NPAMP_EVENT,
				.body = pattern(id > EVENTS ? 0 : size_of(id))));
	stream->produced++;
}

static bool step_consumer(void)
{
	struct model *stream;

	if (npamp_next(client, &got, 0, &why) <= 0 || got->kind == NPAMP_DRAINED)
		return true;
	stream = got->data;
	if (stream->outcomes)
		return false;
	stream->outcomes += got->outcome;
	if (got->kind == NPAMP_END)
		return stream->cancelled ? got->cancelled : stream->next == EVENTS + 1;
	return got->kind == NPAMP_EVENT && !stream->cancelled && got->event_id == stream->next &&
	       same(pattern(size_of(stream->next++)), got->body);
}

static bool step(struct model *stream)
{
	int choice = random() % 100, cursor = random() % stream->next;

	if (choice < 35) {
		step_producer(stream);
	} else if (choice < 50) {
		return npamp_next(server, &got, 0, &why) <= 0 || got->kind != NPAMP_FAILED;
	} else if (choice < 98 || stream->outcomes) {
		return step_consumer();
	} else if (random() % 8 == 0) {
		npamp_cancel(client, stream->mine);
		stream->cancelled = true;
	} else if (!npamp_resume(client, stream->mine, cursor, &why)) {
		stream->next = cursor + 1;
	}
	return true;
}

/* Whatever the interleaving: the right event next, and one outcome. */
TEST(random_resumes_and_cancels_through_a_small_buffer)
{
	unsigned int seed = seed_random();

	for (int round = 0; round < 12; round++) {
		struct model streams[STREAMS] = {};
		int open = STREAMS;

		pair("stream");
		setsockopt(npamp_fd(server), SOL_SOCKET, SO_SNDBUF, &(int){ 8192 }, sizeof(int));
		for (int i = 0; i < STREAMS; i++) {
			streams[i].theirs = deliver(MSG(.data = &streams[i]), &streams[i].mine);
			streams[i].next = 1;
		}
		for (int steps = 0; open; steps++) {
			ASSERT_TRUE(steps < 200000 && step(&streams[random() % STREAMS]))
				TH_LOG("seed %u, round %d, step %d, kind %d: %s", seed, round,
				       steps, got->kind, got->failure ? got->failure->text : "");
			open = 0;
			for (int i = 0; i < STREAMS; i++)
				open += !streams[i].outcomes;
		}
		while (take(server) || take(client))
			ASSERT_FALSE(got->outcome);

		/* The server finishes only if it has no exchange open. */
		shutdown(npamp_fd(client), SHUT_WR);
		ASSERT_EQ(0, npamp_next(server, &got, 0, &why));
	}
}

TEST_HARNESS_MAIN
