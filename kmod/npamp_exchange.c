// SPDX-License-Identifier: GPL-2.0

#include <linux/slab.h>

#include "npamp_assoc.h"
#include "npamp_audit.h"
#include "npamp_exchange.h"
#include "npamp_trace.h"
#include "proto/npamp_limits.h"

/* An exchange is allocated in one of these sizes if it fits, and is then kept for the next. */
#define SMALL_SPARE	192
#define LARGE_SPARE	256
#define MAX_SPARES	256
#define SPARE_LIFETIME	(100 * NSEC_PER_MSEC)
#define QUARANTINE	(30ULL * NSEC_PER_SEC)

/* What is left of an exchange that is kept.  The rest of it is poisoned. */
struct npamp_spare {
	struct npamp_spare *next;
};

static inline u64 hash_id(const struct npamp_end *requester, struct npamp_span id)
{
	if (id.len == sizeof(u64) && npamp_end_is_local(requester))
		return npamp_table_scramble(get_unaligned_le64(id.data));
	return npamp_table_hash(id.data, id.len);
}

static inline struct npamp_exchange *find_hashed(const struct npamp_end *requester,
						 struct npamp_span id, u64 hash)
{
	struct npamp_link *link;

	for (link = npamp_table_find(&requester->ids, hash); link; link = link->next) {
		struct npamp_exchange *ex = container_of(link, struct npamp_exchange, by_id);

		if (link->key == hash && npamp_span_equal(npamp_exchange_id(ex), id))
			return ex;
	}
	return NULL;
}

/* The exchange that holds @id among the requests of one end.  It may be over. */
struct npamp_exchange *npamp_exchange_find(const struct npamp_end *requester, struct npamp_span id)
{
	npamp_assoc_assert_locked(requester->assoc);
	if (!requester->ids.count)
		return NULL;
	return find_hashed(requester, id, hash_id(requester, id));
}

/* The part of the local @end in the exchange that its record names. */
struct npamp_party *npamp_exchange_find_party(const struct npamp_end *end,
					      const struct npamp_msg *msg)
{
	struct npamp_exchange *ex;
	struct npamp_party *party;
	struct npamp_link *link;

	npamp_assoc_assert_locked(end->assoc);
	if (!msg->handle && msg->id_len && (msg->kind == NPAMP_RESUME || !msg->cookie)) {
		ex = npamp_exchange_find(end, npamp_msg_id(msg));
		return ex ? &ex->party[NPAMP_REQUESTER] : NULL;
	}

	link = msg->handle ? npamp_table_find(&end->handles, msg->handle) :
			     npamp_table_find(&end->cookies, msg->cookie);
	if (!link)
		return NULL;
	party = container_of(link, struct npamp_party, name);
	/* A handle can be guessed, but nobody answers what they have not read. */
	return !msg->handle || npamp_party_has_read(party) || npamp_end_is_plain(end) ?
	       party : NULL;
}

/* The state of the requester's stream does not tell, once the exchange is over. */
static bool is_duplex(const struct npamp_exchange *ex)
{
	return ex->carriage.session || ex->party[NPAMP_REQUESTER].stream.content;
}

/*
 * Both ends may use one id at once, unless either exchange is full-duplex: on
 * the wire their frames could not be told apart.  Find the open exchange that
 * would clash in this way with a request of @requester's.
 */
struct npamp_exchange *npamp_exchange_opposite(struct npamp_end *requester, struct npamp_span id,
					       bool duplex)
{
	struct npamp_exchange *other = npamp_exchange_find(requester->peer, id);

	if (!other || npamp_exchange_is_remembered(other))
		return NULL;
	return duplex || is_duplex(other) ? other : NULL;
}

/* A peer that reuses the id of an exchange that our error ended has read that error. */
static bool clashes(struct npamp_end *requester, struct npamp_span id, bool duplex)
{
	struct npamp_exchange *other = npamp_exchange_opposite(requester, id, duplex);

	if (!other || other->timer_use != NPAMP_TIMER_QUARANTINE)
		return other;
	npamp_exchange_stop_lingering(requester->assoc, other);
	return npamp_exchange_opposite(requester, id, duplex);
}

static inline struct npamp_table *name_table(struct npamp_end *end, const struct npamp_party *party)
{
	return party->role == NPAMP_REQUESTER ? &end->cookies : &end->handles;
}

/* A remote party goes by the id alone. */
static __always_inline void name_party(struct npamp_end *end, struct npamp_party *party, u64 name)
{
	if (!npamp_end_is_local(end))
		return;
	party->name.key = name;
	party->named = name != 0;
	if (party->named)
		npamp_table_add(name_table(end, party), &party->name);
}

