// SPDX-License-Identifier: GPL-2.0
/* BRIDGE, sections 5 to 8: agreement, class check, safety, correlation, stream, queue. */

#include "npamp_bridge.h"
#include "npamp_ending.h"
#include "npamp_judge.h"
#include "npamp_safety.h"
#include "npamp_shortcut.h"
#include "npamp_trace.h"

static void count_message(const struct npamp_end *from, const struct npamp_msg *msg)
{
	trace_npamp_pass(from, msg, 0);
	npamp_bridge_count(from, msg->kind, 1, msg->payload_len);
}

static void deliver(struct npamp_end *from, struct npamp_party *reader, u32 epoch,
		    const struct npamp_inbound *in)
{
	from->assoc->used = true;
	count_message(from, &in->msg);
	npamp_queue_push(from->peer, reader, epoch, in);
}

/* A remote receiver makes these checks for itself, if the wire can reach it. */
static int check_receiver(const struct npamp_end *to, struct npamp_carriage carriage,
			  const struct npamp_msg *msg)
{
	if (!npamp_end_is_local(to))
		return msg->media_len && !to->assoc->generation->media_types ?
		       NPAMP_R_CONTENT_TYPE : 0;
	if (npamp_end_is_plain(to) && !to->adapter->takes(to, carriage, msg))
		return NPAMP_R_PEER_PLAIN;
	return msg->effect ? npamp_safety_check_ceiling(msg, to->opt->max_effect) : 0;
}

/* The rules come before @receiver_refusal, the verdict of the receiver's own checks. */
static int check_rules(struct npamp_end *from, struct npamp_carriage carriage,
		       const struct npamp_work *work, struct npamp_msg *msg, int receiver_refusal)
{
	if (!npamp_judge_is_needed(from))
		return receiver_refusal;
	if (!receiver_refusal && (msg->kind == NPAMP_REQUEST || msg->kind == NPAMP_NOTIFY) &&
	    !npamp_audit_is_on(from) && npamp_shortcut_allows(from, work->op, msg))
		return 0;
	return npamp_judge(from, carriage, work, msg, receiver_refusal);
}

/* In a session no method stands for what a message does. */
static struct npamp_span later_method(const struct npamp_exchange *ex, const struct npamp_msg *msg)
{
	return (struct npamp_span){ msg->method, ex->carriage.session ? 0 : msg->method_len };
}

/* A resume, or an event that can cause work.  @receiver_refusal is as for npamp_judge(). */
static noinline int check_later_work(struct npamp_end *from, const struct npamp_exchange *ex,
				     struct npamp_msg *msg, int receiver_refusal)
{
	struct npamp_work work = { .method = later_method(ex, msg) };
	bool opener = npamp_end_side(from) == ex->side || msg->kind == NPAMP_RESUME;
	u8 floor = opener ? ex->effect : npamp_mapping_of(ex->carriage.mapping)->body_floor;
	int reason;

	reason = npamp_carriage_find_work(ex->carriage, &work, msg) ?:
		 npamp_safety_assess_later(ex->carriage, &work, floor, opener && ex->claim, msg);
	if (msg->kind == NPAMP_RESUME) {
		msg->target = npamp_exchange_target(ex).data;
		msg->target_len = ex->target_len;
	}
	return reason ?: check_rules(from, ex->carriage, &work, msg,
				     receiver_refusal ?:
				     check_receiver(from->peer, ex->carriage, msg));
}

static bool can_answer(const struct npamp_end *to)
{
	return !(to->shutdown & SEND_SHUTDOWN) && !(to->peer->shutdown & RCV_SHUTDOWN);
}

static int check_takes_work(const struct npamp_end *to, const struct npamp_msg *msg)
{
	if (msg->kind != NPAMP_NOTIFY && !can_answer(to))
		return NPAMP_R_SHUT_DOWN;
	return npamp_end_is_local(to) && to->opt->draining ? NPAMP_R_PEER_DRAINING : 0;
}

