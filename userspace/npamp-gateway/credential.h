/* SPDX-License-Identifier: MIT */
/* The secret header fields that egress adds to each request, and keeps from callers. */
#ifndef GATEWAY_CREDENTIAL_H
#define GATEWAY_CREDENTIAL_H

#include "link.h"

/* Each reads lines of "Name: value", or dies.  @name is a systemd credential's. */
void credential_load_file(const char *path);
void credential_load(const char *name);

bool credential_exists(void);
/* Whether a server could take a caller's field of that name for one of them. */
bool credential_replaces(struct npamp_span name);
void credential_put(struct link *link);
/* Whether the head, the trailers or @body of a response repeats a secret. */
bool credential_is_echoed(const struct npamp_http *http, struct npamp_span body);

#endif