static __always_inline void unname_party(struct npamp_end *end, struct npamp_party *party)
{
	if (party->named)
		npamp_table_del(name_table(end, party), &party->name);
	party->named = false;
}

static struct timerqueue_head *timer_queue(struct npamp_assoc *assoc, struct npamp_exchange *ex)
{
	return npamp_exchange_is_remembered(ex) ? &assoc->remembered : &assoc->deadlines;
}

void npamp_exchange_clear_timer(struct npamp_assoc *assoc, struct npamp_exchange *ex)
{
	npamp_assoc_assert_locked(assoc);
	if (ex->timer_use)
		timerqueue_del(timer_queue(assoc, ex), &ex->timer);
	assoc->remembered_count -= npamp_exchange_is_remembered(ex);
	ex->timer_use = NPAMP_TIMER_IDLE;
}

static noinline void set_timer(struct npamp_assoc *assoc, struct npamp_exchange *ex,
			       enum npamp_timer use, u64 ns)
{
	npamp_exchange_clear_timer(assoc, ex);
	timerqueue_init(&ex->timer);
	ex->timer.expires = ktime_add_safe(ktime_get(), min_t(u64, ns, KTIME_MAX));
	ex->timer_use = use;
	timerqueue_add(timer_queue(assoc, ex), &ex->timer);
	assoc->remembered_count += npamp_exchange_is_remembered(ex);
	npamp_assoc_wake_at(assoc, ex->timer.expires);
}

/*
 * The remote responder's last frame may be on its way or may never come, as after
 * an error of ours.  Only an id that was chosen is used again, and so need wait.
 */
void npamp_exchange_quarantine(struct npamp_assoc *assoc, struct npamp_exchange *ex)
{
	if (!ex->chosen_id)
		return;
	set_timer(assoc, ex, NPAMP_TIMER_QUARANTINE, QUARANTINE);
	ex->party[NPAMP_RESPONDER].lingering = true;
}

/* What opening and reopening share.  The checks have passed. */
static void activate(struct npamp_end *from, struct npamp_exchange *ex, u64 timeout_ns)
{
	if (!ex->counted)
		from->open++;
	ex->counted = true;
	if (!ex->running)
		ex->opened = npamp_assoc_now(from->assoc);
	ex->running = true;
	if (timeout_ns)
		set_timer(from->assoc, ex, NPAMP_TIMER_DEADLINE, timeout_ns);
}

static bool is_full(const struct npamp_end *requester)
{
	return requester->open >= READ_ONCE(npamp_limits.max_exchanges);
}

/* The first bit is the end's, so the other end's kernel never makes the same id. */
static u64 make_id(struct npamp_end *from, u8 *id)
{
	struct npamp_span span = { id, NPAMP_MADE_ID_LEN };
	u64 side = npamp_end_side(from), hash;

	do {
		put_unaligned_be64(side << 63 | (from->assoc->next_id++ & S64_MAX), id);
		hash = hash_id(from, span);
	} while (find_hashed(from, span, hash) ||
		 (from->peer->ids.count && npamp_exchange_find(from->peer, span)));
	return hash;
}

static size_t size_of(size_t text_len)
{
	size_t size = offsetof(struct npamp_exchange, text) + text_len;

	return size <= SMALL_SPARE ? SMALL_SPARE : max_t(size_t, size, LARGE_SPARE);
}

static void *take_spare(struct npamp_end *end, size_t size)
{
	struct npamp_spare **list = &end->spares[size == LARGE_SPARE], *spare = *list;

	if (!spare || size > LARGE_SPARE)
		return NULL;
	*list = spare->next;
	end->spare_count--;
	npamp_unpoison(spare, size);
	return spare;
}

static struct npamp_exchange *allocate(struct npamp_end *from, struct npamp_span id,
				       struct npamp_span method, struct npamp_span target)
{
	size_t size = size_of(id.len + method.len + target.len);
	struct npamp_exchange *ex;

	ex = take_spare(from, size) ?: kmalloc(size, NPAMP_GFP_UNTHROTTLED) ?:
	     kmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!ex)
		return NULL;
	*ex = (struct npamp_exchange){
		.party[NPAMP_REQUESTER].node.party = &ex->party[NPAMP_REQUESTER],
		.party[NPAMP_RESPONDER].node.party = &ex->party[NPAMP_RESPONDER],
		.party[NPAMP_RESPONDER].role = NPAMP_RESPONDER,
		.id_len = id.len,
		.method_len = method.len,
		.target_len = target.len,
	};
	npamp_copy_short(ex->text, id);
	npamp_copy_short(ex->text + id.len, method);
	npamp_copy_short(ex->text + id.len + method.len, target);
	return ex;
}

