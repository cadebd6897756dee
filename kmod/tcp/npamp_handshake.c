// SPDX-License-Identifier: GPL-2.0

#include <net/tcp.h>

#include "policy/npamp_genl.h"
#include "proto/npamp_limits.h"
#include "socket/npamp_reason.h"
#include "tcp/npamp_handshake.h"
#include "tcp/npamp_inet.h"
#include "tcp/npamp_peer.h"

static int connect_event(struct wait_queue_entry *entry, unsigned int mode, int sync, void *key)
{
	npamp_handshake_kick(container_of(entry, struct npamp_handshake, events)->nn);
	return 0;
}

/* Each direction has its own limit, so strangers cannot use up that of connect(). */
bool npamp_handshake_has_room(struct npamp_net *nn, bool server)
{
	lockdep_assert_held(&nn->lock);
	return nn->tcp->handshake_count[server] < READ_ONCE(npamp_limits.max_handshakes);
}

/* It takes over @sock, also when it fails, and passes on an error that is in its place. */
struct npamp_handshake *npamp_handshake_alloc(struct npamp_sock *owner, struct socket *sock,
					      bool server)
{
	struct npamp_net *nn = npamp_net(&owner->sk);
	struct npamp_handshake *hs;

	lockdep_assert_not_held(&nn->lock);
	if (IS_ERR(sock))
		return ERR_CAST(sock);
	hs = kzalloc(sizeof(*hs), GFP_KERNEL_ACCOUNT);
	if (!hs) {
		npamp_inet_close(sock);
		return ERR_PTR(-ENOMEM);
	}
	hs->nn = nn;
	hs->owner = owner;
	hs->setup.sock = sock;
	hs->setup.server = server;
	hs->state = server ? NPAMP_HANDSHAKE_READY : NPAMP_HANDSHAKE_CONNECTING;
	return hs;
}

void npamp_handshake_begin(struct npamp_handshake *hs)
{
	struct npamp_net *nn = hs->nn;

	lockdep_assert_held(&nn->lock);
	hs->begun = jiffies;
	hs->deadline = hs->begun + READ_ONCE(npamp_limits.handshake_seconds) * HZ;
	hs->id = ++nn->tcp->last_job;
	list_add_tail(&hs->list, &nn->tcp->handshakes);
	nn->tcp->handshake_count[hs->setup.server]++;
	if (hs->state == NPAMP_HANDSHAKE_CONNECTING) {
		init_waitqueue_func_entry(&hs->events, connect_event);
		add_wait_queue(&hs->setup.sock->wq.wait, &hs->events);
	}
	npamp_handshake_kick(nn);
}

/* The one who connected, as the rules see it. */
struct npamp_sender npamp_handshake_sender(struct npamp_handshake *hs)
{
	if (hs->setup.server)
		return (struct npamp_sender){ .peer = hs->setup.peer.name, .service = &hs->local };
	return (struct npamp_sender){ .caller = &hs->owner->caller, .service = &hs->setup.remote };
}

static void note_refusal(struct npamp_handshake *hs, enum npamp_reason reason)
{
	struct npamp_attempt attempt = {
		.socket = hs->owner->id,
		.sender = npamp_handshake_sender(hs),
		.source = hs->setup.server ? &hs->setup.remote : NULL,
		.decision = hs->denial,
	};

	npamp_history_add(hs->nn, &attempt, reason);
}

/* Rules and peer entries go by where the connection really leads. */
int npamp_handshake_read_addresses(struct npamp_handshake *hs)
{
	return npamp_inet_name(hs->setup.sock, false, &hs->local) ?:
	       npamp_inet_name(hs->setup.sock, true, &hs->setup.remote);
}

static void end_attempt(struct npamp_sock *nsk)
{
	mutex_lock(&nsk->lock);
	npamp_sock_set_state(nsk, TCP_CLOSE);
	mutex_unlock(&nsk->lock);
}

/* @err is 0, a reason or a negative errno.  On success the socket has been handed on. */
void npamp_handshake_finish(struct npamp_handshake *hs, int err)
{
	struct npamp_net *nn = hs->nn;
	struct sock *sk = &hs->owner->sk;

	lockdep_assert_held(&nn->lock);
	if (hs->state == NPAMP_HANDSHAKE_CONNECTING)
		remove_wait_queue(&hs->setup.sock->wq.wait, &hs->events);
	npamp_count(nn, err ? NPAMP_A_STATS_HANDSHAKE_FAILURES : NPAMP_A_STATS_HANDSHAKES, 1);
	if (err)
		npamp_inet_close(hs->setup.sock);
	if (err > 0)
		note_refusal(hs, err);

	if (err > 0 && hs->setup.server) {
		npamp_count_refusal(nn, err);
	} else if (err && !hs->setup.server) {
		WRITE_ONCE(sk->sk_err, -(err > 0 ? npamp_refuse(sk, err) : err));
		end_attempt(hs->owner);
	}

	nn->tcp->handshake_count[hs->setup.server]--;
	list_del(&hs->list);
	kfree(hs);
}

