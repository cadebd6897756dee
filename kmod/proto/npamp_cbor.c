// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "proto/npamp_cbor.h"
#include "proto/npamp_text.h"

u64 npamp_cbor_number(const u8 *data, u32 size)
{
	u64 number = 0;

	while (size--)
		number = number << 8 | *data++;
	return number;
}

bool npamp_cbor_string(struct npamp_span *input, enum npamp_cbor_major major,
		       struct npamp_span *string)
{
	return npamp_cbor_octets(input, major, string) &&
	       (major == NPAMP_CBOR_BYTES || npamp_text_is_utf8(*string));
}

bool npamp_cbor_bool(struct npamp_span *input)
{
	if (!input->len || (*input->data != NPAMP_CBOR_FALSE && *input->data != NPAMP_CBOR_TRUE))
		return false;
	npamp_cbor_advance(input, 1);
	return true;
}

static bool skip_map(struct npamp_span *input, u64 count, unsigned int depth)
{
	struct npamp_span previous = {};

	while (count--) {
		struct npamp_span key = *input;

		if (!npamp_cbor_skip(input, depth))
			return false;
		key.len -= input->len;
		/* No item is a prefix of another, so the shorter length decides. */
		if (previous.len && memcmp(previous.data, key.data,
					   key.len < previous.len ? key.len : previous.len) >= 0)
			return false;
		previous = key;
		if (!npamp_cbor_skip(input, depth))
			return false;
	}
	return true;
}

/* Any item that nests no more than @depth containers, which bounds the recursion. */
bool npamp_cbor_skip(struct npamp_span *input, unsigned int depth)
{
	enum npamp_cbor_major major;
	struct npamp_span string;
	u64 count;

	if (!input->len)
		return false;
	major = *input->data >> 5;
	if (major == NPAMP_CBOR_BYTES || major == NPAMP_CBOR_TEXT)
		return npamp_cbor_string(input, major, &string);
	if (!npamp_cbor_head(input, major, &count))
		return false;
	if (major < NPAMP_CBOR_ARRAY || major == NPAMP_CBOR_SIMPLE)
		return true;

	if (!depth)
		return false;
	if (major == NPAMP_CBOR_MAP)
		return skip_map(input, count, depth - 1);
	for (count = major == NPAMP_CBOR_TAG ? 1 : count; count; count--)
		if (!npamp_cbor_skip(input, depth - 1))
			return false;
	return true;
}

/* Write a head in its shortest form, and return its end. */
u8 *npamp_cbor_put_head(u8 *out, enum npamp_cbor_major major, u64 argument)
{
	u8 order = 0;

	if (argument < 24) {
		*out = major << 5 | argument;
		return out + 1;
	}
	while (order < 3 && argument >> (8 << order))
		order++;
	*out++ = major << 5 | (24 + order);
	for (u32 size = 1 << order; size--;)
		*out++ = argument >> (8 * size);
	return out;
}

u8 *npamp_cbor_put_string(u8 *out, enum npamp_cbor_major major, struct npamp_span string)
{
	out = npamp_cbor_put_head(out, major, string.len);
	memcpy(out, string.data, string.len);
	return out + string.len;
}
