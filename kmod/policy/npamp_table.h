/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A chained hash table that costs one pointer and a key per entry.  Unlike
 * rhashtable it never fails an insertion, needs no worker, and charges its
 * buckets to the memory cgroup.  The caller locks.
 */
#ifndef _NPAMP_TABLE_H
#define _NPAMP_TABLE_H

#include "policy/npamp_portable.h"

/*
 * The first try for memory under an association's lock.  A cgroup that is over
 * memory.high would put one that may block to sleep, and the other end with it.
 */
#define NPAMP_GFP_UNTHROTTLED	(GFP_NOWAIT | __GFP_ACCOUNT | __GFP_NOWARN)

struct npamp_link {
	struct npamp_link *next;
	u64 key;
};

/* What a table's keys are, which decides how their buckets are found. */
enum npamp_keys {
	NPAMP_KEYS_HASHED,	/* by one of the two functions below; buckets are in their order */
	NPAMP_KEYS_CHOSEN,	/* by a local user, so they are scrambled first */
	NPAMP_KEYS_COUNTED,	/* by the kernel, so their low bits index the buckets directly */
};

struct npamp_table {
	struct npamp_link **buckets;
	struct npamp_link *only;	/* the one bucket of a small table */
	u32 mask;			/* the number of buckets, less one */
	u32 count;
	u8 shift;			/* from a hash to its bucket, before @mask */
	u8 keys;			/* enum npamp_keys */
};

extern u64 npamp_table_secret[2];

/* For what another host chooses. */
u64 npamp_table_hash(const void *data, size_t len);

/* For what a local user does, who can only slow down an association of their own. */
static inline u64 npamp_table_scramble(u64 value)
{
	value = (value ^ npamp_table_secret[0]) * GOLDEN_RATIO_64;
	return (value ^ value >> 32) * npamp_table_secret[1];
}

void npamp_table_seed(void);
void npamp_table_init(struct npamp_table *table, enum npamp_keys keys);
void npamp_table_destroy(struct npamp_table *table);
void npamp_table_grow(struct npamp_table *table);
void npamp_table_shrink(struct npamp_table *table);
struct npamp_link *npamp_table_next(const struct npamp_table *table, u64 key);

static __always_inline struct npamp_link **npamp_table_bucket(const struct npamp_table *table,
							      u64 key)
{
	if (table->keys == NPAMP_KEYS_CHOSEN)
		key = npamp_table_scramble(key);
	return &table->buckets[(key >> table->shift) & table->mask];
}

/* The first entry that has @key.  Any others are further along its chain. */
static inline struct npamp_link *npamp_table_find(const struct npamp_table *table, u64 key)
{
	struct npamp_link *link = *npamp_table_bucket(table, key);

	while (link && link->key != key)
		link = link->next;
	return link;
}

static __always_inline void npamp_table_chain(struct npamp_table *table, struct npamp_link *link)
{
	struct npamp_link **bucket = npamp_table_bucket(table, link->key);

	link->next = *bucket;
	*bucket = link;
}

static __always_inline void npamp_table_add(struct npamp_table *table, struct npamp_link *link)
{
	if (unlikely(++table->count > table->mask + 4))
		npamp_table_grow(table);
	npamp_table_chain(table, link);
}

/* An empty table gives back any more than this. */
#define NPAMP_KEPT_BUCKETS	64

static __always_inline void npamp_table_del(struct npamp_table *table, struct npamp_link *link)
{
	struct npamp_link **at = npamp_table_bucket(table, link->key);

	while (*at != link)
		at = &(*at)->next;
	*at = link->next;
	if (unlikely(!--table->count && table->mask >= NPAMP_KEPT_BUCKETS))
		npamp_table_shrink(table);
}

/* The body may delete @link, and no other; it may add nothing. */
#define npamp_table_for_each(table, link, after)				\
	for (u32 __i = 0; __i <= (table)->mask; __i++)				\
		for (link = (table)->buckets[__i]; link && (after = link->next, true); link = after)

#endif /* _NPAMP_TABLE_H */
