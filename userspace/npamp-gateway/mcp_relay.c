// SPDX-License-Identifier: MIT
#include <search.h>

#include "mcp_relay.h"

/* Some servers never answer a cancelled request, so the oldest are forgotten. */
#define MAX_ABANDONED	4096

static void call_enter(struct mcp_call *call, struct mcp_calls *set)
{
	call->set = set;
	must(tsearch(call, &set->by_id, span_order));
	TAILQ_INSERT_TAIL(&set->list, call, entry);
	set->count++;
	set->listening += call->listens;
}

static struct mcp_call *call_new(struct mcp_calls *set, const struct npamp_jsonrpc *rpc)
{
	struct mcp_call *call = must(malloc(sizeof(*call) + rpc->id.len));
	char *room = (char *)(call + 1);

	*call = (struct mcp_call){
		.id = span_keep(&room, rpc->id),
		.lists = mcp_is(rpc, "tools/list"),
		.continues = mcp_param(rpc, "cursor"),
		.listens = mcp_is(rpc, "subscriptions/listen"),
	};
	call_enter(call, set);
	return call;
}

static struct npamp_span call_unhold(struct mcp_relay *relay, struct mcp_call *call)
{
	struct npamp_span held = call->held;

	relay->held_size -= held.len ? held.len + sizeof(*call) : 0;
	call->held = span_of(NULL, 0);
	return held;
}

/* No message from the association names @call after this. */
static void call_leave(struct mcp_relay *relay, struct mcp_call *call)
{
	if (call->exchange)
		npamp_set_data(relay->watch.conn, call->exchange, NULL);
	call->exchange = 0;
	span_free(call_unhold(relay, call));
	quota_return(&memory_quota, &call->memory, 0);
	tdelete(call, &call->set->by_id, span_order);
	TAILQ_REMOVE(&call->set->list, call, entry);
	call->set->count--;
	call->set->listening -= call->listens;
}

static void call_free(struct mcp_relay *relay, struct mcp_call *call)
{
	call_leave(relay, call);
	free(call);
}

static void call_abandon(struct mcp_relay *relay, struct mcp_call *call)
{
	call_leave(relay, call);
	call_enter(call, &relay->abandoned);
	if (relay->abandoned.count > MAX_ABANDONED)
		call_free(relay, TAILQ_FIRST(&relay->abandoned.list));
}

void mcp_relay_init(struct mcp_relay *relay,
		    void (*deliver)(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
				    struct mcp_call *call))
{
	*relay = (struct mcp_relay){ .deliver = deliver };
	TAILQ_INIT(&relay->asked.list);
	TAILQ_INIT(&relay->served.list);
	TAILQ_INIT(&relay->abandoned.list);
}

void mcp_relay_release(struct mcp_relay *relay)
{
	struct mcp_calls *sets[] = { &relay->asked, &relay->served, &relay->abandoned };

	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		while (sets[i]->count)
			call_free(relay, TAILQ_FIRST(&sets[i]->list));
	watch_close(&relay->watch);
}

static void fail_exchange(struct mcp_relay *relay, __s64 exchange, const struct npamp_failure *why)
{
	struct npamp_message failed = {
		.kind = NPAMP_FAILED,
		.exchange = exchange,
		.error = why->error,
		.retry_safe = why->retry_safe,
		.body = npamp_str(why->text),
	};

	npamp_send(relay->watch.conn, &failed, NULL);
}

void mcp_relay_fail(struct mcp_relay *relay, struct mcp_call *call,
		    const struct npamp_failure *why)
{
	struct npamp_jsonrpc error;

	if (call->set == &relay->asked) {
		error = mcp_make_error(call->id, MCP_REFUSED, why);
		relay->deliver(relay, &error, call);
		mcp_unmake(&error);
	} else {
		fail_exchange(relay, call->exchange, why);
	}
	call_free(relay, call);
}

