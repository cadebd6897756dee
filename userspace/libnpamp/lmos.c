// SPDX-License-Identifier: MIT
/* LMOS messages on exchanges: the mapping, sections 5 and 6. */
#include <stdio.h>

#include "conn.h"
#include "lmos.h"

/* Leaves room for "#" and a number. */
#define ID_PART_MAX	110

struct lmos_state {
	struct npamp_lmos received;	/* what conn->msg.lmos points to */
	bool correlates;		/* see lmos_route() */
	struct lmos_stock stock;
	struct lmos_composed made;	/* the latest message that the library has made */
	__s64 made_for;			/* the subscription whose next event is like it, or 0 */
};

static bool is_final_status(const struct npamp_lmos *lmos)
{
	return lmos_is(lmos, "actionStatus") && (span_is_caseless(lmos->status, "completed") ||
						 span_is_caseless(lmos->status, "failed"));
}

static int choose_kind(const struct exchange *x, const struct npamp_lmos *lmos)
{
	const struct npamp_lmos *request;

	if (!x)
		return lmos_is_answer(lmos) ? NPAMP_NOTIFY : NPAMP_REQUEST;
	if (x->requester)
		return NPAMP_EVENT;
	if (lmos->pattern == NPAMP_LMOS_ERROR)
		return NPAMP_ERROR;
	request = lmos_request_of(x);
	if (request->pattern == NPAMP_LMOS_SUBSCRIBE ||
	    (lmos_asks_statuses(request) && !is_final_status(lmos)))
		return NPAMP_EVENT;
	return x->tx == TX_STREAMING ? NPAMP_END : NPAMP_RESPONSE;
}

static __cold int fail_method(struct npamp_span method, const struct npamp_lmos *lmos,
			      struct npamp_failure *why)
{
	return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED,
		       "the method \"%.*s\" is not the message's %s, \"%.*s\"",
		       (int)method.len, method.ptr,
		       lmos->method.ptr == lmos->type.ptr ? "messageType" : "operation",
		       (int)span_clip(lmos->method, UINT8_MAX).len, lmos->method.ptr);
}

static inline int check_type(struct npamp_span method, const struct npamp_lmos *lmos,
			     bool is_answer, struct npamp_failure *why)
{
	if (!span_equal(method, lmos->method))
		return fail_method(method, lmos, why);
	if (is_answer && (lmos_is_request(lmos) || (lmos->web_thing && !lmos_is_answer(lmos))))
		return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED,
			       "%.*s is a request, and cannot be an answer",
			       (int)span_clip(lmos->method, UINT8_MAX).len, lmos->method.ptr);
	return 0;
}

static void set_target(struct npamp_message *msg, const struct npamp_lmos *lmos)
{
	msg->target = lmos_target(lmos);
	msg->target_kind = msg->target.len ? lmos_operation(lmos)->kind : 0;
}

/* The least that a message may claim; 0 if its label is only a claim. */
static enum npamp_effect floor_of(const struct npamp_conn *conn, const struct npamp_lmos *lmos)
{
	if (lmos->pattern == NPAMP_LMOS_ACTION)
		return things_effect(conn->things, lmos->thing, lmos->name);
	return lmos_operation(lmos)->floor;
}

static int set_label(struct npamp_conn *conn, struct outgoing *out, const struct npamp_lmos *lmos,
		     struct npamp_failure *why)
{
	struct reading reading = { .floor = floor_of(conn, lmos) };
	struct npamp_message *msg = &out->msg;

	set_target(msg, lmos);
	if (msg->label)
		return check_label(msg, msg->label, &reading, why);
	if (!reading.floor && lmos->pattern == NPAMP_LMOS_ACTION && !msg->unlabelled)
		msg->label = peer_effect(conn, out,
					 "an action that no Thing Description has counts as destructive; give the description to the service or to the caller (--td)");
	else
		msg->label = reading.floor ?: NPAMP_EFFECT_DESTRUCTIVE;
	return 0;
}

