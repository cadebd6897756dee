// SPDX-License-Identifier: MIT
/* The application's messages, as records. */
#include "conn.h"

static int check_lengths(const struct outgoing *out, struct npamp_failure *why)
{
	const struct npamp_message *msg = &out->msg;

	if ((msg->id.len | msg->method.len | msg->scope.len | msg->media.len) > UINT8_MAX)
		return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED,
			       "an id, a method, a scope and a media type are at most 255 octets each");
	if (msg->body.len > NPAMP_MAX_FRAME ||
	    out->before.len + msg->body.len + out->after.len > NPAMP_MAX_FRAME)
		return fail_reason(why, NPAMP_R_TOO_LARGE, NPAMP_E_NOT_DELIVERED);
	return 0;
}

/* A scope is part of the label, so the target of an unlabelled message stays unknown. */
static void set_label(struct outgoing *out, enum npamp_effect usual)
{
	struct npamp_message *msg = &out->msg;

	out->rec.label = msg->unlabelled ? NPAMP_EFFECT_NONE : msg->label ?: usual;
	if (msg->target_kind && !msg->scope.len && out->rec.label && msg->target.len <= UINT8_MAX)
		msg->scope = msg->target;
}

static int send_record(struct npamp_conn *conn, struct exchange *x, const struct outgoing *out,
		       struct npamp_failure *why)
{
	int err = out_send(conn, x, out);

	if (err == -ECANCELED)
		return fail_reason(why, NPAMP_R_CANCELLED, 0);
	return err ? fail_memory(why) : 0;
}

static __s64 send_opening(struct npamp_conn *conn, struct outgoing *out, struct npamp_failure *why)
{
	struct npamp_message *msg = &out->msg;
	const struct npamp_span no_id = {};
	struct exchange *x;
	int err;

	out->rec = (struct npamp_record){ .kind = msg->kind, .content = msg->content };
	set_label(out, NPAMP_EFFECT_NON_IDEMPOTENT_WRITE);
	if (msg->kind == NPAMP_NOTIFY) {
		msg->id.len = 0;
		return send_record(conn, NULL, out, why);
	}
	if (msg->kind != NPAMP_REQUEST)
		return fail_reason(why, NPAMP_R_NO_EXCHANGE, 0);

	x = exchange_new(conn, conn->next_cookie++, true, &no_id, &msg->method, &msg->scope,
			 out->state_size);
	if (!x)
		return fail_memory(why);
	x->data = msg->data;
	x->advice = out->advice;
	x->label = out->rec.label;
	out->rec.cookie = exchange_name(x);
	out->rec.timeout_ns = msg->timeout_ns;
	err = send_record(conn, x, out, why);
	if (!err)
		return exchange_name(x);
	/* The mapping has not filled in its state, so it has nothing to forget. */
	x->state = NULL;
	exchange_free(conn, x);
	return err;
}

static bool is_allowed(const struct exchange *x, const struct npamp_message *msg)
{
	bool http = x->carriage == NPAMP_CARRIAGE_HTTP;

	if (msg->more && (!http || msg->kind != NPAMP_RESPONSE))
		return false;
	switch (msg->kind) {
	case NPAMP_RESPONSE:
		return !x->requester && (x->tx != TX_STREAMING || exchange_has_streams(x));
	case NPAMP_ERROR:
		return !x->requester && !http;
	case NPAMP_EVENT:
	case NPAMP_END:
		return exchange_has_streams(x) ||
		       (x->carriage != NPAMP_CARRIAGE_JSONRPC && !x->requester &&
			!msg->resumable && !msg->event_id);
	}
	return false;
}

int check_following(const struct exchange *x, const struct npamp_message *msg,
		    struct npamp_failure *why)
{
	if (x->tx == TX_ENDING || x->tx == TX_ENDED)
		return fail_reason(why, NPAMP_R_STREAM_ENDED, 0);
	if (!tx_is_writable(x))
		return fail_reason(why, NPAMP_R_CANCELLED, 0);
	return is_allowed(x, msg) ? 0 : fail_reason(why, NPAMP_R_WRONG_KIND, 0);
}

