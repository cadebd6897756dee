// SPDX-License-Identifier: GPL-2.0
/* Outcomes, batches and back-pressure, mostly on opaque carriage. */
#include <kselftest_harness.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "../kernel/lib/control.h"
#include "pair.h"

static int unread(struct npamp_conn *conn)
{
	int octets = -1;

	ioctl(npamp_fd(conn), FIONREAD, &octets);
	return octets;
}

static void block_client(void)
{
	while (!npamp_congested(client))
		put(client, MSG(.kind = NPAMP_NOTIFY, .body = pattern(60000)));
}

/* Reads to the end of the input, and counts the messages of one kind. */
static int drain(struct npamp_conn *conn, int kind)
{
	int count = 0;

	while (take(conn))
		count += got->kind == kind;
	return count;
}

TEST(opaque_carries_any_octets)
{
	/* NLIP, LMOS, the head of an AMQP frame, and what a TLV begins with. */
	const struct npamp_span bodies[] = {
		OCTETS("{\"format\":\"text\"}"), OCTETS("{\"messageType\":\"event\"}"),
		OCTETS("\0\0\0\x21\x02\0\0\0"), OCTETS("\0\x13\0\x02"), OCTETS(""), pattern(70000),
	};

	pair("opaque");
	for (size_t i = 0; i < ARRAY_SIZE(bodies); i++) {
		int content = 1 + i % NPAMP_CONTENT_GRPC;
		__s64 theirs = deliver(MSG(.body = bodies[i], .content = content,
					   .method = OCTETS("m")), NULL);

		EXPECT_TRUE(same(bodies[i], got->body) && is("m", got->method));
		EXPECT_TRUE(got->content == content && !got->lmos && !got->http);
		put(server, MSG(.exchange = theirs, .body = bodies[i]));
		ASSERT_EQ(NPAMP_RESPONSE, take(client));
		EXPECT_TRUE(same(bodies[i], got->body));
	}
}

TEST(opaque_stream_keeps_its_octets_and_type)
{
	__s64 theirs;

	pair("opaque");
	theirs = deliver(MSG(), NULL);
	put(server, MSG(.exchange = theirs, .kind = NPAMP_EVENT, .body = OCTETS("a\0"),
			.content = NPAMP_CONTENT_GRPC));
	put(server, MSG(.exchange = theirs, .kind = NPAMP_END, .body = OCTETS("\xff")));
	ASSERT_EQ(NPAMP_EVENT, take(client));
	EXPECT_TRUE(same(OCTETS("a\0"), got->body));
	ASSERT_EQ(NPAMP_EVENT, take(client));
	EXPECT_TRUE(is("\xff", got->body) && got->content == NPAMP_CONTENT_GRPC && !got->outcome);
	ASSERT_EQ(NPAMP_END, take(client));
	EXPECT_TRUE(got->outcome);
}

TEST(replies_match_in_any_order)
{
	__s64 theirs[100];
	char names[100];

	pair("opaque");
	for (int i = 0; i < 100; i++)
		theirs[i] = deliver(MSG(.data = &names[i]), NULL);
	for (int i = 100; i--;)
		put(server, MSG(.exchange = theirs[i], .kind = i % 2 ? NPAMP_ERROR : 0,
				.body = pattern(i + 1)));
	for (int i = 100; i--;) {
		ASSERT_EQ(i % 2 ? NPAMP_ERROR : NPAMP_RESPONSE, take(client));
		ASSERT_TRUE(got->data == &names[i] && same(pattern(i + 1), got->body));
	}
}

TEST(small_messages_wait_for_one_send)
{
	struct pollfd pfd;

	pair("opaque");
	EXPECT_EQ(-1, npamp_pollfd(client, &pfd));
	for (int i = 0; i < 100; i++)
		put(client, MSG(.kind = NPAMP_NOTIFY, .body = pattern(100)));
	EXPECT_EQ(0, unread(server));
	EXPECT_EQ(0, npamp_pollfd(client, &pfd));
	EXPECT_EQ(-EAGAIN, npamp_next(client, &got, 0, &why));
	EXPECT_GT(unread(server), 100 * 100);
	EXPECT_EQ(100, drain(server, NPAMP_NOTIFY));
}

