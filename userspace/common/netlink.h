/* SPDX-License-Identifier: MIT */
/* Requests to the module's generic netlink family, with extended acks. */
#ifndef COMMON_NETLINK_H
#define COMMON_NETLINK_H

#include <linux/npamp_netlink.h>
#include <netlink/genl/genl.h>

struct netlink {
	struct nl_sock *sock;
	int family;
	char error[256];	/* the latest failure, in words */
	__u32 error_offset;	/* where in the request the kernel saw it, or 0 */
};

/* Takes one reply.  A negative errno becomes the result of netlink_talk(). */
typedef int netlink_reply_fn(struct nlmsghdr *reply, void *arg);

/* These two return 0, or a negative errno with nl->error set. */
int netlink_open(struct netlink *nl);
/*
 * Sends and frees @request, and gives each reply to @fn, which may be NULL.
 * -EINTR means that a dump mixed two states.
 */
int netlink_talk(struct netlink *nl, struct nl_msg *request,
		 netlink_reply_fn *fn, void *arg);
void netlink_close(struct netlink *nl);

/* A request with room for 128 KiB of attributes; @flags is 0 or NLM_F_DUMP. */
struct nl_msg *netlink_request(const struct netlink *nl, int cmd, int flags);

/* Makes room for @size more octets.  No nest may be open. */
void netlink_make_room(struct nl_msg *request, size_t size);

/* Fills the array @attrs by attribute type; absent ones are NULL. */
#define netlink_parse(reply, attrs)					\
	genlmsg_parse(reply, 0, attrs, sizeof(attrs) / sizeof(void *) - 1, NULL)

/* The head of a loop over a reply's attributes, for those that repeat. */
#define netlink_for_each(attr, reply, rest)				\
	nlmsg_for_each_attr(attr, reply, GENL_HDRLEN, rest)

/* An unsigned attribute of any width; 0 if it is absent. */
__u64 netlink_number(const struct nlattr *attr);
/* A string attribute; NULL if it is absent. */
const char *netlink_text(const struct nlattr *attr);

#endif
