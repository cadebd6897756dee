/* SPDX-License-Identifier: MIT */
/* Whom ingress lends its identity to.  A check returns NULL, or why it refuses. */
#ifndef GATEWAY_ADMIT_H
#define GATEWAY_ADMIT_H

#include "host.h"

/* Reads the --allow options, or dies.  @host is that of --listen, if it has one. */
void admit_setup(struct npamp_span host);
const char *admit_connection(int fd);
/* @host is from the request's Host header, without the port. */
const char *admit_request(int fd, const struct npamp_http *http, struct npamp_span host);

#endif
