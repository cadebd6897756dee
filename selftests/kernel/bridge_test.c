// SPDX-License-Identifier: GPL-2.0
/* Exchanges: correlation, notifications, errors and deadlines. */
#include "lib/fixture.h"

TEST_F(pair, request_and_response)
{
	__u64 h = OPEN(.cookie = 7, .id = "id", .method = "m", .scope = "s",
			  .label = IDEMPOTENT, .data = "question");

	EXPECT_EQ(OPAQUE, got->protocol);
	EXPECT_EQ(NPAMP_CONTENT_JSON, got->content);
	EXPECT_EQ(0, got->reason);
	QUIET(client);
	SEND(server, RESPONSE, .handle = h, .method = "r", .data = "answer");
	RECV(client, RESPONSE, .cookie = 7, .id = "id", .method = "r",
	     .protocol = OPAQUE, .data = "answer");
	EXPECT_EQ(0, got->effect);
	QUIET(client);
	QUIET(server);
}

/* Handles count up, so the next can be guessed. */
TEST_F(pair, unread_request_cannot_be_answered)
{
	__u64 next = OPEN(.cookie = 1) + 1;

	SEND(client, REQUEST, .cookie = 2);
	REFUSED(server, NO_EXCHANGE, RESPONSE, .handle = next);
	RECV(server, REQUEST, .handle = next);
	SEND(server, RESPONSE, .handle = next);
	RECV(client, RESPONSE, .cookie = 2);
}

TEST_F(pair, payloads_are_untouched)
{
	static const size_t sizes[] = {
		1, 7, 8, 9, 4095, 4096, 4097, 65535, 65536, 65537, 12 << 20,
	};
	struct msg request = { NPAMP_REQUEST, .cookie = 1 };

	for_each(size, sizes) {
		request.data = noise(*size, *size);
		request.size = *size;
		MUST(opened(&request));
		SEND(server, RESPONSE, .handle = got->handle,
		     .data = request.data, .size = *size);
		RECV(client, RESPONSE, .cookie = 1, .data = request.data,
		     .size = *size);
	}
}

TEST_F(pair, payloads_that_look_like_tlvs_are_untouched)
{
	static const char *const payloads[] = {
		"0013 0002 00 00", "0013", "0010 0000", "0011 000b 01 02",
	};

	for_each(cbor, payloads) {
		__u64 h = OPEN(.cookie = 1, .cbor = *cbor);

		EXPECT_EQ(DESTRUCTIVE, got->effect);
		SEND(server, RESPONSE, .handle = h, .cbor = *cbor);
		RECV(client, RESPONSE, .cookie = 1, .cbor = *cbor);
	}
}

TEST_F(pair, empty_messages)
{
	__u64 h = OPEN(.cookie = 1, .data = "", .method = "", .scope = "");

	SEND(server, RESPONSE, .handle = h);
	RECV(client, RESPONSE, .cookie = 1, .data = "");
}

TEST_F(pair, replies_in_any_order)
{
	__u64 handles[100];
	char text[16];

	for (int i = 0; i < 100; i++)
		handles[i] = OPEN(.cookie = ~0ULL - i);
	for (int step = 0; step < 100; step++) {
		int i = step * 37 % 100;

		sprintf(text, "%d", i);
		SEND(server, RESPONSE, .handle = handles[i], .data = text);
		RECV(client, RESPONSE, .cookie = ~0ULL - i, .data = text);
	}
}

TEST_F(pair, assigned_ids_differ_and_come_back)
{
	char ids[3][256] = { };
	__u64 h = OPEN(.cookie = 1);

	memcpy(ids[0], record_id(got), got->id_len);
	OPEN(.cookie = 2);
	memcpy(ids[1], record_id(got), got->id_len);
	SEND(server, REQUEST, .cookie = 1);
	RECV(client, REQUEST);
	memcpy(ids[2], record_id(got), got->id_len);
	for (int i = 0; i < 3; i++)
		EXPECT_NE(0, memcmp(ids[i], ids[(i + 1) % 3], 256));

	SEND(server, RESPONSE, .handle = h);
	RECV(client, RESPONSE, .cookie = 1);
	EXPECT_EQ(0, memcmp(ids[0], record_id(got), got->id_len));
}

TEST_F(pair, one_id_in_both_directions)
{
	__u64 at_server = OPEN(.cookie = 1, .id = "x"), at_client;

	SEND(server, REQUEST, .cookie = 1, .id = "x");
	RECV(client, REQUEST, .id = "x");
	at_client = got->handle;
	SEND(client, RESPONSE, .handle = at_client, .data = "to the server");
	SEND(server, RESPONSE, .handle = at_server, .data = "to the client");
	RECV(client, RESPONSE, .cookie = 1, .id = "x", .data = "to the client");
	RECV(server, RESPONSE, .cookie = 1, .id = "x", .data = "to the server");
}

