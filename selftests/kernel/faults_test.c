// SPDX-License-Identifier: GPL-2.0
/* Each allocation and user copy fails in turn.  It needs the debug kernel. */
#include "lib/fixture.h"

#include <glob.h>
#include <libgen.h>
#include <limits.h>

#include "lib/catalog.h"
#include "lib/listing.h"
#include "lib/model.h"
#include "lib/rule.h"

#define FAULTS	"/sys/kernel/debug/"

/* The fail-nth files of the tasks that are to fail. */
static int tasks[64], task_count;

static bool add_task(const char *folder)
{
	char path[64];

	snprintf(path, sizeof(path), "%s/fail-nth", folder);
	tasks[task_count] = open(path, O_RDWR | O_CLOEXEC);
	return tasks[task_count] >= 0 && ++task_count < ARRAY_SIZE(tasks);
}

/* Only calls with a frame from @start up to @end can fail. */
static bool set_range(unsigned long start, unsigned long end)
{
	static const char *const kinds[] = { "failslab", "fail_page_alloc", "fail_usercopy" };

	for_each(kind, kinds)
		if (!shell("cd %s%s; echo 0 >verbose; echo %#lx >require-start; echo %#lx >%s",
			   FAULTS, *kind, start, end, "require-end"))
			return false;
	return write_file(FAULTS "failslab/ignore-gfp-wait", "N") &&
	       write_file(FAULTS "fail_page_alloc/ignore-gfp-wait", "N") &&
	       write_file(FAULTS "fail_page_alloc/min-order", "1");
}

static bool set_range_to_module(void)
{
	FILE *modules = fopen("/proc/modules", "re");
	unsigned long start, size;

	return modules && fscanf(modules, "npamp %lu %*s %*s %*s %lx", &size, &start) == 2 &&
	       set_range(start, start + size);
}

static bool add_daemon_and_workers(void)
{
	char text[64];
	glob_t names;

	glob("/run/initial-proc/[0-9]*/comm", 0, NULL, &names);
	for (size_t i = 0; i < names.gl_pathc; i++) {
		FILE *name = fopen(names.gl_pathv[i], "re");
		int cpu;

		if (name && fscanf(name, "kworker/%d:", &cpu) == 1)
			add_task(dirname(names.gl_pathv[i]));
	}
	sprintf(text, "/proc/%d", daemon_pid);
	return task_count && add_task(text);
}

static void set_faults(int nth)
{
	for (int i = 0; i < task_count; i++)
		dprintf(tasks[i], "%d", nth);
}

/* Whether a fault that was set has happened.  This unsets them.  An idle worker may have gone. */
static bool was_injected(void)
{
	bool injected = false;

	for (int i = 0; i < task_count; i++) {
		char left[16] = "";

		if (pread(tasks[i], left, sizeof(left) - 1, 0) < 0 && errno == ESRCH)
			continue;
		injected |= !atoi(left);
		while (pwrite(tasks[i], "0", 1, 0) != 1 && errno != ESRCH)
			;
	}
	return injected;
}

