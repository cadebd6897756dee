/* SPDX-License-Identifier: MIT */
/*
 * The N-PAMP handshake of the Standard profile, for both roles.  It does no
 * I/O: the caller sends @out, and feeds it the octets that it wants.
 */
#ifndef NPAMPD_HANDSHAKE_H
#define NPAMPD_HANDSHAKE_H

#include <linux/npamp.h>

#include "crypto.h"
#include "proto/npamp_generation.h"

/* Over three times the largest frame, for offers and TLVs that we pass over. */
#define HANDSHAKE_MAX_FRAME	4096

enum handshake_state {
	HANDSHAKE_HELLO,	/* awaits the peer's HELLO frame */
	HANDSHAKE_AUTH,		/* awaits its AUTH frame */
	HANDSHAKE_PROVED,	/* it owns @peer_key; admit it or give up */
	HANDSHAKE_DONE,		/* @master is set, and @out may hold a last frame */
	HANDSHAKE_FAILED,	/* @error says why */
};

struct handshake {
	enum handshake_state state;
	const char *error;
	const struct npamp_generation *generation;
	__u8 peer_key[NPAMP_KEY_SIZE];
	__u8 master[HASH_SIZE];
	__u8 out[HANDSHAKE_MAX_FRAME];
	size_t out_len;		/* the caller zeroes it when it has sent them */

	/* Private */
	bool server;
	EVP_PKEY *identity, *kem;
	EVP_MD_CTX *transcript;
	__u8 secret[HASH_SIZE];
	__u8 sender_secret[2][HASH_SIZE];	/* by "the sender is the server" */
	__u8 in[HANDSHAKE_MAX_FRAME];
	size_t in_len, in_size;
};

/* Takes a reference to @identity.  handshake_end() must follow. */
void handshake_start(struct handshake *hs, const struct npamp_generation *generation,
		     EVP_PKEY *identity, bool server);
void handshake_end(struct handshake *hs);

/* How many octets certainly belong to the handshake; 0 if it awaits none. */
size_t handshake_wants(const struct handshake *hs);
/* Returns how many it took, which is at most that. */
size_t handshake_feed(struct handshake *hs, const void *data, size_t len);

/* From HANDSHAKE_PROVED.  Only now does a client reveal who it is. */
void handshake_admit(struct handshake *hs);

#endif
