// SPDX-License-Identifier: GPL-2.0

#include "npamp_bridge.h"
#include "npamp_ending.h"
#include "npamp_judge.h"
#include "proto/npamp_wire.h"
#include "socket/npamp_reason.h"
#include "tcp/npamp_remote.h"

/*
 * From our protocol id to the wire's, or back.  Our id for a mapping and its assigned
 * one change places, so that an answer has the id that its request had.
 */
static u16 translate(const struct npamp_assoc *assoc, u16 id)
{
	if (!assoc->transport->renumbers)
		return id;
	for (unsigned int class = 1; class < __NPAMP_CLASS_COUNT; class++) {
		u16 own = assoc->transport->own_ids[class];

		if (own && (id == own || id == npamp_mapping_of(class)->wire_id))
			return id == own ? npamp_mapping_of(class)->wire_id : own;
	}
	return id;
}

u16 npamp_remote_wire_id(const struct npamp_assoc *assoc, u16 id)
{
	return translate(assoc, id);
}

/* The remote end's part in the exchange that has this id, in the given role. */
static struct npamp_party *find_role(struct npamp_end *from, const struct npamp_msg *msg,
				     enum npamp_role role)
{
	struct npamp_end *requester = role == NPAMP_REQUESTER ? from : from->peer;
	struct npamp_exchange *ex = npamp_exchange_find(requester, npamp_msg_id(msg));

	/* Nobody answers a request that has yet to be sent. */
	if (!ex || (role == NPAMP_RESPONDER && !npamp_party_has_read(&ex->party[role])))
		return NULL;
	return &ex->party[role];
}

static bool is_open(struct npamp_party *party)
{
	return party && (party->lingering || !npamp_exchange_is_over(npamp_party_exchange(party)));
}

/*
 * One id may be open in both directions.  A frame is then for the exchange in
 * which its sender would produce it, or for a cancel or a resume, consume.
 */
static struct npamp_party *find_sender(struct npamp_end *from, const struct npamp_msg *msg)
{
	bool consumer = msg->kind == NPAMP_CANCEL || msg->kind == NPAMP_RESUME;
	struct npamp_party *first, *second;

	first = find_role(from, msg, consumer ? NPAMP_REQUESTER : NPAMP_RESPONDER);
	if (is_open(first))
		return first;
	if (msg->kind == NPAMP_RESPONSE || (msg->kind == NPAMP_ERROR && !msg->error))
		return NULL;
	second = find_role(from, msg, consumer ? NPAMP_RESPONDER : NPAMP_REQUESTER);
	if (is_open(second))
		return second;
	return consumer ? first : NULL;
}

/*
 * After our error the peer is free to make its own request of that id full-duplex.
 * An event could then be for either, and must not go missing in silence.
 */
static void abort_opposite(struct npamp_end *from, const struct npamp_msg *msg)
{
	struct npamp_exchange *other = npamp_exchange_find(from, npamp_msg_id(msg));

	if (other && npamp_carriage_is_stream(other->carriage) && !npamp_exchange_is_over(other))
		npamp_ending_abort(from->assoc, other, NPAMP_R_DUPLICATE_ID,
				   npamp_reason_error(NPAMP_R_DUPLICATE_ID), NULL);
}

/* We have given this exchange up, and wait only for its last frame. */
static noinline void linger(struct npamp_end *from, struct npamp_party *sender,
			    struct npamp_msg *msg)
{
	struct npamp_exchange *ex = npamp_party_exchange(sender);
	/* This also tells a head from a complete response. */
	bool malformed = msg->kind == NPAMP_RESPONSE &&
			 npamp_carriage_follow(ex->carriage, false, msg);

	if (ex->timer_use == NPAMP_TIMER_QUARANTINE &&
	    (msg->kind == NPAMP_EVENT || msg->kind == NPAMP_END))
		abort_opposite(from, msg);
	if (msg->kind != NPAMP_END && msg->kind != NPAMP_ERROR &&
	    (msg->kind != NPAMP_RESPONSE || (msg->flags & NPAMP_F_MORE)))
		return;

	sender->lingering = false;
	/* It may have been a head all the same. */
	if (malformed && ex->carriage.class == NPAMP_CARRIAGE_HTTP &&
	    !(msg->envelope_flags & NPAMP_ENVELOPE_FINAL))
		npamp_exchange_quarantine(from->assoc, ex);
	npamp_exchange_settle(from->assoc, ex);
}

/*
 * We resumed a live stream from below its highest id.  What was in flight is
 * above that, so the first frame that is not begins the replay.
 */
