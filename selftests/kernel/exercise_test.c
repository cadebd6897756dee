// SPDX-License-Identifier: GPL-2.0
/*
 * Threads make random system calls and netlink requests on the same sockets.
 * NPAMP_SEED decides each thread's choices, and NPAMP_ROUNDS how long they go on.
 * Most faults show as a warning of the guest's kernel, or as an object left.
 */
/* This program needs both CPUs. */
#include "lib/fixture.h"

#include <limits.h>
#include <sched.h>

#include "lib/listing.h"
#include "lib/random_netlink.h"
#include "lib/rule.h"

#define SLOTS		8
#define THREADS		3
#define STEPS		1000	/* of each thread in one round */
#define ROOM		70000
#define OPTIONS		(NPAMP_FRAME_LIMIT + 2)
#define ONE_OF(...) ({				\
	const long all[] = { __VA_ARGS__ };	\
						\
	all[pick(ARRAY_SIZE(all))];		\
})

static __thread unsigned int state;
static __thread char *buffer;	/* ROOM octets, then a fault */

/* A slot keeps its number, so no call reaches another part of the test's descriptors. */
static int slots[SLOTS];
static int sandbox;
static bool remote;
static atomic_ullong last_handle;
static atomic_int malformed;

static unsigned int pick(unsigned int choices)
{
	return rand_r(&state) % choices;
}

/* Mostly the pair, which carries traffic from the start. */
static int any_socket(void)
{
	return slots[pick(2) ? pick(2) : pick(SLOTS)];
}

static int spare_socket(void)
{
	return slots[pick(1500) ? 2 + pick(SLOTS - 2) : pick(2)];
}

/* Whatever sleeps does so briefly. */
static long keep(int fd)
{
	if (fd < 0)
		return -1;
	if (pick(4)) {
		set_option(fd, SOL_NPAMP, NPAMP_RECORD_MODE, pick(4) > 0);
		add_protocol(fd, pick(2) ? "opaque" : "nlip", 0);
	}
	set_timeout(fd, SO_RCVTIMEO, 1);
	set_timeout(fd, SO_SNDTIMEO, 1);
	dup2(fd, spare_socket());
	return close(fd);
}

static long try_socket(void)
{
	int fds[2];

	if (!pick(4))
		return keep(inside(sandbox, new_socket()));
	if (pick(2))
		return keep(socket(AF_NPAMP, pick(16) ? SOCK_SEQPACKET : pick(11), !pick(16)));
	return socketpair(AF_NPAMP, SOCK_SEQPACKET, 0, fds) ?: keep(fds[0]) | keep(fds[1]);
}

static void spoil(void *data, size_t size)
{
	while (!pick(8))
		((char *)data)[pick(size)] = ONE_OF(0, 1, 8, 0x7f, 0xff, pick(256));
}

/* Only loopback exists in this namespace. */
static long try_address(void)
{
	struct sockaddr_npamp address = service(pick(2) ? "a" : "b");
	socklen_t size = pick(16) ? sizeof(address) : pick(2 * sizeof(address));
	int fd = spare_socket();

	if (remote && !pick(8))
		address = inet_address(pick(8) ? "127.0.0.1" : "::1", 2000 + pick(2));
	spoil(&address, sizeof(address));
	memcpy(buffer, &address, sizeof(address));
	if (pick(2))
		return connect(fd, (void *)buffer, size);
	return bind(fd, (void *)buffer, size) ?: listen(fd, ONE_OF(0, 1, 4, -1));
}

static long try_accept(void)
{
	socklen_t size = pick(128);

	return keep(accept4(spare_socket(), (void *)buffer, &size, pick(2) ? SOCK_NONBLOCK : 0));
}

static long try_shutdown(void)
{
	return shutdown(spare_socket(), pick(4));
}

static size_t put_catalog(char *out)
{
	struct npamp_catalog_head head = { "lmos", pick(4), NPAMP_CATALOG_PRESENT };
	char *at = mempcpy(out, &head, sizeof(head));

	while (head.count--)
		at = mempcpy(at, (char []){ 1 + pick(3), 1 + pick(4), 1, 'a' + pick(2) }, 4);
	return at - out;
}

