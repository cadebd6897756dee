// SPDX-License-Identifier: MIT
/*
 * An LMOS WebSocket as an association.  libnpamp finds the exchange of each
 * message; this file covers what the two sides cannot say to each other.
 */
#include "lmos.h"

/* Open requests from the association.  Some messages search them all. */
#define MAX_INCOMING	4096
/* With this many reads and writes open, their sender waits, and so stays under that limit. */
#define MAX_OUTGOING	(MAX_INCOMING / 4)

/* What is needed of a request later.  It is its exchange's data. */
struct request {
	TAILQ_ENTRY(request) link;
	__s64 exchange;
	struct npamp_lmos *ids;
	bool incoming;		/* the WebSocket's other end answers it */
};

TAILQ_HEAD(request_list, request);

struct lmos {
	struct relay relay;
	struct request_list outgoing, incoming;
	struct late_set late;
	size_t incoming_count;
	size_t singles;		/* outgoing requests that have a single reply */
	size_t awaited;		/* open requests that are not subscriptions */
	bool failed;		/* the association's end has cut a request */
};

static struct lmos *lmos_of(void *first_member)
{
	return first_member;
}

static void count_request(struct lmos *lmos, const struct request *request, int step)
{
	lmos->incoming_count += request->incoming ? step : 0;
	lmos->awaited += request->ids->pattern != NPAMP_LMOS_SUBSCRIBE ? step : 0;
	if (request->ids->pattern == NPAMP_LMOS_SINGLE && !request->incoming)
		lmos->singles += step;
	lmos->relay.full = lmos->singles >= MAX_OUTGOING;
}

static void request_open(struct lmos *lmos, const struct npamp_lmos *message, __s64 exchange,
			 bool incoming)
{
	struct request *request = must(malloc(sizeof(*request)));

	*request = (struct request){
		.exchange = exchange, .ids = must(npamp_lmos_copy(message)), .incoming = incoming
	};
	TAILQ_INSERT_TAIL(incoming ? &lmos->incoming : &lmos->outgoing, request, link);
	count_request(lmos, request, 1);
	npamp_set_data(lmos->relay.assoc->conn, exchange, request);
}

static void request_close(struct lmos *lmos, struct request *request)
{
	if (lmos->relay.assoc->conn)
		npamp_set_data(lmos->relay.assoc->conn, request->exchange, NULL);
	count_request(lmos, request, -1);
	TAILQ_REMOVE(request->incoming ? &lmos->incoming : &lmos->outgoing, request, link);
	free(request->ids);
	free(request);
}

/* Whether a subscription that is still wanted would stop with @request's. */
static bool is_still_wanted(const struct lmos *lmos, const struct request *request)
{
	const struct npamp_lmos *ids = request->ids;
	const struct request *other;

	if (ids->pattern != NPAMP_LMOS_SUBSCRIBE)
		return false;
	TAILQ_FOREACH(other, &lmos->incoming, link)
		if (other != request && other->ids->operation == ids->operation &&
		    span_equal(other->ids->thing, ids->thing) &&
		    span_equal(other->ids->name, ids->name))
			return true;
	return false;
}

/* The requester has cancelled, or its deadline has passed: say so in LMOS. */
static void give_up(struct lmos *lmos, const struct request *request)
{
	const char *opposite = npamp_lmos_opposite(request->ids);
	struct npamp_lmos parsed;
	struct npamp_span stop;

	late_add(&lmos->late, request->ids);
	if (!opposite || is_still_wanted(lmos, request))
		return;
	if (npamp_lmos_reply(&stop, request->ids, opposite, NULL, NULL, span_of(NULL, 0)))
		must(NULL);
	websocket_send(&lmos->relay.ws, request->ids->content, stop);
	if (!npamp_lmos_parse(&parsed, stop, request->ids->content, NULL)) {
		late_add(&lmos->late, &parsed);
		npamp_lmos_release(&parsed);
	}
	free((void *)stop.ptr);
}

static void answer_failure(struct lmos *lmos, const struct npamp_lmos *request,
			   const struct npamp_failure *why)
{
	struct problem problem = problem_of(why);
	char type[PROBLEM_TYPE_SIZE];
	struct npamp_span error;

	if (npamp_lmos_error(&error, request, problem.status, problem_type(&problem, type),
			     problem_title(&problem), why))
		must(NULL);
	websocket_answer(&lmos->relay.ws, request->content, error);
	free((void *)error.ptr);
}

/* Whether an open request could be the one that an answer with no correlation id is for. */
static bool may_be_awaited(const struct lmos *lmos, const struct npamp_lmos *answer)
{
	const struct request *request;

	TAILQ_FOREACH(request, &lmos->incoming, link) {
		const struct npamp_lmos *ids = request->ids;

		if (answer->name.len && ids->name.len ? span_equal(answer->name, ids->name) :
							ids->pattern == NPAMP_LMOS_SINGLE)
			return true;
	}
	return false;
}