static void release(struct npamp_assoc *assoc, struct npamp_exchange *ex)
{
	size_t size = size_of(ex->id_len + ex->method_len + ex->target_len);
	struct npamp_spare *spare = (struct npamp_spare *)ex;
	struct npamp_end *end = &assoc->end[ex->side];

	if (end->spare_count >= MAX_SPARES || size > LARGE_SPARE) {
		kfree(ex);
		return;
	}
	spare->next = end->spares[size == LARGE_SPARE];
	end->spares[size == LARGE_SPARE] = spare;
	end->spare_count++;
	npamp_poison((u64 *)spare + 1, size - sizeof(u64));
	if (!assoc->has_spares)
		npamp_assoc_wake_at(assoc, ktime_get() + SPARE_LIFETIME);
	assoc->has_spares = true;
}

void npamp_exchange_free_spares(struct npamp_assoc *assoc)
{
	for (struct npamp_end *end = assoc->end; end < assoc->end + ARRAY_SIZE(assoc->end); end++)
		while (end->spare_count)
			kfree(take_spare(end, SMALL_SPARE) ?: take_spare(end, LARGE_SPARE));
	assoc->has_spares = false;
}

/* Returns 0, a reason or -ENOMEM.  Nothing fails after this, so call it last. */
int npamp_exchange_open(struct npamp_end *from, struct npamp_carriage carriage,
			const struct npamp_msg *msg, struct npamp_exchange **opened)
{
	bool session = carriage.session;
	struct npamp_span id = npamp_msg_id(msg), method = {}, target = {};
	struct npamp_assoc *assoc = from->assoc;
	struct npamp_exchange *ex, *old = NULL;
	u8 made_id[NPAMP_MADE_ID_LEN];
	u64 hash;

	npamp_assoc_assert_locked(assoc);
	if (id.len) {
		hash = hash_id(from, id);
		old = find_hashed(from, id, hash);
		if ((old && !npamp_exchange_is_remembered(old)) || clashes(from, id, session))
			return NPAMP_R_DUPLICATE_ID;
	} else {
		hash = make_id(from, made_id);
		id = (struct npamp_span){ made_id, sizeof(made_id) };
	}
	if (msg->cookie && npamp_table_find(&from->cookies, msg->cookie))
		return NPAMP_R_DUPLICATE_COOKIE;
	if (is_full(from))
		return NPAMP_R_TOO_MANY;

	/* A resume is judged as its opener was. */
	if (npamp_carriage_is_stream(carriage)) {
		method = npamp_msg_method(msg);
		if (msg->flags & NPAMP_F_TARGETED)
			target = npamp_msg_target(msg);
	}
	ex = allocate(from, id, method, target);
	if (!ex)
		return -ENOMEM;
	if (old)
		npamp_exchange_forget(assoc, old);

	ex->protocol = msg->protocol;
	ex->carriage = carriage;
	ex->effect = msg->effect;
	ex->claim = msg->claim;
	ex->chosen_id = !!msg->id_len;
	ex->side = npamp_end_side(from);
	ex->party[NPAMP_REQUESTER].stream.state = session ? NPAMP_STREAM_OPEN : NPAMP_STREAM_IDLE;
	ex->party[NPAMP_RESPONDER].stream.state = session ? NPAMP_STREAM_OPEN :
							    NPAMP_STREAM_UNANSWERED;
	ex->by_id.key = hash;
	ex->listed = true;
	npamp_table_add(&from->ids, &ex->by_id);
	name_party(from, &ex->party[NPAMP_REQUESTER], msg->cookie);
	name_party(from->peer, &ex->party[NPAMP_RESPONDER], ++from->peer->last_handle);
	activate(from, ex, msg->timeout_ns);
	npamp_count(assoc->nn, NPAMP_A_STATS_EXCHANGES, 1);
	trace_npamp_open(assoc, ex);
	*opened = ex;
	return 0;
}

/* Make @ex, open or remembered, ready for its requester's resume.  Call it last. */
int npamp_exchange_reopen(struct npamp_end *from, struct npamp_exchange *ex,
			  const struct npamp_msg *msg)
{
	struct npamp_party *requester = &ex->party[NPAMP_REQUESTER];
	struct npamp_party *responder = &ex->party[NPAMP_RESPONDER];
	struct npamp_assoc *assoc = from->assoc;

	npamp_assoc_assert_locked(assoc);
	if (npamp_exchange_is_remembered(ex) && clashes(from, npamp_exchange_id(ex), is_duplex(ex)))
		return NPAMP_R_DUPLICATE_ID;
	if (!ex->counted && is_full(from))
		return NPAMP_R_TOO_MANY;

	if (!requester->named || (msg->cookie && msg->cookie != requester->name.key)) {
		if (msg->cookie && npamp_table_find(&from->cookies, msg->cookie))
			return NPAMP_R_DUPLICATE_COOKIE;
		unname_party(from, requester);
		name_party(from, requester, msg->cookie);
	}
	if (!responder->named)
		name_party(from->peer, responder, responder->name.key);
	if (npamp_exchange_is_remembered(ex))
		npamp_exchange_clear_timer(assoc, ex);
	activate(from, ex, msg->timeout_ns);
	return 0;
}

