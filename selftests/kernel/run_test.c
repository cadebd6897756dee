// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel spares the records of a run some checks, and that must make no difference.  Two
 * associations get the same random records, one in batches and the other one at a time.  They
 * must refuse the same ones for the same reasons, and deliver the same octets.  NPAMP_SEED picks
 * the first round, and NPAMP_ROUNDS how many are played.
 */
#define LOCAL_ONLY
#include <stdalign.h>

#include "lib/fixture.h"

#include "lib/catalog.h"
#include "lib/rule.h"

#define GET		"a3 01 01 02 'GET' 03 '/' "
#define GET_WITH_BODY	"a4 01 01 02 'GET' 03 '/' 09 <hi>"
#define STEPS		150
#define MAX_BATCH	10
#define PICK(...) ({							\
	typeof(FIRST(__VA_ARGS__) + 0) choices[] = { __VA_ARGS__ };	\
									\
	choices[random() % ARRAY_SIZE(choices)];			\
})
#define FIRST(first, ...)	first
#define AT(field)	offsetof(struct npamp_record, field)

/* What one end has been handed, so that most of what it sends is valid. */
struct seen {
	__u16 protocol[8];	/* of the latest requests, by handle */
	__u64 last_handle, last_cookie;
};

static int batched[2], single[2];
static struct seen seen[2];
static long passed, refusals, followers;

static bool chance(int percent)
{
	return random() % 100 < percent;
}

static struct msg random_opener(void)
{
	struct msg msg = {
		.kind = chance(80) ? NPAMP_REQUEST : NPAMP_NOTIFY,
		.protocol = PICK(0, LMOS, LMOS, MCP, NLIP, STREAM),
		.label = chance(70) ? NON_IDEMPOTENT : PICK(0, READ_ONLY, DESTRUCTIVE),
		.data = "{}",
	};

	if (msg.protocol == LMOS)
		msg.method = PICK("invokeAction", "readProperty", "subscribeEvent", "cancelAction");
	else if (msg.protocol == MCP)
		msg.method = PICK("tools/call", "tools/list", "tasks/list");
	if (msg.method && msg.label)
		msg.scope = chance(25) ? NULL : PICK("look", "shut", "burn");
	if (msg.kind == NPAMP_REQUEST) {
		msg.cookie = chance(90);
		msg.id = chance(10) ? "aa" : NULL;
		msg.timeout_ns = chance(20) ? HOUR : 0;
	}
	return msg;
}

static struct msg random_follower(const struct seen *own)
{
	struct msg msg = {
		.kind = PICK(NPAMP_EVENT, NPAMP_EVENT, NPAMP_RESPONSE, NPAMP_END, NPAMP_ERROR),
		.handle = own->last_handle - random() % 8,
		.label = chance(10) ? PICK(READ_ONLY, NON_IDEMPOTENT) : 0,
		.data = "{}",
	};

	if (own->protocol[msg.handle % 8] == LMOS && chance(90))
		msg.method = PICK("actionStatus", "event");
	if (msg.kind == NPAMP_EVENT && chance(30))
		msg.flags = NPAMP_F_RESUMABLE;
	if (msg.kind == NPAMP_EVENT && chance(30))
		msg.event_id = PICK(1ULL, 1ULL, 3ULL, UINT64_MAX - 3ULL);
	if (chance(20)) {
		msg.kind = PICK(NPAMP_EVENT, NPAMP_CANCEL, NPAMP_RESUME);
		msg.data = msg.kind == NPAMP_EVENT ? msg.data : NULL;
		msg.cookie = own->last_cookie - random() % 8;
		msg.handle = 0;
		msg.flags = 0;
		msg.method = msg.kind == NPAMP_RESUME ? "subscribeEvent" : NULL;
		msg.label = msg.kind == NPAMP_CANCEL ? 0 : NON_IDEMPOTENT;
	}
	return msg;
}

