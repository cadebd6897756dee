// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Documentation/wire.md gives the reading wherever the specification is silent. */

#include "proto/npamp_wire.h"

#define TLV_ENVELOPE		0x0010
#define TLV_MEDIA_TYPE		0x0012
#define TLV_SAFETY_LABEL	0x0013
#define TLV_CRITICAL		0x8000

#define ENVELOPE_FIXED		5	/* all but the protocol, the id and the method */
#define CONTROL_LEN		11
#define CONTROL_VERSION		1
#define CONTROL_RESUMABLE	0x01
#define CONTROL_CANCEL_ACK	0x02

enum { CONTROL_DATA, CONTROL_RESUME, CONTROL_CANCEL };

/* Notify and error are numbered the other way round as frame types. */
static const u16 frame_types[] = {
	[NPAMP_REQUEST] = 0x0100, [NPAMP_RESPONSE] = 0x0101, [NPAMP_ERROR] = 0x0102,
	[NPAMP_NOTIFY] = 0x0103, [NPAMP_EVENT] = 0x0104, [NPAMP_END] = 0x0105,
};

/* No critical type is defined, so any that has the bit is unknown and refused. */
bool npamp_tlv_take(struct npamp_span *input, struct npamp_tlv *tlv)
{
	if (input->len < NPAMP_TLV_HEADER)
		return false;
	tlv->type = get_unaligned_be16(input->data);
	tlv->value.len = get_unaligned_be16(input->data + 2);
	tlv->value.data = input->data + NPAMP_TLV_HEADER;
	if ((tlv->type & TLV_CRITICAL) || tlv->value.len > input->len - NPAMP_TLV_HEADER)
		return false;
	input->data += NPAMP_TLV_HEADER + tlv->value.len;
	input->len -= NPAMP_TLV_HEADER + tlv->value.len;
	return true;
}

u8 *npamp_tlv_put_header(u8 *out, u16 type, u16 len)
{
	put_unaligned_be16(type, out);
	put_unaligned_be16(len, out + 2);
	return out + NPAMP_TLV_HEADER;
}

static u8 *put_octets(u8 *out, const void *value, u16 len)
{
	npamp_copy_short(out, (struct npamp_span){ value, len });
	return out + len;
}

static u8 *put_counted(u8 *out, const u8 *value, u8 len)
{
	*out = len;
	return put_octets(out + 1, value, len);
}

u8 *npamp_tlv_put(u8 *out, u16 type, const void *value, u16 len)
{
	return put_octets(npamp_tlv_put_header(out, type, len), value, len);
}

bool npamp_marker_read(struct npamp_span input, u16 type, u64 *value)
{
	struct npamp_tlv tlv;

	if (input.len != NPAMP_MARKER_LEN || !npamp_tlv_take(&input, &tlv) || tlv.type != type ||
	    input.len)
		return false;
	*value = get_unaligned_be64(tlv.value.data);
	return true;
}

void npamp_marker_put(u8 *out, u16 type, u64 value)
{
	put_unaligned_be64(value, npamp_tlv_put_header(out, type, sizeof(value)));
}

/* BRIDGE, sections 4 and 5.  The rest of the input is left as the payload. */
bool npamp_wire_read_envelope(u16 frame_type, struct npamp_span input, struct npamp_msg *msg,
			      const struct npamp_generation *generation)
{
	u32 fixed = generation->id_size + ENVELOPE_FIXED;
	struct npamp_tlv tlv;
	const u8 *value;
	u8 kind;

	*msg = (struct npamp_msg){ .from_wire = true };
	for (kind = NPAMP_REQUEST; kind <= NPAMP_END; kind++)
		if (frame_types[kind] == frame_type)
			msg->kind = kind;
	if (!msg->kind || !npamp_tlv_take(&input, &tlv) || tlv.type != TLV_ENVELOPE)
		return false;

	if (tlv.value.len < fixed - 1)
		return false;
	value = tlv.value.data + generation->id_size;
	if (tlv.value.len < fixed - 1 + value[3])
		return false;
	msg->protocol = generation->id_size > 1 ? get_unaligned_be16(value - 2) : value[-1];
	kind = value[0];
	msg->content = value[1];
	msg->envelope_flags = value[2];
	msg->id_len = value[3];
	msg->id = value + 4;
	if (tlv.value.len < fixed + msg->id_len ||
	    tlv.value.len != fixed + msg->id_len + msg->id[msg->id_len])
		return false;
	msg->method_len = msg->id[msg->id_len];
	msg->method = msg->id + msg->id_len + 1;
	msg->payload = input.data;
	msg->payload_len = input.len;

	return kind == msg->kind && msg->protocol && !msg->id_len == (kind == NPAMP_NOTIFY) &&
	       msg->content >= NPAMP_CONTENT_JSON &&
	       msg->content <= (generation->media_types ? NPAMP_CONTENT_MEDIA : NPAMP_CONTENT_GRPC);
}

