/* SPDX-License-Identifier: GPL-2.0 */
/* An exchange, and the tables that find it. */
#ifndef _NPAMP_EXCHANGE_H
#define _NPAMP_EXCHANGE_H

#include <linux/timerqueue.h>

#include "npamp_queue.h"
#include "npamp_stream.h"
#include "policy/npamp_table.h"

struct npamp_assoc;

enum npamp_role {
	NPAMP_REQUESTER,
	NPAMP_RESPONDER,
};

/* How far a party's reader has come. */
enum npamp_reader {
	NPAMP_READER_WAITING,	/* it has been handed nothing */
	NPAMP_READER_READING,
	NPAMP_READER_DONE,	/* it has answered, and is handed nothing more */
	NPAMP_READER_WITHDRAWN,	/* the request was taken back unread, so a retry is safe */
};

/* One end's part in an exchange. */
struct npamp_party {
	struct npamp_node node;		/* queued while @notice is set */
	union {
		struct npamp_link name;	/* local: the key is its cookie or its handle */
		u64 resumed_at;		/* remote: its highest id when we resumed */
	};
	struct npamp_stream stream;	/* the one that it produces */
	u32 queued;			/* nodes in its end's queue */
	u8 role;
	u8 notice;
	u8 reader;			/* enum npamp_reader */
	u8 later_notices : 5;
	u8 named : 1;			/* @name is in its end's table */
	u8 lingering : 1;		/* remote, and has yet to end what we gave up */
};

/* An exchange is allocated in one of two sizes if it fits, and is then kept for the next. */
enum npamp_size {
	NPAMP_SIZE_SMALL,
	NPAMP_SIZE_LARGE,
	NPAMP_SIZE_OTHER,
};

/* What an exchange's one timer is for. */
enum npamp_timer {
	NPAMP_TIMER_IDLE,
	NPAMP_TIMER_DEADLINE,
	NPAMP_TIMER_QUARANTINE,	/* it ends the remote responder's lingering */
	NPAMP_TIMER_REMEMBER,	/* it ends the time in which the stream can be resumed */
};

/*
 * One object serves both ends, so a message between local sockets is checked once.  The
 * association's lock covers it.  It has no reference count: whoever changes a stream or
 * empties a party's queue then calls npamp_exchange_settle(), which frees it when nothing
 * needs it.  Its state is that of its two streams, one from each party:
 *
 *	State		Streams		Left by				For
 *	open		one is live	a response or an error		over
 *					an end or a cancel of each	over
 *					npamp_ending_abort()		over
 *					giving a remote responder up	lingering
 *					an end that is resumable	remembered
 *	lingering	both ended	the responder's last frame,	over
 *					its quarantine's end, a close
 *	remembered	both ended	a resume			open
 *					its timer, or its id's reuse	over
 *	over		both ended	both parties having read all	freed
 *
 * Each way out of "open" acts only on a live stream, which is why there is exactly one
 * outcome.  The id is taken in the first three states.  A party keeps its name, and the
 * exchange counts against max_exchanges, until what is queued for it has been read.
 */
struct npamp_exchange {
	struct npamp_party party[2];	/* by role */
	struct npamp_link by_id;
	struct timerqueue_node timer;	/* not set while @timer_use is idle */
	u64 opened;			/* by npamp_assoc_now() */

	struct_group_tagged(npamp_exchange_bits, bits, /* so that it is set at once */
		u16 protocol;
		struct npamp_carriage carriage;
		u8 reason;		/* of an abort, with @error */
		u8 id_len;
		u8 method_len;		/* 0 unless it can be resumed */
		u8 target_len;		/* likewise, and unless its receiver checked the target */
		u8 error : 3;
		u8 effect : 3;		/* the opener's */
		u8 claim : 1;		/* likewise */
		u8 side : 1;		/* the requester's end */
		u8 timer_use : 2;	/* enum npamp_timer */
		u8 running : 1;		/* its outcome has yet to be counted */
		u8 listed : 1;		/* @by_id is in the table of the requester's end */
		u8 counted : 1;		/* in npamp_end.open */
		u8 chosen_id : 1;	/* by the requester, and not by its kernel */
		u8 outcome : 2;		/* enum npamp_outcome of a reply */
		u8 audited : 1;		/* it has a record in npamp_assoc.calls */
		u8 size : 2;		/* enum npamp_size */
	);
	u8 text[];			/* the id, then the opener's method and target */
};

static inline bool npamp_party_is_muted(const struct npamp_party *party)
{
	return party->reader >= NPAMP_READER_DONE;
}

static inline bool npamp_party_has_read(const struct npamp_party *party)
{
	return party->reader == NPAMP_READER_READING || party->reader == NPAMP_READER_DONE;
}

static inline bool npamp_exchange_is_remembered(const struct npamp_exchange *ex)
{
	return ex->timer_use == NPAMP_TIMER_REMEMBER;
}

static inline struct npamp_exchange *npamp_party_exchange(struct npamp_party *party)
{
	return container_of(party->role == NPAMP_REQUESTER ? party : party - 1,
			    struct npamp_exchange, party[0]);
}

static inline struct npamp_party *npamp_party_other(struct npamp_party *party)
{
	return party->role == NPAMP_REQUESTER ? party + 1 : party - 1;
}

static inline bool npamp_exchange_is_over(const struct npamp_exchange *ex)
{
	return !npamp_stream_is_live(&ex->party[NPAMP_REQUESTER].stream) &&
	       !npamp_stream_is_live(&ex->party[NPAMP_RESPONDER].stream);
}

static inline struct npamp_span npamp_exchange_id(const struct npamp_exchange *ex)
{
	return (struct npamp_span){ ex->text, ex->id_len };
}

static inline struct npamp_span npamp_exchange_method(const struct npamp_exchange *ex)
{
	return (struct npamp_span){ ex->text + ex->id_len, ex->method_len };
}

static inline struct npamp_span npamp_exchange_target(const struct npamp_exchange *ex)
{
	return (struct npamp_span){ ex->text + ex->id_len + ex->method_len, ex->target_len };
}

struct npamp_exchange *npamp_exchange_find(const struct npamp_end *requester, struct npamp_span id);
struct npamp_party *npamp_exchange_find_responder(const struct npamp_end *end, u64 handle);
struct npamp_party *npamp_exchange_find_party(const struct npamp_end *end,
					      const struct npamp_msg *msg);
struct npamp_exchange *npamp_exchange_opposite(struct npamp_end *requester, struct npamp_span id,
					       bool duplex);
int npamp_exchange_open(struct npamp_end *from, struct npamp_carriage carriage,
			const struct npamp_msg *msg, struct npamp_exchange **opened);
int npamp_exchange_reopen(struct npamp_end *from, struct npamp_exchange *ex,
			  const struct npamp_msg *msg);
void npamp_exchange_quarantine(struct npamp_assoc *assoc, struct npamp_exchange *ex);
void npamp_exchange_clear_timer(struct npamp_assoc *assoc, struct npamp_exchange *ex);
void npamp_exchange_settle(struct npamp_assoc *assoc, struct npamp_exchange *ex);
void npamp_exchange_free_spares(struct npamp_assoc *assoc);
void npamp_exchange_stop_lingering(struct npamp_assoc *assoc, struct npamp_exchange *ex);
void npamp_exchange_forget(struct npamp_assoc *assoc, struct npamp_exchange *ex);

#endif /* _NPAMP_EXCHANGE_H */
