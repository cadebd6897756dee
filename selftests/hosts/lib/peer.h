/* SPDX-License-Identifier: MIT */
/*
 * A scripted N-PAMP peer in userspace.  It does only what a test says, step by
 * step, and so can break any rule.
 */
#ifndef SELFTESTS_PEER_H
#define SELFTESTS_PEER_H

#include "host.h"
#include "npampd/keys.h"
#include "npampd/session.h"

#define CONTROL		NPAMP_CHANNEL_CONTROL
#define BRIDGE		NPAMP_CHANNEL_BRIDGE
#define DISCOVERY	NPAMP_CHANNEL_DISCOVERY
#define PEER_CHANNELS	32

/* One direction of one channel. */
struct flow {
	u64 epoch, seq;
	struct traffic_key key;
	bool keyed;
};

/* One direction's root, once the ratchet has moved it from the master secret. */
struct root {
	u64 steps;
	u8 secret[HASH_SIZE];
};

/* What a peer offers or prefers, unless it has TLS settings of its own. */
extern const struct npamp_generation *peers_generation;

/**
 * struct peer - one end of a TCP connection
 * @who: its identity
 * @tls: its TLS settings, if they are not the daemon's
 * @generation: its handshake's, if not the one of the ALPN
 * @segment: if set, it writes so many octets to TCP at a time
 * @record: if set, it puts so many octets in each TLS record
 * @holding: what it sends is kept back until peer_flush()
 * @literal: its hex is not rewritten for the generation
 * @ratchets: peer_read() does not return the ratchet's frames, but follows them,
 *	and it acknowledges each KEY_UPDATE
 * @frame: the header of the frame that it read or sealed last
 * @wire: that frame, whose payload is in the clear if it was read
 * @updates: how many KEY_UPDATE frames it has followed
 */
struct peer {
	enum who who;
	SSL_CTX *tls;
	const struct npamp_generation *generation;
	size_t segment, record;
	bool holding, literal, ratchets;

	int fd;
	struct session session;
	struct flow tx[PEER_CHANNELS], rx[PEER_CHANNELS];
	struct root tx_root, rx_root;
	EVP_PKEY *kem;
	u8 rekem[2048];
	struct npamp_frame frame;
	u8 *wire;
	unsigned int updates;
};

int tcp_listen(const char *ip, int *port);
int tcp_dial(const char *ip, int port);

/* A program calls this once, before any other use of OpenSSL. */
bool peers_init(void);

/* These make the TCP connection, and no more. */
bool peer_dial(struct peer *peer, const char *ip, int port);
bool peer_accept(struct peer *peer, int listener);
void peer_close(struct peer *peer);

/* Until the host has proved its key.  Quiet, since tests provoke failures. */
bool peer_shake_half(struct peer *peer);
/* To the end, from the start or from there. */
bool peer_shake(struct peer *peer);

/* TLS plaintext. */
bool peer_write(struct peer *peer, const void *data, size_t len);
/* Gives TCP what is held, but for the last @keep octets. */
bool peer_flush(struct peer *peer, size_t keep);

/* Makes the next frame in @wire, and returns its size. */
size_t peer_seal(struct peer *peer, u16 channel, u16 type, const void *payload, size_t len);
size_t peer_seal_msg(struct peer *peer, const struct msg *msg);
/* Seals @wire's payload again, under a header that the test has changed in @frame. */
size_t peer_reseal(struct peer *peer, const void *payload, size_t len);

bool peer_send_frame(struct peer *peer, u16 channel, u16 type, const void *payload, size_t len);
/*
 * A payload in the notation of cbor_build().  An envelope is written as on
 * n-pamp/2, and its protocol id is rewritten for the generation in use.
 */
bool peer_send_hex(struct peer *peer, u16 channel, u16 type, const char *hex);
/*
 * A Bridge message.  The protocol is OPAQUE and the content JSON unless they
 * are set; a response is final unless it has NPAMP_F_MORE.
 */
bool peer_send(struct peer *peer, const struct msg *msg);
bool peer_update_key(struct peer *peer, u16 channel);
/* Acknowledges the KEY_UPDATE that began @epoch. */
bool peer_ack_update(struct peer *peer, u16 channel, u64 epoch);

/* ratchet.c.  Each sends a frame; @skew is added to the generation that it names. */
bool peer_step(struct peer *peer, int skew);
bool peer_ask_rekem(struct peer *peer, int skew);
/* Advances its sending root and does not say so. */
bool peer_step_silently(struct peer *peer);
/* Does what the ratchet's frame that it has just read calls for. */
bool peer_follow_ratchet(struct peer *peer);

struct npamp_span peer_payload(const struct peer *peer);
/* The next frame.  It follows a KEY_UPDATE, which it does not return. */
bool peer_read(struct peer *peer);
bool peer_gets_hex(struct peer *peer, u16 channel, u16 type, const char *hex);
/* As record_is(); NPAMP_F_MORE stands for an HTTP response that is not final. */
bool peer_gets(struct peer *peer, const struct msg *want);
/* The next frame is the host's subscription on Discovery. */
bool peer_is_asked(struct peer *peer);
/* The host has handled all that came before, and had nothing to send. */
bool peer_settles(struct peer *peer);
/* The connection ends, with no frame before that but CLOSE or ERROR. */
bool peer_sees_end(struct peer *peer);

#endif
