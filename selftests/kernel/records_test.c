// SPDX-License-Identifier: GPL-2.0
/* The format of records, batches, peeking and faults in user copies. */
#define LOCAL_ONLY
#include <stdalign.h>

#include "lib/fixture.h"

#define HEADER		sizeof(struct npamp_record)
#define FIELD(name)	#name, offsetof(struct npamp_record, name), \
			sizeof(((struct npamp_record *)0)->name)

static alignas(8) char out[1 << 17];
static alignas(8) char in[1 << 17];

static bool raw_refused(size_t size, int reason)
{
	return refusal_is(client, result(send(client, out, size, 0)), reason);
}

/* Notifications with the payloads "0", "1" and so on, of HEADER + 8 octets. */
static size_t numbered(char *buffer, int count)
{
	size_t size = 0;

	for (int i = 0; i < count; i++)
		size += record_build(buffer + size, MSG(NOTIFY, .data = (char[]){ '0' + i, 0 }));
	return size;
}

TEST_F(pair, bad_header_fields)
{
	static const struct {
		const char *name;
		size_t offset, size;
		__u64 value;
		int reason;
	} rows[] = {
		{ FIELD(len), 0, NPAMP_R_RECORD_LENGTH },
		{ FIELD(len), HEADER - 1, NPAMP_R_RECORD_LENGTH },
		{ FIELD(len), HEADER + 9, NPAMP_R_RECORD_LENGTH },
		{ FIELD(header_len), 0, NPAMP_R_RECORD_LENGTH },
		{ FIELD(header_len), HEADER - 8, NPAMP_R_RECORD_LENGTH },
		{ FIELD(header_len), HEADER + 4, NPAMP_R_RECORD_LENGTH },
		{ FIELD(header_len), HEADER + 16, NPAMP_R_RECORD_LENGTH },
		{ FIELD(header_len), 0xfff8, NPAMP_R_RECORD_LENGTH },
		{ FIELD(id_len), 9, NPAMP_R_RECORD_LENGTH },
		{ FIELD(method_len), 255, NPAMP_R_RECORD_LENGTH },
		{ FIELD(scope_len), 9, NPAMP_R_RECORD_LENGTH },
		{ FIELD(header_len), HEADER + 8, NPAMP_R_RECORD_RESERVED },
		{ FIELD(flags), 0x0004, NPAMP_R_RECORD_RESERVED },
		{ FIELD(flags), 0x8000, NPAMP_R_RECORD_RESERVED },
		{ FIELD(flags), NPAMP_F_CANCEL_ACK, NPAMP_R_RECORD_RESERVED },
		{ FIELD(flags), NPAMP_F_RETRY_SAFE, NPAMP_R_RECORD_RESERVED },
		{ FIELD(reserved), 1U << 7, NPAMP_R_RECORD_RESERVED },
		{ FIELD(reserved1), 1U << 15, NPAMP_R_RECORD_RESERVED },
		{ FIELD(reserved2), 1ULL << 63, NPAMP_R_RECORD_RESERVED },
		{ FIELD(effect), READ_ONLY, NPAMP_R_RECORD_FIELD },
		{ FIELD(reason), 1, NPAMP_R_RECORD_FIELD },
		{ FIELD(kind), 0, NPAMP_R_RECORD_KIND },
		{ FIELD(kind), NPAMP_RESUME + 1, NPAMP_R_RECORD_KIND },
		{ FIELD(kind), 255, NPAMP_R_RECORD_KIND },
		{ FIELD(flags), NPAMP_F_MORE, NPAMP_R_RECORD_FIELD },
		{ FIELD(flags), NPAMP_F_RESUMABLE, NPAMP_R_RECORD_FIELD },
		{ FIELD(error), 1, NPAMP_R_RECORD_FIELD },
		{ FIELD(handle), 1, NPAMP_R_RECORD_FIELD },
		{ FIELD(event_id), 1, NPAMP_R_RECORD_FIELD },
		{ FIELD(content), NPAMP_CONTENT_GRPC + 1, NPAMP_R_CONTENT_TYPE },
		{ FIELD(protocol), 0xffff, NPAMP_R_NO_AGREEMENT },
	};

	SEND(client, NOTIFY, .data = "before");
	for_each(row, rows) {
		size_t size = record_build(out, MSG(REQUEST, .cookie = 1, .data = "12345678"));

		/* The guest is little-endian. */
		memcpy(out + row->offset, &row->value, row->size);
		EXPECT_ROW(row->name, raw_refused(size, row->reason));
	}
	RECV(server, NOTIFY, .data = "before");
	OPEN(.cookie = 1);
}

