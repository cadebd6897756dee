// SPDX-License-Identifier: MIT
/* Which open request an LMOS answer belongs to, and which streams a request ends. */
#include "conn.h"
#include "lmos.h"

/*
 * A request is in conn->keys under each of its ids, and under its topic.  The topic of a
 * subscription is what it is to.  All other requests on one kind of target share a
 * topic, whose entries are then a queue for the answers that have no correlation id.
 * A Web Thing's subscriptions are also under their family: their thing and kind of target.
 */
enum { BY_CORRELATION, BY_MESSAGE, BY_TOPIC, BY_FAMILY, KEYS };

struct lmos_route {
	struct entry keys[KEYS];
	struct npamp_lmos request;
	char text[];
};

static struct lmos_route *route_of(const struct exchange *x)
{
	return x->state;
}

const struct npamp_lmos *lmos_request_of(const struct exchange *x)
{
	return &route_of(x)->request;
}

/*
 * The next request under @hash that may still be answered; pass *@entry as NULL first.
 * The others leave the index, so that no later search has to pass them.
 */
static struct exchange *next_request(struct npamp_conn *conn, __u64 hash, struct entry **entry)
{
	struct entry *next;

	while ((next = index_next(&conn->keys, hash, *entry))) {
		struct exchange *x = next->owner;

		if (next != &x->by_id && !tx_is_writable(x)) {
			index_remove(&conn->keys, next);
			continue;
		}
		*entry = next;
		if (next != &x->by_id)
			return x;
	}
	return NULL;
}

static __u64 id_hash(const struct npamp_conn *conn, struct npamp_span id)
{
	return index_hash(&conn->keys, 0, id);
}

static bool reaches_all(const struct npamp_lmos *lmos)
{
	return lmos_about(lmos)->reach == NPAMP_REACH_ANY;
}

static __u64 topic_hash(const struct npamp_conn *conn, const struct npamp_lmos *lmos, bool all)
{
	__u64 hash = index_hash(&conn->keys, lmos_about(lmos)->kind, lmos->thing);

	return all ? hash : index_hash(&conn->keys, hash, lmos->name);
}

static __u64 family_hash(const struct npamp_conn *conn, const struct npamp_lmos *lmos)
{
	return ~topic_hash(conn, lmos, true);
}

static bool subscribes_to(const struct npamp_lmos *request, const struct npamp_lmos *lmos)
{
	return request->pattern == NPAMP_LMOS_SUBSCRIBE &&
	       lmos_about(request)->kind == lmos_about(lmos)->kind &&
	       span_equal(request->thing, lmos->thing);
}

/* The oldest open subscription to what @lmos names, or with @all to everything of its kind. */
static struct exchange *find_subscription(struct npamp_conn *conn, const struct npamp_lmos *lmos,
					  bool all)
{
	__u64 hash = topic_hash(conn, lmos, all);
	struct entry *entry = NULL;
	struct exchange *x;

	while ((x = next_request(conn, hash, &entry))) {
		const struct npamp_lmos *request = lmos_request_of(x);

		if (subscribes_to(request, lmos) && reaches_all(request) == all &&
		    (all || span_equal(request->name, lmos->name)))
			break;
	}
	return x;
}

static struct exchange *find_by_topic(struct npamp_conn *conn, const struct npamp_lmos *answer)
{
	const struct npamp_operation *about = lmos_about(answer);

	if (!about->kind || about->kind == NPAMP_TARGET_ACTION ||
	    (answer->web_thing && about->pattern != NPAMP_PATTERN_SUBSCRIBE))
		return NULL;
	if (reaches_all(answer))
		return find_subscription(conn, answer, true);
	return find_subscription(conn, answer, false) ?: find_subscription(conn, answer, true);
}

/* Of requests that share an id, one that takes a single reply goes first. */
static struct exchange *find_by_id(struct npamp_conn *conn, struct npamp_span id)
{
	struct exchange *x, *stream = NULL;
	__u64 hash = id_hash(conn, id);
	struct entry *entry = NULL;

	while (id.len && (x = next_request(conn, hash, &entry))) {
		const struct npamp_lmos *request = lmos_request_of(x);

		if (!span_equal(request->correlation_id, id) &&
		    !span_equal(request->message_id, id))
			continue;
		if (!lmos_asks_statuses(request) && request->pattern != NPAMP_LMOS_SUBSCRIBE)
			return x;
		stream = stream ?: x;
	}
	return stream;
}

static bool agree(struct npamp_span a, struct npamp_span b)
{
	return !a.len || !b.len || span_equal(a, b);
}

static bool could_answer(const struct npamp_lmos *answer, const struct npamp_lmos *request)
{
	if (answer->web_thing != request->web_thing || !agree(answer->thing, request->thing) ||
	    !agree(answer->name, request->name))
		return false;
	if (answer->web_thing)
		return lmos_about(answer) == lmos_about(request);
	/* One property's reading does not answer a request for several. */
	return request->pattern != NPAMP_LMOS_UNSUBSCRIBE &&
	       (!answer->name.len || !reaches_all(request));
}

