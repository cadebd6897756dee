// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_history.h"
#include "policy/npamp_reservation.h"
#include "socket/npamp_service.h"

static int service_cmp(const void *name, const struct rb_node *node)
{
	return strcmp(name, rb_entry(node, struct npamp_sock, by_service)->addr.snp_service);
}

static bool service_less(struct rb_node *a, const struct rb_node *b)
{
	return service_cmp(rb_entry(a, struct npamp_sock, by_service)->addr.snp_service, b) < 0;
}

struct npamp_sock *npamp_service_find(struct npamp_net *nn, const char *name)
{
	return rb_entry_safe(rb_find(name, &nn->services, service_cmp), struct npamp_sock,
			     by_service);
}

int npamp_service_bind(struct npamp_sock *nsk, const struct sockaddr_npamp *addr)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);

	if (!npamp_reservation_allows(nn, addr->snp_service, nsk->caller.uid))
		return npamp_refuse_address(nsk, addr, NPAMP_R_NAME_RESERVED);
	if (npamp_service_find(nn, addr->snp_service))
		return -EADDRINUSE;
	nsk->addr = *addr;
	rb_add(&nsk->by_service, &nn->services, service_less);
	return 0;
}

/* The socket keeps its address, but nobody reaches it by that any more. */
void npamp_service_unbind(struct npamp_sock *nsk)
{
	if (!RB_EMPTY_NODE(&nsk->by_service))
		rb_erase(&nsk->by_service, &npamp_net(&nsk->sk)->services);
	RB_CLEAR_NODE(&nsk->by_service);
}
