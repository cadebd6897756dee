/* SPDX-License-Identifier: GPL-2.0 */
/* recvmsg(): from the queue to userspace. */
#ifndef _NPAMP_RECV_H
#define _NPAMP_RECV_H

#include <linux/net.h>

struct npamp_end;

int npamp_recvmsg(struct socket *sock, struct msghdr *hdr, size_t len, int flags);
int npamp_recv_pending(struct npamp_end *end);

#endif /* _NPAMP_RECV_H */