/* The kernel checks this too, but by then the stream would be lost. */
static bool is_next_id(const struct exchange *x, const struct npamp_record *rec)
{
	return rec->event_id > x->tx_id &&
	       (x->tx_id || rec->event_id == 1 || rec->kind == NPAMP_END);
}

static int send_following(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			  struct npamp_failure *why)
{
	struct npamp_message *msg = &out->msg;
	struct npamp_record *rec = &out->rec;
	int err = check_following(x, msg, why);

	if (err)
		return err;
	*rec = exchange_record(x, msg->kind);
	rec->content = msg->content ?: (x->session ? 0 : x->tx_content);
	rec->flags = msg->more ? NPAMP_F_MORE : 0;
	if ((msg->kind == NPAMP_EVENT || msg->kind == NPAMP_END) && exchange_has_streams(x)) {
		rec->event_id = msg->event_id ?: x->tx_id + 1;
		if (!is_next_id(x, rec))
			return fail_reason(why, NPAMP_R_EVENT_ORDER, NPAMP_E_ENVELOPE_MALFORMED);
		rec->flags = msg->resumable || x->keeps ? NPAMP_F_RESUMABLE : 0;
	}
	msg->id.len = 0;
	if (x->requester && msg->kind == NPAMP_EVENT)
		set_label(out, x->session ? 0 : x->label);
	else
		msg->scope.len = 0;

	err = send_record(conn, x, out, why);
	if (err)
		return err;
	x->tx_id = rec->event_id ?: x->tx_id;
	x->tx_content = msg->media.len ? NPAMP_CONTENT_DEFAULT : rec->content;
	exchange_step_tx(x, msg->kind == NPAMP_EVENT || msg->more ? TX_PIECE : TX_FINISH);
	return 0;
}

/* Other implementations discard the payload of an end, so a last message goes as an event. */
static __noinline int send_last_event(struct npamp_conn *conn, struct exchange *x,
				      const struct outgoing *out, struct npamp_failure *why)
{
	struct outgoing event = *out, end = {
		.msg = { .kind = NPAMP_END, .content = out->msg.content, .media = out->msg.media }
	};
	int err;

	event.msg.kind = NPAMP_EVENT;
	err = send_following(conn, x, &event, why);
	/* The event has gone, so the application must not be told to send it again. */
	if (!err && send_following(conn, x, &end, NULL) && tx_is_writable(x))
		exchange_abort(conn, x, NPAMP_E_NOT_DELIVERED, npamp_str("the stream was cut"));
	return err;
}

__flatten __s64 send_message(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			     struct npamp_failure *why)
{
	int err = check_lengths(out, why);

	if (err)
		return err;
	if (!x)
		return send_opening(conn, out, why);
	if (out->msg.kind == NPAMP_END && x->carriage != NPAMP_CARRIAGE_HTTP &&
	    (out->msg.body.len || out->before.len))
		return send_last_event(conn, x, out, why) ?: exchange_name(x);
	return send_following(conn, x, out, why) ?: exchange_name(x);
}

int usual_kind(const struct exchange *x, const struct npamp_message *msg)
{
	if (msg->kind || !x)
		return msg->kind ?: NPAMP_REQUEST;
	if (msg->compose && x->tx == TX_STREAMING)
		return msg->more ? NPAMP_EVENT : NPAMP_END;
	if (msg->compose && msg->more && x->carriage != NPAMP_CARRIAGE_HTTP)
		return NPAMP_EVENT;
	return NPAMP_RESPONSE;
}

/*
 * The first words of a NotDelivered tell the other end whether its request caused
 * work, so a text that begins with them by chance is moved along too.
 */
static struct npamp_span failure_preface(const struct npamp_message *msg, enum npamp_error error)
{
	const struct npamp_span unstarted = LITERAL(NPAMP_UNSTARTED_TEXT);

	if (error != NPAMP_E_NOT_DELIVERED)
		return span_of(NULL, 0);
	if (msg->retry_safe)
		return msg->body.len ? npamp_str(NPAMP_UNSTARTED_TEXT ": ") : unstarted;
	return npamp_str(span_starts(msg->body, unstarted) ? "failed: " : NULL);
}

