/* SPDX-License-Identifier: MIT */
#ifndef COMMON_COMPILER_H
#define COMMON_COMPILER_H

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define __printf(string, first)	__attribute((format(printf, string, first)))
#define __noreturn		__attribute((noreturn))

/*
 * Each message passes through a few __flatten functions, in which every call is inlined, across
 * files too.  A __noinline function stays out of them.  So does a __cold one, which only a
 * failure or an unusual message needs.
 */
#define __flatten		__attribute((flatten))
#define __noinline		__attribute((noinline))
#define __cold			__attribute((cold, noinline))

#endif
