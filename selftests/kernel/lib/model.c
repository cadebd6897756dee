// SPDX-License-Identifier: MIT
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model.h"
#include "rule.h"
#include "util.h"

#define MAX_PAYLOAD	40000
/* Steps choose among the latest exchanges, so that each gets many. */
#define RECENT		12

/* One direction of an exchange, as its two applications see it. */
struct flow {
	__u64 sent, received;	/* the latest event ids */
	bool ended;		/* the producer has finished, or was told to */
	bool cancelled;
};

/* Its cookie is its number, which each of its payloads begins with. */
struct exchange {
	int side, protocol, label;
	int owed;		/* outcomes that the requester has yet to read */
	__u64 handle;		/* 0 until the responder has read it */
	bool retry_safe;
	struct flow down, up;	/* the responder's stream, and the requester's */
};

static struct {
	struct round *round;
	unsigned int random;
	struct exchange *all;
	int count;
	int *fd[2];
	bool at_end[2];
	int ceiling;		/* of the one rule; 0 while there is none */
	int *by_handle[2];
} m;

#define PROMISE(condition, number)						\
	((condition) || complain("seed %u, exchange %d: broken: %s", m.round->seed, number, \
				 #condition))

static unsigned int pick(unsigned int choices)
{
	return rand_r(&m.random) % choices;
}

/* Its size follows from its first octets, so that a reader can make it again. */
static size_t payload(char *out, __u32 number, __u32 event_id)
{
	static const char *fill;
	__u32 mixed = (number * 2654435761U + event_id * 40503U) >> 8;
	size_t size = 12 + mixed % (mixed % 64 ? 200 : MAX_PAYLOAD - 12);

	fill = fill ?: noise(MAX_PAYLOAD + 256, 7);
	memcpy(out, fill + mixed % 256, size);
	memcpy(out, (__u32 []){ ~0U, number, event_id }, 12);
	return size;
}

static bool payload_is(const struct npamp_record *record, int number, __u64 event_id)
{
	static char want[MAX_PAYLOAD];
	size_t size = payload(want, number, event_id);

	return record_payload_size(record) == size && !memcmp(record_payload(record), want, size);
}

static long put(int side, struct msg *msg, int number)
{
	static char data[MAX_PAYLOAD];

	if (msg->kind != NPAMP_CANCEL && msg->kind != NPAMP_RESUME && msg->kind != NPAMP_END) {
		msg->data = data;
		msg->size = payload(data, number, msg->event_id);
	}
	return record_send(*m.fd[side], msg, MSG_DONTWAIT);
}

static int effect_of(const struct exchange *ex)
{
	return ex->label ?: DESTRUCTIVE;
}

/* The label of opaque and stream traffic is a claim, which a rule does not believe. */
static bool rule_allows(const struct exchange *ex)
{
	return !m.ceiling || (effect_of(ex) <= m.ceiling && m.ceiling >= NON_IDEMPOTENT);
}

/* Errors that say that the other end, or a deadline, came first. */
static bool is_excusable(long outcome)
{
	switch (-outcome) {
	case EAGAIN: case EPIPE: case ECANCELED: case ENOENT: case EBUSY:
		return true;
	}
	return m.round->disturbed;
}

static bool request(int side)
{
	static const int protocols[] = { OPAQUE, STREAM, STREAM, NLIP };
	static const int labels[] = { 0, NON_IDEMPOTENT, NON_IDEMPOTENT, DESTRUCTIVE };
	int number = m.count + 1;
	struct exchange *ex = &m.all[number];
	long outcome;

	*ex = (struct exchange){ side, protocols[pick(4)], labels[pick(4)], .owed = 1 };
	outcome = put(side, MSG(REQUEST, .cookie = number, .protocol = ex->protocol,
				.label = ex->label, .timeout_ns = pick(8) ? 0 : 1 + pick(5 * MS)),
		      number);
	if (outcome > 0)
		m.count++;
	if (m.round->disturbed)
		return true;
	if (outcome > 0)
		return PROMISE(rule_allows(ex), number);
	return PROMISE(is_excusable(outcome) || (outcome == -EACCES && !rule_allows(ex)), number);
}

/* The next event of a stream, or its end; on opaque carriage, the response. */
static bool produce(int number, bool upward, bool last)
{
	struct exchange *ex = &m.all[number];
	struct flow *flow = upward ? &ex->up : &ex->down;
	struct msg msg = { .kind = last ? NPAMP_END : NPAMP_EVENT, .event_id = flow->sent + 1 };
	long outcome;

	if (flow->ended || (upward ? ex->protocol != NLIP : !ex->handle))
		return true;
	if (upward)
		msg.cookie = number;
	else
		msg.handle = ex->handle;
	if (ex->protocol == OPAQUE || (!upward && last && !pick(4)))
		msg = (struct msg){ pick(2) ? NPAMP_RESPONSE : NPAMP_ERROR, .handle = ex->handle };
	else if (ex->protocol == STREAM)
		msg.flags = NPAMP_F_RESUMABLE;

	outcome = put(ex->side ^ !upward, &msg, number);
	if (outcome > 0) {
		flow->sent = msg.event_id;
		flow->ended = msg.kind != NPAMP_EVENT;
	}
	return outcome > 0 || PROMISE(is_excusable(outcome) || (outcome == -EACCES && m.ceiling),
				      number);
}

static bool repeat_an_event(int number)
{
	struct exchange *ex = &m.all[number];

	/* After a resume, a repetition is accepted and dropped. */
	if (ex->protocol != NLIP || !ex->down.sent)
		return true;
	return PROMISE(put(!ex->side, MSG(EVENT, .handle = ex->handle, .event_id = ex->down.sent),
			   number) < 0, number);
}

static bool cancel(int number)
{
	struct exchange *ex = &m.all[number];
	long outcome = put(ex->side, MSG(CANCEL, .cookie = number), number);

	ex->down.cancelled |= outcome > 0;
	return outcome > 0 || PROMISE(m.round->disturbed, number);
}

static void resume(int number)
{
	struct exchange *ex = &m.all[number];
	__u64 cursor = pick(ex->down.received + 1);
	struct msg *msg = MSG(RESUME, .cookie = number, .event_id = cursor, .label = ex->label);

	if (ex->protocol == STREAM && ex->owed && put(ex->side, msg, number) > 0)
		ex->down.received = cursor;
}

static bool take_event(const struct npamp_record *record, struct flow *flow, int number)
{
	if (record->flags & NPAMP_F_CANCEL_ACK)
		return PROMISE(flow->cancelled, number);
	return PROMISE(!flow->cancelled, number) &&
	       PROMISE(record->event_id == ++flow->received, number) &&
	       PROMISE(record->kind == NPAMP_END || payload_is(record, number, record->event_id),
		       number);
}

static bool take_as_requester(const struct npamp_record *record, int side)
{
	int number = record->cookie;
	struct exchange *ex = &m.all[number];

	if (!PROMISE(record->cookie <= m.count && ex->side == side, number))
		return false;
	if (record->kind == NPAMP_CANCEL) {
		ex->up.ended = true;
		return true;
	}
	if (!PROMISE(ex->owed, number))
		return false;
	ex->owed -= record->kind != NPAMP_EVENT;
	if (record->kind == NPAMP_EVENT || record->kind == NPAMP_END)
		return take_event(record, &ex->down, number);
	ex->up.ended = true;
	ex->retry_safe = record->flags & NPAMP_F_RETRY_SAFE;
	return PROMISE(!ex->retry_safe || !ex->handle, number) &&
	       PROMISE(record->error || payload_is(record, number, 0), number);
}

static bool take_request(const struct npamp_record *record, int side)
{
	struct exchange *ex;
	int number;

	memcpy(&number, record_payload(record) + 4, sizeof(number));
	if (!PROMISE(number > 0 && number <= m.count && record->handle <= m.count, number))
		return false;
	ex = &m.all[number];
	if (!PROMISE(ex->side != side && !ex->handle && !m.by_handle[side][record->handle], number))
		return false;
	ex->handle = record->handle;
	m.by_handle[side][record->handle] = number;
	return PROMISE(!ex->retry_safe, number) && PROMISE(payload_is(record, number, 0), number) &&
	       PROMISE(record->effect == effect_of(ex), number);
}

static bool take_as_responder(const struct npamp_record *record, int side)
{
	int number = record->handle <= m.count ? m.by_handle[side][record->handle] : 0;
	struct exchange *ex = &m.all[number];

	if (!PROMISE(number, number))
		return false;
	if (record->kind == NPAMP_EVENT || record->kind == NPAMP_END)
		return take_event(record, &ex->up, number);
	ex->down.ended = record->kind != NPAMP_RESUME;
	if (record->kind == NPAMP_RESUME)
		ex->down.sent = record->event_id;
	return true;
}

static bool take(const struct npamp_record *record, int side)
{
	if (record->cookie)
		return take_as_requester(record, side);
	return (record->kind == NPAMP_REQUEST ? take_request : take_as_responder)(record, side);
}

/* A small buffer leaves records queued for later steps to act on. */
static bool read_some(int side, bool all)
{
	static __u64 buffer[2 * MAX_PAYLOAD / 8];
	size_t room = all || pick(2) ? sizeof(buffer) : 300;
	long size = result(recv(*m.fd[side], buffer, room, MSG_DONTWAIT));
	const struct npamp_record *record;

	if (size == -EAGAIN || size == -EMSGSIZE || size == -EFAULT)
		return true;
	m.at_end[side] = size <= 0;
	for_each_record(record, buffer, size)
		if (!take(record, side))
			return false;
	return size >= 0 || PROMISE(m.round->disturbed, 0);
}

static bool change_rule(void)
{
	int ceiling = pick(3) ? 0 : READ_ONLY + pick(4);

	if (m.round->disturbed)
		return true;
	if (m.ceiling && rule_del(1))
		return false;
	m.ceiling = ceiling;
	return !ceiling || !rule_add(RULE(.cgroup = "/", .ceiling = ceiling));
}

static bool step(void)
{
	int number = m.count - pick(m.count < RECENT ? m.count ?: 1 : RECENT);
	unsigned int choice = pick(1000);

	if (choice < 200 || !number)
		return request(pick(2));
	if (choice < 500)
		return read_some(pick(2), false);
	if (choice < 900)
		return produce(number, !pick(4), !pick(4));
	if (choice < 925)
		return cancel(number);
	if (choice < 945)
		return repeat_an_event(number);
	if (choice < 995)
		resume(number);
	return choice < 995 || change_rule();
}

static bool is_owed(int side)
{
	for (int number = 1; number <= m.count; number++)
		if (m.all[number].side == side && m.all[number].owed)
			return true;
	return false;
}

static bool has_hung_up(int side)
{
	return m.at_end[side] && (poll_events(*m.fd[side]) & POLLHUP);
}

/* Every responder finishes, and nothing but that brings the outcomes. */
static bool finish_work(void)
{
	for (int left = PATIENCE_MS; left && (is_owed(0) || is_owed(1)); left--) {
		for (int number = 1; number <= m.count; number++)
			if (!produce(number, false, true))
				return false;
		if (!read_some(0, true) || !read_some(1, true))
			return false;
		if (!((poll_events(*m.fd[0]) | poll_events(*m.fd[1])) & POLLIN) || m.at_end[0] ||
		    m.at_end[1])
			nap_ms(1);
		if (has_hung_up(0) && has_hung_up(1))
			break;
	}
	return PROMISE(!is_owed(0) && !is_owed(1), 0);
}

static void kill_end(int side)
{
	pid_t holder = fork();

	if (!holder)
		_exit(pause());
	close(*m.fd[side]);
	*m.fd[side] = -1;
	if (holder > 0 && !kill(holder, SIGKILL))
		waitpid(holder, NULL, 0);
}

static bool outlive(int side)
{
	kill_end(!side);
	m.at_end[side] = false;
	while (!has_hung_up(side)) {
		if (poll(&(struct pollfd){ *m.fd[side], POLLIN }, 1, PATIENCE_MS) == 0)
			return PROMISE(!"woken by the end", 0);
		if (!read_some(side, true))
			return false;
	}
	return PROMISE(!is_owed(side), 0);
}

static bool play(int steps)
{
	int half_close = pick(4) ? -1 : pick(steps);

	for (int i = 0; i < steps; i++) {
		if (i == half_close)
			shutdown(*m.fd[pick(2)], SHUT_WR);
		if (!step())
			return false;
	}
	if (m.ceiling && rule_del(1))
		return false;
	m.ceiling = 0;
	return (pick(2) || finish_work()) && outlive(pick(2));
}

bool model_play(struct round *round)
{
	size_t most = round->steps + 2;
	bool kept;

	m = (typeof(m)){
		.round = round,
		.random = round->seed,
		.all = calloc(most, sizeof(*m.all)),
		.fd = { &client, &server },
		.by_handle = { calloc(most, sizeof(int)), calloc(most, sizeof(int)) },
	};
	kept = play(round->steps);
	round->exchanges = m.count;
	close(client);
	close(server);
	client = -1;
	server = -1;
	free(m.all);
	free(m.by_handle[0]);
	free(m.by_handle[1]);
	return kept;
}