/* A late frame of the old exchange must not be taken for one of a new one. */
static bool id_is_busy(struct npamp_assoc *assoc, struct npamp_exchange *ex)
{
	struct npamp_party *responder = &ex->party[NPAMP_RESPONDER];

	return responder->lingering ||
	       (responder->later_notices && !npamp_end_is_local(npamp_party_end(assoc, responder)));
}

static void release_id(struct npamp_assoc *assoc, struct npamp_exchange *ex)
{
	struct npamp_party *responder = &ex->party[NPAMP_RESPONDER];

	if (responder->stream.resumable) {
		if (!npamp_exchange_is_remembered(ex))
			set_timer(assoc, ex, NPAMP_TIMER_REMEMBER,
				  (u64)READ_ONCE(npamp_limits.resume_seconds) * NSEC_PER_SEC);
		return;
	}

	if (ex->timer_use == NPAMP_TIMER_QUARANTINE && responder->lingering) {
		/* No retry can follow a shutdown(), and the close would wait for the id. */
		if (!(assoc->end[ex->side].shutdown & SEND_SHUTDOWN))
			return;
		responder->lingering = false;
	}
	if (ex->timer_use)
		npamp_exchange_clear_timer(assoc, ex);
	if (!id_is_busy(assoc, ex)) {
		npamp_table_del(&assoc->end[ex->side].ids, &ex->by_id);
		ex->listed = false;
	}
}

static enum npamp_outcome outcome_of(const struct npamp_exchange *ex)
{
	if (ex->party[NPAMP_RESPONDER].stream.cancelled)
		return NPAMP_OUTCOME_CANCELLED;
	return ex->reason ? NPAMP_OUTCOME_FAILED : ex->outcome;
}

/* @ex has just had its outcome.  A service's counts are of the calls that it answers. */
static void count_outcome(struct npamp_assoc *assoc, struct npamp_exchange *ex)
{
	ex->running = false;
	if (assoc->offer && !ex->side)
		npamp_offer_count(assoc->offer, outcome_of(ex),
				  npamp_assoc_now(assoc) - ex->opened);
	if (unlikely(ex->audited))
		npamp_audit_finish(assoc, ex, outcome_of(ex));
}

/* Give up whatever @ex no longer needs.  It may be freed. */
void npamp_exchange_settle(struct npamp_assoc *assoc, struct npamp_exchange *ex)
{
	struct npamp_party *requester = &ex->party[NPAMP_REQUESTER];
	struct npamp_party *responder = &ex->party[NPAMP_RESPONDER];

	npamp_assoc_assert_locked(assoc);
	/* A requester must not put off the count by keeping its own stream open. */
	if (ex->running && !npamp_stream_is_live(&responder->stream))
		count_outcome(assoc, ex);
	if (!npamp_exchange_is_over(ex))
		return;
	if (ex->listed)
		release_id(assoc, ex);
	if (!requester->queued)
		unname_party(&assoc->end[ex->side], requester);
	if (!responder->queued)
		unname_party(&assoc->end[!ex->side], responder);
	if (requester->queued || responder->queued || responder->lingering)
		return;

	if (ex->counted)
		assoc->end[ex->side].open--;
	ex->counted = false;
	if (!ex->listed) {
		npamp_count(assoc->nn, NPAMP_A_STATS_EXCHANGES, -1);
		trace_npamp_close(assoc, ex);
		release(assoc, ex);
	}
}

/* No more frames of the remote responder are awaited.  @ex may be freed. */
noinline void npamp_exchange_stop_lingering(struct npamp_assoc *assoc, struct npamp_exchange *ex)
{
	ex->party[NPAMP_RESPONDER].lingering = false;
	npamp_exchange_settle(assoc, ex);
}

/* @ex can no longer be resumed.  It may be freed. */
noinline void npamp_exchange_forget(struct npamp_assoc *assoc, struct npamp_exchange *ex)
{
	ex->party[NPAMP_RESPONDER].stream.resumable = false;
	npamp_exchange_settle(assoc, ex);
}
