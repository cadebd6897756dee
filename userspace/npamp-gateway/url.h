/* SPDX-License-Identifier: MIT */
/* The server's URL: which targets reach it, and how it is kept from callers. */
#ifndef GATEWAY_URL_H
#define GATEWAY_URL_H

#include "gateway.h"

/**
 * struct url - the value of egress's --to
 * @authority: as written, for the Host header
 * @host: without brackets
 * @port: the scheme's, if none is written
 * @path: what goes before each target
 * @target: the whole path and query, if the mapping has no root
 * @tls: https or wss
 */
struct url {
	char *authority, *host, *port, *path, *target;
	bool tls;
};

extern struct url server_url;

/* Sets server_url, or dies. */
void url_parse(const char *text);
/* If *@text begins with the scheme of HTTP or WebSocket and "//", skips that. */
bool url_skip_scheme(struct npamp_span *text);
/* Percent-decodes as often as any server could.  @room is as long as @text. */
struct npamp_span url_decode(char *room, struct npamp_span text);
/* Whether any server could take the path of @target for one above it. */
bool url_may_climb(struct npamp_span target);
/* Whether @target lies at or below a path that egress delivers to, however it is read. */
bool url_allows(struct npamp_span target);
bool url_names_server(struct npamp_span authority);
/* Makes a reference to the server relative.  It overwrites part of @reference. */
struct npamp_span url_hide(struct npamp_span reference);

#endif