TEST(refusal_in_a_batch_loses_nothing)
{
	__s64 refused;
	char note;

	pair("opaque");
	put(client, MSG(.body = OCTETS("1")));
	refused = put(client, MSG(.label = NPAMP_EFFECT_DESTRUCTIVE));
	put(client, MSG(.kind = NPAMP_NOTIFY, .unlabelled = true, .data = &note));
	put(client, MSG(.body = OCTETS("2")));

	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_TRUE(got->exchange == refused && got->outcome && got->last);
	EXPECT_TRUE(got->failure->retry_safe && got->failure->reason == NPAMP_R_CEILING);
	EXPECT_TRUE(got->failure->sys_errno == EACCES && says(got->failure, "SafetyPolicy: "));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_TRUE(!got->exchange && got->data == &note && !got->outcome);
	EXPECT_EQ(0, take(client));
	EXPECT_TRUE(take(server) && is("1", got->body));
	EXPECT_TRUE(take(server) && is("2", got->body));
}

TEST(refusal_looks_the_same_as_an_errno_or_a_record)
{
	pair("opaque");
	put(server, MSG(.exchange = deliver(MSG(), NULL), .kind = NPAMP_FAILED,
			.error = NPAMP_E_SAFETY_POLICY));
	put(client, MSG(.label = NPAMP_EFFECT_DESTRUCTIVE, .body = pattern(100000)));
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(NPAMP_FAILED, take(client));
		EXPECT_TRUE(got->outcome && got->failure->retry_safe);
		EXPECT_EQ(NPAMP_E_SAFETY_POLICY, got->failure->error);
		EXPECT_EQ(EACCES, got->failure->sys_errno);
	}
	EXPECT_EQ(0, take(client));
}

TEST(protocol_is_chosen_by_agreement_alone)
{
	pair_with(OPTIONS(.protocol = "opaque"), OPTIONS(.protocol = "nlip"));
	put(client, MSG(.method = OCTETS("POST /nlip"), .body = OCTETS("{}")));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_EQ(NPAMP_E_PROTOCOL_UNSUPPORTED, got->failure->error);
	EXPECT_EQ(-ENOPROTOOPT, npamp_carriage("none", &why));
	EXPECT_TRUE(says(&why, "npampctl agreement add"));
}

TEST(refused_event_fails_its_stream)
{
	__s64 theirs;

	pair("opaque");
	theirs = deliver(MSG(), NULL);
	for (int content = NPAMP_CONTENT_JSON; content <= NPAMP_CONTENT_CBOR; content++)
		put(server, MSG(.exchange = theirs, .kind = NPAMP_EVENT, .body = OCTETS("x"),
				.content = content));
	put(server, MSG(.exchange = theirs, .kind = NPAMP_END));
	ASSERT_EQ(NPAMP_EVENT, take(client));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_EQ(NPAMP_E_NOT_DELIVERED, got->failure->error);
	ASSERT_EQ(NPAMP_FAILED, take(server));
	EXPECT_TRUE(got->last && got->failure->reason == NPAMP_R_CONTENT_TYPE);
}

TEST(refused_event_of_a_requester_is_its_outcome)
{
	__s64 mine;

	pair("stream");
	deliver(MSG(), &mine);
	put(client, MSG(.exchange = mine, .kind = NPAMP_EVENT, .label = NPAMP_EFFECT_DESTRUCTIVE));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_TRUE(got->outcome && !got->failure->retry_safe);
	EXPECT_EQ(NPAMP_CANCEL, take(server));
	EXPECT_EQ(0, take(client));
	EXPECT_EQ(0, counter(NPAMP_A_STATS_EXCHANGES));
}

TEST(close_gives_each_request_one_outcome)
{
	__s64 seen;

	pair("opaque");
	deliver(MSG(), &seen);
	put(client, MSG());
	npamp_flush(client, 0, NULL);
	put(client, MSG());
	npamp_close(server);
	server = NULL;
	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(NPAMP_FAILED, take(client));
		EXPECT_TRUE(got->outcome && got->failure->error == NPAMP_E_NOT_DELIVERED);
		EXPECT_EQ(got->exchange != seen, got->failure->retry_safe);
	}
	EXPECT_EQ(0, npamp_next(client, &got, -1, &why));
}

TEST(half_close_still_gets_its_reply_and_cancel)
{
	__s64 first, second, mine;
	struct pollfd pfd;

	pair("opaque");
	first = deliver(MSG(), NULL);
	second = deliver(MSG(), &mine);
	shutdown(npamp_fd(client), SHUT_WR);
	EXPECT_EQ(-EAGAIN, npamp_next(server, &got, 0, &why));
	EXPECT_GT(npamp_pollfd(server, &pfd), 0);
	EXPECT_EQ(0, poll(&pfd, 1, 0));

	put(server, MSG(.exchange = first, .body = OCTETS("late")));
	EXPECT_TRUE(take(client) && is("late", got->body));
	npamp_cancel(client, mine);
	ASSERT_EQ(1, npamp_next(server, &got, -1, &why));
	EXPECT_TRUE(got->kind == NPAMP_CANCEL && got->exchange == second && got->last);
	EXPECT_EQ(0, npamp_next(server, &got, -1, &why));
}

