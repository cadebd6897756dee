// SPDX-License-Identifier: GPL-2.0

#include <linux/rbtree.h>

#include "tcp/npamp_answer.h"
#include "tcp/npamp_subscriber.h"

/* Callers wait until the peer has been silent for the first, and in all for the second. */
#define SILENCE		HZ
#define LONGEST_WAIT	(5 * HZ)
/* What is kept of a peer, for all its protocols together. */
#define MAX_RECORDS	(NPAMP_MAX_TARGETS + NPAMP_MAX_PROTOCOLS)
#define MAX_PACKED	(NPAMP_MAX_CATALOG - sizeof(struct npamp_catalog_head))

static const struct npamp_span our_corr = NPAMP_SPAN("catalog");

enum subscriber_state {
	SUBSCRIBER_ASKING,
	SUBSCRIBER_CURRENT,
	SUBSCRIBER_FAILED,
};

/* A target, or with no name, the word that its protocol has a catalog. */
struct learned {
	struct rb_node node;
	u64 revision;
	u16 protocol;
	u8 target_kind;
	u8 effect;		/* NPAMP_EFFECT_NONE if it adds to no catalog */
	u8 id_len;
	u8 name_len;
	u8 octets[];		/* the id, and then the name */
};

/* It is made when a program first asks, and freed with the association. */
struct npamp_subscriber {
	enum subscriber_state state;	/* also read unlocked */
	struct rb_root records;		/* by id */
	u32 count;
	u32 packed;			/* the size of the targets in a catalog */
	u64 serial;			/* it rises with each frame that is applied */

	/* The latest answer of npamp_subscriber_serial(), which is asked for every label. */
	u64 checked_serial;
	u16 checked_protocol;
	bool has_catalog;

	struct npamp_tcp *tcp;
	wait_queue_head_t waiters;
	struct timer_list timer;	/* for those that poll instead */
	unsigned long asked;		/* in jiffies */
	unsigned long deadline;		/* likewise; also read unlocked */
};

#define learned_of(at)	rb_entry(at, struct learned, node)
#define for_each_learned(record, next, subscriber) \
	rbtree_postorder_for_each_entry_safe(record, next, &(subscriber)->records, node)

static int compare_id(const void *key, const struct rb_node *node)
{
	const struct learned *record = learned_of(node);
	const struct npamp_span *id = key;

	return (int)id->len - record->id_len ?: memcmp(id->data, record->octets, id->len);
}

static bool precedes(struct rb_node *node, const struct rb_node *other)
{
	struct npamp_span id = { learned_of(node)->octets, learned_of(node)->id_len };

	return compare_id(&id, other) < 0;
}

static struct learned *find(struct npamp_subscriber *subscriber, struct npamp_span id)
{
	return rb_entry_safe(rb_find(&id, &subscriber->records, compare_id), struct learned, node);
}

static u32 packed_size(u32 name_len)
{
	return name_len ? sizeof(struct npamp_target) + name_len : 0;
}

static void forget(struct npamp_subscriber *subscriber, struct learned *record)
{
	if (!record)
		return;
	rb_erase(&record->node, &subscriber->records);
	subscriber->count--;
	subscriber->packed -= packed_size(record->name_len);
	kfree(record);
}

static void forget_all(struct npamp_subscriber *subscriber)
{
	struct learned *record, *next;

	for_each_learned(record, next, subscriber)
		kfree(record);
	subscriber->records = RB_ROOT;
}

void npamp_subscriber_free(struct npamp_subscriber *subscriber)
{
	if (!subscriber)
		return;
	timer_delete_sync(&subscriber->timer);
	forget_all(subscriber);
	kfree(subscriber);
}