void mcp_relay_fail_served(struct mcp_relay *relay, const struct npamp_failure *why)
{
	struct npamp_failure failure = *why;
	struct mcp_call *call;

	while ((call = TAILQ_FIRST(&relay->served.list))) {
		failure.retry_safe = call->held.len;
		fail_exchange(relay, call->exchange, &failure);
		if (call->held.len)
			call_free(relay, call);
		else
			call_abandon(relay, call);
	}
}

void mcp_relay_refuse(struct mcp_relay *relay, const struct npamp_message *msg,
		      const struct npamp_failure *why)
{
	service_complain("%s", why->text);
	if (why->reason)
		npamp_report(relay->watch.conn, msg, why->reason, 0);
	if (msg->exchange)
		fail_exchange(relay, msg->exchange, why);
}

static void take_request(struct mcp_relay *relay, const struct npamp_message *msg)
{
	const struct npamp_jsonrpc *rpc = msg->jsonrpc;
	struct npamp_failure why;
	struct mcp_call *call;

	/* The library frees an id when its exchange ends, which may be before we hear of that. */
	if (mcp_call_find(&relay->abandoned, rpc->id) || mcp_call_find(&relay->served, rpc->id)) {
		why = mcp_refusal(NPAMP_R_GATEWAY,
				  "a cancelled request with this id may still be answered; use another id");
		mcp_relay_refuse(relay, msg, &why);
		return;
	}
	call = call_new(&relay->served, rpc);
	call->exchange = msg->exchange;
	call->effect = msg->effect;
	npamp_set_data(relay->watch.conn, call->exchange, call);
	relay->deliver(relay, rpc, call);
}

/* @cancel is the notification for the program, or NULL if the other end sent none. */
static void stop_serving(struct mcp_relay *relay, struct mcp_call *call,
			 const struct npamp_jsonrpc *cancel)
{
	struct npamp_jsonrpc made;

	if (call->held.len) {
		call_free(relay, call);
		return;
	}
	call_abandon(relay, call);
	if (cancel) {
		relay->deliver(relay, cancel, call);
		return;
	}
	made = mcp_make_cancel(call->id);
	relay->deliver(relay, &made, call);
	mcp_unmake(&made);
}

/* In revision 2026-07-28 a server ends a client's subscription with the client's id. */
static struct mcp_call *find_subscription(struct mcp_calls *set, struct npamp_span id)
{
	struct mcp_call *call = mcp_call_find(set, id);

	return call && call->listens ? call : NULL;
}

static void take_cancel(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc)
{
	struct mcp_call *call = mcp_call_find(&relay->served, rpc->cancels);

	if (call) {
		stop_serving(relay, call, rpc);
		return;
	}
	call = find_subscription(&relay->asked, rpc->cancels);
	if (call) {
		relay->deliver(relay, rpc, call);
		npamp_cancel(relay->watch.conn, call->exchange);
		call_free(relay, call);
	}
}

static void take_outcome(struct mcp_relay *relay, struct mcp_call *call,
			 const struct npamp_message *msg)
{
	const struct npamp_jsonrpc *rpc = msg->jsonrpc;
	struct npamp_failure why;

	if (rpc && span_equal(rpc->id, call->id)) {
		relay->deliver(relay, rpc, call);
		call_free(relay, call);
		return;
	}
	/* An error with the id null names its request only by its exchange. */
	if (msg->failure)
		why = *msg->failure;
	else
		why = mcp_loss("the request got no answer: %.160s",
			       rpc ? mcp_error_text(rpc) : "it was cancelled");
	mcp_relay_fail(relay, call, &why);
}

