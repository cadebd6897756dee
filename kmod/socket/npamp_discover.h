/* SPDX-License-Identifier: GPL-2.0 */
/* What a caller may use of a service, whichever host each is on. */
#ifndef _NPAMP_DISCOVER_H
#define _NPAMP_DISCOVER_H

#include "npamp_assoc.h"

/* These need the association's lock.  They return 1 for yes, 0 for no, or an errno. */
int npamp_may_use(struct npamp_end *from, const struct npamp_carried *carried,
		  const struct npamp_target *target);
int npamp_may_use_protocol(struct npamp_end *from, const struct npamp_carried *carried);

#endif /* _NPAMP_DISCOVER_H */
