// SPDX-License-Identifier: GPL-2.0

#include <linux/random.h>

#include "npamp_allowance.h"
#include "npamp_assoc.h"
#include "npamp_ending.h"
#include "npamp_shortcut.h"
#include "proto/npamp_limits.h"

/* kmalloc() would round an association up by half. */
struct kmem_cache *npamp_assoc_cache __ro_after_init;

static struct npamp_exchange *first_due(struct timerqueue_head *queue, ktime_t now)
{
	struct timerqueue_node *node = timerqueue_getnext(queue);

	return node && node->expires <= now ?
	       container_of(node, struct npamp_exchange, timer) : NULL;
}

/*
 * The timer wheel lets a long wait run over by up to an eighth, so come back
 * that much early and aim again.
 */
void npamp_assoc_wake_at(struct npamp_assoc *assoc, ktime_t when)
{
	s64 ns;

	npamp_assoc_assert_locked(assoc);
	if (when >= assoc->timer_expires)
		return;
	assoc->timer_expires = when;
	ns = clamp_t(s64, when - ktime_get(), 0, 3600LL * NSEC_PER_SEC);
	mod_delayed_work(system_percpu_wq, &assoc->timer, nsecs_to_jiffies(ns - (ns >> 3)) + 1);
}

static void rearm(struct npamp_assoc *assoc, struct timerqueue_head *queue)
{
	struct timerqueue_node *node = timerqueue_getnext(queue);

	if (node)
		npamp_assoc_wake_at(assoc, node->expires);
}

/* The timer holds no reference on the association: npamp_assoc_free() waits for it. */
static void expire_timers(struct work_struct *work)
{
	struct npamp_assoc *assoc = container_of(work, struct npamp_assoc, timer.work);
	struct npamp_exchange *ex;
	ktime_t now;

	npamp_assoc_lock(assoc);
	now = ktime_get();
	while ((ex = first_due(&assoc->deadlines, now))) {
		npamp_ending_deadline(assoc, ex);
		cond_resched();
	}
	while ((ex = first_due(&assoc->remembered, now)))
		npamp_exchange_forget(assoc, ex);
	npamp_exchange_free_spares(assoc);
	/* Nothing tells a sender when others give back their allowance, so it tries again. */
	WRITE_ONCE(assoc->end[0].awaits_allowance, false);
	WRITE_ONCE(assoc->end[1].awaits_allowance, false);

	assoc->timer_expires = KTIME_MAX;
	rearm(assoc, &assoc->deadlines);
	rearm(assoc, &assoc->remembered);
	npamp_assoc_commit(assoc);
}

/* Both ends are remote until a socket is attached, and each has a reference. */
struct npamp_assoc *npamp_assoc_alloc(struct npamp_net *nn)
{
	struct npamp_assoc *assoc = kmem_cache_zalloc(npamp_assoc_cache, GFP_KERNEL);

	if (!assoc)
		return NULL;
	mutex_init(&assoc->lock);
	refcount_set(&assoc->refs, ARRAY_SIZE(assoc->end));
	assoc->nn = nn;
	npamp_pool_init(&assoc->scratch, nn);
	npamp_table_init(&assoc->calls, NPAMP_KEYS_CHOSEN);
	timerqueue_init_head(&assoc->deadlines);
	timerqueue_init_head(&assoc->remembered);
	INIT_DELAYED_WORK(&assoc->timer, expire_timers);
	assoc->timer_expires = KTIME_MAX;

	for (unsigned int side = 0; side < ARRAY_SIZE(assoc->end); side++) {
		struct npamp_end *end = &assoc->end[side];

		end->assoc = assoc;
		end->peer = &assoc->end[!side];
		end->nn = nn;
		/*
		 * The first bit is the end's, so the other end's kernel never makes the same id.
		 * The second is 0, so that counting never carries into the first.
		 */
		end->next_id = (u64)side << 63 | get_random_u64() >> 2;
		end->queue.tail = &end->queue.head;
		npamp_pool_init(&end->pool, nn);
		npamp_table_init(&end->ids, NPAMP_KEYS_HASHED);
		npamp_table_init(&end->cookies, NPAMP_KEYS_CHOSEN);
		npamp_table_init(&end->handles, NPAMP_KEYS_COUNTED);
		mutex_init(&end->read_lock);
	}
	npamp_count(nn, NPAMP_A_STATS_ASSOCIATIONS, 1);
	return assoc;
}

/* Call it directly only for an association that was never published. */
void npamp_assoc_free(struct npamp_assoc *assoc)
{
	struct npamp_end *end;

	cancel_delayed_work_sync(&assoc->timer);
	npamp_exchange_free_spares(assoc);
	if (assoc->transport)
		assoc->transport->ops->free(assoc->transport);
	npamp_pool_destroy(&assoc->scratch);
	npamp_table_destroy(&assoc->calls);
	npamp_shortcut_forget(assoc);
	npamp_offer_put(assoc->offer);
	npamp_count(assoc->nn, NPAMP_A_STATS_ASSOCIATIONS, -1);
	for (end = assoc->end; end < assoc->end + ARRAY_SIZE(assoc->end); end++) {
		npamp_pool_destroy(&end->pool);
		npamp_table_destroy(&end->ids);
		npamp_table_destroy(&end->cookies);
		npamp_table_destroy(&end->handles);
		if (end->unattended)
			atomic_long_sub(end->unattended, end->allowance);
		npamp_rule_release(end->decision.rule);
		kfree(end->verdicts[0]);
		kfree(end->verdicts[1]);
	}
	/* The sockets hold the namespaces, which all of the above needs. */
	for (end = assoc->end; end < assoc->end + ARRAY_SIZE(assoc->end); end++)
		if (end->sk)
			sock_put(end->sk);
	kmem_cache_free(npamp_assoc_cache, assoc);
}

