// SPDX-License-Identifier: MIT
/*
 * An LMOS WebSocket as an association.  libnpamp finds the exchange of each
 * message; this file covers what the two sides cannot say to each other.
 */
#include "egress.h"
#include "mapping.h"

/* Requests that were given up, whose late answers are dropped. */
#define MAX_MUTED	64
/* Open requests from the association.  Some messages search them all. */
#define MAX_INCOMING	4096

/* What is needed of a request later.  It is its exchange's data. */
struct request {
	TAILQ_ENTRY(request) link;
	__s64 exchange;
	struct npamp_lmos ids;
	const char *opposite;	/* the type that stops its stream, or NULL */
	bool incoming;		/* the WebSocket's other end answers it */
	char text[];
};

TAILQ_HEAD(request_list, request);

struct lmos {
	struct relay relay;
	struct request_list outgoing, incoming, muted;
	size_t incoming_count, muted_count;
	size_t awaited;		/* open requests that are not subscriptions */
	bool failed;		/* the association's end has cut a request */
	bool unsubscribing;	/* the cancels that come now follow from that */
};

static struct lmos *lmos_of(void *first_member)
{
	return first_member;
}

static const char *opposite_of(const struct npamp_lmos *message)
{
	if (message->pattern == NPAMP_LMOS_ACTION)
		return "cancelAction";
	if (message->pattern != NPAMP_LMOS_SUBSCRIBE)
		return NULL;
	if (npamp_span_is(message->type, "observeProperty"))
		return "unobserveProperty";
	return npamp_span_is(message->type, "subscribeAllEvents") ? "unsubscribeAllEvents" :
								    "unsubscribeEvent";
}

static struct request *request_new(const struct npamp_lmos *message)
{
	struct request *request = must(malloc(sizeof(*request) + message->thing.len +
					      message->message_id.len +
					      message->correlation_id.len + message->name.len));
	char *room = request->text;

	*request = (struct request){
		.ids.pattern = message->pattern,
		.ids.content = message->content,
		.ids.capital_id = message->capital_id,
		.ids.name_key = message->name_key,
		.opposite = opposite_of(message),
	};
	request->ids.thing = span_keep(&room, message->thing);
	request->ids.message_id = span_keep(&room, message->message_id);
	request->ids.correlation_id = span_keep(&room, message->correlation_id);
	request->ids.name = span_keep(&room, message->name);
	return request;
}

static void request_open(struct lmos *lmos, const struct npamp_lmos *message, __s64 exchange,
			 bool incoming)
{
	struct request *request = request_new(message);

	request->exchange = exchange;
	request->incoming = incoming;
	TAILQ_INSERT_TAIL(incoming ? &lmos->incoming : &lmos->outgoing, request, link);
	lmos->incoming_count += incoming;
	lmos->awaited += message->pattern != NPAMP_LMOS_SUBSCRIBE;
	npamp_set_data(lmos->relay.assoc->conn, exchange, request);
}

static void request_close(struct lmos *lmos, struct request *request)
{
	npamp_set_data(lmos->relay.assoc->conn, request->exchange, NULL);
	lmos->incoming_count -= request->incoming;
	lmos->awaited -= request->ids.pattern != NPAMP_LMOS_SUBSCRIBE;
	TAILQ_REMOVE(request->incoming ? &lmos->incoming : &lmos->outgoing, request, link);
	free(request);
}

static bool has_id(const struct request *request, struct npamp_span id)
{
	return id.len && (span_equal(request->ids.message_id, id) ||
			  span_equal(request->ids.correlation_id, id));
}

static struct request *find_muted(struct lmos *lmos, struct npamp_span id)
{
	struct request *request = TAILQ_FIRST(&lmos->muted);

	while (request && !has_id(request, id))
		request = TAILQ_NEXT(request, link);
	return request;
}

static void unmute(struct lmos *lmos, struct request *request)
{
	TAILQ_REMOVE(&lmos->muted, request, link);
	lmos->muted_count--;
	free(request);
}

