// SPDX-License-Identifier: GPL-2.0
/*
 * What is charged to a memory cgroup.  The figures cover both ends, with
 * their files, inodes and dentries.
 */
#define LOCAL_ONLY
#include "lib/fixture.h"

#include <sys/resource.h>

#include "lib/cgroup.h"

#define ASSOCIATIONS	1000
#define EXCHANGES	16384
/* The kernel charges ahead, by up to 256 KiB on each CPU. */
#define SLACK		(1024 * 1024)

static long charged(const char *name)
{
	return cgroup_number(name, "memory.current", "");
}

/* An association is idle once it has given back the buffers that it kept. */
static long charged_at_rest(const char *name)
{
	long before, now = charged(name);

	do {
		before = now;
		nap_ms(500);
		now = charged(name);
	} while (now < before);
	return now;
}

static bool debug_kernel(void)
{
	return !access("/sys/kernel/debug/kmemleak", F_OK);
}

static bool exchanged(const char *data, size_t size)
{
	return opened(MSG(REQUEST, .cookie = 1, .label = READ_ONLY, .data = data, .size = size)) &&
	       sent(server, MSG(RESPONSE, .handle = got->handle, .data = data, .size = size)) &&
	       received(client, MSG(RESPONSE, .cookie = 1));
}

/* Makes associations, and returns the octets charged for each. */
static long association_size(const char *cgroup, bool used)
{
	struct rlimit files = { 4096, 4096 };
	const struct end opaque = END(.only = "opaque");
	static char data[100000];
	long before;

	if (setrlimit(RLIMIT_NOFILE, &files) || !join_cgroup(cgroup))
		return -1;
	before = charged(cgroup);
	for (int i = 0; i < ASSOCIATIONS; i++) {
		size_t size = i % 50 ? 256 : sizeof(data);

		client = -1;
		server = -1;
		if (!pair_connect(opaque, opaque) || (used && !exchanged(data, size)))
			return -1;
	}
	return (charged_at_rest(cgroup) - before) / ASSOCIATIONS;
}

static void expect_size(struct __test_metadata *_metadata, const char *what, long size, long low,
			long limit)
{
	ksft_print_msg("%s: %ld octets\n", what, size);
	ASSERT_LT(low, size);
	if (debug_kernel())
		SKIP(return, "KASAN and lockdep enlarge every object");
	EXPECT_GT(limit, size);
}

TEST_F(pair, new_association)
{
	expect_size(_metadata, "a new association", association_size("new", false), 2048, 8192);
}

TEST_F(pair, idle_association)
{
	expect_size(_metadata, "an association after an exchange", association_size("idle", true),
		    2048, 8192);
}

TEST_F(pair, open_exchange)
{
	long before;

	MUST(join_cgroup("exchange"));
	CONNECT(ANY, ANY);
	before = charged("exchange");
	MUST(open_many(EXCHANGES));
	expect_size(_metadata, "an open exchange, without its id",
		    (charged_at_rest("exchange") - before) / EXCHANGES - MANY_ID, 64, 256);
}

/* Much of it has no cgroup, so this is the whole guest's, with TCP's and TLS's part. */
static long remote_end_size(void)
{
	const int pairs = 100;
	long before = 0;

	if (!enter_namespace(&tcp3_transport))
		return -1;
	for (int i = -1; i < pairs; i++) {
		client = -1;
		server = -1;
		if (!pair_connect(ANY, ANY) || !exchanged(NULL, 0))
			return -1;
		before = before ?: read_number("/proc/meminfo", "Slab:");
	}
	nap_ms(500);
	return (read_number("/proc/meminfo", "Slab:") - before) * 1024 / (2 * pairs);
}

TEST_F(pair, idle_association_between_hosts)
{
	long size;

	if (debug_kernel())
		SKIP(return, "KASAN and lockdep enlarge every object");
	size = remote_end_size();
	TH_LOG("one end of an association between hosts: %ld octets", size);
	EXPECT_LT(1024, size);
	EXPECT_GT(32768, size);
}

/* Without the test's own buffers. */
static long kernel_memory(const char *name)
{
	return charged(name) - cgroup_number(name, "memory.stat", "anon ");
}

TEST_F(pair, queue_is_charged_to_the_sender_until_it_is_read)
{
	static const size_t sizes[] = { 1000, 8 << 20 };
	size_t room = 16 << 20;
	char *buffer = noise(room, 1);

	for_each(size, sizes) {
		struct msg *msg = MSG(NOTIFY, .data = buffer, .size = *size);
		long sender, receiver, queued;

		MUST(join_cgroup("receiver"));
		CONNECT(ANY, ANY);
		ASSERT_EQ(0, set_option(client, SOL_SOCKET, SO_SNDBUFFORCE, 4 << 20));
		MUST(join_cgroup("sender"));
		sender = kernel_memory("sender");
		receiver = kernel_memory("receiver");
		queued = fill(client, msg) * *size;
		ASSERT_LT(2 * SLACK, queued);
		EXPECT_LT(sender + queued - SLACK, kernel_memory("sender"));
		EXPECT_GT(receiver + SLACK, kernel_memory("receiver"));
		while (recv(server, buffer, room, MSG_DONTWAIT) > 0)
			;
		EXPECT_TRUE(eventually(kernel_memory("sender") < sender + SLACK));
	}
}

TEST_HARNESS_MAIN
