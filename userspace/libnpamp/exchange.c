// SPDX-License-Identifier: MIT
/* The life of an exchange, and the messages that the library makes about it. */
#include <stdio.h>

#include "conn.h"

/* Exchanges that are kept for their memory, and the most that one of them may have. */
#define MAX_SPARES	128
#define SPARE_SIZE	1024

static struct exchange *exchange_alloc(struct npamp_conn *conn, size_t size)
{
	struct exchange *x = TAILQ_FIRST(&conn->spares);

	if (x) {
		TAILQ_REMOVE(&conn->spares, x, link);
		conn->spare_count--;
		if (x->size >= size)
			return x;
		free(x);
	}
	x = malloc(sizeof(*x) + size);
	if (x)
		x->size = size;
	return x;
}

void exchange_free_spares(struct npamp_conn *conn, size_t keep)
{
	for (; conn->spare_count > keep; conn->spare_count--) {
		struct exchange *x = TAILQ_FIRST(&conn->spares);

		TAILQ_REMOVE(&conn->spares, x, link);
		free(x);
	}
}

struct exchange *exchange_new(struct npamp_conn *conn, __s64 name, bool requester,
			      const struct npamp_span *id, const struct npamp_span *method,
			      const struct npamp_span *scope, size_t state_size)
{
	struct exchange *x = exchange_alloc(conn, state_size + id->len + method->len + scope->len);
	char *room;

	if (!x)
		return NULL;
	clear(x, offsetof(struct exchange, size));
	x->requester = requester;
	x->session = conn->mapping->session_method && !method->len;
	x->carriage = x->session ? NPAMP_CARRIAGE_STREAM : conn->mapping->carriage;
	x->phase = requester ? PHASE_QUEUED : PHASE_LIVE;
	x->rx = requester || x->session ? RX_OPEN : RX_CLOSED;
	x->tx = !requester || x->session ? TX_OPEN : TX_IDLE;
	x->outcome_due = requester;
	x->state = state_size ? x->text : NULL;
	room = (char *)x->text + state_size;
	/* Only a resume needs these, and a mapping that routes answers by the id. */
	if (exchange_has_streams(x) || x->carriage == NPAMP_CARRIAGE_JSONRPC) {
		x->id = span_keep(&room, *id);
		x->method = span_keep(&room, *method);
		x->scope = span_keep(&room, *scope);
	}
	TAILQ_INIT(&x->pending);
	TAILQ_INIT(&x->kept);

	index_add(&conn->names, &x->by_name, name, x);
	TAILQ_INSERT_TAIL(&conn->open, x, link);
	conn->requests += requester;
	return x;
}

static void exchange_forget(struct npamp_conn *conn, struct exchange *x)
{
	if (x->state && conn->ops->forget)
		conn->ops->forget(conn, x);
	x->state = NULL;
}

void exchange_free(struct npamp_conn *conn, struct exchange *x)
{
	out_drop(conn, x);
	replay_forget(conn, x);
	exchange_forget(conn, x);
	index_remove(&conn->names, &x->by_name);
	if (x->noticed)
		TAILQ_REMOVE(&conn->notices, x, notice_link);
	if (x->phase == PHASE_RETIRED) {
		TAILQ_REMOVE(&conn->retired, x, link);
		conn->retired_count--;
	} else {
		TAILQ_REMOVE(&conn->open, x, link);
		conn->requests -= x->requester;
	}
	if (x->id_copy)
		free(x->id_copy);

	if (x->size > SPARE_SIZE || conn->spare_count == MAX_SPARES) {
		free(x);
		return;
	}
	TAILQ_INSERT_HEAD(&conn->spares, x, link);
	conn->spare_count++;
}

struct exchange *exchange_find(const struct npamp_conn *conn, __s64 name)
{
	struct entry *entry = index_next(&conn->names, name, NULL);

	return entry ? entry->owner : NULL;
}

struct npamp_record exchange_record(const struct exchange *x, int kind)
{
	return (struct npamp_record){
		.kind = kind,
		.cookie = x->requester ? exchange_name(x) : 0,
		.handle = x->requester ? 0 : exchange_name(x),
	};
}

