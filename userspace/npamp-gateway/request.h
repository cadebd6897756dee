/* SPDX-License-Identifier: MIT */
/* What a client's request asks of ingress, and whether it may. */
#ifndef GATEWAY_REQUEST_H
#define GATEWAY_REQUEST_H

#include "http_read.h"
#include "problem.h"

/* The head as it is carried, but with its hop-by-hop fields. */
struct npamp_http request_view(struct http_reader *reader);
/* Each returns a problem whose status is 0 if there is none. */
struct problem request_check_head(struct http_reader *reader, const struct npamp_http *http);
struct problem request_check_size(const struct http_reader *reader);

bool request_is_websocket(const struct http_reader *reader, const struct npamp_http *http);
/* Adds a refusal of ingress's own to the kernel's history.  @http may be empty. */
void request_report(const struct npamp_http *http, unsigned int status);

#endif
