// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading the module while others use it.  It ends up loaded. */
/* This program needs both CPUs. */
#define LOCAL_ONLY
#include "lib/fixture.h"

#include <sched.h>
#include <sys/syscall.h>

#define RELOADS	10

static atomic_bool finished;
static atomic_int made;

static long unload(void)
{
	return result(syscall(SYS_delete_module, "npamp", O_NONBLOCK));
}

static long load(void)
{
	int fd = open(getenv("NPAMP_MODULE"), O_RDONLY);
	long outcome = result(syscall(SYS_finit_module, fd, "", 0));

	close(fd);
	return outcome;
}

/* The deadline and the spare buffer leave work pending at the close. */
static long use_sockets(int unused)
{
	int fds[2];

	for (unsigned int turn = 0; !finished; turn++) {
		if (!socketpair(AF_NPAMP, SOCK_SEQPACKET, 0, fds)) {
			made++;
			for (int i = 0; i < 2; i++) {
				set_option(fds[i], SOL_NPAMP, NPAMP_RECORD_MODE, 1);
				add_protocol(fds[i], "opaque", 0);
			}
			record_send(fds[0], MSG(REQUEST, .label = READ_ONLY, .timeout_ns = MS), 0);
			close(fds[0]);
			close(fds[1]);
		} else if (errno != EAFNOSUPPORT) {
			return -1;
		}
		nap_ms(turn % 8);
	}
	return 0;
}

static long use_netlink(int unused)
{
	while (!finished) {
		agreement_add("opaque", OPAQUE, NPAMP_CLASS_OPAQUE);
		control_dump(NPAMP_CMD_EXCHANGE_GET, NULL, NULL);
		nap_ms(3);
	}
	return 0;
}

TEST_F(pair, open_socket_holds_the_module)
{
	ASSERT_EQ(-EWOULDBLOCK, unload());
	CLOSE(client);
	ASSERT_EQ(-EWOULDBLOCK, unload());
}

TEST_F_TIMEOUT(pair, reloading_races_sockets_and_netlink, 600)
{
	struct sleeper sockets, netlink;

	CLOSE(client);
	CLOSE(server);
	sleeper_start(&sockets, use_sockets, -1);
	sleeper_start(&netlink, use_netlink, -1);
	for (int i = 0; i < RELOADS; i++) {
		int before;

		MUST(eventually(!unload()));
		before = made;
		ASSERT_EQ(0, load());
		MUST(eventually(made > before + 3));
	}
	finished = true;
	EXPECT_EQ(0, sleeper_result(&sockets));
	sleeper_result(&netlink);
}

TEST_HARNESS_MAIN
