/* SPDX-License-Identifier: GPL-2.0 */
/* Output to a remote end: from its queue, through the cipher, into TLS. */
#ifndef _NPAMP_TCP_TX_H
#define _NPAMP_TCP_TX_H

#include <linux/sizes.h>

#include "tcp/npamp_tcp.h"

/* A peer that provokes more answers than this and reads none of them is cut off. */
#define NPAMP_ANSWER_BUDGET	SZ_1M

void npamp_tcp_transmit(struct npamp_tcp *tcp);

/* These need the association's lock. */
int npamp_tcp_answer(struct npamp_tcp *tcp, u16 type, u16 channel, struct npamp_span text);
void npamp_tcp_drop_answers(struct npamp_tcp *tcp);

#endif /* _NPAMP_TCP_TX_H */