void npamp_assoc_put(struct npamp_assoc *assoc)
{
	if (refcount_dec_and_test(&assoc->refs))
		npamp_assoc_free(assoc);
}

/* Waking only at half, when the room is @ample, lets a sender send a batch. */
static bool is_under(const struct npamp_end *end, int limit, bool ample)
{
	long charged = atomic_long_read(&end->pool.charged);

	return ample ? charged <= limit / 2 : charged < limit;
}

static bool has_room(const struct npamp_end *end, bool ample)
{
	if (!npamp_end_is_local(end))
		return READ_ONCE(end->closed) ||
		       is_under(end, READ_ONCE(end->peer->sk->sk_rcvbuf), ample);
	if (npamp_end_send_refusal(end))
		return true;
	return is_under(end, READ_ONCE(end->sk->sk_sndbuf), ample) &&
	       !READ_ONCE(end->awaits_allowance) &&
	       !(npamp_end_is_plain(end) && end->adapter->must_wait(end));
}

/* May @end send now?  If not, it will be woken when it may. */
bool npamp_end_await_room(struct npamp_end *end, bool ample)
{
	if (has_room(end, ample))
		return true;
	if (npamp_end_is_local(end))
		sk_set_bit(SOCKWQ_ASYNC_NOSPACE, end->sk);
	set_bit(NPAMP_END_WANTS_ROOM, &end->flags);
	/* Pairs with npamp_assoc_commit(): it sees the bit, or we see the room. */
	smp_mb__after_atomic();
	return has_room(end, ample);
}

static void wake(struct npamp_end *end, u8 wakeups)
{
	bool room = test_bit(NPAMP_END_WANTS_ROOM, &end->flags) && has_room(end, true) &&
		    test_and_clear_bit(NPAMP_END_WANTS_ROOM, &end->flags);
	struct sock *sk = end->sk;

	if (end->assoc->transport)
		end->assoc->transport->ops->wake(end, wakeups, room);
	if (!npamp_end_is_local(end))
		return;
	if (wakeups & NPAMP_WAKE_STATE)
		sk->sk_state_change(sk);
	if (wakeups & NPAMP_WAKE_INPUT)
		sk->sk_data_ready(sk);
	if (room)
		sk->sk_write_space(sk);
}

static noinline void forget_oldest(struct npamp_assoc *assoc)
{
	while (assoc->remembered_count > READ_ONCE(npamp_limits.resume_streams))
		npamp_exchange_forget(assoc, first_due(&assoc->remembered, KTIME_MAX));
}

static inline u8 take_wakeups(struct npamp_end *end)
{
	u8 wakeups = end->wakeups;

	end->wakeups = 0;
	return wakeups;
}

/*
 * Finish the changes that were made under the lock, drop it, and wake whom they concern.
 * Every change ends here, so nothing else wakes anybody.  The wake-ups come last because a
 * woken task would go straight for the lock.
 */
void npamp_assoc_commit(struct npamp_assoc *assoc)
{
	struct npamp_end *first = &assoc->end[0], *second = &assoc->end[1];
	u8 first_wake, second_wake;

	/* Left until now, because a walk of the id table cannot lose other entries. */
	if (assoc->remembered_count)
		forget_oldest(assoc);
	npamp_queue_trim(first);
	npamp_queue_trim(second);
	assoc->now = 0;
	if (unlikely(assoc->has_large))
		npamp_allowance_update(assoc);
	if (assoc->transport)
		assoc->transport->ops->changed(assoc->transport);
	first_wake = take_wakeups(first);
	second_wake = take_wakeups(second);
	mutex_unlock(&assoc->lock);

	/* Pairs with npamp_end_await_room(). */
	smp_mb();
	if (first_wake || test_bit(NPAMP_END_WANTS_ROOM, &first->flags))
		wake(first, first_wake);
	if (second_wake || test_bit(NPAMP_END_WANTS_ROOM, &second->flags))
		wake(second, second_wake);
}

/* For a sender, who holds no other lock, and so can do a remote end's worker's job. */
void npamp_assoc_commit_and_send(struct npamp_end *from)
{
	struct npamp_assoc *assoc = from->assoc;
	bool transmit = assoc->transport && (from->peer->wakeups & NPAMP_WAKE_INPUT);

	if (transmit)
		from->peer->wakeups &= ~NPAMP_WAKE_INPUT;
	npamp_assoc_commit(assoc);
	if (transmit)
		assoc->transport->ops->transmit(assoc->transport);
}
