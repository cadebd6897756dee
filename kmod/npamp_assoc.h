/* SPDX-License-Identifier: GPL-2.0 */
/* An association: two ends, the exchanges between them, and one lock. */
#ifndef _NPAMP_ASSOC_H
#define _NPAMP_ASSOC_H

#include <linux/mutex.h>
#include <linux/refcount.h>

#include "npamp_buffer.h"
#include "npamp_exchange.h"
#include "npamp_options.h"
#include "policy/npamp_offer.h"
#include "policy/npamp_policy.h"
#include "proto/npamp_generation.h"

/*
 * What stands between an end and an application that does not use records, as plain mode
 * does.  Such an end answers requests in order, and is shown only payloads and outcomes.
 * Each operation runs under the association's lock; @must_wait may also run without it.
 */
struct npamp_adapter {
	bool (*takes)(const struct npamp_end *to, struct npamp_carriage carriage,
		      const struct npamp_msg *msg);
	void (*session_opened)(struct npamp_end *end, u64 handle);
	bool (*must_wait)(const struct npamp_end *end);
	u64 (*last_answered)(const struct npamp_end *end);
};

/* What moves a remote end's messages.  It is freed with the association. */
struct npamp_transport {
	const struct npamp_transport_ops *ops;
	struct npamp_peer_info peer;
	struct sockaddr_npamp remote;
	/* By class: our protocol id, where the wire has one assigned; under the lock. */
	u16 own_ids[__NPAMP_CLASS_COUNT];
	bool renumbers;		/* one of them has differed from the assigned one */
};

/**
 * struct npamp_transport_ops - what the core asks of a transport, once for a batch of messages
 * @changed: the association's lock is about to be dropped
 * @wake: the lock has been dropped, and @end has these wake-ups, or room to send again
 * @transmit: send what the remote end has queued; the caller holds no lock
 * @wait_readable: wait until the local end has input, using up *@timeo
 * @poll: the local end is being polled, under none of our locks; do a little of its input.
 *	Returns whether it is yet to be told that @ask_catalogs would no longer give -EAGAIN.
 * @options_changed: the local end's options may have changed; the association is locked
 * @ask_catalogs: ask the remote end for its catalogs, and wait a bounded time or, unless
 *	@may_wait, give -EAGAIN; no lock is held
 * @catalog_serial: under the lock, 0 if it has given no catalog for our protocol id, or else a
 *	number that changes with that catalog
 * @make_catalog: under the same hold of the lock, a copy of that catalog, or an ERR_PTR()
 * @describe: add the transport's own attributes to the listing of its socket
 * @free: the association is being freed
 */
struct npamp_transport_ops {
	void (*changed)(struct npamp_transport *transport);
	void (*wake)(struct npamp_end *end, u8 wakeups, bool room);
	void (*transmit)(struct npamp_transport *transport);
	int (*wait_readable)(struct npamp_transport *transport, long *timeo);
	bool (*poll)(struct npamp_transport *transport);
	void (*options_changed)(struct npamp_transport *transport);
	int (*ask_catalogs)(struct npamp_transport *transport, bool may_wait);
	u64 (*catalog_serial)(struct npamp_transport *transport, u16 protocol);
	struct npamp_catalog *(*make_catalog)(struct npamp_transport *transport, u16 protocol);
	bool (*describe)(struct npamp_transport *transport, struct sk_buff *skb);
	void (*free)(struct npamp_transport *transport);
};

/* An end is a socket on this host, or stands for a remote peer. */
struct npamp_end {
	/* This group is set before the association is published, and never changes. */
	struct npamp_assoc *assoc;
	struct npamp_end *peer;
	struct npamp_net *nn;			/* whose rules judge what it sends */
	struct sock *sk;			/* held; NULL if remote */
	const struct npamp_options *opt;	/* the socket's */
	const struct npamp_adapter *adapter;	/* in use unless the socket is in record mode */
	struct npamp_sender sender;		/* who it is, and the other end's address */
	u64 socket_id;				/* if remote, that of the socket it reaches */

	struct npamp_queue queue;		/* what it has yet to read */
	struct npamp_pool pool;			/* what it has sent */
	struct npamp_table ids;			/* its requests */
	struct npamp_table cookies;		/* the same, by its own names */
	struct npamp_table handles;		/* the other end's requests */
	u64 next_id;
	u64 last_handle;
	u64 short_refusal;			/* see record_once() */
	u32 open;				/* how many of them max_exchanges counts */
	u32 spare_count;
	struct npamp_spare *spares[NPAMP_SIZE_OTHER];	/* exchanges to use again, by size */

