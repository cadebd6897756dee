/* SPDX-License-Identifier: GPL-2.0 */
/* Output to a remote end: from its queue, through the cipher, into TLS. */
#ifndef _NPAMP_TCP_TX_H
#define _NPAMP_TCP_TX_H

#include "npamp_tcp.h"

void npamp_tcp_transmit(struct npamp_tcp *tcp);

/* These need the association's lock. */
u8 *npamp_tcp_answer(struct npamp_tcp *tcp, u16 type, u16 channel, size_t len);
void npamp_tcp_drop_answers(struct npamp_tcp *tcp);

#endif /* _NPAMP_TCP_TX_H */
