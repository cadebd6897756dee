/* SPDX-License-Identifier: MIT */
/* A limited amount of something that tasks share, first come, first served. */
#ifndef GATEWAY_QUOTA_H
#define GATEWAY_QUOTA_H

#include "loop.h"

/* A message of up to this many octets needs no claim on memory, and so never waits. */
#define SMALL_MESSAGE	(64 << 10)

struct claim {
	TAILQ_ENTRY(claim) entry;
	struct task *waiter;	/* not NULL while it is in the queue */
	size_t held;
};

struct quota {
	TAILQ_HEAD(, claim) queue;
	size_t left;
};

#define QUOTA(name, amount)	{ TAILQ_HEAD_INITIALIZER((name).queue), amount }

/* The octets of large messages that the gateway holds at once: --memory. */
extern struct quota memory_quota;

/*
 * Whether @claim has been granted, now or before.  If not, @waiter is woken when
 * it should ask again; with no @waiter, the claim does not join the queue.
 */
bool quota_take(struct quota *quota, struct claim *claim, size_t amount, struct task *waiter);
/* Gives back all but @kept, and leaves the queue. */
void quota_return(struct quota *quota, struct claim *claim, size_t kept);
/* Wakes the first in the queue, if there is one. */
void quota_wake(struct quota *quota);

#endif
