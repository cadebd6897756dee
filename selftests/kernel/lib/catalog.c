// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "catalog.h"
#include "util.h"

static struct catalog catalog;

struct catalog *catalog_begin(const char *protocol)
{
	catalog.size = sizeof(catalog.head);
	catalog.head = (struct npamp_catalog_head){ .flags = NPAMP_CATALOG_PRESENT };
	snprintf(catalog.head.protocol, sizeof(catalog.head.protocol), "%s", protocol);
	return &catalog;
}

static size_t pack(void *out, struct target target)
{
	struct npamp_target *entry = out;

	entry->kind = target.kind ?: NPAMP_TARGET_ACTION;
	entry->effect = target.effect;
	entry->name_len = strlen(target.name);
	memcpy(entry->name, target.name, entry->name_len);
	return sizeof(*entry) + entry->name_len;
}

void catalog_add(struct target target)
{
	catalog.size += pack(catalog.targets + catalog.size - sizeof(catalog.head), target);
	catalog.head.count++;
}

int catalog_set(int fd)
{
	return result(setsockopt(fd, SOL_NPAMP, NPAMP_CATALOG, &catalog.head, catalog.size));
}

int publish(int fd, const char *protocol, const struct target *targets)
{
	catalog_begin(protocol);
	while (targets->name)
		catalog_add(*targets++);
	return catalog_set(fd);
}

int publish_many(int fd, const char *protocol, int count, int effect)
{
	char name[16];

	catalog_begin(protocol);
	for (int i = 0; i < count; i++) {
		sprintf(name, "t%d", i);
		catalog_add((struct target){ name, effect });
	}
	return catalog_set(fd);
}

const struct catalog *discover(int fd, const char *protocol)
{
	socklen_t size = NPAMP_MAX_CATALOG;

	catalog_begin(protocol)->head.flags = 0;
	if (getsockopt(fd, SOL_NPAMP, NPAMP_CATALOG, &catalog.head, &size))
		return NULL;
	catalog.size = size;
	return &catalog;
}

bool discovers(int fd, const char *protocol, const struct target *targets)
{
	size_t size = sizeof(catalog.head), count = 0;
	char entry[sizeof(struct npamp_target) + 255];

	if (!discover(fd, protocol))
		return complain("NPAMP_CATALOG: %m");
	for (; targets->name; targets++, count++) {
		size_t length = pack(entry, *targets);

		if (!memmem(catalog.targets, catalog.size - sizeof(catalog.head), entry, length))
			return complain("the catalog lacks %s", targets->name);
		size += length;
	}
	return (catalog.head.flags == NPAMP_CATALOG_PRESENT && catalog.head.count == count &&
		catalog.size == size) ||
	       complain("the catalog has %u targets in %zu octets", catalog.head.count,
			catalog.size);
}
