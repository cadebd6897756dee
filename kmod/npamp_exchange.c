// SPDX-License-Identifier: GPL-2.0

#include <linux/slab.h>

#include "npamp_assoc.h"
#include "npamp_audit.h"
#include "npamp_exchange.h"
#include "npamp_trace.h"
#include "proto/npamp_limits.h"

#define MAX_SPARES	256
#define SPARE_LIFETIME	(100 * NSEC_PER_MSEC)
#define QUARANTINE	(30ULL * NSEC_PER_SEC)

static const u16 spare_sizes[] = { [NPAMP_SIZE_SMALL] = 192, [NPAMP_SIZE_LARGE] = 256 };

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

static __always_inline struct npamp_exchange *find_hashed(const struct npamp_end *requester,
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

/* The part of the local @end in the exchange that it knows by @handle. */
struct npamp_party *npamp_exchange_find_responder(const struct npamp_end *end, u64 handle)
{
	struct npamp_link *link = npamp_table_find(&end->handles, handle);
	struct npamp_party *party = container_of(link, struct npamp_party, name);

	npamp_assoc_assert_locked(end->assoc);
	/* A handle can be guessed, but nobody answers what they have not read. */
	return link && (npamp_party_has_read(party) || npamp_end_is_plain(end)) ? party : NULL;
}

/* The part of the local @end in the exchange that its record names. */
struct npamp_party *npamp_exchange_find_party(const struct npamp_end *end,
					      const struct npamp_msg *msg)
{
	struct npamp_exchange *ex;
	struct npamp_link *link;

	npamp_assoc_assert_locked(end->assoc);
	if (msg->handle)
		return npamp_exchange_find_responder(end, msg->handle);
	if (msg->id_len && (msg->kind == NPAMP_RESUME || !msg->cookie)) {
		ex = npamp_exchange_find(end, npamp_msg_id(msg));
		return ex ? &ex->party[NPAMP_REQUESTER] : NULL;
	}
	link = npamp_table_find(&end->cookies, msg->cookie);
	return link ? container_of(link, struct npamp_party, name) : NULL;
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

static inline struct npamp_table *name_table(struct npamp_end *end, enum npamp_role role)
{
	return role == NPAMP_REQUESTER ? &end->cookies : &end->handles;
}

/* A remote party goes by the id alone. */
static __always_inline void name_party(struct npamp_end *end, struct npamp_exchange *ex,
				       enum npamp_role role, u64 name)
{
	struct npamp_party *party = &ex->party[role];

	party->name.key = name;
	if (!name || !npamp_end_is_local(end))
		return;
	party->named = true;
	npamp_table_add(name_table(end, role), &party->name);
}

static __always_inline void unname_party(struct npamp_end *end, struct npamp_exchange *ex,
					 enum npamp_role role)
{
	struct npamp_party *party = &ex->party[role];

	if (!party->named)
		return;
	party->named = false;
	npamp_table_del(name_table(end, role), &party->name);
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

static void set_deadline(struct npamp_assoc *assoc, struct npamp_exchange *ex, u64 timeout_ns)
{
	if (timeout_ns)
		set_timer(assoc, ex, NPAMP_TIMER_DEADLINE, timeout_ns);
}

static bool is_full(const struct npamp_end *requester)
{
	return requester->open >= READ_ONCE(npamp_limits.max_exchanges);
}

static __always_inline u64 make_id(struct npamp_end *from, u8 *id)
{
	struct npamp_span span = { id, NPAMP_MADE_ID_LEN };
	u64 hash;

	do {
		put_unaligned_be64(from->next_id++, id);
		hash = hash_id(from, span);
	} while (unlikely(from->assoc->has_chosen_ids) &&
		 (find_hashed(from, span, hash) || npamp_exchange_find(from->peer, span)));
	return hash;
}

static void *take_spare(struct npamp_end *end, enum npamp_size size)
{
	struct npamp_spare *spare = end->spares[size];

	if (!spare)
		return NULL;
	end->spares[size] = spare->next;
	end->spare_count--;
	npamp_unpoison(spare, spare_sizes[size]);
	return spare;
}

static noinline void *allocate_new(size_t len)
{
	return kmalloc(len, NPAMP_GFP_UNTHROTTLED) ?:
	       kmalloc(len, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
}

/* An exchange with its text, and with the bits of one that has just been opened. */
static __always_inline struct npamp_exchange *allocate(struct npamp_end *from, struct npamp_span id,
						       struct npamp_span method,
						       struct npamp_span target)
{
	size_t len = offsetof(struct npamp_exchange, text) + id.len + method.len + target.len;
	enum npamp_size size = len <= spare_sizes[NPAMP_SIZE_SMALL] ? NPAMP_SIZE_SMALL :
			       len <= spare_sizes[NPAMP_SIZE_LARGE] ? NPAMP_SIZE_LARGE :
			       NPAMP_SIZE_OTHER;
	struct npamp_exchange *ex;

	ex = size == NPAMP_SIZE_OTHER ? allocate_new(len) :
	     take_spare(from, size) ?: allocate_new(spare_sizes[size]);
	if (!ex)
		return NULL;
	ex->bits = (struct npamp_exchange_bits){
		.id_len = id.len,
		.method_len = method.len,
		.target_len = target.len,
		.running = true,
		.listed = true,
		.counted = true,
		.size = size,
	};
	npamp_copy_short(ex->text, id);
	npamp_copy_short(ex->text + id.len, method);
	if (target.len)
		npamp_copy_short(ex->text + id.len + method.len, target);
	return ex;
}

static void release(struct npamp_assoc *assoc, struct npamp_end *end, struct npamp_exchange *ex)
{
	struct npamp_spare *spare = (struct npamp_spare *)ex;
	enum npamp_size size = ex->size;

	if (end->spare_count >= MAX_SPARES || size == NPAMP_SIZE_OTHER) {
		kfree(ex);
		return;
	}
	spare->next = end->spares[size];
	end->spares[size] = spare;
	end->spare_count++;
	npamp_poison((u64 *)spare + 1, spare_sizes[size] - sizeof(u64));
	if (likely(assoc->has_spares))
		return;
	npamp_assoc_wake_at(assoc, ktime_get() + SPARE_LIFETIME);
	assoc->has_spares = true;
}

void npamp_exchange_free_spares(struct npamp_assoc *assoc)
{
	for (struct npamp_end *end = assoc->end; end < assoc->end + ARRAY_SIZE(assoc->end); end++)
		while (end->spare_count)
			kfree(take_spare(end, NPAMP_SIZE_SMALL) ?:
			      take_spare(end, NPAMP_SIZE_LARGE));
	assoc->has_spares = false;
}

/* Its node is set when it is queued, and its name by name_party(). */
static __always_inline void init_party(struct npamp_party *party, enum npamp_role role, u8 state)
{
	party->stream = (struct npamp_stream){ .state = state };
	party->queued = 0;
	party->role = role;
	party->notice = 0;
	party->reader = NPAMP_READER_WAITING;
	party->later_notices = 0;
	party->named = false;
	party->lingering = false;
}

static __always_inline void describe_opener(struct npamp_exchange *ex, unsigned int side,
					    struct npamp_carriage carriage,
					    const struct npamp_msg *msg)
{
	bool claim = msg->claim, chosen_id = msg->id_len;
	u8 effect = msg->effect;

	ex->effect = effect;
	ex->claim = claim;
	ex->side = side;
	ex->chosen_id = chosen_id;
	ex->protocol = msg->protocol;
	ex->carriage = carriage;
	init_party(&ex->party[NPAMP_REQUESTER], NPAMP_REQUESTER, NPAMP_STREAM_IDLE);
	init_party(&ex->party[NPAMP_RESPONDER], NPAMP_RESPONDER, NPAMP_STREAM_UNANSWERED);
	if (unlikely(carriage.session)) {
		ex->party[NPAMP_REQUESTER].stream.state = NPAMP_STREAM_OPEN;
		ex->party[NPAMP_RESPONDER].stream.state = NPAMP_STREAM_OPEN;
	}
}

/* Returns 0, a reason or -ENOMEM.  Nothing fails after this, so call it last. */
int npamp_exchange_open(struct npamp_end *from, struct npamp_carriage carriage,
			const struct npamp_msg *msg, struct npamp_exchange **opened)
{
	struct npamp_span id = npamp_msg_id(msg), method = {}, target = {};
	struct npamp_assoc *assoc = from->assoc;
	struct npamp_exchange *ex, *old = NULL;
	u8 made_id[NPAMP_MADE_ID_LEN];
	u64 hash;

	npamp_assoc_assert_locked(assoc);
	if (id.len) {
		assoc->has_chosen_ids = true;
		hash = hash_id(from, id);
		old = find_hashed(from, id, hash);
		if ((old && !npamp_exchange_is_remembered(old)) ||
		    clashes(from, id, carriage.session))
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

	ex->by_id.key = hash;
	npamp_table_add(&from->ids, &ex->by_id);
	describe_opener(ex, npamp_end_side(from), carriage, msg);
	ex->opened = npamp_assoc_now(assoc);
	name_party(from, ex, NPAMP_REQUESTER, msg->cookie);
	name_party(from->peer, ex, NPAMP_RESPONDER, ++from->peer->last_handle);
	from->open++;
	set_deadline(assoc, ex, msg->timeout_ns);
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
		unname_party(from, ex, NPAMP_REQUESTER);
		name_party(from, ex, NPAMP_REQUESTER, msg->cookie);
	}
	if (!responder->named)
		name_party(from->peer, ex, NPAMP_RESPONDER, responder->name.key);
	if (npamp_exchange_is_remembered(ex))
		npamp_exchange_clear_timer(assoc, ex);
	from->open += !ex->counted;
	ex->counted = true;
	if (!ex->running)
		ex->opened = npamp_assoc_now(assoc);
	ex->running = true;
	set_deadline(assoc, ex, msg->timeout_ns);
	return 0;
}

/* A late frame of the old exchange must not be taken for one of a new one. */
static bool id_is_busy(struct npamp_assoc *assoc, struct npamp_exchange *ex)
{
	struct npamp_party *responder = &ex->party[NPAMP_RESPONDER];

	return responder->lingering ||
	       (responder->later_notices && !npamp_end_is_local(npamp_party_end(assoc, responder)));
}

static void release_id(struct npamp_assoc *assoc, struct npamp_end *opener,
		       struct npamp_exchange *ex)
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
		if (!(opener->shutdown & SEND_SHUTDOWN))
			return;
		responder->lingering = false;
	}
	if (ex->timer_use)
		npamp_exchange_clear_timer(assoc, ex);
	if (!id_is_busy(assoc, ex)) {
		npamp_table_del(&opener->ids, &ex->by_id);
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
	struct npamp_end *opener;

	npamp_assoc_assert_locked(assoc);
	/* A requester must not put off the count by keeping its own stream open. */
	if (ex->running && !npamp_stream_is_live(&responder->stream))
		count_outcome(assoc, ex);
	if (!npamp_exchange_is_over(ex))
		return;
	opener = ex->side ? &assoc->end[1] : &assoc->end[0];
	if (ex->listed)
		release_id(assoc, opener, ex);
	if (!requester->queued)
		unname_party(opener, ex, NPAMP_REQUESTER);
	if (!responder->queued)
		unname_party(opener->peer, ex, NPAMP_RESPONDER);
	if (requester->queued || responder->queued || responder->lingering)
		return;

	opener->open -= ex->counted;
	ex->counted = false;
	if (!ex->listed) {
		npamp_count(assoc->nn, NPAMP_A_STATS_EXCHANGES, -1);
		trace_npamp_close(assoc, ex);
		release(assoc, opener, ex);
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
