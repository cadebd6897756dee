/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A remote end's side of the bridge: what its frames mean, and which frames it
 * is owed.  Under the association's lock.
 */
#ifndef _NPAMP_REMOTE_H
#define _NPAMP_REMOTE_H

#include "npamp_queue.h"

bool npamp_remote_input(struct npamp_end *from, u16 frame_type, struct npamp_span text,
			struct npamp_inbound *in);
bool npamp_remote_output(struct npamp_end *to, struct npamp_msg *msg);
u16 npamp_remote_wire_id(const struct npamp_assoc *assoc, u16 id);
bool npamp_remote_is_finished(const struct npamp_end *end);

#endif /* _NPAMP_REMOTE_H */
