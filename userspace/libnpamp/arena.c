// SPDX-License-Identifier: MIT
/*
 * The memory of outgoing records.  They lie end to end from the start of a block, so that
 * a batch is one buffer for the kernel, and their struct out fill it from its other end.
 * A block is used again as soon as it is empty, so a steady flow allocates nothing.
 */
#include "conn.h"

#define FIRST_BLOCK	(2 << 10)
#define LARGEST_BLOCK	(96 << 10)

/* The room lies between @low and @high. */
struct block {
	size_t users, size;
	char *low;
	struct out *high;
	max_align_t data[];
};

static void block_reset(struct block *block)
{
	block->users = 0;
	block->low = (char *)block->data;
	block->high = (struct out *)(block->low + block->size);
}

static __noinline struct block *block_new(size_t size)
{
	struct block *block = malloc(sizeof(*block) + size);

	if (block) {
		block->size = size;
		block_reset(block);
	}
	return block;
}

void arena_trim(struct npamp_conn *conn, size_t keep)
{
	if (!conn->block || conn->block->size <= keep)
		return;
	if (!conn->block->users)
		free(conn->block);
	conn->block = NULL;
}

/* Each block is larger than the one that it follows, so a quiet connection has a small one. */
static struct block *block_with_room(struct npamp_conn *conn, size_t room)
{
	struct block *block = conn->block;
	size_t size;

	if (block && (size_t)((char *)block->high - block->low) >= room)
		return block;
	size = (block ? 2 * block->size : FIRST_BLOCK) + room;
	arena_trim(conn, 0);
	conn->block = block_new(size < LARGEST_BLOCK ? size : LARGEST_BLOCK);
	return conn->block;
}

struct out *arena_alloc(struct npamp_conn *conn, size_t size, bool alone)
{
	size_t room = NPAMP_ALIGN(size + sizeof(struct out));
	struct block *block = alone || room > LARGEST_BLOCK / 4 ? block_new(room) :
								  block_with_room(conn, room);
	struct out *out;

	if (!block)
		return NULL;
	out = --block->high;
	out->block = block;
	out->rec = (struct npamp_record *)block->low;
	block->low += size;
	block->users++;
	return out;
}

void arena_free(struct npamp_conn *conn, struct out *out)
{
	struct block *block = out->block;

	if (--block->users)
		return;
	if (block == conn->block)
		block_reset(block);
	else
		free(block);
}
