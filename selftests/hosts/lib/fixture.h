/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fixture "host": a new network namespace with agreements and a daemon.
 * Afterwards no object may be left.  The host is the TCP server; "either" runs
 * a test a second time, with the host as the client.
 */
#ifndef SELFTESTS_HOSTS_FIXTURE_H
#define SELFTESTS_HOSTS_FIXTURE_H

#include <poll.h>
#include <signal.h>

#include <kselftest_harness.h>

#include "kernel/lib/control.h"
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

static inline bool begin_test(bool host_dials)
{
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

FIXTURE(host)
{
};

FIXTURE_SETUP(host)
{
	ASSERT_TRUE(begin_test(false));
}

FIXTURE_TEARDOWN(host)
{
	EXPECT_TRUE(end_test(_metadata->exit_code));
}

FIXTURE(either)
{
};

FIXTURE_VARIANT(either)
{
	bool host_dials;
};

FIXTURE_VARIANT_ADD(either, server) { false };
FIXTURE_VARIANT_ADD(either, client) { true };

FIXTURE_SETUP(either)
{
	ASSERT_TRUE(begin_test(variant->host_dials));
}

FIXTURE_TEARDOWN(either)
{
	EXPECT_TRUE(end_test(_metadata->exit_code));
}

#endif