static bool precedes_replay(struct npamp_party *sender, const struct npamp_msg *msg)
{
	if (sender->stream.state != NPAMP_STREAM_RESUMING || msg->kind == NPAMP_CANCEL ||
	    msg->kind == NPAMP_RESUME || msg->kind == NPAMP_RESPONSE)
		return false;
	if (msg->kind != NPAMP_ERROR && !(msg->flags & NPAMP_F_CANCEL_ACK) &&
	    msg->event_id > sender->resumed_at)
		return true;
	sender->stream.state = NPAMP_STREAM_OPEN;
	return false;
}

static void discard(struct npamp_end *from)
{
	npamp_count(from->assoc->nn, NPAMP_A_STATS_DISCARDS, 1);
}

/* Turn @msg into the transport error that answers it. */
static bool answer(struct npamp_msg *msg, int reason)
{
	*msg = (struct npamp_msg){
		.kind = NPAMP_ERROR,
		.error = npamp_reason_error(reason),
		.protocol = msg->protocol,
		.id = msg->id,
		.id_len = msg->id_len,
	};
	return msg->id_len;
}

static noinline int note_refusal(struct npamp_end *from, const struct npamp_msg *msg, int reason)
{
	if (reason < 0)
		reason = NPAMP_R_NO_MEMORY;
	npamp_count_refusal(from->assoc->nn, reason);
	npamp_judge_record_refusal(from, msg, reason, NULL);
	return reason;
}

static bool take_opener(struct npamp_end *from, struct npamp_inbound *in, int reason)
{
	struct npamp_msg *msg = &in->msg;
	struct npamp_exchange *other;

	reason = reason ?: npamp_bridge_open(from, in);
	if (!reason)
		return false;
	reason = note_refusal(from, msg, reason);

	/* An answer to a repeated id would be taken for the first request's. */
	if (msg->kind == NPAMP_NOTIFY || is_open(find_role(from, msg, NPAMP_REQUESTER))) {
		discard(from);
		return false;
	}
	other = reason == NPAMP_R_DUPLICATE_ID ?
	       npamp_exchange_opposite(from, npamp_msg_id(msg), true) : NULL;
	if (other)
		npamp_ending_abort(from->assoc, other, reason, npamp_reason_error(reason), NULL);
	if (!answer(msg, reason))
		return false;
	/* A refused message has no use for its slot. */
	if (reason == NPAMP_R_RATE) {
		msg->payload = in->slot;
		msg->payload_len = scnprintf(in->slot, NPAMP_SLOT_SIZE, NPAMP_RATE_TEXT "%u",
					     from->retry_after_ms);
	}
	return true;
}

/* An exchange cannot go on without one of its frames, so a refusal ends it. */
static noinline bool refuse_later(struct npamp_end *from, struct npamp_party *sender,
				  struct npamp_msg *msg, int reason)
{
	struct npamp_exchange *ex = npamp_party_exchange(sender);

	/* A response overtook our resume, and the events that we dropped are lost. */
	if (reason == NPAMP_R_RESUME_UNREAD)
		reason = NPAMP_R_NOT_RESUMABLE;
	reason = note_refusal(from, msg, reason);
	if (npamp_exchange_is_over(ex))
		return msg->kind == NPAMP_RESUME && answer(msg, reason);
	npamp_ending_abort(from->assoc, ex, reason, npamp_reason_error(reason),
			   msg->kind == NPAMP_ERROR ? from : NULL);
	/* The refused frame may itself have been the last. */
	sender = find_sender(from, msg);
	if (sender && sender->lingering)
		linger(from, sender, msg);
	return false;
}

static bool take_later(struct npamp_end *from, struct npamp_inbound *in, int reason)
{
	struct npamp_msg *msg = &in->msg;
	struct npamp_party *sender = find_sender(from, msg);
	const u8 *id = msg->id;

	if (!sender && msg->kind == NPAMP_RESUME)
		return answer(msg, note_refusal(from, msg, reason ?: NPAMP_R_NOT_RESUMABLE));
	if (!sender || sender->lingering || (!reason && precedes_replay(sender, msg))) {
		discard(from);
		if (sender && sender->lingering)
			linger(from, sender, msg);
		return false;
	}

	if (msg->has_control && msg->kind != NPAMP_CANCEL &&
	    !npamp_carriage_is_stream(npamp_party_exchange(sender)->carriage))
		reason = NPAMP_R_ENVELOPE;
	if (!reason && msg->kind != NPAMP_CANCEL && (from->peer->shutdown & RCV_SHUTDOWN))
		reason = NPAMP_R_SHUT_DOWN;
	reason = reason ?: npamp_bridge_follow(from, sender, in);
	/* That points it into the exchange, which a refusal may free. */
	msg->id = id;
	return reason && refuse_later(from, sender, msg, reason);
}

