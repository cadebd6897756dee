/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fixture "pair": a new network namespace with five agreements, and in it
 * client and server, connected as ANY.  After the test no object may be left.
 *
 * Each test runs once per transport, unless its file defines LOCAL_ONLY.
 */
#ifndef SELFTESTS_FIXTURE_H
#define SELFTESTS_FIXTURE_H

#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "control.h"
#include "daemon.h"
#include "harness.h"
#include "sandbox.h"
#include "util.h"

#define for_each(row, table) \
	for (typeof(&(table)[0]) row = (table); row < (table) + ARRAY_SIZE(table); row++)

/* One statement, which the harness's own macros are not. */
#define MUST(condition)		do { ASSERT_TRUE(condition); } while (0)

/* Goes on with the next row after a failure. */
#define EXPECT_ROW(name, condition) \
	EXPECT_TRUE((condition) || complain("row: %s", name))

#define FAILS(error, call)	ASSERT_EQ(-(error), result(call))
#define SET(fd, name, value) \
	ASSERT_EQ(0, set_option(fd, SOL_NPAMP, NPAMP_##name, value))

/* The steps of pair.h.  A record is its kind and fields of struct msg. */
#define CONNECT(...)		MUST(pair_connect(__VA_ARGS__))
#define SEND(fd, ...)		MUST(sent(fd, MSG(__VA_ARGS__)))
#define RECV(fd, ...)		MUST(received(fd, MSG(__VA_ARGS__)))
#define QUIET(fd)		MUST(quiet(fd))
#define AT_END(fd)		MUST(at_end(fd))
#define SHUTDOWN(fd, how)	MUST(shut_down(fd, how))
#define CLOSE(fd)		MUST(closed(&(fd)))
#define REFUSED(fd, reason, ...) \
	MUST(refused(fd, NPAMP_R_##reason, MSG(__VA_ARGS__)))
#define PEER_REFUSES(fd, reason, ...) \
	MUST(peer_refuses(fd, NPAMP_R_##reason, MSG(__VA_ARGS__)))
/* Its value is the server's handle. */
#define OPEN(...) ({						\
	MUST(opened(MSG(REQUEST, __VA_ARGS__)));		\
	got->handle;						\
})

#define ADMIT(...)		MUST(admitted(MSG(REQUEST, __VA_ARGS__)))

/* The fields of an ERROR or CANCEL by which the kernel ends an exchange. */
#define ABORTED(why)	.error = NPAMP_E_NOT_DELIVERED, .reason = NPAMP_R_##why

FIXTURE(pair)
{
};

FIXTURE_VARIANT(pair)
{
	const struct transport *transport;
};

FIXTURE_VARIANT_ADD(pair, local) { &local_transport };

#ifndef LOCAL_ONLY
FIXTURE_VARIANT_ADD(pair, exposed) { &exposed_transport };
FIXTURE_VARIANT_ADD(pair, tcp2) { &tcp2_transport };
FIXTURE_VARIANT_ADD(pair, tcp3) { &tcp3_transport };
#endif

FIXTURE_SETUP(pair)
{
	MUST(enter_namespace(variant->transport));
	CONNECT(ANY, ANY);
}

FIXTURE_TEARDOWN(pair)
{
	/* A failed test may have left a thread asleep on a socket. */
	if (_metadata->exit_code)
		return;
	close_range(3, ~0U, 0);
	EXPECT_TRUE(no_objects());
}

#endif
