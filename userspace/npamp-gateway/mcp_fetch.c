// SPDX-License-Identifier: MIT
/* A server on Streamable HTTP: each message is a POST, and its response may be a stream. */
#include "credential.h"
#include "fields.h"
#include "job.h"
#include "mcp_headers.h"
#include "mcp_server.h"
#include "sse.h"
#include "url.h"

/* Calls that are at the server at once, and messages that wait before their sender does. */
#define MAX_CALLS	256
#define MAX_WAITING	256
/* Before a stream is opened again, unless the server has named a time. */
#define REOPEN_MS	1000
/* For the last notifications and the DELETE of a session. */
#define FINISH_MS	10000

enum purpose {
	CALL,		/* a request, and then the GET that resumes its stream */
	NOTIFICATION,
	REPLY,
	LISTEN,		/* the GET for the server's own messages */
	DELETE,
};

enum format { NO_HEAD, WHOLE, EVENTS, LINES };

/**
 * struct post - one HTTP request of the session
 * @entry: in the order of sending
 * @purpose: what it is for
 * @format: of its response's body
 * @job: its connection, or NULL while it waits
 * @id: of a call
 * @body: until it has a connection
 * @headers: those that are made from the body
 * @effect: as the kernel computed it
 * @sse: the stream of EVENTS
 * @lines: the unread part of LINES
 * @deadline: before which it waits, or once it has a @job, at which it is given up; or 0
 * @initializes: it is an initialize, or the notification that follows one
 * @listens: it is a subscriptions/listen
 * @answered: nothing more is needed of its response
 * @cancelled: it is to be dropped
 */
struct post {
	TAILQ_ENTRY(post) entry;
	enum purpose purpose;
	enum format format;
	struct job *job;
	struct npamp_span id, body;
	struct buffer headers;
	enum npamp_effect effect;
	struct sse sse;
	struct buffer lines;
	__u64 deadline;
	bool initializes, listens, answered, cancelled;
};

/* @session and @revision are from the answer to initialize.  @idle is a spare connection. */
struct fetcher {
	struct mcp_server server;
	const char *caller;

	TAILQ_HEAD(, post) posts;
	struct job *idle;
	struct npamp_span session, revision;
	__u64 finish_at;
	bool listening;
};

static struct post *add_post(struct fetcher *fetcher, enum purpose purpose)
{
	struct post *post = must(calloc(1, sizeof(*post)));

	post->purpose = purpose;
	post->effect = NPAMP_EFFECT_READ_ONLY;
	TAILQ_INSERT_TAIL(&fetcher->posts, post, entry);
	task_wake(fetcher->server.task);
	return post;
}

static void remove_post(struct fetcher *fetcher, struct post *post)
{
	TAILQ_REMOVE(&fetcher->posts, post, entry);
	if (post->job)
		job_free(post->job);
	span_free(post->id);
	span_free(post->body);
	free(post->headers.data);
	free(post->lines.data);
	sse_release(&post->sse);
	free(post);
}

/* Returns whether the server has to be told too.  Without a session, the close tells it. */
static bool cancel_call(struct fetcher *fetcher, struct npamp_span id)
{
	struct post *post;

	TAILQ_FOREACH(post, &fetcher->posts, entry) {
		if (span_equal(post->id, id) && !post->answered && !post->cancelled) {
			post->cancelled = true;
			return !post->body.len && !post->headers.data;
		}
	}
	return false;
}

static void fetcher_send(struct mcp_server *server, const struct npamp_jsonrpc *rpc,
			 enum npamp_effect effect)
{
	struct fetcher *fetcher = (struct fetcher *)server;
	struct post *post;

	if (rpc->cancels.len && !cancel_call(fetcher, rpc->cancels))
		return;
	post = add_post(fetcher, rpc->kind == NPAMP_REQUEST ? CALL :
				 rpc->kind == NPAMP_NOTIFY ? NOTIFICATION : REPLY);
	post->body = span_copy(rpc->body);
	post->effect = effect ?: post->effect;
	post->listens = mcp_is(rpc, "subscriptions/listen");
	if (post->purpose == CALL)
		post->id = span_copy(rpc->id);
	if (mcp_revision(rpc).len)
		mcp_add_headers(&post->headers, rpc, mcp_tool_find(&mcp_server_tools, rpc->tool));
	else
		post->initializes = mcp_is(rpc, post->purpose == CALL ? "initialize" :
									"notifications/initialized");
}