void mcp_relay_take(struct mcp_relay *relay, const struct npamp_message *msg)
{
	struct mcp_call *call = msg->data;

	if (msg->kind == NPAMP_REQUEST)
		take_request(relay, msg);
	else if (msg->kind == NPAMP_NOTIFY && msg->jsonrpc->cancels.len)
		take_cancel(relay, msg->jsonrpc);
	else if (msg->kind == NPAMP_NOTIFY)
		relay->deliver(relay, msg->jsonrpc, NULL);
	else if (call && call->set == &relay->asked)
		take_outcome(relay, call, msg);
	else if (call)
		stop_serving(relay, call, NULL);
	else if (msg->kind == NPAMP_FAILED && !msg->exchange)
		service_complain("%s", msg->failure->text);
}

struct mcp_call *mcp_relay_ask(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
			       struct npamp_failure *why)
{
	if (!mcp_call_find(&relay->asked, rpc->id))
		return call_new(&relay->asked, rpc);
	*why = mcp_refusal(NPAMP_R_MESSAGE, "a request with this id is still open");
	return NULL;
}

static __s64 send_message(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc, __s64 exchange,
			  struct mcp_call *call, struct npamp_failure *why)
{
	struct npamp_message msg = {
		.exchange = exchange,
		.data = call,
		.timeout_ns = call && !call->listens ? settings.timeout_ns : 0,
		.body = rpc->body,
		.jsonrpc = rpc,
	};

	return npamp_send(relay->watch.conn, &msg, why);
}

void mcp_relay_send_call(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
			 struct mcp_call *call)
{
	struct npamp_failure why;
	__s64 exchange = send_message(relay, rpc, 0, call, &why);

	if (exchange > 0) {
		call->exchange = exchange;
		return;
	}
	why.retry_safe = true;
	mcp_relay_fail(relay, call, &why);
}

static int send_reply(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
		      struct npamp_failure *why)
{
	struct mcp_call *call = mcp_call_find(&relay->served, rpc->id) ?:
				mcp_call_find(&relay->abandoned, rpc->id);
	__s64 result = 0;

	if (!call || call->held.len)
		return 0;
	if (call->exchange)
		result = send_message(relay, rpc, call->exchange, NULL, why);
	if (result < 0) {
		why->retry_safe = false;
		fail_exchange(relay, call->exchange, why);
	}
	call_free(relay, call);
	return result < 0 ? result : 0;
}

/* The library gives up the exchange of a request that the program cancels. */
static int send_cancel(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
		       struct npamp_failure *why)
{
	struct mcp_call *call = mcp_call_find(&relay->asked, rpc->cancels) ?:
				find_subscription(&relay->served, rpc->cancels);
	struct npamp_failure ended;
	int err = 0;

	if (!call)
		return 0;
	if (call->exchange)
		err = send_message(relay, rpc, 0, NULL, why);
	if (call->set == &relay->served) {
		ended = mcp_loss("the server has ended the subscription");
		fail_exchange(relay, call->exchange, &ended);
	}
	call_free(relay, call);
	return err;
}

int mcp_relay_send(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
		   struct npamp_failure *why)
{
	if (mcp_is_reply(rpc))
		return send_reply(relay, rpc, why);
	if (rpc->cancels.len)
		return send_cancel(relay, rpc, why);
	return send_message(relay, rpc, 0, NULL, why);
}

void mcp_relay_hold(struct mcp_relay *relay, struct mcp_call *call,
		    const struct npamp_jsonrpc *rpc)
{
	call->held = span_copy(rpc->body);
	relay->held_size += call->held.len + sizeof(*call);
}

void mcp_relay_resume(struct mcp_relay *relay, struct mcp_calls *set,
		      void (*resume)(struct mcp_relay *relay, const struct npamp_jsonrpc *rpc,
				     struct mcp_call *call))
{
	struct mcp_call *call, *next;
	struct npamp_jsonrpc rpc;

	for (call = TAILQ_FIRST(&set->list); call; call = next) {
		next = TAILQ_NEXT(call, entry);
		if (!call->held.len)
			continue;
		rpc = mcp_make(call_unhold(relay, call));
		resume(relay, &rpc, call);
		mcp_unmake(&rpc);
	}
}
