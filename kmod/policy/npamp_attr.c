// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "policy/npamp_attr.h"
#include "proto/npamp_text.h"

size_t npamp_nl_count(const struct nlattr *first, int len, int type)
{
	const struct nlattr *attr;
	size_t count = 0;
	int left;

	nla_for_each_attr(attr, first, len, left)
		count += nla_type(attr) == type;
	return count;
}

/* @attr has passed NPAMP_NL_NAME(@size), or is NULL.  The name is padded with zeros. */
int npamp_nl_get_name(char *name, size_t size, const struct nlattr *attr,
		      struct netlink_ext_ack *extack)
{
	if (!attr)
		return NPAMP_NL_FAIL(extack, NULL, "a name is missing", EINVAL);
	strscpy_pad(name, nla_data(attr), size);
	if (!npamp_text_is_name(name, size))
		return NPAMP_NL_FAIL(extack, attr, "a name has only letters, digits and ._-:/",
				     EINVAL);
	return 0;
}