static __s64 send_parsed(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			 const struct npamp_lmos *lmos, struct npamp_failure *why)
{
	struct lmos_state *state = conn->state;
	struct npamp_message *msg = &out->msg;
	bool answers;
	__s64 result;

	if (!x && msg->kind != NPAMP_REQUEST && msg->kind != NPAMP_NOTIFY)
		x = lmos_route(conn, lmos, &state->correlates);
	answers = x && !x->requester;
	msg->kind = msg->kind ?: choose_kind(x, lmos);
	msg->content = lmos->content;
	msg->method = msg->method.len ? msg->method : lmos->method;
	if (!msg->id.len)
		msg->id = span_clip(lmos_id(lmos), UINT8_MAX);

	result = check_type(msg->method, lmos, answers, why);
	if (!result && !answers)
		result = set_label(conn, out, lmos, why);
	result = result ?: send_message(conn, x, out, why);

	/* The status that answers a cancelAction is the last that its action gets. */
	if (result > 0 && answers && lmos_is(lmos_request_of(x), "cancelAction") &&
	    is_final_status(lmos))
		lmos_end_cancelled_action(conn, lmos_request_of(x));
	return result;
}

static void wrap_value(struct outgoing *out, const struct lmos_composed *made)
{
	out->before = made->before;
	out->after = made->after;
	out->msg.more = false;
	if (made->lmos.content == NPAMP_CONTENT_JSON)
		out->msg.body = span_skip_bom(out->msg.body);
}

static __s64 send_wish(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
		       const struct lmos_wish *wish, struct npamp_failure *why)
{
	struct lmos_state *state = conn->state;
	__s64 result = lmos_compose(&state->made, wish, &state->stock);

	state->made_for = 0;
	if (result)
		return fail_errno(why, result);
	wrap_value(out, &state->made);
	out->msg.method.len = 0;
	result = send_parsed(conn, x, out, &state->made.lmos, why);
	if (state->made.allocated)
		free(state->made.allocated);
	return result;
}

/* Whether @msg is an event for @request that brings a value, and has no name of its own. */
static bool is_bare_event(const struct npamp_lmos *request, const struct npamp_message *msg)
{
	return msg->body.len && (request->name.len || !msg->target.len) &&
	       (!msg->kind || msg->kind == NPAMP_EVENT);
}

/* The events of a subscription differ only in their values, messageIDs and timestamps. */
static __s64 send_like_last(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			    struct npamp_failure *why)
{
	struct lmos_state *state = conn->state;

	lmos_renew(&state->made, &state->stock);
	wrap_value(out, &state->made);
	out->msg.kind = NPAMP_EVENT;
	out->msg.content = state->made.lmos.content;
	out->msg.method = state->made.lmos.method;
	return send_message(conn, x, out, why);
}

/* A Web Thing confirms a subscription, and its end, with a response that has no value. */
static __s64 confirm(struct npamp_conn *conn, struct exchange *x, bool resumable,
		     struct npamp_failure *why)
{
	struct lmos_wish wish = { .about = lmos_request_of(x), .type = LITERAL("response") };

	return send_wish(conn, x, &(struct outgoing){ .msg.resumable = resumable }, &wish, why);
}

static __s64 lmos_finish(struct npamp_conn *conn, struct exchange *x, struct npamp_failure *why)
{
	const struct npamp_lmos *request = x->requester ? NULL : lmos_request_of(x);
	struct outgoing empty = { .msg.kind = NPAMP_END };

	if (!request || x->tx == TX_STREAMING)
		return 0;
	if (request->pattern == NPAMP_LMOS_UNSUBSCRIBE && request->web_thing)
		return confirm(conn, x, false, why);
	if (request->pattern == NPAMP_LMOS_UNSUBSCRIBE)
		empty.msg.kind = NPAMP_RESPONSE;
	else if (request->pattern != NPAMP_LMOS_SUBSCRIBE)
		return 0;
	return send_message(conn, x, &empty, why);
}

static __s64 compose_error(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			   struct npamp_failure *why)
{
	struct npamp_failure failure;
	struct lmos_wish wish = {
		.about = lmos_request_of(x), .type = LITERAL("error"), .failure = &failure,
		.http_status = 500, .error_type = "about:blank", .title = "Internal Server Error",
	};

	if (out->msg.http && out->msg.http->status == 400) {
		wish.http_status = 400;
		wish.title = "Bad Request";
	}
	fail(&failure, -EIO, "%.*s", (int)span_clip(out->msg.body, sizeof(failure.text)).len,
	     out->msg.body.ptr ?: "");
	failure.retry_safe = out->msg.retry_safe;
	out->msg.body.len = 0;
	return send_wish(conn, x, out, &wish, why);
}

