// SPDX-License-Identifier: MIT
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cgroup.h"
#include "rule.h"
#include "util.h"

#define CGROUPS	"/sys/fs/cgroup"

static char confined[32];
static pid_t neighbour;
static atomic_long *exchanges;

static const char *path_of(const char *name, const char *file)
{
	static char path[128];

	snprintf(path, sizeof(path), CGROUPS "/npamp-%s/%s", name, file);
	return path;
}

bool join_cgroup(const char *name)
{
	mkdir(path_of(name, ""), 0755);
	return write_file(CGROUPS "/cgroup.subtree_control", "+memory") &&
	       write_file(path_of(name, "cgroup.procs"), "0");
}

long cgroup_number(const char *name, const char *file, const char *key)
{
	return read_number(path_of(name, file), key);
}

static void exchange_for_ever(void)
{
	const struct end end = END(.plain = true, .only = "opaque");
	char octet;
	int fds[2];

	close_range(3, ~0U, 0);
	if (setuid(AGENT) || prctl(PR_SET_PDEATHSIG, SIGKILL) ||
	    socketpair(AF_NPAMP, SOCK_SEQPACKET, 0, fds) || !configure(fds[0], end) ||
	    !configure(fds[1], end))
		return;
	while (send(fds[0], "?", 1, 0) == 1 && recv(fds[1], &octet, 1, 0) == 1 &&
	       send(fds[1], "!", 1, 0) == 1 && recv(fds[0], &octet, 1, 0) == 1 && octet == '!') {
		++*exchanges;
		nap_ms(10);
	}
}

bool confine_beside_neighbour(void)
{
	exchanges = shared_zeros(sizeof(*exchanges));
	neighbour = fork();
	if (!neighbour) {
		exchange_for_ever();
		_exit(1);
	}
	sprintf(confined, "confined-%d-%d", getpid(), (int)time(NULL));
	return eventually(*exchanges) && join_cgroup(confined) &&
	       write_file(path_of(confined, "memory.max"), "64M");
}

bool neighbour_goes_on(void)
{
	long before = *exchanges;
	bool moves = eventually(*exchanges > before);

	kill(neighbour, SIGKILL);
	waitpid(neighbour, NULL, 0);
	return (moves || complain("the other user's traffic has stopped")) &&
	       (!cgroup_number(confined, "memory.events", "oom ") ||
		complain("the cgroup ran out of memory"));
}
