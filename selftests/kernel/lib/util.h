/* SPDX-License-Identifier: MIT */
/*
 * Helpers of the module's tests.  One that returns bool says why it failed in
 * a TAP comment, so that a test only has to assert it.
 */
#ifndef SELFTESTS_UTIL_H
#define SELFTESTS_UTIL_H

#include <stdbool.h>

/* No wait in a test that passes comes near this. */
#define PATIENCE_MS	20000

/* Polls for a state that the kernel gives no wake-up for. */
#define eventually(condition) ({					\
	int __left = PATIENCE_MS;					\
									\
	while (!(condition) && --__left)				\
		nap_ms(1);						\
	__left > 0;							\
})

/* Prints a TAP comment and returns false. */
bool complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
void nap_ms(int ms);

#endif
