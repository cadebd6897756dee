// SPDX-License-Identifier: GPL-2.0
/* The Bridge channel's rules toward a peer that does not check itself. */
#include "lib/fixture.h"

#define MALFORMED	.error = NPAMP_E_ENVELOPE_MALFORMED
#define ON_STREAM	.protocol = STREAM, .id = "s"
#define ON_HTTP		.protocol = HTTP, .id = "h"
#define ON_SESSION	.protocol = NLIP, .id = "n"
#define RESUMABLE	.flags = NPAMP_F_RESUMABLE
#define CANCEL_ACK	.flags = NPAMP_F_CANCEL_ACK
#define MORE		.flags = NPAMP_F_MORE

#define FIRST_EVENT	" 0011 000b 01 00 00 0000000000000001 "
#define GET		"a3 0101 02'GET' 03'/'"

#define RAW(type, hex)	ASSERT_TRUE(peer_send_hex(peer, BRIDGE, type, hex))

/* Each opens an exchange.  The peer's has the handle as its value. */
#define APP_OPENS(...) do {				\
	APP_SENDS(REQUEST, .cookie = 1, __VA_ARGS__);	\
	PEER_GETS(REQUEST, __VA_ARGS__);		\
} while (0)
#define PEER_OPENS(...) ({				\
	PEER_SENDS(REQUEST, __VA_ARGS__);		\
	APP_GETS(REQUEST, __VA_ARGS__);			\
	got->handle;					\
})

TEST_F(either, octets_of_an_exchange)
{
	CONNECT();
	APP_SENDS(REQUEST, .cookie = 1, .protocol = STREAM, .id = "i", .method = "m",
		  .label = IDEMPOTENT, .scope = "s", .data = "{}");
	ASSERT_TRUE(peer_gets_hex(peer, BRIDGE, 0x0100,
				  "0010 0008 22 01 01 00 0169 016d  0013 0003 01 0173  7b7d"));
	RAW(0x0104, "0010 0007 22 05 01 00 0169 00" FIRST_EVENT "31");
	APP_GETS(EVENT, .cookie = 1, .event_id = 1, .data = "1");
	RAW(0x0102, "0010 0007 22 04 02 00 0169 00  04 02 6e6f");
	APP_GETS(ERROR, .cookie = 1, .error = NPAMP_E_NOT_DELIVERED, .data = "no");

	RAW(0x0100, "0010 0007 22 01 01 00 016a 00");
	APP_GETS(REQUEST, .id = "j", .effect = DESTRUCTIVE);
	APP_SENDS(END, .handle = got->handle, .data = "2");
	ASSERT_TRUE(peer_gets_hex(peer, BRIDGE, 0x0105,
				  "0010 0007 22 06 01 01 016a 00" FIRST_EVENT "32"));
}

TEST_F(host, malformed_request_is_answered_if_it_has_an_id)
{
	static const char *const answered[] = {
		"0010 0007 00 01 01 00 0169 00",		/* protocol 0 */
		"0010 0007 20 02 01 00 0169 00",		/* kind against type */
		"0010 0007 20 01 09 00 0169 00",		/* content type */
		"0010 0007 20 01 01 00 0169 05",		/* method's length */
		"0010 0008 20 01 01 00 0169 01ff",		/* not UTF-8 */
		"0010 0007 20 01 01 00 0169 00 0013 0009 00",	/* cut label */
		"0010 0007 22 01 01 00 0169 00 0011 0001 01",	/* short control */
		"0010 0008 10 01 01 00 0169 0178",		/* neither kind of NLIP */
	};
	static const char *const unanswered[] = {
		"", "0010", "0013 0002 0000", "0010 0006 20 01 01 00 00 00",
		"0010 0006 20 01 01 00 09 69",
	};
	u8 *payload;

	CONNECT();
	for (size_t i = 0; i < ARRAY_SIZE(answered); i++) {
		RAW(0x0100, answered[i]);
		ASSERT_TRUE(peer_read(peer));
		/* By hand, since the answer may have to name protocol 0. */
		payload = peer->wire + NPAMP_FRAME_HEADER;
		EXPECT_TRUE(peer->frame.type == 0x0102 &&
			    !memcmp(payload + 7 + peers_generation->id_size, "\1i", 2) &&
			    payload[4 + payload[3]] == NPAMP_E_ENVELOPE_MALFORMED)
			TH_LOG("row %zu", i);
	}
	for (size_t i = 0; i < ARRAY_SIZE(unanswered); i++)
		RAW(0x0100, unanswered[i]);
	SETTLED();
	ASSERT_TRUE(link_works(&line));
}

