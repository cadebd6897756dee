/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What npamp_portable.h takes from the kernel, made of libc and libnl for a single thread. */
#ifndef _NPAMP_USERSPACE_H
#define _NPAMP_USERSPACE_H

#include <errno.h>
#include <netinet/in.h>
#include <netlink/attr.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/npamp_shim.h"

#define U32_MAX			UINT32_MAX
#define GOLDEN_RATIO_64		0x9e3779b97f4a7c15ULL
#define unlikely(condition)	(condition)
#define cond_resched()

#define min(a, b)		({ typeof(a) _a = (a), _b = (b); _a < _b ? _a : _b; })
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define max_t(type, a, b)	({ type _a = (a), _b = (b); _a > _b ? _a : _b; })
#define swap(a, b)		({ typeof(a) _a = (a); (a) = (b); (b) = _a; })

static inline u64 ror64(u64 word, unsigned int bits)
{
	return word >> bits | word << (64 - bits);
}

static inline u32 roundup_pow_of_two(u32 number)
{
	return number < 2 ? 1 : 2U << (31 - __builtin_clz(number - 1));
}

/* Memory and strings.  No count here is large enough to overflow a size. */

#define struct_size(p, array, count)	(sizeof(*(p)) + (count) * sizeof(*(p)->array))
#define kzalloc(size, flags)		calloc(1, size)
#define kvzalloc(size, flags)		calloc(1, size)
#define kfree				free
#define kvfree				free
#define strscpy(to, from, size)		snprintf(to, size, "%s", (const char *)(from))
#define strscpy_pad(to, from, size)	strscpy(memset(to, 0, size), from, size)

#define ERR_PTR(err)	((void *)(long)(err))
#define PTR_ERR(p)	((long)(p))
#define IS_ERR(p)	((unsigned long)(p) > -4096UL)

static inline void *memset32(u32 *words, u32 value, size_t count)
{
	while (count--)
		words[count] = value;
	return words;
}

#define refcount_t			unsigned int
#define refcount_set(count, value)	(*(count) = (value))
#define refcount_inc(count)		(++*(count))
#define refcount_dec_and_test(count)	(!--*(count))

/* Lists.  The portable files only add to them, and walk them forwards. */

struct list_head {
	struct list_head *next;
};

#define INIT_LIST_HEAD(head)		((head)->next = (head))
#define list_entry(link, type, member)	((type *)((char *)(link) - offsetof(type, member)))
#define list_after(link, at, member)	list_entry((link)->next, typeof(*(at)), member)

#define list_for_each_entry(at, head, member)				\
	for (at = list_after(head, at, member); &at->member != (head);	\
	     at = list_after(&at->member, at, member))

#define list_for_each_entry_safe(at, later, head, member)		\
	for (at = list_after(head, at, member);				\
	     &at->member != (head) && (later = list_after(&at->member, at, member)); at = later)

static inline void list_add(struct list_head *link, struct list_head *after)
{
	link->next = after->next;
	after->next = link;
}

/* Users.  A rule's uids are those of the initial user namespace, so none is mapped. */

#define kuid_t			u32
#define INVALID_UID		U32_MAX
#define make_kuid(ns, uid)	(uid)
#define uid_valid(uid)		((uid) != INVALID_UID)
#define uid_eq(a, b)		((a) == (b))

/* Addresses */

#define ipv6_addr_any		IN6_IS_ADDR_UNSPECIFIED
#define ipv6_addr_v4mapped	IN6_IS_ADDR_V4MAPPED
#define ipv6_addr_equal		IN6_ARE_ADDR_EQUAL

static inline void ipv6_addr_set_v4mapped(__be32 ipv4, struct in6_addr *ip)
{
	*ip = (struct in6_addr){ .s6_addr32 = { 0, 0, htobe32(0xffff), ipv4 } };
}

/* Netlink */

struct netlink_ext_ack {
	const char *text;
	const struct nlattr *bad_attr;
};

#define NL_SET_ERR_MSG_ATTR(extack, attr, words) \
	(*(extack) = (struct netlink_ext_ack){ words, attr })
#define nla_parse_nested(attrs, max, nest, policy, extack) \
	nla_parse(attrs, max, nla_data(nest), nla_len(nest), policy)

#endif /* _NPAMP_USERSPACE_H */
