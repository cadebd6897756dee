// SPDX-License-Identifier: MIT
/* The life of an exchange, and the messages that the library makes about it. */
#include "conn.h"

/* @text_len octets of x->room are left for the caller. */
struct exchange *exchange_new(struct npamp_conn *conn, __s64 name, bool requester,
			      struct npamp_span method, size_t text_len)
{
	struct exchange *x = malloc(sizeof(*x) + method.len + text_len);

	if (!x)
		return NULL;
	memset(x, 0, sizeof(*x));
	x->requester = requester;
	x->http = carries_http(conn, method.len);
	x->session = conn->carriage == NPAMP_CLASS_NLIP && !x->http;
	x->opened = !requester;
	x->outcome_due = requester;
	x->rx_open = requester || x->session;
	x->tx_open = !requester || x->session;
	x->room = x->text;
	x->method = span_keep(&x->room, method);
	TAILQ_INIT(&x->pending);
	TAILQ_INIT(&x->kept);

	index_add(&conn->names, &x->by_name, name, x);
	TAILQ_INSERT_TAIL(&conn->open, x, link);
	conn->requests += requester;
	return x;
}

static void exchange_unroute(struct npamp_conn *conn, struct exchange *x)
{
	for (int i = 0; i < LMOS_KEYS; i++)
		index_remove(&conn->keys, &x->by_key[i]);
}

void exchange_free(struct npamp_conn *conn, struct exchange *x)
{
	out_drop(conn, x);
	replay_forget(conn, x);
	exchange_unroute(conn, x);
	index_remove(&conn->names, &x->by_name);
	if (x->noticed)
		TAILQ_REMOVE(&conn->notices, x, notice_link);
	if (x->retired) {
		TAILQ_REMOVE(&conn->retired, x, link);
		conn->retired_count--;
	} else {
		TAILQ_REMOVE(&conn->open, x, link);
		conn->requests -= x->requester;
	}
	free(x->id_copy);
	free(x);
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

static bool exchange_is_over(const struct exchange *x)
{
	return !x->rx_open && !x->tx_open;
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
	x->rx_open = false;
	if (exchange_is_over(x))
		exchange_notice(conn, x);
}

void exchange_close_tx(struct npamp_conn *conn, struct exchange *x)
{
	x->tx_open = false;
	x->tx_ended = true;
	out_drop(conn, x);
	if (exchange_is_over(x))
		exchange_notice(conn, x);
}

/* For good: neither direction can be resumed. */
void exchange_close(struct npamp_conn *conn, struct exchange *x)
{
	x->rx_open = false;
	x->rx_resumable = false;
	replay_forget(conn, x);
	exchange_close_tx(conn, x);
}

/* Closes @x, and ends it at the other end in the plainest way still open. */
void exchange_abort(struct npamp_conn *conn, struct exchange *x, enum npamp_error error,
		    struct npamp_span text)
{
	bool may_err = x->tx_open && (!x->requester || x->session || x->tx_began);
	struct npamp_record rec = exchange_record(x, NPAMP_ERROR);

	rec.error = error;
	if (x->opened && may_err)
		out_error(conn, rec, x->requester ? span_of(NULL, 0) : text);
	else if (x->opened)
		npamp_cancel(conn, exchange_name(x));
	exchange_close(conn, x);
}

/* Completes conn->msg, once its effect on @x has been applied. */
void exchange_describe(struct npamp_conn *conn, struct exchange *x)
{
	struct npamp_message *msg = &conn->msg;

	msg->exchange = exchange_name(x);
	msg->data = x->data;
	msg->session = x->session;
	msg->last = exchange_is_over(x);
	msg->outcome = x->outcome_due && !x->rx_open;
	x->outcome_due &= !msg->outcome;
	x->forgotten = msg->last;
}

static bool exchange_show_notice(struct npamp_conn *conn, struct exchange *x)
{
	int kind = x->notice ?: (x->data && exchange_is_over(x) ? NPAMP_DONE : 0);

	x->notice = 0;
	if (!kind || x->forgotten)
		return false;
	conn->msg = (struct npamp_message){ .kind = kind, .cancelled = kind == NPAMP_END };
	if (kind == NPAMP_FAILED || kind == NPAMP_CANCEL) {
		fail_refusal(&conn->failure, &x->refusal, NULL, 0);
		conn->msg.failure = &conn->failure;
	}
	exchange_describe(conn, x);
	return true;
}

/* Returns true if conn->msg now holds a message. */
bool exchange_next_notice(struct npamp_conn *conn)
{
	struct exchange *x;
	bool shown = false;

	while (!shown && (x = TAILQ_FIRST(&conn->notices))) {
		TAILQ_REMOVE(&conn->notices, x, notice_link);
		x->noticed = false;
		shown = exchange_show_notice(conn, x);
		if (!exchange_is_over(x))
			continue;
		x->forgotten = true;
		exchange_unroute(conn, x);
		if (!replay_retire(conn, x))
			exchange_free(conn, x);
	}
	return shown;
}

bool npamp_may_send(const struct npamp_conn *conn, __s64 exchange)
{
	const struct exchange *x = exchange_find(conn, exchange);

	return x && !x->forgotten && !x->tx_ended;
}

int npamp_set_data(struct npamp_conn *conn, __s64 exchange, void *data)
{
	struct exchange *x = exchange_find(conn, exchange);

	if (!x || x->forgotten)
		return -ENOENT;
	x->data = data;
	return 0;
}

/* It fails only if the ending is already on its way to us. */
void exchange_send_cancel(struct npamp_conn *conn, const struct exchange *x)
{
	out_send_now(conn, &(struct draft){ .rec = exchange_record(x, NPAMP_CANCEL) });
}

void npamp_cancel(struct npamp_conn *conn, __s64 exchange)
{
	struct exchange *x = exchange_find(conn, exchange);

	if (!x)
		return;
	x->rx_resumable = false;
	if (!x->rx_open || x->rx_cancelled)
		return;
	x->rx_cancelled = true;

	/* An unsent request is withdrawn, unless our own stream depends on it. */
	if (x->opened) {
		exchange_send_cancel(conn, x);
	} else if (!x->tx_open) {
		exchange_close(conn, x);
		exchange_notify(conn, x, NPAMP_END, (struct npamp_refusal){});
	}
}
