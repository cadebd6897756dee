/* SPDX-License-Identifier: MIT */
/* A connection, and what its parts ask of each other. */
#ifndef NPAMP_CONN_H
#define NPAMP_CONN_H

#include <errno.h>
#include <stdlib.h>

#include "exchange.h"
#include "span.h"
#include "words.h"

/*
 * An exchange is known by its cookie or its handle.  The kernel counts handles
 * from 1, so cookies from here on never meet them.
 */
#define FIRST_COOKIE	0x4000000000000000LL

#define NS_PER_MS	1000000ULL

/* Whether a public structure uses only the members that this library knows. */
#define RESERVED_IS_ZERO(object) words_are_zero((object)->reserved, sizeof((object)->reserved))

static inline bool words_are_zero(const __u64 *words, size_t size)
{
	__u64 bits = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < size / sizeof(*words); i++)
		bits |= words[i];
	return !bits;
}

/**
 * struct out - a record that the kernel has not taken, or that may be replayed
 * @queue: in conn->queue, unless its exchange is held
 * @pending: in x->pending
 * @age: in conn->kept
 * @replay: in x->kept
 * @x: NULL for a notification, or an error that outlives its exchange
 * @data: of a notification
 * @size: of the record, with its padding
 * @deadline: of a request, or 0
 * @provisional: as in struct outgoing
 * @is_pending: it is to be sent
 * @is_kept: it may be replayed.  It is freed when neither holds.
 * @rec: followed by the rest of the record and its padding
 * @block: the part of the arena that holds both @rec and this structure
 */
struct out {
	TAILQ_ENTRY(out) queue, pending, age, replay;
	struct exchange *x;
	void *data;
	size_t size;
	__u64 deadline;
	bool provisional, is_pending, is_kept;
	struct npamp_record *rec;
	struct block *block;
};

/* Records that have been read.  Those from @at to @len are yet to be shown. */
struct input {
	char *data;
	size_t at, len, size;
};

struct npamp_conn {
	int fd;
	const struct npamp_mapping *mapping;
	const struct mapping_ops *ops;
	void *state;		/* the mapping's */
	bool connecting, paused;
	bool awaited;	/* npamp_discover() has waited for the connection */
	bool asking;	/* the queue waits for the other end's catalog */
	bool answered;	/* a question for that catalog no longer waits */
	bool remote;		/* the other end is on another host */
	bool gateway;		/* from struct npamp_options, like the next two */
	const struct npamp_things *things;
	const struct npamp_catalog *catalog;
	bool eof;		/* the other end will send no more */
	bool blocked;		/* the kernel takes no output now */
	bool drain_due;		/* the application may have seen congestion */
	struct npamp_failure *broken;	/* &broken_why, once nothing works */

	/* socket.c: the host's addresses that are still to be tried */
	struct sockaddr_npamp *addresses;
	size_t next_address, address_count;

	/* catalog.c: the other end's, as the kernel last gave it */
	struct npamp_catalog *discovered;
	__u64 discovered_serial;

	/* exchange.c */
	struct index names;
	struct index keys;	/* the mapping's routing, and the ids of resumable streams */
	struct exchange_list open, retired, notices, spares;
	size_t requests;	/* open exchanges that we requested */
	size_t retired_count, spare_count;
	__s64 next_cookie;

	/* arena.c: where the next record goes */
	struct block *block;

	/* output.c */
	struct out_list queue;
	size_t queued;		/* octets, held ones included */
	size_t held;		/* exchanges */
	__u64 first_deadline;	/* none in the queue is earlier; or 0 */

	/* http.c: max_frame, as it stood for the batch in the queue; or 0 */
	int frame_limit;

	/* replay.c */
	struct out_list kept;
	size_t kept_size, replay_size;

	/* input.c: the latest message points into @in; npamp_flush() reads into @ahead */
	struct input in, ahead;
	__u64 trim_at;		/* when a large @in goes, if no exchange is open; or 0 */
	const struct npamp_record *split_end;	/* its event has been shown */

	/* What npamp_next() lends */
	struct npamp_message msg;
	struct npamp_failure failure;

	struct npamp_failure broken_why;
};

static inline struct npamp_span record_id(const struct npamp_record *rec)
{
	return span_of((const char *)rec + rec->header_len, rec->id_len);
}

static inline struct npamp_span record_method(const struct npamp_record *rec)
{
	return span_of(record_id(rec).ptr + rec->id_len, rec->method_len);
}

