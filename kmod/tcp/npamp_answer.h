/* SPDX-License-Identifier: GPL-2.0 */
/* Frames that the module makes outside any exchange, while they wait to be sealed. */
#ifndef _NPAMP_ANSWER_H
#define _NPAMP_ANSWER_H

#include <linux/sizes.h>

#include "proto/npamp_disc.h"
#include "tcp/npamp_tcp.h"

/* A peer that provokes more answers than this and reads none of them is cut off. */
#define NPAMP_ANSWER_BUDGET	SZ_1M

struct npamp_answer {
	struct list_head list;
	u16 type;
	u16 channel;
	u32 len;
	u8 text[];
};

/* These need the association's lock. */
int npamp_answer_queue(struct npamp_tcp *tcp, u16 type, u16 channel, struct npamp_span text);
int npamp_answer_queue_disc(struct npamp_tcp *tcp, const struct npamp_disc *disc);
void npamp_answer_drop(struct npamp_tcp *tcp, struct npamp_answer *answer);
void npamp_answer_drop_all(struct npamp_tcp *tcp);

#endif /* _NPAMP_ANSWER_H */