/* The record that would follow @msg in a run. */
static void advance(struct msg *msg, struct seen *own)
{
	static const char * const ids[] = { "aa", "ab", "ac", "ad", "ba", "bb", "bc", "bd" };

	if (msg->kind == NPAMP_REQUEST && msg->cookie)
		msg->cookie = own->last_cookie += chance(95);
	if (msg->handle && (msg->kind != NPAMP_EVENT || chance(15)))
		msg->handle++;
	if (msg->event_id)
		msg->event_id += PICK(1, 1, 1, 1, 0, 2);
	if (msg->id)
		msg->id = ids[random() % ARRAY_SIZE(ids)];
	if (msg->data)
		msg->data = PICK("{}", "[1]", "\"eight..\"", "1");
}

/* Make one record of a run differ, mostly so that its lengths stay the same. */
static size_t build_odd(char *out, struct msg msg)
{
	/* The last octet of the timeout keeps a deadline far off. */
	static const size_t offsets[] = {
		AT(flags), AT(kind), AT(content), AT(protocol), AT(label), AT(effect), AT(error),
		AT(reason), AT(reserved), AT(reserved1), AT(cookie), AT(handle), AT(event_id),
		AT(timeout_ns) + 7, AT(reserved2),
	};
	size_t size;

	switch (random() % 8) {
	case 0:
		msg.data = NULL;
		break;
	case 1:	/* it reads as a StreamControl on the wire */
		msg.data = "\0\x11";
		msg.size = 2;
		break;
	case 2:
		msg.scope = msg.scope ? PICK("look", "shut", "burn", "\xff\xff\xff\xff") : NULL;
		break;
	case 3:
		msg.method = PICK("invokeAction", "cancelAction", "actionStatus", "tasks/list");
		break;
	default:
		size = record_build(out, &msg);
		out[offsets[random() % ARRAY_SIZE(offsets)]] ^= 1 << random() % 3;
		return size;
	}
	return record_build(out, &msg);
}

static int reason_of(int fd)
{
	struct npamp_refusal why = { };
	socklen_t size = sizeof(why);

	return getsockopt(fd, SOL_NPAMP, NPAMP_REFUSAL, &why, &size) ? -1 : why.reason;
}

/* Each refusal ends a send, and the rest of the batch is then sent without that record. */
static bool send_to_both(int side, const char *batch, size_t size)
{
	const struct npamp_record *record;
	long ahead = 0, alone, taken = 0;

	for_each_record(record, batch, size) {
		size_t one = NPAMP_ALIGN(record->len), left = batch + size - (const char *)record;

		alone = result(send(single[side], record, one, 0));
		followers += ahead > 0;
		if (!ahead) {
			taken = result(send(batched[side], record, left, 0));
			ahead = taken > 0 ? taken : 0;
		}
		if (ahead ? alone != one :
		    alone != taken || reason_of(single[side]) != reason_of(batched[side]))
			return complain("kind %d at %zu: %ld alone, %ld in its batch", record->kind,
					size - left, alone, ahead ?: taken);
		*(ahead ? &passed : &refusals) += 1;
		ahead -= ahead ? one : 0;
	}
	return true;
}

/* The ids that the kernel makes differ between associations. */
static long drain(int side, int fd, char *in, size_t room)
{
	struct npamp_record *record;
	long size = 0, more;

	while ((more = recv(fd, in + size, room - size, MSG_DONTWAIT)) > 0)
		size += more;
	for_each_record(record, in, size) {
		if (record->id_len == 8)
			memset((char *)record_id(record), 0, 8);
		if (record->kind != NPAMP_REQUEST)
			continue;
		seen[side].last_handle = record->handle;
		seen[side].protocol[record->handle % 8] = record->protocol;
	}
	return size;
}

static bool deliver_the_same(int side)
{
	static alignas(8) char a[1 << 17], b[1 << 17];
	long size = drain(side, batched[side], a, sizeof(a));

	return (size == drain(side, single[side], b, sizeof(b)) && !memcmp(a, b, size)) ||
	       complain("end %d was handed different records", side);
}

static bool step(void)
{
	static alignas(8) char batch[MAX_BATCH * 256];
	int side = chance(50);
	struct msg msg = chance(35) ? random_opener() : random_follower(&seen[side]);
	size_t size = 0;

	for (int left = 2 + random() % (MAX_BATCH - 1); left; left--) {
		if (size || msg.kind == NPAMP_REQUEST)
			advance(&msg, &seen[side]);
		size += chance(10) ? build_odd(batch + size, msg) :
				     record_build(batch + size, &msg);
	}
	return send_to_both(side, batch, size) && (chance(20) || deliver_the_same(!side));
}

