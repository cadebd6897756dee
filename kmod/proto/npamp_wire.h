/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* TLVs, and the payload of a Bridge frame. */
#ifndef _NPAMP_WIRE_H
#define _NPAMP_WIRE_H

#include "proto/npamp_generation.h"

#define NPAMP_TLV_HEADER	4
#define NPAMP_TLV_STREAM_CONTROL 0x0011
#define NPAMP_TLV_KEY_UPDATE	0x0017
/* A TLV that holds one u64, and is a frame's last. */
#define NPAMP_MARKER_LEN	(NPAMP_TLV_HEADER + 8)
#define NPAMP_ENVELOPE_FINAL	0x01

/* The most that npamp_wire_write_head() writes. */
#define NPAMP_WIRE_HEAD_MAX	(4 * NPAMP_TLV_HEADER + 7 + 2 + 11 + 2 + 4 * U8_MAX)
/* The same for a transport error that has only an id. */
#define NPAMP_WIRE_ERROR_MAX	(NPAMP_TLV_HEADER + 7 + 2 + U8_MAX)

struct npamp_tlv {
	u16 type;
	struct npamp_span value;
};

bool npamp_tlv_take(struct npamp_span *input, struct npamp_tlv *tlv);
u8 *npamp_tlv_put_header(u8 *out, u16 type, u16 len);
u8 *npamp_tlv_put(u8 *out, u16 type, const void *value, u16 len);
bool npamp_marker_read(struct npamp_span input, u16 type, u64 *value);
void npamp_marker_put(u8 *out, u16 type, u64 value);

/*
 * Reading takes two steps, because the envelope's protocol decides whether a
 * StreamControl can follow it.  Both return false for a malformed payload.
 * msg->id is set by then, if the id could be read.
 */
bool npamp_wire_read_envelope(u16 frame_type, struct npamp_span input, struct npamp_msg *msg,
			      const struct npamp_generation *generation);
bool npamp_wire_read_rest(struct npamp_msg *msg, bool stream);
bool npamp_payload_is_cancel(const struct npamp_msg *msg);

u16 npamp_wire_frame_type(const struct npamp_msg *msg);
u8 *npamp_wire_write_head(u8 *out, const struct npamp_msg *msg,
			  const struct npamp_generation *generation);
u32 npamp_wire_head_len(const struct npamp_msg *msg, const struct npamp_generation *generation);

static inline bool npamp_payload_begins(const struct npamp_msg *msg, u16 tlv_type)
{
	return msg->payload_len >= 2 && get_unaligned_be16(msg->payload) == tlv_type;
}

static inline bool npamp_payload_is_transport_error(const struct npamp_msg *msg)
{
	return msg->kind == NPAMP_ERROR && msg->content == NPAMP_CONTENT_CBOR &&
	       msg->payload_len >= 2 && msg->payload_len == 2U + msg->payload[1] &&
	       msg->payload[0] && msg->payload[0] <= NPAMP_E_NOT_RESUMABLE;
}

/* Would a receiver read this application's payload as something else? */
static inline bool npamp_wire_is_ambiguous(const struct npamp_msg *msg, bool stream)
{
	if (msg->kind >= NPAMP_EVENT)
		return !stream && msg->kind == NPAMP_END && npamp_payload_is_cancel(msg);
	return npamp_payload_is_transport_error(msg) ||
	       (stream && npamp_payload_begins(msg, NPAMP_TLV_STREAM_CONTROL));
}

#endif /* _NPAMP_WIRE_H */