	/* npamp_judge() keeps these.  The last three concern the latest message. */
	struct npamp_shortcuts *shortcuts;
	struct npamp_verdicts *verdicts[2];	/* under its own rules, and its host's */
	struct npamp_decision decision;		/* set only if it was refused or audited */
	u32 retry_after_ms;
	u8 judged_effect;

	/* npamp_allowance.c keeps these. */
	bool awaits_allowance;			/* also read unlocked */
	long unattended;
	atomic_long_t *allowance;

	u8 shutdown;	/* RCV_SHUTDOWN and SEND_SHUTDOWN; also read unlocked */
	u8 closed;	/* the reason, once it has gone; likewise */
	bool input_done;	/* its adapter has read its last message; likewise */
	u8 wakeups;	/* NPAMP_WAKE_*, for npamp_assoc_commit() to make */
	unsigned long flags;
	struct mutex read_lock;			/* held while its queue is pinned */
};

#define NPAMP_WAKE_INPUT	BIT(0)
#define NPAMP_WAKE_STATE	BIT(1)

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
	bool has_chosen_ids;			/* until then, no id that we make can be taken */
	bool has_spares;			/* and the timer is set for them */
	bool has_large;				/* npamp_allowance_update() has work */
	struct npamp_offer *offer;		/* the listener's, if it came through one */
	struct npamp_net *nn;			/* the service's, whose agreements apply */
	struct npamp_end end[2];		/* the one that connected is first */
	struct npamp_transport *transport;	/* if one end is remote; never changes */
	const struct npamp_generation *generation;	/* likewise */
	u64 now;				/* see npamp_assoc_now() */
	struct npamp_table calls;		/* the audited exchanges' records */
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
	       (READ_ONCE(end->peer->shutdown) & SEND_SHUTDOWN) || READ_ONCE(end->input_done);
}

static inline bool npamp_end_is_readable(const struct npamp_end *end)
{
	return READ_ONCE(end->queue.head) || npamp_end_input_ended(end);
}

static inline void npamp_assoc_lock(struct npamp_assoc *assoc)
{
	mutex_lock(&assoc->lock);
}

static inline void npamp_assoc_assert_locked(const struct npamp_assoc *assoc)
{
	lockdep_assert_held(&assoc->lock);
}

/* The clock is read at most once while the lock is held, and so once for a whole batch. */
static inline u64 npamp_assoc_now(struct npamp_assoc *assoc)
{
	if (!assoc->now)
		assoc->now = ktime_get_ns();
	return assoc->now;
}

/* The namespace at the other end, if that is not its own. */
static inline struct npamp_net *npamp_end_other_net(const struct npamp_end *end)
{
	return end->peer->nn != end->nn ? end->peer->nn : NULL;
}

/* Under RCU: the catalog of the local @end for one of its agreements, or NULL. */
static inline struct npamp_catalog *npamp_end_catalog(const struct npamp_end *end,
						      unsigned int slot)
{
	const struct npamp_offer *own = end->opt->offer, *listener = end->assoc->offer;
	struct npamp_catalog *catalog = own ? rcu_dereference(own->catalogs[slot]) : NULL;

	if (catalog || !listener || !npamp_end_side(end))
		return catalog;
	if (likely(slot < end->opt->inherited))
		return rcu_dereference(listener->catalogs[slot]);
	return npamp_offer_catalog(listener, end->opt->carried[slot].name);
}

/* Keep a stale node from being first, where it would hold memory and mislead poll. */
static inline void npamp_queue_trim(struct npamp_end *end)
{
	if (end->queue.head)
		npamp_queue_drop_stale(end);
}

extern struct kmem_cache *npamp_assoc_cache;

struct npamp_assoc *npamp_assoc_alloc(struct npamp_net *nn);
void npamp_assoc_put(struct npamp_assoc *assoc);
void npamp_assoc_free(struct npamp_assoc *assoc);
void npamp_assoc_commit(struct npamp_assoc *assoc);
void npamp_assoc_commit_and_send(struct npamp_end *from);
void npamp_assoc_wake_at(struct npamp_assoc *assoc, ktime_t when);
bool npamp_end_await_room(struct npamp_end *end, bool ample);

#endif /* _NPAMP_ASSOC_H */