/* BRIDGE, section 7 */
static bool read_label(struct npamp_span value, struct npamp_msg *msg)
{
	if (value.len < 2 || value.len != 2U + value.data[1])
		return false;
	msg->label = value.data[0] == U8_MAX ? U8_MAX : value.data[0] + 1;
	msg->scope_len = value.data[1];
	msg->scope = value.data + 2;
	return true;
}

/* CC-STREAM, sections 5.2, 6.2 and 7.1 */
static bool read_control(struct npamp_span value, struct npamp_msg *msg)
{
	u8 control, flags;

	if (value.len != CONTROL_LEN || value.data[0] != CONTROL_VERSION)
		return false;
	control = value.data[1];
	flags = value.data[2];
	msg->event_id = get_unaligned_be64(value.data + 3);
	msg->has_control = true;

	if (control == CONTROL_RESUME && msg->kind == NPAMP_REQUEST)
		msg->kind = NPAMP_RESUME;
	else if (control == CONTROL_CANCEL && msg->kind == NPAMP_END)
		msg->kind = NPAMP_CANCEL;
	else if (control != CONTROL_DATA)
		return false;

	if (msg->kind == NPAMP_END && (flags & CONTROL_CANCEL_ACK))
		msg->flags |= NPAMP_F_CANCEL_ACK;
	if (msg->kind == NPAMP_EVENT || msg->kind == NPAMP_END)
		msg->flags |= flags & CONTROL_RESUMABLE ? NPAMP_F_RESUMABLE : 0;
	else if (msg->kind != NPAMP_RESUME)
		msg->event_id = 0;
	return true;
}

/* CC-OPAQUE, section 4.3 */
static bool read_media(struct npamp_span value, struct npamp_msg *msg)
{
	if (!value.len || value.len > U8_MAX)
		return false;
	msg->media = value.data;
	msg->media_len = value.len;
	return true;
}

/* Is this end's whole payload a StreamControl that cancels?  That counts on any carriage. */
bool npamp_payload_is_cancel(const struct npamp_msg *msg)
{
	static const u8 start[] = {
		0, NPAMP_TLV_STREAM_CONTROL, 0, CONTROL_LEN, CONTROL_VERSION, CONTROL_CANCEL
	};

	return msg->kind == NPAMP_END && msg->payload_len == NPAMP_TLV_HEADER + CONTROL_LEN &&
	       !memcmp(msg->payload, start, sizeof(start));
}

static bool lacks_media(const struct npamp_msg *msg)
{
	return msg->content == NPAMP_CONTENT_MEDIA && !msg->media_len;
}

static bool tlv_follows(const struct npamp_msg *msg, bool stream)
{
	return (!msg->label && npamp_payload_begins(msg, TLV_SAFETY_LABEL)) ||
	       (!msg->has_control && npamp_payload_begins(msg, NPAMP_TLV_STREAM_CONTROL) &&
		(stream || npamp_payload_is_cancel(msg))) ||
	       (lacks_media(msg) && npamp_payload_begins(msg, TLV_MEDIA_TYPE));
}

static bool read_tlv(const struct npamp_tlv *tlv, struct npamp_msg *msg)
{
	if (tlv->type == TLV_SAFETY_LABEL)
		return read_label(tlv->value, msg);
	return tlv->type == TLV_MEDIA_TYPE ? read_media(tlv->value, msg) :
					     read_control(tlv->value, msg);
}

