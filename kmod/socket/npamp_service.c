// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_reservation.h"
#include "socket/npamp_reason.h"
#include "socket/npamp_socket.h"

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
	lockdep_assert_held(&nn->lock);
	return rb_entry_safe(rb_find(name, &nn->services, service_cmp), struct npamp_sock,
			     by_service);
}

static bool is_reserved_for_another(struct npamp_net *nn, const char *name, kuid_t uid)
{
	const struct npamp_reservation *reservation = npamp_reservation_find(nn, name);

	return reservation && !uid_eq(reservation->uid, uid);
}

int npamp_service_bind(struct npamp_sock *nsk, const struct sockaddr_npamp *addr)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);

	if (is_reserved_for_another(nn, addr->snp_service, nsk->caller.uid))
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

/* Whoever came early to take a name would otherwise keep it. */
void npamp_service_enforce(struct npamp_net *nn)
{
	struct npamp_reservation *reservation;

	list_for_each_entry(reservation, &nn->reservations, list) {
		struct npamp_sock *holder = npamp_service_find(nn, reservation->service);

		if (holder && !uid_eq(holder->caller.uid, reservation->uid))
			npamp_service_unbind(holder);
	}
}
