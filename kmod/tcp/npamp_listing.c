// SPDX-License-Identifier: GPL-2.0

#include <crypto/sha2.h>

#include "npamp_judge.h"
#include "proto/npamp_cbor.h"
#include "socket/npamp_discover.h"
#include "tcp/npamp_listing.h"
#include "tcp/npamp_remote.h"

#define STEPS_AT_ONCE	256
#define ID_SIZE		16

/* What one turn of a walk works with. */
struct walk {
	struct npamp_listing *listing;
	struct npamp_end *remote;
	struct npamp_page *page;
	struct npamp_offered *before, *now;	/* of the current slot */
};

static u16 wire_id_of(struct npamp_end *remote, unsigned int slot)
{
	const struct npamp_carried *carried = &remote->peer->opt->carried[slot];

	if (slot >= remote->peer->opt->carried_count || !carried->id || carried->excluded)
		return 0;
	return npamp_remote_wire_id(remote->assoc, carried->id);
}

/* It differs whenever a walk's result might. */
u64 npamp_listing_stamp(struct npamp_end *remote)
{
	const struct npamp_options *opt = remote->peer->opt;
	u64 inputs[2 * (NPAMP_MAX_PROTOCOLS + 1)];
	unsigned int count = 0;

	npamp_assoc_assert_locked(remote->assoc);
	rcu_read_lock();
	inputs[count++] = opt->max_effect;
	inputs[count++] = npamp_rules_generation(remote->nn);
	for (unsigned int slot = 0; slot < opt->carried_count; slot++) {
		const struct npamp_catalog *catalog = npamp_end_catalog(remote->peer, slot);

		inputs[count++] = (u64)opt->carried[slot].flags << 16 | wire_id_of(remote, slot);
		inputs[count++] = catalog ? catalog->serial : 0;
	}
	rcu_read_unlock();
	return npamp_table_hash(inputs, count * sizeof(*inputs));
}

static void forget(struct npamp_offered *offered)
{
	for (unsigned int slot = 0; slot < NPAMP_MAX_PROTOCOLS; slot++) {
		npamp_catalog_put(offered[slot].catalog);
		kvfree(offered[slot].told);
		offered[slot] = (struct npamp_offered){};
	}
}

void npamp_listing_release(struct npamp_listing *listing)
{
	forget(listing->before);
	forget(listing->now);
}

