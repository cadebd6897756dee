/* SPDX-License-Identifier: GPL-2.0 */
/* Input from a remote end: out of TLS, through the cipher, to the bridge. */
#ifndef _NPAMP_TCP_RX_H
#define _NPAMP_TCP_RX_H

#include "tcp/npamp_tcp.h"

void npamp_tcp_receive(struct npamp_tcp *tcp);
void npamp_tcp_poll(struct npamp_tcp *tcp);
int npamp_tcp_wait_readable(struct npamp_tcp *tcp, long *timeo);

#endif /* _NPAMP_TCP_RX_H */
