/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The barrier before a frame that advances our sending root.
 *
 * A new root starts the Bridge channel's sequence numbers again, and nothing
 * says how many frames came under the old one.  Whoever stands in for TLS could
 * drop the last of them unnoticed.  But a peer acknowledges a KEY_UPDATE only if
 * it has opened every frame before it.  So we send one on Bridge, hold further
 * messages back, and advance the root when the acknowledgment has come.
 *
 * That acknowledgment may wait behind input which our own socket has no room
 * for, or the peer may have stopped reading.  So the hold lapses after a while,
 * messages go on under the old root, and we try again, for twice as long, once
 * the peer has caught up.
 *
 * The association's lock covers all of this.
 */
#ifndef _NPAMP_BARRIER_H
#define _NPAMP_BARRIER_H

#include <linux/jiffies.h>

#include "proto/npamp_frame.h"

enum npamp_barrier_state {
	NPAMP_BARRIER_NONE,
	NPAMP_BARRIER_HOLDING,
	NPAMP_BARRIER_LAPSED,
};

struct npamp_barrier {
	u64 epoch;		/* which the latest KEY_UPDATE on Bridge began */
	bool unacked;		/* that update has not been acknowledged */
	bool unproven;		/* a message has left since that update */
	u32 waiting;		/* queued frames that advance the root */
	u8 state;
	u8 lapses;		/* since the root last advanced */
	unsigned long until;	/* jiffies at which the hold lapses */
};

static inline bool npamp_barrier_guards(u16 type, u16 channel)
{
	return channel == NPAMP_CHANNEL_CONTROL &&
	       (type == NPAMP_FRAME_RATCHET || type == NPAMP_FRAME_REKEM_ACK);
}

/* Has the peer proved that it has every message? */
static inline bool npamp_barrier_is_clear(const struct npamp_barrier *barrier)
{
	return !barrier->unproven && !barrier->unacked;
}

/* For how many jiffies messages must still wait. */
static inline unsigned long npamp_barrier_hold(const struct npamp_barrier *barrier)
{
	if (barrier->state != NPAMP_BARRIER_HOLDING || barrier->unproven)
		return 0;
	return max_t(long, barrier->until - jiffies, 0);
}

bool npamp_barrier_wants_update(const struct npamp_barrier *barrier);
void npamp_barrier_toggle_hold(struct npamp_barrier *barrier);
void npamp_barrier_note_update(struct npamp_barrier *barrier);
void npamp_barrier_note_ack(struct npamp_barrier *barrier, u64 epoch);
void npamp_barrier_release(struct npamp_barrier *barrier);

#endif /* _NPAMP_BARRIER_H */