TEST_F(host, malformed_reply_ends_the_exchange_on_both_sides)
{
	CONNECT();
	APP_OPENS(ON_STREAM);
	RAW(0x0104, "0010 0007 22 05 01 00 0173 00 0011 0001 01");
	APP_GETS(ERROR, .cookie = 1, MALFORMED);
	PEER_GETS(ERROR, ON_STREAM, MALFORMED);
	PEER_SENDS(EVENT, ON_STREAM, .event_id = 1, .data = "late");
	SETTLED();
}

TEST_F(host, refused_event_ends_the_exchange_on_both_sides)
{
	CONNECT();
	ASSERT_EQ(0, set_option(line.app, SOL_NPAMP, NPAMP_MAX_EFFECT, READ_ONLY));
	PEER_OPENS(ON_STREAM, .label = READ_ONLY);
	PEER_SENDS(EVENT, ON_STREAM, .event_id = 1, .label = DESTRUCTIVE, .data = "x");
	PEER_GETS(ERROR, ON_STREAM, .error = NPAMP_E_SAFETY_POLICY);
	ASSERT_LT(0, record_recv(line.app, 0));
	EXPECT_EQ(NPAMP_E_SAFETY_POLICY, got->error);
	SETTLED();
}

TEST_F(host, only_requests_are_answered)
{
	__s64 before;
	u64 handle;

	CONNECT();
	PEER_SENDS(REQUEST, .protocol = 0x7f, .id = "a");
	PEER_GETS(ERROR, .protocol = 0x7f, .id = "a", .error = NPAMP_E_PROTOCOL_UNSUPPORTED);
	PEER_SENDS(NOTIFY, .protocol = 0x7f);
	RAW(0x0103, "0010 0007 20 03 01 00 0169 00");
	RAW(0x0102, "0010 0007 20 04 09 00 0169 00");
	handle = PEER_OPENS(.id = "twice", .data = "first");
	SETTLED();

	before = counter(NPAMP_A_STATS_DISCARDS);
	PEER_SENDS(RESPONSE, .id = "none");
	PEER_SENDS(ERROR, .id = "none", MALFORMED);
	PEER_SENDS(EVENT, ON_STREAM, .event_id = 1, .data = "x");
	PEER_SENDS(REQUEST, .id = "twice", .data = "second");
	SETTLED();
	EXPECT_EQ(before + 4, counter(NPAMP_A_STATS_DISCARDS));
	APP_SENDS(RESPONSE, .handle = handle, .data = "once");
	PEER_GETS(RESPONSE, .id = "twice", .data = "once");
}

TEST_F(host, same_id_in_both_directions)
{
	u64 handle;

	CONNECT();
	APP_OPENS(ON_STREAM);
	handle = PEER_OPENS(ON_STREAM);
	PEER_SENDS(EVENT, ON_STREAM, .event_id = 1, .data = "for our request");
	APP_GETS(EVENT, .cookie = 1, .data = "for our request");
	PEER_SENDS(CANCEL, ON_STREAM);
	APP_GETS(CANCEL, .handle = handle);
	PEER_GETS(END, ON_STREAM, CANCEL_ACK);
	PEER_SENDS(END, ON_STREAM, .event_id = 2);
	APP_GETS(END, .cookie = 1);
	SETTLED();
}