/* Each socket of the association must carry the protocol. */
static int find_class(const struct npamp_end *from, struct npamp_msg *msg, u8 *class)
{
	const struct npamp_carried *carried = NULL;

	if (npamp_end_is_local(from)) {
		carried = npamp_options_find(from->opt, msg->protocol);
		if (!carried)
			return NPAMP_R_NO_AGREEMENT;
		if (carried->excluded)
			return NPAMP_R_PEER_EXCLUDED;
		msg->protocol = carried->id;
	}
	if (npamp_end_is_local(from->peer))
		carried = npamp_options_find(from->peer->opt, msg->protocol);
	if (!carried || carried->excluded)
		return NPAMP_R_PEER_PROTOCOL;
	*class = carried->class;
	return 0;
}

/*
 * The rest of npamp_bridge_open(), for a message whose head has passed.  @receiver_refusal is as
 * for npamp_judge().
 */
int npamp_bridge_admit(struct npamp_end *from, struct npamp_inbound *in, int receiver_refusal)
{
	struct npamp_carriage carriage = in->carriage;
	struct npamp_msg *msg = &in->msg;
	struct npamp_end *to = from->peer;
	struct npamp_exchange *ex = NULL;
	int reason;

	reason = check_rules(from, carriage, &in->work, msg, receiver_refusal);
	if (reason)
		return reason;
	reason = msg->kind == NPAMP_NOTIFY ? 0 : npamp_exchange_open(from, carriage, msg, &ex);
	if (reason) {
		check_rules(from, carriage, &in->work, msg, NPAMP_JUDGE_REFUND);
		return reason;
	}
	if (unlikely(msg->audited))
		npamp_audit_begin(from, ex, in->work.method, msg);
	if (!ex) {
		deliver(from, NULL, 0, in);
		return 0;
	}

	msg->id = ex->text;
	msg->id_len = ex->id_len;
	if (unlikely(carriage.session)) {
		if (npamp_end_is_plain(from))
			from->adapter->session_opened(from, 0);
		if (npamp_end_is_plain(to))
			to->adapter->session_opened(to, to->last_handle);
	}
	deliver(from, &ex->party[NPAMP_RESPONDER], 0, in);
	return 0;
}

/* A request or a notification. */
int npamp_bridge_open(struct npamp_end *from, struct npamp_inbound *in)
{
	struct npamp_msg *msg = &in->msg;
	struct npamp_end *to = from->peer;
	u8 class;

	npamp_assoc_assert_locked(from->assoc);
	return npamp_end_send_refusal(from) ?:
	       find_class(from, msg, &class) ?:
	       npamp_carriage_open(class, msg, &in->carriage, &in->work) ?:
	       npamp_safety_assess(in->carriage, &in->work, msg) ?:
	       npamp_bridge_admit(from, in, check_takes_work(to, msg) ?:
					    check_receiver(to, in->carriage, msg));
}

/* Does this error say that the opener was turned away before it was acted on? */
static bool refuses_opener(const struct npamp_exchange *ex, const struct npamp_msg *msg)
{
	static const struct npamp_span unstarted = NPAMP_SPAN(NPAMP_UNSTARTED_TEXT);
	struct npamp_span text = { msg->payload, msg->payload_len };

	/* Once more has passed, the error could be about that. */
	if (ex->party[NPAMP_REQUESTER].stream.content || ex->party[NPAMP_RESPONDER].stream.content)
		return false;
	if (msg->error == NPAMP_E_NOT_DELIVERED)
		return npamp_span_begins(text, unstarted);
	return msg->error == NPAMP_E_PROTOCOL_UNSUPPORTED ||
	       msg->error == NPAMP_E_METHOD_UNSUPPORTED || msg->error == NPAMP_E_SAFETY_POLICY;
}

/* What a requester sends on its own stream, which may not have begun. */
static noinline int check_requester(struct npamp_end *from, struct npamp_exchange *ex,
				    struct npamp_msg *msg)
{
	if (ex->party[NPAMP_REQUESTER].stream.state == NPAMP_STREAM_IDLE) {
		if (npamp_exchange_is_over(ex))
			return NPAMP_R_CANCELLED;
		if (msg->kind == NPAMP_ERROR)
			return NPAMP_R_WRONG_KIND;
		if (npamp_exchange_opposite(from, npamp_exchange_id(ex), true))
			return NPAMP_R_DUPLICATE_ID;
	}
	if (msg->kind != NPAMP_EVENT && (msg->kind != NPAMP_END || !msg->payload_len))
		return 0;
	return check_later_work(from, ex, msg, 0);
}

