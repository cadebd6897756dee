/* SPDX-License-Identifier: MIT */
/*
 * The associations of ingress.  One to another host costs a handshake, so it
 * serves client after client, and only a few are made at a time.
 */
#ifndef GATEWAY_POOL_H
#define GATEWAY_POOL_H

#include "quota.h"

/* A client's use of an association, which is its own until it gives it up. */
struct lease {
	struct watch assoc;
	struct claim handshake;	/* held until the association is connected */
	__u64 failures;		/* of the pool, when it began to wait */
	unsigned int address;	/* that it connects to */
	unsigned int tried;	/* addresses that have failed for this request */
	bool own;		/* it takes none that has served another client */
	bool reused;		/* the association is older than the request */
};

/* Looks up the service, or dies. */
void pool_setup(void);

/* Returns 0 once there is an association, -EAGAIN until @task is woken, or -1 with @why. */
int lease_take(struct lease *lease, struct task *task, struct npamp_failure *why);
/* Whether a request that failed so is worth another lease_take(); if so, this closes. */
bool lease_retry(struct lease *lease, const struct npamp_failure *why);
/* Does watch_flush(), and notes a handshake that is over. */
void lease_flush(struct lease *lease, bool room);
/* An association that is @clean, with nothing open on it, may serve another client. */
void lease_end(struct lease *lease, bool clean);
/* Whether any client is waiting for an association. */
bool pool_is_short(void);

#endif
