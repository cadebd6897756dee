/* SPDX-License-Identifier: GPL-2.0 */
/* The life of a connection between hosts: hand-over, its worker, the core's calls, teardown. */
#ifndef _NPAMP_TRANSPORT_H
#define _NPAMP_TRANSPORT_H

#include "tcp/npamp_tcp.h"

/* What a handshake has found out about its connection. */
struct npamp_tcp_setup {
	struct socket *sock;
	struct npamp_peer_info peer;
	struct sockaddr_npamp remote;
	const struct npamp_generation *generation;
	bool server;
	bool flow_control;
};

/* What the daemon hands over at its end. */
struct npamp_tcp_keys {
	bool server;
	const u8 *master;
	struct npamp_tls_setup tls;
	struct npamp_span input;	/* TLS plaintext that it read beyond the handshake */
};

struct npamp_tcp *npamp_tcp_alloc(struct npamp_net *nn, struct mem_cgroup *memcg,
				  const struct npamp_tcp_keys *keys);
void npamp_tcp_free_unused(struct npamp_tcp *tcp);
void npamp_tcp_attach(struct npamp_tcp *tcp, struct npamp_sock *nsk,
		      const struct npamp_tcp_setup *setup);
void npamp_tcp_start(struct npamp_tcp *tcp);

#endif /* _NPAMP_TRANSPORT_H */