TEST_F(host, same_id_for_two_sessions_ends_both)
{
	CONNECT();
	APP_OPENS(ON_SESSION, .label = NON_IDEMPOTENT);
	PEER_SENDS(REQUEST, ON_SESSION, .label = NON_IDEMPOTENT);
	APP_GETS(ERROR, .cookie = 1, MALFORMED);
	PEER_GETS(ERROR, ON_SESSION, MALFORMED);
	ASSERT_TRUE(app_is_idle(line.app));
}

TEST_F(host, id_stays_taken_after_a_deadline)
{
	const struct msg *retry = MSG(REQUEST, .cookie = 2, ON_STREAM);

	CONNECT();
	APP_OPENS(ON_STREAM, .timeout_ns = 1000 * MS);
	APP_GETS(ERROR, .cookie = 1, .error = NPAMP_E_NOT_DELIVERED, .reason = NPAMP_R_DEADLINE);
	PEER_GETS(CANCEL, ON_STREAM);
	ASSERT_TRUE(refused(line.app, NPAMP_R_DUPLICATE_ID, retry));
	PEER_SENDS(EVENT, ON_STREAM, .event_id = 1, .data = "late");
	PEER_SENDS(END, ON_STREAM, .event_id = 1, CANCEL_ACK);
	SETTLED();
	ASSERT_TRUE(app_sends(line.app, retry));
	PEER_GETS(REQUEST, ON_STREAM);
}

/* The host ends the application's stream with an error frame. */
#define WE_ABORT(...) do {							\
	APP_OPENS(__VA_ARGS__);							\
	PEER_SENDS(EVENT, __VA_ARGS__, .event_id = 2, .data = "out of order");	\
	APP_GETS(ERROR, .cookie = 1, MALFORMED);				\
	PEER_GETS(ERROR, __VA_ARGS__, MALFORMED);				\
} while (0)

TEST_F(host, id_stays_taken_after_our_error)
{
	const struct msg *retry = MSG(REQUEST, .cookie = 2, ON_STREAM);

	CONNECT();
	WE_ABORT(ON_STREAM);
	ASSERT_TRUE(refused(line.app, NPAMP_R_DUPLICATE_ID, retry));
	PEER_SENDS(END, ON_STREAM, .event_id = 3);
	SETTLED();
	ASSERT_TRUE(app_sends(line.app, retry));
	PEER_GETS(REQUEST, ON_STREAM);
}

TEST_F(newest, id_is_free_again_if_the_peer_says_no_more)
{
	CONNECT();
	WE_ABORT(ON_STREAM);
	nap_ms(25000);
	ASSERT_TRUE(eventually(record_send(line.app, MSG(REQUEST, .cookie = 2, ON_STREAM), 0) > 0));
}

TEST_F(host, id_stays_taken_after_a_refused_http_head)
{
	const struct msg *retry = MSG(REQUEST, .cookie = 2, ON_HTTP, .method = "GET /",
				      .cbor = GET);

	CONNECT();
	APP_OPENS(ON_HTTP, .method = "GET /", .cbor = GET);
	PEER_SENDS(RESPONSE, ON_HTTP, MORE, .cbor = "a1 0102");
	APP_GETS(ERROR, .cookie = 1, MALFORMED);
	PEER_GETS(ERROR, ON_HTTP, MALFORMED);
	ASSERT_TRUE(refused(line.app, NPAMP_R_DUPLICATE_ID, retry));
	PEER_SENDS(END, ON_HTTP, .cbor = "a1 0104");
	SETTLED();
	ASSERT_TRUE(app_sends(line.app, retry));
	PEER_GETS(REQUEST, ON_HTTP, .method = "GET /", .cbor = GET);
}