static void put_request(const struct fetcher *fetcher, struct post *post)
{
	const char *method = post->body.len ? "POST" : post->purpose == DELETE ? "DELETE" : "GET";
	struct npamp_span last_event = npamp_str(post->sse.last_id);
	struct link *link = &post->job->upstream.link;

	job_put_start(post->job, npamp_str(method), npamp_str(server_url.target));
	put_literal(link, "accept: application/json, text/event-stream\r\n");
	link_add(link, buffer_span(&post->headers));
	if (!post->headers.data && fetcher->session.len)
		put_field(link, npamp_str(MCP_SESSION_HEADER), fetcher->session);
	if (!post->headers.data && fetcher->revision.len)
		mcp_add_header(&link->out, "", MCP_VERSION_HEADER, fetcher->revision);
	if (last_event.len && is_field_text(last_event))
		put_field(link, npamp_str("last-event-id"), last_event);
	if (post->body.len) {
		put_literal(link, "content-type: application/json\r\n");
		put_length(link, post->body.len);
	}
	job_put_identity(post->job, post->effect);
	link_add(link, post->body);
}

static void drop_idle(struct fetcher *fetcher)
{
	if (fetcher->idle)
		job_free(fetcher->idle);
	fetcher->idle = NULL;
}

static void start(struct fetcher *fetcher, struct post *post)
{
	if (fetcher->idle && !fetch_is_idle(fetcher->idle))
		drop_idle(fetcher);
	post->job = fetcher->idle ?: job_new(fetcher->server.task, NULL, fetcher->caller);
	fetcher->idle = NULL;
	put_request(fetcher, post);
	span_free(post->body);
	post->body = span_of(NULL, 0);
	post->format = NO_HEAD;
	post->deadline = post->purpose == CALL || post->purpose == LISTEN ? 0 :
			 loop_now + JOB_ANSWER_MS;
}

/* Returns false, for the end of the post. */
static bool fail(struct fetcher *fetcher, struct post *post, struct npamp_failure why)
{
	struct mcp_server *server = &fetcher->server;

	if (!post->answered)
		service_complain("%s", why.text);
	if (post->purpose == CALL && !post->answered)
		server->owner->lose(server->task, post->id, &why);
	post->answered = true;
	return false;
}

static unsigned int status_of(const struct post *post)
{
	return post->job->reader.parser.status_code;
}

static void take_answer(struct fetcher *fetcher, struct post *post, const struct npamp_jsonrpc *rpc)
{
	post->answered = true;
	/* The connection can serve again if the stream ends soon. */
	post->deadline = loop_now + settings.keep_alive_ms;
	if (post->initializes && rpc->kind == NPAMP_RESPONSE) {
		span_free(fetcher->revision);
		fetcher->revision = span_copy(json_text(mcp_result(rpc, "protocolVersion")));
	}
}

static void take_text(struct fetcher *fetcher, struct post *post, struct npamp_span text)
{
	struct mcp_server *server = &fetcher->server;
	struct npamp_jsonrpc rpc;

	if (credential_is_echoed(&(struct npamp_http){}, text)) {
		fail(fetcher, post,
		     mcp_loss("the server's message repeats the credential, and is withheld"));
		return;
	}
	if (!mcp_server_parse(server, &rpc, text, post->id)) {
		npamp_jsonrpc_release(&rpc);
		return;
	}
	if (mcp_is_reply(&rpc) && span_equal(rpc.id, post->id))
		take_answer(fetcher, post, &rpc);
	if (npamp_span_is(rpc.id, "null"))
		fail(fetcher, post, mcp_loss("the server answered with status %u: %.160s",
					     status_of(post), mcp_error_text(&rpc)));
	else
		server->owner->take(server->task, &rpc);
	npamp_jsonrpc_release(&rpc);
}

