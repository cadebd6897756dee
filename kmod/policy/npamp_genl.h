/* SPDX-License-Identifier: GPL-2.0 */
/* Building and sending the messages of the generic netlink family. */
#ifndef _NPAMP_GENL_H
#define _NPAMP_GENL_H

#include "policy/npamp_attr.h"

#define NPAMP_NL_NAME(size)	{ .type = NLA_NUL_STRING, .len = (size) - 1 }
#define NPAMP_NL_GENERATION \
	NLA_POLICY_RANGE(NLA_U8, NPAMP_OLDEST_GENERATION, NPAMP_NEWEST_GENERATION)

/* Adds the attributes of @object to a message, or returns false for lack of room. */
typedef bool npamp_nl_put_t(struct sk_buff *skb, const void *object);

/* Where a dump has got to, in up to four numbers that start at 0. */
static inline u64 *npamp_nl_cursor(struct netlink_callback *cb)
{
	static_assert(sizeof(cb->ctx) >= 4 * sizeof(u64));
	return (u64 *)cb->ctx;
}

/* The module sets this before it registers the family. */
extern const struct genl_family *npamp_nl_family;

bool npamp_nl_put_flag(struct sk_buff *skb, int attr, bool value);
bool npamp_nl_put_u8(struct sk_buff *skb, int attr, u8 value);
bool npamp_nl_put_u32(struct sk_buff *skb, int attr, u32 value);
bool npamp_nl_put_octets(struct sk_buff *skb, int attr, const void *data, int len);
bool npamp_nl_put_name(struct sk_buff *skb, int attr, const char *name);
bool npamp_nl_put_uid(struct sk_buff *skb, int attr, kuid_t uid);
bool npamp_nl_put_address(struct sk_buff *skb, int attr, const struct sockaddr_npamp *addr);
void npamp_nl_erase(struct nlattr *secret);
int npamp_nl_send(struct net *net, u32 portid, u32 seq, u8 cmd, npamp_nl_put_t *put,
		  const void *object);
bool npamp_nl_dump_one(struct sk_buff *skb, struct netlink_callback *cb, npamp_nl_put_t *put,
		       const void *object);
int npamp_nl_reply(struct genl_info *info, npamp_nl_put_t *put, const void *object);

#endif /* _NPAMP_GENL_H */
