// SPDX-License-Identifier: MIT
/*
 * NLIP: HTTP requests below /nlip, and a WebSocket as a session, which is one
 * full-duplex exchange.  A close frame travels as the method "close CODE REASON"
 * of the stream's end, or of the server's error.
 */
#include "egress.h"
#include "fields.h"
#include "ingress.h"
#include "mapping.h"

#define CBOR_PATH	"/nlip/ws"
#define JSON_PATH	"/nlip/ws/text"
#define CLOSE_METHOD	"close "
#define CODE_DIGITS	4
/* How long an answered session must be silent to count as finished. */
#define QUIET_MS	1000

struct session {
	struct relay relay;
	size_t unanswered;	/* the client's messages since the server's last */
	__u64 quiet_at;
	bool client_ended;	/* and still listens, which a WebSocket cannot say */
};

static struct session *session_of(void *first_member)
{
	return first_member;
}

static bool is_ingress(const struct session *session)
{
	return session->relay.ws.server;
}

static void count_message(struct session *session, bool from_client)
{
	if (from_client)
		session->unanswered++;
	else if (session->unanswered)
		session->unanswered--;
	session->quiet_at = loop_now + QUIET_MS;
}

/* If the exchange has ended meanwhile, its last message is on the way to us. */
static void on_message(struct websocket *ws, enum npamp_content content, struct npamp_span body)
{
	struct session *session = session_of(ws);
	struct npamp_message event = {
		.kind = NPAMP_EVENT,
		.exchange = session->relay.exchange,
		.content = content,
		.body = body,
	};
	struct npamp_conn *conn = session->relay.assoc->conn;
	struct npamp_failure why;

	count_message(session, is_ingress(session));
	if (npamp_send(conn, &event, &why) < 0 && npamp_may_send(conn, session->relay.exchange))
		relay_fail(&session->relay, &why);
}

static bool is_orderly(unsigned int code)
{
	return code == WSLAY_CODE_NORMAL_CLOSURE || code == WSLAY_CODE_GOING_AWAY ||
	       code == WSLAY_CODE_NO_STATUS_RCVD;
}

static void on_closed(struct websocket *ws, unsigned int code, struct npamp_span reason)
{
	struct session *session = session_of(ws);
	struct npamp_conn *conn = session->relay.assoc->conn;
	char method[UINT8_MAX], *to = method + sprintf(method, CLOSE_METHOD "%u ", code);
	struct npamp_message end = {
		.kind = is_ingress(session) || is_orderly(code) ? NPAMP_END : NPAMP_ERROR,
		.exchange = session->relay.exchange,
		.method = span_of(method, span_put(to, reason) - method),
	};

	npamp_send(conn, &end, NULL);
	/* Ingress closes its association instead. */
	if (!is_ingress(session) && end.kind == NPAMP_END)
		npamp_cancel(conn, session->relay.exchange);
}

/* A requester's error would overtake its events.  Closing the association does not. */
static void on_broken(struct websocket *ws, const char *why)
{
	struct session *session = session_of(ws);

	if (!is_ingress(session))
		refuse_request(session->relay.assoc, session->relay.exchange, NPAMP_E_NOT_DELIVERED,
			       "%s", why);
}

/* RFC 6455, section 7.4, and its registry. */
static bool may_be_sent(unsigned int code)
{
	return (code >= 1000 && code <= 1014 && code != 1004 && code != 1006) ||
	       (code >= 3000 && code <= 4999);
}

/* Closes as @method says, if it is a close.  The kernel has found it UTF-8. */
static bool close_as_told(struct session *session, struct npamp_span method)
{
	char digits[CODE_DIGITS + 2] = {};
	unsigned int code;

	if (!skip_prefix(&method, npamp_str(CLOSE_METHOD)))
		return false;
	span_put(digits, span_clip(method, CODE_DIGITS + 1));
	code = strtoul(digits, NULL, 10);
	skip_prefix(&method, npamp_str(digits));
	if (!may_be_sent(code) || digits[CODE_DIGITS] > ' ' || method.len > WEBSOCKET_REASON_MAX)
		return false;
	websocket_close(&session->relay.ws, code, method);
	return true;
}

static void close_and_tell(struct session *session, unsigned int code, const char *reason)
{
	websocket_close(&session->relay.ws, code, npamp_str(reason));
	on_closed(&session->relay.ws, code, npamp_str(reason));
}