/* The client of a service is judged in more cases than the end of a socket pair. */
static bool connect_twin(int *ends, const char *name)
{
	struct end options = END(.checks = true, .rpc = true);
	int listener = listen_as(0, name, options);

	if (listener < 0 || !pair_join(new_socket(), 0, listener, name) ||
	    !configure(client, options) || close(listener))
		return false;
	ends[0] = dup(client);
	ends[1] = dup(server);
	return !publish(server, "lmos", TARGETS({ "look", READ_ONLY }, { "burn", DESTRUCTIVE }));
}

TEST_F_TIMEOUT(pair, batches_act_as_their_records_do_alone, 86400)
{
	int rounds = atoi(getenv("NPAMP_ROUNDS") ?: "100");

	MUST(rpc_agreements_add());
	for (int round = 0; round < rounds; round++) {
		if (round == rounds / 2) {
			ASSERT_EQ(0, rule_add(RULE(.target = "shut")));
			ASSERT_EQ(0, rule_add(RULE(.method = "cancelAction")));
			ASSERT_EQ(0, rule_add(RULE(.protocol = "mcp", .ceiling = READ_ONLY)));
		}
		srandom(test_seed() + round);
		memset(seen, 0, sizeof(seen));
		MUST(connect_twin(batched, "batched") && connect_twin(single, "single"));
		for (int i = 0; i < STEPS; i++)
			MUST(step() || complain("step %d of seed %u", i, test_seed() + round));
		for (int side = 0; side < 2; side++)
			MUST(deliver_the_same(side));
		for (int side = 0; side < 2; side++)
			MUST(!close(batched[side]) && !close(single[side]));
	}
	TH_LOG("%ld passed, %ld of them behind another; %ld refused", passed, followers, refusals);
	EXPECT_LT(STEPS * rounds, followers);
	EXPECT_LT(STEPS * rounds, refusals);
}

/* The size of a batch of the records in @msgs, which a NULL ends. */
static size_t build_batch(char *batch, const struct msg * const *msgs)
{
	size_t size = 0;

	while (*msgs)
		size += record_build(batch + size, *msgs++);
	return size;
}

/* Send those records in one call, of which the kernel must take the first @count. */
static bool takes_only(int fd, int count, const struct msg * const *msgs)
{
	static alignas(8) char batch[1 << 14];
	long taken = result(send(fd, batch, build_batch(batch, msgs), 0));
	struct npamp_record *record;

	for_each_record(record, batch, taken)
		count--;
	return !count || complain("%d records too few were taken", count);
}

#define TAKES(fd, count, ...) \
	MUST(takes_only(fd, count, (const struct msg *[]){ __VA_ARGS__, NULL }))

TEST_F(pair, each_http_object_of_a_run_is_checked)
{
	struct msg good = { NPAMP_REQUEST, .protocol = HTTP, .method = "GET /", .cbor = GET };
	struct msg bad = good;

	bad.cbor = "a0";
	TAKES(client, 2, &good, &good, &bad);
}

TEST_F(pair, http_request_with_a_body_is_not_taken_for_one_without)
{
	struct msg look = { NPAMP_REQUEST, .protocol = NLIP, .method = "GET /", .cbor = GET };
	struct msg prompt = look;

	prompt.cbor = GET_WITH_BODY;
	/* With no label, the body makes it destructive, which is over the server's ceiling. */
	CONNECT(ANY, END());
	TAKES(client, 2, &look, &look, &prompt);
}

TEST_F(pair, each_http_response_of_a_run_is_checked)
{
	struct msg answers[3];

	for (int i = 0; i < 3; i++)
		answers[i] = *MSG(RESPONSE, .cbor = i < 2 ? "a2 01 02 06 18 c8" : "a0",
				  .handle = OPEN(.protocol = HTTP, .method = "GET /", .cbor = GET));
	TAKES(server, 2, answers, answers + 1, answers + 2);
}

