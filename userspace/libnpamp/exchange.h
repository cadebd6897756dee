/* SPDX-License-Identifier: MIT */
/* An exchange, and the states that it passes through. */
#ifndef NPAMP_EXCHANGE_H
#define NPAMP_EXCHANGE_H

#include "../common/compiler.h"
#include "index.h"
#include "mapping.h"

/*
 * An exchange has three states: its phase, and one for each direction.  It is over
 * when rx is CLOSED and tx is IDLE, ENDED or STOPPED.  Whatever makes it so puts it
 * on conn->notices, and only npamp_next() and npamp_trim() take it from there to free or
 * retire it.  So no other function loses an exchange that it holds.
 *
 *	From		To		When
 *
 *	phase: QUEUED for a requester at first, LIVE for a responder
 *	QUEUED		LIVE		the kernel takes the request
 *	QUEUED, LIVE	REPORTED	it is over, and the application has its last message
 *	REPORTED	RETIRED		a stream of it can be resumed; otherwise it is freed
 *	RETIRED		REPORTED	the other end resumes, and the library replays
 *	RETIRED		LIVE		npamp_resume()
 *
 *	rx: OPEN for a requester and in a session at first, otherwise CLOSED
 *	CLOSED		OPEN		a requester's first event arrives, or npamp_resume()
 *	OPEN		CANCELLING	npamp_cancel(); events are hidden from then on
 *	any		CLOSED		the ending arrives, or the exchange fails
 *
 *	tx: OPEN for a responder and in a session at first, otherwise IDLE
 *	IDLE, OPEN	STREAMING	TX_PIECE: the application sends an event or a head
 *	those three	ENDING		TX_FINISH: it sends the ending, which is now queued
 *	ENDING		ENDED		TX_CLOSE: the kernel takes that ending
 *	the others	STOPPED		TX_CLOSE: a cancel or a failure ends the stream
 *	STOPPED		ENDED		TX_FINISH: the kernel took the ending as it was sent
 *	ENDING, ENDED	STOPPING,	TX_DISOWN: the ending was the library's own, and
 *			STOPPED		the application is told of a cancel
 *	ENDED, STOPPED	ENDING,		TX_REPLAY: a resume queues the ending again
 *			STOPPING
 */
enum phase { PHASE_QUEUED, PHASE_LIVE, PHASE_REPORTED, PHASE_RETIRED };
enum rx_state { RX_CLOSED, RX_OPEN, RX_CANCELLING };
enum tx_state { TX_IDLE, TX_OPEN, TX_STREAMING, TX_ENDING, TX_STOPPING, TX_ENDED, TX_STOPPED };
enum tx_event { TX_PIECE, TX_FINISH, TX_CLOSE, TX_DISOWN, TX_REPLAY };

TAILQ_HEAD(out_list, out);

struct exchange {
	struct entry by_name;		/* the hash is the cookie or the handle */
	void *data;			/* the application's */
	void *state;			/* the mapping's, in @text; or NULL */
	const char *advice;		/* see struct outgoing */

	TAILQ_ENTRY(exchange) link;	/* in conn->open, conn->retired or conn->spares */
	TAILQ_ENTRY(exchange) notice_link;

	__u8 phase, rx, tx;
	__u8 carriage;		/* enum npamp_carriage_class */
	bool requester, session;
	bool outcome_due;	/* the application has yet to see the request's outcome */
	__u8 label;		/* of the request */
	__u8 renames;		/* of a request whose id was taken */

	/* The message that the library is to make about it */
	bool noticed;		/* it is on conn->notices */
	__u8 notice;		/* the kind, or 0 */
	struct npamp_refusal refusal;

	/* What we receive */
	bool rx_resumable;
	__u64 rx_id;		/* of the last event shown */

	/* What we send */
	bool tx_began;		/* the kernel has taken an event */
	bool held;		/* the kernel wants us to read a resume first */
	bool keeps;		/* its events go to the replay buffer */
	__u8 tx_content;
	__u64 tx_id;
	struct out_list pending, kept;

	/* For a resume.  A requester learns the id from a resumable event. */
	__u64 dropped_id;	/* the highest that can no longer be replayed */
	__u64 retired_at;
	struct entry by_id;
	struct npamp_span id, method;
	struct npamp_span scope;	/* a requester's own; a responder has the real target */
	char *id_copy;

	size_t size;		/* of @text */
	max_align_t text[];	/* @state, then what the spans point to */
};

TAILQ_HEAD(exchange_list, exchange);

static inline __s64 exchange_name(const struct exchange *x)
{
	return x->by_name.hash;
}

static inline bool exchange_has_streams(const struct exchange *x)
{
	return x->carriage == NPAMP_CARRIAGE_STREAM;
}

/* The application has seen its last message. */
static inline bool exchange_is_reported(const struct exchange *x)
{
	return x->phase == PHASE_REPORTED || x->phase == PHASE_RETIRED;
}

/* The application may send more. */
static inline bool tx_is_writable(const struct exchange *x)
{
	return x->tx == TX_IDLE || x->tx == TX_OPEN || x->tx == TX_STREAMING;
}

static inline bool tx_is_closed(const struct exchange *x)
{
	return x->tx == TX_ENDED || x->tx == TX_STOPPED;
}

/* The kernel awaits an ending from us. */
static inline bool tx_is_open(const struct exchange *x)
{
	return x->tx != TX_IDLE && !tx_is_closed(x);
}

static inline bool exchange_is_over(const struct exchange *x)
{
	return x->rx == RX_CLOSED && !tx_is_open(x);
}

/* Copies the id, method and scope, and leaves @state_size octets at x->state. */
struct exchange *exchange_new(struct npamp_conn *conn, __s64 name, bool requester,
			      const struct npamp_span *id, const struct npamp_span *method,
			      const struct npamp_span *scope, size_t state_size);
void exchange_free(struct npamp_conn *conn, struct exchange *x);
void exchange_free_spares(struct npamp_conn *conn, size_t keep);
struct exchange *exchange_find(const struct npamp_conn *conn, __s64 name);
struct npamp_record exchange_record(const struct exchange *x, int kind);
void exchange_step_tx(struct exchange *x, enum tx_event event);
void exchange_notify(struct npamp_conn *conn, struct exchange *x, int kind,
		     struct npamp_refusal refusal);
void exchange_close_rx(struct npamp_conn *conn, struct exchange *x);
void exchange_close_tx(struct npamp_conn *conn, struct exchange *x);
void exchange_close(struct npamp_conn *conn, struct exchange *x);
__cold void exchange_abort(struct npamp_conn *conn, struct exchange *x, enum npamp_error error,
			   struct npamp_span text);
__cold void exchange_send_cancel(struct npamp_conn *conn, const struct exchange *x);
__cold void exchange_explain(struct npamp_conn *conn, const struct exchange *x,
			     const struct npamp_refusal *refusal, struct npamp_span detail);
void exchange_describe(struct npamp_conn *conn, struct exchange *x);
struct exchange *exchange_skip_silent(struct npamp_conn *conn);
bool exchange_next_notice(struct npamp_conn *conn);

#endif