/* Section 8.  No message can name a tool whose name is too long, so that is left out. */
static int learn(struct npamp_subscriber *subscriber, const struct npamp_disc_record *from)
{
	struct learned *record = find(subscriber, from->id);
	u8 name_len = from->name.len <= U8_MAX ? from->name.len : 0;

	if (record && record->revision >= from->revision)
		return 0;
	forget(subscriber, record);
	if (subscriber->count == MAX_RECORDS ||
	    subscriber->packed + packed_size(name_len) > MAX_PACKED)
		return -E2BIG;
	record = kmalloc(struct_size(record, octets, from->id.len + name_len),
			 GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!record)
		return -ENOMEM;
	record->revision = from->revision;
	record->protocol = from->protocol;
	record->target_kind = from->target_kind;
	record->effect = from->has_catalog ? NPAMP_EFFECT_DESTRUCTIVE : from->effect;
	record->id_len = from->id.len;
	record->name_len = name_len;
	memcpy(record->octets, from->id.data, from->id.len);
	if (name_len)
		memcpy(record->octets + record->id_len, from->name.data, name_len);
	rb_add(&record->node, &subscriber->records, precedes);
	subscriber->count++;
	subscriber->packed += packed_size(name_len);
	return 0;
}

/* Returns 0, an enum npamp_disc_error or an errno. */
static int apply(struct npamp_subscriber *subscriber, const struct npamp_disc *disc)
{
	struct npamp_disc_list added = disc->records, withdrawn = disc->withdrawn;
	struct npamp_disc_record record;
	struct npamp_span id;

	subscriber->serial++;
	while (added.count--) {
		int ret = npamp_disc_take_record(&added.items, &record) ?:
			  learn(subscriber, &record);

		if (ret)
			return ret;
		cond_resched();
	}
	while (withdrawn.count--) {
		if (!npamp_disc_take_id(&withdrawn.items, &id))
			return NPAMP_DISC_MALFORMED;
		forget(subscriber, find(subscriber, id));
		cond_resched();
	}
	return 0;
}

static int send_request(struct npamp_tcp *tcp, u16 type)
{
	return npamp_answer_queue_disc(tcp, &(struct npamp_disc){ .type = type, .corr = our_corr });
}

static void release_pollers(struct npamp_tcp *tcp)
{
	struct sock *local = tcp->end->peer->sk;

	if (test_and_clear_bit(NPAMP_TCP_ASKING, &tcp->flags))
		local->sk_write_space(local);
}

/* The jiffies for which a caller would still wait. */
static long time_left(const struct npamp_subscriber *subscriber)
{
	long left = READ_ONCE(subscriber->deadline) - jiffies;

	return READ_ONCE(subscriber->state) == SUBSCRIBER_ASKING ? max(left, 0L) : 0;
}

static void check_deadline(struct timer_list *timer)
{
	struct npamp_subscriber *subscriber = container_of(timer, struct npamp_subscriber, timer);
	long left = time_left(subscriber);

	if (left)
		mod_timer(timer, jiffies + left);
	else
		release_pollers(subscriber->tcp);
}

static void settle(struct npamp_subscriber *subscriber, enum subscriber_state state)
{
	if (state == SUBSCRIBER_FAILED)
		forget_all(subscriber);
	WRITE_ONCE(subscriber->state, state);
	wake_up_all(&subscriber->waiters);
	release_pollers(subscriber->tcp);
}

/*
 * Take a result, an update or an error, for which npamp_disc_read() gave @code.  Returns 0,
 * the enum npamp_disc_error to answer it with, or -ENOENT if it matches nothing.
 */
int npamp_subscriber_input(struct npamp_tcp *tcp, const struct npamp_disc *disc, int code)
{
	struct npamp_subscriber *subscriber = tcp->subscriber;

	lockdep_assert_held(&tcp->end->assoc->lock);
	if (!subscriber || subscriber->state == SUBSCRIBER_FAILED ||
	    !npamp_span_equal(disc->corr, our_corr))
		return -ENOENT;
	if (disc->type == NPAMP_DISC_ERROR) {
		settle(subscriber, SUBSCRIBER_FAILED);
		return 0;
	}

	code = code ?: apply(subscriber, disc);
	if (code) {
		/* Part of a catalog would mislead.  If this frame is lost, the rest is dropped. */
		settle(subscriber, SUBSCRIBER_FAILED);
		send_request(tcp, NPAMP_DISC_UNSUBSCRIBE);
	} else if (disc->complete) {
		settle(subscriber, SUBSCRIBER_CURRENT);
	} else if (time_before(jiffies, subscriber->deadline)) {
		WRITE_ONCE(subscriber->deadline,
			   subscriber->asked + min(jiffies - subscriber->asked + SILENCE,
						   (unsigned long)LONGEST_WAIT));
	}
	return max(code, 0);
}

