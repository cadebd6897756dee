// SPDX-License-Identifier: GPL-2.0

#include <net/tcp_states.h>

#include "npamp_ending.h"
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

/* Why @owner may not offer a service at @addr, or 0.  A rule that says so is held in *@made. */
static int offer_refusal(struct npamp_net *nn, const struct npamp_caller *owner,
			 const struct sockaddr_npamp *addr, struct npamp_decision *made)
{
	const struct npamp_reservation *reserved;

	*made = npamp_policy_denies_listening(nn, owner);
	if (made->rule)
		return NPAMP_R_LISTEN_DENIED;
	if (npamp_address_is_inet(addr))
		return 0;
	reserved = npamp_reservation_find(&nn->reservations, addr->snp_service);
	return (reserved && !uid_eq(reserved->uid, owner->uid)) ||
	       npamp_reservation_find(&nn->exposures, addr->snp_service) ?
	       NPAMP_R_NAME_RESERVED : 0;
}

/* Refuse a bind() or a listen() by which @nsk would offer what it may not. */
int npamp_service_check(struct npamp_sock *nsk, const struct sockaddr_npamp *addr)
{
	struct npamp_attempt attempt = { .sender = { &nsk->caller, .service = addr } };
	int reason = offer_refusal(npamp_net(&nsk->sk), &nsk->caller, addr, &attempt.decision);

	return reason ? npamp_refuse_attempt(nsk, &attempt, reason) : 0;
}

int npamp_service_bind(struct npamp_sock *nsk, const struct sockaddr_npamp *addr)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);
	int err = npamp_service_check(nsk, addr);

	if (err)
		return err;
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

static int lost_right(struct npamp_net *nn, const struct npamp_offer *offer,
		      const struct sockaddr_npamp *addr)
{
	struct npamp_decision made;
	int reason = offer_refusal(nn, &offer->owner, addr, &made);

	npamp_rule_release(made.rule);
	return reason;
}

/* Why the association of @end, a socket of @nn, may not go on; or 0. */
static int connection_refusal(struct npamp_net *nn, const struct npamp_end *end)
{
	const struct npamp_offer *service = end->assoc->offer;
	const struct npamp_reservation *exposure;

	if (service && npamp_end_side(end))
		return lost_right(nn, service, end->peer->sender.service);
	if (end->assoc->nn == nn)
		return 0;
	exposure = npamp_reservation_find(&nn->exposures, end->sender.service->snp_service);
	return exposure && nn->host == end->assoc->nn && uid_eq(exposure->uid, service->owner.uid) ?
	       0 : NPAMP_R_UNEXPOSED;
}

static void enforce_on(struct npamp_net *nn, struct npamp_sock *nsk)
{
	struct npamp_end *end = nsk->end;
	int reason;

	/* A bound socket's offer is replaced only under the namespace's lock. */
	if ((!RB_EMPTY_NODE(&nsk->by_service) || nsk->sk.sk_state == TCP_LISTEN) &&
	    lost_right(nn, nsk->opt.offer, &nsk->addr)) {
		npamp_service_unbind(nsk);
		npamp_inet_ops->stop_listening(nsk);
	}
	reason = end ? connection_refusal(nn, end) : 0;
	if (!reason)
		return;
	npamp_assoc_lock(end->assoc);
	npamp_ending_sever(&end->assoc->end[1], reason);
	npamp_assoc_commit(end->assoc);
}

/*
 * Reservations, exposures or the rules on listening have changed.  Whoever came early would
 * otherwise keep a name and its clients, or a way out of a sandbox.
 */
void npamp_service_enforce(struct npamp_net *nn)
{
	struct npamp_sock *nsk;

	lockdep_assert_held(&nn->lock);
	npamp_for_each_socket(nsk, nn) {
		enforce_on(nn, nsk);
		cond_resched();
	}
}
