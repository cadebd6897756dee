/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fixture "host": a new network namespace with agreements and a daemon.
 * Afterwards no object may be left.  The host is the TCP server; "either" runs
 * a test with the host as the client too.  Both run it in each generation, and
 * "newest" in n-pamp/3 alone.
 */
#ifndef SELFTESTS_HOSTS_FIXTURE_H
#define SELFTESTS_HOSTS_FIXTURE_H

#include <poll.h>
#include <signal.h>

#include "kernel/lib/control.h"
#include "kernel/lib/harness.h"
#include "link.h"

/* The test's usual association.  CONNECT() opens it. */
static struct link line;
static struct peer *const peer = &line.peer;

#define CONNECT()		ASSERT_TRUE(link_open(&line))
#define APP_SENDS(...)		ASSERT_TRUE(app_sends(line.app, MSG(__VA_ARGS__)))
#define APP_GETS(...)		ASSERT_TRUE(app_gets(line.app, MSG(__VA_ARGS__)))
#define PEER_SENDS(...)		ASSERT_TRUE(peer_send(peer, MSG(__VA_ARGS__)))
#define PEER_GETS(...)		ASSERT_TRUE(peer_gets(peer, MSG(__VA_ARGS__)))
/* Neither side has anything more to read. */
#define SETTLED()		ASSERT_TRUE(peer_settles(peer) && app_is_idle(line.app))
#define STILL_SERVES()		ASSERT_TRUE(host_serves(line.host_dials))

/* OpenSSL is slow to set up, so the process of each test inherits it. */
[[gnu::constructor]] static void begin_program(void)
{
	if (!peers_init())
		exit(KSFT_FAIL);
}

static inline bool begin_test(int generation, bool host_dials)
{
	peers_generation = npamp_generation(generation);
	line.host_dials = host_dials;
	return enter_namespace(&local_transport) && host_create();
}

static inline bool end_test(bool failed)
{
	host_destroy();
	if (failed)
		return true;
	close_range(3, ~0U, 0);
	return no_objects();
}

#define HOST_FIXTURE(name)							\
	FIXTURE(name) {};							\
	FIXTURE_VARIANT(name) { int generation; bool host_dials; };		\
	FIXTURE_SETUP(name)							\
	{									\
		ASSERT_TRUE(begin_test(variant->generation, variant->host_dials)); \
	}									\
	FIXTURE_TEARDOWN(name)							\
	{									\
		EXPECT_TRUE(end_test(_metadata->exit_code));			\
	}

HOST_FIXTURE(host)
FIXTURE_VARIANT_ADD(host, v2) { 2 };
FIXTURE_VARIANT_ADD(host, v3) { 3 };

HOST_FIXTURE(either)
FIXTURE_VARIANT_ADD(either, server2) { 2 };
FIXTURE_VARIANT_ADD(either, client2) { 2, true };
FIXTURE_VARIANT_ADD(either, server3) { 3 };
FIXTURE_VARIANT_ADD(either, client3) { 3, true };

HOST_FIXTURE(newest)
FIXTURE_VARIANT_ADD(newest, v3) { 3 };

#endif
