/* SPDX-License-Identifier: MIT */
/*
 * Helpers of the module's tests.  One that returns bool says why it failed in
 * a TAP comment, so that a test only has to assert it.
 */
#ifndef SELFTESTS_UTIL_H
#define SELFTESTS_UTIL_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <linux/types.h>

/* As kselftest.h has it, which not every helper includes. */
#ifndef __printf
#define __printf(a, b)	__attribute__((format(printf, a, b)))
#endif

/* No wait in a test that passes comes near this. */
#define PATIENCE_MS	60000

/* Polls for a state that the kernel gives no wake-up for. */
#define eventually(condition) ({					\
	int __left = PATIENCE_MS;					\
									\
	while (!(condition) && --__left)				\
		nap_ms(1);						\
	__left > 0;							\
})

/* Prints a TAP comment and returns false. */
__printf(1, 2) bool complain(const char *format, ...);
void nap_ms(int ms);

/* A system call's return value, or its negated errno. */
long result(long returned);

/* @size octets that differ with @seed and have no short period.  Never freed. */
void *noise(size_t size, unsigned int seed);

/* The seed of a random test: NPAMP_SEED, or a fixed one. */
unsigned int test_seed(void);

/* @size octets that children share with their parent. */
void *shared_zeros(size_t size);

/* @size writable octets that are followed by an inaccessible page. */
void *before_fault(size_t size);

__printf(2, 3) bool write_file(const char *path, const char *format, ...);

/* The number after @key in a file, or at its start for "".  -1 on failure. */
long read_number(const char *path, const char *key);

/* A sysctl of net.npamp, from any namespace. */
int open_limit(const char *name);
bool set_limit(const char *name, long value);

/* Whether the child ended with status 0. */
bool child_passed(pid_t child);

/* A call in a thread of its own. */
struct sleeper {
	long (*call)(int fd);
	int fd;
	atomic_int tid;
	atomic_bool returned;
	long result;
	pthread_t thread;
};

void sleeper_start(struct sleeper *sleeper, long (*call)(int fd), int fd);
/* Waits until the call sleeps; fails if it returns instead. */
bool sleeper_waits(struct sleeper *sleeper);
/* Both of the above. */
bool sleeps(struct sleeper *sleeper, long (*call)(int fd), int fd);
/* Waits for the call, and returns its result(). */
long sleeper_result(struct sleeper *sleeper);

#endif
