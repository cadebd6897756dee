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
 * @path: what goes before each target, or the whole target if the mapping has no root
 * @tls: https or wss
 */
struct url {
	char *authority, *host, *port, *path;
	bool tls;
};

extern struct url server_url;

/* Sets server_url, or dies. */
void url_parse(const char *text);
/* Whether @target lies at or below the mapping's root or an --allow-path, however it is read. */
bool url_allows(struct npamp_span target);
/* Makes a reference to the server relative.  It overwrites part of @reference. */
struct npamp_span url_hide(struct npamp_span reference);

#endif
