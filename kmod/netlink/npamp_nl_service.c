// SPDX-License-Identifier: GPL-2.0
/* The listings of services: their counts and their catalogs. */

#include <net/tcp_states.h>

#include "netlink/npamp_netlink.h"
#include "socket/npamp_socket.h"

static bool put_count(struct sk_buff *skb, int attr, u64 __percpu *counter)
{
	return !nla_put_u64_64bit(skb, attr, npamp_sum_over_cpus(counter), NPAMP_A_SERVICE_PAD);
}

static bool put_bucket(struct sk_buff *skb, u64 bound, u64 count)
{
	struct nlattr *nest = nla_nest_start(skb, NPAMP_A_SERVICE_BUCKET);

	if (!nest || nla_put_u64_64bit(skb, NPAMP_A_BUCKET_COUNT, count, NPAMP_A_BUCKET_PAD) ||
	    (bound != U64_MAX &&
	     nla_put_u64_64bit(skb, NPAMP_A_BUCKET_BOUND_NS, bound, NPAMP_A_BUCKET_PAD)))
		return false;
	nla_nest_end(skb, nest);
	return true;
}

static bool put_service(struct sk_buff *skb, const void *object)
{
	const struct npamp_sock *nsk = object;
	struct npamp_offer_counts __percpu *counts = nsk->opt.offer->counts;
	u64 so_far = 0;

	for (unsigned int i = 0; i < NPAMP_LATENCY_BUCKETS; i++) {
		so_far += npamp_sum_over_cpus(&counts->buckets[i]);
		if (!put_bucket(skb, npamp_latency_bounds[i], so_far))
			return false;
	}
	static_assert(NPAMP_A_SERVICE_CANCELLED - NPAMP_A_SERVICE_OK == NPAMP_OUTCOME_CANCELLED);
	for (unsigned int i = 0; i < NPAMP_OUTCOMES; i++)
		if (!put_count(skb, NPAMP_A_SERVICE_OK + i, &counts->outcomes[i]))
			return false;
	return !nla_put_u64_64bit(skb, NPAMP_A_SERVICE_SOCKET, nsk->id, NPAMP_A_SERVICE_PAD) &&
	       npamp_nl_put_address(skb, NPAMP_A_SERVICE_ADDRESS, &nsk->addr) &&
	       put_count(skb, NPAMP_A_SERVICE_REFUSED, &counts->refused) &&
	       put_count(skb, NPAMP_A_SERVICE_DURATION_NS, &counts->duration_ns);
}

/* A listener that has lost its name is no service, and another may have that name by now. */
static bool is_reachable(const struct npamp_sock *nsk)
{
	return nsk->sk.sk_state == TCP_LISTEN &&
	       (npamp_address_is_inet(&nsk->addr) || !RB_EMPTY_NODE(&nsk->by_service));
}

static bool dump_service(struct sk_buff *skb, struct netlink_callback *cb, struct npamp_sock *nsk)
{
	return !is_reachable(nsk) || npamp_nl_dump_one(skb, cb, put_service, nsk);
}

int npamp_service_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return npamp_nl_dump_sockets(skb, cb, dump_service);
}

struct listed_target {
	const struct npamp_sock *nsk;
	const char *protocol;
	const struct npamp_target *target;
};

static bool put_target(struct sk_buff *skb, const void *object)
{
	const struct listed_target *listed = object;
	const struct npamp_target *target = listed->target;

	return npamp_nl_put_address(skb, NPAMP_A_TARGET_SERVICE, &listed->nsk->addr) &&
	       npamp_nl_put_name(skb, NPAMP_A_TARGET_PROTOCOL, listed->protocol) &&
	       npamp_nl_put_octets(skb, NPAMP_A_TARGET_NAME, target->name, target->name_len) &&
	       npamp_nl_put_u8(skb, NPAMP_A_TARGET_KIND, target->kind) &&
	       npamp_nl_put_u8(skb, NPAMP_A_TARGET_EFFECT, target->effect);
}

/*
 * An offset is good only in the catalog that it came from.  The rest of one that has been
 * replaced is left out, since starting over would let a service keep the listing from ending.
 */
static bool dump_catalog(struct sk_buff *skb, struct netlink_callback *cb, struct npamp_sock *nsk,
			 unsigned int slot)
{
	struct listed_target listed = { nsk, nsk->opt.carried[slot].name };
	u64 *serial = npamp_nl_cursor(cb) + 2, *at = serial + 1;
	const struct npamp_catalog *catalog;

	catalog = rcu_dereference_protected(nsk->opt.offer->catalogs[slot],
					    lockdep_is_held(&nsk->lock));
	if (catalog && !*at)
		*serial = catalog->serial;
	while (catalog && *serial == catalog->serial && *at < catalog->size) {
		listed.target = npamp_catalog_at(catalog, *at);
		if (!npamp_nl_dump_one(skb, cb, put_target, &listed))
			return false;
		*at += npamp_target_size(listed.target);
	}
	*at = 0;
	return true;
}

static bool dump_catalogs(struct sk_buff *skb, struct netlink_callback *cb, struct npamp_sock *nsk)
{
	u64 *slot = npamp_nl_cursor(cb) + 1;

	if (!is_reachable(nsk))
		return true;
	mutex_lock(&nsk->lock);
	while (*slot < NPAMP_MAX_PROTOCOLS && dump_catalog(skb, cb, nsk, *slot))
		++*slot;
	mutex_unlock(&nsk->lock);
	return *slot == NPAMP_MAX_PROTOCOLS;
}

int npamp_catalog_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return npamp_nl_dump_sockets(skb, cb, dump_catalogs);
}
