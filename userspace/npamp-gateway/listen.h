/* SPDX-License-Identifier: MIT */
/* The sockets on which ingress listens. */
#ifndef GATEWAY_LISTEN_H
#define GATEWAY_LISTEN_H

#include "gateway.h"

/* The host in --listen, which is empty for a Unix socket.  Both die on failure. */
struct npamp_span listen_host(void);
void listen_open(int (*accept)(int fd));

#endif
