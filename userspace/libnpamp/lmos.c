// SPDX-License-Identifier: MIT
/* LMOS messages on exchanges: the mapping, sections 5 and 6. */
#include <stdio.h>

#include "conn.h"
#include "lmos.h"

/* Leaves room for "#" and a number. */
#define ID_PART_MAX	110

static bool is_request(const struct npamp_lmos *lmos)
{
	return lmos->pattern >= NPAMP_LMOS_SINGLE && lmos->pattern <= NPAMP_LMOS_UNSUBSCRIBE;
}

static bool is_final_status(const struct npamp_lmos *lmos)
{
	return npamp_span_is(lmos->type, "actionStatus") &&
	       (span_is_caseless(lmos->status, "completed") ||
		span_is_caseless(lmos->status, "failed"));
}

static __u64 id_hash(const struct npamp_conn *conn, struct npamp_span id)
{
	return index_hash(&conn->keys, TOPIC_NONE, id);
}

static __u64 topic_hash(const struct npamp_conn *conn, enum lmos_topic topic,
			struct npamp_span thing, struct npamp_span name)
{
	__u64 hash = index_hash(&conn->keys, topic, thing);

	return topic == TOPIC_ALL_EVENTS ? hash : index_hash(&conn->keys, hash, name);
}

/* The oldest open subscription to what @lmos names. */
static struct exchange *find_subscription(struct npamp_conn *conn, enum lmos_topic topic,
					  const struct npamp_lmos *lmos)
{
	__u64 hash = topic_hash(conn, topic, lmos->thing, lmos->name);
	struct entry *entry = NULL;

	while ((entry = index_next(&conn->keys, hash, entry))) {
		struct exchange *x = entry->owner;

		if (!x->tx_ended && x->topic == topic && span_equal(x->thing, lmos->thing) &&
		    (topic == TOPIC_ALL_EVENTS || span_equal(x->name, lmos->name)))
			return x;
	}
	return NULL;
}

static bool awaits(const struct exchange *x, struct npamp_span id)
{
	return !x->tx_ended && (span_equal(x->correlation_id, id) || span_equal(x->message_id, id));
}

/* Of requests that share an id, one that takes a single reply goes first. */
static struct exchange *find_request(struct npamp_conn *conn, struct npamp_span id)
{
	__u64 hash = id_hash(conn, id);
	struct exchange *stream = NULL;
	struct entry *entry = NULL;

	while (id.len && (entry = index_next(&conn->keys, hash, entry))) {
		struct exchange *x = entry->owner;

		if (!awaits(x, id))
			continue;
		if (x->pattern != NPAMP_LMOS_ACTION && x->pattern != NPAMP_LMOS_SUBSCRIBE)
			return x;
		stream = stream ?: x;
	}
	return stream;
}

/* The request that a message answers, or NULL. */
static struct exchange *route(struct npamp_conn *conn, const struct npamp_lmos *lmos)
{
	enum lmos_topic topic = lmos_type_of(lmos)->topic;
	struct exchange *x;

	if (is_request(lmos))
		return NULL;
	x = find_request(conn, lmos->correlation_id);
	if (!x && topic)
		x = find_subscription(conn, topic, lmos);
	if (!x && topic == TOPIC_EVENT)
		x = find_subscription(conn, TOPIC_ALL_EVENTS, lmos);
	return x;
}

static int choose_kind(const struct exchange *x, const struct npamp_lmos *lmos)
{
	if (!x)
		return lmos->pattern >= NPAMP_LMOS_REPLY ? NPAMP_NOTIFY : NPAMP_REQUEST;
	if (x->requester)
		return NPAMP_EVENT;
	if (lmos->pattern == NPAMP_LMOS_ERROR)
		return NPAMP_ERROR;
	if (x->pattern == NPAMP_LMOS_SUBSCRIBE ||
	    (x->pattern == NPAMP_LMOS_ACTION && !is_final_status(lmos)))
		return NPAMP_EVENT;
	return x->tx_streams ? NPAMP_END : NPAMP_RESPONSE;
}

/* Ends a stream that the requester has closed with a message of its own. */
static void end_stream(struct npamp_conn *conn, struct exchange *x)
{
	static const struct npamp_refusal closed = { .reason = NPAMP_R_CANCELLED };
	static const struct npamp_message end = { .kind = NPAMP_END };

	replay_forget(conn, x);
	if (send_message(conn, x, &end, NULL) < 0)
		exchange_abort(conn, x, NPAMP_E_NOT_DELIVERED, span_of(NULL, 0));
	x->tx_done = false;
	exchange_notify(conn, x, NPAMP_CANCEL, closed);
}

