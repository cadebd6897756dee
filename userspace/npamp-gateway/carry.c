// SPDX-License-Identifier: MIT
/* A client's request as an exchange on its association, and what comes back. */
#include "client.h"
#include "fields.h"
#include "tunnel.h"

/* Egress gives up sooner, so this passes only for a service that ignores the question. */
#define ASK_NS	(45 * 1000000000ULL)

/* NTLM and Negotiate authenticate a connection, and not a request. */
static bool binds_connection(const struct npamp_http *http)
{
	struct npamp_span scheme = header_value(http, "authorization");

	return skip_prefix(&scheme, npamp_str("NTLM")) ||
	       skip_prefix(&scheme, npamp_str("Negotiate"));
}

static void carry(struct client *client, const struct npamp_message *msg)
{
	struct npamp_failure why;
	int err = lease_take(&client->lease, &client->task, &why);
	struct npamp_conn *conn = client->lease.assoc.conn;

	client->queued = err == -EAGAIN;
	client->personal |= binds_connection(msg->http);
	if (client->queued)
		return;
	if (!err)
		client->exchange = (client->on_reply ? tunnel_send : npamp_send)(conn, msg, &why);
	if (!err && client->exchange > 0)
		return;
	why.retry_safe = true;
	client_refuse(client, problem_of(&why));
}

void client_carry(struct client *client, struct npamp_http *http, struct npamp_span body)
{
	carry(client, &(struct npamp_message){
		.kind = NPAMP_REQUEST, .http = http, .body = body, .timeout_ns = settings.timeout_ns
	});
}

void client_ask(struct client *client, struct npamp_http *http, enum npamp_effect label,
		client_reply_fn *on_reply)
{
	client->on_reply = on_reply;
	carry(client, &(struct npamp_message){
		.kind = NPAMP_REQUEST,
		.id = npamp_str(NPAMP_GATEWAY_ID),
		.label = label,
		.http = http,
		.timeout_ns = ASK_NS,
	});
}

/*
 * Whether a question failed because no gateway will answer it.  Rules that list the
 * allowed methods may not have the question's, and still allow what follows it.
 */
static bool finds_no_gateway(const struct npamp_failure *why)
{
	if (why->error != NPAMP_E_SAFETY_POLICY || why->reason == NPAMP_R_RATE)
		return why->error == NPAMP_E_METHOD_UNSUPPORTED || why->reason == NPAMP_R_DEADLINE;
	service_complain("going on without the client's path and headers: %s", why->text);
	return true;
}

static void take_reply(struct client *client, const struct npamp_message *msg)
{
	client_reply_fn *on_reply = client->on_reply;
	struct npamp_span outcome = {};
	struct npamp_message reply;
	struct npamp_http http;

	client->on_reply = NULL;
	client->exchange = 0;
	if (!msg->outcome) {
		client->personal = true;
		npamp_cancel(client->lease.assoc.conn, msg->exchange);
	}
	msg = msg->kind == NPAMP_RESPONSE && msg->outcome ? tunnel_open(msg) : NULL;
	if (msg && msg->http->header_count && is_field(msg->http->headers, TUNNEL_FIELD))
		outcome = msg->http->headers->value;
	if (!outcome.len) {
		on_reply(client, NULL, outcome);
		return;
	}
	http = *msg->http;
	http.headers++;
	http.header_count--;
	reply = *msg;
	reply.http = &http;
	on_reply(client, &reply, outcome);
}

static void take_failure(struct client *client, const struct npamp_message *msg)
{
	struct npamp_failure why = *msg->failure;

	if (client->state != OPENING && client->response.framing == FRAMING_UNKNOWN &&
	    lease_retry(&client->lease, &why)) {
		client->exchange = 0;
		client->queued = true;
	} else if (client->on_reply && finds_no_gateway(&why)) {
		take_reply(client, msg);
	} else {
		client_refuse(client, problem_of(&why));
	}
}

void client_take(struct client *client, const struct npamp_message *msg)
{
	struct relay *relay = client->relay;
	bool is_ours = msg->exchange && msg->exchange == client->exchange &&
		       client->state >= ANSWERING && client->state <= OPENING;

	if (msg->kind == NPAMP_REQUEST && (!relay || relay->ops->open))
		refuse_request(&client->lease.assoc, msg->exchange, NPAMP_E_METHOD_UNSUPPORTED,
			       "an HTTP client takes no requests");
	else if (is_ours && msg->kind == NPAMP_FAILED)
		take_failure(client, msg);
	else if (is_ours && client->on_reply)
		take_reply(client, msg);
	else if (relay)
		relay->ops->take(relay, msg);
	else if (is_ours)
		client_answer(client, msg);
}