static long try_set(void)
{
	int fd = pick(16) ? spare_socket() : any_socket(), level = SOL_NPAMP, name = pick(OPTIONS);
	socklen_t size = sizeof(int);

	memset(buffer, 0, 128);
	*(int *)buffer = ONE_OF(0, 1, 2, 3, 4, 5, -1, 4096, INT_MAX);
	if (name == NPAMP_PROTOCOL || name == NPAMP_ADMIT) {
		stpcpy(buffer, name == NPAMP_ADMIT ? "self" : pick(2) ? "http" : "stream");
		size = name == NPAMP_ADMIT ? NPAMP_NAME_SIZE : sizeof(struct npamp_protocol);
	} else if (name == NPAMP_CATALOG) {
		fd = any_socket();
		size = put_catalog(buffer);
	} else if (name == NPAMP_REPORT) {
		fd = any_socket();
		size = sizeof(struct npamp_report);
		*(struct npamp_report *)buffer = (struct npamp_report){
			NPAMP_R_TARGET, pick(2), .method_len = pick(256), .target_len = pick(256),
		};
	} else if (!pick(3)) {
		level = SOL_SOCKET;
		name = ONE_OF(SO_SNDBUF, SO_RCVBUF, SO_REUSEADDR, SO_KEEPALIVE, SO_MARK);
	}
	spoil(buffer, size);
	return setsockopt(fd, level, name, buffer, pick(16) ? size : pick(128));
}

static long try_ask(void)
{
	socklen_t size = ONE_OF(0, 4, 8, 64, 128, -1, pick(128));
	char *out = buffer + (pick(16) ? 0 : ROOM - 4);
	int fd = any_socket();

	switch (pick(6)) {
	case 0:
		return getsockopt(fd, SOL_SOCKET, ONE_OF(SO_ERROR, SO_PEERCRED), out, &size);
	case 1:
		return (pick(2) ? getsockname : getpeername)(fd, (struct sockaddr *)out, &size);
	case 2:
		return ioctl(fd, ONE_OF(SIOCINQ, SIOCOUTQ, SIOCATMARK), out);
	case 3:
		return poll_events(fd);
	}
	if (pick(2))
		return getsockopt(fd, SOL_NPAMP, pick(OPTIONS), out, &size);
	size = pick(2) ? size : 2048;
	put_catalog(buffer);
	return getsockopt(fd, SOL_NPAMP, ONE_OF(NPAMP_CATALOG, NPAMP_CALLER), out, &size);
}

static size_t put_record(char *out)
{
	static const char filler[ROOM / 4];
	struct msg msg = { 1 + pick(NPAMP_RESUME), .data = filler };
	size_t size;

	if (msg.kind == NPAMP_REQUEST || msg.kind == NPAMP_NOTIFY) {
		msg.protocol = ONE_OF(0, OPAQUE, STREAM, STREAM, NLIP, LMOS, LMOS, HTTP, MCP);
		msg.label = ONE_OF(0, READ_ONLY, NON_IDEMPOTENT, NON_IDEMPOTENT);
	}
	if (msg.kind == NPAMP_REQUEST || (msg.kind != NPAMP_NOTIFY && !pick(3)))
		msg.cookie = pick(24);
	else if (msg.kind != NPAMP_NOTIFY)
		msg.handle = last_handle - pick(2);
	if (msg.kind == NPAMP_EVENT || msg.kind == NPAMP_END)
		msg.flags = pick(2) ? NPAMP_F_RESUMABLE : 0;
	if (msg.kind == NPAMP_REQUEST && !pick(3))
		msg.timeout_ns = ONE_OF(1, MS, 20 * MS, -1);
	msg.id = pick(8) ? NULL : pick(2) ? "x" : "y";
	msg.method = msg.protocol == LMOS ? "invokeAction" : NULL;
	if (msg.protocol == MCP)
		msg.method = pick(2) ? "tools/call" : "ping";
	if (msg.label && pick(2))
		msg.scope = pick(2) ? "a" : "b";
	msg.cbor = msg.protocol == HTTP ? "a3 01 01 02 'GET' 03 '/'" : NULL;
	if (msg.kind == NPAMP_CANCEL)
		msg.data = NULL;
	else
		msg.size = ONE_OF(1, 7, 100, 100, 1000, pick(sizeof(filler)) + 1);

	size = record_build(out, &msg);
	spoil(out, size < 80 ? size : 80);
	return size;
}

static int any_flags(void)
{
	return (pick(8) ? MSG_DONTWAIT : 0) |
	       (pick(4) ? 0 : ONE_OF(MSG_PEEK, MSG_PEEK | MSG_TRUNC, MSG_TRUNC, 1 << pick(16)));
}

/* In two pieces, of which the second may run into the fault. */
static long transfer(size_t size, bool sending)
{
	size_t cut = pick(size + 1);
	struct iovec pieces[] = { { buffer, cut }, { buffer + cut, size - cut } };
	struct msghdr msg = { .msg_iov = pieces, .msg_iovlen = 2 };

	if (!pick(16))
		pieces[1].iov_base = buffer + ROOM - pick(64);
	if (sending)
		return sendmsg(any_socket(), &msg, any_flags());
	return recvmsg(any_socket(), &msg, any_flags());
}

