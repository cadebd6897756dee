// SPDX-License-Identifier: MIT
/*
 * A round trip through libnpamp between two processes, beside the same records
 * sent and received with no library: encoded beforehand, and never parsed.  And
 * batches through libnpamp, beside AF_UNIX with sendmmsg() and recvmmsg().
 */
#include <npamp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <yyjson.h>

#include "traffic.h"

#define HEAD_ROOM	1024
#define ROUND_SIZE	(2 << 20)
#define BATCH		64
#define BATCHED_SIZE	256
#define BATCHED_COUNT	8192

struct trip {
	const char *protocol;
	/* Each is filled up to the size, inside its last string. */
	const char *request, *reply;
	size_t size;
	/* Each sender has parsed its message already, as one that forwards it has. */
	bool parsed;
	/* Each sender gives only the last string, and the library makes the message. */
	bool composed;
	/* Of a pipelined case: the requests that are sent before any answer is taken. */
	int batch;
};

struct end {
	struct npamp_conn *conn;
	struct npamp_span body;
	struct npamp_message msg;
	struct npamp_record *out, *in;
};

struct run {
	struct end client, server;
	size_t room;
	int batch;
};

#define MEMBER(key, text)	"\"" key "\":\"" text "\","
#define LMOS(type, id)		"{" MEMBER("messageType", type) MEMBER("thingId", "chatagent") \
				MEMBER("messageId", id) MEMBER("action", "ask")
#define REQUEST_ID		"bf1d20a1-71e8-47e8-b1fe-9f65d360928a"

static const char nlip[] = "{\"format\":\"text\",\"subformat\":\"english\",\"content\":\"";
static const char invoke[] = LMOS("invokeAction", REQUEST_ID) "\"input\":\"";
static const char status[] = LMOS("actionStatus", "55c86827-5f47-435e-8f7f-2d28ae33c7c5")
	MEMBER("correlationId", REQUEST_ID) MEMBER("status", "completed") "\"output\":\"";

static const char call[] = "{" MEMBER("jsonrpc", "2.0") "\"id\":1," MEMBER("method", "tools/call")
	"\"params\":{" MEMBER("name", "ask") "\"arguments\":{\"text\":\"";
static const char result[] = "{" MEMBER("jsonrpc", "2.0") "\"id\":1,\"result\":{\"content\":[{"
	MEMBER("type", "text") "\"text\":\"";

static const char event[] = "{" MEMBER("messageType", "event") MEMBER("thingId", "t")
	MEMBER("messageId", REQUEST_ID) MEMBER("correlationId", REQUEST_ID)
	MEMBER("timestamp", "2027-01-01T00:00:00.000Z") MEMBER("event", "e") "\"data\":\"";
static const char subscribe[] = "{" MEMBER("messageType", "subscribeEvent") MEMBER("thingId", "t")
	MEMBER("messageId", REQUEST_ID) "\"event\":\"e\"}";

static struct npamp_span fill(const char *head, size_t size)
{
	static const char words[] = "What is the weather like today? ";
	char *text = malloc(size + sizeof(words) + strlen(head));

	require(text);
	for (char *to = stpcpy(text, head); to < text + size;)
		to = stpcpy(to, words);
	/* No bracket in a head has been closed. */
	for (char *end = text + size; end > text && *head; head++)
		if (*head == '{' || *head == '[' || !head[1])
			*--end = *head == '{' ? '}' : *head == '[' ? ']' : '"';
	return (struct npamp_span){ text, size };
}

static const struct npamp_lmos *parse(struct npamp_span body)
{
	struct npamp_lmos *lmos = malloc(sizeof(*lmos));

	require(lmos && !npamp_lmos_parse(lmos, body, NPAMP_CONTENT_JSON, NULL));
	return lmos;
}

/* A composed message comes out as long as the one that @head begins. */
static void end_init(struct end *end, const char *head, const struct trip *work)
{
	size_t value_at = strlen(head) - 1;

	end->body = fill(head, work->size);
	end->msg.body = end->body;
	if (work->parsed || work->composed)
		end->msg.lmos = parse(end->body);
	if (work->composed) {
		end->msg.compose = true;
		end->msg.method = end->msg.lmos->type;
		end->msg.target = end->msg.lmos->name;
		end->msg.body.ptr += value_at;
		end->msg.body.len -= value_at + strlen("}");
	}
}