static bool take_head(struct fetcher *fetcher, struct post *post)
{
	struct npamp_http http = http_view(&post->job->reader);
	struct npamp_span type = header_value(&http, "content-type");
	struct npamp_span session = trim(header_value(&http, MCP_SESSION_HEADER));
	bool succeeded = http.status / 100 == 2;

	if (http.status == 404 && fetcher->session.len && !post->headers.data &&
	    post->purpose != LISTEN) {
		fetcher->server.ended = "the server has ended the session";
		return false;
	}
	if (post->initializes && session.len && is_visible(session)) {
		span_free(fetcher->session);
		fetcher->session = span_copy(session);
	}
	/* Some servers send a subscription as lines of JSON. */
	post->format = !succeeded ? WHOLE :
		       skip_prefix(&type, npamp_str("text/event-stream")) ? EVENTS :
		       post->listens ? LINES : WHOLE;
	if (post->purpose == CALL || post->purpose == LISTEN)
		return post->purpose == CALL || post->format == EVENTS;

	if (!succeeded && post->purpose != DELETE)
		service_complain("the server has refused a message with status %u", http.status);
	if (post->initializes && succeeded && fetcher->server.watch && !fetcher->listening &&
	    !fetcher->finish_at) {
		add_post(fetcher, LISTEN);
		fetcher->listening = true;
	}
	post->answered = true;
	return post->job->reader.done;
}

/* Some servers send several messages as lines of one JSON body, as they do a subscription. */
static bool has_lines(struct npamp_span body)
{
	const char *end = memchr(body.ptr, '\n', chomp(body).len);
	struct npamp_jsonrpc first;
	bool whole;

	if (!end)
		return false;
	whole = !npamp_jsonrpc_parse(&first, span_of(body.ptr, end - body.ptr), NPAMP_CLASS_MCP,
				     NULL);
	npamp_jsonrpc_release(&first);
	return whole;
}

/* Returns the octets that it holds of a message that has not ended. */
static size_t take_body(struct fetcher *fetcher, struct post *post)
{
	struct http_reader *reader = &post->job->reader;
	struct npamp_span body = http_body(reader), text;
	size_t len;

	if (post->answered) {
		http_drop_body(reader);
		return 0;
	}
	if (post->format == WHOLE && reader->done && body.len && has_lines(body))
		post->format = LINES;
	if (post->format == WHOLE) {
		if (reader->done && body.len)
			take_text(fetcher, post, body);
		return body.len;
	}
	if (post->format == LINES)
		buffer_add(&post->lines, body);
	while ((len = buffer_next_line(&post->lines))) {
		take_text(fetcher, post, chomp(span_clip(buffer_span(&post->lines), len)));
		buffer_consume(&post->lines, len);
	}
	if (reader->done && buffer_len(&post->lines))
		take_text(fetcher, post, buffer_span(&post->lines));
	while (post->format == EVENTS && (text = sse_next(&post->sse, &body)).len)
		take_text(fetcher, post, text);
	http_drop_body(reader);
	return buffer_len(&post->lines) + sse_pending(&post->sse);
}

static void keep_connection(struct fetcher *fetcher, struct post *post)
{
	struct job *job = post->job;
	struct link *link = &job->upstream.link;

	if (!job->reader.done || !job->reader.keep_alive || link->deaf || buffer_len(&link->out))
		return;
	http_reader_next(&job->reader);
	job->deadline = loop_now + settings.keep_alive_ms;
	drop_idle(fetcher);
	fetcher->idle = job;
	post->job = NULL;
}

/* A server of revision 2025-11-25 may close a stream, and go on with it on a GET. */
static bool reopen(struct fetcher *fetcher, struct post *post)
{
	if (post->answered || post->headers.data ||
	    (post->purpose != LISTEN && (post->format != EVENTS || !post->sse.last_id)))
		return false;
	job_free(post->job);
	post->job = NULL;
	sse_restart(&post->sse);
	post->deadline = loop_now + (post->sse.retry_ms ?: REOPEN_MS);
	task_wake(fetcher->server.task);
	return true;
}

static bool end_response(struct fetcher *fetcher, struct post *post)
{
	const struct http_reader *reader = &post->job->reader;

	if (reopen(fetcher, post))
		return true;
	if (reader->done)
		fail(fetcher, post, mcp_loss("the server's response, with status %u, has no answer",
					     status_of(post)));
	else
		fail(fetcher, post, mcp_loss("the server closed the connection before its answer"));
	keep_connection(fetcher, post);
	return false;
}

static bool take_input(struct fetcher *fetcher, struct post *post)
{
	struct http_reader *reader = &post->job->reader;
	bool eof = post->job->upstream.link.eof;

	http_read(reader);
	if (reader->refusal && !eof)
		return fail(fetcher, post, mcp_loss("the server's response is malformed: %s",
						    reader->why));
	if (reader->has_head && post->format == NO_HEAD && !take_head(fetcher, post))
		return false;
	if (reader->has_head && take_body(fetcher, post) > MAX_MESSAGE)
		return fail(fetcher, post,
			    mcp_loss("the server's message is over 16 MiB less 1 KiB"));
	return !(reader->done || eof) || end_response(fetcher, post);
}

