// SPDX-License-Identifier: GPL-2.0

#include "npamp_assoc.h"
#include "npamp_ending.h"
#include "npamp_trace.h"

/*
 * Take back a request that no reader has had, which makes a retry safe.  It
 * stays when the requester merely went away, since what was sent still
 * arrives; and for a plain responder, which counts the requests that it reads.
 */
static bool can_withdraw(struct npamp_assoc *assoc, struct npamp_party *responder,
			 enum npamp_reason reason)
{
	const struct npamp_end *end = npamp_party_end(assoc, responder);

	if (npamp_party_has_read(responder))
		return false;
	/* It can never answer.  A session whose stream has ended well can still be read. */
	if ((end->shutdown & SEND_SHUTDOWN) && npamp_stream_is_live(&responder->stream))
		return true;
	return (reason == NPAMP_R_DEADLINE || reason == NPAMP_R_AGREEMENT_GONE) &&
	       !npamp_end_is_plain(end);
}

static void tell_local(struct npamp_end *end, struct npamp_party *party)
{
	if (npamp_stream_is_live(&npamp_party_other(party)->stream))
		npamp_queue_notify(end, party, NPAMP_NOTICE_ERROR);
	else if (npamp_stream_is_live(&party->stream))
		npamp_queue_notify(end, party, NPAMP_NOTICE_STOP);
}

/*
 * When we merely give up on a remote responder, it may still answer: the id
 * stays taken until it has.  An error frame ends everything at both ends.
 */
static void tell_remote(struct npamp_end *end, struct npamp_party *party, bool giving_up)
{
	bool may_answer = party->role == NPAMP_RESPONDER && npamp_stream_is_live(&party->stream);
	struct npamp_exchange *ex = npamp_party_exchange(party);

	if (may_answer && !giving_up) {
		npamp_exchange_quarantine(end->assoc, ex);
	} else if (may_answer) {
		party->lingering = true;
		if (!party->stream.cancelled)
			npamp_queue_notify(end, party, NPAMP_NOTICE_CANCEL);
		if (!npamp_stream_is_live(&npamp_party_other(party)->stream))
			return;
	}
	npamp_queue_notify(end, party, NPAMP_NOTICE_ERROR);
}

/*
 * End @ex, which may be freed, and give each party what it is still owed.
 * @by is the end whose doing this is, if any.  A remote one is not answered.
 */
void npamp_ending_abort(struct npamp_assoc *assoc, struct npamp_exchange *ex,
			enum npamp_reason reason, enum npamp_error error,
			const struct npamp_end *by)
{
	struct npamp_party *responder = &ex->party[NPAMP_RESPONDER], *party;

	npamp_assoc_assert_locked(assoc);
	if (npamp_exchange_is_over(ex)) {
		npamp_exchange_forget(assoc, ex);
		return;
	}
	npamp_count(assoc->nn, NPAMP_A_STATS_ABORTS, 1);
	ex->reason = reason;
	ex->error = error;
	trace_npamp_abort(assoc, ex);
	if (can_withdraw(assoc, responder, reason))
		responder->reader = NPAMP_READER_WITHDRAWN;

	for (party = ex->party; party <= responder; party++) {
		struct npamp_end *end = npamp_party_end(assoc, party);

		if (end->closed || npamp_party_is_muted(party))
			continue;
		if (npamp_end_is_local(end))
			tell_local(end, party);
		else if (end != by && !end->peer->closed)	/* or else CLOSE tells it */
			tell_remote(end, party,
				    error == NPAMP_E_NOT_DELIVERED && reason != NPAMP_R_PEER_ERROR);
	}
	for (party = ex->party; party <= responder; party++)
		npamp_stream_stop(&party->stream);
	npamp_exchange_settle(assoc, ex);
}

static void give_up(struct npamp_assoc *assoc, struct npamp_exchange *ex, enum npamp_reason reason)
{
	npamp_ending_abort(assoc, ex, reason, NPAMP_E_NOT_DELIVERED, NULL);
}

/* A deadline is on the outcome, so a requester's own stream may outlast it. */
void npamp_ending_deadline(struct npamp_assoc *assoc, struct npamp_exchange *ex)
{
	bool quarantined = ex->timer_use == NPAMP_TIMER_QUARANTINE;

	npamp_exchange_clear_timer(assoc, ex);
	if (quarantined) {
		npamp_exchange_stop_lingering(assoc, ex);
	} else if (npamp_stream_is_live(&ex->party[NPAMP_RESPONDER].stream)) {
		npamp_count(assoc->nn, NPAMP_A_STATS_DEADLINES, 1);
		give_up(assoc, ex, NPAMP_R_DEADLINE);
	}
}

