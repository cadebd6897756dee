/* SPDX-License-Identifier: MIT */
/* Memory cgroups, by a name of the test's choosing. */
#ifndef SELFTESTS_CGROUP_H
#define SELFTESTS_CGROUP_H

#include <stdbool.h>

bool join_cgroup(const char *name);
/* As read_number(), from one of the cgroup's files. */
long cgroup_number(const char *name, const char *file, const char *key);

/* Starts another user's traffic on "opaque", and then joins a cgroup of 64 MiB. */
bool confine_beside_neighbour(void);
/* That traffic has had no error and still moves, and the cgroup never ran out. */
bool neighbour_goes_on(void);

#endif
