/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Asking the rules about a message that is only described, for "npampctl policy check". */
#ifndef _NPAMP_CHECK_H
#define _NPAMP_CHECK_H

#include "policy/npamp_index.h"

u32 npamp_check_find_rule(const struct npamp_policy *policy, struct list_head *agreements,
			  const struct npamp_rule *message, struct nlattr **attrs);

#endif /* _NPAMP_CHECK_H */
