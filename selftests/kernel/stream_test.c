// SPDX-License-Identifier: GPL-2.0
/* Streams: event ids, ends, cancel and full duplex. */
#include "lib/fixture.h"

#define OPEN_STREAM(n)	OPEN(.cookie = n, .protocol = STREAM, .method = "m")
#define OPEN_SESSION(n)	OPEN(.cookie = n, .protocol = NLIP, .label = NON_IDEMPOTENT)
#define ACK		.flags = NPAMP_F_CANCEL_ACK

TEST_F(pair, kernel_numbers_events)
{
	__u64 h = OPEN_STREAM(1);

	for (int i = 1; i <= 3; i++)
		SEND(server, EVENT, .handle = h, .data = "event");
	SEND(server, END, .handle = h, .data = "last");
	for (int i = 1; i <= 3; i++)
		RECV(client, EVENT, .cookie = 1, .event_id = i, .data = "event");
	RECV(client, END, .cookie = 1, .event_id = 4, .data = "last");
	REFUSED(server, NO_EXCHANGE, EVENT, .handle = h);
	QUIET(client);
	QUIET(server);
}

TEST_F(pair, ids_start_at_1_and_rise)
{
	__u64 h = OPEN_STREAM(1);

	REFUSED(server, EVENT_ORDER, EVENT, .handle = h, .event_id = 2);
	SEND(server, EVENT, .handle = h, .event_id = 1);
	REFUSED(server, EVENT_ORDER, EVENT, .handle = h, .event_id = 1);
	SEND(server, EVENT, .handle = h, .event_id = 1ULL << 40);
	REFUSED(server, EVENT_ORDER, EVENT, .handle = h, .event_id = 5);
	REFUSED(server, EVENT_ORDER, END, .handle = h, .event_id = 1ULL << 40);
	SEND(server, END, .handle = h);
	RECV(client, EVENT, .cookie = 1, .event_id = 1);
	RECV(client, EVENT, .cookie = 1, .event_id = 1ULL << 40);
	RECV(client, END, .cookie = 1, .event_id = (1ULL << 40) + 1);
}

TEST_F(pair, ids_do_not_wrap)
{
	__u64 h = OPEN_STREAM(1);

	SEND(server, EVENT, .handle = h);
	SEND(server, EVENT, .handle = h, .event_id = ~0ULL - 1);
	/* No end could be above this one. */
	REFUSED(server, EVENT_ORDER, EVENT, .handle = h);
	SEND(server, END, .handle = h);
	RECV(client, EVENT, .cookie = 1, .event_id = 1);
	RECV(client, EVENT, .cookie = 1, .event_id = ~0ULL - 1);
	RECV(client, END, .cookie = 1, .event_id = ~0ULL);
}

TEST_F(pair, end_without_events)
{
	__u64 h = OPEN_STREAM(1);

	SEND(server, END, .handle = h);
	RECV(client, END, .cookie = 1, .data = "");
}

TEST_F(pair, streams_are_numbered_apart)
{
	__u64 h[] = { OPEN_STREAM(1), OPEN_STREAM(2) };

	for (int i = 0; i < 6; i++)
		SEND(server, EVENT, .handle = h[i % 2]);
	for (int i = 0; i < 6; i++)
		RECV(client, EVENT, .cookie = 1 + i % 2, .event_id = 1 + i / 2);
}

TEST_F(pair, large_events_and_one_too_large)
{
	static const size_t sizes[] = { 65535, 65536, 65537, 10 << 20 };
	void *data = noise(NPAMP_MAX_FRAME + 1, 1);
	__u64 h = OPEN_STREAM(1);

	for_each(size, sizes) {
		SEND(server, EVENT, .handle = h, .data = data, .size = *size);
		RECV(client, EVENT, .cookie = 1, .data = data, .size = *size);
	}
	REFUSED(server, TOO_LARGE, EVENT, .handle = h, .data = data,
		.size = NPAMP_MAX_FRAME + 1);
	CLOSE(server);
	RECV(client, ERROR, .cookie = 1, ABORTED(PEER_CLOSED));
}

