/* SPDX-License-Identifier: GPL-2.0 */
/* The socket options that have a file of their own. */
#ifndef _NPAMP_SOCKOPT_H
#define _NPAMP_SOCKOPT_H

#include "socket/npamp_socket.h"

int npamp_sockopt_give(char __user *value, int __user *len, int room, const void *data, int size);

/* npamp_discover.c */
int npamp_set_catalog(struct npamp_sock *nsk, sockptr_t value, unsigned int len);
int npamp_get_catalog(struct npamp_sock *nsk, char __user *value, int __user *len, int room);

/* npamp_report.c */
int npamp_get_caller(struct npamp_sock *nsk, char __user *value, int __user *len, int room);
int npamp_set_report(struct npamp_sock *nsk, sockptr_t value, unsigned int len);

#endif /* _NPAMP_SOCKOPT_H */