TEST_F(pair, one_id_on_two_associations)
{
	__u64 first = OPEN(.cookie = 1, .id = "x"), second;
	int first_client = dup(client), first_server = dup(server);

	CONNECT(ANY, ANY);
	second = OPEN(.cookie = 1, .id = "x");
	SEND(server, RESPONSE, .handle = second, .data = "second");
	QUIET(first_client);
	SEND(first_server, RESPONSE, .handle = first, .data = "first");
	RECV(client, RESPONSE, .cookie = 1, .data = "second");
	RECV(first_client, RESPONSE, .cookie = 1, .data = "first");
}

TEST_F(pair, id_is_taken_while_open)
{
	__u64 h = OPEN(.cookie = 1, .id = "x");

	REFUSED(client, DUPLICATE_ID, REQUEST, .cookie = 2, .id = "x");
	REFUSED(client, DUPLICATE_ID, REQUEST, .cookie = 2, .id = "x",
		.protocol = STREAM);
	OPEN(.cookie = 2, .id = "xx");
	SEND(server, RESPONSE, .handle = h);
	RECV(client, RESPONSE, .cookie = 1);
	OPEN(.cookie = 1, .id = "x");
}

TEST_F(pair, cookie_is_taken_until_the_outcome_is_read)
{
	__u64 h = OPEN(.cookie = 1);

	REFUSED(client, DUPLICATE_COOKIE, REQUEST, .cookie = 1);
	SEND(server, RESPONSE, .handle = h);
	REFUSED(client, DUPLICATE_COOKIE, REQUEST, .cookie = 1);
	RECV(client, RESPONSE, .cookie = 1);
	OPEN(.cookie = 1);
}

TEST_F(pair, cookie_0_is_shared)
{
	__u64 first = OPEN(.id = "a"), second = OPEN(.id = "b");

	SEND(server, RESPONSE, .handle = second);
	SEND(server, RESPONSE, .handle = first);
	RECV(client, RESPONSE, .id = "b");
	RECV(client, RESPONSE, .id = "a");
}

TEST_F(pair, only_one_outcome)
{
	static const int kinds[] = { NPAMP_RESPONSE, NPAMP_ERROR, NPAMP_END };

	for_each(first, kinds) {
		struct msg reply = { *first, .handle = OPEN(.cookie = 1), .data = "x" };

		MUST(sent(server, &reply));
		MUST(received(client, &(struct msg){ *first, .cookie = 1 }));
		for_each(second, kinds) {
			reply.kind = *second;
			MUST(refused(server, NPAMP_R_NO_EXCHANGE, &reply));
		}
		QUIET(client);
	}
}

TEST_F(pair, no_second_outcome_behind_an_unread_one)
{
	__u64 h = OPEN(.cookie = 1);

	SEND(server, RESPONSE, .handle = h, .data = "first");
	ASSERT_GT(0, record_send(server, MSG(RESPONSE, .handle = h), 0));
	CLOSE(server);
	RECV(client, RESPONSE, .cookie = 1, .data = "first");
	AT_END(client);
}

TEST_F(pair, late_reply_cannot_answer_a_reused_id)
{
	__u64 old = OPEN(.cookie = 1, .id = "x");

	SEND(server, RESPONSE, .handle = old);
	RECV(client, RESPONSE, .cookie = 1);
	for (int i = 0; i < 100; i++) {
		__u64 h = OPEN(.cookie = 1, .id = "x");

		REFUSED(server, NO_EXCHANGE, RESPONSE, .handle = old);
		SEND(server, RESPONSE, .handle = h);
		RECV(client, RESPONSE, .cookie = 1);
	}
}

TEST_F(pair, reply_must_name_its_exchange)
{
	__u64 h = OPEN(.cookie = 1, .id = "x");

	REFUSED(server, NO_EXCHANGE, RESPONSE, .handle = h + 1);
	REFUSED(server, NO_EXCHANGE, RESPONSE, .handle = h ^ 1ULL << 63);
	REFUSED(server, NO_EXCHANGE, RESPONSE, .handle = ~0ULL);
	REFUSED(client, NO_EXCHANGE, RESPONSE, .handle = h);
	REFUSED(client, WRONG_KIND, RESPONSE, .cookie = 1);
	REFUSED(server, RECORD_FIELD, RESPONSE, .handle = h, .id = "y");
	REFUSED(server, RECORD_FIELD, RESPONSE, .handle = h, .protocol = STREAM);
	QUIET(client);
	SEND(server, RESPONSE, .handle = h, .id = "x", .protocol = OPAQUE);
	RECV(client, RESPONSE, .cookie = 1);
}