/* The transitions of the table in exchange.h.  Where there is none, the state stays. */
void exchange_step_tx(struct exchange *x, enum tx_event event)
{
	static const __u8 next[][TX_STOPPED + 1] = {
		[TX_PIECE] = { [TX_IDLE] = TX_STREAMING, [TX_OPEN] = TX_STREAMING },
		[TX_FINISH] = {
			[TX_IDLE] = TX_ENDING, [TX_OPEN] = TX_ENDING, [TX_STREAMING] = TX_ENDING,
			[TX_STOPPED] = TX_ENDED,
		},
		[TX_CLOSE] = {
			[TX_IDLE] = TX_STOPPED, [TX_OPEN] = TX_STOPPED, [TX_STREAMING] = TX_STOPPED,
			[TX_ENDING] = TX_ENDED, [TX_STOPPING] = TX_STOPPED,
		},
		[TX_DISOWN] = { [TX_ENDING] = TX_STOPPING, [TX_ENDED] = TX_STOPPED },
		[TX_REPLAY] = { [TX_ENDED] = TX_ENDING, [TX_STOPPED] = TX_STOPPING },
	};

	x->tx = next[event][x->tx] ?: x->tx;
}

static void exchange_notice(struct npamp_conn *conn, struct exchange *x)
{
	if (x->noticed)
		return;
	x->noticed = true;
	TAILQ_INSERT_TAIL(&conn->notices, x, notice_link);
}

/* Has npamp_next() make a message of @kind.  Only a cancel can be replaced. */
void exchange_notify(struct npamp_conn *conn, struct exchange *x, int kind,
		     struct npamp_refusal refusal)
{
	if (!x->notice || x->notice == NPAMP_CANCEL) {
		x->notice = kind;
		x->refusal = refusal;
	}
	exchange_notice(conn, x);
}

void exchange_close_rx(struct npamp_conn *conn, struct exchange *x)
{
	x->rx = RX_CLOSED;
	if (exchange_is_over(x))
		exchange_notice(conn, x);
}

void exchange_close_tx(struct npamp_conn *conn, struct exchange *x)
{
	exchange_step_tx(x, TX_CLOSE);
	out_drop(conn, x);
	if (exchange_is_over(x))
		exchange_notice(conn, x);
}

/* For good: neither direction can be resumed. */
void exchange_close(struct npamp_conn *conn, struct exchange *x)
{
	x->rx = RX_CLOSED;
	x->rx_resumable = false;
	replay_forget(conn, x);
	exchange_close_tx(conn, x);
}

/* Closes @x, and ends it at the other end in the plainest way still open. */
void exchange_abort(struct npamp_conn *conn, struct exchange *x, enum npamp_error error,
		    struct npamp_span text)
{
	bool may_err = tx_is_open(x) && (!x->requester || x->session || x->tx_began);
	struct npamp_record rec = exchange_record(x, NPAMP_ERROR);

	rec.error = error;
	if (x->phase != PHASE_QUEUED && may_err)
		out_error(conn, rec, x->requester ? span_of(NULL, 0) : text);
	else if (x->phase != PHASE_QUEUED)
		npamp_cancel(conn, exchange_name(x));
	exchange_close(conn, x);
}

/* Fills conn->failure from a refusal of @x, with the other end's text in @detail. */
void exchange_explain(struct npamp_conn *conn, const struct exchange *x,
		      const struct npamp_refusal *refusal, struct npamp_span detail)
{
	struct npamp_failure *failure = &conn->failure;

	fail_refusal(failure, refusal, detail.ptr, detail.len);
	fail_add_retry_after(failure, conn->fd);
	/* The usual remedy, a higher ceiling, is wrong where the label was only a fail-safe. */
	if (x->advice && failure->error == NPAMP_E_SAFETY_POLICY &&
	    (failure->reason == NPAMP_R_CEILING || failure->reason == NPAMP_R_RULE_CEILING ||
	     (conn->remote && failure->reason == NPAMP_R_PEER_ERROR)))
		snprintf(failure->text, sizeof(failure->text), "%s: %s",
			 npamp_error_name(failure->error), x->advice);
	conn->msg.failure = failure;
}

