// SPDX-License-Identifier: MIT
#include <search.h>

#include "mcp_endpoint.h"
#include "mcp_session.h"

#define MAX_ENDPOINTS	4096
/* Octets of the server's messages that wait for the client to open a stream. */
#define MAX_BACKLOG	(1024 << 10)
/* A quiet stream gets a comment this often, so that its client does not give up. */
#define QUIET_MS	15000
/*
 * Clients seldom send DELETE, and a session may hold a process.  A client that had a GET
 * open renews it within seconds, so without one it has gone.
 */
#define IDLE_MS		(15 * 60 * 1000)
#define DESERTED_MS	30000

/**
 * struct mcp_endpoint - an association and the responses that wait on it
 * @session: the association
 * @key: @id, for the tree of sessions; empty if it is shared
 * @entry: in the list of shared ones, unless it is @spent
 * @streams: oldest first
 * @backlog: events for which no stream was open
 * @unsent: how many of @streams hold a message that waits for room
 * @used_at: when it last had a stream
 * @had_get: the client has opened a stream by GET
 * @spent: it takes no more requests, and ends with its last stream
 * @deleted: it ends now
 * @id: the value of Mcp-Session-Id
 */
struct mcp_endpoint {
	struct mcp_session session;
	struct npamp_span key;

	TAILQ_ENTRY(mcp_endpoint) entry;
	TAILQ_HEAD(stream_list, mcp_stream) streams;
	struct buffer backlog;
	size_t unsent;
	__u64 used_at;
	bool had_get, spent, deleted;
	char id[MCP_SECRET_SIZE];
};

static TAILQ_HEAD(, mcp_endpoint) shared = TAILQ_HEAD_INITIALIZER(shared);
static void *sessions;
static size_t endpoint_count;

struct mcp_endpoint *mcp_endpoint_find(struct npamp_span id)
{
	char *key = span_tree_find(&sessions, id);

	return key ? (struct mcp_endpoint *)(key - offsetof(struct mcp_endpoint, key)) : NULL;
}

static void retire(struct mcp_endpoint *endpoint)
{
	if (endpoint->spent)
		return;
	endpoint->spent = true;
	if (endpoint->key.len)
		tdelete(&endpoint->key, &sessions, span_order);
	else
		TAILQ_REMOVE(&shared, endpoint, entry);
	task_wake(&endpoint->session.task);
}

void mcp_endpoint_delete(struct mcp_endpoint *endpoint)
{
	retire(endpoint);
	endpoint->deleted = true;
}

static bool is_open(const struct mcp_stream *stream)
{
	return stream->client && !stream->unsent.len;
}

static struct mcp_stream *find_by_id(struct mcp_endpoint *endpoint, struct npamp_span id)
{
	struct mcp_stream *stream;

	TAILQ_FOREACH(stream, &endpoint->streams, entry)
		if (is_open(stream) && span_equal(stream->id, id))
			return stream;
	return NULL;
}

/*
 * How well @stream suits a message of the server that answers nothing, from 0 for not at
 * all.  An association does not say which request the message belongs to.  In a session
 * the newest call suits best, since a client reads that stream in order with its answer.
 */
static int suitability(const struct mcp_stream *stream, const struct npamp_jsonrpc *rpc,
		       struct npamp_span token)
{
	if (token.len && span_equal(token, stream->token))
		return 3;
	if (!stream->stateless)
		return stream->id.len ? 2 : 1;
	if (mcp_meta(rpc, MCP_META("subscriptionId")))
		return stream->listens;
	return mcp_is(rpc, "notifications/message") && stream->logs;
}

static struct mcp_stream *choose_stream(struct mcp_endpoint *endpoint,
					const struct npamp_jsonrpc *rpc)
{
	struct npamp_span token = mcp_token(mcp_param(rpc, "progressToken"));
	struct mcp_stream *stream, *chosen = NULL;
	int best = 1;

	TAILQ_FOREACH(stream, &endpoint->streams, entry) {
		int score = is_open(stream) ? suitability(stream, rpc, token) : 0;

		if (score >= best) {
			best = score;
			chosen = stream;
		}
	}
	span_free(token);
	return chosen;
}

static void put_reply(struct mcp_endpoint *endpoint, const struct npamp_jsonrpc *reply)
{
	struct mcp_stream *stream = find_by_id(endpoint, reply->id);

	if (!stream)
		return;
	/* The server has not agreed to a session, or does not know the newer revision. */
	if (reply->kind == NPAMP_ERROR &&
	    (stream->session || (stream->stateless && stream->discovers))) {
		stream->session = NULL;
		retire(endpoint);
	}
	mcp_stream_reply(stream, reply);
}

