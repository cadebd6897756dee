/* SPDX-License-Identifier: GPL-2.0 */
/* What a socket offers as a service: its catalogs, and for a listener, its counts. */
#ifndef _NPAMP_OFFER_H
#define _NPAMP_OFFER_H

#include <linux/npamp_netlink.h>
#include <linux/percpu.h>

#include "policy/npamp_caller.h"
#include "policy/npamp_catalog.h"

#define NPAMP_OUTCOMES		(NPAMP_OUTCOME_CANCELLED + 1)
#define NPAMP_LATENCY_BUCKETS	13

struct npamp_offer_counts {
	u64 outcomes[NPAMP_OUTCOMES];
	u64 refused;
	u64 duration_ns;
	u64 buckets[NPAMP_LATENCY_BUCKETS];
};

/*
 * Its socket holds it until it closes, and so does each association that was made through a
 * listener.  @catalogs go by the socket's agreements; they are written under its lock and read
 * under RCU.  @counts and @owner are there once it is bound, and never change.
 */
struct npamp_offer {
	refcount_t refs;
	struct npamp_catalog __rcu *catalogs[NPAMP_MAX_PROTOCOLS];
	struct npamp_offer_counts __percpu *counts;
	struct npamp_caller owner;
};

/* The last bound is U64_MAX. */
extern const u64 npamp_latency_bounds[NPAMP_LATENCY_BUCKETS];

static inline void npamp_offer_count(struct npamp_offer *offer, enum npamp_outcome outcome, u64 ns)
{
	unsigned int bucket = 0;

	while (ns > npamp_latency_bounds[bucket])
		bucket++;
	this_cpu_inc(offer->counts->buckets[bucket]);
	this_cpu_inc(offer->counts->outcomes[outcome]);
	this_cpu_add(offer->counts->duration_ns, ns);
}

struct npamp_catalog *npamp_offer_catalog(const struct npamp_offer *offer, const char *protocol);
struct npamp_offer *npamp_offer_alloc(const struct npamp_caller *listener);
void npamp_offer_put(struct npamp_offer *offer);

#endif /* _NPAMP_OFFER_H */
