// SPDX-License-Identifier: MIT
/*
 * Every transport does the same work through struct run: the sender numbers each
 * payload at both ends, and the receiver checks its length and both numbers.
 */
#include <liburing.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "../kernel/lib/daemon.h"
#include "../kernel/lib/util.h"
#include "traffic.h"

#define MAX_BATCH	64
#define MAX_SEQPACKET	(128 << 10)
/* A record's header, the kernel's id and an LMOS type. */
#define HEAD_ROOM	(sizeof(struct npamp_record) + 64)

/* One end.  A message's number is its place among those of its direction. */
struct side {
	const struct work *work;
	int fd, kind, epoll, flags;
	struct io_uring ring;
	__u64 sent, received;
	char *out, *in;
	/* For AF_NPAMP: what each record sent begins with, and whom it answers. */
	struct npamp_record header;
	__u64 handles[MAX_BATCH];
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
	int associations, *clients;
	double *times;
};

/* The first octets stay as they are: 00 11 there would be refused as ambiguous. */
static void stamp(struct side *side, char *payload)
{
	if (side->work->size >= 24) {
		memcpy(payload + 8, &side->sent, 8);
		memcpy(payload + side->work->size - 8, &side->sent, 8);
	}
	side->sent++;
}

static void check(struct side *side, const char *payload, size_t size)
{
	require(size == side->work->size &&
		(size < 24 || (!memcmp(payload + 8, &side->received, 8) &&
			       !memcmp(payload + size - 8, &side->received, 8))));
	side->received++;
}

static ssize_t through_ring(struct side *side, int op, void *data, size_t size)
{
	struct io_uring_cqe *done;
	ssize_t outcome;

	/* After the fork, since a ring belongs to its process. */
	if (!side->ring.ring_fd)
		require(!io_uring_queue_init(1, &side->ring, 0));
	io_uring_prep_rw(op, io_uring_get_sqe(&side->ring), side->fd, data, size, 0);
	require(io_uring_submit_and_wait(&side->ring, 1) == 1 &&
		!io_uring_wait_cqe(&side->ring, &done));
	outcome = done->res;
	io_uring_cqe_seen(&side->ring, done);
	return outcome;
}

static void give(struct side *side, size_t size)
{
	for (ssize_t at = 0, sent; at < size; at += sent) {
		if (side->work->calls == IO_URING)
			sent = through_ring(side, IORING_OP_SEND, side->out + at, size - at);
		else
			sent = send(side->fd, side->out + at, size - at, 0);
		require(sent > 0);
	}
}

static ssize_t take(struct side *side, size_t room)
{
	struct epoll_event event;

	if (side->work->calls == IO_URING)
		return through_ring(side, IORING_OP_RECV, side->in, room);
	if (side->work->calls == EPOLL) {
		require(epoll_wait(side->epoll, &event, 1, -1) == 1);
		side->fd = event.data.fd;
	}
	return recv(side->fd, side->in, room, side->flags);
}

static void packed_put(struct side *side, int count)
{
	for (int i = 0; i < count; i++)
		stamp(side, side->out_iov[i].iov_base);
	give(side, count * side->work->size);
}

static int packed_get(struct side *side)
{
	size_t size = side->work->size;
	ssize_t total = take(side, side->work->batch * size);

	require(total > 0 && total % size == 0);
	for (ssize_t at = 0; at < total; at += size)
		check(side, side->in + at, size);
	return total / size;
}

static void mmsg_put(struct side *side, int count)
{
	for (int i = 0; i < count; i++)
		stamp(side, side->out_iov[i].iov_base);
	require(sendmmsg(side->fd, side->out_batch, count, 0) == count);
}

static int mmsg_get(struct side *side)
{
	int count = recvmmsg(side->fd, side->in_batch, side->work->batch, MSG_WAITFORONE, NULL);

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
	for (int i = 1; side->work->mixed && i < count; i += 2)
		((struct npamp_record *)(side->out + i * size))->content = NPAMP_CONTENT_CBOR;
	give(side, count * size);
}

