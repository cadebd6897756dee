// SPDX-License-Identifier: MIT
/* npampctl serve --echo */
#include "output.h"
#include "serve.h"

static void echo_lmos(struct npamp_conn *conn, struct npamp_message *reply,
		      const struct npamp_message *request)
{
	if (npamp_lmos_reply(&reply->body, request->lmos, "actionStatus", "completed",
			     "output", request->body))
		die("cannot make an LMOS reply");
	answer(conn, reply);
	free((void *)reply->body.ptr);
}

static void echo_request(struct npamp_conn *conn, const struct npamp_message *request)
{
	struct npamp_message reply = {
		.kind = NPAMP_RESPONSE, .exchange = request->exchange,
		.content = request->content, .media = request->media, .body = request->body,
	};
	struct npamp_http http = {};

	if (request->lmos) {
		echo_lmos(conn, &reply, request);
		return;
	}
	if (request->http) {
		http.headers = find_header(request->http, "content-type");
		http.header_count = !!http.headers;
		reply.http = &http;
	}
	answer(conn, &reply);
}

void echo_handle(const struct service *service, struct client *client,
		 const struct npamp_message *msg)
{
	struct npamp_message event = {
		.kind = msg->kind == NPAMP_END ? NPAMP_END : NPAMP_EVENT,
		.exchange = msg->exchange,
		.content = msg->content,
		.body = msg->body,
		.resumable = service->resumable,
	};

	if (msg->kind == NPAMP_NOTIFY)
		print_payload(msg->body, true);
	else if (msg->kind == NPAMP_REQUEST && !msg->session)
		echo_request(client->conn, msg);
	else if (msg->session && (msg->kind == NPAMP_EVENT || msg->kind == NPAMP_END ||
				  (msg->kind == NPAMP_REQUEST && msg->body.len)))
		answer(client->conn, &event);
}