/* The connection is closing, so no answer will come, and the records hold no longer. */
void npamp_subscriber_stop(struct npamp_tcp *tcp)
{
	lockdep_assert_held(&tcp->end->assoc->lock);
	if (tcp->subscriber)
		settle(tcp->subscriber, SUBSCRIBER_FAILED);
}

static int subscribe(struct npamp_tcp *tcp)
{
	struct npamp_subscriber *subscriber = kzalloc(sizeof(*subscriber), GFP_KERNEL_ACCOUNT);

	if (!subscriber || send_request(tcp, NPAMP_DISC_SUBSCRIBE)) {
		kfree(subscriber);
		return -ENOMEM;
	}
	subscriber->tcp = tcp;
	init_waitqueue_head(&subscriber->waiters);
	timer_setup(&subscriber->timer, check_deadline, 0);
	subscriber->asked = jiffies;
	subscriber->deadline = subscriber->asked + SILENCE;
	tcp->subscriber = subscriber;
	return 0;
}

/*
 * Subscribe, unless that has been done, and wait for the snapshot.  All callers share one
 * deadline, so a peer costs one wait.  A snapshot that comes later still counts from then on.
 */
int npamp_subscriber_ask(struct npamp_tcp *tcp, bool may_wait)
{
	struct npamp_subscriber *subscriber;
	long left;
	int err;

	npamp_assoc_lock(tcp->end->assoc);
	err = tcp->subscriber || tcp->closing ? 0 : subscribe(tcp);
	subscriber = tcp->subscriber;
	if (subscriber && !may_wait && time_left(subscriber)) {
		sk_set_bit(SOCKWQ_ASYNC_NOSPACE, tcp->end->peer->sk);
		set_bit(NPAMP_TCP_ASKING, &tcp->flags);
		mod_timer(&subscriber->timer, subscriber->deadline);
		err = -EAGAIN;
	}
	npamp_assoc_commit(tcp->end->assoc);

	while (subscriber && may_wait && (left = time_left(subscriber))) {
		npamp_tcp_withdraw_offer(tcp);
		if (wait_event_killable_timeout(subscriber->waiters, !time_left(subscriber),
						left) < 0)
			return -EINTR;
	}
	return err;
}

/* Returns 0 if the peer has no catalog for that protocol, or else a number that tells its state. */
u64 npamp_subscriber_serial(struct npamp_tcp *tcp, u16 wire_id)
{
	struct npamp_subscriber *subscriber = tcp->subscriber;
	struct learned *record, *next;

	lockdep_assert_held(&tcp->end->assoc->lock);
	if (!subscriber || subscriber->state != SUBSCRIBER_CURRENT)
		return 0;
	if (subscriber->checked_serial != subscriber->serial ||
	    subscriber->checked_protocol != wire_id) {
		subscriber->checked_serial = subscriber->serial;
		subscriber->checked_protocol = wire_id;
		subscriber->has_catalog = false;
		for_each_learned(record, next, subscriber) {
			subscriber->has_catalog = record->protocol == wire_id && record->effect;
			if (subscriber->has_catalog)
				break;
		}
	}
	return subscriber->has_catalog ? subscriber->serial : 0;
}

/* Make the catalog that npamp_subscriber_serial() has just found.  It may be an ERR_PTR(). */
struct npamp_catalog *npamp_subscriber_catalog(struct npamp_tcp *tcp, u16 wire_id)
{
	struct npamp_subscriber *subscriber = tcp->subscriber;
	struct npamp_catalog *catalog;
	struct learned *record, *next;
	u32 size = 0, count = 0;
	u8 *packed;

	lockdep_assert_held(&tcp->end->assoc->lock);
	packed = kvmalloc(subscriber->packed + 1, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!packed)
		return ERR_PTR(-ENOMEM);
	for_each_learned(record, next, subscriber) {
		struct npamp_target *target = (struct npamp_target *)(packed + size);

		if (record->protocol != wire_id || !record->name_len)
			continue;
		target->kind = record->target_kind;
		target->effect = record->effect;
		target->name_len = record->name_len;
		memcpy(target->name, record->octets + record->id_len, record->name_len);
		size += npamp_target_size(target);
		count++;
	}
	catalog = npamp_catalog_read(KERNEL_SOCKPTR(packed), 0, size, count);
	kvfree(packed);
	return catalog;
}