static __noinline __s64 compose_answer(struct npamp_conn *conn, struct exchange *x,
				       struct outgoing *out, struct npamp_failure *why)
{
	const struct npamp_lmos *request = lmos_request_of(x);
	bool subscribes = request->pattern == NPAMP_LMOS_SUBSCRIBE;
	struct lmos_state *state = conn->state;
	const struct npamp_message *msg = &out->msg;
	struct lmos_wish wish = { .about = request, .has_value = msg->body.len };
	struct npamp_lmos named;
	__s64 result;

	if (msg->kind == NPAMP_ERROR)
		return compose_error(conn, x, out, why);
	if (request->pattern == NPAMP_LMOS_UNSUBSCRIBE && x->tx == TX_OPEN)
		return lmos_finish(conn, x, why);
	if (msg->more && !subscribes && !lmos_asks_statuses(request))
		return fail_reason(why, NPAMP_R_WRONG_KIND, 0);
	if (subscribes && request->web_thing && x->tx == TX_OPEN) {
		result = confirm(conn, x, msg->resumable, why);
		if (result < 0 || !msg->body.len)
			return result;
	}

	/* Each message on a subscription to everything says what it is about. */
	if (msg->target.len && !request->name.len) {
		named = *request;
		named.name = msg->target;
		wish.about = &named;
	}
	wish.type = npamp_str(lmos_answer_type(wish.about));
	if (npamp_span_is(wish.type, "actionStatus"))
		wish.status = msg->more ? "pending" : "completed";
	result = send_wish(conn, x, out, &wish, why);
	/* With no id in the request, a Web Thing's event has its own as its correlationID too. */
	if (result > 0 && subscribes && is_bare_event(request, msg) && lmos_id(request).len &&
	    !state->made.allocated)
		state->made_for = result;
	return result;
}

static __s64 compose_opener(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			    struct npamp_failure *why)
{
	const struct npamp_message *msg = &out->msg;
	struct npamp_lmos about = {
		.name = msg->target, .content = msg->content ?: NPAMP_CONTENT_JSON
	};
	struct lmos_wish wish = {
		.about = &about, .type = msg->method, .has_value = msg->body.len
	};

	if (!msg->method.len || msg->method.len > UINT8_MAX)
		return fail_reason(why, NPAMP_R_METHOD, NPAMP_E_ENVELOPE_MALFORMED);
	if (msg->lmos) {
		about.thing = msg->lmos->thing;
		about.capital_id = msg->lmos->capital_id || msg->lmos->web_thing;
		about.name_key = msg->lmos->name_key;
		about.web_thing = msg->lmos->web_thing;
	}
	return send_wish(conn, x, out, &wish, why);
}

static bool is_parsed(const struct npamp_message *msg)
{
	const struct npamp_lmos *lmos = msg->lmos;

	return lmos && lmos->body.ptr == msg->body.ptr && lmos->body.len == msg->body.len &&
	       (!msg->content || msg->content == lmos->content) && lmos_id(lmos).len;
}

static __s64 lmos_send(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
		       struct npamp_failure *why)
{
	const struct lmos_state *state = conn->state;
	struct npamp_message *msg = &out->msg;
	struct npamp_lmos lmos;
	__s64 result;

	/* An exchange that was over and has been resumed no longer has its request. */
	if (x && !x->requester && !x->state)
		return fail_reason(why, NPAMP_R_STREAM_ENDED, 0);
	if (msg->compose && x && exchange_name(x) == state->made_for &&
	    is_bare_event(lmos_request_of(x), msg))
		return send_like_last(conn, x, out, why);
	if (msg->compose && x && !x->requester)
		return compose_answer(conn, x, out, why);
	if (msg->compose)
		return compose_opener(conn, x, out, why);
	if (x && !msg->body.len && (!msg->kind || msg->kind == NPAMP_RESPONSE ||
				    msg->kind == NPAMP_END)) {
		msg->kind = msg->kind ?: (x->tx == TX_STREAMING ? NPAMP_END : NPAMP_RESPONSE);
		return send_message(conn, x, out, why);
	}
	if (msg->body.len > NPAMP_MAX_FRAME)
		return fail_reason(why, NPAMP_R_TOO_LARGE, NPAMP_E_NOT_DELIVERED);
	if (is_parsed(msg))
		return send_parsed(conn, x, out, msg->lmos, why);

