// SPDX-License-Identifier: GPL-2.0

#include <linux/jiffies.h>
#include <linux/slab.h>

#include "policy/npamp_rate.h"

/* Senders with a budget of their own under one rule.  Any more share one. */
#define MAX_SENDERS	4096

struct npamp_budget {
	struct rb_node node;
	atomic64_t full_at;
	struct npamp_budget_key {
		kuid_t uid;
		char peer[NPAMP_NAME_SIZE];
	} key;
};

struct npamp_rate *npamp_rate_alloc(u32 count, u32 seconds, bool per_sender)
{
	struct npamp_rate *rate = kzalloc(sizeof(*rate), GFP_KERNEL);

	if (!rate)
		return NULL;
	rate->interval = div_u64((u64)seconds * NSEC_PER_SEC, count);
	rate->capacity = rate->interval * count;
	rate->count = count;
	rate->seconds = seconds;
	rate->per_sender = per_sender;
	rate->first_uid = __kuid_val(INVALID_UID);
	spin_lock_init(&rate->lock);
	return rate;
}

/* A budget that is full by @now is no different from a new one. */
static void drop_full_budgets(struct npamp_rate *rate, u64 now)
{
	for (struct rb_node *node = rb_first(&rate->senders), *next; node; node = next) {
		struct npamp_budget *budget = rb_entry(node, struct npamp_budget, node);

		next = rb_next(node);
		if ((u64)atomic64_read(&budget->full_at) > now)
			continue;
		rb_erase(node, &rate->senders);
		rate->sender_count--;
		kfree(budget);
	}
}

void npamp_rate_free(struct npamp_rate *rate)
{
	if (rate)
		drop_full_budgets(rate, U64_MAX);
	kfree(rate);
}

static int budget_cmp(const void *wanted, const struct rb_node *node)
{
	const struct npamp_budget_key *key = &rb_entry(node, struct npamp_budget, node)->key;
	const struct npamp_budget_key *other = wanted;

	if (!uid_eq(other->uid, key->uid))
		return uid_lt(other->uid, key->uid) ? -1 : 1;
	return uid_valid(key->uid) ? 0 : strcmp(other->peer, key->peer);
}

static bool budget_less(struct rb_node *a, const struct rb_node *b)
{
	return budget_cmp(&rb_entry(a, struct npamp_budget, node)->key, b) < 0;
}

static bool is_first(const struct npamp_rate *rate, const struct npamp_sender *sender)
{
	return sender->caller && __kuid_val(sender->caller->uid) == READ_ONCE(rate->first_uid);
}

static atomic64_t *budget_of(struct npamp_rate *rate, const struct npamp_sender *sender, u64 now)
{
	struct npamp_budget_key key = { sender->caller ? sender->caller->uid : INVALID_UID };
	struct npamp_budget *budget;

	lockdep_assert_held(&rate->lock);
	if (sender->caller && rate->first_uid == __kuid_val(INVALID_UID))
		WRITE_ONCE(rate->first_uid, __kuid_val(key.uid));
	if (is_first(rate, sender))
		return &rate->first_full_at;
	if (!sender->caller)
		strscpy_pad(key.peer, sender->peer, sizeof(key.peer));
	budget = rb_entry_safe(rb_find(&key, &rate->senders, budget_cmp), typeof(*budget), node);
	if (budget)
		return &budget->full_at;

	if (rate->sender_count == MAX_SENDERS && now >= rate->next_sweep) {
		drop_full_budgets(rate, now);
		rate->next_sweep = now + NSEC_PER_SEC;
	}
	if (rate->sender_count < MAX_SENDERS)
		budget = kzalloc(sizeof(*budget), GFP_NOWAIT | __GFP_NOWARN);
	if (!budget)
		return &rate->full_at;
	budget->key = key;
	rb_add(&budget->node, &rate->senders, budget_less);
	rate->sender_count++;
	return &budget->full_at;
}

static inline u32 spend_from(const struct npamp_rate *rate, atomic64_t *full_at, u64 now,
			     int messages)
{
	s64 old = atomic64_read(full_at), new;

	do {
		new = max_t(s64, old, now) + messages * (s64)rate->interval;
		/* The clock moves in ticks, so whoever waits for one more is sure to get in. */
		if (unlikely(new > (s64)(now + rate->capacity)))
			return div_u64(new - now - rate->capacity + TICK_NSEC, NSEC_PER_MSEC) + 1;
	} while (!atomic64_try_cmpxchg(full_at, &old, new));
	return 0;
}

static noinline u32 spend_own(struct npamp_rate *rate, const struct npamp_sender *sender, u64 now,
			      int messages)
{
	u32 wait;

	spin_lock(&rate->lock);
	wait = spend_from(rate, budget_of(rate, sender, now), now, messages);
	spin_unlock(&rate->lock);
	return wait;
}

/*
 * Take one message from the budget of @sender, or with -1 give one back.  It never sleeps.
 * Returns 0, or the milliseconds until the budget will have room.
 */
u32 npamp_rate_spend(struct npamp_rate *rate, const struct npamp_sender *sender, int messages)
{
	u64 now = (get_jiffies_64() - INITIAL_JIFFIES) * TICK_NSEC;

	if (!rate->per_sender)
		return spend_from(rate, &rate->full_at, now, messages);
	if (is_first(rate, sender))
		return spend_from(rate, &rate->first_full_at, now, messages);
	return spend_own(rate, sender, now, messages);
}
