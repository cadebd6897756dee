/* SPDX-License-Identifier: GPL-2.0 */
/* Who a socket belongs to, as rules and listings see it. */
#ifndef _NPAMP_CALLER_H
#define _NPAMP_CALLER_H

#include <linux/uidgid.h>

/* The longest cgroup path in a rule.  A caller's is kept to one octet more. */
#define NPAMP_CGROUP_MAX	1023

struct npamp_caller {
	struct pid *pid;
	kuid_t uid;
	char *cgroup;	/* NULL until it binds or connects */
};

void npamp_caller_init(struct npamp_caller *caller);
int npamp_caller_capture(struct npamp_caller *caller);
void npamp_caller_release(struct npamp_caller *caller);

#endif /* _NPAMP_CALLER_H */
