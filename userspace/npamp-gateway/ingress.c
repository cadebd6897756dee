// SPDX-License-Identifier: MIT
/* Ingress: a task for each client, which reads its requests and writes the answers. */
#include <sys/socket.h>

#include "admit.h"
#include "client.h"
#include "fields.h"
#include "listen.h"
#include "mapping.h"

#define IDLE_MS		(15 * 60 * 1000)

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

void client_enter(struct client *client, enum client_state state)
{
	if (client->holder) {
		*client->holder = NULL;
		client->holder = NULL;
		task_wake(client->producer);
		task_wake(&client->task);
	}
	client->state = state;
	client->deadline = 0;
	client->queued = false;
}

struct npamp_http client_request(struct client *client)
{
	return request_view(&client->reader);
}

void client_drop_request(struct client *client)
{
	http_reader_next(&client->reader);
	quota_return(&memory_quota, &client->memory, 0);
}

static void next_request(struct client *client)
{
	client_enter(client, client->response.closing ? FINISHING : READING);
	client->response = (struct response){};
	client->exchange = 0;
	client->on_reply = NULL;
	client->checked = false;
}

void client_refuse(struct client *client, struct problem problem)
{
	struct response *response = &client->response;
	struct npamp_http http = {};

	if (response->framing == FRAMING_UNKNOWN) {
		if (client->reader.has_head)
			http = client_request(client);
		if (!problem.error && problem.status != 426)
			request_report(&http, problem.status);
		problem.origin = admitted_origin(&http);
		service_complain("%u: %s", problem.status, problem.detail);
		response->closing |= response->old || client->state != ANSWERING || loop_draining;
		problem_put(&client->link, &problem, response->head, response->closing);
		client_drop_request(client);
		next_request(client);
		return;
	}
	service_complain("a response was cut: %s", problem.detail);
	if (response->framing == FRAMING_CLOSE)
		link_abort(&client->link);
	client_enter(client, response->framing == FRAMING_CLOSE ? OVER : FINISHING);
}

/* It runs again for a request that has waited for an association. */
static void dispatch(struct client *client, struct npamp_http *http)
{
	struct http_reader *reader = &client->reader;
	bool websocket = request_is_websocket(reader, http);

	quota_return(&memory_quota, &client->memory, reader->body.len);
	client->response.closing = !reader->keep_alive;
	http->trailer_count = 0;
	keep_end_to_end(http);
	client_enter(client, websocket ? ASKING : ANSWERING);
	if (websocket)
		upgrade_begin(client, http);
	else
		settings.mapping->request(client, http, http_body(reader));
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
	else if (reader->done)
		dispatch(client, &http);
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
	client_enter(client,
		     buffer_len(&link->out) || link_unacknowledged(link) ? FINISHING : OVER);
}

static void await_rest(struct client *client)
{
	client->deadline = client->deadline ?: loop_now + settings.read_ms;
	if (client->link.eof)
		client_refuse(client, refusal(400, "the request is cut short"));
	else if (task_due(&client->task, client->deadline))
		client_refuse(client, refusal(408, "the request came too slowly"));
}

/* A body whose length is not announced may come to the most that is allowed. */
static bool has_memory(struct client *client)
{
	const struct http_reader *reader = &client->reader;
	bool chunked = reader->parser.flags & F_CHUNKED;

	if (!client->checked || (chunked ? reader->body.len : reader->announced) <= SMALL_MESSAGE ||
	    quota_take(&memory_quota, &client->memory, chunked ? MAX_MESSAGE : reader->announced,
		       &client->task))
		return true;
	/* The wait is not the client's fault. */
	client->deadline = 0;
	if (link_is_gone(&client->link))
		client_enter(client, OVER);
	return false;
}

static void read_request(struct client *client)
{
	struct http_reader *reader = &client->reader;
	bool had_begun = reader->begun, has_news = !had_begun;

	if (link_congested(&client->link) || !has_memory(client))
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

void client_answer(struct client *client, const struct npamp_message *msg)
{
	bool begins = client->response.framing == FRAMING_UNKNOWN;
	const char *why;

	client->response.closing |= begins && loop_draining;
	why = response_put(&client->response, &client->link, msg);
	if (why) {
		/* The rest of the response may still come, so the association is spent. */
		client->personal = true;
		client->response.closing = true;
		client_refuse(client, (struct problem){
			.status = 502,
			.error = NPAMP_E_ENVELOPE_MALFORMED,
			.detail = why,
			.cause = cause_name(CAUSE_MALFORMED),
		});
		return;
	}
	if (begins)
		client_drop_request(client);
	if (client->holder)
		task_wake(&client->task);
	if (msg->kind != NPAMP_EVENT && !msg->more)
		next_request(client);
}

/* The answer to a handshake can be behind messages that wait for it. */
static bool has_room(const struct client *client)
{
	if (client->state == ASKING)
		return buffer_len(&client->relay->ws.early) < MAX_MESSAGE;
	return client->relay ? relay_has_room(client->relay) : !link_congested(&client->link);
}

/* A client that has only stopped sending still gets its answer. */
static void watch_client(struct client *client)
{
	if (link_is_gone(&client->link))
		client_enter(client, OVER);
	else if (client->link.ready & POLLRDHUP)
		response_probe(&client->response, &client->link);
}

/* Closing an association cancels what is open on it.  Any other may serve another client. */
static void end_lease(struct client *client)
{
	bool clean = !client->exchange && !client->relay && !client->personal;

	relay_free(client->relay);
	client->relay = NULL;
	lease_end(&client->lease, clean);
}

/* A WebSocket's last messages go before its association. */
static void finish(struct client *client)
{
	bool done = link_finish(&client->link, true);

	client->deadline = client->deadline ?: loop_now + ORPHAN_MS;
	if (!client->relay || !client->relay->ws.started ||
	    watch_is_flushed(&client->lease.assoc) || task_due(&client->task, client->deadline))
		end_lease(client);
	if (done && !client->lease.assoc.conn)
		client_enter(client, OVER);
}

static void client_free(struct client *client)
{
	end_lease(client);
	quota_return(&memory_quota, &client->memory, 0);
	task_end(&client->task);
	buffer_release(&client->accepted);
	http_reader_release(&client->reader);
	link_release(&client->link);
	free(client);
}

static void flush_link(struct client *client)
{
	bool was_congested = client_congested(client);

	link_flush(&client->link);
	if (client->holder && was_congested && !client_congested(client))
		task_wake(client->producer);
}

static void client_run(struct task *task)
{
	struct client *client = (struct client *)task;
	struct watch *assoc = &client->lease.assoc;
	const struct npamp_message *msg;
	struct npamp_http http;

	while ((msg = watch_next(assoc, has_room(client))))
		client_take(client, msg);
	if (client->state == READING && (assoc->ended || (pool_is_short() && !client->personal)))
		end_lease(client);

	if (client->queued) {
		http = client_request(client);
		dispatch(client, &http);
	}
	if (client->state == READING)
		read_request(client);
	if (client->state == OPENING)
		upgrade_finish(client);
	if (client->state == RELAYING)
		relay_run(client->relay);
	if (client->state == RELAYING && client->relay->ws.closed)
		client_enter(client, FINISHING);

	flush_link(client);
	if (client->state >= ANSWERING && client->state <= OPENING)
		watch_client(client);
	if (client->state != OVER)
		lease_flush(&client->lease, has_room(client));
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
	admit_setup(listen_host());
	if (settings.mapping->load)
		settings.mapping->load();
	pool_setup();
	listen_open(accept_client);
}
