// SPDX-License-Identifier: GPL-2.0
/* Each limit through its sysctl, and at its default in a small cgroup beside another user. */
#define LOCAL_ONLY
#include "lib/fixture.h"

#include <sched.h>

#include "lib/cgroup.h"

#define ENDED		.protocol = STREAM, .label = READ_ONLY

static const struct {
	const char *name;
	long initial;
} limits[] = {
	{ "max_frame", NPAMP_MAX_FRAME },
	{ "max_exchanges", 65536 },
	{ "resume_streams", 1024 },
	{ "resume_seconds", 300 },
	{ "max_http_fields", 256 },
};

/* The limits hold for all namespaces, so they are put back even after a crash. */
FIXTURE(sysctl)
{
};

FIXTURE_SETUP(sysctl)
{
	MUST(enter_namespace(&local_transport));
	CONNECT(ANY, ANY);
}

FIXTURE_TEARDOWN_PARENT(sysctl)
{
	for_each(limit, limits)
		EXPECT_TRUE(set_limit(limit->name, limit->initial));
}

FIXTURE(confined)
{
};

FIXTURE_SETUP(confined)
{
	MUST(enter_namespace(&local_transport) && confine_beside_neighbour());
	CONNECT(ANY, ANY);
}

FIXTURE_TEARDOWN(confined)
{
	EXPECT_TRUE(neighbour_goes_on());
}

TEST_F(sysctl, defaults_and_ranges)
{
	for_each(limit, limits) {
		char text[32] = { };

		ASSERT_LT(0, read(open_limit(limit->name), text, sizeof(text) - 1));
		EXPECT_ROW(limit->name, atol(text) == limit->initial);
		EXPECT_ROW(limit->name, !set_limit(limit->name, -1));
	}
	EXPECT_FALSE(set_limit("max_frame", NPAMP_MAX_FRAME + 1));
	FAILS(ENOENT, open("/proc/sys/net/npamp/max_frame", O_WRONLY));
}

/* Header, tag, an envelope with a one-octet id, and a label. */
#define OVERHEAD	(36 + 16 + (4 + 6 + 1) + (4 + 2))

static bool frame_limit_is(size_t limit)
{
	struct msg msg = {
		NPAMP_REQUEST, .id = "x", .label = READ_ONLY,
		.data = noise(limit, 1), .size = limit - OVERHEAD + 1,
	};

	if (!refused(client, NPAMP_R_TOO_LARGE, &msg))
		return false;
	/* Two octets are left for a wider protocol_id. */
	msg.size -= 1 + 2;
	return opened(&msg);
}

TEST_F(confined, frame)
{
	MUST(frame_limit_is(NPAMP_MAX_FRAME));
}

TEST_F(sysctl, max_frame)
{
	char text[256] = { };

	MUST(set_limit("max_frame", 1 << 16));
	MUST(frame_limit_is(1 << 16));
	memset(text, 'x', 255);
	OPEN(.protocol = STREAM, .id = text, .method = text, .label = READ_ONLY,
	     .scope = text, .data = noise(1 << 16, 1), .size = (1 << 16) - 1024);
}

/* Reading the payload would give EFAULT. */
TEST_F(confined, oversized_message_is_refused_unread)
{
	char *buffer = before_fault(4096);
	size_t size = 2 * NPAMP_MAX_FRAME;

	record_build(buffer, MSG(NOTIFY));
	((struct npamp_record *)buffer)->len = size;
	MUST(refusal_is(client, result(send(client, buffer, size, 0)), NPAMP_R_TOO_LARGE));
	CONNECT(END(.plain = true), ANY);
	MUST(refusal_is(client, result(send(client, buffer, size, 0)), NPAMP_R_TOO_LARGE));
}

TEST_F(confined, exchanges)
{
	MUST(open_many(65536));
	REFUSED(client, TOO_MANY, REQUEST);
	SEND(server, REQUEST, .cookie = 1);
	RECV(client, REQUEST);
}

