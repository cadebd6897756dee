/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What each mapping says of its protocol, as data.  The module, libnpamp and
 * npampctl all read this one table, so it needs no header but the uAPI's.
 */
#ifndef _NPAMP_MAPPING_H
#define _NPAMP_MAPPING_H

#include <linux/npamp.h>

/* N-PAMP's carriage classes: the frames that an exchange may be made of. */
enum npamp_carriage_class {
	NPAMP_CARRIAGE_OPAQUE,
	NPAMP_CARRIAGE_HTTP,
	NPAMP_CARRIAGE_STREAM,
	NPAMP_CARRIAGE_JSONRPC,
};

/* What an operation asks of its receiver. */
enum npamp_pattern {
	NPAMP_PATTERN_SINGLE = 1,	/* one reply */
	NPAMP_PATTERN_ACTION,		/* statuses, until one is the last */
	NPAMP_PATTERN_SUBSCRIBE,	/* events, until it is unsubscribed */
	NPAMP_PATTERN_UNSUBSCRIBE,	/* a response, which may be empty */
	NPAMP_PATTERN_REPLY,		/* nothing: it is an answer or a notification */
	NPAMP_PATTERN_ERROR,		/* nothing: it is a failed answer */
};

/* Which targets a message acts on. */
enum npamp_reach {
	NPAMP_REACH_ANY,		/* several, or one that the kernel cannot know */
	NPAMP_REACH_ONE,		/* the one that it names */
	NPAMP_REACH_NONE,
	NPAMP_REACH_HOUSEKEEPING,	/* none, and a client needs it before it can call any */
};

/**
 * struct npamp_operation - a method that a mapping knows
 * @name: its canonical spelling
 * @len: the length of @name
 * @floor: the least effect that it has.  With NPAMP_EFFECT_NONE the effect is its
 *	target's, and without a catalog the label is only a claim.
 * @pattern: enum npamp_pattern
 * @reach: enum npamp_reach
 * @kind: enum npamp_target_kind of the targets that it is about, or 0
 */
struct npamp_operation {
	const char *name;
	__u8 len;
	__u8 floor;
	__u8 pattern;
	__u8 reach;
	__u8 kind;
};

/* The method repeats a member of the message, so a receiver must promise to compare them. */
#define NPAMP_MAPPING_CHECKED		0x1
/* A method in another letter case is an unknown one, though rules still match it. */
#define NPAMP_MAPPING_EXACT_CASE	0x2
/* The name of an agreement is enough to choose this mapping. */
#define NPAMP_MAPPING_BY_NAME		0x4

/**
 * struct npamp_mapping - how the messages of one enum npamp_class are carried
 * @name: the class, as tools spell it
 * @session_method: if not NULL, a request with no method opens a full-duplex session on
 *	stream carriage, and rules for this method match the session too
 * @operations: in order of length, so that a search can stop early; a NULL name ends them
 * @wire_id: the protocol_id that the registry assigns, or 0
 * @carriage: enum npamp_carriage_class
 * @contents: a bit for each enum npamp_content that a message may have
 * @flags: NPAMP_MAPPING_*
 * @unknown_floor: the floor of a method that is not in @operations
 * @body_floor: if not 0, the floor of a session and of any request with a body
 * @type_promise: NPAMP_PROTOCOL_CHECKS_TYPE, if that is promise enough to receive it
 */
struct npamp_mapping {
	const char *name;
	const char *session_method;
	const struct npamp_operation *operations;
	__u16 wire_id;
	__u8 carriage;
	__u8 contents;
	__u8 flags;
	__u8 unknown_floor;
	__u8 body_floor;
	__u8 type_promise;
};

/* The ranges of protocol ids (REG, section 4) */
#define NPAMP_FIRST_FREE_ID	0x10
#define NPAMP_FIRST_PRIVATE_ID	0x80
#define NPAMP_LAST_PRIVATE_ID	0xff

extern const char * const npamp_assigned_names[NPAMP_FIRST_FREE_ID];
extern const struct npamp_mapping npamp_mappings[__NPAMP_CLASS_COUNT];

/* @class is below __NPAMP_CLASS_COUNT.  The class 0 has a row of zeros. */
static inline const struct npamp_mapping *npamp_mapping_of(unsigned int class)
{
	return &npamp_mappings[class];
}

unsigned int npamp_mapping_class(const char *name);
const struct npamp_operation *npamp_operation_find(const struct npamp_mapping *mapping,
						   const void *name, unsigned int len);

#endif /* _NPAMP_MAPPING_H */
