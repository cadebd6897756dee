/* SPDX-License-Identifier: MIT */
/* A hash table of entries that live in their owners.  A hash may repeat. */
#ifndef NPAMP_INDEX_H
#define NPAMP_INDEX_H

#include <sys/queue.h>

#include "npamp.h"

struct entry {
	TAILQ_ENTRY(entry) chain;
	__u64 hash;
	void *owner;		/* NULL while it is in no index */
};

TAILQ_HEAD(bucket, entry);

struct index {
	struct bucket *buckets;
	size_t mask;
	size_t count;
	__u64 seed;
};

int index_init(struct index *index);
void index_free(struct index *index);
/* Also frees each entry's owner. */
void index_free_owners(struct index *index);
void index_add(struct index *index, struct entry *entry, __u64 hash, void *owner);
void index_remove(struct index *index, struct entry *entry);

/* The entries that have @hash, oldest first: pass NULL, then the last one. */
struct entry *index_next(const struct index *index, __u64 hash, struct entry *after);

/* For keys that a peer chooses.  @previous chains the parts of a key. */
__u64 index_hash(const struct index *index, __u64 previous, struct npamp_span key);

#endif
