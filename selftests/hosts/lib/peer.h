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
#define PEER_CHANNELS	32

/* One direction of one channel. */
struct flow {
	u64 epoch, seq;
	struct traffic_key key;
	bool keyed;
};

/**
 * struct peer - one end of a TCP connection
 * @who: its identity
 * @tls: its TLS settings, if they are not the daemon's
 * @generation: its handshake's, if not the one of the ALPN
 * @segment: if set, it writes so many octets to TCP at a time
 * @record: if set, it puts so many octets in each TLS record
 * @holding: what it sends is kept back until peer_flush()
 * @frame: the header of the frame that it read or sealed last
 * @wire: that frame, whose payload is in the clear if it was read
 * @updates: how many KEY_UPDATE frames it has followed
 */
struct peer {
	enum who who;
	SSL_CTX *tls;
	const struct generation *generation;
	size_t segment, record;
	bool holding;

	int fd;
	struct session session;
	struct flow tx[PEER_CHANNELS], rx[PEER_CHANNELS];
	struct npamp_frame frame;
	u8 *wire;
	unsigned int updates;
};

int tcp_listen(const char *ip, int *port);
int tcp_dial(const char *ip, int port);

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

/* A payload in the notation of cbor_build(). */
bool peer_send_hex(struct peer *peer, u16 channel, u16 type, const char *hex);
/*
 * A Bridge message.  The protocol is OPAQUE and the content JSON unless they
 * are set; a response is final unless it has NPAMP_F_MORE.
 */
bool peer_send(struct peer *peer, const struct msg *msg);
bool peer_update_key(struct peer *peer, u16 channel);

/* The next frame.  It follows a KEY_UPDATE, which it does not return. */
bool peer_read(struct peer *peer);
bool peer_gets_hex(struct peer *peer, u16 channel, u16 type, const char *hex);
/* As record_is(); NPAMP_F_MORE stands for an HTTP response that is not final. */
bool peer_gets(struct peer *peer, const struct msg *want);
/* The host has handled all that came before, and had nothing to send. */
bool peer_settles(struct peer *peer);
/* The connection ends, with no frame before that but CLOSE or ERROR. */
bool peer_sees_end(struct peer *peer);

#endif
