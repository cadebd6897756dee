/* SPDX-License-Identifier: MIT */
/* What call, serve and discover share.  These helpers exit on failure, with a message. */
#ifndef NPAMPCTL_ENDPOINT_H
#define NPAMPCTL_ENDPOINT_H

#include "npampctl.h"
#include "proto/npamp_mapping.h"

/* The mapping of the agreement that @options names, if the other options suit it. */
const struct npamp_mapping *find_mapping(const struct npamp_options *options);

/* Whether its bodies are messages that the library reads, and can compose around a value. */
static inline bool mapping_has_messages(const struct npamp_mapping *mapping)
{
	return (mapping->flags & NPAMP_MAPPING_CHECKED) ||
	       mapping->carriage == NPAMP_CARRIAGE_JSONRPC;
}

/* Of an option that takes seconds; never 0. */
static inline __u64 parse_milliseconds(const char *what, const char *text)
{
	return (parse_seconds(what, text) + 999999) / 1000000;
}

/* CLOCK_MONOTONIC */
__u64 now_ms(void);

/*
 * Waits @wait_ms for the service to appear.  From then on it waits @timeout_ms, or
 * with 0 for ever, for the connection; *@deadline is when that time is up, or 0.
 */
struct npamp_conn *connect_to(const char *address, const struct npamp_options *options,
			      __u64 wait_ms, __u64 timeout_ms, __u64 *deadline);

#endif
