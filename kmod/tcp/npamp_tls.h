/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The outer layer, TLS 1.3 with TLS_AES_128_GCM_SHA256, from where the daemon
 * leaves it.  Records are sealed and opened in the buffers that hold the frames.
 * Nothing here sleeps for the network.
 */
#ifndef _NPAMP_TLS_H
#define _NPAMP_TLS_H

#include <linux/net.h>

#include "proto/npamp_tls_record.h"
#include "tcp/npamp_aead.h"

/* What the daemon hands over.  The sequence numbers are those of the next records. */
struct npamp_tls_setup {
	const u8 *tx_secret, *rx_secret;
	u64 tx_seq, rx_seq;
	bool update_owed;
};

/* One direction's key.  @aead is set on first use. */
struct npamp_tls_key {
	struct npamp_aead aead;
	u8 secret[NPAMP_SECRET_SIZE];
	u64 seq;
};

struct npamp_tls {
	/* The tx_lock covers this group. */
	struct npamp_tls_key tx;
	u64 tx_octets;		/* for which that key has been used */
	struct kvec unsent;	/* the part of the latest record that TCP has yet to take */
	u32 data_len;		/* how many of the caller's octets that record has */
	u8 displaced[NPAMP_TLS_TRAILER];	/* the caller's octets under its trailer */
	u8 own[NPAMP_TLS_HEADER + sizeof(NPAMP_TLS_UPDATE_MESSAGE) + NPAMP_TLS_TRAILER];
	bool close_sealed;

	/* The rx_lock covers this group. */
	struct npamp_tls_key rx;
	struct npamp_tls_parser parser;
	u8 header[NPAMP_TLS_HEADER];	/* of the record that is arriving */
	u16 received;		/* octets of that record, with the header */
	u16 record_size;	/* once the header is complete */

	/* The receiving side sets it, and the sending side clears it. */
	bool update_owed;
};

/*
 * Room for input.  The npamp_tls_held() octets at @data must be kept from one read to the next,
 * though they may be moved.  The NPAMP_TLS_HEADER octets before it are borrowed during a read.
 */
struct npamp_tls_input {
	u8 *data;
	u8 *end;
};

/* Reading in steps lets the caller see a large frame's header before it places the rest. */
#define NPAMP_TLS_READ_STEP	8192

/* How much has arrived of the body of a record that is not yet whole. */
static inline size_t npamp_tls_held(const struct npamp_tls *tls)
{
	return tls->received > NPAMP_TLS_HEADER ? tls->received - NPAMP_TLS_HEADER : 0;
}

void npamp_tls_init(struct npamp_tls *tls, const struct npamp_tls_setup *setup, bool client);
void npamp_tls_erase(struct npamp_tls *tls);
int npamp_tls_send(struct npamp_tls *tls, struct socket *sock, u8 *data, size_t len);
int npamp_tls_send_close(struct npamp_tls *tls, struct socket *sock);
int npamp_tls_receive(struct npamp_tls *tls, struct socket *sock, struct npamp_tls_input *in);

#endif /* _NPAMP_TLS_H */
