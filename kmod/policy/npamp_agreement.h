/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Agreements: the protocols that a namespace carries.  Its lock covers them. */
#ifndef _NPAMP_AGREEMENT_H
#define _NPAMP_AGREEMENT_H

#include "policy/npamp_attr.h"

struct npamp_agreement {
	struct list_head list;
	char name[NPAMP_NAME_SIZE];
	u16 id;
	u8 class;
	unsigned int peer_count;	/* 0 if it is not limited to any */
	char peers[][NPAMP_NAME_SIZE];
};

struct npamp_agreement *npamp_agreement_find(struct list_head *agreements, const char *name);
int npamp_agreement_add(struct list_head *agreements, const struct nlattr *first, int len,
			struct netlink_ext_ack *extack);
void npamp_agreement_free_all(struct list_head *agreements);

#endif /* _NPAMP_AGREEMENT_H */
