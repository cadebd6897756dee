/* SPDX-License-Identifier: MIT */
/* What every libFuzzer target, selftests/fuzz/NAME_fuzz.c, has. */
#ifndef SELFTESTS_FUZZ_H
#define SELFTESTS_FUZZ_H

#include <stddef.h>
#include <stdlib.h>

/* The target defines this, which is run on each input. */
void fuzz(const unsigned char *data, size_t size);

/* A property.  The stack trace of the report has its line. */
#define check(condition) do {						\
	if (!(condition))						\
		abort();						\
} while (0)

/* Takes an octet that makes a choice off the front of the input; 0 at its end. */
static inline unsigned int take_choice(const unsigned char **data, size_t *size)
{
	if (!*size)
		return 0;
	--*size;
	return *(*data)++;
}

int fuzz_input(const unsigned char *data, size_t size) __asm__("LLVMFuzzerTestOneInput");
int fuzz_input(const unsigned char *data, size_t size)
{
	fuzz(data, size);
	return 0;
}

#endif
