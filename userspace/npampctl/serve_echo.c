// SPDX-License-Identifier: MIT
/* npampctl serve --echo */
#include "output.h"
#include "serve.h"

/* The command line promises one form of echo for every LMOS request, whatever it asks. */
static void echo_as_status(struct client *client, const struct npamp_message *request)
{
	struct npamp_message reply = { .kind = NPAMP_RESPONSE, .exchange = request->exchange };

	if (npamp_lmos_reply(&reply.body, request->lmos, "actionStatus", "completed",
			     "output", request->body))
		die("cannot make a reply");
	client_send(client, &reply);
	free((void *)reply.body.ptr);
}

static void echo_request(struct client *client, const struct npamp_message *request)
{
	struct npamp_message reply = {
		.exchange = request->exchange, .compose = true,
		.content = request->content, .media = request->media, .body = request->body,
	};
	struct npamp_message done = { .kind = NPAMP_DONE, .exchange = request->exchange };
	struct npamp_http http = {};

	if (request->http) {
		http.headers = find_header(request->http, "content-type");
		http.header_count = !!http.headers;
		reply.http = &http;
	}
	if (request->lmos && !request->lmos->web_thing)
		echo_as_status(client, request);
	else
		client_send(client, &reply);
	/* A subscription would otherwise stay open after its one event. */
	if (request->asks == NPAMP_ASKS_EVENTS)
		npamp_send(client->watch.conn, &done, NULL);
}

void echo_handle(struct client *client, const struct npamp_message *msg)
{
	struct npamp_message event = {
		.kind = msg->kind == NPAMP_END ? NPAMP_END : NPAMP_EVENT,
		.exchange = msg->exchange,
		.content = msg->content,
		.body = msg->body,
		.resumable = service.resumable,
	};

	if (msg->kind == NPAMP_NOTIFY)
		print_payload(msg->body, true);
	else if (msg->kind == NPAMP_REQUEST && !msg->session)
		echo_request(client, msg);
	else if (msg->session && (msg->kind == NPAMP_EVENT || msg->kind == NPAMP_END ||
				  (msg->kind == NPAMP_REQUEST && msg->body.len)))
		client_send(client, &event);
}