/* Completes conn->msg, once its effect on @x has been applied. */
void exchange_describe(struct npamp_conn *conn, struct exchange *x)
{
	struct npamp_message *msg = &conn->msg;

	msg->exchange = exchange_name(x);
	msg->data = x->data;
	msg->session = x->session;
	msg->last = exchange_is_over(x);
	msg->outcome = x->outcome_due && x->rx == RX_CLOSED;
	x->outcome_due &= !msg->outcome;
	if (msg->last)
		x->phase = PHASE_REPORTED;
}

/* The kind of the message that the application is due about @x, or 0. */
static int notice_kind(const struct exchange *x)
{
	if (exchange_is_reported(x))
		return 0;
	return x->notice ?: (x->data && exchange_is_over(x) ? NPAMP_DONE : 0);
}

/* Takes @x off conn->notices.  If it is over, it is freed or retired. */
static void exchange_end_notice(struct npamp_conn *conn, struct exchange *x)
{
	TAILQ_REMOVE(&conn->notices, x, notice_link);
	x->noticed = false;
	x->notice = 0;
	if (!exchange_is_over(x))
		return;
	x->phase = PHASE_REPORTED;
	exchange_forget(conn, x);
	if (!replay_retire(conn, x))
		exchange_free(conn, x);
}

/* Ends the first notices, while they have nothing to show.  Returns the one that has, or NULL. */
struct exchange *exchange_skip_silent(struct npamp_conn *conn)
{
	struct exchange *x;

	while ((x = TAILQ_FIRST(&conn->notices)) && !notice_kind(x))
		exchange_end_notice(conn, x);
	return x;
}

static __noinline void exchange_show_notice(struct npamp_conn *conn, struct exchange *x)
{
	int kind = notice_kind(x);

	conn->msg = (struct npamp_message){
		.kind = kind,
		.cancelled = kind != NPAMP_DONE && (x->refusal.flags & NPAMP_F_CANCEL_ACK),
	};
	if (kind == NPAMP_FAILED || kind == NPAMP_CANCEL)
		exchange_explain(conn, x, &x->refusal, span_of(NULL, 0));
	exchange_describe(conn, x);
	exchange_end_notice(conn, x);
}

/* Returns true if conn->msg now holds a message. */
bool exchange_next_notice(struct npamp_conn *conn)
{
	struct exchange *x = exchange_skip_silent(conn);

	if (x)
		exchange_show_notice(conn, x);
	return x;
}

bool npamp_may_send(const struct npamp_conn *conn, __s64 exchange)
{
	const struct exchange *x = exchange_find(conn, exchange);

	return x && !exchange_is_reported(x) && tx_is_writable(x);
}

int npamp_set_data(struct npamp_conn *conn, __s64 exchange, void *data)
{
	struct exchange *x = exchange_find(conn, exchange);

	if (!x || exchange_is_reported(x))
		return -ENOENT;
	x->data = data;
	return 0;
}

/* It fails only if the ending is already on its way to us. */
void exchange_send_cancel(struct npamp_conn *conn, const struct exchange *x)
{
	out_send_now(conn, &(struct outgoing){ .rec = exchange_record(x, NPAMP_CANCEL) });
}

void npamp_cancel(struct npamp_conn *conn, __s64 exchange)
{
	struct exchange *x = exchange_find(conn, exchange);

	if (!x)
		return;
	x->rx_resumable = false;
	if (x->rx != RX_OPEN)
		return;
	x->rx = RX_CANCELLING;

	/* An unsent request is withdrawn, unless our own stream depends on it. */
	if (x->phase != PHASE_QUEUED) {
		exchange_send_cancel(conn, x);
	} else if (!tx_is_open(x)) {
		exchange_close(conn, x);
		exchange_notify(conn, x, NPAMP_END,
				(struct npamp_refusal){ .flags = NPAMP_F_CANCEL_ACK });
	}
}