TEST_F(pair, response_or_error_after_events)
{
	__u64 h[] = { OPEN_STREAM(1), OPEN_STREAM(2) };

	SEND(server, EVENT, .handle = h[0]);
	SEND(server, EVENT, .handle = h[1]);
	REFUSED(server, RECORD_FIELD, RESPONSE, .handle = h[0], .flags = NPAMP_F_MORE);
	SEND(server, RESPONSE, .handle = h[0], .data = "done");
	SEND(server, ERROR, .handle = h[1], .data = "failed");
	RECV(client, EVENT, .cookie = 1);
	RECV(client, EVENT, .cookie = 2);
	RECV(client, RESPONSE, .cookie = 1, .data = "done");
	RECV(client, ERROR, .cookie = 2, .data = "failed");
}

TEST_F(pair, stream_payload_never_reads_as_a_stream_control)
{
	__u64 h;

	REFUSED(client, AMBIGUOUS, REQUEST, .protocol = STREAM, .cbor = "0011 00");
	h = OPEN_STREAM(1);
	REFUSED(server, AMBIGUOUS, RESPONSE, .handle = h, .cbor = "0011");
	SEND(server, EVENT, .handle = h, .cbor = "0011 000b");
	SEND(server, END, .handle = h, .cbor = "0013 0002 0000");
	RECV(client, EVENT, .cookie = 1, .cbor = "0011 000b");
	RECV(client, END, .cookie = 1, .cbor = "0013 0002 0000");
}

TEST_F(pair, opaque_streams_have_no_ids)
{
	__u64 h = OPEN(.cookie = 1);

	REFUSED(server, RECORD_FIELD, EVENT, .handle = h, .event_id = 1);
	REFUSED(server, RECORD_FIELD, EVENT, .handle = h, .flags = NPAMP_F_RESUMABLE);
	REFUSED(server, RECORD_FIELD, RESPONSE, .handle = h, .flags = NPAMP_F_MORE);
	SEND(server, EVENT, .handle = h, .content = NPAMP_CONTENT_GRPC, .data = "a");
	REFUSED(server, CONTENT_TYPE, EVENT, .handle = h, .data = "b");
	REFUSED(server, WRONG_KIND, RESPONSE, .handle = h, .content = NPAMP_CONTENT_GRPC);
	REFUSED(client, WRONG_KIND, EVENT, .cookie = 1);
	SEND(server, END, .handle = h, .content = NPAMP_CONTENT_GRPC);
	RECV(client, EVENT, .cookie = 1, .content = NPAMP_CONTENT_GRPC, .data = "a");
	EXPECT_EQ(0, got->event_id);
	RECV(client, END, .cookie = 1);
	EXPECT_EQ(0, got->event_id);
}

TEST_F(pair, cancel_drops_queued_events)
{
	__u64 h = OPEN_STREAM(1), other = OPEN_STREAM(2);

	for (int i = 0; i < 3; i++) {
		SEND(server, EVENT, .handle = h, .data = "dropped");
		SEND(server, EVENT, .handle = other, .data = "kept");
	}
	RECV(client, EVENT, .cookie = 1, .event_id = 1);
	SEND(client, CANCEL, .cookie = 1);
	REFUSED(server, CANCELLED, EVENT, .handle = h);
	REFUSED(server, CANCELLED, END, .handle = h);
	for (int i = 1; i <= 3; i++)
		RECV(client, EVENT, .cookie = 2, .event_id = i, .data = "kept");
	RECV(client, END, .cookie = 1, ACK, .event_id = 3, .data = "");
	RECV(server, CANCEL, .handle = h, .reason = NPAMP_R_CANCELLED);
	REFUSED(server, NO_EXCHANGE, EVENT, .handle = h);
	QUIET(client);
	EXPECT_EQ(0, queue_size(client, SIOCINQ));
}

TEST_F(pair, cancel_before_the_first_event)
{
	__u64 h = OPEN_STREAM(1);

	SEND(client, CANCEL, .cookie = 1);
	SEND(client, CANCEL, .cookie = 1);
	RECV(client, END, .cookie = 1, ACK);
	EXPECT_EQ(0, got->event_id);
	RECV(server, CANCEL, .handle = h);
	QUIET(client);
	QUIET(server);
}

