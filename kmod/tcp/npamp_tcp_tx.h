/* SPDX-License-Identifier: GPL-2.0 */
/* Output to a remote end: from its queue, through the cipher, into TLS. */
#ifndef _NPAMP_TCP_TX_H
#define _NPAMP_TCP_TX_H

#include "tcp/npamp_tcp.h"

void npamp_tcp_transmit(struct npamp_tcp *tcp);

#endif /* _NPAMP_TCP_TX_H */
