// SPDX-License-Identifier: GPL-2.0

#include <linux/bitmap.h>

#include "npamp_shortcut.h"

/* The message that was allowed, and why.  @rate is good for as long as @generations is. */
struct npamp_shortcut {
	const struct npamp_operation *op;
	u64 generations;
	struct npamp_rate *rate;
	u16 protocol;
	u8 effect;	/* of a message that named no target */
};

/* One sender's.  They are freed when either socket's agreements change. */
struct npamp_shortcuts {
	struct npamp_shortcut untargeted[8];	/* by their operation's row in the mapping */

	/* Invocations of the catalog's actions, labelled with no more than their effect */
	struct npamp_shortcut listed;
	unsigned int slot;
	u64 serial;
	unsigned long *allowed;		/* a bit for each slot of that catalog */
};

static inline struct npamp_shortcut *untargeted_for(struct npamp_shortcuts *all,
						    const struct npamp_operation *op)
{
	return &all->untargeted[(unsigned long)op / sizeof(*op) % ARRAY_SIZE(all->untargeted)];
}

/* Generations only rise, so their sum is the same only if each is. */
static inline bool is_for(const struct npamp_shortcut *shortcut, const struct npamp_end *from,
			  const struct npamp_operation *op, const struct npamp_msg *msg)
{
	struct npamp_net *host = from->assoc->nn;

	return shortcut->op == op && shortcut->protocol == msg->protocol &&
	       shortcut->generations ==
	       npamp_rules_generation(from->nn) +
	       (host != from->nn ? npamp_rules_generation(host) : 0);
}

/* The bit for the target of @msg, or -1 if it is not listed or is labelled above its effect. */
static inline int bit_for(const struct npamp_catalog *catalog, const struct npamp_msg *msg)
{
	const u32 *slot = npamp_catalog_slot(catalog, NPAMP_TARGET_ACTION, npamp_msg_target(msg));

	return *slot && msg->effect <= npamp_catalog_at(catalog, *slot - 1)->effect ?
	       slot - catalog->slots : -1;
}

static inline const struct npamp_shortcut *find_shortcut(const struct npamp_end *from,
							 const struct npamp_operation *op,
							 const struct npamp_msg *msg)
{
	struct npamp_shortcuts *all = from->shortcuts;
	const struct npamp_catalog *catalog;
	int bit;

	if (!msg->target_len) {
		const struct npamp_shortcut *last = untargeted_for(all, op);

		return is_for(last, from, op, msg) && msg->effect == last->effect ? last : NULL;
	}
	if (!is_for(&all->listed, from, op, msg))
		return NULL;
	catalog = npamp_end_catalog(from->peer, all->slot);
	if (!catalog || catalog->serial != all->serial)
		return NULL;
	bit = bit_for(catalog, msg);
	return bit >= 0 && test_bit(bit, all->allowed) ? &all->listed : NULL;
}

/* If this returns true, it has done all that npamp_judge() would. */
bool npamp_shortcut_allows(struct npamp_end *from, const struct npamp_operation *op,
			   struct npamp_msg *msg)
{
	const struct npamp_shortcut *shortcut;
	bool allowed;

	npamp_assoc_assert_locked(from->assoc);
	if (!from->shortcuts || !op)
		return false;
	rcu_read_lock();
	shortcut = find_shortcut(from, op, msg);
	allowed = shortcut &&
		  !(shortcut->rate && npamp_rate_spend(shortcut->rate, &from->sender, 1));
	rcu_read_unlock();
	if (allowed && msg->target_len)
		msg->flags |= NPAMP_F_TARGETED;
	return allowed;
}

static void learn_listed(struct npamp_shortcuts *all, struct npamp_shortcut new,
			 const struct npamp_grounds *grounds, int bit)
{
	if (all->listed.op != new.op || all->listed.protocol != new.protocol ||
	    all->listed.generations != new.generations || all->serial != grounds->catalog->serial) {
		bitmap_free(all->allowed);
		all->allowed = bitmap_zalloc(grounds->catalog->mask + 1, NPAMP_GFP_UNTHROTTLED);
		all->listed = all->allowed ? new : (struct npamp_shortcut){};
		all->serial = grounds->catalog->serial;
		all->slot = grounds->slot;
	}
	/* A target with another rate than the first one's is judged each time. */
	if (all->allowed && all->listed.rate == new.rate)
		__set_bit(bit, all->allowed);
}

/* The rules have just allowed @msg.  Without the memory, it is merely judged again. */
noinline void npamp_shortcut_learn(struct npamp_end *from, const struct npamp_operation *op,
				   const struct npamp_msg *msg, const struct npamp_grounds *grounds)
{
	struct npamp_shortcut new = {
		op, grounds->generations, grounds->rate, msg->protocol, msg->effect
	};
	int bit = grounds->catalog && !op->floor ? bit_for(grounds->catalog, msg) : -1;

	npamp_assoc_assert_locked(from->assoc);
	if (msg->target_len && bit < 0)
		return;
	if (!from->shortcuts)
		from->shortcuts = kzalloc(sizeof(*from->shortcuts), NPAMP_GFP_UNTHROTTLED);
	if (!from->shortcuts)
		return;
	if (msg->target_len)
		learn_listed(from->shortcuts, new, grounds, bit);
	else
		*untargeted_for(from->shortcuts, op) = new;
}

/* A socket's agreements or promises may have changed, or the association is being freed. */
void npamp_shortcut_forget(struct npamp_assoc *assoc)
{
	for (struct npamp_end *end = assoc->end; end < assoc->end + ARRAY_SIZE(assoc->end); end++) {
		if (end->shortcuts)
			bitmap_free(end->shortcuts->allowed);
		kfree(end->shortcuts);
		end->shortcuts = NULL;
	}
}
