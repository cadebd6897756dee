// SPDX-License-Identifier: GPL-2.0

#include "tcp/npamp_barrier.h"

#define FIRST_HOLD	(2 * HZ)
#define MAX_DOUBLINGS	5

/*
 * Should a KEY_UPDATE go out on Bridge now?  One begins the hold.  Another ends
 * a hold that has lapsed, so that a peer which has missed frames gets one from
 * beyond the gap, and ends the association, even if we have nothing more to say.
 */
bool npamp_barrier_wants_update(const struct npamp_barrier *barrier, u32 unacked)
{
	if (!barrier->waiting || npamp_barrier_is_clear(barrier, unacked))
		return false;
	if (barrier->state == NPAMP_BARRIER_HOLDING)
		return !npamp_barrier_hold(barrier);
	return barrier->state == NPAMP_BARRIER_NONE || !unacked;
}

void npamp_barrier_update_sent(struct npamp_barrier *barrier)
{
	if (barrier->state == NPAMP_BARRIER_HOLDING) {
		barrier->state = NPAMP_BARRIER_LAPSED;
		barrier->lapses = min(barrier->lapses + 1, MAX_DOUBLINGS);
	} else {
		barrier->state = NPAMP_BARRIER_HOLDING;
		barrier->until = jiffies + (FIRST_HOLD << barrier->lapses);
	}
}

/* One of the waiting frames has been sent or dropped. */
void npamp_barrier_release(struct npamp_barrier *barrier)
{
	barrier->waiting--;
	barrier->state = NPAMP_BARRIER_NONE;
	barrier->lapses = 0;
}