bool npamp_wire_read_rest(struct npamp_msg *msg, bool stream)
{
	while (tlv_follows(msg, stream)) {
		struct npamp_span input = { msg->payload, msg->payload_len };
		struct npamp_tlv tlv;

		if (!npamp_tlv_take(&input, &tlv) || !read_tlv(&tlv, msg))
			return false;
		msg->payload = input.data;
		msg->payload_len = input.len;
	}

	if (lacks_media(msg))
		return false;
	if (npamp_payload_is_transport_error(msg)) {
		msg->error = msg->payload[0];
		msg->payload += 2;
		msg->payload_len -= 2;
	}
	return msg->kind != NPAMP_CANCEL || !msg->payload_len;
}

static u8 wire_kind(const struct npamp_msg *msg)
{
	if (msg->kind == NPAMP_CANCEL)
		return NPAMP_END;
	return msg->kind == NPAMP_RESUME ? NPAMP_REQUEST : msg->kind;
}

u16 npamp_wire_frame_type(const struct npamp_msg *msg)
{
	return frame_types[wire_kind(msg)];
}

/*
 * A sender must label what mutates, so the fail-safe's verdict goes out as the
 * label.  A label also goes before a payload that would be taken for one, and
 * marks the head of a streamed response.
 */
static u8 wire_label(const struct npamp_msg *msg)
{
	if (msg->label)
		return msg->label;
	if (msg->effect == NPAMP_EFFECT_DESTRUCTIVE || (msg->flags & NPAMP_F_MORE) ||
	    (!msg->error && npamp_payload_begins(msg, TLV_SAFETY_LABEL)))
		return msg->effect ?: NPAMP_EFFECT_READ_ONLY;
	return NPAMP_EFFECT_NONE;
}

static u8 *write_control(u8 *out, const struct npamp_msg *msg)
{
	out = npamp_tlv_put_header(out, NPAMP_TLV_STREAM_CONTROL, CONTROL_LEN);
	out[0] = CONTROL_VERSION;
	out[1] = msg->kind == NPAMP_RESUME ? CONTROL_RESUME :
		 msg->kind == NPAMP_CANCEL ? CONTROL_CANCEL : CONTROL_DATA;
	out[2] = (msg->flags & NPAMP_F_RESUMABLE ? CONTROL_RESUMABLE : 0) |
		 (msg->flags & NPAMP_F_CANCEL_ACK ? CONTROL_CANCEL_ACK : 0);
	put_unaligned_be64(msg->event_id, out + 3);
	return out + CONTROL_LEN;
}

static u32 envelope_len(const struct npamp_msg *msg, const struct npamp_generation *generation)
{
	return generation->id_size + ENVELOPE_FIXED + msg->id_len + msg->method_len;
}

/* Write all that goes before the payload, and return its end. */
u8 *npamp_wire_write_head(u8 *out, const struct npamp_msg *msg,
			  const struct npamp_generation *generation)
{
	u8 label = wire_label(msg);

	out = npamp_tlv_put_header(out, TLV_ENVELOPE, envelope_len(msg, generation));
	if (generation->id_size > 1)
		*out++ = msg->protocol >> 8;
	*out++ = msg->protocol;
	*out++ = wire_kind(msg);
	*out++ = msg->error ? NPAMP_CONTENT_CBOR : msg->content;
	*out++ = msg->envelope_flags;
	out = put_counted(out, msg->id, msg->id_len);
	out = put_counted(out, msg->method, msg->method_len);

	if (label) {
		out = npamp_tlv_put_header(out, TLV_SAFETY_LABEL, 2 + msg->scope_len);
		*out++ = label - 1;
		out = put_counted(out, msg->scope, msg->scope_len);
	}
	if (msg->media_len)
		out = npamp_tlv_put(out, TLV_MEDIA_TYPE, msg->media, msg->media_len);
	if (msg->has_control)
		out = write_control(out, msg);
	if (msg->error) {
		*out++ = msg->error;
		*out++ = msg->payload_len;
	}
	return out;
}

u32 npamp_wire_head_len(const struct npamp_msg *msg, const struct npamp_generation *generation)
{
	return NPAMP_TLV_HEADER + envelope_len(msg, generation) +
	       (msg->media_len ? NPAMP_TLV_HEADER + msg->media_len : 0) +
	       (wire_label(msg) ? NPAMP_TLV_HEADER + 2 + msg->scope_len : 0) +
	       (msg->has_control ? NPAMP_TLV_HEADER + CONTROL_LEN : 0) + (msg->error ? 2 : 0);
}
