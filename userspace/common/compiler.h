/* SPDX-License-Identifier: MIT */
#ifndef COMMON_COMPILER_H
#define COMMON_COMPILER_H

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define __printf(string, first)	__attribute((format(printf, string, first)))
#define __noreturn		__attribute((noreturn))

#endif
