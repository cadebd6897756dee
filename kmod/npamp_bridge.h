/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The one way through which messages pass, under the association's lock.
 *
 * Each function returns 0, a reason, or a negative errno.  All checks come
 * before the first change, so a refused message has had no effect.
 */
#ifndef _NPAMP_BRIDGE_H
#define _NPAMP_BRIDGE_H

#include "npamp_queue.h"

int npamp_bridge_open(struct npamp_end *from, struct npamp_inbound *in);
int npamp_bridge_follow(struct npamp_end *from, struct npamp_party *sender,
			struct npamp_inbound *in);
int npamp_bridge_send(struct npamp_end *from, struct npamp_inbound *in);

#endif /* _NPAMP_BRIDGE_H */