TEST_F(pair, notification_has_no_exchange)
{
	SEND(client, NOTIFY, .method = "m", .label = READ_ONLY, .data = "news");
	RECV(server, NOTIFY, .method = "m", .effect = READ_ONLY, .data = "news");
	EXPECT_EQ(0, got->handle);
	EXPECT_EQ(0, counter(NPAMP_A_STATS_EXCHANGES));
	CLOSE(server);
	AT_END(client);
}

TEST_F(pair, foreign_error_is_verbatim)
{
	__u64 h = OPEN(.cookie = 1);

	SEND(server, ERROR, .handle = h, .data = "{\"code\": -32601}");
	RECV(client, ERROR, .cookie = 1, .content = NPAMP_CONTENT_JSON,
	     .data = "{\"code\": -32601}");
}

TEST_F(pair, foreign_error_never_reads_as_a_transport_error)
{
	static const char *const foreign[] = {
		"00 01 41", "07 01 41", "05 02 41", "05 00 41", "05",
	};
	__u64 h = OPEN(.cookie = 1);

	REFUSED(server, AMBIGUOUS, ERROR, .handle = h,
		.content = NPAMP_CONTENT_CBOR, .cbor = "01 00");
	REFUSED(server, AMBIGUOUS, ERROR, .handle = h,
		.content = NPAMP_CONTENT_CBOR, .cbor = "06 01 41");
	SEND(server, ERROR, .handle = h, .cbor = "06 01 41");
	RECV(client, ERROR, .cookie = 1, .cbor = "06 01 41");
	for_each(cbor, foreign) {
		h = OPEN(.cookie = 1);
		SEND(server, ERROR, .handle = h, .content = NPAMP_CONTENT_CBOR,
		     .cbor = *cbor);
		RECV(client, ERROR, .cookie = 1, .cbor = *cbor);
	}
}

TEST_F(pair, transport_errors_say_if_a_retry_is_safe)
{
	static const int flags[] = {
		[NPAMP_E_PROTOCOL_UNSUPPORTED] = NPAMP_F_RETRY_SAFE,
		[NPAMP_E_METHOD_UNSUPPORTED] = NPAMP_F_RETRY_SAFE,
		[NPAMP_E_SAFETY_POLICY] = NPAMP_F_RETRY_SAFE,
		[NPAMP_E_NOT_RESUMABLE] = 0,
	};

	for (int code = 1; code <= NPAMP_E_NOT_RESUMABLE; code++) {
		__u64 h = OPEN(.cookie = 1);

		SEND(server, ERROR, .handle = h, .error = code, .data = "why");
		RECV(client, ERROR, .cookie = 1, .error = code,
		     .flags = flags[code], .data = "why");
	}
}

TEST_F(pair, retry_is_not_safe_after_an_event)
{
	__u64 h = OPEN(.cookie = 1, .protocol = STREAM);

	SEND(server, EVENT, .handle = h, .data = "work");
	SEND(server, ERROR, .handle = h, .error = NPAMP_E_SAFETY_POLICY);
	RECV(client, EVENT, .cookie = 1);
	RECV(client, ERROR, .cookie = 1, .error = NPAMP_E_SAFETY_POLICY);
}

TEST_F(pair, transport_error_text_has_255_octets_at_most)
{
	__u64 h = OPEN(.cookie = 1);
	char text[257] = { };

	memset(text, 'x', 256);
	REFUSED(server, RECORD_FIELD, ERROR, .handle = h, .error = 4, .data = text);
	REFUSED(server, RECORD_FIELD, ERROR, .handle = h, .error = 7);
	SEND(server, ERROR, .handle = h, .error = 4, .data = text + 1);
	RECV(client, ERROR, .cookie = 1, .error = 4, .data = text + 1);
}

TEST_F(pair, protocol_that_the_peer_lacks)
{
	CONNECT(ANY, END(.only = "stream", .ceiling = DESTRUCTIVE));
	PEER_REFUSES(client, PEER_PROTOCOL, REQUEST, .cookie = 1);
	PEER_REFUSES(client, PEER_PROTOCOL, NOTIFY);
	REFUSED(server, NO_AGREEMENT, REQUEST, .protocol = OPAQUE);
	REFUSED(server, NO_AGREEMENT, REQUEST, .protocol = 0x100 + STREAM);
	OPEN(.cookie = 1, .protocol = STREAM);
}

