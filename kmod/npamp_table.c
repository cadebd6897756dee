// SPDX-License-Identifier: GPL-2.0

#include <linux/random.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#include "npamp_table.h"

#define SMALL_ENTRIES	4	/* walking these is quicker than hashing */
#define FIRST_BUCKETS	16
#define KEPT_BUCKETS	64	/* an empty table gives back any more */

/* Keyed, so that nobody can choose ids or cookies that collide. */
static siphash_key_t id_key __ro_after_init;
static hsiphash_key_t name_key __ro_after_init;

void __init npamp_table_seed(void)
{
	get_random_bytes(&id_key, sizeof(id_key));
	get_random_bytes(&name_key, sizeof(name_key));
}

u64 npamp_table_hash(const void *data, size_t len)
{
	return siphash(data, len, &id_key);
}

void npamp_table_init(struct npamp_table *table, bool prehashed)
{
	*table = (struct npamp_table){ .buckets = &table->only, .prehashed = prehashed };
}

void npamp_table_destroy(struct npamp_table *table)
{
	if (table->mask)
		kvfree(table->buckets);
}

static struct npamp_link **bucket_of(const struct npamp_table *table, u64 key)
{
	u32 hash = key >> 32;

	if (table->mask && !table->prehashed)
		hash = hsiphash_2u32(key, key >> 32, &name_key);
	return &table->buckets[reciprocal_scale(hash, table->mask + 1)];
}

/*
 * The entry of a prehashed table that has the least key above @key.  Buckets
 * are in the order of their keys, so a walk by this survives any change.
 */
struct npamp_link *npamp_table_next(const struct npamp_table *table, u64 key)
{
	struct npamp_link **bucket = bucket_of(table, key), *least = NULL;

	for (; !least && bucket <= table->buckets + table->mask; bucket++)
		for (struct npamp_link *link = *bucket; link; link = link->next)
			if (link->key > key && (!least || link->key < least->key))
				least = link;
	return least;
}

/* The first entry that has @key.  Any others are further along its chain. */
struct npamp_link *npamp_table_find(const struct npamp_table *table, u64 key)
{
	struct npamp_link *link = *bucket_of(table, key);

	while (link && link->key != key)
		link = link->next;
	return link;
}

static void chain(struct npamp_table *table, struct npamp_link *link)
{
	struct npamp_link **bucket = bucket_of(table, link->key);

	link->next = *bucket;
	*bucket = link;
}

/* Without the memory the chains just get longer, and the next entry tries again. */
static void grow(struct npamp_table *table)
{
	u32 size = max_t(u32, FIRST_BUCKETS, 2 * (table->mask + 1));
	struct npamp_link **buckets, *link, *after;
	struct npamp_table old = *table;

	buckets = kvcalloc(size, sizeof(*buckets), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!buckets)
		return;
	table->buckets = buckets;
	table->mask = size - 1;
	npamp_table_for_each(&old, link, after)
		chain(table, link);
	npamp_table_destroy(&old);
}

void npamp_table_add(struct npamp_table *table, struct npamp_link *link)
{
	if (++table->count > SMALL_ENTRIES && table->count > 2 * (table->mask + 1))
		grow(table);
	chain(table, link);
}

void npamp_table_del(struct npamp_table *table, struct npamp_link *link)
{
	struct npamp_link **at = bucket_of(table, link->key);

	while (*at != link)
		at = &(*at)->next;
	*at = link->next;

	if (!--table->count && table->mask >= KEPT_BUCKETS) {
		npamp_table_destroy(table);
		npamp_table_init(table, table->prehashed);
	}
}
