/* SPDX-License-Identifier: MIT */
/* A connection, and what its parts ask of each other. */
#ifndef NPAMP_CONN_H
#define NPAMP_CONN_H

#include <errno.h>
#include <stdlib.h>

#include "http.h"
#include "index.h"
#include "span.h"
#include "words.h"

/*
 * An exchange is known by its cookie or its handle.  The kernel counts handles
 * from 1, so cookies from here on never meet them.
 */
#define FIRST_COOKIE	0x4000000000000000LL

#define NS_PER_MS	1000000ULL

/**
 * struct out - a record that the kernel has not taken, or that may be replayed
 * @queue: in conn->queue, unless its exchange is held
 * @pending: in x->pending
 * @age: in conn->kept
 * @replay: in x->kept
 * @x: NULL for a notification, or an error that outlives its exchange
 * @data: of a notification
 * @deadline: of a request, or 0
 * @is_pending: it is to be sent
 * @is_kept: it may be replayed.  It is freed when neither holds.
 * @rec: followed by the rest of the record and its padding
 */
struct out {
	TAILQ_ENTRY(out) queue, pending, age, replay;
	struct exchange *x;
	void *data;
	__u64 deadline;
	bool is_pending, is_kept;
	struct npamp_record rec;
};

TAILQ_HEAD(out_list, out);

/* A record before it is assembled.  Its payload is @before, @body and @after. */
struct draft {
	struct npamp_record rec;
	struct npamp_span id, method, scope, media, before, body, after;
	void *data;
};

enum { KEY_CORRELATION, KEY_MESSAGE, KEY_TOPIC, LMOS_KEYS };

/*
 * An exchange is open while either direction is.  Whatever closes the second
 * puts it on conn->notices, and only npamp_next() takes it from there to free
 * or retire it.  So no other function loses an exchange that it holds.
 */
struct exchange {
	struct entry by_name;		/* the hash is the cookie or the handle */
	void *data;

	TAILQ_ENTRY(exchange) link;	/* in conn->open or conn->retired */
	TAILQ_ENTRY(exchange) notice_link;

	bool requester, http, session;
	bool opened;		/* the kernel has taken the request */
	bool outcome_due;
	bool retired;		/* over, and remembered for a resume */
	bool forgotten;		/* the application has seen its last message */
	bool noticed;		/* on conn->notices */
	__u8 notice;		/* the kind of message to make there, or 0 */
	__u8 renames;		/* of an LMOS request whose id was taken */
	__u8 label;		/* of the request */
	struct npamp_refusal refusal;	/* for that message */
	__u64 retired_at;

	/* What we receive */
	bool rx_open, rx_cancelled, rx_resumable;
	__u64 rx_id;		/* of the last event shown */

	/* What we send */
	bool tx_open;		/* the kernel has not taken its ending */
	bool tx_ended;		/* the application may send no more */
	bool tx_done;		/* because it has sent the ending itself */
	bool tx_began;		/* the kernel has taken an event */
	bool tx_streams;	/* the application has sent an event */
	bool held;		/* the kernel wants us to read a resume first */
	bool keeps;		/* its events go to the replay buffer */
	__u8 tx_content;
	__u64 tx_id;
	__u64 dropped_id;	/* the highest that can no longer be replayed */
	struct out_list pending, kept;

	/* Of an LMOS request that we answer */
	__u8 pattern, topic;
	bool cancels_action;
	struct entry by_key[LMOS_KEYS];
	struct npamp_span correlation_id, message_id, thing, name;

	/* For a resume.  A requester learns the id from a resumable event. */
	struct entry by_id;
	struct npamp_span id, method;
	char *id_copy;

	char *room;		/* the unused part of @text */
	char text[];		/* what the spans point to */
};

TAILQ_HEAD(exchange_list, exchange);

struct npamp_conn {
	int fd;
	__u8 carriage;
	bool connecting, paused;
	bool eof;		/* the other end will send no more */
	bool blocked;		/* the kernel takes no output now */
	bool drain_due;		/* the application may have seen congestion */
	struct npamp_failure *broken;	/* &broken_why, once nothing works */
	const struct npamp_things *things;

	/* exchange.c */
	struct index names;
	struct index keys;	/* LMOS routing, and the ids of resumable streams */
	struct exchange_list open, retired, notices;
	size_t requests;	/* open exchanges that we requested */
	size_t retired_count;
	__s64 next_cookie;

	/* output.c */
	struct out_list queue;
	size_t queued;		/* octets, held ones included */
	size_t held;		/* exchanges */
	__u64 first_deadline;	/* none in the queue is earlier; or 0 */

	/* replay.c */
	struct out_list kept;
	size_t kept_size, replay_size;

	/* input.c: records from in_at to in_len are yet to be shown */
	char *in;
	size_t in_at, in_len, in_size;
	const struct npamp_record *split_end;	/* its event has been shown */

	/* What npamp_next() lends */
	struct npamp_message msg;
	struct npamp_lmos lmos;
	struct http_reader http;
	struct npamp_failure failure;