static long try_send(void)
{
	size_t size = 0;

	for (int records = 1 + pick(3); records; records--)
		size += put_record(buffer + size);
	return transfer(size, true);
}

static long try_receive(void)
{
	return transfer(ONE_OF(0, 1, 64, 200, 5000, ROOM), false);
}

static long try_read_records(void)
{
	int fd = dup(slots[pick(2)]);
	long size = recv(fd, buffer, ROOM, MSG_DONTWAIT), at = 0;
	bool records = get_option(fd, SOL_NPAMP, NPAMP_RECORD_MODE) == 1;
	const struct npamp_record *record;

	close(fd);
	for (; records && at < size; at += NPAMP_ALIGN(record->len)) {
		record = (void *)buffer + at;
		if (record->len < sizeof(*record) || !record_is_well_formed(record))
			break;
		last_handle = record->handle ?: last_handle;
	}
	malformed += records && size > 0 && at != size;
	return size;
}

static long try_netlink(void)
{
	if (!pick(4))
		return inside(sandbox, random_netlink_send(&state)) ? -1 : 0;
	return random_netlink_send(&state) ? -1 : 0;
}

static long try_exposure(void)
{
	const char *name = pick(2) ? "a" : "b";

	return (pick(4) ? expose(sandbox, name, 0) : unexpose(sandbox, name)) ? -1 : 0;
}

static struct call {
	const char *name;
	long (*make)(void);
	unsigned int percent;
	atomic_long made, passed;
} calls[] = {
	{ "send", try_send, 39 }, { "receive", try_receive, 8 },
	{ "read records", try_read_records, 15 }, { "socket", try_socket, 5 },
	{ "bind, listen, connect", try_address, 10 }, { "accept", try_accept, 4 },
	{ "shutdown", try_shutdown, 2 }, { "set", try_set, 6 }, { "ask", try_ask, 5 },
	{ "netlink", try_netlink, 5 }, { "expose", try_exposure, 1 },
};

static long exercise(int seed)
{
	static char *buffers[THREADS];

	state = seed;
	buffer = buffers[seed % THREADS] ?: before_fault(ROOM);
	buffers[seed % THREADS] = buffer;
	for (int step = 0; step < STEPS; step++) {
		unsigned int choice = pick(100);
		struct call *call = calls;

		for (; choice >= call->percent; call++)
			choice -= call->percent;
		call->made++;
		call->passed += call->make() >= 0;
	}
	return 0;
}

static void fill_slots(void)
{
	for (int i = 0; i < SLOTS; i++) {
		slots[i] = i < 2 ? dup(i ? server : client) : new_socket();
		set_timeout(slots[i], SO_RCVTIMEO, 1);
		set_timeout(slots[i], SO_SNDTIMEO, 1);
	}
	close(client);
	close(server);
	client = -1;
	server = -1;
}

TEST_F_TIMEOUT(pair, random_calls_do_no_harm, 86400)
{
	int rounds = atoi(getenv("NPAMP_ROUNDS") ?: "4");
	struct sleeper threads[THREADS];
	cpu_set_t all;

	remote = variant->transport->remote;
	memset(&all, 0xff, sizeof(all));
	MUST(random_netlink_learn());
	for (int round = 0; round < rounds; round++) {
		ASSERT_EQ(0, sched_setaffinity(0, sizeof(all), &all));
		MUST(rpc_agreements_add());
		CONNECT(RPC_CHECKER, RPC_CHECKER);
		sandbox = namespace_new();
		MUST(round % 2 || monitor_attach(true));
		fill_slots();
		for (int i = 0; i < THREADS; i++)
			sleeper_start(&threads[i], exercise, (test_seed() + round) * THREADS + i);
		for_each(thread, threads)
			sleeper_result(thread);

		/* The configuration is now anything at all, so the next round gets a new one. */
		close_range(3, ~0U, 0);
		MUST(no_objects());
		daemon_stop(SIGKILL);
		MUST(enter_namespace(variant->transport));
		CONNECT(ANY, ANY);
	}
	OPEN(.cookie = 1);
	EXPECT_EQ(0, malformed);
	for_each(call, calls) {
		ksft_print_msg("%s: %ld of %ld passed\n", call->name, call->passed, call->made);
		EXPECT_ROW(call->name, call->passed && call->passed < call->made);
	}
}

TEST_HARNESS_MAIN
