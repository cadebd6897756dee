/* SPDX-License-Identifier: MIT */
/* libcbor's streaming codec, one item at a time, so that nothing is copied. */
#ifndef NPAMP_ITEM_H
#define NPAMP_ITEM_H

#include "span.h"

#define ITEM_HEAD_MAX	9

enum item_type {
	ITEM_OTHER,	/* a negative or floating number, or another simple value */
	ITEM_UINT,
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

/* Each takes from the front of @rest, and returns false if that is malformed. */
bool item_read(struct npamp_span *rest, struct item *item);
/* Passes over what @item holds, if that nests at most @depth deep. */
bool item_skip(struct npamp_span *rest, const struct item *item, int depth, bool *too_deep);

/* Each writes at @to, which has room, and returns the end. */
char *item_put_head(char *to, enum item_type type, __u64 number);
char *item_put_string(char *to, enum item_type type, struct npamp_span span);

#endif