TEST_F(host, shutdown_does_not_wait_for_an_id)
{
	CONNECT();
	WE_ABORT(ON_STREAM);
	SETTLED();
	ASSERT_EQ(0, shutdown(line.app, SHUT_WR));
	ASSERT_TRUE(becomes(peer->fd, POLLIN, 15000));
	ASSERT_TRUE(peer_gets_hex(peer, CONTROL, NPAMP_FRAME_CLOSE, ""));
}

TEST_F(host, peer_may_use_the_id_of_a_request_that_we_gave_up)
{
	CONNECT();
	APP_OPENS(.id = "a", .timeout_ns = 1000 * MS);
	APP_GETS(ERROR, .cookie = 1, .error = NPAMP_E_NOT_DELIVERED, .reason = NPAMP_R_DEADLINE);
	PEER_GETS(CANCEL, .id = "a");
	PEER_OPENS(.id = "a");
	PEER_SENDS(RESPONSE, .id = "a", .data = "late");
	SETTLED();
}

TEST_F(host, peer_may_use_the_id_of_a_session_that_we_ended)
{
	u64 handle;

	CONNECT();
	APP_OPENS(ON_SESSION, .label = NON_IDEMPOTENT);
	APP_SENDS(ERROR, .cookie = 1, MALFORMED);
	APP_GETS(ERROR, .cookie = 1, MALFORMED);
	PEER_GETS(ERROR, ON_SESSION, MALFORMED);
	handle = PEER_OPENS(ON_SESSION, .label = NON_IDEMPOTENT);
	PEER_SENDS(EVENT, ON_SESSION, .event_id = 1, .data = "its own");
	APP_GETS(EVENT, .handle = handle, .data = "its own");
}

TEST_F(host, event_that_could_be_late_or_new_ends_the_peers_request)
{
	u64 handle;

	CONNECT();
	WE_ABORT(ON_STREAM);
	handle = PEER_OPENS(ON_STREAM);
	PEER_SENDS(EVENT, ON_STREAM, .event_id = 1, .data = "whose?");
	APP_GETS(CANCEL, .handle = handle, MALFORMED, .reason = NPAMP_R_DUPLICATE_ID);
	PEER_GETS(ERROR, ON_STREAM, MALFORMED);
}

TEST_F(host, nothing_arrives_after_shutting_input_down)
{
	CONNECT();
	PEER_SENDS(REQUEST, ON_STREAM);
	APP_GETS(REQUEST, ON_STREAM);
	ASSERT_EQ(0, shutdown(line.app, SHUT_RD));
	PEER_SENDS(EVENT, ON_STREAM, .event_id = 1, .data = "too late");
	PEER_GETS(ERROR, ON_STREAM, .error = NPAMP_E_NOT_DELIVERED);
	APP_GETS(CANCEL, .error = NPAMP_E_NOT_DELIVERED, .reason = NPAMP_R_SHUT_DOWN);
	ASSERT_TRUE(at_end(line.app));
}

