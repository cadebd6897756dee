// SPDX-License-Identifier: MIT
/* Resume: the producer's replay buffer, and the consumer's request. */
#include "conn.h"

/* The kernel's defaults, past which it refuses a resume itself. */
#define RETIRED_STREAMS	1024
#define RETIRED_NS	(300000 * NS_PER_MS)

static size_t kept_size(const struct out *out)
{
	return sizeof(*out) + out->rec->len;
}

static void replay_drop(struct npamp_conn *conn, struct out *out)
{
	out->x->dropped_id = out->rec->event_id;
	out->is_kept = false;
	conn->kept_size -= kept_size(out);
	TAILQ_REMOVE(&conn->kept, out, age);
	TAILQ_REMOVE(&out->x->kept, out, replay);
	out_release(conn, out);
}

/* The queue and the buffer share the record, so keeping it costs no copy. */
void replay_keep(struct npamp_conn *conn, struct out *out)
{
	struct exchange *x = out->x;

	if (!x->keeps) {
		x->keeps = true;
		x->dropped_id = x->tx_id;
		if (!x->requester)
			index_add(&conn->keys, &x->by_id, index_hash(&conn->keys, 0, x->id), x);
	}
	out->is_kept = true;
	conn->kept_size += kept_size(out);
	TAILQ_INSERT_TAIL(&conn->kept, out, age);
	TAILQ_INSERT_TAIL(&x->kept, out, replay);
	while (conn->kept_size > conn->replay_size)
		replay_drop(conn, TAILQ_FIRST(&conn->kept));
}

void replay_forget(struct npamp_conn *conn, struct exchange *x)
{
	if (!x->keeps)
		return;
	x->keeps = false;
	index_remove(&conn->keys, &x->by_id);
	while (!TAILQ_EMPTY(&x->kept))
		replay_drop(conn, TAILQ_FIRST(&x->kept));
}

/* Returns false if @x, which is over, need not be remembered. */
bool replay_retire(struct npamp_conn *conn, struct exchange *x)
{
	if (!x->keeps && !(x->requester && x->rx_resumable))
		return false;
	if (conn->retired_count == RETIRED_STREAMS)
		exchange_free(conn, TAILQ_FIRST(&conn->retired));
	x->phase = PHASE_RETIRED;
	x->retired_at = now_ns();
	TAILQ_REMOVE(&conn->open, x, link);
	TAILQ_INSERT_TAIL(&conn->retired, x, link);
	conn->requests -= x->requester;
	conn->retired_count++;
	return true;
}

static void replay_revive(struct npamp_conn *conn, struct exchange *x)
{
	if (x->phase != PHASE_RETIRED)
		return;
	x->phase = PHASE_REPORTED;
	TAILQ_REMOVE(&conn->retired, x, link);
	TAILQ_INSERT_TAIL(&conn->open, x, link);
	conn->requests += x->requester;
	conn->retired_count--;
}

__u64 replay_next_expiry(const struct npamp_conn *conn)
{
	return conn->retired_count ? TAILQ_FIRST(&conn->retired)->retired_at + RETIRED_NS : 0;
}

void replay_expire(struct npamp_conn *conn, __u64 now)
{
	while (conn->retired_count && replay_next_expiry(conn) <= now)
		exchange_free(conn, TAILQ_FIRST(&conn->retired));
}

/* The resume of an ended stream has a new handle, and the latest stream's id. */
static struct exchange *find_ended(struct npamp_conn *conn, const struct npamp_record *resume)
{
	struct npamp_span id = record_id(resume);
	__u64 hash = index_hash(&conn->keys, 0, id);
	struct exchange *found = NULL;
	struct entry *entry = NULL;

	while ((entry = index_next(&conn->keys, hash, entry))) {
		struct exchange *x = entry->owner;

		if (entry == &x->by_id && x->phase == PHASE_RETIRED && span_equal(x->id, id))
			found = x;
	}
	if (found) {
		index_remove(&conn->names, &found->by_name);
		index_add(&conn->names, &found->by_name, resume->handle, found);
	}
	return found;
}

/* What is still to be sent is newer than the rest, and follows the replay. */
static void replay_from(struct npamp_conn *conn, struct exchange *x, __u64 cursor)
{
	struct out *out = TAILQ_LAST(&x->kept, out_list);

	out_hold(conn, x);
	for (; out && out->rec->event_id > cursor; out = TAILQ_PREV(out, out_list, replay)) {
		out->rec->handle = x->requester ? 0 : exchange_name(x);
		if (!out->is_pending)
			out_queue_first(conn, out);
	}
	out_unhold(conn, x);
}

void replay_answer(struct npamp_conn *conn, const struct npamp_record *resume)
{
	static const struct npamp_refusal lost = { .error = NPAMP_E_NOT_RESUMABLE };
	struct exchange *x = exchange_find(conn, resume->handle ?: resume->cookie);
	struct npamp_record refusal = {
		.kind = NPAMP_ERROR, .error = lost.error,
		.cookie = resume->cookie, .handle = resume->handle,
	};

	if (!x && resume->handle)
		x = find_ended(conn, resume);
	if (x)
		replay_revive(conn, x);
	/* A resume is judged like its request, so its scope must be that request's target. */
	if (x && !x->requester && check_scope(resume, x->scope, NULL)) {
		npamp_report(conn, &conn->msg, NPAMP_R_TARGET, 0);
		refusal.error = NPAMP_E_SAFETY_POLICY;
	} else if (x && x->keeps && resume->event_id >= x->dropped_id) {
		exchange_step_tx(x, TX_REPLAY);
		replay_from(conn, x, resume->event_id);
		return;
	}
	out_error(conn, refusal, span_of(NULL, 0));
	if (x) {
		exchange_close(conn, x);
		exchange_notify(conn, x, NPAMP_FAILED, lost);
	}
}

/* Returns false if there is no memory for it. */
bool replay_learn_id(struct exchange *x, struct npamp_span id)
{
	if (!x->id.len) {
		x->id_copy = malloc(id.len);
		if (x->id_copy)
			x->id = span_keep(&(char *){ x->id_copy }, id);
	}
	return x->id.len;
}

int npamp_resume(struct npamp_conn *conn, __s64 exchange, __u64 cursor,
		 struct npamp_failure *why)
{
	struct exchange *x = exchange_find(conn, exchange);
	struct outgoing resume = {};

	if (!x || !x->rx_resumable)
		return fail_reason(why, NPAMP_R_NOT_RESUMABLE, NPAMP_E_NOT_RESUMABLE);
	if (cursor > x->rx_id)
		return fail_reason(why, NPAMP_R_CURSOR, NPAMP_E_NOT_RESUMABLE);
	if (cursor == x->rx_id && x->rx != RX_CLOSED)
		return 0;

	resume.rec = exchange_record(x, NPAMP_RESUME);
	resume.rec.event_id = cursor;
	resume.rec.label = x->label;
	resume.msg.id = x->id;
	resume.msg.method = x->method;
	resume.msg.scope = x->scope;
	if (out_send_now(conn, &resume)) {
		conn->blocked |= errno == EAGAIN;
		conn->drain_due |= conn->blocked;
		return fail_socket(why, conn->fd);
	}

	in_discard_stream(conn, x);
	replay_revive(conn, x);
	if (exchange_is_reported(x))
		x->data = NULL;
	x->phase = PHASE_LIVE;
	x->outcome_due = x->requester;
	x->rx = RX_OPEN;
	x->rx_id = cursor;
	return 0;
}
