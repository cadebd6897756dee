// SPDX-License-Identifier: MIT
/* The application's messages, as records. */
#include "conn.h"

/* With this much room for the frame around it, a payload always fits. */
#define SURE_PAYLOAD	(NPAMP_MAX_FRAME - 1024)
#define CHUNK_SIZE	(1024 << 10)

static int check_lengths(const struct npamp_message *msg, struct npamp_failure *why)
{
	if ((msg->id.len | msg->method.len | msg->scope.len | msg->media.len) <= UINT8_MAX)
		return 0;
	return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED,
		       "an id, a method, a scope and a media type are at most 255 octets each");
}

static size_t payload_len(const struct draft *draft)
{
	return draft->before.len + draft->body.len + draft->after.len;
}

static int check_size(const struct draft *draft, struct npamp_failure *why)
{
	if (draft->body.len <= NPAMP_MAX_FRAME && payload_len(draft) <= NPAMP_MAX_FRAME)
		return 0;
	return fail_reason(why, NPAMP_R_TOO_LARGE, NPAMP_E_NOT_DELIVERED);
}

static int send_draft(struct npamp_conn *conn, struct exchange *x, struct draft *draft,
		      struct npamp_failure *why)
{
	int err = check_size(draft, why);

	if (err)
		return err;
	err = out_send(conn, x, draft);
	if (err == -ECANCELED)
		return fail_reason(why, NPAMP_R_CANCELLED, 0);
	return err ? fail_memory(why) : 0;
}

static enum npamp_effect choose_label(const struct npamp_message *msg, enum npamp_effect usual)
{
	return msg->unlabelled ? NPAMP_EFFECT_NONE : msg->label ?: usual;
}

static __s64 send_opener(struct npamp_conn *conn, const struct npamp_message *msg,
			 struct draft *draft, struct npamp_failure *why)
{
	struct exchange *x;
	int err;

	draft->rec.kind = msg->kind;
	draft->scope = msg->scope;
	if (msg->kind == NPAMP_NOTIFY) {
		draft->data = msg->data;
		return send_draft(conn, NULL, draft, why);
	}

	x = exchange_new(conn, conn->next_cookie++, true, draft->method, 0);
	if (!x)
		return fail_memory(why);
	x->data = msg->data;
	x->label = draft->rec.label;
	draft->id = msg->id;
	draft->rec.cookie = exchange_name(x);
	draft->rec.timeout_ns = msg->timeout_ns;
	err = send_draft(conn, x, draft, why);
	if (!err)
		return exchange_name(x);
	exchange_free(conn, x);
	return err;
}

static void draft_object(struct draft *draft, const struct http_writer *object)
{
	draft->before = object->before;
	draft->body = object->body;
	draft->after = object->after;
}

static const struct npamp_http *http_of(const struct npamp_conn *conn,
					const struct npamp_message *msg)
{
	if (msg->http)
		return msg->http;
	return http_default(conn->carriage == NPAMP_CLASS_NLIP && (msg->body.len || msg->more),
			    msg->content);
}

static __s64 open_http(struct npamp_conn *conn, const struct npamp_message *msg,
		       struct npamp_failure *why)
{
	bool nlip = conn->carriage == NPAMP_CLASS_NLIP;
	struct npamp_http http = *http_of(conn, msg);
	struct draft draft = {};
	struct http_writer object;
	char key[UINT8_MAX];
	__s64 result;

	if (!http.method.len)
		http.method = npamp_str("POST");
	if (!http.target.len)
		http.target = npamp_str(nlip ? "/nlip" : "/");
	draft.method = http_routing_key(key, &http);
	if (nlip && !draft.method.len)
		return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED,
			       "an NLIP method and target are at most 254 octets together");
	draft.rec.label = choose_label(msg, http_effect(http.method, nlip && msg->body.len));

	if (http_write(&object, NPAMP_REQUEST, &http, msg->body))
		return fail_memory(why);
	draft_object(&draft, &object);
	result = send_opener(conn, msg, &draft, why);
	http_writer_release(&object);
	return result;
}

static __s64 send_opening(struct npamp_conn *conn, const struct npamp_message *msg,
			  struct npamp_failure *why)
{
	struct draft draft = { .method = msg->method, .body = msg->body };

	if (msg->session && (conn->carriage != NPAMP_CLASS_NLIP || msg->kind != NPAMP_REQUEST ||
			     msg->method.len))
		return fail(why, -EINVAL, "only an NLIP request with no method opens a session");
	if (carries_http(conn, !msg->session))
		return open_http(conn, msg, why);
	draft.rec.content = msg->content;
	draft.media = msg->media;
	draft.rec.label = choose_label(msg, NPAMP_EFFECT_NON_IDEMPOTENT_WRITE);
	return send_opener(conn, msg, &draft, why);
}

