// SPDX-License-Identifier: GPL-2.0
/* Resuming a stream, live or ended. */
#include "lib/fixture.h"

#define OPENER		.protocol = STREAM, .method = "m", .label = IDEMPOTENT
#define RESUMABLE	.flags = NPAMP_F_RESUMABLE

/* Sends the resumable events @first to @last. */
static bool produced(__u64 handle, int first, int last)
{
	for (int id = first; id <= last; id++) {
		struct msg *event = MSG(EVENT, .handle = handle, .event_id = id, RESUMABLE);

		if (!sent(server, event))
			return false;
	}
	return true;
}

static bool consumed(__u64 cookie, int first, int last)
{
	for (int id = first; id <= last; id++) {
		struct msg *event = MSG(EVENT, .cookie = cookie, .event_id = id, RESUMABLE);

		if (!received(client, event))
			return false;
	}
	return true;
}

TEST_F(pair, live_stream)
{
	__u64 h = OPEN(.cookie = 1, OPENER);

	MUST(produced(h, 1, 5) && consumed(1, 1, 3));
	SEND(client, RESUME, .cookie = 1, OPENER, .event_id = 2);
	QUIET(client);
	REFUSED(server, RESUME_UNREAD, EVENT, .handle = h);
	REFUSED(server, RESUME_UNREAD, END, .handle = h);
	RECV(server, RESUME, .handle = h, .event_id = 2, .method = "m",
	     .effect = IDEMPOTENT);
	SEND(server, EVENT, .handle = h, RESUMABLE);
	MUST(produced(h, 4, 6) && consumed(1, 3, 6));
	QUIET(client);
}

TEST_F(pair, replay_at_or_below_the_cursor_is_dropped)
{
	__u64 h = OPEN(.cookie = 1, OPENER);

	MUST(produced(h, 1, 4));
	SEND(client, RESUME, .cookie = 1, OPENER, .event_id = 2);
	RECV(server, RESUME, .handle = h);
	MUST(produced(h, 1, 4) && consumed(1, 3, 4));
	REFUSED(server, EVENT_ORDER, EVENT, .handle = h, .event_id = 3);
	QUIET(client);
}

TEST_F(pair, from_the_beginning)
{
	__u64 h = OPEN(.cookie = 1, OPENER);

	MUST(produced(h, 1, 2) && consumed(1, 1, 2));
	SEND(client, RESUME, .cookie = 1, OPENER);
	RECV(server, RESUME, .handle = h);
	MUST(produced(h, 1, 2) && consumed(1, 1, 2));
}

TEST_F(pair, cursor_is_below_the_latest_id)
{
	__u64 h = OPEN(.cookie = 1, OPENER);

	MUST(produced(h, 1, 3));
	REFUSED(client, CURSOR, RESUME, .cookie = 1, OPENER, .event_id = 3);
	REFUSED(client, CURSOR, RESUME, .cookie = 1, OPENER, .event_id = ~0ULL);
	MUST(consumed(1, 1, 3));
	QUIET(server);
}

TEST_F(pair, latest_record_must_be_resumable)
{
	__u64 h = OPEN(.cookie = 1, OPENER);

	REFUSED(client, NOT_RESUMABLE, RESUME, .cookie = 1, OPENER);
	MUST(produced(h, 1, 2));
	SEND(server, EVENT, .handle = h);
	REFUSED(client, NOT_RESUMABLE, RESUME, .cookie = 1, OPENER, .event_id = 1);
	MUST(consumed(1, 1, 2));
}

TEST_F(pair, unknown_or_cancelled_stream)
{
	__u64 h = OPEN(.cookie = 1, .id = "x", OPENER);

	REFUSED(client, NOT_RESUMABLE, RESUME, .cookie = 2, .id = "y", OPENER);
	MUST(produced(h, 1, 2));
	SEND(client, CANCEL, .cookie = 1);
	REFUSED(client, NOT_RESUMABLE, RESUME, .cookie = 1, .id = "x", OPENER);
	RECV(client, END, .cookie = 1, .flags = NPAMP_F_CANCEL_ACK);
	RECV(server, CANCEL, .handle = h);
	REFUSED(client, NOT_RESUMABLE, RESUME, .cookie = 1, .id = "x", OPENER);
}

