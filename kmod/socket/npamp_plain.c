// SPDX-License-Identifier: GPL-2.0

#include "npamp_bridge.h"
#include "socket/npamp_reason.h"
#include "socket/npamp_socket.h"

#define SESSION_COOKIE	1

static struct npamp_plain *state_of(const struct npamp_end *end)
{
	return &npamp_sk(end->sk)->plain;
}

/* Plain mode uses the socket's first agreement. */
static const struct npamp_mapping *mapping_of(const struct npamp_end *end)
{
	return npamp_mapping_of(READ_ONCE(end->opt->carried[0].class));
}

static bool is_opaque(const struct npamp_end *end)
{
	return mapping_of(end)->carriage == NPAMP_CARRIAGE_OPAQUE;
}

/* Between hosts both ends can open their session at once, each before it hears of the other's. */
static bool may_cross(const struct npamp_end *end)
{
	struct npamp_link *own = npamp_table_find(&end->cookies, SESSION_COOKIE);

	return own && !npamp_end_is_local(end->peer) && !state_of(end)->crossed &&
	       !npamp_party_other(container_of(own, struct npamp_party, name))->stream.content;
}

/* Can the plain socket @to be given @msg as a bare payload? */
static bool takes(const struct npamp_end *to, struct npamp_carriage carriage,
		  const struct npamp_msg *msg)
{
	if (msg->protocol != to->opt->carried[0].id)
		return false;
	if (carriage.session)
		return msg->kind != NPAMP_REQUEST || !state_of(to)->opened || may_cross(to);
	return carriage.class == NPAMP_CARRIAGE_OPAQUE &&
	       (msg->kind == NPAMP_REQUEST || msg->kind == NPAMP_RESPONSE ||
		msg->kind == NPAMP_ERROR);
}

static void session_opened(struct npamp_end *end, u64 handle)
{
	struct npamp_plain *plain = state_of(end);

	plain->crossed = plain->opened;
	if (!plain->opened)
		plain->handle = handle;
	plain->opened = true;
}

static u64 last_answered(const struct npamp_end *end)
{
	return READ_ONCE(state_of(end)->answered);
}

static bool owes_reply(const struct npamp_end *end)
{
	return last_answered(end) < READ_ONCE(state_of(end)->read);
}

/*
 * Replies must come in order, and only a plain peer is bound to send them so.
 * Sorting them here would hold the responder's memory for as long as we liked.
 */
static bool must_wait(const struct npamp_end *end)
{
	return !npamp_end_is_plain(end->peer) && is_opaque(end) &&
	       /* Without the lock this is a hint, which the lock's release corrects. */
	       data_race(end->ids.count) && !owes_reply(end);
}

const struct npamp_adapter npamp_plain_adapter = {
	.takes = takes,
	.session_opened = session_opened,
	.must_wait = must_wait,
	.last_answered = last_answered,
};

static void address_message(struct npamp_end *from, struct npamp_msg *msg)
{
	const struct npamp_plain *plain = state_of(from);

	if (mapping_of(from)->session_method) {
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

/* @in has only its payload.  Returns as npamp_bridge_send(), or -EAGAIN. */
int npamp_plain_send(struct npamp_end *from, struct npamp_inbound *in)
{
	int reason;

	npamp_assoc_assert_locked(from->assoc);
	if (!from->opt->carried_count)
		return NPAMP_R_NO_AGREEMENT;
	if (!mapping_of(from)->session_method && !is_opaque(from))
		return NPAMP_R_WRONG_KIND;
	if (must_wait(from) && !npamp_end_send_refusal(from))
		return -EAGAIN;

	address_message(from, &in->msg);
	reason = npamp_bridge_send(from, in);
	/* The application never names an exchange, so a missing one was ended for it. */
	if (reason == NPAMP_R_NO_EXCHANGE)
		reason = NPAMP_R_CANCELLED;
	if (in->msg.kind == NPAMP_RESPONSE && (!reason || reason == NPAMP_R_CANCELLED))
		WRITE_ONCE(state_of(from)->answered, in->msg.handle);
	return reason;
}

/*
 * An end that shuts down having sent nothing may still want to listen, which
 * takes a session.  If that is refused, there is nothing to listen to.
 * This function takes the lock itself, since it allocates first.
 */
void npamp_plain_open_silent(struct npamp_end *from)
{
	struct npamp_inbound in = {};

	if (!npamp_end_is_plain(from) || !mapping_of(from)->session_method)
		return;
	in.buf = npamp_buffer_alloc(&from->pool, NPAMP_SLOT_SIZE);
	if (!in.buf)
		return;
	in.slot = in.buf->data;
	npamp_msg_set_body(&in.msg, in.buf->data + NPAMP_SLOT_SIZE);
	npamp_assoc_lock(from->assoc);
	if (npamp_end_is_plain(from) && !state_of(from)->opened)
		npamp_plain_send(from, &in);
	npamp_buffer_put(in.buf);
	npamp_assoc_commit(from->assoc);
}

static bool ends_session(const struct npamp_end *end, const struct npamp_msg *msg)
{
	return state_of(end)->opened && msg->kind != NPAMP_REQUEST && msg->kind != NPAMP_EVENT;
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
	struct npamp_refusal ending = state_of(end)->ending;

	return ending.reason ? npamp_refuse_with(end->sk, ending) : 0;
}

void npamp_plain_consume(struct npamp_end *end, const struct npamp_msg *msg)
{
	struct npamp_plain *plain = state_of(end);

	if (ends_session(end, msg)) {
		if (msg->kind == NPAMP_ERROR)
			plain->ending = npamp_reason_of_error(msg);
		WRITE_ONCE(end->input_done, true);
		end->wakeups |= NPAMP_WAKE_STATE;
	} else if (msg->kind == NPAMP_REQUEST && !plain->opened) {
		WRITE_ONCE(plain->read, msg->handle);
	}
}