static void take_end(struct session *session, const struct npamp_message *msg)
{
	if (close_as_told(session, msg->method)) {
		/* Nothing comes after a close, so our stream ends too. */
		npamp_send(session->relay.assoc->conn, &(struct npamp_message){
			.kind = NPAMP_END, .exchange = session->relay.exchange
		}, NULL);
	} else if (is_ingress(session) || msg->last) {
		close_and_tell(session, WSLAY_CODE_NORMAL_CLOSURE, "");
	} else {
		session->client_ended = true;
	}
}

static void session_take(struct relay *relay, const struct npamp_message *msg)
{
	struct session *session = session_of(relay);

	if (relay->ws.closed || msg->exchange != session->relay.exchange)
		return;
	if (msg->kind == NPAMP_EVENT || msg->body.len) {
		count_message(session, !is_ingress(session));
		websocket_send(&relay->ws, msg->content, msg->body);
	}

	if (msg->kind == NPAMP_END)
		take_end(session, msg);
	else if (msg->kind == NPAMP_FAILED)
		relay_fail(relay, msg->failure);
	else if (msg->kind == NPAMP_RESPONSE)
		websocket_close(&relay->ws, WSLAY_CODE_NORMAL_CLOSURE, npamp_str(""));
	else if (msg->kind == NPAMP_ERROR && !close_as_told(session, msg->method))
		websocket_close(&relay->ws, WSLAY_CODE_INTERNAL_SERVER_ERROR,
				npamp_str("the service ended the session with an error"));
	else if (msg->last)
		websocket_close(&relay->ws, WSLAY_CODE_GOING_AWAY, npamp_str(""));
}

static void session_check(struct relay *relay)
{
	struct session *session = session_of(relay);

	if (!(session->client_ended || loop_draining) || session->unanswered ||
	    npamp_congested(relay->assoc->conn) || websocket_congested(&relay->ws) ||
	    !task_due(relay->ws.link->task, session->quiet_at))
		return;
	if (session->client_ended)
		close_and_tell(session, WSLAY_CODE_NORMAL_CLOSURE, "");
	else
		close_and_tell(session, WSLAY_CODE_GOING_AWAY, "the gateway is stopping");
}

static struct problem session_open(struct relay *relay, struct npamp_span target)
{
	struct npamp_message opener = { .kind = NPAMP_REQUEST, .session = true };
	const char *query = memchr(target.ptr, '?', target.len);
	struct npamp_span path = query ? span_of(target.ptr, query - target.ptr) : target;
	static struct npamp_failure why;

	path.len -= path.ptr[path.len - 1] == '/';
	if (!npamp_span_is(path, CBOR_PATH) && !npamp_span_is(path, JSON_PATH))
		return refusal(403, "sessions are at " CBOR_PATH " and " JSON_PATH);
	opener.content = npamp_span_is(path, CBOR_PATH) ? NPAMP_CONTENT_CBOR : NPAMP_CONTENT_JSON;
	relay->exchange = npamp_send(relay->assoc->conn, &opener, &why);
	why.retry_safe = true;
	return relay->exchange < 0 ? problem_of(&why) : (struct problem){};
}

static struct relay *session_new(struct link *link, struct watch *assoc, bool ingress)
{
	static const struct relay_ops ops = {
		.ws = { .message = on_message, .closed = on_closed, .broken = on_broken },
		.open = session_open,
		.take = session_take,
		.check = session_check,
	};
	struct session *session = must(calloc(1, sizeof(*session)));

	relay_init(&session->relay, &ops, link, assoc, ingress);
	return &session->relay;
}

static void nlip_take(struct caller *caller, const struct npamp_message *msg)
{
	struct job *job;

	if (msg->kind != NPAMP_REQUEST || !msg->session) {
		caller_fetch(caller, msg);
		return;
	}
	job = caller_add_job(caller, msg);
	if (!job)
		return;
	dial_begin(job, msg->content == NPAMP_CONTENT_CBOR ? CBOR_PATH : JSON_PATH);
	job_attach(job, msg->exchange);
	job->relay->exchange = msg->exchange;
	session_take(job->relay, msg);
}

const struct mapping nlip_mapping = {
	.class = NPAMP_CLASS_NLIP,
	.root = "/nlip",
	.request = client_carry,
	.take = nlip_take,
	.relay = session_new,
};
