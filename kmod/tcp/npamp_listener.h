/* SPDX-License-Identifier: GPL-2.0 */
/* A socket that listens on an IP address: which connections get a handshake. */
#ifndef _NPAMP_LISTENER_H
#define _NPAMP_LISTENER_H

#include "tcp/npamp_inet.h"

/* These two need the namespace's lock. */
int npamp_inet_listen(struct npamp_sock *nsk, int backlog);
void npamp_inet_stop_listening(struct npamp_sock *nsk);

void npamp_inet_kick_listener(struct npamp_sock *nsk);
void npamp_inet_release(struct npamp_sock *nsk);

#endif /* _NPAMP_LISTENER_H */
