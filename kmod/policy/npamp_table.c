// SPDX-License-Identifier: GPL-2.0

#include <linux/log2.h>
#include <linux/random.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#include "policy/npamp_table.h"
#include "proto/npamp_compat.h"

#define FIRST_BUCKETS	16

/* Keyed, so that nobody can choose ids or cookies that collide. */
static siphash_key_t id_key __ro_after_init;
u64 npamp_table_secret[2] __ro_after_init;

void __init npamp_table_seed(void)
{
	get_random_bytes(&id_key, sizeof(id_key));
	npamp_table_secret[0] = get_random_u64();
	npamp_table_secret[1] = get_random_u64() | 1;
}

u64 npamp_table_hash(const void *data, size_t len)
{
	if (len == sizeof(u64))
		return siphash_1u64(get_unaligned_le64(data), &id_key);
	return siphash(data, len, &id_key);
}

void npamp_table_init(struct npamp_table *table, enum npamp_keys keys)
{
	*table = (struct npamp_table){ .buckets = &table->only, .keys = keys };
}

void npamp_table_destroy(struct npamp_table *table)
{
	if (table->mask)
		kvfree(table->buckets);
}

/*
 * The entry of a table of hashed keys that has the least key above @key.  Buckets
 * are in the order of their keys, so a walk by this survives any change.
 */
struct npamp_link *npamp_table_next(const struct npamp_table *table, u64 key)
{
	struct npamp_link **bucket = npamp_table_bucket(table, key), *least = NULL;

	for (; !least && bucket <= table->buckets + table->mask; bucket++)
		for (struct npamp_link *link = *bucket; link; link = link->next)
			if (link->key > key && (!least || link->key < least->key))
				least = link;
	return least;
}

/* Without the memory the chains just get longer, and the next entry tries again. */
void npamp_table_grow(struct npamp_table *table)
{
	u32 size = max_t(u32, FIRST_BUCKETS, 2 * (table->mask + 1));
	struct npamp_link **buckets, *link, *after;
	struct npamp_table old = *table;

	buckets = kcalloc(size, sizeof(*buckets), NPAMP_GFP_UNTHROTTLED) ?:
		  kvcalloc(size, sizeof(*buckets), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!buckets)
		return;
	table->buckets = buckets;
	table->mask = size - 1;
	table->shift = table->keys == NPAMP_KEYS_COUNTED ? 0 : 64 - ilog2(size);
	npamp_table_for_each(&old, link, after)
		npamp_table_chain(table, link);
	npamp_table_destroy(&old);
}

/* Free the buckets of a table that is empty. */
void npamp_table_shrink(struct npamp_table *table)
{
	npamp_table_destroy(table);
	npamp_table_init(table, table->keys);
}
