// SPDX-License-Identifier: GPL-2.0

#include "tcp/npamp_barrier.h"

#define FIRST_HOLD	(2 * HZ)
#define MAX_DOUBLINGS	5

/*
 * Should a KEY_UPDATE go out on Bridge now?  One begins the hold.  Another ends
 * a hold that has lapsed, so that a peer which has missed frames gets one from
 * beyond the gap, and ends the association, even if we have nothing more to say.
 */
bool npamp_barrier_wants_update(const struct npamp_barrier *barrier)
{
	if (!barrier->waiting || npamp_barrier_is_clear(barrier))
		return false;
	if (barrier->state == NPAMP_BARRIER_HOLDING)
		return !npamp_barrier_hold(barrier);
	return barrier->state == NPAMP_BARRIER_NONE || !barrier->unacked;
}

/* The update that the barrier wanted has been staged. */
void npamp_barrier_toggle_hold(struct npamp_barrier *barrier)
{
	if (barrier->state == NPAMP_BARRIER_HOLDING) {
		barrier->state = NPAMP_BARRIER_LAPSED;
		barrier->lapses = min(barrier->lapses + 1, MAX_DOUBLINGS);
	} else {
		barrier->state = NPAMP_BARRIER_HOLDING;
		barrier->until = jiffies + (FIRST_HOLD << barrier->lapses);
	}
}

/* Any KEY_UPDATE on Bridge has been staged, the barrier's or one for a used-up key. */
void npamp_barrier_note_update(struct npamp_barrier *barrier)
{
	barrier->epoch++;
	barrier->unacked = true;
	barrier->unproven = false;
}

/*
 * Only the latest update counts.  The peer's own barrier does not cover its
 * acknowledgments, so an earlier one may be lost, and must not stop us for ever.
 */
void npamp_barrier_note_ack(struct npamp_barrier *barrier, u64 epoch)
{
	if (epoch == barrier->epoch)
		barrier->unacked = false;
}

/* One of the waiting frames has been staged, or dropped as the connection closes. */
void npamp_barrier_release(struct npamp_barrier *barrier)
{
	barrier->waiting--;
	barrier->epoch = 0;
	barrier->state = NPAMP_BARRIER_NONE;
	barrier->lapses = 0;
}