	struct npamp_failure broken_why;
};

/* On NLIP, only a session's opener has no method. */
static inline bool carries_http(const struct npamp_conn *conn, size_t method_len)
{
	return conn->carriage == NPAMP_CLASS_HTTP ||
	       (conn->carriage == NPAMP_CLASS_NLIP && method_len);
}

static inline bool carries_streams(const struct npamp_conn *conn, const struct exchange *x)
{
	return !x->http && conn->carriage != NPAMP_CLASS_OPAQUE;
}

static inline __s64 exchange_name(const struct exchange *x)
{
	return x->by_name.hash;
}

static inline char *record_id(const struct npamp_record *rec)
{
	return (char *)rec + rec->header_len;
}

static inline struct npamp_span record_payload(const struct npamp_record *rec)
{
	size_t head = rec->header_len + rec->id_len + rec->method_len + rec->scope_len +
		      rec->media_len;

	return span_of((char *)rec + head, rec->len - head);
}

/* What fits in a transport error, without cutting a character. */
static inline struct npamp_span error_text(struct npamp_span text)
{
	if (text.len > UINT8_MAX)
		for (text.len = UINT8_MAX; text.len && (text.ptr[text.len] & 0xc0) == 0x80;)
			text.len--;
	return text;
}

/* loop.c */
__u64 now_ns(void);
/* Fails every exchange; npamp_next() then gives conn->broken_why. */
void conn_break(struct npamp_conn *conn, struct npamp_refusal refusal);
int conn_report(const struct npamp_conn *conn, struct npamp_failure *why);
/* Whether the socket has one of @events now, or has hung up. */
bool conn_polls(const struct npamp_conn *conn, short events);

/* socket.c: false while the connection is still being made */
bool conn_check_connected(struct npamp_conn *conn);

/* exchange.c */
struct exchange *exchange_new(struct npamp_conn *conn, __s64 name, bool requester,
			      struct npamp_span method, size_t text_len);
void exchange_free(struct npamp_conn *conn, struct exchange *x);
struct exchange *exchange_find(const struct npamp_conn *conn, __s64 name);
struct npamp_record exchange_record(const struct exchange *x, int kind);
void exchange_notify(struct npamp_conn *conn, struct exchange *x, int kind,
		     struct npamp_refusal refusal);
void exchange_close_rx(struct npamp_conn *conn, struct exchange *x);
void exchange_close_tx(struct npamp_conn *conn, struct exchange *x);
void exchange_close(struct npamp_conn *conn, struct exchange *x);
void exchange_abort(struct npamp_conn *conn, struct exchange *x, enum npamp_error error,
		    struct npamp_span text);
void exchange_send_cancel(struct npamp_conn *conn, const struct exchange *x);
void exchange_describe(struct npamp_conn *conn, struct exchange *x);
bool exchange_next_notice(struct npamp_conn *conn);

/* output.c */
struct out *out_new(const struct draft *draft);
void out_release(struct out *out);
void out_queue(struct npamp_conn *conn, struct out *out);
void out_queue_first(struct npamp_conn *conn, struct out *out);
int out_send(struct npamp_conn *conn, struct exchange *x, struct draft *draft);
int out_send_now(struct npamp_conn *conn, struct draft *draft);
void out_error(struct npamp_conn *conn, struct npamp_record rec, struct npamp_span text);
void out_hold(struct npamp_conn *conn, struct exchange *x);
void out_unhold(struct npamp_conn *conn, struct exchange *x);
void out_drop(struct npamp_conn *conn, struct exchange *x);
void out_drop_all(struct npamp_conn *conn);
void out_flush(struct npamp_conn *conn);
void out_expire(struct npamp_conn *conn, __u64 now);

/* input.c */
ssize_t in_fill(struct npamp_conn *conn, int flags);
bool in_next(struct npamp_conn *conn);
void in_discard_stream(struct npamp_conn *conn, const struct exchange *x);

/* replay.c */
bool replay_learn_id(struct exchange *x, struct npamp_span id);
void replay_keep(struct npamp_conn *conn, struct out *out);
void replay_forget(struct npamp_conn *conn, struct exchange *x);
bool replay_retire(struct npamp_conn *conn, struct exchange *x);
void replay_expire(struct npamp_conn *conn, __u64 now);
__u64 replay_next_expiry(const struct npamp_conn *conn);
void replay_answer(struct npamp_conn *conn, const struct npamp_record *resume);

/* lmos.c */
__s64 lmos_send(struct npamp_conn *conn, struct exchange *x, const struct npamp_message *msg,
		struct npamp_failure *why);
struct out *lmos_rename_request(const struct out *out);
int lmos_check(struct npamp_conn *conn, bool from_requester);
size_t lmos_text_len(const struct npamp_lmos *lmos);
void lmos_accept(struct npamp_conn *conn, struct exchange *x);

/* send.c: @msg has a kind, and @x is NULL if it opens. */
__s64 send_message(struct npamp_conn *conn, struct exchange *x,
		   const struct npamp_message *msg, struct npamp_failure *why);

#endif