static void put_unasked(struct mcp_endpoint *endpoint, const struct npamp_jsonrpc *rpc,
			struct mcp_call *call)
{
	struct mcp_stream *stream = choose_stream(endpoint, rpc);
	struct npamp_failure why;

	if (stream && !(stream->stateless && rpc->kind == NPAMP_REQUEST)) {
		mcp_stream_put(stream, rpc->body);
	} else if (endpoint->key.len && buffer_len(&endpoint->backlog) < MAX_BACKLOG) {
		mcp_add_event(&endpoint->backlog, rpc->body);
	} else if (rpc->kind == NPAMP_REQUEST) {
		why = mcp_refusal(0, "the client has no stream open that takes a request");
		mcp_relay_fail(&endpoint->session.relay, call, &why);
	} else {
		service_complain("no stream takes the server's %.*s", (int)rpc->method.len,
				 rpc->method.ptr);
	}
}

static void put(struct mcp_session *session, const struct npamp_jsonrpc *rpc, struct mcp_call *call)
{
	struct mcp_endpoint *endpoint = (struct mcp_endpoint *)session;
	struct mcp_stream *stream;

	if (mcp_is_reply(rpc)) {
		put_reply(endpoint, rpc);
	} else if (rpc->cancels.len && call->set == &session->relay.asked) {
		stream = find_by_id(endpoint, call->id);
		if (stream)
			mcp_stream_end(stream);
	} else {
		put_unasked(endpoint, rpc, call);
	}
}

static void write_backlog(struct mcp_endpoint *endpoint, struct mcp_stream *stream)
{
	mcp_stream_write(stream, buffer_span(&endpoint->backlog));
	buffer_release(&endpoint->backlog);
}

/* Any answer to @stream may end the life of @rpc's body, so each comes last. */
static void send_message(struct mcp_endpoint *endpoint, struct mcp_stream *stream,
			 const struct npamp_jsonrpc *rpc)
{
	struct mcp_stream *cancelled = rpc->cancels.len ? find_by_id(endpoint, rpc->cancels) : NULL;
	bool request = rpc->kind == NPAMP_REQUEST;
	struct npamp_failure why;

	if (!mcp_session_send(&endpoint->session, rpc, &why)) {
		if (stream->session)
			retire(endpoint);
		mcp_stream_refuse(stream, request ? 200 : problem_of(&why).status,
				  mcp_make_refusal(rpc, &why));
	} else if (!request) {
		mcp_stream_respond(stream, 202, span_of(NULL, 0));
	} else if (stream->client && buffer_len(&endpoint->backlog)) {
		write_backlog(endpoint, stream);
	}
	if (cancelled)
		mcp_stream_end(cancelled);
}

void mcp_endpoint_take(struct mcp_endpoint *endpoint, struct mcp_stream *stream,
		       const struct npamp_jsonrpc *rpc)
{
	TAILQ_INSERT_TAIL(&endpoint->streams, stream, entry);
	client_hold(stream->client, &stream->client, &endpoint->session.task);
	task_wake(&endpoint->session.task);
	endpoint->had_get |= !rpc;
	if (!rpc) {
		write_backlog(endpoint, stream);
	} else if (endpoint->unsent || !mcp_session_has_room(&endpoint->session)) {
		stream->unsent = rpc->body;
		endpoint->unsent++;
	} else {
		send_message(endpoint, stream, rpc);
	}
}

void mcp_endpoint_drop(struct mcp_endpoint *endpoint, const struct npamp_jsonrpc *rpc,
		       const struct npamp_failure *why)
{
	mcp_session_drop(&endpoint->session, rpc, why);
	task_wake(&endpoint->session.task);
}

static void send_unsent(struct mcp_endpoint *endpoint, struct mcp_stream *stream)
{
	struct npamp_jsonrpc rpc = mcp_make(stream->unsent);

	stream->unsent.len = 0;
	endpoint->unsent--;
	send_message(endpoint, stream, &rpc);
	npamp_jsonrpc_release(&rpc);
}

/*
 * Without a session, a client cancels by going away.  What the server still says about
 * that request must not reach a later one, so the association is not shared further.
 */
static void remove_stream(struct mcp_endpoint *endpoint, struct mcp_stream *stream)
{
	struct mcp_relay *relay = &endpoint->session.relay;
	bool abandoned = !stream->answered && !stream->unsent.len;
	struct npamp_jsonrpc cancel;
	struct npamp_failure why;

	if (abandoned && (stream->session || stream->stateless))
		retire(endpoint);
	if (abandoned && stream->stateless && mcp_call_find(&relay->asked, stream->id)) {
		cancel = mcp_make_cancel(stream->id);
		mcp_relay_send(relay, &cancel, &why);
		mcp_unmake(&cancel);
	}
	endpoint->unsent -= !!stream->unsent.len;
	TAILQ_REMOVE(&endpoint->streams, stream, entry);
	mcp_stream_free(stream);
}