static bool drops_as_late(struct lmos *lmos, const struct npamp_lmos *answer)
{
	struct late *late = late_find(&lmos->late, answer);

	if (!late || (!answer->correlation_id.len && may_be_awaited(lmos, answer)))
		return false;
	late_answered(&lmos->late, late, answer);
	return true;
}

static bool is_gateways_own(const struct npamp_lmos *message)
{
	return span_is_caseless(message->type, GATEWAY_REQUEST) ||
	       span_is_caseless(message->type, GATEWAY_RESPONSE);
}

/* A message of unknown type is a request, unless it answered one. */
static bool has_opened(const struct lmos *lmos, const struct npamp_lmos *message, __s64 exchange)
{
	const struct request *request;

	if (message->pattern != NPAMP_LMOS_UNKNOWN)
		return message->pattern < NPAMP_LMOS_REPLY;
	TAILQ_FOREACH(request, &lmos->incoming, link)
		if (request->exchange == exchange)
			return false;
	return true;
}

static void carry(struct lmos *lmos, const struct npamp_lmos *message, struct npamp_span body)
{
	struct npamp_message msg = { .content = message->content, .body = body, .lmos = message };
	bool is_answer = message->pattern >= NPAMP_LMOS_REPLY;
	struct npamp_failure why;
	__s64 exchange;

	if ((is_answer && drops_as_late(lmos, message)) || is_gateways_own(message))
		return;
	if (message->pattern != NPAMP_LMOS_SUBSCRIBE && !is_answer)
		msg.timeout_ns = settings.timeout_ns;
	exchange = npamp_send(lmos->relay.assoc->conn, &msg, &why);
	why.retry_safe = true;
	if (exchange < 0 && is_answer)
		service_complain("an answer was dropped: %s", why.text);
	else if (exchange < 0)
		answer_failure(lmos, message, &why);
	else if (has_opened(lmos, message, exchange))
		request_open(lmos, message, exchange, false);
}

static void on_broken(struct websocket *ws, const char *why)
{
	struct lmos *lmos = lmos_of(ws);
	struct npamp_message failure = {
		.kind = NPAMP_FAILED, .body = npamp_str(why), .retry_safe = !ws->started
	};
	struct request *request;

	if (!ws->server)
		service_complain("%s", why);
	TAILQ_FOREACH(request, &lmos->incoming, link) {
		failure.exchange = request->exchange;
		if (npamp_may_send(lmos->relay.assoc->conn, request->exchange))
			npamp_send(lmos->relay.assoc->conn, &failure, NULL);
	}
}

/* LMOS has no message for a close, so the gateways use one of their own. */
static void tell_close(struct relay *relay, unsigned int code, struct npamp_span reason)
{
	char text[WEBSOCKET_CLOSE_SIZE];
	struct npamp_message msg = {
		.kind = NPAMP_NOTIFY,
		.body = lmos_compose_own(GATEWAY_RESPONSE, "close",
					 websocket_describe_close(text, code, reason)),
	};

	npamp_send(relay->assoc->conn, &msg, NULL);
	free((void *)msg.body.ptr);
}

static void on_closed(struct websocket *ws, unsigned int code, struct npamp_span reason)
{
	struct lmos *lmos = lmos_of(ws);
	char why[64];

	snprintf(why, sizeof(why), "the WebSocket was closed with code %u", code);
	if (!TAILQ_EMPTY(&lmos->incoming))
		on_broken(ws, why);
	if (lmos->relay.to_gateway)
		tell_close(&lmos->relay, code, reason);
}

/* The requester has gone, so its work is stopped before the WebSocket is. */
static void take_close(struct lmos *lmos, const struct npamp_message *msg)
{
	struct buffer text = {};
	struct request *request;

	lmos_read_member(&text, msg->body, "close");
	while ((request = TAILQ_FIRST(&lmos->incoming))) {
		give_up(lmos, request);
		request_close(lmos, request);
	}
	if (!websocket_close_as_told(&lmos->relay.ws, buffer_span(&text)))
		websocket_close(&lmos->relay.ws, WSLAY_CODE_GOING_AWAY, npamp_str(""));
	buffer_release(&text);
}

static void on_message(struct websocket *ws, enum npamp_content content, struct npamp_span body)
{
	struct npamp_failure why;
	struct npamp_lmos message;

	if (!npamp_lmos_parse(&message, body, content, &why)) {
		carry(lmos_of(ws), &message, body);
		npamp_lmos_release(&message);
	} else if (ws->server) {
		why.retry_safe = true;
		answer_failure(lmos_of(ws), &(struct npamp_lmos){ .content = content }, &why);
	} else {
		/* It may be the answer for which some request would wait for ever. */
		websocket_close(ws, WSLAY_CODE_INVALID_FRAME_PAYLOAD_DATA, npamp_str(why.text));
		on_broken(ws, why.text);
	}
}