TEST_F(host, telling_the_head_of_an_http_response)
{
	static const struct {
		const char *method, *request, *response;
		int flags;
	} rows[] = {
		{ "GET /", GET, "a2 0102 0618c8", NPAMP_F_MORE },
		{ "GET /", GET, "a3 0102 0618c8 09<x>", 0 },
		{ "GET /", GET, "a3 0102 0618c8 08 81 82'content-length'<0>", 0 },
		{ "GET /", GET, "a2 0102 0618cc", 0 },
		{ "GET /", GET, "a2 0102 06190130", 0 },
		{ "HEAD /", "a3 0101 02'HEAD' 03'/'", "a2 0102 0618c8", 0 },
	};

	CONNECT();
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		APP_OPENS(ON_HTTP, .method = rows[i].method, .cbor = rows[i].request);
		PEER_SENDS(RESPONSE, ON_HTTP, MORE, .cbor = rows[i].response);
		APP_GETS(RESPONSE, .cookie = 1, .flags = rows[i].flags, .cbor = rows[i].response);
		if (!rows[i].flags)
			continue;
		PEER_SENDS(EVENT, ON_HTTP, .cbor = "a2 0103 09<chunk>");
		APP_GETS(EVENT, .cookie = 1, .cbor = "a2 0103 09<chunk>");
		PEER_SENDS(END, ON_HTTP, .cbor = "a1 0104");
		APP_GETS(END, .cookie = 1);
	}
	APP_OPENS(ON_HTTP, .method = "GET /", .cbor = GET);
	PEER_SENDS(RESPONSE, ON_HTTP, .cbor = rows[0].response);
	APP_GETS(RESPONSE, .cookie = 1);

	for (int flags = 0; flags <= NPAMP_F_MORE; flags++) {
		PEER_OPENS(ON_HTTP, .method = "GET /", .cbor = GET);
		APP_SENDS(RESPONSE, .handle = got->handle, .flags = flags,
			  .cbor = rows[0].response);
		PEER_GETS(RESPONSE, ON_HTTP, .flags = flags);
	}
	APP_SENDS(EVENT, .handle = got->handle, .cbor = "a2 0103 09<c>");
	ASSERT_TRUE(peer_gets_hex(peer, BRIDGE, 0x0104,
				  "0010 0007 21 05 02 00 0168 00 a2 0103 09<c>"));
	APP_SENDS(END, .handle = got->handle);
	PEER_GETS(END, ON_HTTP, .cbor = "a1 0104");
}

TEST_F(host, event_ids_may_skip_and_must_rise)
{
	static const struct msg wrong[] = {
		{ .kind = NPAMP_END, ON_STREAM, .event_id = 5 },
		{ .kind = NPAMP_EVENT, ON_STREAM, .event_id = 5, .data = "again" },
		{ .kind = NPAMP_EVENT, ON_STREAM, .event_id = 4, .data = "lower" },
	};

	CONNECT();
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		APP_OPENS(ON_STREAM);
		PEER_SENDS(EVENT, ON_STREAM, .event_id = 1, .data = "a");
		PEER_SENDS(EVENT, ON_STREAM, .event_id = 5, .data = "b");
		ASSERT_TRUE(peer_send(peer, &wrong[i]));
		APP_GETS(EVENT, .cookie = 1, .event_id = 1);
		APP_GETS(EVENT, .cookie = 1, .event_id = 5);
		APP_GETS(ERROR, .cookie = 1, MALFORMED);
		PEER_GETS(ERROR, ON_STREAM, MALFORMED);
		/* Its last frame frees the id for the next row. */
		ASSERT_TRUE(wrong[i].kind == NPAMP_END ||
			    peer_send(peer, MSG(END, ON_STREAM, .event_id = 6)));
		SETTLED();
	}
}

TEST_F(host, our_cancel_discards_events_in_flight)
{
	CONNECT();
	/* Its answer has the last id sent, or the one after it. */
	for (int last = 2; last <= 3; last++) {
		APP_OPENS(ON_STREAM);
		PEER_SENDS(EVENT, ON_STREAM, .event_id = 1, .data = "a");
		APP_GETS(EVENT, .cookie = 1, .event_id = 1);
		APP_SENDS(CANCEL, .cookie = 1);
		PEER_SENDS(EVENT, ON_STREAM, .event_id = 2, .data = "in flight");
		PEER_GETS(CANCEL, ON_STREAM);
		PEER_SENDS(END, ON_STREAM, .event_id = last, CANCEL_ACK);
		APP_GETS(END, .cookie = 1, CANCEL_ACK);
		SETTLED();
	}
}