static void end_stream(struct mcp_stream *stream)
{
	struct npamp_failure why = mcp_loss("the session has ended");

	why.retry_safe = stream->unsent.len;
	if (stream->unsent.len || (stream->id.len && !stream->begun))
		mcp_stream_refuse(stream, stream->stateless ? 503 : 404,
				  mcp_make_error(stream->id, MCP_REFUSED, &why));
	else
		mcp_stream_end(stream);
}

static void run_streams(struct mcp_endpoint *endpoint, bool ending)
{
	struct task *task = &endpoint->session.task;
	struct mcp_stream *stream, *next;

	for (stream = TAILQ_FIRST(&endpoint->streams); stream; stream = next) {
		bool endless = stream->listens || (!stream->id.len && stream->begun);

		if (stream->client && (ending || (loop_draining && endless)))
			end_stream(stream);
		if (stream->client && stream->unsent.len &&
		    mcp_session_has_room(&endpoint->session))
			send_unsent(endpoint, stream);
		while (is_open(stream) && task_due(task, stream->written_at + QUIET_MS))
			mcp_stream_write(stream, npamp_str(":\n\n"));
		endpoint->used_at = loop_now;
		next = TAILQ_NEXT(stream, entry);
		if (!stream->client)
			remove_stream(endpoint, stream);
	}
}

static bool has_room(const struct mcp_endpoint *endpoint)
{
	const struct mcp_stream *stream;

	TAILQ_FOREACH(stream, &endpoint->streams, entry)
		if (stream->client && client_congested(stream->client))
			return false;
	return true;
}

/* Of the shared ones, only the first is worth a process while it is idle. */
static bool is_over(struct mcp_endpoint *endpoint)
{
	const struct mcp_relay *relay = &endpoint->session.relay;
	bool deserted = endpoint->key.len ? endpoint->had_get : endpoint != TAILQ_FIRST(&shared);

	if (!TAILQ_EMPTY(&endpoint->streams))
		return false;
	if (endpoint->deleted ||
	    ((endpoint->spent || loop_draining) && !mcp_relay_congested(relay)))
		return true;
	return task_due(&endpoint->session.task,
			endpoint->used_at + (deserted ? DESERTED_MS : IDLE_MS));
}

static void endpoint_run(struct task *task)
{
	struct mcp_endpoint *endpoint = (struct mcp_endpoint *)task;
	struct watch *watch = &endpoint->session.relay.watch;
	const struct npamp_message *msg;
	bool room = has_room(endpoint);

	for (; (msg = watch_next(watch, room)); room = has_room(endpoint))
		mcp_relay_take(&endpoint->session.relay, msg);
	mcp_session_check_catalog(&endpoint->session);
	endpoint->deleted |= watch->ended;
	run_streams(endpoint, endpoint->deleted);
	watch_flush(watch, has_room(endpoint));
	if (!is_over(endpoint))
		return;
	retire(endpoint);
	mcp_session_release(&endpoint->session);
	free(endpoint->backlog.data);
	free(endpoint);
	endpoint_count--;
}

static struct mcp_endpoint *endpoint_new(struct mcp_stream *opener)
{
	struct mcp_endpoint *endpoint = must(calloc(1, sizeof(*endpoint)));

	mcp_session_init(&endpoint->session, endpoint_run, put);
	TAILQ_INIT(&endpoint->streams);
	endpoint_count++;
	if (opener->stateless) {
		TAILQ_INSERT_TAIL(&shared, endpoint, entry);
		return endpoint;
	}
	mcp_make_secret(endpoint->id);
	endpoint->key = npamp_str(endpoint->id);
	must(tsearch(&endpoint->key, &sessions, span_order));
	opener->session = endpoint->id;
	return endpoint;
}

/* Ids are never rewritten, and a log message or an event names no request for sure. */
static bool can_share(const struct mcp_endpoint *endpoint, const struct mcp_stream *new)
{
	const struct mcp_stream *stream;

	TAILQ_FOREACH(stream, &endpoint->streams, entry)
		if (!stream->answered &&
		    ((new->id.len && span_equal(stream->id, new->id)) ||
		     (new->token.len && span_equal(stream->token, new->token)) ||
		     (new->logs && stream->logs) || (new->listens && stream->listens)))
			return false;
	return true;
}

struct mcp_endpoint *mcp_endpoint_for(struct mcp_stream *stream)
{
	struct mcp_endpoint *endpoint;

	TAILQ_FOREACH(endpoint, &shared, entry)
		if (stream->stateless && can_share(endpoint, stream))
			return endpoint;
	return endpoint_count < MAX_ENDPOINTS ? endpoint_new(stream) : NULL;
}