void npamp_handshake_cancel(struct npamp_sock *owner)
{
	struct npamp_net *nn = npamp_net(&owner->sk);
	struct npamp_handshake *hs, *next;

	lockdep_assert_held(&nn->lock);
	list_for_each_entry_safe(hs, next, &nn->tcp->handshakes, list)
		if (hs->owner == owner)
			npamp_handshake_finish(hs, -ECONNABORTED);
}

/* No SYN goes to an address that no peer entry lists. */
int npamp_handshake_check_connect(struct npamp_sock *nsk, const struct sockaddr_npamp *addr)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);

	lockdep_assert_held(&nn->lock);
	if (!nn->tcp->daemon)
		return npamp_refuse_address(nsk, addr, NPAMP_R_NO_DAEMON);
	if (!npamp_peer_has_address(nn, NULL, addr))
		return npamp_refuse_address(nsk, addr, NPAMP_R_ADDRESS_UNLISTED);
	if (!npamp_handshake_has_room(nn, false))
		return npamp_refuse_address(nsk, addr, NPAMP_R_HANDSHAKES);
	return 0;
}

/* Start connecting.  The state TCP_SYN_SENT keeps other calls away until this fails. */
int npamp_handshake_dial(struct npamp_sock *nsk, const struct sockaddr_npamp *addr)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);
	struct npamp_handshake *hs;
	int err;

	hs = npamp_handshake_alloc(nsk, npamp_inet_connect(nsk, addr), false);
	mutex_lock(&nn->lock);
	/* The daemon may have gone meanwhile, or others have taken the last places. */
	err = PTR_ERR_OR_ZERO(hs) ?: npamp_handshake_check_connect(nsk, addr);
	if (err) {
		end_attempt(nsk);
	} else {
		hs->setup.remote = *addr;
		npamp_handshake_begin(hs);
	}
	mutex_unlock(&nn->lock);

	if (err && !IS_ERR(hs)) {
		npamp_inet_close(hs->setup.sock);
		kfree(hs);
	}
	return err;
}

/* Follow the clock and TCP's own handshake.  Returns false if @hs has ended. */
static bool advance(struct npamp_handshake *hs)
{
	struct socket *sock = hs->setup.sock;
	int state = inet_sk_state_load(sock->sk);

	if (time_after_eq(jiffies, hs->deadline)) {
		npamp_handshake_finish(hs, NPAMP_R_HANDSHAKE_TIME);
		return false;
	}
	if (hs->state != NPAMP_HANDSHAKE_CONNECTING || state == TCP_SYN_SENT)
		return true;
	if (state == TCP_CLOSE || npamp_handshake_read_addresses(hs)) {
		npamp_handshake_finish(hs, sock_error(sock->sk) ?: -ECONNABORTED);
		return false;
	}
	remove_wait_queue(&sock->wq.wait, &hs->events);
	hs->state = NPAMP_HANDSHAKE_READY;
	return true;
}

void npamp_handshake_advance_all(struct work_struct *work)
{
	struct npamp_net *nn = container_of(work, struct npamp_tcp_net, handshake_work.work)->nn;
	unsigned long delay = ULONG_MAX;
	struct npamp_handshake *hs, *next;
	bool ready = false;

	mutex_lock(&nn->lock);
	list_for_each_entry_safe(hs, next, &nn->tcp->handshakes, list) {
		if (!advance(hs))
			continue;
		delay = min_t(unsigned long, delay, max_t(long, hs->deadline - jiffies, 1));
		ready |= hs->state == NPAMP_HANDSHAKE_READY;
	}

	ready |= nn->tcp->daemon && !list_empty(&nn->tcp->kem_jobs);
	if (ready &&
	    npamp_nl_send(nn->net, nn->tcp->daemon, 0, NPAMP_CMD_HANDSHAKE_READY, NULL, NULL))
		delay = min_t(unsigned long, delay, NPAMP_RETRY_DELAY);
	if (delay != ULONG_MAX)
		queue_delayed_work(npamp_wq, &nn->tcp->handshake_work, delay);
	mutex_unlock(&nn->lock);
}