TEST_F(pair, lengths_near_overflow)
{
	static const __u32 lengths[] = { 1U << 31, ~0U - 8, ~0U - 7, ~0U };
	size_t size = record_build(out, MSG(NOTIFY));

	for_each(length, lengths) {
		((struct npamp_record *)out)->len = *length;
		EXPECT_GT(0, send(client, out, size, 0));
	}
	QUIET(server);
}

TEST_F(pair, fields_that_a_kind_cannot_have)
{
	__u64 h = OPEN(.cookie = 1, .protocol = STREAM);
	const struct {
		const char *name;
		struct msg msg;
	} rows[] = {
		{ "notification id", { NPAMP_NOTIFY, .id = "x" } },
		{ "notification cookie", { NPAMP_NOTIFY, .cookie = 1 } },
		{ "notification deadline", { NPAMP_NOTIFY, .timeout_ns = 1 } },
		{ "cookie and handle", { NPAMP_EVENT, .handle = h, .cookie = 1 } },
		{ "event deadline", { NPAMP_EVENT, .handle = h, .timeout_ns = 1 } },
		{ "event error", { NPAMP_EVENT, .handle = h, .error = 1 } },
		{ "event more", { NPAMP_EVENT, .handle = h, .flags = NPAMP_F_MORE } },
		{ "response event id", { NPAMP_RESPONSE, .handle = h, .event_id = 1 } },
		{ "scope without a label", { NPAMP_REQUEST, .scope = "s" } },
	};

	for_each(row, rows)
		EXPECT_ROW(row->name, refused(server, NPAMP_R_RECORD_FIELD, &row->msg));
	QUIET(client);
}

TEST_F(pair, method_and_scope_are_utf8)
{
	static const char *const bad[] = {
		"\xff", "\x80", "a\xc3", "\xc0\xaf", "\xed\xa0\x80",
		"\xf4\x90\x80\x80", "12345678\xe2\x82",
	};

	for_each(text, bad) {
		REFUSED(client, TEXT, REQUEST, .method = *text, .cbor = "ac ac");
		REFUSED(client, TEXT, REQUEST, .label = READ_ONLY, .scope = *text);
	}
	OPEN(.id = "\xff\xfe", .method = "\xc3\xa9\xf0\x9f\x98\x80",
	     .label = READ_ONLY, .scope = "\xf4\x8f\xbf\xbf");
}

TEST_F(pair, every_length_of_id_method_and_scope)
{
	char text[256] = { };

	memset(text, 'x', 255);
	for (int i = 0; i < 255; i++)
		OPEN(.id = text + i, .method = text + 254 - i, .label = READ_ONLY,
		     .scope = text + i / 2, .data = "payload");
	OPEN(.id = memset(text, 'y', 255), .method = text, .scope = text,
	     .label = READ_ONLY);
}

TEST_F(pair, every_cut_of_a_record_is_refused)
{
	record_build(out, MSG(REQUEST, .method = "m", .data = "data"));
	for (size_t size = 1; size < HEADER + 5; size++)
		MUST(raw_refused(size, NPAMP_R_RECORD_LENGTH));
	QUIET(server);
}

TEST_F(pair, last_padding_may_be_left_out)
{
	size_t size = numbered(out, 2);

	for (size_t cut = 0; cut < 8; cut++) {
		ASSERT_EQ(size - cut, send(client, out, size - cut, 0));
		RECV(server, NOTIFY, .data = "0");
		RECV(server, NOTIFY, .data = "1");
	}
}