/* The oldest request that an answer with no correlation id fits. */
static struct exchange *find_oldest(struct npamp_conn *conn, const struct npamp_lmos *answer)
{
	unsigned int kind = lmos_about(answer)->kind;
	struct entry *entry = NULL;
	struct exchange *x;

	if (answer->web_thing ? !lmos_is(answer, "response") : !kind || kind == NPAMP_TARGET_EVENT)
		return NULL;
	while ((x = next_request(conn, kind, &entry)) && !could_answer(answer, lmos_request_of(x)))
		;
	return x;
}

/* An LMOS error does not say what has failed, so it fits only where one request is open. */
static struct exchange *find_only(struct npamp_conn *conn, const struct npamp_lmos *error)
{
	struct exchange *x, *only = NULL;

	for (unsigned int kind = 0; kind <= NPAMP_TARGET_EVENT; kind++) {
		struct entry *entry = NULL;

		while ((x = next_request(conn, kind, &entry))) {
			if (only)
				return NULL;
			only = x;
		}
	}
	return only && could_answer(error, lmos_request_of(only)) ? only : NULL;
}

struct exchange *lmos_route(struct npamp_conn *conn, const struct npamp_lmos *answer,
			    bool *correlates)
{
	struct exchange *x;

	if (lmos_is_request(answer))
		return NULL;
	if (answer->correlation_id.len) {
		x = find_by_id(conn, answer->correlation_id);
		*correlates |= !!x;
		return x ?: find_by_topic(conn, answer);
	}
	if (lmos_is(answer, "error"))
		return find_only(conn, answer);
	/* Where answers have ids, a reading without one is an observed property's update. */
	if (*correlates)
		return find_by_topic(conn, answer) ?: find_oldest(conn, answer);
	return find_oldest(conn, answer) ?: find_by_topic(conn, answer);
}

/* Ends a stream that the requester has closed with a message of its own. */
static void end_stream(struct npamp_conn *conn, struct exchange *x)
{
	static const struct npamp_refusal closed = {
		.reason = NPAMP_R_CANCELLED, .flags = NPAMP_F_CANCEL_ACK
	};
	struct outgoing end = { .msg.kind = NPAMP_END };

	replay_forget(conn, x);
	if (send_message(conn, x, &end, NULL) < 0)
		exchange_abort(conn, x, NPAMP_E_NOT_DELIVERED, span_of(NULL, 0));
	exchange_step_tx(x, TX_DISOWN);
	exchange_notify(conn, x, NPAMP_CANCEL, closed);
}

void lmos_end_cancelled_action(struct npamp_conn *conn, const struct npamp_lmos *cancel)
{
	struct exchange *x = find_by_id(conn, cancel->correlation_id);

	if (x && lmos_asks_statuses(lmos_request_of(x)))
		end_stream(conn, x);
}

/*
 * An unsubscribe ends the subscriptions that it names.  A Web Thing also lets a new
 * subscription replace the old, and an operation on all reaches each single one.
 */
static __noinline void end_subscriptions(struct npamp_conn *conn, const struct npamp_lmos *request)
{
	struct entry *entry = NULL;
	struct exchange *x;

	while ((x = find_subscription(conn, request, reaches_all(request))))
		end_stream(conn, x);
	if (!request->web_thing || !reaches_all(request))
		return;
	while ((x = next_request(conn, family_hash(conn, request), &entry)))
		if (subscribes_to(lmos_request_of(x), request))
			end_stream(conn, x);
}

size_t lmos_route_size(const struct npamp_lmos *request)
{
	return sizeof(struct lmos_route) + lmos_text_len(request);
}

__flatten void lmos_route_add(struct npamp_conn *conn, struct exchange *x,
			      const struct npamp_lmos *request)
{
	bool subscribes = request->pattern == NPAMP_LMOS_SUBSCRIBE;
	struct lmos_route *route = route_of(x);

	for (int key = 0; key < KEYS; key++)
		route->keys[key].owner = NULL;
	lmos_copy(&route->request, request, route->text);
	if (request->pattern == NPAMP_LMOS_UNSUBSCRIBE || (subscribes && request->web_thing))
		end_subscriptions(conn, &route->request);

	if (request->correlation_id.len)
		index_add(&conn->keys, &route->keys[BY_CORRELATION],
			  id_hash(conn, request->correlation_id), x);
	if (request->message_id.len)
		index_add(&conn->keys, &route->keys[BY_MESSAGE], id_hash(conn, request->message_id),
			  x);
	index_add(&conn->keys, &route->keys[BY_TOPIC], subscribes ?
		  topic_hash(conn, request, reaches_all(request)) : lmos_about(request)->kind, x);
	if (subscribes && request->web_thing)
		index_add(&conn->keys, &route->keys[BY_FAMILY], family_hash(conn, request), x);
}

void lmos_route_remove(struct npamp_conn *conn, struct exchange *x)
{
	for (int key = 0; key < KEYS; key++)
		index_remove(&conn->keys, &route_of(x)->keys[key]);
}