static bool fail_to_connect(struct fetcher *fetcher, struct post *post)
{
	struct npamp_failure why = mcp_refusal(0, "cannot reach the server: %s",
					       post->job->upstream.failure);

	why.retry_safe = !post->sse.last_id;
	return reopen(fetcher, post) || fail(fetcher, post, why);
}

/* Returns false when the post is over. */
static bool run_post(struct fetcher *fetcher, struct post *post)
{
	struct upstream *upstream = &post->job->upstream;

	if (post->deadline && task_due(fetcher->server.task, post->deadline))
		return fail(fetcher, post, mcp_loss("the server has not answered in time"));
	if (!upstream_connect(upstream))
		return !upstream->failure || fail_to_connect(fetcher, post);
	link_flush(&upstream->link);
	return !mcp_server_has_room(&fetcher->server) || !link_fill(&upstream->link) ||
	       take_input(fetcher, post);
}

/*
 * Connections do not keep an order among themselves.  So what follows an initialize or
 * a notification waits until the server has taken that.  Only a call waits for a call.
 */
static void fetcher_run(struct mcp_server *server)
{
	struct fetcher *fetcher = (struct fetcher *)server;
	struct post *post, *next;
	bool blocked = false;
	size_t calls = 0;

	for (post = TAILQ_FIRST(&fetcher->posts); post && !server->ended; post = next) {
		bool waits = (blocked && post->purpose != REPLY) ||
			     (post->purpose == CALL && calls >= MAX_CALLS);
		bool lives = !post->cancelled;

		if (lives && !post->job && !waits && task_due(server->task, post->deadline))
			start(fetcher, post);
		if (lives && post->job)
			lives = run_post(fetcher, post);
		next = TAILQ_NEXT(post, entry);
		if (!lives) {
			remove_post(fetcher, post);
			continue;
		}
		calls += post->purpose == CALL;
		blocked |= !post->answered && (post->initializes || post->purpose == NOTIFICATION);
	}
	if (fetcher->idle && task_due(server->task, fetcher->idle->deadline))
		drop_idle(fetcher);
}

static bool fetcher_congested(const struct mcp_server *server)
{
	const struct fetcher *fetcher = (const struct fetcher *)server;
	size_t posts = 0, octets = 0;
	const struct post *post;

	TAILQ_FOREACH(post, &fetcher->posts, entry) {
		posts++;
		octets += post->job ? buffer_len(&post->job->upstream.link.out) : post->body.len;
	}
	return posts > MAX_CALLS + MAX_WAITING || octets > MAX_MESSAGE;
}

/* Nothing that is left then brings a message, so the owner is not called again. */
static void begin_finish(struct fetcher *fetcher)
{
	struct post *post;

	fetcher->finish_at = loop_now + FINISH_MS;
	TAILQ_FOREACH(post, &fetcher->posts, entry)
		post->cancelled |= post->purpose == CALL || post->purpose == LISTEN;
	if (fetcher->session.len)
		add_post(fetcher, DELETE);
}

static bool fetcher_finish(struct mcp_server *server)
{
	struct fetcher *fetcher = (struct fetcher *)server;

	if (!fetcher->finish_at)
		begin_finish(fetcher);
	fetcher_run(server);
	if (!TAILQ_EMPTY(&fetcher->posts) && !server->ended &&
	    !task_due(server->task, fetcher->finish_at))
		return false;
	while (!TAILQ_EMPTY(&fetcher->posts))
		remove_post(fetcher, TAILQ_FIRST(&fetcher->posts));
	drop_idle(fetcher);
	span_free(fetcher->session);
	span_free(fetcher->revision);
	free(fetcher);
	return true;
}

struct mcp_server *mcp_fetch_open(const struct mcp_server *start, const char *caller)
{
	static const struct mcp_transport transport = {
		.send = fetcher_send,
		.run = fetcher_run,
		.congested = fetcher_congested,
		.finish = fetcher_finish,
	};
	struct fetcher *fetcher = must(malloc(sizeof(*fetcher)));

	*fetcher = (struct fetcher){ .server = *start, .caller = caller };
	fetcher->server.transport = &transport;
	TAILQ_INIT(&fetcher->posts);
	return &fetcher->server;
}
