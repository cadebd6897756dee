// SPDX-License-Identifier: MIT
/* Ingress: a task for each client, with an association of its own. */
#include <sys/socket.h>

#include "admit.h"
#include "fields.h"
#include "ingress.h"
#include "listen.h"
#include "mapping.h"
#include "relay.h"
#include "request.h"
#include "response.h"

#define IDLE_MS		(15 * 60 * 1000)

enum state {
	READING,	/* a request, or nothing yet */
	ANSWERING,	/* the request has gone; it stays in the input until it is answered */
	OPENING,	/* a WebSocket, once the association is made */
	RELAYING,
	FINISHING,	/* what remains is written, and input is discarded */
	OVER,
};

struct client {
	struct task task;
	struct link link;
	struct http_reader reader;
	struct response response;
	struct watch assoc;
	struct relay *relay;
	struct client **holder;	/* see client_hold() */
	struct task *producer;
	enum state state;
	__s64 exchange;
	__u64 deadline;		/* of READING or FINISHING; 0 until it is needed */
	bool checked;		/* the head of the request */
	bool reused;		/* the association is older than the request */
};

/* With no host name in it, so that connecting never waits for a look-up. */
static char service[NPAMP_ADDRESS_SIZE];

void client_hold(struct client *client, struct client **holder, struct task *task)
{
	*holder = client;
	client->holder = holder;
	client->producer = task;
}

bool client_congested(const struct client *client)
{
	return link_congested(&client->link);
}

static void enter(struct client *client, enum state state)
{
	if (client->holder) {
		*client->holder = NULL;
		client->holder = NULL;
		task_wake(client->producer);
		task_wake(&client->task);
	}
	client->state = state;
	client->deadline = 0;
}

static void next_request(struct client *client)
{
	enter(client, client->response.closing ? FINISHING : READING);
	client->response = (struct response){};
	client->exchange = 0;
	client->checked = false;
}

void client_refuse(struct client *client, struct problem problem)
{
	struct response *response = &client->response;

	if (response->framing == FRAMING_UNKNOWN) {
		service_complain("%u: %s", problem.status, problem.detail);
		response->closing |= response->old || client->state != ANSWERING || loop_draining;
		problem_put(&client->link, &problem, response->head, response->closing);
		http_reader_next(&client->reader);
		next_request(client);
		return;
	}
	service_complain("a response was cut: %s", problem.detail);
	if (response->framing == FRAMING_CLOSE)
		link_abort(&client->link);
	enter(client, response->framing == FRAMING_CLOSE ? OVER : FINISHING);
}

/* Makes the association if need be, and sends @msg unless that is NULL. */
static bool carry(struct client *client, const struct npamp_message *msg)
{
	struct watch *assoc = &client->assoc;
	struct npamp_conn *conn = assoc->conn;
	struct npamp_failure why;

	client->reused = conn;
	if (!conn) {
		conn = npamp_connect(service, &settings.options, &why);
		if (conn)
			task_watch(&client->task, assoc, conn);
	}
	if (conn && msg)
		client->exchange = npamp_send(conn, msg, &why);
	if (conn && client->exchange >= 0)
		return true;
	why.retry_safe = true;
	client_refuse(client, problem_of(&why));
	return false;
}

void client_carry(struct client *client, struct npamp_http *http, struct npamp_span body)
{
	carry(client, &(struct npamp_message){
		.kind = NPAMP_REQUEST, .http = http, .body = body, .timeout_ns = settings.timeout_ns
	});
}

static void send_request(struct client *client, struct npamp_http *http)
{
	client->response.closing = !client->reader.keep_alive;
	http->trailer_count = 0;
	keep_end_to_end(http);
	enter(client, ANSWERING);
	settings.mapping->request(client, http, http_body(&client->reader));
}

static void open_websocket(struct client *client, const struct npamp_http *http)
{
	struct problem problem = {};

	enter(client, OPENING);
	watch_close(&client->assoc);
	if (!carry(client, NULL))
		return;
	client->relay = settings.mapping->relay(&client->link, &client->assoc, true);
	if (client->relay->ops->open)
		problem = client->relay->ops->open(client->relay, http->target);
	client->exchange = client->relay->exchange;
	if (problem.status)
		client_refuse(client, problem);
}

