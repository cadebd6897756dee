/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's test harness, with time for a debug kernel on a busy machine. */
#ifndef SELFTESTS_HARNESS_H
#define SELFTESTS_HARNESS_H

#include <kselftest_harness.h>

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT	180

#endif