TEST_F(pair, cancel_with_the_end_queued)
{
	__u64 h = OPEN_STREAM(1);

	SEND(server, EVENT, .handle = h, .data = "dropped");
	SEND(server, END, .handle = h, .data = "dropped too");
	SEND(client, CANCEL, .cookie = 1);
	RECV(client, END, .cookie = 1, ACK, .data = "");
	QUIET(client);
	QUIET(server);
}

TEST_F(pair, cancel_with_a_response_queued)
{
	__u64 h = OPEN_STREAM(1);

	SEND(server, EVENT, .handle = h, .data = "dropped");
	SEND(server, RESPONSE, .handle = h, .data = "outcome");
	SEND(client, CANCEL, .cookie = 1);
	RECV(client, RESPONSE, .cookie = 1, .data = "outcome");
	QUIET(client);
}

TEST_F(pair, cancel_after_the_end)
{
	__u64 h = OPEN_STREAM(1);

	SEND(server, END, .handle = h);
	RECV(client, END, .cookie = 1);
	SEND(client, CANCEL, .cookie = 1);
	QUIET(client);
	QUIET(server);
}

TEST_F(pair, cancel_has_no_payload_and_needs_a_cookie)
{
	__u64 h = OPEN_STREAM(1);

	OPEN_STREAM(0);
	REFUSED(client, RECORD_FIELD, CANCEL, .cookie = 1, .data = "work");
	record_send(client, MSG(CANCEL), 0);
	QUIET(server);
	SEND(server, EVENT, .handle = h);
	RECV(client, EVENT, .cookie = 1);
}

TEST_F(pair, cancel_of_an_opaque_exchange)
{
	__u64 h = OPEN(.cookie = 1);

	SEND(server, EVENT, .handle = h, .data = "dropped");
	SEND(client, CANCEL, .cookie = 1);
	RECV(client, END, .cookie = 1, ACK);
	record_send(server, MSG(END, .handle = h), 0);
	QUIET(client);
}

TEST_F(pair, silent_stream_is_freed_by_cancel_or_deadline)
{
	__u64 cancelled = OPEN_STREAM(1);
	__u64 late = OPEN(.cookie = 2, .protocol = STREAM, .timeout_ns = 1000 * MS);

	SEND(server, EVENT, .handle = late, .data = "pending");
	SEND(client, CANCEL, .cookie = 1);
	RECV(client, EVENT, .cookie = 2);
	RECV(client, END, .cookie = 1, ACK);
	RECV(client, ERROR, .cookie = 2, ABORTED(DEADLINE));
	RECV(server, CANCEL, .handle = cancelled);
	ASSERT_LT(0, record_recv(server, 0));
	EXPECT_EQ(NPAMP_CANCEL, got->kind);
	EXPECT_EQ(late, got->handle);
	EXPECT_TRUE(eventually(counter(NPAMP_A_STATS_EXCHANGES) == 0));
}

TEST_F(pair, duplex_is_over_when_both_streams_are)
{
	__u64 h = OPEN_STREAM(1);

	SEND(client, EVENT, .cookie = 1, .data = "up");
	SEND(server, EVENT, .handle = h, .data = "down");
	SEND(server, END, .handle = h);
	REFUSED(server, STREAM_ENDED, EVENT, .handle = h);
	REFUSED(server, STREAM_ENDED, END, .handle = h);
	RECV(client, EVENT, .cookie = 1, .event_id = 1, .data = "down");
	RECV(client, END, .cookie = 1, .event_id = 2);
	REFUSED(client, DUPLICATE_COOKIE, REQUEST, .cookie = 1);
	SEND(client, END, .cookie = 1, .data = "up again");
	RECV(server, EVENT, .handle = h, .event_id = 1, .data = "up");
	RECV(server, END, .handle = h, .event_id = 2, .data = "up again");
	REFUSED(client, NO_EXCHANGE, EVENT, .cookie = 1);
	OPEN_STREAM(1);
}

TEST_F(pair, requester_cannot_begin_after_the_end)
{
	__u64 h = OPEN_STREAM(1);

	SEND(server, END, .handle = h);
	ASSERT_GT(0, record_send(client, MSG(EVENT, .cookie = 1), 0));
	QUIET(server);
}