/* A refusal that is known at once is an HTTP response.  A later one is a close frame. */
static void accept_websocket(struct client *client)
{
	struct watch *assoc = &client->assoc;
	struct npamp_http http;

	if (assoc->failure) {
		client_refuse(client, problem_of(assoc->failure));
	} else if (watch_is_settled(assoc)) {
		http = http_view(&client->reader);
		request_accept_websocket(&client->link, &http);
		http_reader_next(&client->reader);
		websocket_start(&client->relay->ws);
		enter(client, RELAYING);
	}
}

static void take_head(struct client *client)
{
	struct http_reader *reader = &client->reader;
	struct npamp_http http = request_view(reader);
	struct problem problem = request_check_size(reader);

	client->response.head = reader->parser.method == HTTP_HEAD;
	client->response.old = reader->old;
	if (!client->checked && !problem.status)
		problem = request_check_head(reader, &http);

	if (problem.status)
		client_refuse(client, problem);
	else if (reader->done && request_is_websocket(reader, &http))
		open_websocket(client, &http);
	else if (reader->done)
		send_request(client, &http);
	else if (!client->checked && !reader->old &&
		 header_lists(&http, "expect", npamp_str("100-continue")))
		put_literal(&client->link, "HTTP/1.1 100 Continue\r\n\r\n");
	client->checked = client->state == READING && reader->has_head;
}

static void await_request(struct client *client)
{
	struct link *link = &client->link;

	client->deadline = client->deadline ?: loop_now + IDLE_MS;
	if (!link->eof && !loop_draining && !task_due(&client->task, client->deadline))
		return;
	enter(client, buffer_len(&link->out) || link_unacknowledged(link) ? FINISHING : OVER);
}

static void await_rest(struct client *client)
{
	client->deadline = client->deadline ?: loop_now + settings.read_ms;
	if (client->link.eof)
		client_refuse(client, refusal(400, "the request is cut short"));
	else if (task_due(&client->task, client->deadline))
		client_refuse(client, refusal(408, "the request came too slowly"));
}

static void read_request(struct client *client)
{
	struct http_reader *reader = &client->reader;
	bool had_begun = reader->begun, has_news = !had_begun;

	if (link_congested(&client->link))
		return;
	http_read(reader);
	if (!reader->done && link_fill(&client->link)) {
		http_read(reader);
		has_news = true;
	}
	/* A head has one period for all of it, and a body one for each piece. */
	if (has_news && (reader->has_head || had_begun != reader->begun))
		client->deadline = 0;

	if (reader->refusal)
		client_refuse(client, refusal(reader->refusal, reader->why));
	else if (reader->has_head && has_news)
		take_head(client);

	if (client->state != READING)
		return;
	if (reader->begun)
		await_rest(client);
	else if (buffer_len(&client->link.in) > reader->parsed)
		task_wake(&client->task);
	else
		await_request(client);
}

/* The service closed the association while it was idle, and never saw the request. */
static bool is_stale(const struct client *client, const struct npamp_failure *why)
{
	return client->reused && why->retry_safe &&
	       (why->reason == NPAMP_R_PEER_CLOSED || why->reason == NPAMP_R_PEER_DRAINING ||
		why->reason == NPAMP_R_LINK);
}

static void take_failure(struct client *client, const struct npamp_failure *why)
{
	struct npamp_http http;

	if (client->response.framing != FRAMING_UNKNOWN || !is_stale(client, why)) {
		client_refuse(client, problem_of(why));
		return;
	}
	watch_close(&client->assoc);
	http = request_view(&client->reader);
	send_request(client, &http);
}

