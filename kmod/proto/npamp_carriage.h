/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The class check: what each way of carrying a protocol allows in a message. */
#ifndef _NPAMP_CARRIAGE_H
#define _NPAMP_CARRIAGE_H

#include "proto/npamp_mapping.h"
#include "proto/npamp_msg.h"

/* How one exchange is carried.  It is one octet, since every exchange keeps a copy. */
struct npamp_carriage {
	u8 mapping : 4;		/* enum npamp_class */
	u8 class : 2;		/* enum npamp_carriage_class */
	u8 session : 1;		/* full-duplex from the start, whatever the mapping's class */
	u8 answers_head : 1;	/* the request's method is HEAD */
};

static_assert(__NPAMP_CLASS_COUNT - 1 <= 0xf, "struct npamp_carriage has room for each");

/* The operation that a message asks for, as the safety checks see it. */
struct npamp_work {
	struct npamp_span method;	/* on HTTP carriage, without the target */
	const struct npamp_operation *op;	/* NULL if the mapping does not know it */
	bool has_body;			/* an HTTP request's */
};

static inline bool npamp_carriage_is_stream(struct npamp_carriage carriage)
{
	return carriage.class == NPAMP_CARRIAGE_STREAM;
}

static inline bool npamp_carriage_is_checked(struct npamp_carriage carriage)
{
	return npamp_mapping_of(carriage.mapping)->flags & NPAMP_MAPPING_CHECKED;
}

static inline bool npamp_carriage_equal(struct npamp_carriage a, struct npamp_carriage b)
{
	return !memcmp(&a, &b, sizeof(a));
}

u32 npamp_carriage_sure_fit(void);
u8 npamp_carriage_content(struct npamp_carriage carriage);
int npamp_carriage_find_work(struct npamp_carriage carriage, struct npamp_work *work,
			     struct npamp_msg *msg);
int npamp_carriage_open(enum npamp_class class, struct npamp_msg *msg,
			struct npamp_carriage *carriage, struct npamp_work *work);
int npamp_carriage_follow(struct npamp_carriage carriage, bool from_requester,
			  struct npamp_msg *msg);
bool npamp_carriage_takes_payload(struct npamp_carriage carriage, const struct npamp_work *work,
				  struct npamp_msg *msg);

#endif /* _NPAMP_CARRIAGE_H */