static void run_init(struct run *run, const struct trip *work)
{
	struct npamp_options options = { .protocol = work->protocol };
	struct npamp_things *things = NULL;
	int fds[2];

	require(!npamp_things_add(&things, npamp_str("{\"actions\":{\"ask\":{}}}"), NULL));
	options.things = things;
	require(!socketpair(AF_NPAMP, SOCK_SEQPACKET, 0, fds));
	run->client = (struct end){ .conn = npamp_adopt(fds[0], &options, NULL) };
	run->server = (struct end){ .conn = npamp_adopt(fds[1], &options, NULL) };
	end_init(&run->client, work->request, work);
	end_init(&run->server, work->reply, work);
	run->room = work->size + HEAD_ROOM;
	run->batch = work->batch;
	require(run->client.conn && run->server.conn);
}

static void put(struct end *end, __s64 exchange)
{
	end->msg.exchange = exchange;
	require(npamp_send(end->conn, &end->msg, NULL) > 0);
}

static __s64 get(struct end *end, int kind)
{
	const struct npamp_message *msg;

	do
		require(npamp_next(end->conn, &msg, -1, NULL) == 1);
	while (msg->kind == NPAMP_DRAINED);
	require(msg->kind == kind && msg->body.len == end->body.len);
	return msg->exchange;
}

static void request(void *state, long count)
{
	struct end *end = &((struct run *)state)->client;

	while (count--) {
		put(end, 0);
		get(end, NPAMP_RESPONSE);
	}
}

static void respond(void *state, long count)
{
	struct end *end = &((struct run *)state)->server;

	while (count--)
		put(end, get(end, NPAMP_REQUEST));
	require(!npamp_flush(end->conn, -1, NULL));
}

static long count_for(const struct trip *work)
{
	return 2 + ROUND_SIZE / (work->size + 2048);
}

static double through_library(const void *arg)
{
	const struct trip *work = arg;
	struct run run;

	run_init(&run, work);
	return bench_time(request, respond, &run, count_for(work));
}

static void raw_put(struct end *end)
{
	require(send(npamp_fd(end->conn), end->out, end->out->len, 0) == end->out->len);
}

static void raw_get(struct end *end, size_t room, int kind)
{
	require(recv(npamp_fd(end->conn), end->in, room, 0) > 0 && end->in->kind == kind);
}

static void raw_request(void *state, long count)
{
	struct run *run = state;

	while (count--) {
		raw_put(&run->client);
		raw_get(&run->client, run->room, NPAMP_RESPONSE);
	}
}

static void raw_respond(void *state, long count)
{
	struct run *run = state;

	while (count--) {
		raw_get(&run->server, run->room, NPAMP_REQUEST);
		run->server.out->handle = run->server.in->handle;
		raw_put(&run->server);
	}
}

/* Keeps what the library has sent from @from, as the record to send again. */
static void capture(struct end *from, struct end *to, size_t room, bool keep_id)
{
	struct npamp_record *rec = malloc(room);
	char *id = (char *)(rec + 1);

	to->in = malloc(room);
	require(rec && to->in && !npamp_flush(from->conn, 0, NULL));
	require(recv(npamp_fd(to->conn), rec, room, MSG_PEEK) > 0);
	if (!keep_id) {
		rec->len -= rec->id_len;
		memmove(id, id + rec->id_len, rec->len - sizeof(*rec));
		rec->id_len = 0;
	}
	rec->effect = 0;
	rec->handle = 0;
	rec->cookie = rec->kind == NPAMP_REQUEST;
	from->out = rec;
}

static double without_library(const void *arg)
{
	const struct trip *work = arg;
	struct run run;

	run_init(&run, work);
	put(&run.client, 0);
	capture(&run.client, &run.server, run.room, work->request != nlip);
	put(&run.server, get(&run.server, NPAMP_REQUEST));
	capture(&run.server, &run.client, run.room, false);
	get(&run.client, NPAMP_RESPONSE);
	return bench_time(raw_request, raw_respond, &run, count_for(work));
}

static void request_batches(void *state, long count)
{
	struct run *run = state;

	for (; count > 0; count -= run->batch) {
		for (int i = 0; i < run->batch; i++)
			put(&run->client, 0);
		for (int i = 0; i < run->batch; i++)
			get(&run->client, NPAMP_RESPONSE);
	}
}

static double pipelined(const void *work)
{
	struct run run;

	run_init(&run, work);
	return bench_time(request_batches, respond, &run, BATCHED_COUNT);
}

static double pipelined_over_unix(const void *arg)
{
	const struct trip *work = arg;

	return over_unix(WORK(.size = work->size, .batch = work->batch, .count = BATCHED_COUNT));
}

static void take_events(void *state, long count)
{
	while (count--)
		get(&((struct run *)state)->client, NPAMP_EVENT);
}

