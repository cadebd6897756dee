/* SPDX-License-Identifier: GPL-2.0 */
/* The generic netlink family.  Documentation/netlink/npamp.yaml is its contract. */
#ifndef _NPAMP_KMOD_NETLINK_H
#define _NPAMP_KMOD_NETLINK_H

#include <net/genetlink.h>

#define NPAMP_NL_BAD_NAME	"a name has only letters, digits and ._-:/"

/* Give an extended ack about @attr, and evaluate to the negative errno. */
#define NPAMP_NL_FAIL(extack, attr, text, err) ({	\
	NL_SET_ERR_MSG_ATTR(extack, attr, text);	\
	-(err);						\
})

/* Adds the attributes of @object to a message, or returns false for lack of room. */
typedef bool npamp_nl_put_t(struct sk_buff *skb, const void *object);

/* Where a dump has got to, in up to four numbers that start at 0. */
static inline u64 *npamp_nl_cursor(struct netlink_callback *cb)
{
	static_assert(sizeof(cb->ctx) >= 4 * sizeof(u64));
	return (u64 *)cb->ctx;
}

bool npamp_nl_dump_one(struct sk_buff *skb, struct netlink_callback *cb, npamp_nl_put_t *put,
		       const void *object);
int npamp_nl_reply(struct genl_info *info, npamp_nl_put_t *put, const void *object);

extern struct genl_family npamp_nl_family;

#endif /* _NPAMP_KMOD_NETLINK_H */
