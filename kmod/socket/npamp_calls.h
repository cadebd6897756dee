/* SPDX-License-Identifier: GPL-2.0 */
/* The system calls, for the table of operations in npamp_main.c. */
#ifndef _NPAMP_CALLS_H
#define _NPAMP_CALLS_H

#include "proto/npamp_compat.h"
#include "socket/npamp_socket.h"

int npamp_release(struct socket *sock);
int npamp_bind(struct socket *sock, struct sockaddr_unsized *uaddr, int len);
int npamp_listen(struct socket *sock, int backlog);
int npamp_accept(struct socket *sock, struct socket *newsock, NPAMP_ACCEPT_PARAMS(arg));
int npamp_connect(struct socket *sock, struct sockaddr_unsized *uaddr, int len, int flags);
int npamp_socketpair(struct socket *a, struct socket *b);
int npamp_getname(struct socket *sock, struct sockaddr *uaddr, int peer);
int npamp_shutdown(struct socket *sock, int how);
__poll_t npamp_poll(struct file *file, struct socket *sock, poll_table *wait);
int npamp_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg);
int npamp_setsockopt(struct socket *sock, int level, int name, sockptr_t value, unsigned int len);
int npamp_getsockopt(struct socket *sock, int level, int name, char __user *value,
		     int __user *len);
int npamp_sendmsg(struct socket *sock, struct msghdr *hdr, size_t len);
int npamp_recvmsg(struct socket *sock, struct msghdr *hdr, size_t len, int flags);

#endif /* _NPAMP_CALLS_H */
