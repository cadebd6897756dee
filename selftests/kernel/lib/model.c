// SPDX-License-Identifier: MIT
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "catalog.h"
#include "model.h"
#include "rule.h"
#include "util.h"

#define MAX_PAYLOAD	40000
/* Steps choose among the latest exchanges, so that each gets many. */
#define RECENT		12

/* What a rule with a rate admits in a round; it refills in a day. */
#define BUDGET		8

/* Exchanges on LMOS invoke these.  A catalog, while there is one, gives their effects. */
static const struct target actions[] = {
	{ "look", READ_ONLY }, { "move", NON_IDEMPOTENT }, { FORBIDDEN_ACTION, DESTRUCTIVE }, { }
};

/* One direction of an exchange, as its two applications see it. */
struct flow {
	__u64 sent, received;	/* the latest event ids */
	bool ended;		/* the producer has finished, or was told to */
	bool cancelled;
};

/* Its cookie is its number, which each of its payloads begins with. */
struct exchange {
	int side, protocol, label;
	const struct target *action;	/* the last has no name */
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
	bool has_rule;
	struct rule rule;
	int spent;		/* requests that it has admitted */
	bool has_catalog[2];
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

	if (m.all[number].protocol == LMOS && msg->kind != NPAMP_CANCEL &&
	    msg->kind != NPAMP_END)
		msg->method = msg->cookie ? "invokeAction" : "actionStatus";
	if (m.all[number].protocol == JSONRPC && msg->kind == NPAMP_REQUEST)
		msg->method = "sum";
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

static const char *scope_of(const struct exchange *ex)
{
	return ex->protocol == LMOS && ex->label ? ex->action->name : NULL;
}

/* The rule is the sender's, whose kernel knows nothing of a receiver on another host. */
static const char *target_of(const struct exchange *ex)
{
	return pair_transport->remote ? NULL : scope_of(ex);
}

/* Without a catalog the label is a claim, which a rule does not believe. */
static bool rule_allows(const struct exchange *ex)
{
	bool is_known = target_of(ex) && m.has_catalog[!ex->side];

	if (!m.has_rule || m.rule.rate)
		return true;
	/* A session's target is a path, and so never the rule's. */
	if (m.rule.target &&
	    (ex->protocol == NLIP || (target_of(ex) && strcmp(m.rule.target, target_of(ex)))))
		return true;
	return effect_of(ex) <= m.rule.ceiling &&
	       (is_known ? ex->action->effect : NON_IDEMPOTENT) <= m.rule.ceiling;
}

static bool is_refusal(long outcome)
{
	return m.has_rule && outcome == (m.rule.rate ? -EDQUOT : -EACCES);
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
	static const int protocols[] = { OPAQUE, STREAM, STREAM, NLIP, LMOS, LMOS, JSONRPC };
	static const int labels[] = { 0, NON_IDEMPOTENT, NON_IDEMPOTENT, DESTRUCTIVE, READ_ONLY };
	int number = m.count + 1;
	struct exchange *ex = &m.all[number];
	long outcome;

	*ex = (struct exchange){ side, protocols[pick(7)], .action = &actions[pick(4)], .owed = 1 };
	ex->label = labels[pick(ex->protocol == NLIP ? 4 : 5)];
	outcome = put(side, MSG(REQUEST, .cookie = number, .protocol = ex->protocol,
				.label = ex->label, .scope = scope_of(ex),
				.timeout_ns = pick(8) ? 0 : 1 + pick(5 * MS)), number);
	if (outcome > 0)
		m.count++;
	if (m.round->disturbed)
		return true;
	if (outcome > 0)
		return PROMISE(rule_allows(ex), number) &&
		       PROMISE(!m.has_rule || !m.rule.rate || ++m.spent <= BUDGET, number);
	return PROMISE(is_excusable(outcome) ||
		       (is_refusal(outcome) && (m.rule.rate || !rule_allows(ex))), number);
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
	if (ex->protocol == OPAQUE || ex->protocol == JSONRPC || (!upward && last && !pick(4)))
		msg = (struct msg){ pick(2) ? NPAMP_RESPONSE : NPAMP_ERROR, .handle = ex->handle };
	else if (ex->protocol != NLIP)
		msg.flags = NPAMP_F_RESUMABLE;

	outcome = put(ex->side ^ !upward, &msg, number);
	if (outcome > 0) {
		flow->sent = msg.event_id;
		flow->ended = msg.kind != NPAMP_EVENT;
	}
	/* In a session that the service has opened, the client's answers count as work. */
	return outcome > 0 ||
	       PROMISE(is_excusable(outcome) || (ex->protocol == NLIP && is_refusal(outcome)),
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

static bool resume(int number)
{
	struct exchange *ex = &m.all[number];
	__u64 cursor = pick(ex->down.received + 1);
	struct msg *msg = MSG(RESUME, .cookie = number, .event_id = cursor, .label = ex->label,
			      .scope = scope_of(ex));

	if ((ex->protocol != STREAM && ex->protocol != LMOS) || !ex->owed ||
	    put(ex->side, msg, number) <= 0)
		return true;
	ex->down.received = cursor;
	return m.round->disturbed || PROMISE(rule_allows(ex), number);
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
	if (m.round->forbids && ex->protocol == LMOS &&
	    !PROMISE(scope_of(ex) && strcmp(scope_of(ex), FORBIDDEN_ACTION), number))
		return false;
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

static bool drop_rule(void)
{
	bool had_rule = m.has_rule;

	m.has_rule = false;
	return !had_rule || !rule_del(1);
}

/* A ceiling or a denial, on everything or on one action; or a rate. */
static bool change_rule(void)
{
	if (m.round->disturbed)
		return true;
	if (!drop_rule())
		return false;
	m.rule = *RULE(.cgroup = "/", .rate = BUDGET);
	if (pick(4))
		m.rule = *RULE(.cgroup = "/", .ceiling = pick(5), .target = actions[pick(4)].name);
	m.spent = 0;
	m.has_rule = !pick(3);
	return !m.has_rule || !rule_add(&m.rule);
}

static bool change_catalog(int side)
{
	m.has_catalog[side] = !m.has_catalog[side];
	discover(*m.fd[!side], "lmos");
	return !publish(*m.fd[side], "lmos", actions + (m.has_catalog[side] ? 0 : 3)) ||
	       PROMISE(m.round->disturbed, 0);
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
	if (choice < 985)
		return resume(number);
	return choice < 990 ? change_catalog(pick(2)) : change_rule();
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
	return drop_rule() && (pick(2) || finish_work()) && outlive(pick(2));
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
