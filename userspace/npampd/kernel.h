/* SPDX-License-Identifier: MIT */
/* The daemon's side of the netlink commands.  Failures are negative errnos. */
#ifndef NPAMPD_KERNEL_H
#define NPAMPD_KERNEL_H

#include <stdbool.h>

#include "common/netlink.h"

struct kernel {
	struct netlink nl;	/* nl.error has the latest failure in words */
	bool ready;		/* kernel_accept() may have a connection */
};

struct offer {
	__u64 id;
	int fd;
	bool server;
};

int kernel_attach(struct kernel *kernel);
/* Call it when the socket is readable. */
void kernel_read_events(struct kernel *kernel);

int kernel_accept(struct kernel *kernel, struct offer *offer);
int kernel_verify(struct kernel *kernel, __u64 id, const __u8 *key);
int kernel_fail(struct kernel *kernel, __u64 id, int reason);
int kernel_complete(struct kernel *kernel, __u64 id, const __u8 *master,
		    const void *input, size_t input_len);

#endif
