// SPDX-License-Identifier: GPL-2.0

#include <linux/sizes.h>

#include "proto/npamp_cbor.h"
#include "proto/npamp_wire.h"
#include "tcp/npamp_answer.h"

#define MAX_ECHO	SZ_1K
#define FIRST_WINDOW	SZ_1M

/* Draft-02, "Error/Alert Code Registry" */
#define ERROR_UNEXPECTED_MESSAGE	1
#define ERROR_REPLAY_DETECTED		3
#define ERROR_UNKNOWN_CHANNEL		4
#define ERROR_KEY_UPDATE_OUT_OF_ORDER	9

void npamp_control_init(struct npamp_control *control, bool flow_control)
{
	control->last_frame.type = NPAMP_FRAME_CLOSE;
	control->flow_control = flow_control;
	control->send_limit = FIRST_WINDOW;
}

static const struct npamp_generation *generation_of(const struct npamp_tcp *tcp)
{
	return tcp->end->assoc->generation;
}

/* Have the association end, with an ERROR frame if its generation has one. */
static int abort_with(struct npamp_tcp *tcp, u8 code)
{
	tcp->control.last_frame = (struct npamp_last_frame){
		.type = generation_of(tcp)->state_machine ? NPAMP_FRAME_ERROR : 0,
		.text = { 0xa2, 0x01, code, 0x02, 0x40 },	/* CBOR: {1: code, 2: h''} */
		.len = sizeof(tcp->control.last_frame.text),
	};
	return NPAMP_R_UNEXPECTED;
}

int npamp_control_unexpected(struct npamp_tcp *tcp)
{
	lockdep_assert_held(&tcp->end->assoc->lock);
	return abort_with(tcp, ERROR_UNEXPECTED_MESSAGE);
}

static int drop_frame(struct npamp_tcp *tcp)
{
	npamp_count(tcp->end->assoc->nn, NPAMP_A_STATS_FRAMES_DROPPED, 1);
	return 0;
}

static int take_misplaced(struct npamp_tcp *tcp)
{
	return generation_of(tcp)->state_machine ? npamp_control_unexpected(tcp) : drop_frame(tcp);
}

static int take_key_update(struct npamp_tcp *tcp, u16 channel, struct npamp_span text)
{
	u64 epoch;
	int err;

	if (!npamp_marker_read(text, NPAMP_TLV_KEY_UPDATE, &epoch) ||
	    epoch != npamp_cipher_key(&tcp->rx_cipher, channel)->epoch + 1)
		return abort_with(tcp, ERROR_KEY_UPDATE_OUT_OF_ORDER);
	npamp_count(tcp->end->assoc->nn, NPAMP_A_STATS_KEY_UPDATES, 1);
	err = npamp_cipher_update(&tcp->rx_cipher, channel);
	if (err)
		return npamp_tcp_reason(err);
	return npamp_answer_queue(tcp, NPAMP_FRAME_KEY_UPDATE_ACK, channel, text);
}

/* Acknowledgments may come in any order, and a ratchet reuses epochs, so we only count them. */
static int take_key_update_ack(struct npamp_tcp *tcp, u16 channel, struct npamp_span text)
{
	u32 *unacked = &tcp->control.updates_unacked[npamp_channel_index(channel)];
	u64 epoch;
	bool readable = npamp_marker_read(text, NPAMP_TLV_KEY_UPDATE, &epoch);

	if (!readable && generation_of(tcp)->state_machine)
		return abort_with(tcp, ERROR_KEY_UPDATE_OUT_OF_ORDER);
	if (!*unacked)
		return take_misplaced(tcp);
	--*unacked;
	if (readable && channel == NPAMP_CHANNEL_BRIDGE)
		npamp_barrier_note_ack(&tcp->barrier, epoch);
	if (tcp->barrier.waiting)
		tcp->end->wakeups |= NPAMP_WAKE_INPUT;
	return 0;
}

static int take_close(struct npamp_tcp *tcp, u16 channel, struct npamp_span text)
{
	if (generation_of(tcp)->state_machine && (channel != NPAMP_CHANNEL_CONTROL || text.len))
		return npamp_control_unexpected(tcp);
	tcp->control.last_frame.type = NPAMP_FRAME_CLOSE_ACK;
	tcp->control.last_frame.channel = channel;
	return NPAMP_R_PEER_CLOSED;
}