static int send_object(struct npamp_conn *conn, struct exchange *x, int kind, int flags,
		       const struct npamp_http *http, struct npamp_span body,
		       struct npamp_failure *why)
{
	struct draft draft = { .rec = exchange_record(x, kind) };
	struct http_writer object;
	int err;

	if (http_write(&object, kind, http, body))
		return fail_memory(why);
	draft.rec.flags = flags;
	draft_object(&draft, &object);
	err = send_draft(conn, x, &draft, why);
	http_writer_release(&object);
	return err;
}

/* Any part of a streamed response: the head, pieces of the body, the end. */
static int stream_http(struct npamp_conn *conn, struct exchange *x,
		       const struct npamp_message *msg, const struct npamp_http *http,
		       struct npamp_failure *why)
{
	const struct npamp_span none = {};
	struct npamp_span rest = msg->body;
	int err = 0;

	if (msg->kind == NPAMP_RESPONSE)
		err = send_object(conn, x, NPAMP_RESPONSE, NPAMP_F_MORE, http, none, why);
	while (!err && rest.len) {
		struct npamp_span chunk = span_clip(rest, CHUNK_SIZE);

		err = send_object(conn, x, NPAMP_EVENT, 0, http, chunk, why);
		rest = span_of(rest.ptr + chunk.len, rest.len - chunk.len);
	}
	if (!err && msg->kind != NPAMP_EVENT && !msg->more)
		err = send_object(conn, x, NPAMP_END, 0, http, none, why);

	/* Part of the message may have gone, so the rest cannot be sent again. */
	if (err && x->tx_open)
		exchange_abort(conn, x, NPAMP_E_NOT_DELIVERED, npamp_str("the response was cut"));
	return err;
}

static int answer_http(struct npamp_conn *conn, struct exchange *x,
		       const struct npamp_message *msg, struct npamp_failure *why)
{
	const struct npamp_http *http = http_of(conn, msg);

	if (msg->kind == NPAMP_RESPONSE && !msg->more && !http->trailer_count &&
	    msg->body.len + http_size_bound(http) <= SURE_PAYLOAD)
		return send_object(conn, x, NPAMP_RESPONSE, 0, http, msg->body, why);
	return stream_http(conn, x, msg, http, why);
}

/* The kernel checks this too, but by then the stream would be lost. */
static bool is_next_id(const struct exchange *x, const struct npamp_record *rec)
{
	return rec->event_id > x->tx_id &&
	       (x->tx_id || rec->event_id == 1 || rec->kind == NPAMP_END);
}

static int follow(struct npamp_conn *conn, struct exchange *x,
		  const struct npamp_message *msg, struct npamp_failure *why)
{
	struct draft draft = {
		.rec = exchange_record(x, msg->kind), .method = msg->method, .body = msg->body
	};
	bool is_event = msg->kind == NPAMP_EVENT || msg->kind == NPAMP_END;
	bool was_open = x->tx_open;
	int err;

	draft.rec.content = msg->content ?: (x->session ? 0 : x->tx_content);
	draft.media = msg->media;
	if (is_event && carries_streams(conn, x)) {
		draft.rec.event_id = msg->event_id ?: x->tx_id + 1;
		if (!is_next_id(x, &draft.rec))
			return fail_reason(why, NPAMP_R_EVENT_ORDER, NPAMP_E_ENVELOPE_MALFORMED);
		draft.rec.flags = msg->resumable || x->keeps ? NPAMP_F_RESUMABLE : 0;
	}
	if (x->requester && (msg->kind == NPAMP_EVENT || msg->body.len)) {
		draft.rec.label = choose_label(msg, x->session ? 0 : x->label);
		draft.scope = msg->scope;
	}

	/* A requester's stream begins with its first event. */
	x->tx_open = true;
	err = send_draft(conn, x, &draft, why);
	if (err) {
		x->tx_open &= was_open;
		return err;
	}
	x->tx_id = draft.rec.event_id ?: x->tx_id;
	x->tx_content = msg->media.len ? NPAMP_CONTENT_DEFAULT : draft.rec.content;
	return 0;
}

