// SPDX-License-Identifier: GPL-2.0

#include "npamp_assoc.h"
#include "npamp_bridge.h"
#include "socket/npamp_reason.h"

#define SESSION_COOKIE	1

static u8 class_of(const struct npamp_end *end)
{
	return READ_ONCE(end->opt->carried[0].class);
}

/* Can the plain socket @to be given @msg as a bare payload? */
bool npamp_plain_takes(const struct npamp_end *to, struct npamp_carriage carriage,
		       const struct npamp_msg *msg)
{
	if (msg->protocol != to->opt->carried[0].id)
		return false;
	if (carriage.class == NPAMP_CLASS_NLIP)
		return msg->kind != NPAMP_REQUEST || !to->plain.opened;
	return carriage.class == NPAMP_CLASS_OPAQUE &&
	       (msg->kind == NPAMP_REQUEST || msg->kind == NPAMP_RESPONSE ||
		msg->kind == NPAMP_ERROR);
}

void npamp_plain_note_session(struct npamp_end *end, u64 handle)
{
	if (!npamp_end_is_plain(end))
		return;
	end->plain.opened = true;
	end->plain.handle = handle;
}

static bool owes_reply(const struct npamp_end *end)
{
	return READ_ONCE(end->plain.answered) < READ_ONCE(end->plain.read);
}

/*
 * Replies must come in order, and only a plain peer is bound to send them so.
 * Sorting them here would hold the responder's memory for as long as we liked.
 */
bool npamp_plain_must_wait(const struct npamp_end *end)
{
	return npamp_end_is_plain(end) && class_of(end) == NPAMP_CLASS_OPAQUE &&
	       !npamp_end_is_plain(end->peer) &&
	       /* Without the lock this is a hint, which the lock's release corrects. */
	       data_race(end->ids.count) && !owes_reply(end);
}

static void address_message(struct npamp_end *from, struct npamp_msg *msg)
{
	const struct npamp_plain *plain = &from->plain;

	if (class_of(from) == NPAMP_CLASS_NLIP) {
		msg->kind = plain->opened ? NPAMP_EVENT : NPAMP_REQUEST;
		msg->handle = plain->handle;
		msg->cookie = plain->handle ? 0 : SESSION_COOKIE;
	} else if (owes_reply(from)) {
		msg->kind = NPAMP_RESPONSE;
		msg->handle = plain->answered + 1;
	} else {
		msg->kind = NPAMP_REQUEST;
	}
	msg->content = from->opt->plain_content;
	msg->label = msg->handle ? NPAMP_EFFECT_NONE : from->opt->plain_label;
}

/* @parcel has only its payload.  Returns as npamp_bridge_send(), or -EAGAIN. */
int npamp_plain_send(struct npamp_end *from, struct npamp_parcel *parcel)
{
	int reason;

	if (!from->opt->carried_count)
		return NPAMP_R_NO_AGREEMENT;
	if (class_of(from) != NPAMP_CLASS_NLIP && class_of(from) != NPAMP_CLASS_OPAQUE)
		return NPAMP_R_WRONG_KIND;
	if (npamp_plain_must_wait(from) && !npamp_end_send_refusal(from))
		return -EAGAIN;

	address_message(from, &parcel->msg);
	reason = npamp_bridge_send(from, parcel);
	/* The application never names an exchange, so a missing one was ended for it. */
	if (reason == NPAMP_R_NO_EXCHANGE)
		reason = NPAMP_R_CANCELLED;
	if (parcel->msg.kind == NPAMP_RESPONSE && (!reason || reason == NPAMP_R_CANCELLED))
		WRITE_ONCE(from->plain.answered, from->plain.answered + 1);
	return reason;
}

/*
 * An end that shuts down having sent nothing may still want to listen, which
 * takes a session.  If that is refused, there is nothing to listen to.
 */
void npamp_plain_open_silent(struct npamp_end *from)
{
	struct npamp_parcel parcel = {};

	if (!npamp_end_is_plain(from) || class_of(from) != NPAMP_CLASS_NLIP || from->plain.opened)
		return;
	parcel.buf = npamp_buffer_alloc(&from->pool, NPAMP_SLOT_SIZE);
	if (!parcel.buf)
		return;
	parcel.slot = parcel.buf->data;
	npamp_msg_set_body(&parcel.msg, parcel.buf->data + NPAMP_SLOT_SIZE);
	npamp_plain_send(from, &parcel);
	npamp_buffer_put(parcel.buf);
}

static bool ends_session(const struct npamp_end *end, const struct npamp_msg *msg)
{
	return end->plain.opened && msg->kind != NPAMP_REQUEST && msg->kind != NPAMP_EVENT;
}

/* What recv() returns for @msg: the length of a payload, 0 or an errno. */
int npamp_plain_result(struct npamp_end *end, const struct npamp_msg *msg)
{
	if (msg->kind == NPAMP_ERROR)
		return npamp_refuse_with(end->sk, npamp_reason_of_error(msg));
	return msg->payload_len || ends_session(end, msg) ? msg->payload_len : -ENODATA;
}

/* What recv() returns once the session has finished. */
int npamp_plain_ending(struct npamp_end *end)
{
	return end->plain.ending.reason ? npamp_refuse_with(end->sk, end->plain.ending) : 0;
}

void npamp_plain_consume(struct npamp_end *end, const struct npamp_msg *msg)
{
	struct npamp_plain *plain = &end->plain;

	if (ends_session(end, msg)) {
		if (msg->kind == NPAMP_ERROR)
			plain->ending = npamp_reason_of_error(msg);
		WRITE_ONCE(plain->finished, true);
		end->news |= NPAMP_NEWS_STATE;
	} else if (msg->kind == NPAMP_REQUEST && !plain->opened) {
		WRITE_ONCE(plain->read, msg->handle);
	}
}
