/* SPDX-License-Identifier: GPL-2.0 */
/* The memory that messages wait in, and the budget that gives back-pressure. */
#ifndef _NPAMP_BUFFER_H
#define _NPAMP_BUFFER_H

#include <linux/atomic.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

struct npamp_net;

/* The buffers of one sender. */
struct npamp_pool {
	atomic_long_t charged;		/* octets in use; spares do not count */
	struct npamp_net *nn;

	/*
	 * Getting a buffer, cleared and charged, costs more than filling it.  So
	 * a few are kept, until @reaper runs.  A small one needs no lock.
	 */
	struct npamp_buffer *small_spare;
	spinlock_t spare_lock;		/* covers @spares and @spare_size */
	struct npamp_buffer *spares;
	size_t spare_size;
	struct delayed_work reaper;
};

/*
 * Holds one or more messages.  It is its sender's alone until one of them is
 * queued.  From then on the association's lock covers @refs.
 */
struct npamp_buffer {
	struct npamp_pool *pool;
	struct npamp_buffer *next_spare;
	u32 size;	/* of the allocation, which is what is charged */
	u32 refs;
	u8 data[] __aligned(8);
};

void npamp_pool_init(struct npamp_pool *pool, struct npamp_net *nn);
void npamp_pool_destroy(struct npamp_pool *pool);
struct npamp_buffer *npamp_buffer_alloc(struct npamp_pool *pool, size_t len);
void npamp_buffer_free(struct npamp_buffer *buf);

/* It may be more than was asked for. */
static inline size_t npamp_buffer_room(const struct npamp_buffer *buf)
{
	return buf->size - sizeof(*buf);
}

static inline void npamp_buffer_put(struct npamp_buffer *buf)
{
	if (!--buf->refs)
		npamp_buffer_free(buf);
}

#endif /* _NPAMP_BUFFER_H */