typedef void visit_fn(struct npamp_end *end, struct npamp_party *party, unsigned int arg);

/* A plain requester tells its errors apart only by their order. */
static void visit_pipelined(struct npamp_end *end, enum npamp_role role, unsigned int arg,
			    visit_fn *visit)
{
	struct npamp_end *responder = role == NPAMP_RESPONDER ? end : end->peer;

	if (!npamp_end_is_plain(end) || !npamp_end_is_plain(end->peer))
		return;
	for (u64 handle = responder->adapter->last_answered(responder) + 1;
	     handle <= responder->last_handle; handle++) {
		struct npamp_link *link = npamp_table_find(&responder->handles, handle);
		struct npamp_exchange *ex;

		if (!link)
			continue;
		ex = npamp_party_exchange(container_of(link, struct npamp_party, name));
		visit(end, &ex->party[role], arg);
		cond_resched();
	}
}

/* Call @visit, once or twice, on @end's part in each exchange with an id.  It may free that one. */
static void visit_parties(struct npamp_end *end, unsigned int arg, visit_fn *visit)
{
	npamp_assoc_assert_locked(end->assoc);
	for (unsigned int role = NPAMP_REQUESTER; role <= NPAMP_RESPONDER; role++) {
		struct npamp_table *ids = role == NPAMP_REQUESTER ? &end->ids : &end->peer->ids;
		struct npamp_link *link, *after;

		visit_pipelined(end, role, arg, visit);
		npamp_table_for_each(ids, link, after) {
			visit(end, &container_of(link, struct npamp_exchange, by_id)->party[role],
			      arg);
			cond_resched();
		}
	}
}

static void lose_agreement(struct npamp_end *end, struct npamp_party *party, unsigned int protocol)
{
	struct npamp_exchange *ex = npamp_party_exchange(party);

	if (ex->protocol == protocol)
		give_up(end->assoc, ex, NPAMP_R_AGREEMENT_GONE);
}

void npamp_ending_agreement(struct npamp_end *end, u16 protocol)
{
	visit_parties(end, protocol, lose_agreement);
}

static void shut_party(struct npamp_end *end, struct npamp_party *party, unsigned int how)
{
	struct npamp_exchange *ex = npamp_party_exchange(party);
	struct npamp_party *other = npamp_party_other(party);
	struct npamp_stream *stream = &party->stream;
	bool ending = (how & SEND_SHUTDOWN) && npamp_stream_is_live(stream);

	/* A stream with a replay still owed would only look complete. */
	if (ending && stream->state == NPAMP_STREAM_OPEN && !stream->replaying) {
		npamp_stream_end(stream, ex->carriage);
		npamp_queue_notify(end->peer, other, NPAMP_NOTICE_END);
		ending = false;
	}
	if (ending || ((how & RCV_SHUTDOWN) && npamp_stream_is_live(&other->stream)))
		give_up(end->assoc, ex, NPAMP_R_SHUT_DOWN);
	else
		npamp_exchange_settle(end->assoc, ex);
}

static void announce(struct npamp_end *end, u8 how)
{
	WRITE_ONCE(end->shutdown, end->shutdown | how);
	end->wakeups |= NPAMP_WAKE_STATE;
	end->peer->wakeups |= NPAMP_WAKE_STATE;
}

/* @how has RCV_SHUTDOWN, SEND_SHUTDOWN or both. */
void npamp_ending_shutdown(struct npamp_end *end, u8 how)
{
	announce(end, how);
	visit_parties(end, how, shut_party);
}

static void close_party(struct npamp_end *end, struct npamp_party *party, unsigned int reason)
{
	struct npamp_exchange *ex = npamp_party_exchange(party);

	ex->party[NPAMP_RESPONDER].lingering = false;
	give_up(end->assoc, ex, reason);
}

/* @end has gone.  What it sent is still delivered; its own queue is the caller's to purge. */
void npamp_ending_close(struct npamp_end *end, enum npamp_reason reason)
{
	WRITE_ONCE(end->closed, reason);
	announce(end, SHUTDOWN_MASK);
	visit_parties(end, reason, close_party);
}

static void sever_party(struct npamp_end *end, struct npamp_party *party, unsigned int reason)
{
	give_up(end->assoc, npamp_party_exchange(party), reason);
}

/*
 * The operator has cut the service at @end off from its client.  That is a shutdown() of both
 * directions in which no stream ends well, and the requests that it has not read are withdrawn.
 */
void npamp_ending_sever(struct npamp_end *end, enum npamp_reason reason)
{
	announce(end, SHUTDOWN_MASK);
	visit_parties(end, reason, sever_party);
}
