/* SPDX-License-Identifier: MIT */
/* Reading the members of an LMOS message, in either encoding. */
#ifndef NPAMP_SCAN_H
#define NPAMP_SCAN_H

#include "span.h"
#include "words.h"

enum member_type { MEMBER_OTHER, MEMBER_NULL, MEMBER_TEXT };

/* Keys and text are decoded; they point into the message or lmos->storage. */
struct member {
	struct npamp_span key, text;
	enum member_type type;
};

struct scan {
	struct npamp_lmos *lmos;
	struct npamp_failure *why;
	size_t count;
	struct member members[NPAMP_LMOS_MAX_MEMBERS];
};

/* Each checks the whole message, and lists its members. */
int scan_json(struct scan *scan, struct npamp_span text);
int scan_cbor(struct scan *scan, struct npamp_span octets);

/* Room that lasts until npamp_lmos_release(), or NULL. */
char *scan_store(struct scan *scan, size_t len);
int scan_too_deep(struct npamp_failure *why);
int scan_too_wide(struct npamp_failure *why);

#endif
