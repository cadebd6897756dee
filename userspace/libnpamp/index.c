// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

#include "../common/compiler.h"
#include "index.h"
#include "span.h"

#define FIRST_BUCKETS	8
#define GOLDEN_RATIO	0x9e3779b97f4a7c15ULL

/* Handles and cookies count up and are their own hashes, so they are direct indexes here. */
static struct bucket *bucket_of(const struct index *index, __u64 hash)
{
	return &index->buckets[hash & index->mask];
}

static __cold int index_resize(struct index *index, size_t count)
{
	struct bucket *old = index->buckets, *buckets = calloc(count, sizeof(*buckets));
	size_t old_count = old ? index->mask + 1 : 0;
	struct entry *entry;

	if (!buckets)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		TAILQ_INIT(&buckets[i]);
	index->buckets = buckets;
	index->mask = count - 1;

	for (size_t i = 0; i < old_count; i++) {
		while ((entry = TAILQ_FIRST(&old[i]))) {
			TAILQ_REMOVE(&old[i], entry, chain);
			TAILQ_INSERT_TAIL(bucket_of(index, entry->hash), entry, chain);
		}
	}
	free(old);
	return 0;
}

int index_init(struct index *index)
{
	if (getrandom(&index->seed, sizeof(index->seed), 0) < 0)
		return -errno;
	return index_resize(index, FIRST_BUCKETS);
}

void index_free(struct index *index)
{
	free(index->buckets);
}

void index_free_owners(struct index *index)
{
	for (size_t i = 0; index->buckets && i <= index->mask; i++) {
		struct entry *next = TAILQ_FIRST(&index->buckets[i]);

		while (next) {
			void *owner = next->owner;

			next = TAILQ_NEXT(next, chain);
			free(owner);
		}
	}
	index_free(index);
}

void index_add(struct index *index, struct entry *entry, __u64 hash, void *owner)
{
	/* A table that cannot grow is only slower. */
	if (index->count++ > index->mask)
		index_resize(index, 2 * (index->mask + 1));
	entry->hash = hash;
	entry->owner = owner;
	TAILQ_INSERT_TAIL(bucket_of(index, hash), entry, chain);
}

void index_remove(struct index *index, struct entry *entry)
{
	if (!entry->owner)
		return;
	TAILQ_REMOVE(bucket_of(index, entry->hash), entry, chain);
	entry->owner = NULL;
	index->count--;
}

struct entry *index_next(const struct index *index, __u64 hash, struct entry *after)
{
	struct entry *entry = after ? TAILQ_NEXT(after, chain) :
				      TAILQ_FIRST(bucket_of(index, hash));

	while (entry && entry->hash != hash)
		entry = TAILQ_NEXT(entry, chain);
	return entry;
}

/* The multiplier is secret too, so no difference in a word has a known result. */
static __u64 mix(__u64 hash, __u64 word, __u64 seed)
{
	hash = (hash ^ word) * (seed | 1);
	return (hash ^ hash >> 29) * GOLDEN_RATIO;
}

__u64 index_hash(const struct index *index, __u64 previous, struct npamp_span key)
{
	__u64 hash = mix(previous + index->seed, key.len, index->seed);

	for (size_t at = 0; at + WORD < key.len; at += WORD)
		hash = mix(hash, word_at(key.ptr + at), index->seed);
	if (key.len)
		hash = mix(hash, span_last_word(key), index->seed);
	/* A product's high half is the better one, and the low bits choose the bucket. */
	return hash << 32 | hash >> 32;
}