TEST_F(pair, padding_arrives_as_zeros)
{
	struct npamp_record *record = (void *)out;

	for (size_t size = 1; size < 600; size += 13) {
		const void *data = noise(size, 1);
		size_t padded = record_build(out, MSG(REQUEST, .data = data, .size = size));

		memset(out + record->len, 0xee, padded - record->len);
		ASSERT_EQ(padded, send(client, out, padded, 0));
		RECV(server, REQUEST, .data = data, .size = size);
	}
}

TEST_F(pair, longer_header_with_a_zero_tail)
{
	static const size_t tails[] = { 8, 64, 0xfff8 - HEADER };
	struct npamp_record *record = (void *)out;

	for_each(tail, tails) {
		memset(out, 0, sizeof(out));
		record_build(out, MSG(NOTIFY));
		record->header_len += *tail;
		record->len = record->header_len + 4;
		memcpy(out + record->header_len, "data", 4);
		ASSERT_EQ(record->len, send(client, out, record->len, 0));
		RECV(server, NOTIFY, .data = "data");
		out[record->header_len - 1] = 1;
		MUST(raw_refused(record->len, NPAMP_R_RECORD_RESERVED));
	}
}

TEST_F(pair, short_send_ends_before_the_refused_record)
{
	size_t good = numbered(out, 2), size = good;

	size += record_build(out + size, MSG(RESPONSE, .handle = 99));
	size += numbered(out + size, 1);
	ASSERT_EQ(good, send(client, out, size, 0));
	MUST(refusal_is(client, result(send(client, out + good, size - good, 0)),
			NPAMP_R_NO_EXCHANGE));
	ASSERT_EQ(good, recv(server, in, sizeof(in), 0));
	QUIET(server);
}

TEST_F(pair, records_of_one_send_see_each_other)
{
	__u64 h = OPEN(.cookie = 1, .protocol = STREAM);
	size_t size = record_build(out, MSG(EVENT, .handle = h)), good;

	size += record_build(out + size, MSG(REQUEST, .cookie = 5));
	size += record_build(out + size, MSG(END, .handle = h));
	good = size;
	size += record_build(out + size, MSG(EVENT, .handle = h));
	ASSERT_EQ(good, send(server, out, size, 0));
	RECV(client, EVENT, .cookie = 1, .event_id = 1);
	RECV(client, REQUEST);
	RECV(client, END, .cookie = 1, .event_id = 2);
	QUIET(client);
}

TEST_F(pair, large_batch_of_mixed_sizes)
{
	size_t size = 0, at = 0;
	const char *data = noise(40000, 1);
	int count = 0;

	for (int i = 1; i <= 300; i++)
		size += record_build(out + size, MSG(NOTIFY, .data = data + i,
						     .size = i % 140 ? i : 30000));
	ASSERT_EQ(0, set_option(client, SOL_SOCKET, SO_SNDBUFFORCE, 1 << 20));
	ASSERT_EQ(size, send(client, out, size, 0));
	ASSERT_EQ(size, recv(server, in, sizeof(in), 0));
	while (at < size) {
		struct npamp_record *record = (void *)(in + at);

		count++;
		MUST(record_is(record, MSG(NOTIFY, .data = data + count,
					   .size = count % 140 ? count : 30000)));
		at += NPAMP_ALIGN(record->len);
	}
}

