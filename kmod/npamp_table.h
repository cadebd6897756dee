/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A chained hash table that costs one pointer and a key per entry.  Unlike
 * rhashtable it never fails an insertion, needs no worker, and charges its
 * buckets to the memory cgroup.  The caller locks.
 */
#ifndef _NPAMP_TABLE_H
#define _NPAMP_TABLE_H

#include <linux/types.h>

struct npamp_link {
	struct npamp_link *next;
	u64 key;
};

struct npamp_table {
	struct npamp_link **buckets;
	struct npamp_link *only;	/* the one bucket of a small table */
	u32 mask;
	u32 count;
	bool prehashed;			/* keys come from npamp_table_hash() */
};

void npamp_table_seed(void);
u64 npamp_table_hash(const void *data, size_t len);
void npamp_table_init(struct npamp_table *table, bool prehashed);
void npamp_table_destroy(struct npamp_table *table);
struct npamp_link *npamp_table_find(const struct npamp_table *table, u64 key);
struct npamp_link *npamp_table_next(const struct npamp_table *table, u64 key);
void npamp_table_add(struct npamp_table *table, struct npamp_link *link);
void npamp_table_del(struct npamp_table *table, struct npamp_link *link);

/* The body may delete @link, and no other; it may add nothing. */
#define npamp_table_for_each(table, link, after)				\
	for (u32 __i = 0; __i <= (table)->mask; __i++)				\
		for (link = (table)->buckets[__i]; link && (after = link->next, true); link = after)

#endif /* _NPAMP_TABLE_H */
