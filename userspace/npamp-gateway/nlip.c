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
#include "tunnel.h"

#define CBOR_PATH	"/nlip/ws"
#define JSON_PATH	"/nlip/ws/text"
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
	char method[WEBSOCKET_CLOSE_SIZE];
	struct npamp_message end = {
		.kind = is_ingress(session) || is_orderly(code) ? NPAMP_END : NPAMP_ERROR,
		.exchange = session->relay.exchange,
		.method = websocket_describe_close(method, code, reason),
	};

	npamp_send(conn, &end, NULL);
	/* Ingress closes its association instead. */
	if (!is_ingress(session) && end.kind == NPAMP_END)
		npamp_cancel(conn, session->relay.exchange);
}

/* A requester's error would overtake its events.  Closing the association does not. */
static void on_broken(struct websocket *ws, const char *why)
{
	struct relay *relay = &session_of(ws)->relay;

	if (ws->server)
		return;
	if (ws->started)
		refuse_request(relay->assoc, relay->exchange, NPAMP_E_NOT_DELIVERED, "%s", why);
	else
		refuse_unstarted(relay->assoc, relay->exchange, "%s", why);
}

static void close_and_tell(struct session *session, unsigned int code, const char *reason)
{
	websocket_close(&session->relay.ws, code, npamp_str(reason));
	on_closed(&session->relay.ws, code, npamp_str(reason));
}

static void take_end(struct session *session, const struct npamp_message *msg)
{
	if (websocket_close_as_told(&session->relay.ws, msg->method)) {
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

	if (relay->ws.closed || !msg->exchange || msg->exchange != relay->exchange)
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
	else if (msg->kind == NPAMP_ERROR && !websocket_close_as_told(&relay->ws, msg->method))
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

/* Either end may speak first, so the request that opens a session is empty. */
static struct problem session_open(struct relay *relay, struct npamp_span target)
{
	struct npamp_message opener = { .kind = NPAMP_REQUEST, .session = true };
	struct npamp_span path = take_until(&target, "?");
	static struct npamp_failure why;

	path.len -= path.ptr[path.len - 1] == '/';
	if (!relay->to_gateway && !npamp_span_is(path, CBOR_PATH) &&
	    !npamp_span_is(path, JSON_PATH))
		return refusal(403, "the service takes no WebSocket at this path; sessions are at "
			       CBOR_PATH " and " JSON_PATH);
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

/* Ingress has had the WebSocket opened already.  For a native caller, it is opened now. */
static struct job *job_for_session(struct caller *caller, const struct npamp_message *opener)
{
	const char *path = opener->content == NPAMP_CONTENT_CBOR ? CBOR_PATH : JSON_PATH;
	struct job *job;

	TAILQ_FOREACH(job, &caller->jobs, entry)
		if (dial_awaits_opener(job))
			return job;
	job = caller_add_job(caller, opener);
	if (job)
		dial_begin(job, npamp_str(path), NULL);
	return job;
}

static void nlip_take(struct caller *caller, const struct npamp_message *msg)
{
	struct job *job;

	if (msg->kind == NPAMP_REQUEST && msg->session) {
		job = job_for_session(caller, msg);
		if (!job)
			return;
		job_attach(job, msg->exchange);
		job->relay->exchange = msg->exchange;
		session_take(job->relay, msg);
	} else if (is_tunnelled(msg) && is_handshake(msg->http)) {
		job = fetch_admits(&caller->assoc, msg) ? caller_add_job(caller, msg) : NULL;
		if (job)
			dial_begin(job, msg->http->target, msg);
	} else {
		caller_fetch(caller, msg);
	}
}

const struct mapping nlip_mapping = {
	.class = NPAMP_CLASS_NLIP,
	.root = "/nlip",
	.request = client_carry,
	.take = nlip_take,
	.relay = session_new,
};
