// SPDX-License-Identifier: MIT
/*
 * Opening a client's WebSocket.  Egress first makes the client's handshake with
 * the server, so that the client gets the server's own answer.
 */
#include "client.h"
#include "fields.h"
#include "mapping.h"
#include "tunnel.h"

/* With a native service, ingress answers the handshake by itself. */
static void put_own_choice(struct link *fields, const struct npamp_http *request)
{
	struct npamp_span protocol = npamp_str(settings.mapping->subprotocol);

	if (protocol.len && header_lists(request, "sec-websocket-protocol", protocol))
		put_field(fields, npamp_str("sec-websocket-protocol"), protocol);
}

static void take_answer(struct client *client, const struct npamp_message *reply,
			struct npamp_span outcome)
{
	struct npamp_http request = request_view(&client->reader), http;
	struct relay *relay = client->relay;
	struct problem problem = {};
	struct link fields = {};

	if (reply && (!npamp_span_is(outcome, TUNNEL_ACCEPTED) || !fields_are_text(reply->http))) {
		client->response.closing = true;
		client_answer(client, reply);
		return;
	}
	if (reply) {
		http = *reply->http;
		keep_end_to_end(&http);
		put_fields(&fields, http.headers, http.header_count, LENGTH_NONE);
	} else {
		put_own_choice(&fields, &request);
	}
	client->accepted = fields.out;
	client_enter(client, OPENING);
	relay->to_gateway = reply;
	if (relay->ops->open)
		problem = relay->ops->open(relay, request.target);
	client->exchange = relay->exchange;
	if (problem.status)
		client_refuse(client, problem);
}

/* It has the effect of what it opens, so a ceiling refuses it before the server sees it. */
void upgrade_begin(struct client *client, struct npamp_http *http)
{
	/* It gets a new association, which has all that ingress has learnt of the service. */
	if (!client->relay) {
		lease_end(&client->lease, !client->personal);
		client->lease.own = true;
		client->relay = settings.mapping->relay(&client->link, &client->lease.assoc, true);
	}
	client_ask(client, http, client->relay->ops->open ? NPAMP_EFFECT_NON_IDEMPOTENT_WRITE :
		   NPAMP_EFFECT_READ_ONLY, take_answer);
}

/* A refusal that is known at once is an HTTP response.  A later one is a close frame. */
void upgrade_finish(struct client *client)
{
	struct watch *assoc = &client->lease.assoc;
	char accept[WEBSOCKET_ACCEPT_LEN + 1];
	struct link *link = &client->link;
	struct npamp_http http;

	/* A gateway's server has accepted, and may have spoken and closed already. */
	if (assoc->failure && !client->relay->to_gateway) {
		client_refuse(client, problem_of(assoc->failure));
		return;
	}
	if (!watch_is_settled(assoc))
		return;
	http = http_view(&client->reader);
	websocket_make_accept(accept, header_value(&http, "sec-websocket-key").ptr);
	put_status(link, 101, npamp_str("Switching Protocols"));
	put_literal(link, WEBSOCKET_UPGRADE);
	put_field(link, npamp_str("sec-websocket-accept"), npamp_str(accept));
	link_add(link, buffer_span(&client->accepted));
	put_literal(link, "\r\n");
	buffer_release(&client->accepted);
	client_drop_request(client);
	websocket_start(&client->relay->ws);
	client_enter(client, RELAYING);
}