static void mute(struct lmos *lmos, const struct npamp_lmos *message)
{
	struct request *request = request_new(message);

	TAILQ_INSERT_TAIL(&lmos->muted, request, link);
	if (++lmos->muted_count > MAX_MUTED)
		unmute(lmos, TAILQ_FIRST(&lmos->muted));
}

/* Ids get reused, and then the answers are the new request's. */
static void unmute_id(struct lmos *lmos, struct npamp_span id)
{
	struct request *request;

	while ((request = find_muted(lmos, id)))
		unmute(lmos, request);
}

/* Whether a stream that is still wanted would stop with @request's. */
static bool has_twin(const struct lmos *lmos, const struct request *request)
{
	const struct request *other;

	if (request->ids.pattern != NPAMP_LMOS_SUBSCRIBE)
		return false;
	TAILQ_FOREACH(other, &lmos->incoming, link)
		if (other != request && other->opposite == request->opposite &&
		    span_equal(other->ids.thing, request->ids.thing) &&
		    span_equal(other->ids.name, request->ids.name))
			return true;
	return false;
}

/* The requester has cancelled, or its deadline has passed: say so in LMOS. */
static void give_up(struct lmos *lmos, const struct request *request)
{
	struct npamp_lmos parsed;
	struct npamp_span stop;

	mute(lmos, &request->ids);
	if (!request->opposite || has_twin(lmos, request))
		return;
	if (npamp_lmos_reply(&stop, &request->ids, request->opposite, NULL, NULL, span_of(NULL, 0)))
		must(NULL);
	websocket_send(&lmos->relay.ws, request->ids.content, stop);
	if (!npamp_lmos_parse(&parsed, stop, request->ids.content, NULL)) {
		mute(lmos, &parsed);
		npamp_lmos_release(&parsed);
	}
	free((void *)stop.ptr);
}

static void answer_failure(struct lmos *lmos, const struct npamp_lmos *request,
			   const struct npamp_failure *why)
{
	struct problem problem = problem_of(why);
	struct npamp_lmos ids = *request;
	struct buffer error = {};
	struct npamp_span start;
	char status[16];

	/* An error names no action or property, and its status is a text. */
	ids.name.len = 0;
	snprintf(status, sizeof(status), "%u", problem.status);
	if (npamp_lmos_reply(&start, &ids, "error", status, NULL, span_of(NULL, 0)))
		must(NULL);
	buffer_add(&error, start);
	problem_extend(&error, request->content, &problem);
	websocket_answer(&lmos->relay.ws, request->content, buffer_span(&error));
	buffer_release(&error);
	free((void *)start.ptr);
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

	if (is_answer && find_muted(lmos, message->correlation_id))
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
	struct npamp_message failure = { .kind = NPAMP_FAILED, .body = npamp_str(why) };
	struct request *request;

	if (!ws->server)
		service_complain("%s", why);
	TAILQ_FOREACH(request, &lmos->incoming, link) {
		failure.exchange = request->exchange;
		if (npamp_may_send(lmos->relay.assoc->conn, request->exchange))
			npamp_send(lmos->relay.assoc->conn, &failure, NULL);
	}
}

