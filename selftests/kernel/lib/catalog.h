/* SPDX-License-Identifier: MIT */
/* Publishing a catalog, and asking for the other end's. */
#ifndef SELFTESTS_CATALOG_H
#define SELFTESTS_CATALOG_H

#include "record.h"

/* An action, unless @kind is set.  A NULL @name ends a list. */
struct target {
	const char *name;
	int effect, kind;
};

#define TARGETS(...)	((const struct target []){ __VA_ARGS__, { } })

/* A catalog that is being written.  It has room for more than the kernel takes. */
struct catalog {
	size_t size;
	struct npamp_catalog_head head;
	char targets[NPAMP_MAX_CATALOG + 4096];
};

/* There is one, which each of these uses. */
struct catalog *catalog_begin(const char *protocol);
void catalog_add(struct target target);
/* These return a result(). */
int catalog_set(int fd);
int publish(int fd, const char *protocol, const struct target *targets);
/* Actions from "t0" on. */
int publish_many(int fd, const char *protocol, int count, int effect);

/* Returns NULL if the call fails. */
const struct catalog *discover(int fd, const char *protocol);
/* Whether that gives exactly @targets, in any order. */
bool discovers(int fd, const char *protocol, const struct target *targets);

#endif
