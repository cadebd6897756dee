// SPDX-License-Identifier: MIT
/* Usage: NAME_bench PATTERN...  Prints "case, ours, baseline" for each match. */
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "../kernel/lib/pair.h"
#include "../kernel/lib/util.h"
#include "bench.h"

#define ROUNDS	5

static pid_t partner;

double bench_now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

static int by_value(const void *a, const void *b)
{
	double difference = *(const double *)a - *(const double *)b;

	return (difference > 0) - (difference < 0);
}

double bench_percentile(double *values, long count, int percent)
{
	qsort(values, count, sizeof(*values), by_value);
	return values[count * percent / 100];
}

static void on_child(int number, siginfo_t *info, void *context)
{
	if (info->si_pid == partner && info->si_status)
		_exit(1);
}

/* Each process holds both ends of what is measured, so neither would see the other fail. */
static pid_t fork_partner(void)
{
	struct sigaction action = { .sa_sigaction = on_child, .sa_flags = SA_SIGINFO | SA_RESTART };

	require(!sigaction(SIGCHLD, &action, NULL));
	partner = fork();
	require(partner >= 0);
	if (!partner)
		require(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	return partner;
}

/* The child begins a round on one octet, and answers with one at its end. */
static pid_t start_child(bench_fn *there, void *state, long count, int *control)
{
	int fds[2];
	pid_t child;
	char token;

	require(!socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	child = fork_partner();
	close(fds[!child]);
	*control = fds[!!child];
	if (child)
		return child;
	while (read(*control, &token, 1) == 1) {
		if (there)
			there(state, count);
		require(write(*control, &token, 1) == 1);
	}
	_exit(0);
}

double bench_time(bench_fn *here, bench_fn *there, void *state, long count)
{
	double times[1 + ROUNDS];
	char token = 0;
	int control;
	pid_t child = start_child(there, state, count, &control);

	for (int round = 0; round <= ROUNDS; round++) {
		double start = bench_now();

		require(write(control, &token, 1) == 1);
		here(state, count);
		require(read(control, &token, 1) == 1);
		times[round] = (bench_now() - start) / count;
	}
	close(control);
	require(child_passed(child));
	return bench_percentile(times + 1, ROUNDS, 50);
}

static double measure(double (*run)(const void *arg), const void *arg)
{
	double *figure = mmap(NULL, sizeof(*figure), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = fork();

	if (!child) {
		require(enter_namespace(&local_transport) && rpc_agreements_add());
		/* The last case's namespace and sockets are freed in the background. */
		nap_ms(1000);
		*figure = run(arg);
		_exit(0);
	}
	require(child_passed(child));
	return *figure;
}

static bool chosen(const char *name, char **patterns)
{
	while (*patterns && fnmatch(*patterns, name, 0))
		patterns++;
	return *patterns;
}

int main(int argc, char **argv)
{
	for (const struct bench_case *c = bench_cases; c->name; c++) {
		double ours, baseline;

		if (!chosen(c->name, argv + 1))
			continue;
		ours = measure(c->ours, c->arg);
		baseline = *(getenv("NPAMP_ICOUNT") ?: "") ? c->stated : 0;
		if (c->baseline)
			baseline = measure(c->baseline, c->arg);
		printf("%s\t%.0f\t%.0f\n", c->name, ours, baseline);
		fflush(stdout);
	}
	return 0;
}