static inline struct npamp_span record_scope(const struct npamp_record *rec)
{
	return span_of(record_method(rec).ptr + rec->method_len, rec->scope_len);
}

static inline struct npamp_span record_media(const struct npamp_record *rec)
{
	return span_of(record_scope(rec).ptr + rec->scope_len, rec->media_len);
}

static inline struct npamp_span record_payload(const struct npamp_record *rec)
{
	const char *start = record_media(rec).ptr + rec->media_len;

	return span_of(start, (const char *)rec + rec->len - start);
}

/* loop.c */
__u64 now_ns(void);
/* Fails every exchange; npamp_next() then gives conn->broken_why. */
__cold void conn_break(struct npamp_conn *conn, struct npamp_refusal refusal);
__cold int conn_report(const struct npamp_conn *conn, struct npamp_failure *why);
/* Whether the socket has one of @events now, or has hung up. */
bool conn_polls(const struct npamp_conn *conn, short events);

/* socket.c: false while the connection is still being made */
__cold bool conn_check_connected(struct npamp_conn *conn);

/* arena.c: a record of @size octets, which with @alone keeps no other's room in use */
struct out *arena_alloc(struct npamp_conn *conn, size_t size, bool alone);
void arena_free(struct npamp_conn *conn, struct out *out);
/* Lets go of the current block, if it is larger than @keep. */
void arena_trim(struct npamp_conn *conn, size_t keep);

/* output.c */
void out_release(struct npamp_conn *conn, struct out *out);
void out_queue_first(struct npamp_conn *conn, struct out *out);
int out_send(struct npamp_conn *conn, struct exchange *x, const struct outgoing *draft);
__noinline int out_send_now(struct npamp_conn *conn, const struct outgoing *draft);
__cold void out_error(struct npamp_conn *conn, struct npamp_record rec, struct npamp_span text);
void out_hold(struct npamp_conn *conn, struct exchange *x);
void out_unhold(struct npamp_conn *conn, struct exchange *x);
void out_drop(struct npamp_conn *conn, struct exchange *x);
void out_drop_all(struct npamp_conn *conn);
__noinline void out_flush(struct npamp_conn *conn);
__noinline void out_expire(struct npamp_conn *conn, __u64 now);

/* input.c */
ssize_t in_fill(struct npamp_conn *conn, int flags);
void in_rest(struct npamp_conn *conn);
int in_read_ahead(struct npamp_conn *conn);
bool in_next(struct npamp_conn *conn);
void in_discard_stream(struct npamp_conn *conn, const struct exchange *x);

/* replay.c */
__noinline bool replay_learn_id(struct exchange *x, struct npamp_span id);
__noinline void replay_keep(struct npamp_conn *conn, struct out *out);
void replay_forget(struct npamp_conn *conn, struct exchange *x);
bool replay_retire(struct npamp_conn *conn, struct exchange *x);
__noinline void replay_expire(struct npamp_conn *conn, __u64 now);
__u64 replay_next_expiry(const struct npamp_conn *conn);
__cold void replay_answer(struct npamp_conn *conn, const struct npamp_record *resume);

/* send.c, for the mappings.  @x is NULL for a request or a notification. */
int usual_kind(const struct exchange *x, const struct npamp_message *msg);
/* Whether the state of @x lets this end send @msg now. */
int check_following(const struct exchange *x, const struct npamp_message *msg,
		    struct npamp_failure *why);
/* out->msg has a kind.  Returns like npamp_send(). */
__noinline __s64 send_message(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			      struct npamp_failure *why);

/* bare.c: mapping_ops.send for a message that crosses as it is given */
__s64 bare_send(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
		struct npamp_failure *why);

/* check.c */
int check_label(const struct npamp_message *msg, enum npamp_effect label,
		const struct reading *reading, struct npamp_failure *why);
int check_scope(const struct npamp_record *rec, struct npamp_span target,
		struct npamp_failure *why);
/* Has the mapping read conn->msg, checks it, and reports a refusal, left in conn->failure. */
int check_message(struct npamp_conn *conn, struct exchange *x, const struct npamp_record *rec,
		  struct reading *reading);

/*
 * catalog.c: the effect of out->msg's target in the other end's catalog.  A target that
 * is not there is destructive, and gets advice: @advice if there is no catalog at all.
 */
enum npamp_effect peer_effect(struct npamp_conn *conn, struct outgoing *out, const char *advice);
/* False while that catalog is awaited.  Then it settles the labels that were provisional. */
bool conn_check_answered(struct npamp_conn *conn);

#endif