TEST_F(host, kernel_acknowledges_a_cancel)
{
	u64 handle;

	CONNECT();
	handle = PEER_OPENS(ON_STREAM);
	APP_SENDS(EVENT, .handle = handle, .data = "a");
	PEER_GETS(EVENT, ON_STREAM, .event_id = 1);
	APP_SENDS(EVENT, .handle = handle, .event_id = 7, .data = "a");
	PEER_GETS(EVENT, ON_STREAM, .event_id = 7);
	PEER_SENDS(CANCEL, ON_STREAM);
	PEER_GETS(END, ON_STREAM, .event_id = 7, CANCEL_ACK);
	ASSERT_TRUE(refused(line.app, NPAMP_R_CANCELLED,
			    MSG(EVENT, .handle = handle, .data = "b")));
	APP_GETS(CANCEL, .handle = handle);
}

TEST_F(host, session_lasts_until_both_directions_end)
{
	u64 handle;

	CONNECT();
	handle = PEER_OPENS(ON_SESSION, .label = NON_IDEMPOTENT, .data = "{}");
	APP_SENDS(END, .handle = handle);
	PEER_GETS(END, ON_SESSION, .event_id = 1, .data = "");
	PEER_SENDS(EVENT, ON_SESSION, .event_id = 1, .data = "{}");
	APP_GETS(EVENT, .handle = handle, .effect = NON_IDEMPOTENT);
	PEER_SENDS(END, ON_SESSION, .event_id = 2);
	APP_GETS(END, .handle = handle);
	PEER_OPENS(ON_SESSION, .label = NON_IDEMPOTENT);
}

TEST_F(host, peer_resumes)
{
	u64 handle;

	CONNECT();
	PEER_SENDS(RESUME, ON_STREAM, .event_id = 1);
	PEER_GETS(ERROR, ON_STREAM, .error = NPAMP_E_NOT_RESUMABLE);

	handle = PEER_OPENS(ON_STREAM);
	for (int id = 1; id <= 3; id++) {
		APP_SENDS(EVENT, .handle = handle, RESUMABLE, .data = "x");
		PEER_GETS(EVENT, ON_STREAM, RESUMABLE, .event_id = id);
	}
	PEER_SENDS(RESUME, ON_STREAM, .event_id = 1);
	ASSERT_TRUE(peer_settles(peer));
	ASSERT_TRUE(refused(line.app, NPAMP_R_RESUME_UNREAD,
			    MSG(EVENT, .handle = handle, .data = "y")));
	APP_GETS(RESUME, .event_id = 1);
	APP_SENDS(EVENT, .handle = got->handle, RESUMABLE, .data = "again");
	PEER_GETS(EVENT, ON_STREAM, RESUMABLE, .event_id = 2, .data = "again");
}

TEST_F(host, our_resume_drops_all_until_the_replay)
{
	CONNECT();
	APP_OPENS(ON_STREAM);
	for (int id = 1; id <= 3; id++)
		PEER_SENDS(EVENT, ON_STREAM, RESUMABLE, .event_id = id, .data = "first");
	APP_GETS(EVENT, .cookie = 1, RESUMABLE, .event_id = 1);
	ASSERT_TRUE(peer_settles(peer));
	ASSERT_TRUE(refused(line.app, NPAMP_R_CURSOR, MSG(RESUME, .cookie = 1, .event_id = 3)));
	APP_SENDS(RESUME, .cookie = 1, .event_id = 1);

	PEER_SENDS(EVENT, ON_STREAM, RESUMABLE, .event_id = 4, .data = "in flight");
	PEER_SENDS(END, ON_STREAM, RESUMABLE, .event_id = 5);
	PEER_GETS(RESUME, ON_STREAM, .event_id = 1);
	for (int id = 1; id <= 4; id++)
		PEER_SENDS(EVENT, ON_STREAM, RESUMABLE, .event_id = id, .data = "replay");
	PEER_SENDS(END, ON_STREAM, RESUMABLE, .event_id = 5);
	for (int id = 2; id <= 4; id++)
		APP_GETS(EVENT, .cookie = 1, RESUMABLE, .event_id = id, .data = "replay");
	APP_GETS(END, .cookie = 1, RESUMABLE, .event_id = 5);
	SETTLED();
}

TEST_HARNESS_MAIN