TEST_F(pair, run_ends_with_a_record_that_takes_every_check)
{
	__u64 stream = OPEN(.protocol = STREAM), opaque = OPEN(.protocol = OPAQUE);

	TAKES(server, 2, MSG(EVENT, .handle = stream, .event_id = 1, .data = "1"),
	      MSG(EVENT, .handle = opaque, .data = "2"),
	      MSG(EVENT, .handle = opaque, .event_id = 77, .data = "3"));
}

TEST_F(pair, answer_in_a_run_is_checked_by_its_own_exchanges_carriage)
{
	__u64 session = OPEN(.protocol = NLIP, .cookie = 1);
	__u64 get = OPEN(.protocol = NLIP, .cookie = 2, .method = "GET /", .cbor = GET);

	TAKES(server, 1, MSG(EVENT, .handle = session, .data = "{}"),
	      MSG(EVENT, .handle = get, .data = "{}"));
}

TEST_F(pair, each_id_in_a_run_of_events_must_match)
{
	__u64 h = OPEN(.protocol = STREAM, .id = "ab");

	TAKES(server, 2, MSG(EVENT, .handle = h, .id = "ab", .data = "1"),
	      MSG(EVENT, .handle = h, .id = "ab", .data = "2"),
	      MSG(EVENT, .handle = h, .id = "ac", .data = "3"));
}

TEST_F(pair, run_of_events_may_begin_with_a_replay_of_what_was_consumed)
{
	__u64 h = OPEN(.protocol = STREAM, .cookie = 1);
	struct msg events[3];

	for (int i = 0; i < 3; i++)
		events[i] = *MSG(EVENT, .handle = h, .event_id = i + 1, .data = &"123"[i],
				 .flags = NPAMP_F_RESUMABLE);
	TAKES(server, 3, events, events + 1, events + 2);
	SEND(client, RESUME, .cookie = 1, .event_id = 1);
	RECV(server, RESUME);
	TAKES(server, 3, events, events + 1, events + 2);
	RECV(client, EVENT, .cookie = 1, .event_id = 2, .data = "23", .flags = NPAMP_F_RESUMABLE);
	RECV(client, EVENT, .cookie = 1, .event_id = 3, .data = "3", .flags = NPAMP_F_RESUMABLE);
	QUIET(client);
}

TEST_F(pair, each_prompt_in_a_session_that_the_service_opened_is_judged)
{
	struct msg prompt = { NPAMP_EVENT, .data = "{}" };

	MUST(pair_connect_as(AGENT, "greeter", ANY));
	ASSERT_EQ(0, rule_add(RULE(.uid = AGENT, .rate = 2)));
	SEND(server, REQUEST, .protocol = NLIP, .cookie = 1);
	RECV(client, REQUEST);
	prompt.handle = got->handle;
	TAKES(client, 2, &prompt, &prompt, &prompt, &prompt);
}

TEST_F(pair, every_event_of_a_run_is_counted)
{
	__u64 h = OPEN(.protocol = STREAM);
	__s64 octets = counter(NPAMP_A_STATS_PAYLOAD_BYTES);

	TAKES(server, 3, MSG(EVENT, .handle = h, .data = "1"),
	      MSG(EVENT, .handle = h, .data = "22"), MSG(EVENT, .handle = h, .data = "333"));
	EXPECT_EQ(3, counter(NPAMP_A_STATS_EVENTS));
	EXPECT_EQ(octets + 6, counter(NPAMP_A_STATS_PAYLOAD_BYTES));
}

TEST_F(pair, run_does_not_pass_a_lowered_frame_limit)
{
	struct msg small = { NPAMP_EVENT, .handle = OPEN(.protocol = STREAM), .data = "1" };
	struct msg large = small;
	bool stopped;

	large.size = 4096;
	large.data = noise(large.size, 1);
	MUST(set_limit("max_frame", large.size));
	stopped = takes_only(server, 1, (const struct msg *[]){ &small, &large, NULL });
	MUST(set_limit("max_frame", NPAMP_MAX_FRAME) && stopped);
}

TEST_HARNESS_MAIN
