/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A message's effect, and the SafetyLabel fail-safe (BRIDGE, section 7). */
#ifndef _NPAMP_SAFETY_H
#define _NPAMP_SAFETY_H

#include "proto/npamp_carriage.h"

int npamp_safety_assess(struct npamp_carriage carriage, const struct npamp_work *work,
			struct npamp_msg *msg);
int npamp_safety_assess_later(struct npamp_carriage carriage, const struct npamp_work *work,
			      u8 opener_effect, bool opener_claim, struct npamp_msg *msg);
int npamp_safety_check_ceiling(const struct npamp_msg *msg, u8 ceiling);

#endif /* _NPAMP_SAFETY_H */