TEST_F(pair, deadline_after_the_request_was_read)
{
	__u64 h = OPEN(.cookie = 1, .timeout_ns = 1000 * MS);

	RECV(client, ERROR, .cookie = 1, ABORTED(DEADLINE));
	if (!variant->transport->remote) {
		REFUSED(server, CANCELLED, RESPONSE, .handle = h);
		RECV(server, CANCEL, .handle = h, ABORTED(DEADLINE));
	}
	record_send(server, MSG(RESPONSE, .handle = h), 0);
	QUIET(client);
}

TEST_F(pair, deadlines_pass_in_their_order)
{
	SEND(client, REQUEST, .cookie = 1, .timeout_ns = HOUR);
	SEND(client, REQUEST, .cookie = 2, .timeout_ns = ~0ULL);
	SEND(client, REQUEST, .cookie = 3, .timeout_ns = 1ULL << 63);
	SEND(client, REQUEST, .cookie = 4);
	SEND(client, REQUEST, .cookie = 5, .timeout_ns = 1);
	SEND(client, REQUEST, .cookie = 6, .timeout_ns = 100 * MS);
	for (int cookie = 5; cookie <= 6; cookie++)
		RECV(client, ERROR, .cookie = cookie, ABORTED(DEADLINE),
		     .flags = NPAMP_F_RETRY_SAFE);
	QUIET(client);
}

TEST_F(pair, deadline_is_not_early)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	SEND(client, REQUEST, .cookie = 1, .timeout_ns = 50 * MS);
	RECV(client, ERROR, .cookie = 1, ABORTED(DEADLINE),
	     .flags = NPAMP_F_RETRY_SAFE);
	clock_gettime(CLOCK_MONOTONIC, &end);
	EXPECT_LE(50 * MS, (end.tv_sec - start.tv_sec) * 1000 * MS +
			   end.tv_nsec - start.tv_nsec);
}

TEST_F(pair, outcome_disarms_the_deadline)
{
	__u64 h = OPEN(.cookie = 1, .timeout_ns = 1000 * MS);

	SEND(server, RESPONSE, .handle = h);
	/* The second deadline shows that the first has passed. */
	SEND(client, REQUEST, .cookie = 2, .timeout_ns = 1000 * MS);
	MUST(eventually(counter(NPAMP_A_STATS_DEADLINES) > 0));
	RECV(client, RESPONSE, .cookie = 1);
	RECV(client, ERROR, .cookie = 2, ABORTED(DEADLINE),
	     .flags = NPAMP_F_RETRY_SAFE);
	QUIET(client);
}

#define MEDIA(type)	.content = NPAMP_CONTENT_MEDIA, .media = type

TEST_F(pair, opaque_media_types)
{
	static const char *const bad[] = {
		"png", "image/", "/png", "a/b/c", "a/b c", "a/b ", "a/b;\r\nx: y", "a/\xc3\xa9",
	};
	__u64 handle;

	for_each(type, bad)
		REFUSED(client, CONTENT_TYPE, NOTIFY, MEDIA(*type));
	REFUSED(client, CONTENT_TYPE, NOTIFY, .content = NPAMP_CONTENT_MEDIA);
	REFUSED(client, CONTENT_TYPE, NOTIFY, .media = "a/b");
	REFUSED(client, CONTENT_TYPE, NOTIFY, .protocol = STREAM, MEDIA("a/b"));
	if (variant->transport == &tcp2_transport) {
		REFUSED(client, CONTENT_TYPE, NOTIFY, MEDIA("a/b"));
		return;
	}

	handle = OPEN(.cookie = 1, MEDIA("text/plain; charset=utf-8"), .method = "m", .data = "q");
	SEND(server, EVENT, .handle = handle, MEDIA("image/png"), .data = "1");
	REFUSED(server, CONTENT_TYPE, EVENT, .handle = handle, MEDIA("image/gif"), .data = "2");
	REFUSED(server, CONTENT_TYPE, EVENT, .handle = handle, .data = "2");
	SEND(server, EVENT, .handle = handle, MEDIA("image/png"), .data = "2");
	SHUTDOWN(server, SHUT_WR);
	RECV(client, EVENT, .cookie = 1, MEDIA("image/png"), .data = "1");
	RECV(client, EVENT, .cookie = 1, MEDIA("image/png"), .data = "2");
	RECV(client, END, .cookie = 1, .data = "");
}

TEST_HARNESS_MAIN