static void on_closed(struct websocket *ws, unsigned int code, struct npamp_span reason)
{
	char why[64];

	if (TAILQ_EMPTY(&lmos_of(ws)->incoming))
		return;
	snprintf(why, sizeof(why), "the WebSocket was closed with code %u", code);
	on_broken(ws, why);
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

/* The cancel that ends the action's stream will need no cancelAction of ours. */
static void note_cancel_action(struct lmos *lmos, const struct npamp_lmos *message)
{
	struct request *request;

	TAILQ_FOREACH(request, &lmos->incoming, link)
		if (request->ids.pattern == NPAMP_LMOS_ACTION &&
		    has_id(request, message->correlation_id))
			request->opposite = NULL;
}

/* At the limit, a request that ends others still passes. */
static bool takes_request(struct lmos *lmos, const struct npamp_message *msg)
{
	bool stops = msg->lmos->pattern == NPAMP_LMOS_UNSUBSCRIBE;
	size_t limit = npamp_span_is(msg->lmos->type, "cancelAction") ? 2 * MAX_INCOMING :
									MAX_INCOMING;

	if (lmos->relay.ws.closed)
		refuse_request(lmos->relay.assoc, msg->exchange, NPAMP_E_NOT_DELIVERED,
			       "the WebSocket has closed");
	else if (!stops && lmos->incoming_count >= limit)
		refuse_request(lmos->relay.assoc, msg->exchange, NPAMP_E_NOT_DELIVERED,
			       "the gateway takes %d open requests on an association", MAX_INCOMING);
	else
		return true;
	return false;
}

static void take_request(struct lmos *lmos, const struct npamp_message *msg)
{
	const struct npamp_lmos *message = msg->lmos;
	struct npamp_message done = { .kind = NPAMP_DONE, .exchange = msg->exchange };

	unmute_id(lmos, message->message_id);
	unmute_id(lmos, message->correlation_id);
	if (npamp_span_is(message->type, "cancelAction"))
		note_cancel_action(lmos, message);
	/* An unsubscribe has no reply of its own. */
	lmos->unsubscribing = message->pattern == NPAMP_LMOS_UNSUBSCRIBE;
	if (lmos->unsubscribing)
		npamp_send(lmos->relay.assoc->conn, &done, NULL);
	else
		request_open(lmos, message, msg->exchange, true);
}

static void take_ending(struct lmos *lmos, struct request *request,
			const struct npamp_message *msg)
{
	/* libnpamp makes these itself, with no id, before it shows anything else. */
	bool unsubscribed = lmos->unsubscribing && !msg->id.len;
	bool cancelled = request->ids.pattern == NPAMP_LMOS_ACTION && !request->opposite;

	if (!request->incoming) {
		answer_failure(lmos, &request->ids, msg->failure);
		lmos->failed |= msg->failure->reason == NPAMP_R_PEER_CLOSED;
	} else if (!unsubscribed && !cancelled) {
		give_up(lmos, request);
	}
}

static void lmos_take(struct relay *relay, const struct npamp_message *msg)
{
	struct lmos *lmos = lmos_of(relay);
	struct request *request = msg->data;
	bool cut = msg->kind == NPAMP_FAILED ||
		   (msg->kind == NPAMP_CANCEL && request && request->incoming);

	if (msg->kind == NPAMP_REQUEST && !takes_request(lmos, msg))
		return;
	if (msg->id.len)
		lmos->unsubscribing = false;
	if (msg->body.len)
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
	while (!TAILQ_EMPTY(&lmos->muted))
		unmute(lmos, TAILQ_FIRST(&lmos->muted));
}

static struct relay *lmos_relay(struct link *link, struct watch *assoc, bool ingress)
{
	static const struct relay_ops ops = {
		.ws = { .message = on_message, .closed = on_closed, .broken = on_broken },
		.take = lmos_take,
		.check = lmos_check,
		.release = lmos_release,
	};
	struct lmos *lmos = must(calloc(1, sizeof(*lmos)));

	relay_init(&lmos->relay, &ops, link, assoc, ingress);
	TAILQ_INIT(&lmos->outgoing);
	TAILQ_INIT(&lmos->incoming);
	TAILQ_INIT(&lmos->muted);
	return &lmos->relay;
}

static void lmos_greet(struct caller *caller)
{
	caller->websocket = caller_add_job(caller, NULL);
	caller->closing = true;
	dial_begin(caller->websocket, "");
}

static void refuse_late(struct caller *caller, const struct npamp_message *msg)
{
	if (msg->kind == NPAMP_REQUEST)
		refuse_request(&caller->assoc, msg->exchange, NPAMP_E_NOT_DELIVERED,
			       "the WebSocket has closed");
}

const struct mapping lmos_mapping = {
	.class = NPAMP_CLASS_LMOS,
	.subprotocol = "lmosprotocol",
	.greet = lmos_greet,
	.take = refuse_late,
	.relay = lmos_relay,
};
