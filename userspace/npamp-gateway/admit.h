/* SPDX-License-Identifier: MIT */
/* Whom a gateway lends its identity to.  A check returns NULL, or why it refuses. */
#ifndef GATEWAY_ADMIT_H
#define GATEWAY_ADMIT_H

#include "host.h"

/* Reads the --allow options, or dies.  @host is that of --listen, if it has one. */
void admit_setup(struct npamp_span host);
/* Whether it is the gateway's own user, or one of --allow-uid. */
bool admit_uid(__u32 uid);
const char *admit_connection(int fd);
/* @host is from the request's Host header, without the port. */
const char *admit_request(int fd, const struct npamp_http *http, struct npamp_span host);
/* The request's Origin if that is admitted, and otherwise nothing. */
struct npamp_span admitted_origin(const struct npamp_http *http);

#endif