TEST_F(pair, with_the_end_queued_the_last_event_arrives_once)
{
	__u64 h = OPEN(.cookie = 1, .id = "x", OPENER);

	MUST(produced(h, 1, 2) && consumed(1, 1, 1));
	SEND(server, END, .handle = h, RESUMABLE, .data = "last");
	SEND(client, RESUME, .cookie = 1, .id = "x", OPENER, .event_id = 1);
	QUIET(client);
	RECV(server, RESUME, .id = "x", .event_id = 1);
	h = got->handle;
	MUST(produced(h, 2, 2));
	SEND(server, END, .handle = h, RESUMABLE, .data = "last");
	MUST(consumed(1, 2, 2));
	RECV(client, END, .cookie = 1, .event_id = 3, RESUMABLE, .data = "last");
	QUIET(client);
}

TEST_F(pair, ended_stream_takes_a_new_cookie_and_outcome)
{
	__u64 h = OPEN(.cookie = 1, .id = "x", OPENER);

	MUST(produced(h, 1, 2) && consumed(1, 1, 2));
	SEND(server, END, .handle = h, RESUMABLE);
	RECV(client, END, .cookie = 1, RESUMABLE);
	OPEN(.cookie = 1);
	REFUSED(client, DUPLICATE_COOKIE, RESUME, .cookie = 1, .id = "x", OPENER);
	SEND(client, RESUME, .cookie = 9, .id = "x", OPENER, .event_id = 1);
	RECV(server, RESUME, .id = "x", .event_id = 1);
	h = got->handle;
	MUST(produced(h, 2, 2) && consumed(9, 2, 2));
	SEND(server, ERROR, .handle = h, .error = NPAMP_E_NOT_RESUMABLE);
	RECV(client, ERROR, .cookie = 9, .error = NPAMP_E_NOT_RESUMABLE);
	QUIET(client);
}

TEST_F(pair, id_of_an_ended_stream_can_be_used_again)
{
	__u64 h = OPEN(.cookie = 1, .id = "x", OPENER);

	MUST(produced(h, 1, 1) && consumed(1, 1, 1));
	SEND(server, END, .handle = h, RESUMABLE);
	RECV(client, END, .cookie = 1, RESUMABLE);
	ASSERT_NE(h, OPEN(.cookie = 1, .id = "x", OPENER));
	REFUSED(client, NOT_RESUMABLE, RESUME, .cookie = 1, .id = "x", OPENER);
}

TEST_F(pair, stays_within_one_association)
{
	__u64 h = OPEN(.cookie = 1, .id = "x", OPENER);

	MUST(produced(h, 1, 2));
	ASSERT_LE(0, dup(client) | dup(server));
	CONNECT(ANY, ANY);
	REFUSED(client, NOT_RESUMABLE, RESUME, .cookie = 1, .id = "x", OPENER);
}

TEST_F(pair, other_streams_are_not_replayed)
{
	__u64 h = OPEN(.cookie = 1, OPENER), other = OPEN(.cookie = 2, OPENER);

	for (int id = 1; id <= 3; id++)
		MUST(produced(h, id, id) && produced(other, id, id));
	SEND(client, RESUME, .cookie = 1, OPENER, .event_id = 1);
	MUST(produced(other, 4, 4));
	RECV(server, RESUME, .handle = h);
	MUST(produced(h, 2, 3));
	MUST(consumed(2, 1, 4) && consumed(1, 2, 3));
	QUIET(client);
}

