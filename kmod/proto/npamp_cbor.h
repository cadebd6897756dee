/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Deterministic CBOR (RFC 8949, section 4.2.1).  Each function that reads
 * takes one item off the front of @input, or returns false.
 */
#ifndef _NPAMP_CBOR_H
#define _NPAMP_CBOR_H

#include "proto/npamp_msg.h"

enum npamp_cbor_major {
	NPAMP_CBOR_UINT,
	NPAMP_CBOR_NEGATIVE,
	NPAMP_CBOR_BYTES,
	NPAMP_CBOR_TEXT,
	NPAMP_CBOR_ARRAY,
	NPAMP_CBOR_MAP,
	NPAMP_CBOR_TAG,
	NPAMP_CBOR_SIMPLE,
};

#define NPAMP_CBOR_FALSE	0xf4
#define NPAMP_CBOR_TRUE		0xf5

/* The low bits of a first octet are the item's number, or say that 1, 2, 4 or 8 octets have it. */
#define NPAMP_CBOR_ONE_OCTET	24
#define NPAMP_CBOR_EIGHT_OCTETS	27

u64 npamp_cbor_number(const u8 *data, u32 size);

/* The least number for which @size octets are the shortest form. */
static inline u64 npamp_cbor_least(enum npamp_cbor_major major, u32 size)
{
	if (major == NPAMP_CBOR_SIMPLE)	/* the wider ones are floats */
		return size == 1 ? 32 : 0;
	return size == 1 ? NPAMP_CBOR_ONE_OCTET : 1ULL << (size * 4);
}

static inline void npamp_cbor_advance(struct npamp_span *input, u32 len)
{
	input->data += len;
	input->len -= len;
}

/* An item's type, and its number, length or count in the shortest form. */
static __always_inline bool npamp_cbor_head(struct npamp_span *input, enum npamp_cbor_major major,
					    u64 *argument)
{
	u32 size;

	if (!input->len)
		return false;
	/* For another type, the high bits stay set. */
	*argument = *input->data ^ major << 5;
	npamp_cbor_advance(input, 1);
	if (likely(*argument < NPAMP_CBOR_ONE_OCTET))
		return true;

	if (*argument > NPAMP_CBOR_EIGHT_OCTETS)
		return false;
	size = 1 << (*argument - NPAMP_CBOR_ONE_OCTET);
	if (size > input->len)
		return false;
	*argument = npamp_cbor_number(input->data, size);
	npamp_cbor_advance(input, size);
	return *argument >= npamp_cbor_least(major, size);
}

/* A string whose contents are left unchecked. */
static __always_inline bool npamp_cbor_octets(struct npamp_span *input,
					      enum npamp_cbor_major major,
					      struct npamp_span *string)
{
	u64 len;

	if (!npamp_cbor_head(input, major, &len) || len > input->len)
		return false;
	*string = (struct npamp_span){ input->data, len };
	npamp_cbor_advance(input, len);
	return true;
}

/* An unsigned map key, which must be above the previous one in @key. */
static __always_inline bool npamp_cbor_key(struct npamp_span *input, u64 *key)
{
	u64 previous = *key;

	return npamp_cbor_head(input, NPAMP_CBOR_UINT, key) && *key > previous;
}

bool npamp_cbor_string(struct npamp_span *input, enum npamp_cbor_major major,
		       struct npamp_span *string);
bool npamp_cbor_bool(struct npamp_span *input);
bool npamp_cbor_skip(struct npamp_span *input, unsigned int depth);

u8 *npamp_cbor_put_head(u8 *out, enum npamp_cbor_major major, u64 argument);
u8 *npamp_cbor_put_string(u8 *out, enum npamp_cbor_major major, struct npamp_span string);

#endif /* _NPAMP_CBOR_H */
