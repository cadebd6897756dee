// SPDX-License-Identifier: GPL-2.0

#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "npamp_buffer.h"
#include "policy/npamp_net.h"
#include "proto/npamp_compat.h"

#define SMALL		SZ_4K
#define SPARE_TOTAL	SZ_512K		/* or one buffer of any size */
#define SPARE_LIFETIME	(HZ / 10)
#define SLAB_MAX	SZ_32K
#define CONTIGUOUS_MAX	SZ_256K

static void release(struct npamp_buffer *buf)
{
	if (!buf)
		return;
	npamp_unpoison(buf->data, npamp_buffer_room(buf));
	if (buf->size > SLAB_MAX && !is_vmalloc_addr(buf))
		free_pages_exact(buf, buf->size);
	else
		kvfree(buf);
}

static void free_spares(struct npamp_pool *pool)
{
	struct npamp_buffer *buf, *next;

	release(xchg(&pool->small_spare, NULL));
	spin_lock(&pool->spare_lock);
	buf = pool->spares;
	pool->spares = NULL;
	pool->spare_size = 0;
	spin_unlock(&pool->spare_lock);

	for (; buf; buf = next) {
		next = buf->next_spare;
		release(buf);
	}
}

static void reap(struct work_struct *work)
{
	free_spares(container_of(work, struct npamp_pool, reaper.work));
}

void npamp_pool_init(struct npamp_pool *pool, struct npamp_net *nn)
{
	pool->nn = nn;
	spin_lock_init(&pool->spare_lock);
	INIT_DELAYED_WORK(&pool->reaper, reap);
}

void npamp_pool_destroy(struct npamp_pool *pool)
{
	cancel_delayed_work_sync(&pool->reaper);
	free_spares(pool);
}

/* A large spare that is much too large would use up the sender's budget for nothing. */
static struct npamp_buffer *take_spare(struct npamp_pool *pool, size_t size)
{
	struct npamp_buffer **at, *buf;

	if (size <= SMALL) {
		buf = xchg(&pool->small_spare, NULL);
		if (!buf || buf->size >= size)
			return buf;
		release(buf);
		return NULL;
	}

	spin_lock(&pool->spare_lock);
	for (at = &pool->spares; (buf = *at); at = &buf->next_spare) {
		if (buf->size >= size && buf->size < 2 * size) {
			*at = buf->next_spare;
			pool->spare_size -= buf->size;
			break;
		}
	}
	spin_unlock(&pool->spare_lock);
	return buf;
}

static bool keep_spare(struct npamp_pool *pool, struct npamp_buffer *buf)
{
	bool keep;

	if (buf->size <= SMALL)
		return !cmpxchg(&pool->small_spare, NULL, buf);

	spin_lock(&pool->spare_lock);
	keep = !pool->spares || pool->spare_size + buf->size <= SPARE_TOTAL;
	if (keep) {
		buf->next_spare = pool->spares;
		pool->spares = buf;
		pool->spare_size += buf->size;
	}
	spin_unlock(&pool->spare_lock);
	return keep;
}

/* kvmalloc() would round a large buffer up to a power of two. */
static struct npamp_buffer *allocate(size_t size)
{
	gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_NOWARN;
	struct npamp_buffer *buf;

	if (size <= SLAB_MAX) {
		size = kmalloc_size_roundup(size);
		buf = kvmalloc(size, gfp);
	} else {
		size = PAGE_ALIGN(size);
		/* The cipher is quicker on contiguous pages, if they are there for the asking. */
		buf = size <= CONTIGUOUS_MAX ? alloc_pages_exact(size, gfp | __GFP_NORETRY) : NULL;
		buf = buf ?: __vmalloc(size, gfp);
	}
	if (buf)
		buf->size = size;
	return buf;
}

/* Room for @len octets, with one reference.  The caller has bounded @len. */
struct npamp_buffer *npamp_buffer_alloc(struct npamp_pool *pool, size_t len)
{
	size_t size = sizeof(struct npamp_buffer) + len;
	struct npamp_buffer *buf = take_spare(pool, size);

	if (buf)
		npamp_unpoison(buf->data, npamp_buffer_room(buf));
	else
		buf = allocate(size);
	if (!buf)
		return NULL;
	buf->pool = pool;
	buf->refs = 1;
	atomic_long_add(buf->size, &pool->charged);
	npamp_count(pool->nn, NPAMP_A_STATS_BUFFERS, 1);
	return buf;
}

/* For an end's pool, under the association's lock, whose release wakes the sender. */
void npamp_buffer_free(struct npamp_buffer *buf)
{
	struct npamp_pool *pool = buf->pool;

	atomic_long_sub(buf->size, &pool->charged);
	npamp_count(pool->nn, NPAMP_A_STATS_BUFFERS, -1);
	npamp_poison(buf->data, npamp_buffer_room(buf));
	if (!keep_spare(pool, buf))
		release(buf);
	else if (!delayed_work_pending(&pool->reaper))
		schedule_delayed_work(&pool->reaper, SPARE_LIFETIME);
}
