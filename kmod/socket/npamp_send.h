/* SPDX-License-Identifier: GPL-2.0 */
/* sendmsg(): from userspace into a buffer, and through the bridge. */
#ifndef _NPAMP_SEND_H
#define _NPAMP_SEND_H

#include <linux/net.h>

int npamp_sendmsg(struct socket *sock, struct msghdr *hdr, size_t len);

#endif /* _NPAMP_SEND_H */
