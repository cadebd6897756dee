/* SPDX-License-Identifier: MIT */
/* Reading the members of an LMOS message, in either encoding. */
#ifndef NPAMP_LMOS_SCAN_H
#define NPAMP_LMOS_SCAN_H

#include "span.h"
#include "words.h"

/*
 * The members that the carriage reads.  Those up to CORRELATION_ID must be strings, and
 * those from ACTION on hold the message's name.
 */
enum field {
	TYPE, THING, MESSAGE_ID, CORRELATION_ID, OPERATION, STATUS, ERROR, ACTION_ID,
	ACTION, PROPERTY, EVENT, NAME,
	FIELDS, NO_FIELD = FIELDS
};

enum value_type { VALUE_OTHER, VALUE_NULL, VALUE_TEXT };

/*
 * Texts are decoded, and point into the message or lmos->storage.  Keys need last
 * only while members are reported.  @keyed says which fields have had a key, NO_FIELD
 * included.  In @texts, a value that is not a text is empty, and a missing one is NULL.
 */
struct scan {
	struct npamp_lmos *lmos;
	struct npamp_failure *why;
	size_t count;
	bool keyed[FIELDS + 1];
	struct npamp_span texts[FIELDS];
	struct npamp_span keys[NPAMP_LMOS_MAX_MEMBERS];
};

/* Each checks the whole message, and reports its members to the next two. */
int scan_json(struct scan *scan, struct npamp_span text);
__noinline int scan_cbor(struct scan *scan, struct npamp_span octets);

/* lmos_message.c */

/* Returns the key's enum field, or an error.  The value of NO_FIELD may be left out. */
int scan_key(struct scan *scan, struct npamp_span key);
int scan_value(struct scan *scan, enum field field, struct npamp_span key, enum value_type type,
	       struct npamp_span text);
/* Room that lasts until npamp_lmos_release(). */
__cold char *scan_store(struct scan *scan, size_t len);

#endif