/* A responder's error follows its events.  A requester gives up at once. */
static __cold __s64 send_failure(struct npamp_conn *conn, struct exchange *x,
				 const struct npamp_message *msg, struct npamp_failure *why)
{
	struct npamp_refusal refusal = { .error = msg->error ?: NPAMP_E_NOT_DELIVERED };
	struct outgoing draft = {
		.rec = exchange_record(x, NPAMP_ERROR),
		.before = failure_preface(msg, refusal.error),
	};
	int err;

	if (refusal.error > NPAMP_E_NOT_RESUMABLE)
		return fail_reason(why, NPAMP_R_RECORD_FIELD, 0);
	draft.rec.error = refusal.error;
	draft.msg.body = text_clip(msg->body, UINT8_MAX - draft.before.len);
	if (!x->requester && tx_is_writable(x)) {
		err = send_record(conn, x, &draft, why);
		if (err)
			return err;
	} else {
		exchange_abort(conn, x, refusal.error,
			       draft.before.len ? span_of(NULL, 0) : draft.msg.body);
		refusal.reason = NPAMP_R_CANCELLED;
		if (x->outcome_due)
			exchange_notify(conn, x, NPAMP_FAILED, refusal);
	}
	exchange_step_tx(x, TX_FINISH);
	return exchange_name(x);
}

/* Ends what this end sends, in the way that its state asks. */
static __s64 finish(struct npamp_conn *conn, struct exchange *x, struct npamp_failure *why)
{
	static const struct npamp_message unanswered = {
		.body = LITERAL("the service gave no answer")
	};
	__s64 result = conn->ops->finish ? conn->ops->finish(conn, x, why) : 0;

	if (result)
		return result;
	if (x->tx == TX_STREAMING || x->session)
		return conn->ops->send(conn, x, &(struct outgoing){ .msg.kind = NPAMP_END }, why);
	return send_failure(conn, x, &unanswered, why);
}

static __noinline __s64 send_done(struct npamp_conn *conn, struct exchange *x,
				  struct npamp_failure *why)
{
	__s64 result = exchange_name(x);

	if (tx_is_open(x) && tx_is_writable(x))
		result = finish(conn, x, why);
	npamp_cancel(conn, exchange_name(x));
	return result;
}

__s64 npamp_send(struct npamp_conn *conn, const struct npamp_message *msg,
		 struct npamp_failure *why)
{
	struct exchange *x = msg->exchange ? exchange_find(conn, msg->exchange) : NULL;
	struct outgoing out;

	if (conn->broken)
		return conn_report(conn, why);
	if (!RESERVED_IS_ZERO(msg))
		return fail_too_old(why);
	if (x ? exchange_is_reported(x) : msg->exchange || msg->kind == NPAMP_FAILED)
		return fail_reason(why, NPAMP_R_NO_EXCHANGE, 0);
	if (msg->media.len && !(conn->mapping->contents & 1 << NPAMP_CONTENT_MEDIA))
		return fail_reason(why, NPAMP_R_CONTENT_TYPE, NPAMP_E_ENVELOPE_MALFORMED);
	if (!x && msg->session && (!conn->mapping->session_method || msg->method.len ||
				   msg->kind == NPAMP_NOTIFY))
		return fail(why, -EINVAL,
			    "a session needs a protocol that has them, and a request with no method");

	if (x && msg->kind == NPAMP_DONE)
		return send_done(conn, x, why);
	if (msg->kind == NPAMP_FAILED)
		return send_failure(conn, x, msg, why);
	memcpy(&out.msg, msg, offsetof(struct npamp_message, reserved));
	out.before = span_of(NULL, 0);
	out.after = span_of(NULL, 0);
	out.state_size = 0;
	out.advice = NULL;
	out.provisional = false;
	/* Only a mapping knows the real target, which it sets together with its kind. */
	out.msg.target_kind = 0;
	return conn->ops->send(conn, x, &out, why);
}

bool npamp_is_answer(const struct npamp_conn *conn, struct npamp_span body)
{
	return !conn->ops->is_answer || conn->ops->is_answer(body);
}