static void give_events(void *state, long count)
{
	struct end *end = &((struct run *)state)->server;

	while (count--) {
		put(end, end->msg.exchange);
		require(count % BATCH || !npamp_flush(end->conn, -1, NULL));
	}
}

static double events(const void *work)
{
	struct npamp_message subscription = { .body = npamp_str(subscribe) };
	const struct npamp_message *msg;
	struct run run;

	run_init(&run, work);
	require(npamp_send(run.client.conn, &subscription, NULL) > 0);
	require(!npamp_flush(run.client.conn, 0, NULL));
	require(npamp_next(run.server.conn, &msg, 0, NULL) == 1);
	run.server.msg.exchange = msg->exchange;
	return bench_time(take_events, give_events, &run, BATCHED_COUNT);
}

struct datagrams {
	int fds[2];
	char texts[BATCH][BATCHED_SIZE];
	struct iovec parts[BATCH];
	struct mmsghdr headers[BATCH];
};

static void parse_datagrams(void *state, long count)
{
	struct datagrams *all = state;

	while (count > 0) {
		int got = recvmmsg(all->fds[0], all->headers, BATCH, MSG_WAITFORONE, NULL);

		require(got > 0);
		for (count -= got; got--;) {
			yyjson_doc *doc = yyjson_read(all->texts[got], BATCHED_SIZE, 0);

			require(yyjson_obj_get(yyjson_doc_get_root(doc), "messageType"));
			yyjson_doc_free(doc);
		}
	}
}

static void send_datagrams(void *state, long count)
{
	struct datagrams *all = state;

	for (; count > 0; count -= BATCH)
		require(sendmmsg(all->fds[1], all->headers, BATCH, 0) == BATCH);
}

/* The sender repeats one text, and the receiver parses each message once. */
static double events_over_unix(const void *work)
{
	struct npamp_span text = fill(event, BATCHED_SIZE);
	static struct datagrams all;

	require(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, all.fds));
	for (int i = 0; i < BATCH; i++) {
		all.parts[i] = (struct iovec){ memcpy(all.texts[i], text.ptr, text.len), text.len };
		all.headers[i].msg_hdr = (struct msghdr){ .msg_iov = &all.parts[i],
							  .msg_iovlen = 1 };
	}
	return bench_time(parse_datagrams, send_datagrams, &all, BATCHED_COUNT);
}

#define TRIP(...)	(&(const struct trip){ __VA_ARGS__ })
#define CASE(name, ...) { name, through_library, without_library, .arg = TRIP(__VA_ARGS__) }

const struct bench_case bench_cases[] = {
	CASE("lib-nlip-1", "nlip", nlip, nlip, 1),
	CASE("lib-nlip-256", "nlip", nlip, nlip, 256),
	CASE("lib-nlip-5000", "nlip", nlip, nlip, 5000),
	CASE("lib-nlip-64k", "nlip", nlip, nlip, 64 << 10),
	CASE("lib-nlip-1m", "nlip", nlip, nlip, 1 << 20),
	CASE("lib-nlip-15m", "nlip", nlip, nlip, 15 << 20),
	CASE("lib-lmos-256", "lmos", invoke, status, 256),
	CASE("lib-lmos-256-parsed", "lmos", invoke, status, 256, true),
	CASE("lib-lmos-256-composed", "lmos", invoke, status, 256, .composed = true),
	CASE("lib-lmos-64k", "lmos", invoke, status, 64 << 10),
	CASE("lib-lmos-1m", "lmos", invoke, status, 1 << 20),
	CASE("lib-lmos-1m-composed", "lmos", invoke, status, 1 << 20, .composed = true),
	CASE("lib-mcp-256", "mcp", call, result, 256),
	CASE("lib-mcp-64k", "mcp", call, result, 64 << 10),
	{ "lib-nlip-pipelined", pipelined, pipelined_over_unix,
	  .arg = TRIP("nlip", nlip, nlip, BATCHED_SIZE, .batch = BATCH) },
	{ "lib-nlip-pipelined-5000", pipelined, pipelined_over_unix,
	  .arg = TRIP("nlip", nlip, nlip, 5000, .batch = 8) },
	{ "lib-lmos-pipelined", pipelined, pipelined_over_unix,
	  .arg = TRIP("lmos", invoke, status, BATCHED_SIZE, .composed = true, .batch = BATCH) },
	{ "lib-lmos-events", events, events_over_unix,
	  .arg = TRIP("lmos", event, event, BATCHED_SIZE, .composed = true) },
	{ "lib-lmos-events-parsed", events, events_over_unix,
	  .arg = TRIP("lmos", event, event, BATCHED_SIZE, .parsed = true) },
	{ }
};
