// SPDX-License-Identifier: MIT
/* The transport between hosts, with both ends in one network namespace. */
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon.h"
#include "util.h"

#define LONGEST_TICK_MS	10

/* The daemon, the module's workers and loopback then all run on this CPU. */
static bool start(int generation)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	return !sched_setaffinity(0, sizeof(one), &one) && daemon_start_own_peer(generation);
}

static bool start_2(void)
{
	return start(2);
}

static bool start_3(void)
{
	return start(3);
}

static bool tcp_connect(void)
{
	struct sockaddr_npamp address = inet_address("127.0.0.1", 0);
	socklen_t size = sizeof(address);
	int listener = new_socket();

	client = new_socket();
	if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &size) ||
	    connect(client, (void *)&address, size))
		return complain("cannot connect: %m");
	server = accept(listener, NULL, NULL);
	close(listener);
	return server >= 0;
}

static bool runs_alone(void)
{
	sched_yield();
	return read_number("/proc/stat", "procs_running") == 1;
}

/* A number that tells which TCP sockets have how much unread, and is 0 if none has any. */
static unsigned long unread_input(void)
{
	FILE *table = fopen("/proc/net/tcp", "r");
	unsigned long unread, port, sum = 0;
	char row[256];

	while (table && fgets(row, sizeof(row), table))
		if (sscanf(row, "%*s %*x:%lx %*s %*s %*x:%lx", &port, &unread) == 2)
			sum += port * unread;
	if (table)
		fclose(table);
	return sum;
}

/*
 * On one CPU, whatever has a frame to handle is runnable until it has done so, but for input
 * that is left to an application until the next tick.  What stays unread longer awaits room.
 */
static bool tcp_settle(void)
{
	unsigned long unread, before = -1;

	for (;;) {
		if (!eventually(runs_alone() && runs_alone()))
			return complain("the guest stays busy");
		unread = unread_input();
		if (unread == before && runs_alone())
			return true;
		before = unread;
		if (!unread)
			continue;
		/* A stalled guest may end one nap before the tick has been handled. */
		nap_ms(LONGEST_TICK_MS / 2);
		nap_ms(LONGEST_TICK_MS / 2 + 1);
	}
}

const struct transport tcp2_transport = { start_2, tcp_connect, tcp_settle, .remote = true };
const struct transport tcp3_transport = { start_3, tcp_connect, tcp_settle, .remote = true };
