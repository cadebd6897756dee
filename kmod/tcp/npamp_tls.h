/* SPDX-License-Identifier: GPL-2.0 */
/* All that the module assumes of a kTLS socket.  Nothing here sleeps for the network. */
#ifndef _NPAMP_TLS_H
#define _NPAMP_TLS_H

#include <linux/net.h>

bool npamp_tls_is_on(struct socket *sock);
int npamp_tls_send(struct socket *sock, void *data, size_t len);
int npamp_tls_send_close(struct socket *sock);
bool npamp_tls_holds_output(struct socket *sock);
void npamp_tls_nudge(struct socket *sock);
bool npamp_tls_is_flushed(struct socket *sock);
size_t npamp_tls_arrived(struct socket *sock);
bool npamp_tls_has_more(struct socket *sock);
int npamp_tls_receive(struct socket *sock, void *data, size_t len);

#endif /* _NPAMP_TLS_H */