static int look_at(struct npamp_offered *offered, struct npamp_end *remote, unsigned int slot)
{
	offered->wire_id = wire_id_of(remote, slot);
	if (!offered->wire_id)
		return 0;
	offered->carried = remote->peer->opt->carried[slot];
	rcu_read_lock();
	offered->catalog = npamp_end_catalog(remote->peer, slot);
	if (offered->catalog)
		refcount_inc(&offered->catalog->refs);
	rcu_read_unlock();
	if (!offered->catalog)
		return 0;
	offered->told = kvcalloc(BITS_TO_LONGS(offered->catalog->mask + 1), sizeof(long),
				 GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	return offered->told ? 0 : -ENOMEM;
}

/* Begin the first walk, or another after one is done.  After -ENOMEM it may be tried again. */
int npamp_listing_begin(struct npamp_listing *listing, struct npamp_end *remote, u64 revision)
{
	npamp_assoc_assert_locked(remote->assoc);
	for (unsigned int slot = 0; slot < NPAMP_MAX_PROTOCOLS; slot++) {
		if (look_at(&listing->now[slot], remote, slot)) {
			forget(listing->now);
			return -ENOMEM;
		}
	}
	listing->revision = revision;
	listing->adding = false;
	listing->slot = 0;
	return 0;
}

/* A record for @target, or with NULL for the protocol itself.  It has no id yet. */
static struct npamp_disc_record record_of(const struct npamp_offered *offered,
					  const struct npamp_target *target)
{
	return (struct npamp_disc_record){
		.kind = target ? NPAMP_DISC_TOOL : NPAMP_DISC_PROTOCOL,
		.protocol = offered->wire_id,
		.class = offered->carried.class,
		.has_catalog = offered->catalog,
		.target_kind = target ? target->kind : 0,
		.effect = target ? target->effect : 0,
		.name = target ? npamp_target_name(target) : (struct npamp_span){},
	};
}

/* An id must outlast a change of the catalog, and a name may be too long for one. */
static struct npamp_span make_id(const struct npamp_disc_record *record, u8 *hash)
{
	u8 identity[sizeof(u16) + 1 + U8_MAX];

	put_unaligned_be16(record->protocol, identity);
	identity[2] = record->target_kind;
	if (record->name.len)
		memcpy(identity + 3, record->name.data, record->name.len);
	sha256(identity, 3 + record->name.len, hash);
	return (struct npamp_span){ hash, ID_SIZE };
}

static void put_item(struct walk *walk, struct npamp_disc_record record, bool add)
{
	struct npamp_page_list *list = add ? &walk->page->added : &walk->page->withdrawn;
	u8 hash[SHA256_DIGEST_SIZE], *at = list->items + list->len;

	record.id = make_id(&record, hash);
	record.revision = walk->listing->revision;
	at = add ? npamp_disc_write_record(at, &record) :
		   npamp_cbor_put_string(at, NPAMP_CBOR_BYTES, record.id);
	list->len = at - list->items;
	list->count++;
}

/* The bit for a target of that kind and name.  A free slot's is never set. */
static unsigned long bit_of(const struct npamp_offered *offered, const struct npamp_target *target)
{
	return npamp_catalog_slot(offered->catalog, target->kind, npamp_target_name(target)) -
	       offered->catalog->slots;
}

/* The namesake of @target in the catalog of @offered, or NULL. */
static const struct npamp_target *find(const struct npamp_offered *offered,
				       const struct npamp_target *target)
{
	u32 found = offered->catalog ? offered->catalog->slots[bit_of(offered, target)] : 0;

	return found ? npamp_catalog_at(offered->catalog, found - 1) : NULL;
}

/* The steps return 0 or an errno.  Their @target is NULL for the protocol, which comes last. */
static int keep_or_withdraw(struct walk *walk, const struct npamp_target *target)
{
	struct npamp_offered *before = walk->before, *now = walk->now;
	int stays = before->wire_id == now->wire_id;

	if (target ? !test_bit(bit_of(before, target), before->told) : !before->protocol_told)
		return 0;
	if (stays && target) {
		const struct npamp_target *successor = find(now, target);

		stays = successor ? npamp_may_use(walk->remote, &now->carried, successor) : 0;
	}
	if (!stays)
		put_item(walk, record_of(before, target), false);
	else if (!target)
		now->protocol_told = true;
	else if (stays > 0)
		__set_bit(bit_of(now, target), now->told);
	return min(stays, 0);
}

static int add_target(struct walk *walk, const struct npamp_target *target)
{
	struct npamp_offered *now = walk->now;
	struct npamp_disc_record record = record_of(now, target);
	unsigned long bit = bit_of(now, target);
	bool told = test_bit(bit, now->told);
	int usable = told ? 1 : npamp_may_use(walk->remote, &now->carried, target);

	if (usable <= 0)
		return usable;
	now->has_usable_target = true;
	if (told ? find(walk->before, target)->effect != target->effect :
		   npamp_disc_matches(&walk->listing->filter, &record)) {
		__set_bit(bit, now->told);
		put_item(walk, record, true);
	}
	return 0;
}

static int add_protocol(struct walk *walk)
{
	struct npamp_offered *before = walk->before, *now = walk->now;
	struct npamp_disc_record record = record_of(now, NULL);
	int usable;

	if (!now->wire_id || !npamp_disc_matches(&walk->listing->filter, &record))
		return 0;
	usable = now->has_usable_target ? 1 : npamp_may_use_protocol(walk->remote, &now->carried);
	if (usable < 0)
		return usable;
	if (usable != now->protocol_told || (usable && !before->catalog != !now->catalog))
		put_item(walk, record, usable);
	now->protocol_told = usable;
	return 0;
}

static int step(struct walk *walk)
{
	struct npamp_listing *listing = walk->listing;
	const struct npamp_target *target = NULL;
	const struct npamp_catalog *catalog;
	int err;

	walk->before = &listing->before[listing->slot];
	walk->now = &listing->now[listing->slot];
	catalog = listing->adding ? walk->now->catalog : walk->before->catalog;
	if (catalog && listing->offset < catalog->size)
		target = npamp_catalog_at(catalog, listing->offset);

	if (!listing->adding)
		err = keep_or_withdraw(walk, target);
	else
		err = target ? add_target(walk, target) : add_protocol(walk);
	if (err)
		return err;
	listing->offset = target ? listing->offset + npamp_target_size(target) : 0;
	listing->slot += !target;
	return 0;
}

/* Go on, adding to @page.  Returns an enum npamp_listing_progress, or an errno. */
int npamp_listing_fill(struct npamp_listing *listing, struct npamp_end *remote,
		       struct npamp_page *page)
{
	struct walk walk = { .listing = listing, .remote = remote, .page = page };
	int err = 0;

	npamp_assoc_assert_locked(remote->assoc);
	for (unsigned int steps = 0; steps < STEPS_AT_ONCE && !err; steps++) {
		if (listing->slot < NPAMP_MAX_PROTOCOLS) {
			if (page->added.len + page->withdrawn.len >= NPAMP_PAGE_FULL)
				return NPAMP_LISTING_PAGE_FULL;
			err = step(&walk);
			continue;
		}
		if (listing->adding) {
			forget(listing->before);
			memcpy(listing->before, listing->now, sizeof(listing->now));
			memset(listing->now, 0, sizeof(listing->now));
			return NPAMP_LISTING_DONE;
		}
		listing->adding = true;
		listing->slot = 0;
		/* Two agreements may have changed ids, and a frame has no order within it. */
		if (page->withdrawn.count)
			return NPAMP_LISTING_PAGE_FULL;
	}
	return err ?: NPAMP_LISTING_YIELDS;
}