static int check_responder(struct npamp_end *from, struct npamp_exchange *ex,
			   struct npamp_msg *msg)
{
	if (!npamp_bridge_judges_responder(from, ex->carriage) || !msg->payload_len || msg->error)
		return 0;
	return check_later_work(from, ex, msg, 0);
}

/* Let a response, an error, an event or an end that has passed every check take effect. */
void npamp_bridge_produce(struct npamp_end *from, struct npamp_party *sender,
			  struct npamp_inbound *in)
{
	struct npamp_exchange *ex = npamp_party_exchange(sender);
	struct npamp_party *reader = npamp_party_other(sender);
	struct npamp_assoc *assoc = from->assoc;
	struct npamp_msg *msg = &in->msg;

	if (!npamp_stream_advance(&sender->stream, msg)) {
		npamp_count(assoc->nn, NPAMP_A_STATS_DISCARDS, 1);
		return;
	}

	if (unlikely(ex->audited))
		npamp_audit_count(assoc, sender, msg->payload_len);
	if (unlikely(msg->audited))
		npamp_audit_begin(from, NULL, later_method(ex, msg), msg);
	/* A plain responder can answer a session before it reads. */
	sender->reader = NPAMP_READER_READING;
	deliver(from, reader, sender->stream.epoch, in);
	if (npamp_stream_is_live(&sender->stream))
		return;
	/* A response or an error ends the whole exchange. */
	if (msg->kind != NPAMP_END) {
		npamp_stream_stop(&reader->stream);
		sender->reader = NPAMP_READER_DONE;
	}
	npamp_exchange_settle(assoc, ex);
}

/* A response, an error, an event or an end. */
static int produce(struct npamp_end *from, struct npamp_party *sender, struct npamp_inbound *in)
{
	struct npamp_exchange *ex = npamp_party_exchange(sender);
	bool requester = sender->role == NPAMP_REQUESTER;
	struct npamp_msg *msg = &in->msg;
	int reason;

	reason = npamp_carriage_follow(ex->carriage, requester, msg) ?:
		 npamp_stream_check(&sender->stream, ex->carriage, msg) ?:
		 (requester ? check_requester(from, ex, msg) : check_responder(from, ex, msg)) ?:
		 check_receiver(from->peer, ex->carriage, msg);
	if (reason)
		return reason;

	if (msg->kind == NPAMP_ERROR && requester) {
		count_message(from, msg);
		npamp_ending_abort(from->assoc, ex, NPAMP_R_PEER_ERROR, msg->error, from);
		return 0;
	}
	if (msg->kind == NPAMP_ERROR) {
		ex->outcome = msg->error ? NPAMP_OUTCOME_FAILED : NPAMP_OUTCOME_ERROR;
		ex->error = msg->error;
		msg->flags |= refuses_opener(ex, msg) ? NPAMP_F_RETRY_SAFE : 0;
	}
	npamp_bridge_produce(from, sender, in);
	return 0;
}

/* CC-STREAM, section 7.  The kernel answers for a local producer. */
static noinline void cancel(struct npamp_end *from, struct npamp_party *consumer)
{
	struct npamp_exchange *ex = npamp_party_exchange(consumer);
	struct npamp_party *producer = npamp_party_other(consumer);
	struct npamp_stream *stream = &producer->stream;

	if (stream->cancelled || stream->state == NPAMP_STREAM_IDLE)
		return;
	stream->cancelled = true;
	stream->resumable = false;

	if (npamp_stream_is_live(stream)) {
		bool local = npamp_end_is_local(from->peer);

		npamp_queue_notify(from->peer, producer, NPAMP_NOTICE_CANCEL);
		/* On other carriage only our own kernels know a cancel, so none is awaited. */
		if (!local && npamp_carriage_is_stream(ex->carriage))
			return;
		producer->lingering = !local;
		npamp_stream_stop(stream);
		npamp_queue_notify(from, consumer, NPAMP_NOTICE_ACK);
	}
	npamp_exchange_settle(from->assoc, ex);
}