TEST_F(pair, peek_twice_then_a_short_read)
{
	size_t size = numbered(out, 5), one = size / 5;

	ASSERT_EQ(size, send(client, out, size, 0));
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(one, recv(server, in, sizeof(in), MSG_PEEK));
		MUST(record_is((void *)in, MSG(NOTIFY, .data = "0")));
		ASSERT_EQ(one, recv(server, in, 1, MSG_PEEK | MSG_TRUNC));
		ASSERT_EQ(size, queue_size(server, SIOCINQ));
	}
	MUST(refusal_is(server, result(recv(server, in, HEADER, 0)), NPAMP_R_BUFFER_SMALL));
	FAILS(EMSGSIZE, recv(server, in, HEADER, MSG_PEEK));
	FAILS(EMSGSIZE, recv(server, in, HEADER, MSG_TRUNC));
	FAILS(EMSGSIZE, recv(server, in, 0, 0));
	ASSERT_EQ(size, queue_size(server, SIOCINQ));

	memset(in, 0xee, sizeof(in));
	ASSERT_EQ(2 * one, recv(server, in, 2 * one + HEADER, 0));
	MUST(record_is((void *)(in + one), MSG(NOTIFY, .data = "1")));
	ASSERT_EQ((char)0xee, in[2 * one]);
	ASSERT_EQ(3 * one, queue_size(server, SIOCINQ));
	ASSERT_EQ(3 * one, recv(server, in, sizeof(in), 0));
	ASSERT_EQ(0, queue_size(server, SIOCINQ));
}

TEST_F(pair, siocinq_counts_the_kernels_records)
{
	__u64 h = OPEN(.cookie = 1, .protocol = STREAM);
	int size;

	OPEN(.cookie = 2);
	SEND(server, EVENT, .handle = h, .data = "dropped");
	SEND(client, CANCEL, .cookie = 1);
	CLOSE(server);
	size = queue_size(client, SIOCINQ);
	ASSERT_LT(2 * HEADER, size);
	ASSERT_EQ(size, recv(client, in, sizeof(in), 0));
	ASSERT_EQ(0, queue_size(client, SIOCINQ));
}

/* The kernel may stop at any record before the fault, but not within one. */
TEST_F(pair, fault_in_a_send)
{
	size_t size = numbered(out, 3), one = size / 3;

	for (size_t good = 0; good < size - 7; good += 5) {
		char *buffer = memcpy(before_fault(good), out, good);
		long taken = result(send(client, buffer, size, 0));

		if (taken == -EFAULT) {
			QUIET(server);
			continue;
		}
		ASSERT_LT(0, taken);
		ASSERT_EQ(0, taken % one);
		ASSERT_LE(taken, good + 7);
		ASSERT_EQ(taken, recv(server, in, sizeof(in), 0));
	}
}

TEST_F(pair, fault_in_a_large_send)
{
	size_t size = 1 << 20;
	char *buffer = before_fault(size / 2);

	record_build(buffer, MSG(REQUEST, .cookie = 1, .id = "x"));
	((struct npamp_record *)buffer)->len = size;
	FAILS(EFAULT, send(client, buffer, size, 0));
	QUIET(server);
	EXPECT_EQ(0, queue_size(client, SIOCOUTQ));
	OPEN(.cookie = 1, .id = "x");
}

TEST_F(pair, fault_in_a_receive_loses_nothing)
{
	size_t size = numbered(out, 3), one = size / 3;

	for (size_t good = 0; good < size; good += 5) {
		long taken;

		ASSERT_EQ(size, send(client, out, size, 0));
		taken = result(recv(server, before_fault(good), size, 0));
		if (taken == -EFAULT)
			taken = 0;
		else
			ASSERT_LT(0, taken);
		ASSERT_LE(taken, good);
		ASSERT_EQ(size - taken, recv(server, in, sizeof(in), 0));
		ASSERT_EQ('0' + taken / one, *record_payload((void *)in));
	}
}

TEST_F(pair, fault_in_receiving_an_outcome)
{
	const void *data = noise(1 << 20, 1);
	__u64 h = OPEN(.cookie = 1);

	OPEN(.cookie = 2);
	SEND(server, RESPONSE, .handle = h, .data = data, .size = 1 << 20);
	CLOSE(server);
	FAILS(EFAULT, recv(client, before_fault(1 << 19), 2 << 20, 0));
	RECV(client, RESPONSE, .cookie = 1, .data = data, .size = 1 << 20);
	FAILS(EFAULT, recv(client, before_fault(8), 1024, 0));
	RECV(client, ERROR, .cookie = 2, ABORTED(PEER_CLOSED));
}

TEST_HARNESS_MAIN