/* The status that answers a cancelAction is the last that its action gets. */
static void end_cancelled_action(struct npamp_conn *conn, const struct exchange *cancel)
{
	struct exchange *x = find_request(conn, cancel->correlation_id);

	if (x && x->pattern == NPAMP_LMOS_ACTION)
		end_stream(conn, x);
}

static int check_type(struct npamp_span method, const struct npamp_lmos *lmos, bool is_answer,
		      struct npamp_failure *why)
{
	int len = span_clip(lmos->type, UINT8_MAX).len;

	if (!span_equal(method, lmos->type))
		return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the method \"%.*s\" is not the message's messageType, \"%.*s\"",
			       (int)method.len, method.ptr, len, lmos->type.ptr);
	if (is_answer && is_request(lmos))
		return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED,
			       "%.*s is a request, and cannot be an answer", len, lmos->type.ptr);
	return 0;
}

static int check_label(enum npamp_effect label, enum npamp_effect floor,
		       const struct npamp_lmos *lmos, struct npamp_failure *why)
{
	struct npamp_span what = lmos->pattern == NPAMP_LMOS_ACTION ? lmos->name : lmos->type;

	if (label >= floor)
		return 0;
	fail_as(why, NPAMP_E_SAFETY_POLICY, "\"%.*s\" is labelled %s, but it is %s%s",
		(int)span_clip(what, 64).len, what.ptr ?: "", npamp_effect_name(label),
		npamp_effect_name(floor), floor == NPAMP_EFFECT_DESTRUCTIVE ?
		", since the service's Thing Description lacks it" : "; label it so");
	if (why) {
		why->reason = NPAMP_R_LABEL_TOO_LOW;
		why->retry_safe = true;
	}
	return -EACCES;
}

/* The least that a message may claim; 0 if its label is only a claim. */
static enum npamp_effect floor_of(const struct npamp_conn *conn, const struct npamp_lmos *lmos)
{
	if (lmos->pattern == NPAMP_LMOS_ACTION)
		return things_effect(conn->things, lmos->thing, lmos->name);
	return lmos->pattern ? lmos_type_of(lmos)->effect : 0;
}

static __s64 send_parsed(struct npamp_conn *conn, struct exchange *x, struct npamp_message *msg,
			 const struct npamp_lmos *lmos, struct npamp_failure *why)
{
	__s64 result;

	if (!x && msg->kind != NPAMP_REQUEST && msg->kind != NPAMP_NOTIFY)
		x = route(conn, lmos);
	msg->kind = msg->kind ?: choose_kind(x, lmos);
	msg->content = lmos->content;
	msg->method = msg->method.len ? msg->method : lmos->type;
	result = check_type(msg->method, lmos, x && !x->requester, why);
	if (result)
		return result;

	if (x && !x->requester)
		msg->label = 0;
	else if (msg->label)
		result = check_label(msg->label, floor_of(conn, lmos), lmos, why);
	else
		msg->label = npamp_lmos_effect(lmos, conn->things);
	if (!msg->id.len)
		msg->id = span_clip(lmos_id(lmos), UINT8_MAX);

	result = result ?: send_message(conn, x, msg, why);
	if (result > 0 && x && x->cancels_action && is_final_status(lmos))
		end_cancelled_action(conn, x);
	return result;
}

static bool is_parsed(const struct npamp_message *msg)
{
	const struct npamp_lmos *lmos = msg->lmos;

	return lmos && lmos->body.ptr == msg->body.ptr && lmos->body.len == msg->body.len &&
	       (!msg->content || msg->content == lmos->content) && lmos_id(lmos).len;
}

__s64 lmos_send(struct npamp_conn *conn, struct exchange *x, const struct npamp_message *given,
		struct npamp_failure *why)
{
	struct npamp_message msg = *given;
	struct npamp_lmos lmos;
	__s64 result;

	if (x && !msg.body.len && (!msg.kind || msg.kind == NPAMP_RESPONSE ||
				   msg.kind == NPAMP_END)) {
		msg.kind = msg.kind ?: (x->tx_streams ? NPAMP_END : NPAMP_RESPONSE);
		return send_message(conn, x, &msg, why);
	}
	if (msg.body.len > NPAMP_MAX_FRAME)
		return fail_reason(why, NPAMP_R_TOO_LARGE, NPAMP_E_NOT_DELIVERED);
	if (is_parsed(&msg))
		return send_parsed(conn, x, &msg, msg.lmos, why);

