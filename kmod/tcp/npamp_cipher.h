/* SPDX-License-Identifier: GPL-2.0 */
/* The keys of one direction of an association, and the sealing and opening of its frames. */
#ifndef _NPAMP_CIPHER_H
#define _NPAMP_CIPHER_H

#include "tcp/npamp_aead.h"

/* One channel's key in its current epoch.  @aead is set on first use. */
struct npamp_key {
	struct npamp_aead aead;
	u64 epoch;
	u64 seq;
	u64 octets;		/* sealed so far */
	time64_t since;
};

/* Its user locks: the transport's tx_lock or rx_lock. */
struct npamp_cipher {
	u8 root[NPAMP_SECRET_SIZE];
	u64 steps;	/* by which the root has advanced; the specification's "generation" */
	enum npamp_direction direction;
	struct npamp_key keys[NPAMP_CHANNELS];
};

/* npamp_cipher_open() uses this much before its output as scratch. */
#define NPAMP_OPEN_HEADROOM	NPAMP_FRAME_AAD

static inline struct npamp_key *npamp_cipher_key(struct npamp_cipher *cipher, u16 channel)
{
	return &cipher->keys[npamp_channel_index(channel)];
}

void npamp_cipher_init(struct npamp_cipher *cipher, enum npamp_direction direction, const u8 *root);
void npamp_cipher_erase(struct npamp_cipher *cipher);
int npamp_cipher_seal(struct npamp_cipher *cipher, u8 *header, struct npamp_frame *frame);
int npamp_cipher_open(struct npamp_cipher *cipher, u8 *header, const struct npamp_frame *frame,
		      u8 *out);
bool npamp_cipher_follows_gap(struct npamp_cipher *cipher, u8 *header,
			      const struct npamp_frame *frame, u8 *scratch);
int npamp_cipher_update(struct npamp_cipher *cipher, u16 channel);
int npamp_cipher_step(struct npamp_cipher *cipher);
int npamp_cipher_rekem(struct npamp_cipher *cipher, struct npamp_span secret,
		       struct npamp_span transcript_hash);
u64 npamp_cipher_frames_left(struct npamp_cipher *cipher, u16 channel);

#endif /* _NPAMP_CIPHER_H */
