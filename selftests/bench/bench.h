/* SPDX-License-Identifier: MIT */
/*
 * The frame of a benchmark program, selftests/bench/NAME_bench.c.  It defines
 * bench_cases, and bench.c has its main().
 */
#ifndef SELFTESTS_BENCH_H
#define SELFTESTS_BENCH_H

#include <err.h>

/**
 * struct bench_case - one row of the table
 * @name: NULL ends the list
 * @ours: returns the nanoseconds for one operation
 * @baseline: the same for what it is compared with
 * @stated: the baseline's instructions, when it cannot be run here; it is left
 *	out when the figures are times
 * @arg: passed to both functions
 *
 * Each function runs in a process of its own, in a new network namespace with
 * the agreements of kernel/lib/pair.h.
 */
struct bench_case {
	const char *name;
	double (*ours)(const void *arg);
	double (*baseline)(const void *arg);
	double stated;
	const void *arg;
};

extern const struct bench_case bench_cases[];

/* One process's share of @count operations. */
typedef void bench_fn(void *state, long count);

/*
 * Runs @here in this process and @there in a child, or only @here if @there is
 * NULL.  Returns the median round's nanoseconds per operation.  A round lasts
 * until both have returned, and the first is not counted.
 */
double bench_time(bench_fn *here, bench_fn *there, void *state, long count);

double bench_now(void);
/* It sorts @values. */
double bench_percentile(double *values, long count, int percent);

#define require(condition) do {						\
	if (!(condition))						\
		err(1, "%s:%d: %s", __FILE__, __LINE__, #condition);	\
} while (0)

#endif
