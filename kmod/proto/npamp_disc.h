/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The payloads of the Discovery channel.  Section numbers are those of NPAMP-DISC. */
#ifndef _NPAMP_DISC_H
#define _NPAMP_DISC_H

#include "proto/npamp_msg.h"

enum npamp_disc_type {
	NPAMP_DISC_QUERY = 0x0100,
	NPAMP_DISC_RESULT,
	NPAMP_DISC_ERROR,
	NPAMP_DISC_ANNOUNCE,
	NPAMP_DISC_SUBSCRIBE,
	NPAMP_DISC_UPDATE,
	NPAMP_DISC_UNSUBSCRIBE,
};

/* Section 9 */
enum npamp_disc_error {
	NPAMP_DISC_MALFORMED = 1,
	NPAMP_DISC_KIND_MISMATCH,
	NPAMP_DISC_UNKNOWN_RECORD_KIND,
	NPAMP_DISC_FILTER_UNSUPPORTED,
	NPAMP_DISC_STALE_CURSOR,
	NPAMP_DISC_REFUSED,
	NPAMP_DISC_NOT_ADVERTISED,
};

enum npamp_disc_kind {
	NPAMP_DISC_PROTOCOL = 1,
	NPAMP_DISC_CARRIAGE,
	NPAMP_DISC_TOOL,
	NPAMP_DISC_AGENT,
};

#define NPAMP_DISC_MAX_CORR	64
#define NPAMP_DISC_MAX_ID	32
#define NPAMP_DISC_FILTER_IDS	16
/* The most that we write: for a record, and for a payload without its lists and cursor. */
#define NPAMP_DISC_MAX_RECORD	(NPAMP_DISC_MAX_ID + U8_MAX + 48)
#define NPAMP_DISC_MAX_ENVELOPE	(NPAMP_DISC_MAX_CORR + 32)

/* Section 6.1.  What is unused is zero, so that two filters can be compared as octets. */
struct npamp_disc_filter {
	u16 protocols[NPAMP_DISC_FILTER_IDS];
	u8 protocol_count;
	bool by_protocol;
	u8 kinds;		/* a bit for each that is wanted */
	u8 prefix_len;
	u8 prefix[U8_MAX + 1];
};

/* The encoded items of an array. */
struct npamp_disc_list {
	struct npamp_span items;
	u32 count;
};

/* A payload.  Each type uses its own members, and the spans point into the payload. */
struct npamp_disc {
	u16 type;
	u8 code;
	bool complete;
	struct npamp_span corr;
	struct npamp_span cursor;
	struct npamp_disc_list records;		/* in an update, those that are added */
	struct npamp_disc_list withdrawn;
};

/* Section 5.  Of a carriage class or an agent, only the first three members are kept. */
struct npamp_disc_record {
	struct npamp_span id;
	u64 revision;
	u8 kind;
	u16 protocol;

	/* A protocol's */
	u8 class;		/* enum npamp_class; it is not read back */
	bool has_catalog;

	/* A tool's */
	u8 target_kind;
	u8 effect;		/* enum npamp_effect */
	struct npamp_span name;
};

/* These return 0 or an enum npamp_disc_error. */
int npamp_disc_read(u16 type, struct npamp_span text, struct npamp_disc *disc,
		    struct npamp_disc_filter *filter);
int npamp_disc_take_record(struct npamp_span *items, struct npamp_disc_record *record);

bool npamp_disc_take_id(struct npamp_span *items, struct npamp_span *id);
bool npamp_disc_matches(const struct npamp_disc_filter *filter,
			const struct npamp_disc_record *record);

/* These return the end of what they wrote. */
u8 *npamp_disc_write(u8 *out, const struct npamp_disc *disc);
u8 *npamp_disc_write_record(u8 *out, const struct npamp_disc_record *record);

#endif /* _NPAMP_DISC_H */