TEST(data_comes_back_last_exactly_once)
{
	__s64 theirs;
	char data;

	pair("opaque");
	theirs = deliver(MSG(), NULL);
	ASSERT_EQ(0, npamp_set_data(server, theirs, &data));
	put(server, MSG(.exchange = theirs));
	EXPECT_FALSE(npamp_may_send(server, theirs));
	EXPECT_EQ(-EBADE, put(server, MSG(.exchange = theirs)));
	ASSERT_EQ(NPAMP_DONE, take(server));
	EXPECT_TRUE(got->last && got->data == &data);
	EXPECT_EQ(0, take(server));
	EXPECT_EQ(-ENOENT, npamp_set_data(server, theirs, &data));
}

TEST(done_without_an_answer_is_not_a_success)
{
	pair("opaque");
	put(server, MSG(.exchange = deliver(MSG(), NULL), .kind = NPAMP_DONE));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_TRUE(says(got->failure, "no answer"));
}

TEST(failure_says_whether_work_began)
{
	static const struct { const char *text; bool safe; } cases[] = {
		{ "all workers are busy", true }, { "", true }, { "it crashed", false },
		{ NPAMP_UNSTARTED_TEXT ", said the command after its work", false },
	};

	pair("opaque");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		put(server, MSG(.exchange = deliver(MSG(), NULL), .kind = NPAMP_FAILED,
				.body = npamp_str(cases[i].text), .retry_safe = cases[i].safe));
		ASSERT_EQ(NPAMP_FAILED, take(client));
		EXPECT_EQ(cases[i].safe, got->failure->retry_safe);
		EXPECT_TRUE(says(got->failure, cases[i].text));
	}
}

TEST(member_of_a_later_library_is_refused)
{
	pair("http");
	EXPECT_EQ(-EINVAL, put(client, MSG(.reserved[5] = 1)));
	EXPECT_EQ(-EINVAL, put(client, MSG(.http = HTTP(.reserved[0] = 1))));
	EXPECT_EQ(-EINVAL, npamp_listen("@a", OPTIONS(.protocol = "http", .reserved[7] = 1), &why));
	EXPECT_TRUE(says(&why, "upgrade libnpamp"));
}

TEST(only_a_gateway_sees_a_gateways_request)
{
	const struct npamp_message request = { .id = OCTETS(NPAMP_GATEWAY_ID) };

	pair("opaque");
	put(client, &request);
	EXPECT_EQ(0, take(server));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_EQ(NPAMP_E_METHOD_UNSUPPORTED, got->failure->error);
	pair_with(OPTIONS(.protocol = "opaque"), OPTIONS(.protocol = "opaque", .gateway = true));
	deliver(&request, NULL);
}

/* Records of every size share the arena's blocks, pass them by, and are dropped from them. */
TEST(queue_keeps_each_message_whole_and_in_order)
{
	TH_LOG("seed %u", seed_random());
	pair("opaque");
	for (int round = 0; round < 20; round++) {
		size_t sizes[100], count = 0, seen = 0;

		while (count < ARRAY_SIZE(sizes)) {
			size_t size = random() % (1 << random() % 17);

			if (random() % 4) {
				put(client, MSG(.kind = NPAMP_NOTIFY, .body = pattern(size)));
				sizes[count++] = size;
			} else {
				npamp_cancel(client, put(client, MSG(.body = pattern(size))));
			}
		}
		while (take(server)) {
			if (got->kind == NPAMP_NOTIFY)
				ASSERT_TRUE(seen < count &&
					    same(pattern(sizes[seen++]), got->body));
		}
		ASSERT_EQ(count, seen);
		drain(client, NPAMP_END);
	}
}

TEST(congestion_ends_with_drained)
{
	struct pollfd pfd;
	int sent;

	pair("stream");
	sent = congest(server, deliver(MSG(), NULL), 1000, false);
	EXPECT_EQ(-1, npamp_pollfd(server, &pfd));
	EXPECT_TRUE((pfd.events & POLLOUT) && !poll(&pfd, 1, 0));
	EXPECT_EQ(-EAGAIN, npamp_flush(server, 0, &why));
	EXPECT_EQ(sent, drain(client, NPAMP_EVENT));
	EXPECT_EQ(NPAMP_DRAINED, take(server));
	EXPECT_FALSE(npamp_congested(server));
}

