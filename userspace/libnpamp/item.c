// SPDX-License-Identifier: MIT
#include <cbor.h>

#include "item.h"

#define TAG_FIRST	0xc0
#define TAG_LAST_SHORT	0xd7
#define SIMPLE_FIRST	0xe0
#define SIMPLE_FALSE	0xf4
#define SIMPLE_LONG	0xf8	/* the next octet has the value, from 32 */

/* The lengths in libcbor's callbacks were size_t until 0.9, and are 64 bits since. */
#if CBOR_MAJOR_VERSION == 0 && CBOR_MINOR_VERSION < 9
#define CBOR_LENGTH	size_t
#else
#define CBOR_LENGTH	uint64_t
#endif

static void on_uint64(void *item, uint64_t value)
{
	*(struct item *)item = (struct item){ .type = ITEM_UINT, .number = value };
}

static void on_uint32(void *item, __u32 value)
{
	on_uint64(item, value);
}

static void on_uint16(void *item, __u16 value)
{
	on_uint64(item, value);
}

static void on_uint8(void *item, __u8 value)
{
	on_uint64(item, value);
}

static void on_bytes(void *item, cbor_data data, CBOR_LENGTH len)
{
	*(struct item *)item = (struct item){ .type = ITEM_BYTES, .span = span_of(data, len) };
}

static void on_text(void *item, cbor_data data, CBOR_LENGTH len)
{
	*(struct item *)item = (struct item){ .type = ITEM_TEXT, .span = span_of(data, len) };
}

static void on_array(void *item, CBOR_LENGTH count)
{
	*(struct item *)item = (struct item){ .type = ITEM_ARRAY, .number = count };
}

static void on_map(void *item, CBOR_LENGTH count)
{
	*(struct item *)item = (struct item){ .type = ITEM_MAP, .number = count };
}

static void on_bytes_start(void *item)
{
	*(struct item *)item = (struct item){ .type = ITEM_BYTES, .indefinite = true };
}

static void on_text_start(void *item)
{
	*(struct item *)item = (struct item){ .type = ITEM_TEXT, .indefinite = true };
}

static void on_array_start(void *item)
{
	*(struct item *)item = (struct item){ .type = ITEM_ARRAY, .indefinite = true };
}

static void on_map_start(void *item)
{
	*(struct item *)item = (struct item){ .type = ITEM_MAP, .indefinite = true };
}

static void on_tag(void *item, uint64_t tag)
{
	((struct item *)item)->type = ITEM_TAG;
}

static void on_bool(void *item, bool value)
{
	*(struct item *)item = (struct item){ .type = ITEM_BOOL, .number = value };
}

static void on_null(void *item)
{
	((struct item *)item)->type = ITEM_NULL;
}

static void on_break(void *item)
{
	((struct item *)item)->type = ITEM_BREAK;
}

static const struct cbor_callbacks callbacks = {
	.uint8 = on_uint8,
	.uint16 = on_uint16,
	.uint32 = on_uint32,
	.uint64 = on_uint64,
	.negint8 = cbor_null_negint8_callback,
	.negint16 = cbor_null_negint16_callback,
	.negint32 = cbor_null_negint32_callback,
	.negint64 = cbor_null_negint64_callback,
	.byte_string = on_bytes,
	.byte_string_start = on_bytes_start,
	.string = on_text,
	.string_start = on_text_start,
	.array_start = on_array,
	.indef_array_start = on_array_start,
	.map_start = on_map,
	.indef_map_start = on_map_start,
	.tag = on_tag,
	.float2 = cbor_null_float2_callback,
	.float4 = cbor_null_float4_callback,
	.float8 = cbor_null_float8_callback,
	.undefined = cbor_null_undefined_callback,
	.null = on_null,
	.boolean = on_bool,
	.indef_break = on_break,
};

bool item_decode(struct npamp_span *rest, struct item *item)
{
	const unsigned char *at = (const unsigned char *)rest->ptr;
	struct cbor_decoder_result result = { .read = 1, .status = CBOR_DECODER_FINISHED };

	if (!rest->len)
		return false;
	*item = (struct item){ .type = ITEM_OTHER };
	/* libcbor 0.8 refuses tags 6 to 20, which COSE uses, and unassigned simple values. */
	if (*at >= TAG_FIRST && *at <= TAG_LAST_SHORT)
		item->type = ITEM_TAG;
	else if (*at == SIMPLE_LONG && rest->len > 1 && at[1] >= 32)
		result.read = 2;
	else if (*at < SIMPLE_FIRST || *at >= SIMPLE_FALSE)
		result = cbor_stream_decode(at, rest->len, &callbacks, item);
	if (result.status != CBOR_DECODER_FINISHED || item->span.len >= rest->len)
		return false;
	*rest = span_of(at + result.read, rest->len - result.read);
	return true;
}

static bool skip_indefinite(struct npamp_span *rest, const struct item *item, int depth,
			    bool *too_deep)
{
	bool is_string = item->type == ITEM_BYTES || item->type == ITEM_TEXT;
	struct item part;

	for (size_t count = 0; item_read(rest, &part); count++) {
		if (part.type == ITEM_BREAK)
			return item->type != ITEM_MAP || count % 2 == 0;
		if (is_string && (part.type != item->type || part.indefinite))
			return false;
		if (!item_skip(rest, &part, depth, too_deep))
			return false;
	}
	return false;
}

bool item_skip(struct npamp_span *rest, const struct item *item, int depth, bool *too_deep)
{
	__u64 count = item->type == ITEM_TAG ? 1 : item->number;
	struct item part;

	if (item->type == ITEM_ARRAY || item->type == ITEM_MAP || item->type == ITEM_TAG)
		*too_deep = --depth < 0;
	else if (!item->indefinite)
		return item->type != ITEM_BREAK;
	if (*too_deep || count > rest->len)
		return false;
	if (item->indefinite)
		return skip_indefinite(rest, item, depth, too_deep);

	for (count *= item->type == ITEM_MAP ? 2 : 1; count; count--)
		if (!item_read(rest, &part) || !item_skip(rest, &part, depth, too_deep))
			return false;
	return true;
}

char *item_encode_head(char *to, enum item_type type, __u64 number)
{
	unsigned char *at = (unsigned char *)to;

	switch (type) {
	case ITEM_BYTES:
		return to + cbor_encode_bytestring_start(number, at, ITEM_HEAD_MAX);
	case ITEM_TEXT:
		return to + cbor_encode_string_start(number, at, ITEM_HEAD_MAX);
	case ITEM_ARRAY:
		return to + cbor_encode_array_start(number, at, ITEM_HEAD_MAX);
	case ITEM_MAP:
		return to + cbor_encode_map_start(number, at, ITEM_HEAD_MAX);
	case ITEM_BOOL:
		return to + cbor_encode_bool(number, at, ITEM_HEAD_MAX);
	case ITEM_NULL:
		return to + cbor_encode_null(at, ITEM_HEAD_MAX);
	default:
		return to + cbor_encode_uint(number, at, ITEM_HEAD_MAX);
	}
}