void client_answer(struct client *client, const struct npamp_message *msg)
{
	bool begins = client->response.framing == FRAMING_UNKNOWN;
	const char *why;

	client->response.closing |= begins && loop_draining;
	why = response_put(&client->response, &client->link, msg);
	if (why) {
		client_refuse(client, (struct problem){
			.status = 502, .error = NPAMP_E_ENVELOPE_MALFORMED, .detail = why
		});
		watch_close(&client->assoc);
		return;
	}
	if (begins)
		http_reader_next(&client->reader);
	if (client->holder)
		task_wake(&client->task);
	if (msg->kind != NPAMP_EVENT && !msg->more)
		next_request(client);
}

static void take_message(struct client *client, const struct npamp_message *msg)
{
	bool is_ours = msg->exchange && msg->exchange == client->exchange;

	if (msg->kind == NPAMP_REQUEST && (!client->relay || client->relay->exchange))
		refuse_request(&client->assoc, msg->exchange, NPAMP_E_METHOD_UNSUPPORTED,
			       "an HTTP client takes no requests");
	else if (is_ours && msg->kind == NPAMP_FAILED &&
		 (client->state == ANSWERING || client->state == OPENING))
		take_failure(client, msg->failure);
	else if (client->relay)
		client->relay->ops->take(client->relay, msg);
	else if (is_ours && client->state == ANSWERING)
		client_answer(client, msg);
}

static bool has_room(const struct client *client)
{
	return client->relay ? relay_has_room(client->relay) : !link_congested(&client->link);
}

/* A client that has only stopped sending still gets its answer. */
static void watch_client(struct client *client)
{
	if (link_is_gone(&client->link))
		enter(client, OVER);
	else if (client->link.ready & POLLRDHUP)
		response_probe(&client->response, &client->link);
}

/* Closing the association cancels its work, but a WebSocket's last messages go first. */
static void finish(struct client *client)
{
	bool done = link_finish(&client->link, true);

	client->deadline = client->deadline ?: loop_now + ORPHAN_MS;
	if (!client->relay || !client->relay->ws.started || watch_is_flushed(&client->assoc) ||
	    task_due(&client->task, client->deadline)) {
		relay_free(client->relay);
		client->relay = NULL;
		watch_close(&client->assoc);
	}
	if (done && !client->assoc.conn)
		enter(client, OVER);
}

static void client_free(struct client *client)
{
	task_end(&client->task);
	relay_free(client->relay);
	watch_close(&client->assoc);
	http_reader_release(&client->reader);
	link_release(&client->link);
	free(client);
}

static void client_run(struct task *task)
{
	struct client *client = (struct client *)task;
	struct watch *assoc = &client->assoc;
	const struct npamp_message *msg;
	bool congested;

	while ((msg = watch_next(assoc, has_room(client))))
		take_message(client, msg);
	if (client->state == READING && assoc->ended)
		watch_close(assoc);

	if (client->state == READING)
		read_request(client);
	if (client->state == OPENING)
		accept_websocket(client);
	if (client->state == RELAYING)
		relay_run(client->relay);
	if (client->state == RELAYING && client->relay->ws.closed)
		enter(client, FINISHING);

	congested = client_congested(client);
	link_flush(&client->link);
	if (client->holder && congested && !client_congested(client))
		task_wake(client->producer);
	if (client->state == ANSWERING || client->state == OPENING)
		watch_client(client);
	if (client->state != OVER)
		watch_flush(assoc, has_room(client));
	if (client->state == FINISHING)
		finish(client);
	if (client->state == OVER)
		client_free(client);
}

static int accept_client(int listener)
{
	int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct client *client;
	const char *why;

	if (fd < 0)
		return -1;
	client = must(calloc(1, sizeof(*client)));
	task_begin(&client->task, client_run);
	link_init(&client->link, &client->task);
	http_reader_init(&client->reader, &client->link, HTTP_REQUEST);
	link_open(&client->link, fd, false);
	/* During a drain, the first run decides whether it has sent anything. */
	client->link.ready |= POLLIN;
	why = admit_connection(fd);
	if (why)
		client_refuse(client, refusal(403, why));
	return 0;
}

void ingress_start(void)
{
	struct sockaddr_npamp address = parse_address(settings.to);

	npamp_address_format(&address, service);
	admit_setup(listen_host());
	loop_listen(listen_open(), accept_client);
}
