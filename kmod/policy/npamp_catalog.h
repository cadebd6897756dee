/* SPDX-License-Identifier: GPL-2.0 */
/* A service's catalog: its targets, each with its effect. */
#ifndef _NPAMP_CATALOG_H
#define _NPAMP_CATALOG_H

#include <linux/refcount.h>
#include <linux/sockptr.h>

#include "policy/npamp_name.h"

/* It never changes.  A struct npamp_offer holds it, and so does a listing of it. */
struct npamp_catalog {
	refcount_t refs;
	u32 size;		/* of @targets */
	u32 mask;		/* of @slots */
	u32 *slots;		/* by hash: one more than a target's offset, or 0 */
	u64 serial;
	char protocol[NPAMP_NAME_SIZE];	/* its agreement, once an offer holds it */
	u8 targets[];		/* packed struct npamp_target, no two of one kind and name */
};

static inline const struct npamp_target *npamp_catalog_at(const struct npamp_catalog *catalog,
							  u32 offset)
{
	return (const struct npamp_target *)(catalog->targets + offset);
}

static inline struct npamp_span npamp_target_name(const struct npamp_target *target)
{
	return (struct npamp_span){ (const u8 *)target->name, target->name_len };
}

static inline u32 npamp_target_size(const struct npamp_target *target)
{
	return sizeof(*target) + target->name_len;
}

/* The slot that has that target, or the free one where it belongs. */
static __always_inline u32 *npamp_catalog_slot(const struct npamp_catalog *catalog, u8 kind,
					       struct npamp_span name)
{
	for (u32 at = npamp_name_hash(name, 0); ; at++) {
		u32 *slot = &catalog->slots[at & catalog->mask];
		const struct npamp_target *target;

		if (!*slot)
			return slot;
		target = npamp_catalog_at(catalog, *slot - 1);
		if (target->kind == kind && npamp_span_equal(npamp_target_name(target), name))
			return slot;
	}
}

/* Returns NPAMP_EFFECT_NONE if the catalog lacks that target. */
static __always_inline u8 npamp_catalog_effect(const struct npamp_catalog *catalog, u8 kind,
					       struct npamp_span name)
{
	u32 found = *npamp_catalog_slot(catalog, kind, name);

	return found ? npamp_catalog_at(catalog, found - 1)->effect : NPAMP_EFFECT_NONE;
}

struct npamp_catalog *npamp_catalog_read(sockptr_t from, size_t offset, u32 size, u32 count);
void npamp_catalog_put(struct npamp_catalog *catalog);

#endif /* _NPAMP_CATALOG_H */