/* Nothing depends on CLOSE_ACK, since the peer's end of file follows. */
static int take_close_ack(struct npamp_tcp *tcp, struct npamp_span text)
{
	return tcp->output == NPAMP_OUTPUT_OPEN || text.len ? take_misplaced(tcp) : 0;
}

static bool read_error(struct npamp_span text, u64 *code)
{
	struct npamp_span context;
	u64 count, key = 0;

	return npamp_cbor_head(&text, NPAMP_CBOR_MAP, &count) && count == 2 &&
	       npamp_cbor_key(&text, &key) && key == 1 &&
	       npamp_cbor_head(&text, NPAMP_CBOR_UINT, code) && *code && *code <= U8_MAX &&
	       npamp_cbor_key(&text, &key) && key == 2 &&
	       npamp_cbor_string(&text, NPAMP_CBOR_BYTES, &context) && !text.len;
}

static int take_error(struct npamp_tcp *tcp, struct npamp_span text)
{
	u64 code;

	if (!generation_of(tcp)->state_machine || !read_error(text, &code))
		return take_misplaced(tcp);
	if (code == ERROR_REPLAY_DETECTED || code == ERROR_UNKNOWN_CHANNEL)
		return drop_frame(tcp);
	return NPAMP_R_PEER_ABORTED;
}

static int take_flow_update(struct npamp_tcp *tcp, struct npamp_span text)
{
	struct npamp_control *control = &tcp->control;

	if (!generation_of(tcp)->flow_control || text.len != sizeof(u64))
		return take_misplaced(tcp);
	control->flow_control = true;
	control->send_limit = max(control->send_limit, get_unaligned_be64(text.data));
	tcp->end->wakeups |= NPAMP_WAKE_INPUT;
	return 0;
}

/*
 * TCP's window is what holds a peer back, so the limit only has to stay a
 * largest frame ahead.  For the same reason no peer can be seen to pass it.
 */
int npamp_control_grant(struct npamp_tcp *tcp)
{
	struct npamp_control *control = &tcp->control;
	u8 limit[sizeof(u64)];

	lockdep_assert_held(&tcp->rx_lock);
	lockdep_assert_held(&tcp->end->assoc->lock);
	if (!control->flow_control || control->receive_limit >= control->received + NPAMP_MAX_FRAME)
		return 0;
	control->receive_limit = control->received + 2 * NPAMP_MAX_FRAME;
	put_unaligned_be64(control->receive_limit, limit);
	return npamp_answer_queue(tcp, NPAMP_FRAME_FLOW_UPDATE, NPAMP_CHANNEL_CONTROL,
				  (struct npamp_span){ limit, sizeof(limit) });
}

/* Take a frame of which npamp_control_takes() is true.  It may change the keys of the next. */
int npamp_control_input(struct npamp_tcp *tcp, u16 type, u16 channel, struct npamp_span text)
{
	lockdep_assert_held(&tcp->rx_lock);
	lockdep_assert_held(&tcp->end->assoc->lock);
	switch (type) {
	case NPAMP_FRAME_PING:
		text.len = text.len <= MAX_ECHO ? text.len : 0;
		return npamp_answer_queue(tcp, NPAMP_FRAME_PONG, channel, text);
	case NPAMP_FRAME_PONG:
		return 0;
	case NPAMP_FRAME_KEY_UPDATE:
		return take_key_update(tcp, channel, text);
	case NPAMP_FRAME_KEY_UPDATE_ACK:
		return take_key_update_ack(tcp, channel, text);
	case NPAMP_FRAME_CLOSE:
		return take_close(tcp, channel, text);
	}
	if (channel != NPAMP_CHANNEL_CONTROL)
		return take_misplaced(tcp);

	switch (type) {
	case NPAMP_FRAME_CLOSE_ACK:
		return take_close_ack(tcp, text);
	case NPAMP_FRAME_ERROR:
		return take_error(tcp, text);
	case NPAMP_FRAME_FLOW_UPDATE:
		return take_flow_update(tcp, text);
	case NPAMP_FRAME_RATCHET ... NPAMP_FRAME_REKEM_ACK:
		return npamp_ratchet_input(tcp, type, text);
	}
	return take_misplaced(tcp);
}
