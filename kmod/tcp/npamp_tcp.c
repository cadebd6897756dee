// SPDX-License-Identifier: GPL-2.0
/* What every part of a connection may do to it: wake its worker or a reader, and end it. */

#include "npamp_ending.h"
#include "policy/npamp_history.h"
#include "tcp/npamp_answer.h"
#include "tcp/npamp_inet.h"
#include "tcp/npamp_tcp.h"

struct workqueue_struct *npamp_wq __ro_after_init;

void npamp_tcp_kick(struct npamp_tcp *tcp)
{
	mod_delayed_work(npamp_wq, &tcp->work, 0);
}

/* There may be input.  A task in recv() reads it with one switch less than the worker. */
void npamp_tcp_input(struct npamp_tcp *tcp)
{
	set_bit(NPAMP_TCP_INPUT, &tcp->flags);
	/* Whoever stops reading or waiting looks at the bit afterwards. */
	smp_mb__after_atomic();
	if (test_bit(NPAMP_TCP_READING, &tcp->flags))
		return;
	if (waitqueue_active(&tcp->readers))	/* the barrier is above */
		wake_up_interruptible_sync(&tcp->readers);
	else
		npamp_tcp_kick(tcp);
}

/*
 * This wake-up names no event, so each poller calls npamp_poll() to learn whether there is one.
 * Our caller holds the lock of the TCP socket's wait queue, which is of the same class.
 */
static void wake_pollers(struct sock *local)
{
	struct socket_wq *wq;
	unsigned long flags;

	rcu_read_lock();
	wq = rcu_dereference(local->sk_wq);
	if (skwq_has_sleeper(wq)) {
		spin_lock_irqsave_nested(&wq->wait.lock, flags, SINGLE_DEPTH_NESTING);
		__wake_up_locked_key(&wq->wait, TASK_INTERRUPTIBLE, NULL);
		spin_unlock_irqrestore(&wq->wait.lock, flags);
	}
	rcu_read_unlock();
}

/* Each test is only a hint, since the input is read whatever the answer. */
static bool is_worth_offering(struct npamp_tcp *tcp)
{
	/* A task is at hand already. */
	if (waitqueue_active(&tcp->readers) || test_bit(NPAMP_TCP_READING, &tcp->flags))
		return false;
	if (!test_bit(NPAMP_TCP_ATTENDED, &tcp->flags) ||
	    sock_flag(tcp->end->peer->sk, SOCK_FASYNC))
		return false;
	/* Queued output may await credit from this input, with its sender asleep. */
	if (READ_ONCE(tcp->end->queue.head))
		return false;
	/* A larger amount is worth the worker, which may have a CPU of its own. */
	return npamp_inet_unread(tcp->sock) <= NPAMP_TLS_READ_STEP;
}

/*
 * TCP has received data.  An application that is on its way to recv(), or that polls, opens a
 * few frames for less than a switch to the worker costs.  If it has not come by the next tick,
 * the worker takes over.
 */
void npamp_tcp_offer_input(struct npamp_tcp *tcp)
{
	if (!is_worth_offering(tcp)) {
		npamp_tcp_input(tcp);
		return;
	}
	set_bit(NPAMP_TCP_INPUT, &tcp->flags);
	smp_mb__after_atomic();	/* whoever takes the offer finds the input */
	set_bit(NPAMP_TCP_OFFERED, &tcp->flags);
	/* Whoever joins a wait queue, and the timer once it has fired, look at the bits next. */
	smp_mb__after_atomic();
	if (!timer_pending(&tcp->offer_timer))
		mod_timer(&tcp->offer_timer, jiffies);
	if (waitqueue_active(&tcp->readers))	/* the barrier is above */
		wake_up_interruptible_sync(&tcp->readers);
	else
		wake_pollers(tcp->end->peer->sk);
}

/* The application is not coming, so input goes to the worker until it has come again. */
void npamp_tcp_withdraw_offer(struct npamp_tcp *tcp)
{
	clear_bit(NPAMP_TCP_ATTENDED, &tcp->flags);
	if (test_and_clear_bit(NPAMP_TCP_OFFERED, &tcp->flags))
		npamp_tcp_input(tcp);
}

void npamp_tcp_offer_expired(struct timer_list *timer)
{
	struct npamp_tcp *tcp = container_of(timer, struct npamp_tcp, offer_timer);

	/* Pairs with npamp_tcp_offer_input(), which may have seen the timer still pending. */
	smp_mb();
	if (test_bit(NPAMP_TCP_OFFERED, &tcp->flags))
		npamp_tcp_withdraw_offer(tcp);
}

static void note_failure(struct npamp_tcp *tcp, enum npamp_reason reason)
{
	struct npamp_attempt attempt = {
		.socket = tcp->end->socket_id,
		.sender = tcp->end->sender,
		.source = &tcp->transport.remote,
	};

	npamp_count_refusal(tcp->end->assoc->nn, reason);
	npamp_history_add(tcp->end->nn, &attempt, reason);
}

void npamp_tcp_drop_output(struct npamp_tcp *tcp)
{
	lockdep_assert_held(&tcp->end->assoc->lock);
	npamp_queue_purge(tcp->end);
	npamp_answer_drop_all(tcp);
}

/* The remote end has gone.  Its exchanges end now, and the worker does the rest. */
void npamp_tcp_end(struct npamp_tcp *tcp, enum npamp_reason reason)
{
	struct npamp_end *end = tcp->end;

	npamp_assoc_lock(end->assoc);
	if (!end->closed) {
		if (reason != NPAMP_R_PEER_CLOSED)
			note_failure(tcp, reason);
		npamp_ending_close(end, reason);
	}
	/*
	 * A peer that broke the rules is told so and no more.  That and the peer's own
	 * close are the only endings that go on to close TCP in good order.
	 */
	if (reason == NPAMP_R_UNEXPECTED || reason == NPAMP_R_REKEY_FLOOD)
		npamp_tcp_drop_output(tcp);
	else if (reason != NPAMP_R_PEER_CLOSED)
		WRITE_ONCE(tcp->broken, true);
	end->wakeups |= NPAMP_WAKE_STATE;
	npamp_assoc_commit(end->assoc);
}
