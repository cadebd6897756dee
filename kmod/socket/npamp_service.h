/* SPDX-License-Identifier: GPL-2.0 */
/* Which socket has which service name.  All of these need the namespace's lock. */
#ifndef _NPAMP_SERVICE_H
#define _NPAMP_SERVICE_H

#include "socket/npamp_socket.h"

struct npamp_sock *npamp_service_find(struct npamp_net *nn, const char *name);
int npamp_service_bind(struct npamp_sock *nsk, const struct sockaddr_npamp *addr);
void npamp_service_unbind(struct npamp_sock *nsk);

#endif /* _NPAMP_SERVICE_H */
