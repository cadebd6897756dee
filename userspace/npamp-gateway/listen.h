/* SPDX-License-Identifier: MIT */
/* The socket on which ingress listens. */
#ifndef GATEWAY_LISTEN_H
#define GATEWAY_LISTEN_H

#include "gateway.h"

/* The host in --listen, which is empty for a Unix socket.  Both die on failure. */
struct npamp_span listen_host(void);
int listen_open(void);

#endif
