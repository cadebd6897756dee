/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Who a socket belongs to, as rules and listings see it. */
#ifndef _NPAMP_CALLER_H
#define _NPAMP_CALLER_H

#include "policy/npamp_portable.h"

/* The longest cgroup path in a rule.  A caller's is kept to one octet more. */
#define NPAMP_CGROUP_MAX	(NPAMP_CGROUP_SIZE - 1)

struct npamp_caller {
	struct pid *pid;
	kuid_t uid;
	char *cgroup;	/* NULL until it binds or connects */
};

/* Who sends, and to whom.  It is a process or a peer; the pointers are borrowed. */
struct npamp_sender {
	const struct npamp_caller *caller;
	const char *peer;
	const struct sockaddr_npamp *service;
	u32 netns;	/* the inode number of its namespace, if that has a host */
};

void npamp_caller_init(struct npamp_caller *caller);
int npamp_caller_capture(struct npamp_caller *caller);
void npamp_caller_release(struct npamp_caller *caller);

#endif /* _NPAMP_CALLER_H */