TEST_F(pair, resume_is_alone_in_its_recv)
{
	__u64 h = OPEN(.cookie = 1, OPENER), buffer[256];
	struct npamp_record *record = (void *)buffer;
	static const int kinds[] = { NPAMP_NOTIFY, NPAMP_RESUME, NPAMP_NOTIFY };

	MUST(produced(h, 1, 2));
	SEND(client, NOTIFY);
	SEND(client, RESUME, .cookie = 1, OPENER);
	SEND(client, NOTIFY);
	for_each(kind, kinds) {
		long size = recv(server, buffer, sizeof(buffer), 0);

		ASSERT_EQ(NPAMP_ALIGN(record->len), size);
		ASSERT_EQ(*kind, record->kind);
	}
}

TEST_F(pair, resume_repeats_method_and_label)
{
	__u64 h = OPEN(.cookie = 1, OPENER);

	MUST(produced(h, 1, 2));
	REFUSED(client, METHOD, RESUME, .cookie = 1, .method = "other",
		.label = IDEMPOTENT);
	REFUSED(client, LABEL_TOO_LOW, RESUME, .cookie = 1, .method = "m",
		.label = READ_ONLY);
	SEND(client, RESUME, .cookie = 1, .method = "m", .data = "parameters");
	RECV(server, RESUME, .handle = h, .effect = DESTRUCTIVE, .data = "parameters");

	h = OPEN(.cookie = 2, .protocol = STREAM, .method = "m", .label = READ_ONLY);
	MUST(produced(h, 1, 2));
	SEND(client, RESUME, .cookie = 2, .method = "m");
	RECV(server, RESUME, .handle = h, .effect = READ_ONLY);
}

TEST_F(pair, resume_is_held_to_the_ceiling)
{
	__u64 h;

	CONNECT(END(), END());
	h = OPEN(.cookie = 1, OPENER);
	MUST(produced(h, 1, 2));
	PEER_REFUSES(client, UNLABELLED, RESUME, .cookie = 1, .method = "m");
}

TEST_F(pair, resume_has_a_deadline)
{
	__u64 h = OPEN(.cookie = 1, OPENER);

	MUST(produced(h, 1, 2));
	SEND(client, RESUME, .cookie = 1, OPENER, .timeout_ns = MS);
	RECV(client, ERROR, .cookie = 1, ABORTED(DEADLINE));
	QUIET(client);
}

TEST_F(pair, cancel_or_close_during_a_resume)
{
	__u64 h[] = { OPEN(.cookie = 1, OPENER), OPEN(.cookie = 2, OPENER) };

	for (int i = 0; i < 2; i++) {
		MUST(produced(h[i], 1, 2));
		SEND(client, RESUME, .cookie = 1 + i, OPENER);
	}
	SEND(client, CANCEL, .cookie = 1);
	CLOSE(server);
	RECV(client, END, .cookie = 1, .flags = NPAMP_F_CANCEL_ACK);
	RECV(client, ERROR, .cookie = 2, ABORTED(PEER_CLOSED));
	AT_END(client);
}

TEST_F(pair, responder_resumes_the_requesters_stream)
{
	__u64 h = OPEN(.cookie = 1, OPENER);

	for (int i = 0; i < 2; i++)
		SEND(client, EVENT, .cookie = 1, .label = IDEMPOTENT, RESUMABLE);
	SEND(server, RESUME, .handle = h, OPENER, .event_id = 1);
	REFUSED(client, RESUME_UNREAD, EVENT, .cookie = 1, .label = IDEMPOTENT);
	RECV(client, RESUME, .cookie = 1, .event_id = 1);
	SEND(client, EVENT, .cookie = 1, .label = IDEMPOTENT, .data = "again");
	RECV(server, EVENT, .handle = h, .event_id = 2, .data = "again");
	QUIET(server);
}

TEST_F(pair, opaque_has_no_resume)
{
	__u64 h = OPEN(.cookie = 1);

	SEND(server, EVENT, .handle = h);
	ASSERT_GT(0, record_send(client, MSG(RESUME, .cookie = 1), 0));
	RECV(client, EVENT, .cookie = 1);
	QUIET(server);
}

TEST_HARNESS_MAIN
