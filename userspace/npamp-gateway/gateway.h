/* SPDX-License-Identifier: MIT */
/*
 * The settings, which every part reads.
 *
 * The gateway is one thread.  Each client is a task of loop.h that owns its
 * sockets, and only that task's function frees them.
 */
#ifndef GATEWAY_H
#define GATEWAY_H

#include <errno.h>
#include <npamp.h>
#include <stdlib.h>

#include "common/parse.h"
#include "common/payload.h"
#include "common/service.h"
#include "common/text.h"
#include "libnpamp/span.h"

/* What always fits in a frame: a WebSocket message, or a whole HTTP request. */
#define MAX_MESSAGE	(NPAMP_MAX_FRAME - 1024)

/* How long output is still offered after the one who sent it has left. */
#define ORPHAN_MS	30000

/* The values of an option that may be repeated. */
struct list {
	const char **at;
	size_t count;
};

struct settings {
	struct npamp_options options;
	const struct mapping *mapping;
	bool ingress;
	const char *listen, *to;
	struct list uids, descriptions;
	__u64 drain_ms;
	__u64 timeout_ns;	/* of the requests that the gateway sends, or 0 */

	/* Ingress */
	struct list hosts, origins;
	bool allow_remote, stdio;
	__u64 read_ms;

	/* Egress */
	struct list paths, peers;
	bool lends;		/* callers act with a credential or an account of its own */
	const char *ca_file;
	__u64 keep_alive_ms;
	char **command;		/* the server, in the place of @to; or NULL */
	size_t max_servers;
	const char *tools;	/* the file of pinned ones, or NULL */
	bool allow_roots;
};

extern struct settings settings;

#endif
