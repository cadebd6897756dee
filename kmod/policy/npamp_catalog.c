// SPDX-License-Identifier: GPL-2.0

#include <linux/sched.h>
#include <linux/slab.h>

#include "policy/npamp_catalog.h"
#include "proto/npamp_text.h"

static atomic64_t last_serial;

static bool is_valid(const struct npamp_target *target, u32 room)
{
	return room >= sizeof(*target) && room >= npamp_target_size(target) && target->name_len &&
	       target->kind >= NPAMP_TARGET_ACTION && target->kind <= NPAMP_TARGET_EVENT &&
	       target->effect && target->effect <= NPAMP_EFFECT_DESTRUCTIVE &&
	       npamp_text_is_utf8(npamp_target_name(target));
}

/* Check and hash the @count targets in @size octets, and close the gaps that repeats leave. */
static bool index_targets(struct npamp_catalog *catalog, u32 size, u32 count)
{
	u32 at = 0;

	while (count--) {
		const struct npamp_target *target = npamp_catalog_at(catalog, at);
		struct npamp_target *first;
		u32 *slot, len;

		if (!is_valid(target, size - at))
			return false;
		len = npamp_target_size(target);
		slot = npamp_catalog_slot(catalog, target->kind, npamp_target_name(target));
		if (*slot) {
			first = (struct npamp_target *)(catalog->targets + *slot - 1);
			first->effect = max(first->effect, target->effect);
		} else {
			memmove(catalog->targets + catalog->size, catalog->targets + at, len);
			*slot = catalog->size + 1;
			catalog->size += len;
		}
		at += len;
		cond_resched();
	}
	return at == size;
}

/* Make a catalog, charged to the caller, of the targets that begin at @offset. */
struct npamp_catalog *npamp_catalog_read(sockptr_t from, size_t offset, u32 size, u32 count)
{
	struct npamp_catalog *catalog;
	size_t slots;
	int err = 0;

	if (count > NPAMP_MAX_TARGETS || size > NPAMP_MAX_CATALOG - offset)
		return ERR_PTR(-E2BIG);
	slots = roundup_pow_of_two(3 * count + 1);
	catalog = kvzalloc(struct_size(catalog, targets, ALIGN(size, sizeof(u32))) +
			   slots * sizeof(u32), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!catalog)
		return ERR_PTR(-ENOMEM);
	refcount_set(&catalog->refs, 1);
	catalog->mask = slots - 1;
	catalog->slots = (u32 *)(catalog->targets + ALIGN(size, sizeof(u32)));
	catalog->serial = atomic64_inc_return(&last_serial);

	if (copy_from_sockptr_offset(catalog->targets, from, offset, size))
		err = -EFAULT;
	else if (!index_targets(catalog, size, count))
		err = -EINVAL;
	if (!err)
		return catalog;
	kvfree(catalog);
	return ERR_PTR(err);
}

void npamp_catalog_put(struct npamp_catalog *catalog)
{
	if (catalog && refcount_dec_and_test(&catalog->refs))
		kvfree(catalog);
}