static int npamp_get(struct side *side)
{
	/* The first call learns a record's size; the rest have room for one batch. */
	size_t room = side->record_size * side->work->batch ?: side->work->size + HEAD_ROOM;
	ssize_t size = take(side, room);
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

static void produce(void *state, long count)
{
	struct run *run = state;

	for (int batch = run->responder.work->batch; count > 0; count -= batch)
		run->put(&run->responder, MIN(batch, count));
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
	__u64 last = side->sent + count;

	while (side->received < last) {
		int more = MIN(side->received + side->work->batch, last) - side->sent;

		if (run->associations > 1)
			side->fd = run->clients[side->sent % run->associations];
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

static void side_init(struct side *side, const struct work *work)
{
	side->work = work;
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

static void watch(struct side *side, int fd)
{
	struct epoll_event event = { EPOLLIN, { .fd = fd } };

	if (side->work->calls != EPOLL)
		return;
	side->epoll = side->epoll ?: epoll_create1(0);
	require(!epoll_ctl(side->epoll, EPOLL_CTL_ADD, fd, &event));
}

/* @pair sets client and server. */
static void run_init(struct run *run, const struct work *work, void (*pair)(const struct work *))
{
	struct rlimit files = { 2 * work->associations + 1024, 2 * work->associations + 1024 };

	require(!setrlimit(RLIMIT_NOFILE, &files));
	side_init(&run->requester, work);
	side_init(&run->responder, work);
	run->associations = work->associations ?: 1;
	run->clients = calloc(run->associations, sizeof(*run->clients));
	run->times = calloc(work->count, sizeof(*run->times));
	for (int i = 0; i < run->associations; i++) {
		pair(work);
		run->clients[i] = client;
		watch(&run->requester, client);
		watch(&run->responder, server);
	}
	run->requester.fd = client;
	run->responder.fd = server;
}

static void time_each(void *state, long count)
{
	struct run *run = state;

	for (long i = 0; i < count; i++) {
		run->times[i] = bench_now();
		request(run, 1);
		run->times[i] = bench_now() - run->times[i];
	}
}

static double run_time(struct run *run, const struct work *work)
{
	if (work->one_way)
		return bench_time(consume, produce, run, work->count);
	if (!work->percentile)
		return bench_time(request, respond, run, work->count);
	bench_time(time_each, respond, run, work->count);
	return bench_percentile(run->times, work->count, work->percentile);
}

static void local_pair(int family, int type)
{
	int fds[2];

	require(!socketpair(family, type, 0, fds));
	client = fds[0];
	server = fds[1];
}

static void unix_pair(const struct work *work)
{
	local_pair(AF_UNIX, work->size > MAX_SEQPACKET ? SOCK_STREAM : SOCK_SEQPACKET);
}

double over_packed_unix(const void *arg)
{
	struct run run = { packed_put, packed_get };
	const struct work *work = arg;

	run_init(&run, work, unix_pair);
	run.requester.flags = work->size > MAX_SEQPACKET ? MSG_WAITALL : 0;
	run.responder.flags = run.requester.flags;
	return run_time(&run, work);
}

double over_unix(const void *arg)
{
	struct run run = { mmsg_put, mmsg_get };
	const struct work *work = arg;

	if (work->batch == 1)
		return over_packed_unix(work);
	run_init(&run, work, unix_pair);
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

static void carry(int fd, const struct work *work)
{
	if (work->plain)
		require(!add_protocol(fd, "nlip", 0));
	else
		require(!add_protocol(fd, "lmos", NPAMP_PROTOCOL_CHECKS_TYPE) &&
			!set_option(fd, SOL_NPAMP, NPAMP_RECORD_MODE, 1));
}

static void npamp_pair(const struct work *work)
{
	if (work->generation)
		require(daemon_start_own_peer(work->generation) && tcp3_transport.connect());
	else
		local_pair(AF_NPAMP, SOCK_SEQPACKET);
	carry(client, work);
	carry(server, work);
}

static void leave_open(int count)
{
	for (__u64 cookie = -1; count--; cookie--)
		require(opened(MSG(REQUEST, .cookie = cookie, .label = NON_IDEMPOTENT,
				   .method = "invokeAction")));
}

double over_npamp(const void *arg)
{
	struct run run = { npamp_put, npamp_get };
	struct side *requester = &run.requester, *responder = &run.responder;
	const struct work *work = arg;

	run_init(&run, work, npamp_pair);
	leave_open(work->open);
	if (work->plain) {
		run.put = packed_put;
		run.get = packed_get;
	} else if (work->one_way) {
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
