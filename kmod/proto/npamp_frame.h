/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The frame header, and the octets that go into nonces and key derivations. */
#ifndef _NPAMP_FRAME_H
#define _NPAMP_FRAME_H

#include "proto/npamp_msg.h"

#define NPAMP_FRAME_HEADER	36
#define NPAMP_FRAME_AAD		21	/* the part of it that the tag covers */
#define NPAMP_FRAME_TAG		16
#define NPAMP_FRAME_OVERHEAD	(NPAMP_FRAME_HEADER + NPAMP_FRAME_TAG)
#define NPAMP_NONCE_SIZE	12
#define NPAMP_SECRET_SIZE	32	/* secrets and keys of the Standard profile */

/* Header flags */
#define NPAMP_FRAME_URG		0x1
#define NPAMP_FRAME_ENC		0x2
#define NPAMP_FRAME_COMP	0x4
#define NPAMP_FRAME_FRAG	0x8

#define NPAMP_CHANNEL_CONTROL	0x0000
#define NPAMP_CHANNEL_BRIDGE	0x000d
#define NPAMP_CHANNEL_DISCOVERY	0x0010
#define NPAMP_CHANNELS		3	/* that are carried */

enum npamp_frame_type {
	/* These mean the same on every channel. */
	NPAMP_FRAME_PING = 1,
	NPAMP_FRAME_PONG,
	NPAMP_FRAME_CLOSE,
	NPAMP_FRAME_CLOSE_ACK,
	NPAMP_FRAME_ERROR,
	NPAMP_FRAME_KEY_UPDATE,
	NPAMP_FRAME_KEY_UPDATE_ACK,
	NPAMP_FRAME_FLOW_UPDATE = 10,

	NPAMP_FRAME_OF_CHANNEL = 0x0100,	/* from here on each has its own */

	/* On Control */
	NPAMP_FRAME_RATCHET = 0x0104,
	NPAMP_FRAME_RATCHET_ACK,
	NPAMP_FRAME_REKEM,
	NPAMP_FRAME_REKEM_ACK,
};

enum npamp_direction {
	NPAMP_CLIENT_TO_SERVER,
	NPAMP_SERVER_TO_CLIENT,
};

struct npamp_frame {
	u64 seq;
	u32 len;	/* of what follows the header, the tag included */
	u16 type;
	u16 channel;
	u8 flags;
};

static inline bool npamp_channel_is_carried(u16 channel)
{
	return channel == NPAMP_CHANNEL_BRIDGE || channel == NPAMP_CHANNEL_CONTROL ||
	       channel == NPAMP_CHANNEL_DISCOVERY;
}

/* For a channel that is carried.  Their numbers happen to lie so that one shift is enough. */
static inline unsigned int npamp_channel_index(u16 channel)
{
	return channel / 8;
}

#define NPAMP_LABEL_PREFIX	"n-pamp "
#define NPAMP_TRAFFIC_CONTEXT	13
/* Room for a label of up to 32 octets and a context of up to 64. */
#define NPAMP_LABEL_INFO_MAX	112

bool npamp_frame_read(const u8 *header, struct npamp_frame *frame);
void npamp_frame_write(u8 *header, const struct npamp_frame *frame);
void npamp_frame_nonce(u8 *nonce, const u8 *iv, u64 seq);
void npamp_frame_traffic_context(u8 *context, enum npamp_direction direction, u64 epoch,
				 u16 channel);
size_t npamp_frame_label_info(u8 *info, const char *prefix, const char *label,
			      struct npamp_span context, u16 out_len);

#endif /* _NPAMP_FRAME_H */
