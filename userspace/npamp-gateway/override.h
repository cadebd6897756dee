/* SPDX-License-Identifier: MIT */
/* The ways in which a request asks a server to act on another method or path. */
#ifndef GATEWAY_OVERRIDE_H
#define GATEWAY_OVERRIDE_H

#include "gateway.h"

/*
 * The name of the header field or parameter by which it does, or NULL.  The
 * kernel has judged the request by its own method and path.
 */
const char *find_override(const struct npamp_http *http, struct npamp_span body);

#endif