/* CC-STREAM, section 6.  The kernel keeps ids, and the producer keeps payloads. */
static noinline int resume(struct npamp_end *from, struct npamp_party *consumer,
			   struct npamp_inbound *in)
{
	struct npamp_exchange *ex = npamp_party_exchange(consumer);
	struct npamp_party *producer = npamp_party_other(consumer);
	bool requester = consumer->role == NPAMP_REQUESTER;
	bool over = npamp_exchange_is_over(ex);
	struct npamp_msg *msg = &in->msg;
	struct npamp_end *to = from->peer;
	int reason;

	if (over && !(requester && npamp_exchange_is_remembered(ex)))
		return NPAMP_R_NOT_RESUMABLE;
	reason = npamp_stream_check_resume(&producer->stream, msg);
	if (reason)
		return reason;
	if (!npamp_span_equal(npamp_msg_method(msg), npamp_exchange_method(ex)))
		return NPAMP_R_METHOD;
	if (!can_answer(to))
		return NPAMP_R_SHUT_DOWN;
	/* Two replays in flight could not be told apart. */
	if (producer->stream.replaying && !npamp_end_is_local(to))
		return NPAMP_R_RESUME_UNREAD;

	reason = npamp_carriage_follow(ex->carriage, requester, msg) ?:
		 check_later_work(from, ex, msg, over ? check_takes_work(to, msg) : 0);
	if (reason)
		return reason;
	reason = requester ? npamp_exchange_reopen(from, ex, msg) : 0;
	if (reason) {
		check_later_work(from, ex, msg, NPAMP_JUDGE_REFUND);
		return reason;
	}
	if (msg->audited)
		npamp_audit_begin(from, requester && !ex->audited ? ex : NULL,
				  later_method(ex, msg), msg);
	if (!npamp_end_is_local(to))
		producer->resumed_at = npamp_stream_is_live(&producer->stream) ?
				       producer->stream.last : U64_MAX;
	npamp_stream_resume(&producer->stream, msg->event_id);
	deliver(from, producer, producer->stream.epoch, in);
	return 0;
}

/* Give @msg the protocol and id of its exchange, or return false if it has others. */
bool npamp_bridge_identify(const struct npamp_exchange *ex, struct npamp_msg *msg)
{
	if ((msg->protocol && msg->protocol != ex->protocol) ||
	    (msg->id_len && !npamp_span_equal(npamp_msg_id(msg), npamp_exchange_id(ex))))
		return false;
	msg->protocol = ex->protocol;
	/* The checks of size count the id, which a record need not repeat. */
	msg->id = ex->text;
	msg->id_len = ex->id_len;
	return true;
}

/* Any later message of an exchange, which may be freed unless it is refused. */
int npamp_bridge_follow(struct npamp_end *from, struct npamp_party *sender,
			struct npamp_inbound *in)
{
	struct npamp_exchange *ex = npamp_party_exchange(sender);
	struct npamp_msg *msg = &in->msg;

	npamp_assoc_assert_locked(from->assoc);
	if (!npamp_bridge_identify(ex, msg))
		return NPAMP_R_RECORD_FIELD;
	in->carriage = ex->carriage;

	switch (msg->kind) {
	case NPAMP_CANCEL:
		count_message(from, msg);
		cancel(from, sender);
		return 0;
	case NPAMP_RESUME:
		return resume(from, sender, in);
	}
	return produce(from, sender, in);
}

/* Any message from a local socket. */
int npamp_bridge_send(struct npamp_end *from, struct npamp_inbound *in)
{
	const struct npamp_msg *msg = &in->msg;
	struct npamp_party *sender;
	int reason;

	if (msg->kind == NPAMP_REQUEST || msg->kind == NPAMP_NOTIFY)
		return npamp_bridge_open(from, in);
	reason = msg->kind == NPAMP_CANCEL ? 0 : npamp_end_send_refusal(from);
	if (reason)
		return reason;

	sender = npamp_exchange_find_party(from, msg);
	if (sender)
		return npamp_bridge_follow(from, sender, in);
	if (msg->kind == NPAMP_RESUME)
		return NPAMP_R_NOT_RESUMABLE;
	/* A cancel cannot help racing with the ending. */
	if (msg->kind == NPAMP_CANCEL && (msg->cookie || msg->handle || msg->id_len))
		return 0;
	return NPAMP_R_NO_EXCHANGE;
}
