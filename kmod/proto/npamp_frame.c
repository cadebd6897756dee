// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "proto/npamp_frame.h"

#define MAGIC			0x4e50414d	/* "NPAM" */
#define VERSION			2
#define RESERVED_AT		(NPAMP_FRAME_AAD + 4)
#define SUITE_AES_256_GCM	0x0001

static u32 header_crc(const u8 *header)
{
	return ~crc32c(~0U, header, NPAMP_FRAME_AAD);
}

/* Core draft, section 4.2.  The caller bounds the length. */
bool npamp_frame_read(const u8 *header, struct npamp_frame *frame)
{
	if (get_unaligned_be32(header + NPAMP_FRAME_AAD) != header_crc(header) ||
	    get_unaligned_be32(header) != MAGIC || header[4] >> 4 != VERSION ||
	    get_unaligned_be64(header + RESERVED_AT) ||
	    get_unaligned_be32(header + NPAMP_FRAME_HEADER - 4))
		return false;

	frame->flags = header[4] & 0xf;
	frame->type = get_unaligned_be16(header + 5);
	frame->channel = get_unaligned_be16(header + 7);
	frame->seq = get_unaligned_be64(header + 9);
	frame->len = get_unaligned_be32(header + 17);
	return true;
}

void npamp_frame_write(u8 *header, const struct npamp_frame *frame)
{
	put_unaligned_be32(MAGIC, header);
	header[4] = VERSION << 4 | frame->flags;
	put_unaligned_be16(frame->type, header + 5);
	put_unaligned_be16(frame->channel, header + 7);
	put_unaligned_be64(frame->seq, header + 9);
	put_unaligned_be32(frame->len, header + 17);
	put_unaligned_be32(header_crc(header), header + NPAMP_FRAME_AAD);
	memset(header + RESERVED_AT, 0, NPAMP_FRAME_HEADER - RESERVED_AT);
}

void npamp_frame_nonce(u8 *nonce, const u8 *iv, u64 seq)
{
	memcpy(nonce, iv, 4);
	put_unaligned_be64(get_unaligned_be64(iv + 4) ^ seq, nonce + 4);
}

/* The context of the "traffic" label (handshake binding, section 5). */
void npamp_frame_traffic_context(u8 *context, enum npamp_direction direction, u64 epoch,
				 u16 channel)
{
	context[0] = direction;
	put_unaligned_be64(epoch, context + 1);
	put_unaligned_be16(SUITE_AES_256_GCM, context + 9);
	put_unaligned_be16(channel, context + 11);
}

/* The info of HKDF-Expand-Label (RFC 8446, section 7.1).  N-PAMP changes only the prefix. */
size_t npamp_frame_label_info(u8 *info, const char *prefix, const char *label,
			      struct npamp_span context, u16 out_len)
{
	size_t prefix_len = strlen(prefix), label_len = strlen(label);
	u8 *out = info + 3;

	put_unaligned_be16(out_len, info);
	info[2] = prefix_len + label_len;
	memcpy(out, prefix, prefix_len);
	out += prefix_len;
	memcpy(out, label, label_len);
	out += label_len;
	*out++ = context.len;
	if (context.len)
		memcpy(out, context.data, context.len);
	return out + context.len - info;
}
