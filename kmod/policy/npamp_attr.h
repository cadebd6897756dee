/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reading the attributes of a netlink request. */
#ifndef _NPAMP_ATTR_H
#define _NPAMP_ATTR_H

#include "policy/npamp_portable.h"

/* Give an extended ack about @attr, and evaluate to the negative errno. */
#define NPAMP_NL_FAIL(extack, attr, text, err) ({	\
	NL_SET_ERR_MSG_ATTR(extack, attr, text);	\
	-(err);						\
})

size_t npamp_nl_count(const struct nlattr *first, int len, int type);
int npamp_nl_get_name(char *name, size_t size, const struct nlattr *attr,
		      struct netlink_ext_ack *extack);

#endif /* _NPAMP_ATTR_H */
