/* SPDX-License-Identifier: MIT */
/*
 * The outer TLS 1.3 layer.  It authenticates nobody; the N-PAMP handshake
 * inside it does.
 */
#ifndef NPAMPD_TLS_H
#define NPAMPD_TLS_H

#include <openssl/ssl.h>

#include "crypto.h"
#include "proto/npamp_generation.h"

/* What the module needs to go on where OpenSSL stops. */
struct tls_direction {
	__u8 secret[HASH_SIZE];
	__u64 records;	/* under that secret so far */
	bool known;
};

/* OpenSSL's callbacks point at it, so it must not move. */
struct tls {
	SSL *ssl;
	struct tls_direction rx, tx;
	const struct npamp_generation *pinned;
};

/* For both roles, with a fresh certificate. */
SSL_CTX *tls_context_new(void);

/*
 * @fd stays the caller's.  A client offers only a @pinned generation.  A server
 * merely prefers it, since the address that it goes by does not prove a peer.
 */
bool tls_start(struct tls *tls, SSL_CTX *context, int fd, bool server,
	       const struct npamp_generation *pinned);
/* After the handshake; NULL if ALPN chose none. */
const struct npamp_generation *tls_generation(const struct tls *tls);
void tls_end(struct tls *tls);

#endif