/* Close the gaps that the TLVs leave, as queueing needs.  The id stays where it is. */
static void pack_body(struct npamp_msg *msg)
{
	u8 *media = (u8 *)msg->payload - msg->media_len, *scope = media - msg->scope_len;
	u8 *method = scope - msg->method_len;
	u8 saved[U8_MAX] __uninitialized;

	/* It may stand before the label, or after it. */
	if (msg->media_len)
		memcpy(saved, msg->media, msg->media_len);
	if (msg->scope_len)
		memmove(scope, msg->scope, msg->scope_len);
	if (msg->media_len)
		memcpy(media, saved, msg->media_len);
	if (msg->method_len)
		memmove(method, msg->method, msg->method_len);
	msg->media = media;
	msg->scope = scope;
	msg->method = method;
}

static int decode(struct npamp_end *from, u16 frame_type, struct npamp_span text,
		  struct npamp_msg *msg)
{
	bool good = npamp_wire_read_envelope(frame_type, text, msg, from->assoc->generation);
	const struct npamp_carried *carried;

	msg->protocol = translate(from->assoc, msg->protocol);
	if (!good)
		return NPAMP_R_ENVELOPE;
	carried = npamp_options_find(from->peer->opt, msg->protocol);
	if (!carried && msg->kind == NPAMP_REQUEST)
		return NPAMP_R_PEER_PROTOCOL;
	if (!npamp_wire_read_rest(msg, !carried || npamp_mapping_of(carried->class)->carriage !=
						   NPAMP_CARRIAGE_OPAQUE))
		return NPAMP_R_ENVELOPE;
	/* A transport error is below the protocol, whatever method it repeats. */
	if (msg->error)
		msg->method_len = 0;
	pack_body(msg);
	return 0;
}

/*
 * Take the plaintext of a Bridge frame, which lies in the buffer of @in.
 * Returns true if the message of @in has become an answer to send back.
 */
bool npamp_remote_input(struct npamp_end *from, u16 frame_type, struct npamp_span text,
			struct npamp_inbound *in)
{
	struct npamp_msg *msg = &in->msg;
	int reason = decode(from, frame_type, text, msg);
	bool answered;

	npamp_assoc_assert_locked(from->assoc);
	if (!msg->kind) {
		npamp_count(from->assoc->nn, NPAMP_A_STATS_FRAMES_DROPPED, 1);
		return false;
	}
	if (msg->kind == NPAMP_REQUEST || msg->kind == NPAMP_NOTIFY)
		answered = take_opener(from, in, reason);
	else
		answered = take_later(from, in, reason);
	if (answered)
		msg->protocol = translate(from->assoc, msg->protocol);
	return answered;
}

/* Give the first message in the queue of @to as a frame's payload, if there is one. */
bool npamp_remote_output(struct npamp_end *to, struct npamp_msg *msg)
{
	static const u8 bare_http_end[] = { 0xa1, 0x01, 0x04 };
	struct npamp_carriage carriage;
	struct npamp_party *party;

	npamp_queue_trim(to);
	if (!to->queue.head)
		return false;
	npamp_queue_view(to, to->queue.head, msg);
	msg->protocol = translate(to->assoc, msg->protocol);
	party = to->queue.head->party;
	if (!party)
		return true;

	carriage = npamp_party_exchange(party)->carriage;
	msg->has_control = msg->kind == NPAMP_CANCEL ||
			   (npamp_carriage_is_stream(carriage) && msg->kind >= NPAMP_EVENT);
	if (msg->kind == NPAMP_CANCEL)
		msg->event_id = party->stream.last;
	if (msg->kind == NPAMP_END || msg->kind == NPAMP_CANCEL)
		msg->envelope_flags = NPAMP_ENVELOPE_FINAL;
	if (carriage.class != NPAMP_CARRIAGE_HTTP)
		return true;

	if (msg->kind == NPAMP_RESPONSE && !(msg->flags & NPAMP_F_MORE))
		msg->envelope_flags = NPAMP_ENVELOPE_FINAL;
	if (msg->kind == NPAMP_END && !msg->payload_len) {
		msg->payload = bare_http_end;
		msg->payload_len = sizeof(bare_http_end);
	}
	return true;
}

/*
 * Is it time to close the connection to the remote @end?  Closing ends it in
 * both directions, so after shutdown() that waits for what is still open.
 */
bool npamp_remote_is_finished(const struct npamp_end *end)
{
	return end->closed ||
	       ((end->peer->shutdown & SEND_SHUTDOWN) &&
		end->ids.count + end->peer->ids.count == end->assoc->remembered_count);
}
