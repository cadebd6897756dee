// SPDX-License-Identifier: GPL-2.0
/* What every part of a connection may do to it: wake its worker or a reader, and end it. */

#include "npamp_ending.h"
#include "policy/npamp_history.h"
#include "tcp/npamp_answer.h"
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