TEST(pause_stops_reading_and_not_sending)
{
	struct pollfd pfd;
	__s64 theirs;

	pair("opaque");
	put(client, MSG());
	theirs = deliver(MSG(), NULL);
	npamp_pause(server, true);
	put(server, MSG(.exchange = theirs));
	EXPECT_EQ(0, take(server));
	EXPECT_GT(unread(client), 0);
	EXPECT_TRUE(npamp_pollfd(server, &pfd) == -1 && pfd.fd == -1);
	npamp_pause(server, false);
	EXPECT_EQ(0, npamp_pollfd(server, &pfd));
	EXPECT_EQ(NPAMP_REQUEST, take(server));
}

TEST(client_that_never_reads_gets_bounded_answers)
{
	int answered = 0;

	pair("opaque");
	for (int i = 0; i < 200; i++)
		put(client, MSG());
	for (; take(server) == NPAMP_REQUEST; answered++)
		put(server, MSG(.exchange = got->exchange, .body = pattern(100000)));
	EXPECT_LT(answered, 100);

	for (int replies = 0; replies < 200; replies += drain(client, NPAMP_RESPONSE))
		while (take(server))
			if (got->kind == NPAMP_REQUEST)
				put(server, MSG(.exchange = got->exchange));
}

TEST(cancel_passes_buffered_output_and_hides_events)
{
	__s64 mine, theirs;

	pair("stream");
	theirs = deliver(MSG(), &mine);
	for (int i = 0; i < 5; i++)
		put(server, MSG(.exchange = theirs, .kind = NPAMP_EVENT, .body = pattern(9)));
	ASSERT_EQ(NPAMP_EVENT, take(client));
	block_client();

	npamp_cancel(client, mine);
	ASSERT_EQ(NPAMP_END, take(client));
	EXPECT_TRUE(got->cancelled && got->outcome && got->event_id == 5);
	EXPECT_TRUE(npamp_congested(client));
	EXPECT_EQ(1, drain(server, NPAMP_CANCEL));
}

TEST(cancel_drops_the_producers_backlog)
{
	__s64 mine, theirs, other;

	pair("stream");
	theirs = deliver(MSG(), &mine);
	other = deliver(MSG(), NULL);
	congest(server, theirs, 1000, false);
	put(server, MSG(.exchange = other, .body = OCTETS("behind")));
	npamp_cancel(client, mine);
	ASSERT_EQ(NPAMP_END, take(client));
	EXPECT_TRUE(take(client) && is("behind", got->body));
	EXPECT_EQ(1, drain(server, NPAMP_CANCEL));
}

TEST(cancel_withdraws_an_unsent_request)
{
	pair("opaque");
	npamp_cancel(client, put(client, MSG()));
	ASSERT_EQ(NPAMP_END, take(client));
	EXPECT_TRUE(got->cancelled && got->outcome);
	EXPECT_EQ(0, take(server));
}

TEST(timeout_holds_in_the_kernel_and_in_the_queue)
{
	pair("opaque");
	for (int queued = 0; queued < 2; queued++) {
		__s64 mine = put(client, MSG(.timeout_ns = 20000000));

		ASSERT_EQ(1, npamp_next(client, &got, -1, &why));
		ASSERT_TRUE(got->kind == NPAMP_FAILED && got->exchange == mine);
		EXPECT_TRUE(got->failure->reason == NPAMP_R_DEADLINE && got->failure->retry_safe);
		block_client();
	}
	EXPECT_EQ(0, drain(server, NPAMP_REQUEST));
}

TEST(listen_connect_and_accept)
{
	const struct npamp_options options = { .protocol = "opaque" };
	int listener;

	agree();
	EXPECT_EQ(NULL, npamp_connect("@svc", &options, &why));
	EXPECT_TRUE(why.sys_errno == ECONNREFUSED && says(&why, "nothing listens at @svc"));
	listener = npamp_listen("@svc", &options, &why);
	ASSERT_GE(listener, 0);
	EXPECT_EQ(-EADDRINUSE, npamp_listen("@svc", &options, &why));
	EXPECT_TRUE(!npamp_accept(listener, &options, &why) && why.sys_errno == EAGAIN);

	client = npamp_connect("@svc", &options, &why);
	server = npamp_accept(listener, &options, &why);
	ASSERT_TRUE(client && server);
	put(server, MSG(.body = OCTETS("either end may ask")));
	EXPECT_EQ(NPAMP_REQUEST, take(client));
}

TEST_HARNESS_MAIN
