// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "npamp_safety.h"

static u8 floor_of(struct npamp_carriage carriage, const struct npamp_work *work)
{
	const struct npamp_mapping *mapping = npamp_mapping_of(carriage.mapping);

	if (mapping->body_floor && (carriage.session || work->has_body))
		return mapping->body_floor;
	return work->op ? work->op->floor : mapping->unknown_floor;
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
int npamp_safety_assess_later(struct npamp_carriage carriage, const struct npamp_work *work,
			      u8 opener_effect, bool opener_claim, struct npamp_msg *msg)
{
	msg->claim = opener_claim;
	if (msg->kind == NPAMP_RESUME)
		return fail_safe(msg, opener_effect);
	if (carriage.session)
		return set_effect(msg, opener_effect, opener_effect);
	return npamp_safety_assess(carriage, work, msg);
}

int npamp_safety_check_ceiling(const struct npamp_msg *msg, u8 ceiling)
{
	if (msg->effect <= ceiling)
		return 0;
	return !msg->label && msg->effect == NPAMP_EFFECT_DESTRUCTIVE ?
	       NPAMP_R_UNLABELLED : NPAMP_R_CEILING;
}
