/* SPDX-License-Identifier: GPL-2.0 */
/* A rule's rate, and the budgets that senders have under it. */
#ifndef _NPAMP_RATE_H
#define _NPAMP_RATE_H

#include <linux/rbtree.h>
#include <linux/spinlock.h>

#include "policy/npamp_caller.h"

/*
 * A budget holds @count messages and refills evenly in @seconds.  It is kept as the time, in
 * nanoseconds, at which it will be full again.  The rate lives as long as its rule.
 */
struct npamp_rate {
	atomic64_t full_at;	/* the only budget, or that of senders who found no room */
	u64 interval;		/* in which one message's worth comes back */
	u64 capacity;		/* @count intervals */
	u32 count;
	u32 seconds;
	bool per_sender;
	/* The first user to come, mostly the only one, has its budget here and needs no lock. */
	uid_t first_uid;
	atomic64_t first_full_at;
	spinlock_t lock;	/* covers the rest */
	struct rb_root senders;
	unsigned int sender_count;
	u64 next_sweep;
};

struct npamp_rate *npamp_rate_alloc(u32 count, u32 seconds, bool per_sender);
void npamp_rate_free(struct npamp_rate *rate);
u32 npamp_rate_spend(struct npamp_rate *rate, const struct npamp_sender *sender, int messages);

#endif /* _NPAMP_RATE_H */
