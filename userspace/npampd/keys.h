/* SPDX-License-Identifier: MIT */
/* The key schedule (handshake binding, sections 5 and 6), and sealed frames. */
#ifndef NPAMPD_KEYS_H
#define NPAMPD_KEYS_H

#include "crypto.h"
#include "proto/npamp_frame.h"

struct traffic_key {
	u8 key[NPAMP_SECRET_SIZE];
	u8 iv[NPAMP_NONCE_SIZE];
};

bool keys_expand(const u8 *secret, const char *label, struct npamp_span context,
		 u8 *out, u16 len);
bool keys_traffic(const u8 *parent, enum npamp_direction direction, u64 epoch,
		  u16 channel, struct traffic_key *key);

/* In place, after a header that stands at @wire and that @frame describes. */
bool frame_seal(const struct traffic_key *key, const struct npamp_frame *frame, u8 *wire);
bool frame_open(const struct traffic_key *key, const struct npamp_frame *frame, u8 *wire);

#endif
