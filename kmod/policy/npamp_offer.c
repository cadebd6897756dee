// SPDX-License-Identifier: GPL-2.0

#include <linux/slab.h>

#include "policy/npamp_offer.h"

const u64 npamp_latency_bounds[NPAMP_LATENCY_BUCKETS] = {
	100 * NSEC_PER_USEC, 500 * NSEC_PER_USEC, NSEC_PER_MSEC, 5 * NSEC_PER_MSEC,
	10 * NSEC_PER_MSEC, 50 * NSEC_PER_MSEC, 100 * NSEC_PER_MSEC, 500 * NSEC_PER_MSEC,
	NSEC_PER_SEC, 5ULL * NSEC_PER_SEC, 10ULL * NSEC_PER_SEC, 60ULL * NSEC_PER_SEC, U64_MAX
};

/* @listener is whoever bound the socket, or NULL for an offer of catalogs alone. */
struct npamp_offer *npamp_offer_alloc(const struct npamp_caller *listener)
{
	struct npamp_offer *offer = kzalloc(sizeof(*offer), GFP_KERNEL_ACCOUNT);

	if (!offer)
		return NULL;
	refcount_set(&offer->refs, 1);
	if (!listener)
		return offer;
	offer->owner.uid = listener->uid;
	offer->owner.cgroup = kstrdup(listener->cgroup, GFP_KERNEL_ACCOUNT);
	offer->counts = alloc_percpu_gfp(struct npamp_offer_counts, GFP_KERNEL_ACCOUNT);
	if (offer->owner.cgroup && offer->counts)
		return offer;
	npamp_offer_put(offer);
	return NULL;
}

void npamp_offer_put(struct npamp_offer *offer)
{
	if (!offer || !refcount_dec_and_test(&offer->refs))
		return;
	for (unsigned int slot = 0; slot < NPAMP_MAX_PROTOCOLS; slot++)
		npamp_catalog_put(rcu_dereference_protected(offer->catalogs[slot], true));
	npamp_caller_release(&offer->owner);
	free_percpu(offer->counts);
	kfree(offer);
}

/* Under RCU: the catalog for the agreement called @protocol, or NULL. */
struct npamp_catalog *npamp_offer_catalog(const struct npamp_offer *offer, const char *protocol)
{
	for (unsigned int slot = 0; slot < NPAMP_MAX_PROTOCOLS; slot++) {
		struct npamp_catalog *catalog = rcu_dereference(offer->catalogs[slot]);

		if (catalog && !strcmp(catalog->protocol, protocol))
			return catalog;
	}
	return NULL;
}
