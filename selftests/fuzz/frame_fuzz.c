// SPDX-License-Identifier: MIT
/* A frame header, and the TLVs after it. */
#include "fuzz.h"
#include "proto/npamp_frame.h"
#include "proto/npamp_wire.h"

static void read_header(const u8 *header)
{
	u8 again[NPAMP_FRAME_HEADER];
	struct npamp_frame frame;

	if (!npamp_frame_read(header, &frame))
		return;
	npamp_frame_write(again, &frame);
	check(!memcmp(header, again, sizeof(again)));
}

/* No mutation finds a checksum, so the input is also tried with the right one. */
static void read_with_checksum(const u8 *data)
{
	u8 header[NPAMP_FRAME_HEADER];

	memcpy(header, data, sizeof(header));
	put_unaligned_be32(~crc32c(~0U, header, NPAMP_FRAME_AAD), header + NPAMP_FRAME_AAD);
	read_header(header);
}

static void read_tlvs(struct npamp_span rest)
{
	u8 *again = malloc(rest.len), *to = again;
	const u8 *start = rest.data;
	struct npamp_tlv tlv;

	while (npamp_tlv_take(&rest, &tlv))
		to = npamp_tlv_put(to, tlv.type, tlv.value.data, tlv.value.len);
	check(to - again == rest.data - start && !memcmp(again, start, to - again));
	free(again);
}

static void read_marker(struct npamp_span body)
{
	u8 again[NPAMP_MARKER_LEN];
	u64 epoch;

	if (!npamp_marker_read(body, NPAMP_TLV_KEY_UPDATE, &epoch))
		return;
	npamp_marker_put(again, NPAMP_TLV_KEY_UPDATE, epoch);
	check(npamp_span_equal(body, (struct npamp_span){ again, sizeof(again) }));
}

void fuzz(const unsigned char *data, size_t size)
{
	struct npamp_span body;

	if (size < NPAMP_FRAME_HEADER)
		return;
	read_header(data);
	read_with_checksum(data);
	body = (struct npamp_span){ data + NPAMP_FRAME_HEADER, size - NPAMP_FRAME_HEADER };
	read_tlvs(body);
	read_marker(body);
}
