/* SPDX-License-Identifier: MIT */
/* All that differs between the protocol's generations in a handshake. */
#ifndef NPAMPD_GENERATION_H
#define NPAMPD_GENERATION_H

#include <stddef.h>

struct generation {
	const char *alpn;
	const char *client_context;	/* of CertVerify */
	const char *server_context;
};

/* The preferred one first; the last has no alpn. */
extern const struct generation generations[];

const struct generation *generation_find(const void *alpn, size_t len);

#endif
