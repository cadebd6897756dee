// SPDX-License-Identifier: GPL-2.0
/* Each allocation and user copy of a task fails in turn.  It needs the debug kernel. */
#include "lib/fixture.h"

#include "lib/model.h"
#include "lib/rule.h"

#define FAULTS	"/sys/kernel/debug/"

static int fail_nth;

static bool can_inject(pid_t task)
{
	char path[64];

	sprintf(path, "/proc/%d/fail-nth", task);
	fail_nth = open(path, O_RDWR | O_CLOEXEC);
	return fail_nth >= 0 && write_file(FAULTS "failslab/ignore-gfp-wait", "N") &&
	       write_file(FAULTS "failslab/verbose", "0") &&
	       write_file(FAULTS "fail_page_alloc/ignore-gfp-wait", "N") &&
	       write_file(FAULTS "fail_page_alloc/min-order", "1") &&
	       write_file(FAULTS "fail_page_alloc/verbose", "0") &&
	       write_file(FAULTS "fail_usercopy/verbose", "0");
}

/* Whether the fault that was set has happened.  This unsets it. */
static bool was_injected(void)
{
	char left[16] = "";
	bool injected = pread(fail_nth, left, sizeof(left) - 1, 0) <= 0 || !atoi(left);

	while (pwrite(fail_nth, "0", 1, 0) != 1)
		;
	return injected;
}

/* Runs @act with its first fault, its second and so on.  Returns how many, or -1. */
static int each_fault(bool (*before)(void), bool (*act)(void), bool (*after)(void))
{
	for (int nth = 1; ; nth++) {
		bool acted, injected;

		if ((before && !before()) || dprintf(fail_nth, "%d", nth) < 0)
			return -1;
		acted = act();
		injected = was_injected();
		if (!acted || (after && !after()))
			return complain("with fault %d", nth) - 1;
		if (!injected)
			return nth - 1;
	}
}

static bool reconnect(void)
{
	return pair_connect(ANY, ANY);
}

static int steps;

static bool play(void)
{
	return model_play(&(struct round){ test_seed(), .steps = steps, .disturbed = true });
}

static bool still_serves(void)
{
	return reconnect() && opened(MSG(REQUEST, .cookie = 1));
}

static bool close_pair(void)
{
	return closed(&client) && closed(&server);
}

static int listener;
static struct sockaddr_npamp address;

static bool try_connecting(void)
{
	int fds[2], fd = new_socket();

	if (!socketpair(AF_NPAMP, SOCK_SEQPACKET, 0, fds)) {
		add_protocol(fds[0], "nlip", 0);
		close(fds[0]);
		close(fds[1]);
	}
	if (!connect(fd, (void *)&address, sizeof(address)))
		close(accept(listener, NULL, NULL));
	close(fd);
	return true;
}

static bool listen_anew(void)
{
	socklen_t size = sizeof(address);

	address.snp_port = 0;
	close(listener);
	listener = new_socket();
	return !bind(listener, (void *)&address, size) && !listen(listener, 1) &&
	       !getsockname(listener, (void *)&address, &size) &&
	       !set_timeout(listener, SO_RCVTIMEO, 2000);
}

static bool try_configuring(void)
{
	const struct rule *rule = RULE(.cgroup = "/a", .method = "m", .ceiling = READ_ONLY);

	if (!agreement_add("more", 0x30, NPAMP_CLASS_OPAQUE))
		agreement_del("more");
	if (!rule_add(rule))
		rule_del(1);
	reserve("kept", AGENT);
	control_dump(NPAMP_CMD_SOCKET_GET, NULL, NULL);
	control_dump(NPAMP_CMD_EXCHANGE_GET, NULL, NULL);
	return true;
}

static int report(const char *what, int faults)
{
	printf("# %s: %d faults\n", what, faults);
	return faults;
}

TEST_F_TIMEOUT(pair, each_fails_in_turn, 900)
{
	bool remote = variant->transport->remote;

	if (!can_inject(getpid()))
		SKIP(return, "this kernel cannot inject faults");
	if (variant->transport == &tcp2_transport)
		SKIP(return, "the generations allocate alike");
	address = remote ? inet_address("127.0.0.1", 0) : service("faults");
	/* Between hosts each fault also costs a handshake. */
	steps = remote ? 15 : 100;
	listener = -1;
	EXPECT_LT(20, report("traffic", each_fault(reconnect, play, NULL)));
	EXPECT_LT(10, report("connecting", each_fault(listen_anew, try_connecting, NULL)));
	MUST(still_serves());
	if (!remote)
		EXPECT_LT(10, report("configuring", each_fault(NULL, try_configuring, NULL)));
	MUST(still_serves() && close_pair());
}

TEST_HARNESS_MAIN