TEST_F(pair, session_has_two_streams_from_the_start)
{
	__u64 h = OPEN_SESSION(1);

	SEND(server, END, .handle = h);
	RECV(client, END, .cookie = 1);
	SEND(client, EVENT, .cookie = 1, .method = "any", .data = "{}");
	SEND(client, END, .cookie = 1);
	RECV(server, EVENT, .handle = h, .method = "any", .event_id = 1);
	RECV(server, END, .handle = h, .event_id = 2);
}

TEST_F(pair, session_has_a_content_type_per_message)
{
	__u64 h = OPEN_SESSION(1);

	REFUSED(client, CONTENT_TYPE, REQUEST, .protocol = NLIP,
		.content = NPAMP_CONTENT_GRPC);
	REFUSED(server, CONTENT_TYPE, EVENT, .handle = h,
		.content = NPAMP_CONTENT_GRPC, .data = "x");
	SEND(server, EVENT, .handle = h, .content = NPAMP_CONTENT_CBOR, .cbor = "a0");
	SEND(server, EVENT, .handle = h, .data = "{}");
	RECV(client, EVENT, .cookie = 1, .content = NPAMP_CONTENT_CBOR);
	RECV(client, EVENT, .cookie = 1, .content = NPAMP_CONTENT_JSON);
}

TEST_F(pair, each_direction_is_cancelled_by_itself)
{
	__u64 h = OPEN_SESSION(1);

	SEND(client, EVENT, .cookie = 1, .data = "dropped");
	SEND(server, CANCEL, .handle = h);
	RECV(server, END, .handle = h, ACK, .event_id = 1);
	RECV(client, CANCEL, .cookie = 1, .reason = NPAMP_R_CANCELLED);
	REFUSED(client, CANCELLED, EVENT, .cookie = 1);
	SEND(server, END, .handle = h, .data = "still sent");
	RECV(client, END, .cookie = 1, .data = "still sent");

	h = OPEN_SESSION(1);
	SEND(client, CANCEL, .cookie = 1);
	RECV(client, END, .cookie = 1, ACK);
	RECV(server, CANCEL, .handle = h);
	SEND(client, END, .cookie = 1, .data = "still sent");
	RECV(server, END, .handle = h, .data = "still sent");
}

TEST_F(pair, response_ends_both_directions)
{
	__u64 h = OPEN_SESSION(1);

	SEND(server, RESPONSE, .handle = h, .data = "bye");
	RECV(client, RESPONSE, .cookie = 1, .data = "bye");
	ASSERT_GT(0, record_send(client, MSG(EVENT, .cookie = 1), 0));
	QUIET(server);
}

TEST_F(pair, requester_aborts_its_open_stream)
{
	__u64 h = OPEN_STREAM(1);

	REFUSED(client, WRONG_KIND, ERROR, .cookie = 1, .error = 4);
	SEND(client, EVENT, .cookie = 1);
	ASSERT_GT(0, record_send(client, MSG(ERROR, .cookie = 1, .data = "work"), 0));
	ASSERT_GT(0, record_send(client, MSG(ERROR, .cookie = 1, .error = 4, .data = "work"), 0));
	SEND(client, ERROR, .cookie = 1, .error = 4);
	RECV(client, ERROR, .cookie = 1, .error = 4);
	RECV(server, EVENT, .handle = h);
	RECV(server, ERROR, .handle = h, .error = 4);
	QUIET(client);
}

TEST_F(pair, lmos_records_name_their_type)
{
	__u64 h;

	REFUSED(client, METHOD, REQUEST, .protocol = LMOS, .data = "{}");
	REFUSED(client, CONTENT_TYPE, REQUEST, .protocol = LMOS,
		.method = "readProperty", .content = NPAMP_CONTENT_GRPC);
	h = OPEN(.cookie = 1, .protocol = LMOS, .method = "invokeAction",
		 .content = NPAMP_CONTENT_CBOR, .cbor = "a0");
	REFUSED(server, METHOD, EVENT, .handle = h, .data = "{}");
	SEND(server, EVENT, .handle = h, .method = "actionStatus", .data = "{}");
	SEND(server, END, .handle = h);
	RECV(client, EVENT, .cookie = 1, .method = "actionStatus", .event_id = 1);
	RECV(client, END, .cookie = 1, .protocol = LMOS);
}

TEST_HARNESS_MAIN
