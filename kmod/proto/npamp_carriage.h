/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The class check: what each way of carrying a protocol allows in a message. */
#ifndef _NPAMP_CARRIAGE_H
#define _NPAMP_CARRIAGE_H

#include "proto/npamp_msg.h"

/*
 * How one exchange is carried.  An NLIP agreement has two ways: with a method
 * its class here is NPAMP_CLASS_HTTP, and NPAMP_CLASS_NLIP means a session.
 */
struct npamp_carriage {
	u8 class : 7;
	u8 answers_head : 1;	/* the request's method is HEAD */
};

/* The operation that a message asks for, as the safety checks see it. */
struct npamp_work {
	struct npamp_span method;	/* on HTTP carriage, without the target */
	bool nlip_message;		/* it is or may hold one */
};

static inline bool npamp_carriage_is_stream(struct npamp_carriage carriage)
{
	return carriage.class >= NPAMP_CLASS_STREAM;
}

u8 npamp_carriage_content(struct npamp_carriage carriage);
int npamp_carriage_open(enum npamp_class class, struct npamp_msg *msg,
			struct npamp_carriage *carriage, struct npamp_work *work);
int npamp_carriage_follow(struct npamp_carriage carriage, bool from_requester,
			  struct npamp_msg *msg);

#endif /* _NPAMP_CARRIAGE_H */
