/* SPDX-License-Identifier: GPL-2.0 */
/* Addresses, and the making of connections. */
#ifndef _NPAMP_CONNECT_H
#define _NPAMP_CONNECT_H

#include "proto/npamp_msg.h"
#include "socket/npamp_socket.h"

int npamp_bind(struct socket *sock, struct sockaddr_unsized *uaddr, int len);
int npamp_listen(struct socket *sock, int backlog);
int npamp_stop_listening(struct npamp_sock *nsk, int how);
void npamp_add_to_backlog(struct npamp_sock *listener, struct npamp_sock *child);
int npamp_accept(struct socket *sock, struct socket *newsock, NPAMP_ACCEPT_PARAMS(arg));
int npamp_connect(struct socket *sock, struct sockaddr_unsized *uaddr, int len, int flags);
int npamp_socketpair(struct socket *a, struct socket *b);
int npamp_getname(struct socket *sock, struct sockaddr *uaddr, int peer);
const struct sockaddr_npamp *npamp_peer_address(const struct npamp_end *end);
struct npamp_sender npamp_end_sender(const struct npamp_end *end);

#endif /* _NPAMP_CONNECT_H */
