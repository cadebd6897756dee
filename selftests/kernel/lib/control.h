/* SPDX-License-Identifier: MIT */
/* The module's generic netlink family, in the caller's network namespace. */
#ifndef SELFTESTS_CONTROL_H
#define SELFTESTS_CONTROL_H

#include <stdbool.h>
#include <stdint.h>

#include <linux/npamp_netlink.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

#define CONTROL_ATTRS	64

/* Called for each reply, with its attributes by type and as they came. */
typedef void control_fn(struct nlattr **attrs, struct nlmsghdr *reply,
			void *arg);

/* Whether the latest refusal had a text in its extended ack. */
extern bool control_explained;

/* These return 0 or an errno.  control_send() frees @request. */
struct nl_msg *control_request(int command, int flags);
int control_send(struct nl_msg *request, control_fn *each, void *arg);
int control_dump(int command, control_fn *each, void *arg);

/* A NULL @name, a negative @id or a @carriage of 0 is left out. */
int agreement_add(const char *name, int id, int carriage);
int agreement_del(const char *name);

/* An NPAMP_A_STATS_* value, or the count of a reason.  -1 on failure. */
__s64 counter(int attr);
__s64 refusal_count(int reason);

/* Waits until no socket, association, exchange or buffer exists. */
bool no_objects(void);

#endif