	result = npamp_lmos_parse(&lmos, msg->body, msg->content, why);
	if (result)
		return result;
	result = send_parsed(conn, x, out, &lmos, why);
	npamp_lmos_release(&lmos);
	return result;
}

/*
 * Ids get reused.  When the kernel finds one open, the request takes one made
 * from both of its ids, and failing that from its cookie too.
 */
static bool lmos_rename(struct outgoing *out, char id[UINT8_MAX], unsigned int tries)
{
	struct npamp_lmos lmos;
	char *to;

	if (tries == 2 || lmos_read(&lmos, out->msg.body, out->rec.content, NULL))
		return false;
	to = span_put(id, span_clip(lmos.correlation_id, ID_PART_MAX));
	*to++ = '/';
	to = span_put(to, span_clip(lmos.message_id, ID_PART_MAX));
	if (tries)
		to += sprintf(to, "#%llu", out->rec.cookie - FIRST_COOKIE);
	npamp_lmos_release(&lmos);
	out->msg.id = span_of(id, to - id);
	return true;
}

static enum npamp_asks asks_of(const struct npamp_lmos *request)
{
	switch (request->pattern) {
	case NPAMP_LMOS_SINGLE:
	case NPAMP_LMOS_ACTION:
		return lmos_asks_statuses(request) ? NPAMP_ASKS_STATUSES : NPAMP_ASKS_REPLY;
	case NPAMP_LMOS_SUBSCRIBE:
		return NPAMP_ASKS_EVENTS;
	case NPAMP_LMOS_UNSUBSCRIBE:
		return NPAMP_ASKS_STOP;
	}
	return NPAMP_ASKS_UNKNOWN;
}

static int lmos_read_message(struct npamp_conn *conn, struct exchange *x, struct reading *reading)
{
	struct npamp_lmos *lmos = &((struct lmos_state *)conn->state)->received;
	struct npamp_message *msg = &conn->msg;
	bool is_answer = x && x->requester;
	int err;

	if (!msg->body.len && (msg->kind == NPAMP_RESPONSE || msg->kind == NPAMP_END))
		return 0;
	err = lmos_read(lmos, msg->body, msg->content, &conn->failure);
	if (err)
		return err;
	msg->lmos = lmos;
	if (is_answer) {
		msg->failed = lmos->pattern == NPAMP_LMOS_ERROR ||
			      span_is_caseless(lmos->status, "failed");
	} else {
		set_target(msg, lmos);
		msg->asks = asks_of(lmos);
		reading->state_size = lmos_route_size(lmos);
		reading->floor = floor_of(conn, lmos) ?:
				 npamp_catalog_effect(conn->catalog, msg->target_kind, msg->target);
		/* An action that the service's own list lacks could be anything. */
		reading->unlisted = !reading->floor && lmos->pattern == NPAMP_LMOS_ACTION &&
				    (conn->things || conn->catalog);
		if (reading->unlisted)
			reading->floor = NPAMP_EFFECT_DESTRUCTIVE;
	}
	return check_type(msg->method, lmos, is_answer, &conn->failure);
}

static void lmos_accept(struct npamp_conn *conn, struct exchange *x)
{
	lmos_route_add(conn, x, conn->msg.lmos);
}

static void lmos_release(struct npamp_conn *conn)
{
	npamp_lmos_release(&((struct lmos_state *)conn->state)->received);
}

static bool lmos_is_whole_answer(struct npamp_span body)
{
	struct npamp_lmos lmos;

	if (npamp_lmos_parse(&lmos, body, NPAMP_CONTENT_DEFAULT, NULL))
		return false;
	npamp_lmos_release(&lmos);
	return !lmos_is_request(&lmos);
}

const struct mapping_ops lmos_ops = {
	.state_size = sizeof(struct lmos_state),
	.send = lmos_send,
	.finish = lmos_finish,
	.rename = lmos_rename,
	.read = lmos_read_message,
	.accept = lmos_accept,
	.forget = lmos_route_remove,
	.release = lmos_release,
	.is_answer = lmos_is_whole_answer,
};