TEST_F(sysctl, max_exchanges_counts_until_both_ends_have_read)
{
	__u64 h[2];

	MUST(set_limit("max_exchanges", 2));
	h[0] = OPEN(.cookie = 1);
	h[1] = OPEN(.cookie = 2, .protocol = STREAM);
	REFUSED(client, TOO_MANY, REQUEST);
	SEND(client, NOTIFY);
	RECV(server, NOTIFY);

	SEND(server, RESPONSE, .handle = h[0]);
	REFUSED(client, TOO_MANY, REQUEST);
	RECV(client, RESPONSE, .cookie = 1);
	OPEN(.cookie = 1);

	SEND(client, CANCEL, .cookie = 2);
	RECV(client, END, .cookie = 2, .flags = NPAMP_F_CANCEL_ACK);
	REFUSED(client, TOO_MANY, REQUEST);
	RECV(server, CANCEL, .handle = h[1]);
	OPEN(.cookie = 2);
}

/* Leaves a resumable stream that has ended, with the number as its id. */
static bool ended_stream(int number)
{
	char id[16];

	sprintf(id, "%d", number);
	return opened(MSG(REQUEST, .id = id, ENDED)) &&
	       sent(server, MSG(END, .handle = got->handle, .flags = NPAMP_F_RESUMABLE)) &&
	       received(client, MSG(END, .flags = NPAMP_F_RESUMABLE));
}

static bool remembers(int streams)
{
	for (int i = 0; i <= streams; i++)
		if (!ended_stream(i))
			return false;
	return refused(client, NPAMP_R_NOT_RESUMABLE, MSG(RESUME, .cookie = 1, .id = "0", ENDED)) &&
	       sent(client, MSG(RESUME, .cookie = 1, .id = "1", ENDED));
}

TEST_F(confined, remembered_streams)
{
	MUST(remembers(1024));
}

TEST_F(sysctl, resume_streams)
{
	MUST(set_limit("resume_streams", 2));
	MUST(remembers(2));
}

TEST_F(sysctl, resume_seconds)
{
	MUST(set_limit("resume_seconds", 1));
	MUST(ended_stream(0));
	nap_ms(1100);
	REFUSED(client, NOT_RESUMABLE, RESUME, .cookie = 1, .id = "0", ENDED);
}

/* A request with @count header fields, each with a value of @size octets. */
static struct msg *with_fields(int count, int size)
{
	static struct msg msg = { NPAMP_REQUEST, .protocol = HTTP };
	char *object = calloc(count + 1, size + 32), *at = object, text[64];

	sprintf(text, count > 255 ? "99 %04x" : count > 23 ? "98 %02x" : "8%x", count);
	at += cbor_build(at, "a4 01 01 02 'GET' 03 '/' 08");
	at += cbor_build(at, text);
	sprintf(text, size ? "82 'a' 59 %04x" : "82 'a' 40", size);
	while (count--)
		at += cbor_build(at, text) + size;
	msg.data = object;
	msg.size = at - object;
	return &msg;
}

TEST_F(confined, http_fields)
{
	MUST(opened(with_fields(256, 0)));
	MUST(refused(client, NPAMP_R_HTTP_FIELDS, with_fields(257, 0)));
	MUST(opened(with_fields(8, 32768 - 16)));
	MUST(refused(client, NPAMP_R_HTTP_FIELDS, with_fields(8, 32768)));
}

TEST_F(sysctl, max_http_fields)
{
	MUST(set_limit("max_http_fields", 2));
	MUST(opened(with_fields(2, 0)));
	MUST(refused(client, NPAMP_R_HTTP_FIELDS, with_fields(3, 0)));
}

TEST_F(confined, agreements_on_one_socket)
{
	int fd = new_socket();
	char name[8];

	for (int i = 0; i <= NPAMP_MAX_PROTOCOLS; i++) {
		sprintf(name, "p%d", i);
		ASSERT_EQ(0, agreement_add(name, 0x40 + i, NPAMP_CLASS_OPAQUE));
		if (i < NPAMP_MAX_PROTOCOLS)
			ASSERT_EQ(0, add_protocol(fd, name, 0));
	}
	MUST(refusal_is(fd, add_protocol(fd, name, 0), NPAMP_R_TOO_MANY));
}

TEST_HARNESS_MAIN
