/* SPDX-License-Identifier: MIT */
/* Plain TLS 1.3 with OpenSSL over loopback: one layer of encryption, and no checks. */
#ifndef SELFTESTS_OPENSSL_H
#define SELFTESTS_OPENSSL_H

/* The exchanges of a struct work, with each batch packed into one write. */
double over_openssl(const void *work);
/* A connection with a P-256 handshake, in which nobody's identity is checked. */
double openssl_connections(const void *unused);

#endif
