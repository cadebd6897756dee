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

bool npamp_cbor_head(struct npamp_span *input, enum npamp_cbor_major major, u64 *argument);
bool npamp_cbor_octets(struct npamp_span *input, enum npamp_cbor_major major,
		       struct npamp_span *string);
bool npamp_cbor_string(struct npamp_span *input, enum npamp_cbor_major major,
		       struct npamp_span *string);
bool npamp_cbor_key(struct npamp_span *input, u64 *key);
bool npamp_cbor_bool(struct npamp_span *input);
bool npamp_cbor_skip(struct npamp_span *input, unsigned int depth);

u8 *npamp_cbor_put_head(u8 *out, enum npamp_cbor_major major, u64 argument);
u8 *npamp_cbor_put_string(u8 *out, enum npamp_cbor_major major, struct npamp_span string);

#endif /* _NPAMP_CBOR_H */
