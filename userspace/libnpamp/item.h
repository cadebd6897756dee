/* SPDX-License-Identifier: MIT */
/* libcbor's streaming codec, one item at a time, so that nothing is copied. */
#ifndef NPAMP_ITEM_H
#define NPAMP_ITEM_H

#include "../common/compiler.h"
#include "span.h"

#define ITEM_HEAD_MAX	9

/* Up to ITEM_TAG, these are CBOR's major types. */
enum item_type {
	ITEM_UINT,
	ITEM_OTHER,	/* a negative or floating number, or another simple value */
	ITEM_BYTES,
	ITEM_TEXT,
	ITEM_ARRAY,
	ITEM_MAP,
	ITEM_TAG,
	ITEM_BOOL,
	ITEM_NULL,
	ITEM_BREAK,
};

struct item {
	enum item_type type;
	bool indefinite;
	__u64 number;		/* a value, or a count of elements or pairs */
	struct npamp_span span;	/* of bytes or text */
};

/* A head of one octet has the major type in its high bits, and a number under this. */
#define ITEM_SHORT	24
/* The bits of that number, and what they hold for the simple value "true". */
#define ITEM_NUMBER	0x1f
#define ITEM_TRUE	21

__noinline bool item_decode(struct npamp_span *rest, struct item *item);
__noinline char *item_encode_head(char *to, enum item_type type, __u64 number);

/*
 * Each takes from the front of @rest, and returns false if that is malformed.  Nearly all
 * heads are one octet, and a call of libcbor for each took a third of a round trip.
 */
static inline bool item_read(struct npamp_span *rest, struct item *item)
{
	__u8 head = rest->len ? *rest->ptr : UINT8_MAX;
	__u8 type = head >> 5, number = head & ITEM_NUMBER;
	size_t len = type == ITEM_BYTES || type == ITEM_TEXT ? number : 0;

	if (number >= ITEM_SHORT || type >= ITEM_TAG || type == ITEM_OTHER || len >= rest->len)
		return item_decode(rest, item);
	*item = (struct item){ type, false, number - len, { rest->ptr + 1, len } };
	*rest = span_of(rest->ptr + 1 + len, rest->len - 1 - len);
	return true;
}

/* Passes over what @item holds, if that nests at most @depth deep. */
__noinline bool item_skip(struct npamp_span *rest, const struct item *item, int depth,
			  bool *too_deep);

/* Each writes at @to, which has room, and returns the end. */
static inline char *item_put_head(char *to, enum item_type type, __u64 number)
{
	if (number > UINT16_MAX || type >= ITEM_TAG)
		return item_encode_head(to, type, number);
	*to++ = type << 5 | (number < ITEM_SHORT ? number : ITEM_SHORT + (number > UINT8_MAX));
	if (number > UINT8_MAX)
		*to++ = number >> 8;
	if (number >= ITEM_SHORT)
		*to++ = number;
	return to;
}

static inline char *item_put_string(char *to, enum item_type type, struct npamp_span span)
{
	return span_put(item_put_head(to, type, span.len), span);
}

#endif