	result = npamp_lmos_parse(&lmos, msg.body, msg.content, why);
	if (result)
		return result;
	result = send_parsed(conn, x, &msg, &lmos, why);
	npamp_lmos_release(&lmos);
	return result;
}

/*
 * Ids get reused.  When the kernel finds one open, the request takes one made
 * from both of its ids, and failing that from its cookie too.
 */
struct out *lmos_rename_request(const struct out *out)
{
	const char *method = record_id(&out->rec) + out->rec.id_len;
	struct draft draft = {
		.rec = out->rec,
		.method = span_of(method, out->rec.method_len),
		.scope = span_of(method + out->rec.method_len, out->rec.scope_len),
		.body = record_payload(&out->rec),
	};
	struct npamp_lmos lmos;
	char id[UINT8_MAX], *to;

	if (out->x->renames == 2 || lmos_read(&lmos, draft.body, out->rec.content, NULL))
		return NULL;
	to = span_put(id, span_clip(lmos.correlation_id, ID_PART_MAX));
	*to++ = '/';
	to = span_put(to, span_clip(lmos.message_id, ID_PART_MAX));
	if (out->x->renames++)
		to += sprintf(to, "#%llu", out->rec.cookie - FIRST_COOKIE);
	npamp_lmos_release(&lmos);

	draft.id = span_of(id, to - id);
	return out_new(&draft);
}

/* The promise of NPAMP_PROTOCOL_CHECKS_TYPE, for conn->msg. */
int lmos_check(struct npamp_conn *conn, bool from_requester)
{
	struct npamp_message *msg = &conn->msg;
	struct npamp_lmos *lmos = &conn->lmos;
	enum npamp_effect floor;
	int err;

	if (!msg->body.len && (msg->kind == NPAMP_RESPONSE || msg->kind == NPAMP_END))
		return 0;
	err = lmos_read(lmos, msg->body, msg->content, &conn->failure) ?:
	      check_type(msg->method, lmos, !from_requester, &conn->failure);
	if (err)
		return err;
	msg->lmos = lmos;
	if (!from_requester)
		return 0;

	/* Here an action that the descriptions lack could be anything. */
	floor = floor_of(conn, lmos);
	if (!floor && conn->things && lmos->pattern == NPAMP_LMOS_ACTION)
		floor = NPAMP_EFFECT_DESTRUCTIVE;
	return check_label(msg->effect, floor, lmos, &conn->failure);
}

size_t lmos_text_len(const struct npamp_lmos *lmos)
{
	size_t len = lmos->correlation_id.len + lmos->message_id.len;

	if (lmos->pattern == NPAMP_LMOS_SUBSCRIBE)
		len += lmos->thing.len + lmos->name.len;
	return len;
}

static struct npamp_span add_id(struct npamp_conn *conn, struct exchange *x, int key,
				struct npamp_span id)
{
	if (id.len)
		index_add(&conn->keys, &x->by_key[key], id_hash(conn, id), x);
	return span_keep(&x->room, id);
}

/* Makes the request in conn->lmos findable by what its answers will carry. */
void lmos_accept(struct npamp_conn *conn, struct exchange *x)
{
	const struct npamp_lmos *lmos = &conn->lmos;
	enum lmos_topic topic = lmos_type_of(lmos)->topic;
	struct exchange *subscription;

	x->pattern = lmos->pattern;
	x->cancels_action = npamp_span_is(lmos->type, "cancelAction");
	x->correlation_id = add_id(conn, x, KEY_CORRELATION, lmos->correlation_id);
	x->message_id = add_id(conn, x, KEY_MESSAGE, lmos->message_id);

	if (lmos->pattern == NPAMP_LMOS_SUBSCRIBE) {
		x->topic = topic;
		x->thing = span_keep(&x->room, lmos->thing);
		x->name = span_keep(&x->room, lmos->name);
		index_add(&conn->keys, &x->by_key[KEY_TOPIC],
			  topic_hash(conn, topic, x->thing, x->name), x);
	} else if (lmos->pattern == NPAMP_LMOS_UNSUBSCRIBE) {
		while ((subscription = find_subscription(conn, topic, lmos))) {
			index_remove(&conn->keys, &subscription->by_key[KEY_TOPIC]);
			end_stream(conn, subscription);
		}
	}
}
