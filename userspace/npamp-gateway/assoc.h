/* SPDX-License-Identifier: MIT */
/* A libnpamp connection in the event loop. */
#ifndef GATEWAY_ASSOC_H
#define GATEWAY_ASSOC_H

#include "gateway.h"
#include "loop.h"

struct assoc {
	struct watch watch;
	struct npamp_conn *conn;	/* NULL while there is none */
	__u32 watched;
	__u64 due;		/* when the library wants a turn, or 0 */
	unsigned int shown;	/* messages in this run of the task */
	bool ended;		/* nothing more will come or go */
	bool hung_up;		/* the other end has closed; input may remain */
	struct npamp_failure *failure;	/* what ended it, unless that was orderly */
};

void assoc_open(struct assoc *assoc, struct npamp_conn *conn, struct task *task);
void assoc_close(struct assoc *assoc);
/*
 * The next message, valid until the next call; or NULL for now.  With no @room
 * for one, nothing is read, and so the other end is held back.
 */
const struct npamp_message *assoc_next(struct assoc *assoc, bool room);
/* Ends a run of the task: sends what is queued, and arranges the next run. */
void assoc_flush(struct assoc *assoc, bool room);
/* After that: whether closing would lose no output. */
bool assoc_is_flushed(const struct assoc *assoc);
/* Whether it is connected, and has sent all and shown all that it knows. */
bool assoc_is_settled(const struct assoc *assoc);
bool assoc_has_input(const struct assoc *assoc);
/* Answers with a transport error.  The caller will see the text. */
__printf(4, 5) void assoc_refuse(struct assoc *assoc, __s64 exchange, enum npamp_error error,
				 const char *format, ...);

#endif
