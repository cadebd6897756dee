/* SPDX-License-Identifier: GPL-2.0 */
/* An association: two ends, the exchanges between them, and one lock. */
#ifndef _NPAMP_ASSOC_H
#define _NPAMP_ASSOC_H

#include <linux/mutex.h>
#include <linux/refcount.h>

#include "npamp_buffer.h"
#include "npamp_exchange.h"
#include "policy/npamp_net.h"
#include "policy/npamp_policy.h"
#include "proto/npamp_generation.h"
#include "socket/npamp_options.h"
#include "socket/npamp_plain.h"

/* An end is a socket on this host, or stands for a remote peer. */
struct npamp_end {
	/* These four never change. */
	struct npamp_assoc *assoc;
	struct npamp_end *peer;
	struct sock *sk;			/* held; NULL if remote */
	const struct npamp_options *opt;	/* the socket's */

	struct npamp_queue queue;		/* what it has yet to read */
	struct npamp_pool pool;			/* what it has sent */
	struct npamp_table ids;			/* its requests */
	struct npamp_table cookies;		/* the same, by its own names */
	struct npamp_table handles;		/* the other end's requests */
	u64 last_handle;
	u32 open;				/* its requests that count */
	u32 spare_count;
	struct npamp_link *spares;		/* exchanges to use again, until the timer runs */
	struct npamp_plain plain;
	struct npamp_verdicts verdicts;

	u8 shutdown;	/* RCV_SHUTDOWN and SEND_SHUTDOWN; also read unlocked */
	u8 closed;	/* the reason, once it has gone; likewise */
	u8 news;	/* for npamp_assoc_unlock() to tell it */
	unsigned long flags;
	struct mutex read_lock;			/* held while its queue is claimed */
};

#define NPAMP_NEWS_INPUT	BIT(0)
#define NPAMP_NEWS_STATE	BIT(1)

/* In npamp_end.flags: a sender or a poller waits for room. */
#define NPAMP_END_WANTS_ROOM	0

/*
 * @lock covers the association, its ends and its exchanges.  It is never held
 * over a copy to or from userspace, where one process could stall the other.
 * Each end has a reference, which it drops when it has closed.
 */
struct npamp_assoc {
	struct mutex lock;			/* see above */
	refcount_t refs;
	bool used;				/* a message has passed */
	bool has_spares;			/* and the timer is set for them */
	struct npamp_net *nn;
	struct npamp_end end[2];		/* the one that connected is first */
	struct npamp_tcp *tcp;			/* if one end is remote; never changes */
	const struct npamp_generation *generation;	/* likewise */
	u16 nlip_id;				/* ours, where the wire has its own; or 0 */
	u64 next_id;
	struct npamp_pool scratch;		/* buffers that only one task at a time uses */

	struct timerqueue_head deadlines;
	struct timerqueue_head remembered;	/* ended streams that can be resumed */
	u32 remembered_count;
	struct delayed_work timer;
	ktime_t timer_expires;
};

static inline bool npamp_end_is_local(const struct npamp_end *end)
{
	return end->sk;
}

static inline bool npamp_end_is_plain(const struct npamp_end *end)
{
	return end->opt && !READ_ONCE(end->opt->record_mode);
}

/* Its own options, or for a remote end, those of the socket that it reaches. */
static inline const struct npamp_options *npamp_end_options(const struct npamp_end *end)
{
	return end->opt ?: end->peer->opt;
}

static inline unsigned int npamp_end_side(const struct npamp_end *end)
{
	return end > end->peer;
}

static inline struct npamp_end *npamp_party_end(struct npamp_assoc *assoc,
						struct npamp_party *party)
{
	return &assoc->end[npamp_party_exchange(party)->side ^ party->role];
}

/* The reason why nothing can go from @end to its peer any more, or 0. */
static inline int npamp_end_send_refusal(const struct npamp_end *end)
{
	if (READ_ONCE(end->shutdown) & SEND_SHUTDOWN)
		return NPAMP_R_SHUT_DOWN;
	if (READ_ONCE(end->peer->shutdown) & RCV_SHUTDOWN)
		return READ_ONCE(end->peer->closed) ?: NPAMP_R_SHUT_DOWN;
	return 0;
}

/* No more input will come, though some may be queued. */
static inline bool npamp_end_input_ended(const struct npamp_end *end)
{
	return (READ_ONCE(end->shutdown) & RCV_SHUTDOWN) ||
	       (READ_ONCE(end->peer->shutdown) & SEND_SHUTDOWN) || READ_ONCE(end->plain.finished);
}

static inline bool npamp_end_is_readable(const struct npamp_end *end)
{
	return READ_ONCE(end->queue.head) || npamp_end_input_ended(end);
}

static inline void npamp_assoc_lock(struct npamp_assoc *assoc)
{
	mutex_lock(&assoc->lock);
}

/* Keep a stale node from being first, where it would hold memory and mislead poll. */
static inline void npamp_queue_trim(struct npamp_end *end)
{
	if (end->queue.head)
		npamp_queue_drop_stale(end);
}

struct npamp_assoc *npamp_assoc_alloc(struct npamp_net *nn);
void npamp_assoc_attach(struct npamp_assoc *assoc, unsigned int side, struct sock *sk);
void npamp_assoc_put(struct npamp_assoc *assoc);
void npamp_assoc_free(struct npamp_assoc *assoc);
void npamp_assoc_unlock(struct npamp_assoc *assoc);
void npamp_assoc_unlock_and_send(struct npamp_end *from);
void npamp_assoc_wake_at(struct npamp_assoc *assoc, ktime_t when);
bool npamp_end_await_room(struct npamp_end *end, bool ample);

#endif /* _NPAMP_ASSOC_H */
