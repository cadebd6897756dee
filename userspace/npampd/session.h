/* SPDX-License-Identifier: MIT */
/* Both handshakes on one socket: TLS, and N-PAMP's inside it. */
#ifndef NPAMPD_SESSION_H
#define NPAMPD_SESSION_H

#include "handshake.h"
#include "tls.h"

enum session_status {
	SESSION_READ,		/* step again when the socket is readable */
	SESSION_WRITE,		/* or writable */
	SESSION_PROVED,		/* see HANDSHAKE_PROVED */
	SESSION_DONE,		/* all is sent; SSL_pending() is what was read too far */
	SESSION_FAILED,		/* see @reason and @error */
};

struct session {
	struct tls tls;
	struct handshake handshake;
	EVP_PKEY *identity;
	bool tls_done;
	enum npamp_reason reason;
	char error[160];
};

/* Takes a reference to @identity.  session_end() must follow, and erases it. */
bool session_start(struct session *session, SSL_CTX *context, EVP_PKEY *identity,
		   int fd, bool server, const struct npamp_generation *pinned);
void session_end(struct session *session);

/* Goes as far as the socket allows, with a bounded amount of work. */
enum session_status session_step(struct session *session);

#endif
