// SPDX-License-Identifier: MIT
/*
 * A round trip through libnpamp between two processes, beside the same records
 * sent and received with no library: encoded beforehand, and never parsed.
 */
#include <npamp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "bench.h"

#define HEAD_ROOM	1024
#define ROUND_SIZE	(2 << 20)

struct work {
	const char *protocol;
	/* Each is filled up to the size, inside its last string. */
	const char *request, *reply;
	size_t size;
	/* Each sender has parsed its message already, as one that forwards it has. */
	bool parsed;
};

struct end {
	struct npamp_conn *conn;
	struct npamp_span body;
	const struct npamp_lmos *lmos;
	struct npamp_record *out, *in;
};

struct run {
	struct end client, server;
	size_t room;
};

#define MEMBER(key, text)	"\"" key "\":\"" text "\","
#define LMOS(type, id)		"{" MEMBER("messageType", type) MEMBER("thingId", "chatagent") \
				MEMBER("messageId", id) MEMBER("action", "ask")
#define REQUEST_ID		"bf1d20a1-71e8-47e8-b1fe-9f65d360928a"

static const char nlip[] = "{\"format\":\"text\",\"subformat\":\"english\",\"content\":\"";
static const char invoke[] = LMOS("invokeAction", REQUEST_ID) "\"input\":\"";
static const char status[] = LMOS("actionStatus", "55c86827-5f47-435e-8f7f-2d28ae33c7c5")
	MEMBER("correlationId", REQUEST_ID) MEMBER("status", "completed") "\"output\":\"";

static struct npamp_span fill(const char *head, size_t size)
{
	static const char words[] = "What is the weather like today? ";
	char *text = malloc(size + sizeof(words) + strlen(head));

	require(text);
	for (char *to = stpcpy(text, head); to < text + size;)
		to = stpcpy(to, words);
	if (size >= 2)
		memcpy(text + size - 2, "\"}", 2);
	return (struct npamp_span){ text, size };
}

static void run_init(struct run *run, const struct work *work)
{
	struct npamp_options options = { .protocol = work->protocol };
	struct npamp_things *things = NULL;
	int fds[2];

	require(!npamp_things_add(&things, npamp_str("{\"actions\":{\"ask\":{}}}"), NULL));
	options.things = things;
	require(!socketpair(AF_NPAMP, SOCK_SEQPACKET, 0, fds));
	run->client = (struct end){
		.conn = npamp_adopt(fds[0], &options, NULL), .body = fill(work->request, work->size)
	};
	run->server = (struct end){
		.conn = npamp_adopt(fds[1], &options, NULL), .body = fill(work->reply, work->size)
	};
	run->room = work->size + HEAD_ROOM;
	require(run->client.conn && run->server.conn);
}

static void put(struct end *end, __s64 exchange)
{
	struct npamp_message msg = { .exchange = exchange, .body = end->body, .lmos = end->lmos };

	require(npamp_send(end->conn, &msg, NULL) > 0);
}

static __s64 get(struct end *end, int kind)
{
	const struct npamp_message *msg;

	require(npamp_next(end->conn, &msg, -1, NULL) == 1 && msg->kind == kind &&
		msg->body.len == end->body.len);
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

static long count_for(const struct work *work)
{
	return 2 + ROUND_SIZE / (work->size + 2048);
}

static const struct npamp_lmos *parse(struct npamp_span body)
{
	struct npamp_lmos *lmos = malloc(sizeof(*lmos));

	require(lmos && !npamp_lmos_parse(lmos, body, NPAMP_CONTENT_JSON, NULL));
	return lmos;
}

static double through_library(const void *arg)
{
	const struct work *work = arg;
	struct run run;

	run_init(&run, work);
	if (work->parsed) {
		run.client.lmos = parse(run.client.body);
		run.server.lmos = parse(run.server.body);
	}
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
	const struct work *work = arg;
	struct run run;

	run_init(&run, work);
	put(&run.client, 0);
	capture(&run.client, &run.server, run.room, work->request == invoke);
	put(&run.server, get(&run.server, NPAMP_REQUEST));
	capture(&run.server, &run.client, run.room, false);
	get(&run.client, NPAMP_RESPONSE);
	return bench_time(raw_request, raw_respond, &run, count_for(work));
}

#define CASE(name, ...) \
	{ name, through_library, without_library, .arg = &(const struct work){ __VA_ARGS__ } }

const struct bench_case bench_cases[] = {
	CASE("lib-nlip-1", "nlip", nlip, nlip, 1),
	CASE("lib-nlip-256", "nlip", nlip, nlip, 256),
	CASE("lib-nlip-64k", "nlip", nlip, nlip, 64 << 10),
	CASE("lib-nlip-1m", "nlip", nlip, nlip, 1 << 20),
	CASE("lib-nlip-15m", "nlip", nlip, nlip, 15 << 20),
	CASE("lib-lmos-256", "lmos", invoke, status, 256),
	CASE("lib-lmos-256-parsed", "lmos", invoke, status, 256, true),
	CASE("lib-lmos-64k", "lmos", invoke, status, 64 << 10),
	CASE("lib-lmos-1m", "lmos", invoke, status, 1 << 20),
	{ }
};
