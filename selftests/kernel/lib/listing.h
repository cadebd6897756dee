/* SPDX-License-Identifier: MIT */
/* The rows of the module's dumps, and the events of its monitors. */
#ifndef SELFTESTS_LISTING_H
#define SELFTESTS_LISTING_H

#include "control.h"

/* The latest dump's messages as they came, or the latest event as row 0. */
extern struct listed {
	struct nlmsghdr *replies[4096];
	int count;
} listed;

/* Adds a row to those. */
control_fn listing_keep;
/* Replaces them with a dump's.  Returns their count, or -1. */
int listing(int command);

struct nlattr *listed_attr(int row, int type);
/* Of any width, and 0 if it is absent. */
__u64 listed_number(int row, int type);
__u64 listed_nested(int row, int nest, int type);
/* It lasts until the next call. */
const char *listed_text(int row, int type);
/* The name in a struct sockaddr_npamp. */
const char *listed_service(int row, int type);
bool listed_mentions(int row, const char *text);

/* What listings call this process. */
pid_t initial_pid(void);

/* Returns NULL if the kernel refuses. */
struct nl_sock *monitor_attach(bool calls);
/* Takes the event that waits, and returns its command; or 0. */
int monitor_next(struct nl_sock *monitor);
/* The same, but it passes over events of other commands. */
bool monitor_has(struct nl_sock *monitor, int command);

#endif