/* Runs @act with its first fault, its second and so on.  Returns how many, or -1. */
static int each_fault(bool (*before)(void), bool (*act)(void), bool (*after)(void))
{
	for (int nth = 1; ; nth++) {
		bool acted, injected;

		if (before && !before())
			return -1;
		set_faults(nth);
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
	return pair_connect(RPC_CHECKER, RPC_CHECKER);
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

static int sandbox, sandboxed;

static bool invokes(const char *action)
{
	return record_send(client, MSG(REQUEST, .protocol = LMOS, .method = "invokeAction",
				       .scope = action, .label = READ_ONLY), 0) > 0;
}

static bool make_sandbox(void)
{
	close(sandboxed);
	close(sandbox);
	close(listener);
	sandbox = namespace_new();
	sandboxed = inside(sandbox, new_socket());
	listener = listen_as(0, "lamp", CHECKER);
	return close_pair() && !rules_replace(RULE(.target = "burn"), 1) && listener >= 0;
}

/* No failure may let a forbidden message through, or a second one past a rate of one. */
static bool try_sandbox(void)
{
	struct npamp_report report = { NPAMP_R_BUSY };
	bool rated, holds = true;
	int admitted = 0;

	publish(listener, "lmos", TARGETS({ "look", READ_ONLY }, { "burn", DESTRUCTIVE }));
	rated = !inside(sandbox, rule_add(RULE(.rate = 1)));
	if (!expose(sandbox, "lamp", ITS_OWNER) && configure(sandboxed, ANY) &&
	    pair_join(dup(sandboxed), 0, listener, "lamp")) {
		discover(client, "lmos");
		holds = !invokes("burn");
		for (int i = 0; i < 3; i++)
			admitted += invokes("look");
		setsockopt(server, SOL_NPAMP, NPAMP_REPORT, &report, sizeof(report));
	}
	control_dump(NPAMP_CMD_SERVICE_GET, NULL, NULL);
	control_dump(NPAMP_CMD_CATALOG_GET, NULL, NULL);
	unexpose(sandbox, "lamp");
	return (holds && (!rated || admitted <= 1)) || complain("a rule did not hold");
}

/* A poll leaves the input to the worker. */
static bool try_remote_life(void)
{
	int fds[2] = { new_socket(), -1 };

	if (configure(fds[0], ANY) && configure(listener, ANY) &&
	    !set_timeout(listener, SO_RCVTIMEO, 2000) &&
	    !connect(fds[0], (void *)&address, sizeof(address)))
		fds[1] = accept(listener, NULL, NULL);
	for (int i = 0; i < 2 && fds[1] >= 0; i++) {
		record_send(fds[i], MSG(REQUEST, .cookie = 1, .data = "?"), 0);
		poll(&(struct pollfd){ fds[!i], POLLIN }, 1, 2000);
	}
	control_send(control_request(NPAMP_CMD_REKEY, 0), NULL, NULL);
	/* A round of the ratchet waits for half a second after the last. */
	nap_ms(600);
	tcp3_transport.settle();
	close(fds[0]);
	close(fds[1]);
	return tcp3_transport.settle();
}

static int report(const char *what, int faults)
{
	printf("# %s: %d faults\n", what, faults);
	return faults;
}

TEST_F_TIMEOUT(pair, each_fails_in_turn, 1800)
{
	bool remote = variant->transport->remote;

	if (!add_task("/proc/self"))
		SKIP(return, "this kernel cannot inject faults");
	if (variant->transport == &tcp2_transport)
		SKIP(return, "the generations allocate alike");
	if (variant->transport == &exposed_transport)
		SKIP(return, "sandboxes have a case of their own");
	MUST(rpc_agreements_add() && set_range(0, ULONG_MAX));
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

TEST_F_TIMEOUT(pair, each_fails_in_turn_in_a_sandbox, 1800)
{
	if (variant->transport != &local_transport)
		SKIP(return, "it makes its own sandboxes");
	if (!add_task("/proc/self"))
		SKIP(return, "this kernel cannot inject faults");
	MUST(rpc_agreements_add() && set_range_to_module() && monitor_attach(true));
	sandbox = -1;
	sandboxed = -1;
	listener = -1;
	EXPECT_LT(20, report("a sandbox", each_fault(make_sandbox, try_sandbox, NULL)));
	MUST(!rules_replace(NULL, 0) && still_serves() && close_pair());
}

TEST_F_TIMEOUT(pair, each_fails_in_turn_in_the_daemon_and_the_workers, 1800)
{
	if (variant->transport != &tcp3_transport)
		SKIP(return, "one remote transport is enough");
	if (access("/proc/self/fail-nth", F_OK))
		SKIP(return, "this kernel cannot inject faults");
	MUST(close_pair() && rpc_agreements_add());
	MUST(set_range_to_module() && add_daemon_and_workers());
	address = inet_address("127.0.0.1", 0);
	listener = -1;
	EXPECT_LT(20, report("a life", each_fault(listen_anew, try_remote_life, NULL)));
	MUST(still_serves() && close_pair());
}

TEST_HARNESS_MAIN