/* A responder's error follows its events.  A requester gives up at once. */
static int send_failure(struct npamp_conn *conn, struct exchange *x,
			const struct npamp_message *msg, struct npamp_failure *why)
{
	struct npamp_refusal refusal = { .error = msg->error ?: NPAMP_E_NOT_DELIVERED };
	struct draft draft = {
		.rec = exchange_record(x, NPAMP_ERROR), .body = error_text(msg->body)
	};

	if (refusal.error > NPAMP_E_NOT_RESUMABLE)
		return fail_reason(why, NPAMP_R_RECORD_FIELD, 0);
	draft.rec.error = refusal.error;
	if (!x->requester && !x->tx_ended)
		return send_draft(conn, x, &draft, why);

	exchange_abort(conn, x, refusal.error, draft.body);
	refusal.reason = NPAMP_R_CANCELLED;
	if (x->outcome_due)
		exchange_notify(conn, x, NPAMP_FAILED, refusal);
	return 0;
}

static bool is_allowed(const struct npamp_conn *conn, const struct exchange *x,
		       const struct npamp_message *msg)
{
	if (msg->more && (!x->http || msg->kind != NPAMP_RESPONSE))
		return false;
	switch (msg->kind) {
	case NPAMP_RESPONSE:
		return !x->requester && (!x->tx_streams || carries_streams(conn, x));
	case NPAMP_ERROR:
		return !x->requester && !x->http;
	case NPAMP_EVENT:
	case NPAMP_END:
		return carries_streams(conn, x) ||
		       (!x->requester && !msg->resumable && !msg->event_id);
	}
	return false;
}

static int send_following(struct npamp_conn *conn, struct exchange *x,
			  const struct npamp_message *msg, struct npamp_failure *why)
{
	int err;

	if (msg->kind == NPAMP_FAILED)
		err = send_failure(conn, x, msg, why);
	else if (x->tx_ended)
		err = fail_reason(why, x->tx_done ? NPAMP_R_STREAM_ENDED : NPAMP_R_CANCELLED, 0);
	else if (!is_allowed(conn, x, msg))
		err = fail_reason(why, NPAMP_R_WRONG_KIND, 0);
	else
		err = x->http ? answer_http(conn, x, msg, why) : follow(conn, x, msg, why);
	if (err)
		return err;

	x->tx_streams = true;
	x->tx_done = msg->kind != NPAMP_EVENT && !msg->more;
	x->tx_ended |= x->tx_done;
	return 0;
}

__s64 send_message(struct npamp_conn *conn, struct exchange *x,
		   const struct npamp_message *msg, struct npamp_failure *why)
{
	int err = check_lengths(msg, why);

	if (err)
		return err;
	if (x)
		return send_following(conn, x, msg, why) ?: exchange_name(x);
	if (msg->kind == NPAMP_REQUEST || msg->kind == NPAMP_NOTIFY)
		return send_opening(conn, msg, why);
	return fail_reason(why, NPAMP_R_NO_EXCHANGE, 0);
}

static __s64 send_done(struct npamp_conn *conn, struct exchange *x, struct npamp_failure *why)
{
	struct npamp_message msg = { .kind = NPAMP_END };
	__s64 result = exchange_name(x);

	if (x->pattern == NPAMP_LMOS_UNSUBSCRIBE && !x->tx_streams) {
		msg.kind = NPAMP_RESPONSE;
	} else if (!x->tx_streams && !x->session && x->pattern != NPAMP_LMOS_SUBSCRIBE) {
		msg.kind = NPAMP_FAILED;
		msg.body = npamp_str("the service gave no answer");
	}
	if (x->tx_open && !x->tx_ended)
		result = send_message(conn, x, &msg, why);
	npamp_cancel(conn, exchange_name(x));
	return result;
}

__s64 npamp_send(struct npamp_conn *conn, const struct npamp_message *msg,
		 struct npamp_failure *why)
{
	struct exchange *x = msg->exchange ? exchange_find(conn, msg->exchange) : NULL;
	struct npamp_message chosen;

	if (conn->broken)
		return conn_report(conn, why);
	if (msg->exchange && (!x || x->forgotten))
		return fail_reason(why, NPAMP_R_NO_EXCHANGE, 0);
	if (msg->media.len && conn->carriage != NPAMP_CLASS_OPAQUE)
		return fail_reason(why, NPAMP_R_CONTENT_TYPE, NPAMP_E_ENVELOPE_MALFORMED);
	if (x && msg->kind == NPAMP_DONE)
		return send_done(conn, x, why);
	if (conn->carriage == NPAMP_CLASS_LMOS && msg->kind != NPAMP_FAILED)
		return lmos_send(conn, x, msg, why);
	if (msg->kind)
		return send_message(conn, x, msg, why);

	chosen = *msg;
	chosen.kind = x ? NPAMP_RESPONSE : NPAMP_REQUEST;
	return send_message(conn, x, &chosen, why);
}
