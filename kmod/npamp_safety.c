// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "npamp_safety.h"

struct operation {
	struct npamp_span name;
	u8 floor;	/* NPAMP_EFFECT_NONE: the label is only a claim */
};

/* Shorter names are first in each table, so that a search can stop early. */

/* CC-HTTP, section 8.1 */
static const struct operation http_methods[] = {
	{ NPAMP_SPAN("GET"),		NPAMP_EFFECT_READ_ONLY },
	{ NPAMP_SPAN("PUT"),		NPAMP_EFFECT_IDEMPOTENT_WRITE },
	{ NPAMP_SPAN("POST"),		NPAMP_EFFECT_NON_IDEMPOTENT_WRITE },
	{ NPAMP_SPAN("HEAD"),		NPAMP_EFFECT_READ_ONLY },
	{ NPAMP_SPAN("TRACE"),		NPAMP_EFFECT_READ_ONLY },
	{ NPAMP_SPAN("DELETE"),		NPAMP_EFFECT_IDEMPOTENT_WRITE },
	{ NPAMP_SPAN("OPTIONS"),	NPAMP_EFFECT_READ_ONLY },
};

/* The LMOS mapping, section 6.1 */
static const struct operation lmos_requests[] = {
	{ NPAMP_SPAN("queryAction"),		 NPAMP_EFFECT_READ_ONLY },
	{ NPAMP_SPAN("invokeAction"),		 NPAMP_EFFECT_NONE },
	{ NPAMP_SPAN("readProperty"),		 NPAMP_EFFECT_READ_ONLY },
	{ NPAMP_SPAN("cancelAction"),		 NPAMP_EFFECT_IDEMPOTENT_WRITE },
	{ NPAMP_SPAN("writeProperty"),		 NPAMP_EFFECT_IDEMPOTENT_WRITE },
	{ NPAMP_SPAN("subscribeEvent"),		 NPAMP_EFFECT_IDEMPOTENT_WRITE },
	{ NPAMP_SPAN("observeProperty"),	 NPAMP_EFFECT_IDEMPOTENT_WRITE },
	{ NPAMP_SPAN("unsubscribeEvent"),	 NPAMP_EFFECT_IDEMPOTENT_WRITE },
	{ NPAMP_SPAN("unobserveProperty"),	 NPAMP_EFFECT_IDEMPOTENT_WRITE },
	{ NPAMP_SPAN("subscribeAllEvents"),	 NPAMP_EFFECT_IDEMPOTENT_WRITE },
	{ NPAMP_SPAN("unsubscribeAllEvents"),	 NPAMP_EFFECT_IDEMPOTENT_WRITE },
	{ NPAMP_SPAN("writeMultipleProperties"), NPAMP_EFFECT_IDEMPOTENT_WRITE },
};

static const struct operation lmos_replies[] = {
	{ NPAMP_SPAN("event"),			 NPAMP_EFFECT_READ_ONLY },
	{ NPAMP_SPAN("actionStatus"),		 NPAMP_EFFECT_READ_ONLY },
	{ NPAMP_SPAN("propertyReading"),	 NPAMP_EFFECT_READ_ONLY },
	{ NPAMP_SPAN("propertyReadings"),	 NPAMP_EFFECT_READ_ONLY },
};

#define FIND(table, name)	find(table, (table) + ARRAY_SIZE(table), name)

static __always_inline const struct operation *find(const struct operation *op,
						    const struct operation *end,
						    struct npamp_span name)
{
	for (; op < end && op->name.len <= name.len; op++)
		if (npamp_span_equal(op->name, name))
			return op;
	return NULL;
}

bool npamp_safety_is_lmos_request(struct npamp_span type)
{
	return FIND(lmos_requests, type);
}

static u8 floor_of(struct npamp_carriage carriage, const struct npamp_work *work)
{
	const struct operation *op;

	if (work->nlip_message)
		return NPAMP_EFFECT_NON_IDEMPOTENT_WRITE;
	if (carriage.class == NPAMP_CLASS_HTTP) {
		op = FIND(http_methods, work->method);
		return op ? op->floor : NPAMP_EFFECT_NON_IDEMPOTENT_WRITE;
	}
	if (carriage.class == NPAMP_CLASS_LMOS) {
		op = FIND(lmos_requests, work->method) ?: FIND(lmos_replies, work->method);
		return op ? op->floor : NPAMP_EFFECT_NONE;
	}
	return NPAMP_EFFECT_NONE;
}

static int set_effect(struct npamp_msg *msg, u8 floor, u8 unlabelled)
{
	if (msg->label && msg->label < floor)
		return NPAMP_R_LABEL_TOO_LOW;
	msg->effect = msg->label > NPAMP_EFFECT_DESTRUCTIVE ? NPAMP_EFFECT_DESTRUCTIVE :
		      msg->label ?: unlabelled;
	return 0;
}

/* Only what is known to be read_only may go without a label. */
static int fail_safe(struct npamp_msg *msg, u8 floor)
{
	return set_effect(msg, floor, floor == NPAMP_EFFECT_READ_ONLY ?
				      NPAMP_EFFECT_READ_ONLY : NPAMP_EFFECT_DESTRUCTIVE);
}

/* Set the effect of a request or a notification. */
int npamp_safety_assess(struct npamp_carriage carriage, const struct npamp_work *work,
			struct npamp_msg *msg)
{
	u8 floor = floor_of(carriage, work);

	msg->claim = floor == NPAMP_EFFECT_NONE;
	return fail_safe(msg, floor);
}

/*
 * Set the effect of a resume or of a requester's event.  Unchecked, either
 * would let a harmless opener smuggle anything.
 */
int npamp_safety_assess_later(struct npamp_carriage carriage, u8 opener_effect, bool opener_claim,
			      struct npamp_msg *msg)
{
	struct npamp_work work = { .method = npamp_msg_method(msg) };

	msg->claim = opener_claim;
	if (msg->kind == NPAMP_RESUME)
		return fail_safe(msg, opener_effect);
	if (carriage.class == NPAMP_CLASS_NLIP)
		return set_effect(msg, opener_effect, opener_effect);
	return npamp_safety_assess(carriage, &work, msg);
}

int npamp_safety_check_ceiling(const struct npamp_msg *msg, u8 ceiling)
{
	if (msg->effect <= ceiling)
		return 0;
	return !msg->label && msg->effect == NPAMP_EFFECT_DESTRUCTIVE ?
	       NPAMP_R_UNLABELLED : NPAMP_R_CEILING;
}
