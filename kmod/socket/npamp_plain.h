/* SPDX-License-Identifier: GPL-2.0 */
/* Plain mode: bare payloads, turned into messages and back.  Under the association's lock. */
#ifndef _NPAMP_PLAIN_H
#define _NPAMP_PLAIN_H

#include "npamp_assoc.h"

struct npamp_plain {
	/* A session */
	u64 handle;			/* 0 if this end opened it */
	struct npamp_refusal ending;	/* all 0 for a clean one */
	bool opened;
	bool crossed;			/* each end opened one, and sends on its own */

	/* Opaque requests from the other end, by handle; also read unlocked */
	u64 read;
	u64 answered;
};

extern const struct npamp_adapter npamp_plain_adapter;

int npamp_plain_send(struct npamp_end *from, struct npamp_inbound *in);
void npamp_plain_open_silent(struct npamp_end *from);
int npamp_plain_result(struct npamp_end *end, const struct npamp_msg *msg);
int npamp_plain_ending(struct npamp_end *end);
void npamp_plain_consume(struct npamp_end *end, const struct npamp_msg *msg);

#endif /* _NPAMP_PLAIN_H */
