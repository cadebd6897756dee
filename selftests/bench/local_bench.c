// SPDX-License-Identifier: MIT
/*
 * LMOS in record mode between two processes, beside AF_UNIX SOCK_SEQPACKET.
 * Both do the same work through struct run: the sender numbers each
 * payload at both ends, and the receiver checks its length and both numbers.
 */
#include <stdlib.h>
#include <string.h>

#include "../kernel/lib/pair.h"
#include "../kernel/lib/util.h"
#include "bench.h"

#define MAX_BATCH	64
/* A record's header, the kernel's id and an LMOS type. */
#define HEAD_ROOM	(sizeof(struct npamp_record) + 64)

struct work {
	size_t size;	/* of a payload */
	int batch;	/* the most messages in one call, or exchanges in flight */
	bool one_way;
	long count;	/* in a round */
};

/* One end.  A message's number is its place among those of its direction. */
struct side {
	const struct work *work;
	int fd, kind;
	uint64_t sent, received;
	char *out, *in;
	/* For AF_NPAMP: what each record sent begins with, and whom it answers. */
	struct npamp_record header;
	uint64_t handles[MAX_BATCH];
	size_t record_size;
	/* For AF_UNIX. */
	struct mmsghdr out_batch[MAX_BATCH], in_batch[MAX_BATCH];
	struct iovec out_iov[MAX_BATCH], in_iov[MAX_BATCH];
};

struct run {
	void (*put)(struct side *side, int count);
	/* Waits for a message, and returns how many came. */
	int (*get)(struct side *side);
	struct side requester, responder;
};

/* The first octets stay as they are: 00 11 there would be refused as ambiguous. */
static void stamp(struct side *side, char *payload)
{
	memcpy(payload + 8, &side->sent, 8);
	memcpy(payload + side->work->size - 8, &side->sent, 8);
	side->sent++;
}

static void check(struct side *side, const char *payload, size_t size)
{
	require(size == side->work->size && !memcmp(payload + 8, &side->received, 8) &&
		!memcmp(payload + size - 8, &side->received, 8));
	side->received++;
}

static void unix_put(struct side *side, int count)
{
	for (int i = 0; i < count; i++)
		stamp(side, side->out_iov[i].iov_base);
	if (side->work->batch == 1)
		require(send(side->fd, side->out, side->work->size, 0) == side->work->size);
	else
		require(sendmmsg(side->fd, side->out_batch, count, 0) == count);
}

static int unix_get(struct side *side)
{
	int count;

	if (side->work->batch == 1) {
		check(side, side->in, recv(side->fd, side->in, side->work->size, 0));
		return 1;
	}
	count = recvmmsg(side->fd, side->in_batch, side->work->batch, MSG_WAITFORONE, NULL);
	require(count > 0);
	for (int i = 0; i < count; i++)
		check(side, side->in_iov[i].iov_base, side->in_batch[i].msg_len);
	return count;
}

static void npamp_put(struct side *side, int count)
{
	size_t size = NPAMP_ALIGN(side->header.len);

	for (int i = 0; i < count; i++) {
		struct npamp_record *record = (void *)(side->out + i * size);

		*record = side->header;
		if (record->kind == NPAMP_REQUEST)
			record->cookie = side->sent + 1;
		else if (record->kind == NPAMP_RESPONSE)
			record->handle = side->handles[i];
		stamp(side, (char *)(record + 1) + record->method_len);
	}
	for (ssize_t at = 0, sent; at < count * size; at += sent) {
		sent = send(side->fd, side->out + at, count * size - at, 0);
		require(sent > 0);
	}
}

static int npamp_get(struct side *side)
{
	/* The first call learns a record's size; the rest have room for one batch. */
	size_t room = side->record_size * side->work->batch ?: side->work->size + HEAD_ROOM;
	ssize_t size = recv(side->fd, side->in, room, 0);
	int count = 0;

	require(size > 0);
	for (char *at = side->in; at < side->in + size; at += side->record_size) {
		const struct npamp_record *record = (void *)at;
		size_t head = record->header_len + record->id_len + record->method_len;

		require(record->kind == side->kind &&
			(record->kind != NPAMP_RESPONSE || record->cookie == side->received + 1));
		check(side, at + head, record->len - head);
		side->handles[count++] = record->handle;
		side->record_size = NPAMP_ALIGN(record->len);
	}
	return count;
}

static long smaller(long a, long b)
{
	return a < b ? a : b;
}