/* At the limit, a request that ends others still passes. */
static bool takes_request(struct lmos *lmos, const struct npamp_message *msg)
{
	bool stops = msg->lmos->pattern == NPAMP_LMOS_UNSUBSCRIBE ||
		     span_is_caseless(msg->lmos->method, "cancelAction");
	struct watch *assoc = lmos->relay.assoc;

	if (lmos->relay.ws.closed)
		refuse_unstarted(assoc, msg->exchange, "the WebSocket has closed");
	else if (is_gateways_own(msg->lmos))
		refuse_request(assoc, msg->exchange, NPAMP_E_METHOD_UNSUPPORTED,
			       "a gateway's request is not for the WebSocket");
	else if (lmos->incoming_count >= (stops ? 2 * MAX_INCOMING : MAX_INCOMING))
		refuse_message(assoc, msg, NPAMP_R_BUSY, NPAMP_E_NOT_DELIVERED,
			       "the gateway takes %d open requests on an association",
			       MAX_INCOMING);
	else
		return true;
	return false;
}

static void take_request(struct lmos *lmos, const struct npamp_message *msg)
{
	struct npamp_message done = { .kind = NPAMP_DONE, .exchange = msg->exchange };

	late_forget(&lmos->late, msg->lmos);
	/* Only in the Web Thing Protocol has an unsubscribe a reply of its own. */
	if (msg->lmos->pattern == NPAMP_LMOS_UNSUBSCRIBE && !msg->lmos->web_thing)
		npamp_send(lmos->relay.assoc->conn, &done, NULL);
	else
		request_open(lmos, msg->lmos, msg->exchange, true);
}

static void take_ending(struct lmos *lmos, struct request *request,
			const struct npamp_message *msg)
{
	if (!request->incoming) {
		answer_failure(lmos, request->ids, msg->failure);
		lmos->failed |= msg->failure->reason == NPAMP_R_PEER_CLOSED;
	} else if (!msg->cancelled) {
		give_up(lmos, request);
	}
}

static void relay_take(struct relay *relay, const struct npamp_message *msg)
{
	struct lmos *lmos = lmos_of(relay);
	struct request *request = msg->data;
	bool cut = msg->kind == NPAMP_FAILED ||
		   (msg->kind == NPAMP_CANCEL && request && request->incoming);

	if (msg->kind == NPAMP_NOTIFY && is_gateways_own(msg->lmos)) {
		take_close(lmos, msg);
		return;
	}
	if (msg->kind == NPAMP_REQUEST && !takes_request(lmos, msg))
		return;
	/* Anything else that has no request is the rest of an answer to a gateway's own. */
	if (msg->body.len && (request || msg->kind == NPAMP_REQUEST || msg->kind == NPAMP_NOTIFY))
		websocket_send(&relay->ws, msg->content, msg->body);

	if (msg->kind == NPAMP_REQUEST)
		take_request(lmos, msg);
	else if (cut && request)
		take_ending(lmos, request, msg);
	else if (cut)
		service_complain("%s", msg->failure->text);
	if (request && (cut || msg->last))
		request_close(lmos, request);
}

static void lmos_check(struct relay *relay)
{
	struct lmos *lmos = lmos_of(relay);

	if (relay->assoc->ended)
		websocket_close(&relay->ws, lmos->failed ? WSLAY_CODE_INTERNAL_SERVER_ERROR :
				WSLAY_CODE_GOING_AWAY, npamp_str("the association has ended"));
	else if (loop_draining && !lmos->awaited)
		websocket_close(&relay->ws, WSLAY_CODE_GOING_AWAY,
				npamp_str("the gateway is stopping"));
}

static void lmos_release(struct relay *relay)
{
	struct lmos *lmos = lmos_of(relay);

	while (!TAILQ_EMPTY(&lmos->outgoing))
		request_close(lmos, TAILQ_FIRST(&lmos->outgoing));
	while (!TAILQ_EMPTY(&lmos->incoming))
		request_close(lmos, TAILQ_FIRST(&lmos->incoming));
	late_release(&lmos->late);
}

struct relay *lmos_relay(struct link *link, struct watch *assoc, bool ingress)
{
	static const struct relay_ops ops = {
		.ws = { .message = on_message, .closed = on_closed, .broken = on_broken },
		.take = relay_take,
		.check = lmos_check,
		.release = lmos_release,
	};
	struct lmos *lmos = must(calloc(1, sizeof(*lmos)));

	relay_init(&lmos->relay, &ops, link, assoc, ingress);
	TAILQ_INIT(&lmos->outgoing);
	TAILQ_INIT(&lmos->incoming);
	late_init(&lmos->late);
	return &lmos->relay;
}