static void produce(void *state, long count)
{
	struct run *run = state;

	for (int batch = run->responder.work->batch; count > 0; count -= batch)
		run->put(&run->responder, smaller(batch, count));
}

static void consume(void *state, long count)
{
	struct run *run = state;

	while (count > 0)
		count -= run->get(&run->requester);
}

static void request(void *state, long count)
{
	struct run *run = state;
	struct side *side = &run->requester;
	uint64_t last = side->sent + count;

	while (side->received < last) {
		int more = smaller(side->received + side->work->batch, last) - side->sent;

		if (more)
			run->put(side, more);
		run->get(side);
	}
}

static void respond(void *state, long count)
{
	struct run *run = state;

	for (int batch; count > 0; count -= batch) {
		batch = run->get(&run->responder);
		run->put(&run->responder, batch);
	}
}

static void side_init(struct side *side, const struct work *work, int fd)
{
	side->work = work;
	side->fd = fd;
	side->out = noise(work->batch * (work->size + HEAD_ROOM), 1);
	side->in = noise(work->batch * (work->size + HEAD_ROOM), 2);
	for (int i = 0; i < work->batch; i++) {
		side->out_iov[i] = (struct iovec){ side->out + i * work->size, work->size };
		side->in_iov[i] = (struct iovec){ side->in + i * work->size, work->size };
		side->out_batch[i].msg_hdr.msg_iov = &side->out_iov[i];
		side->out_batch[i].msg_hdr.msg_iovlen = 1;
		side->in_batch[i].msg_hdr.msg_iov = &side->in_iov[i];
		side->in_batch[i].msg_hdr.msg_iovlen = 1;
	}
}

static void run_init(struct run *run, const struct work *work, int family)
{
	int fds[2];

	require(!socketpair(family, SOCK_SEQPACKET, 0, fds));
	side_init(&run->requester, work, fds[0]);
	side_init(&run->responder, work, fds[1]);
}

static double run_time(struct run *run, const struct work *work)
{
	return work->one_way ? bench_time(consume, produce, run, work->count) :
			       bench_time(request, respond, run, work->count);
}

static double over_unix(const void *work)
{
	struct run run = { unix_put, unix_get };

	run_init(&run, work, AF_UNIX);
	return run_time(&run, work);
}

/* From now on @from sends records like @msg, and @to expects them. */
static void lay_out(struct side *from, struct side *to, struct msg *msg)
{
	char *at = from->out;

	msg->size = from->work->size;
	msg->data = noise(msg->size, 3);
	for (int i = 0; i < from->work->batch; i++)
		at += record_build(at, msg);
	memcpy(&from->header, from->out, sizeof(from->header));
	to->kind = msg->kind;
}

static void carry_lmos(int fd)
{
	require(!add_protocol(fd, "lmos", NPAMP_PROTOCOL_CHECKS_TYPE) &&
		!set_option(fd, SOL_NPAMP, NPAMP_RECORD_MODE, 1));
}

static double over_npamp(const void *arg)
{
	struct run run = { npamp_put, npamp_get };
	struct side *requester = &run.requester, *responder = &run.responder;
	const struct work *work = arg;

	run_init(&run, work, AF_NPAMP);
	carry_lmos(requester->fd);
	carry_lmos(responder->fd);
	if (work->one_way) {
		require(sent(requester->fd, MSG(REQUEST, .cookie = 1, .label = IDEMPOTENT,
						.method = "subscribeEvent")) &&
			received(responder->fd, MSG(REQUEST)));
		lay_out(responder, requester, MSG(EVENT, .handle = got->handle, .method = "event"));
	} else {
		lay_out(requester, responder,
			MSG(REQUEST, .label = NON_IDEMPOTENT, .method = "invokeAction"));
		lay_out(responder, requester, MSG(RESPONSE, .method = "actionStatus"));
	}
	return run_time(&run, work);
}

#define CASE(name, ...) \
	{ name, over_npamp, over_unix, .arg = &(const struct work){ __VA_ARGS__ } }

const struct bench_case bench_cases[] = {
	CASE("local-events", .size = 256, .batch = 64, .one_way = true, .count = 16384),
	CASE("local-roundtrip", .size = 256, .batch = 1, .count = 2048),
	CASE("local-pipelined", .size = 256, .batch = 64, .count = 8192),
	CASE("local-bulk", .size = 65536, .batch = 1, .one_way = true, .count = 1024),
	{ }
};
