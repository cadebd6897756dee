// SPDX-License-Identifier: GPL-2.0

#include <linux/sched/mm.h>
#include <linux/sizes.h>

#include "npamp_limits.h"
#include "npamp_remote.h"
#include "npamp_socket.h"
#include "npamp_tcp_rx.h"
#include "npamp_tcp_tx.h"
#include "npamp_tls.h"
#include "npamp_wire.h"

#define READ_LEAST	SZ_512
#define READ_MOST	SZ_128K
/* Small frames are opened this many octets at a time, into one buffer. */
#define BATCH		(SZ_32K - sizeof(struct npamp_buffer))
#define MAX_ECHO	SZ_1K
/* A caller's turn, after which the worker goes on. */
#define MAX_READS	32

/* An opened frame.  This is in its slot, and its plaintext follows that. */
struct opened {
	u32 len;
	u16 type;
	u16 channel;
};

static_assert(sizeof(struct opened) + NPAMP_OPEN_HEADROOM <= NPAMP_SLOT_SIZE);

static size_t opened_size(size_t len)
{
	return NPAMP_SLOT_SIZE + NPAMP_ALIGN(len);
}

/* Returns 1 if a whole frame is staged at @at, 0 if part of one is, or -EBADMSG. */
static int peek_frame(const struct npamp_staged *rx, u32 at, struct npamp_frame *frame)
{
	if (rx->end - at < NPAMP_FRAME_HEADER)
		return 0;
	/* COMP and FRAG have no defined algorithm. */
	if (!npamp_frame_read(rx->buf->data + at, frame) ||
	    (frame->flags & ~NPAMP_FRAME_URG) != NPAMP_FRAME_ENC || frame->len < NPAMP_FRAME_TAG ||
	    frame->len > READ_ONCE(npamp_limits.max_frame) - NPAMP_FRAME_HEADER)
		return -EBADMSG;
	return rx->end - at - NPAMP_FRAME_HEADER >= frame->len;
}

/* The next frame on the channel is under the next key, so this cannot wait. */
static int follow_key_update(struct npamp_tcp *tcp, u16 channel, struct npamp_span text)
{
	struct npamp_tlv marker;

	if (!npamp_tlv_take(&text, &marker) || text.len || marker.type != NPAMP_TLV_KEY_UPDATE ||
	    marker.value.len != sizeof(u64) ||
	    get_unaligned_be64(marker.value.data) !=
	    npamp_cipher_key(&tcp->rx_cipher, channel)->epoch + 1)
		return -EBADMSG;
	npamp_count(tcp->end->assoc->nn, NPAMP_A_STATS_KEY_UPDATES, 1);
	return npamp_cipher_update(&tcp->rx_cipher, channel);
}

static int open_frame(struct npamp_tcp *tcp, const struct npamp_frame *frame, u8 *slot)
{
	struct npamp_span text = { slot + NPAMP_SLOT_SIZE, frame->len - NPAMP_FRAME_TAG };
	int err;

	err = npamp_cipher_open(&tcp->rx_cipher, tcp->rx.buf->data + tcp->rx.start, frame,
				slot + NPAMP_SLOT_SIZE);
	if (!err && frame->type == NPAMP_FRAME_KEY_UPDATE)
		err = follow_key_update(tcp, frame->channel, text);
	*(struct opened *)slot = (struct opened){ text.len, frame->type, frame->channel };
	return err;
}

/* Open whole frames, from the one in @frame, while they fit.  Counts them in @used. */
static int open_frames(struct npamp_tcp *tcp, struct npamp_frame *frame, u8 *out, size_t room,
		       size_t *used)
{
	struct npamp_staged *rx = &tcp->rx;
	int ret;

	do {
		size_t size = opened_size(frame->len - NPAMP_FRAME_TAG);

		if (!npamp_channel_is_carried(frame->channel)) {
			npamp_count(tcp->end->assoc->nn, NPAMP_A_STATS_FRAMES_DROPPED, 1);
		} else if (*used + size <= room) {
			ret = open_frame(tcp, frame, out + *used);
			if (ret)
				return ret;
			*used += size;
		} else {
			return 0;
		}
		rx->start += NPAMP_FRAME_HEADER + frame->len;
		ret = peek_frame(rx, rx->start, frame);
	} while (ret > 0);
	return ret;
}

static int echo(struct npamp_tcp *tcp, u16 type, u16 channel, struct npamp_span text)
{
	size_t len = text.len <= MAX_ECHO ? text.len : 0;
	u8 *out = npamp_tcp_answer(tcp, type, channel, len);

	if (!out)
		return NPAMP_R_PEER_DEAF;
	memcpy(out, text.data, len);
	return 0;
}

static int take_bridge_frame(struct npamp_tcp *tcp, u16 type, struct npamp_span text,
			     struct npamp_parcel *parcel)
{
	u8 *out;

	if (!npamp_remote_input(tcp->end, type, text, parcel))
		return 0;
	out = npamp_tcp_answer(tcp, npamp_wire_frame_type(&parcel->msg), NPAMP_CHANNEL_BRIDGE,
			       npamp_wire_head_len(&parcel->msg));
	if (!out)
		return NPAMP_R_PEER_DEAF;
	npamp_wire_write_head(out, &parcel->msg);
	return 0;
}

/* Returns 0, or the reason why the remote end is gone. */
static int take_frame(struct npamp_tcp *tcp, struct opened frame, struct npamp_parcel *parcel)
{
	struct npamp_span text = { (u8 *)parcel->slot + NPAMP_SLOT_SIZE, frame.len };

	switch (frame.type) {
	case NPAMP_FRAME_PING:
		return echo(tcp, NPAMP_FRAME_PONG, frame.channel, text);
	case NPAMP_FRAME_KEY_UPDATE:
		return echo(tcp, NPAMP_FRAME_KEY_UPDATE_ACK, frame.channel, text);
	case NPAMP_FRAME_CLOSE:
		return echo(tcp, NPAMP_FRAME_CLOSE_ACK, frame.channel, text) ?: NPAMP_R_PEER_CLOSED;
	case NPAMP_FRAME_PONG:
	case NPAMP_FRAME_KEY_UPDATE_ACK:
	case NPAMP_FRAME_CLOSE_ACK:
		return 0;
	}
	if (frame.channel == NPAMP_CHANNEL_BRIDGE)
		return take_bridge_frame(tcp, frame.type, text, parcel);
	npamp_count(tcp->end->assoc->nn, NPAMP_A_STATS_FRAMES_DROPPED, 1);
	return 0;
}

static bool discards_input(const struct npamp_tcp *tcp)
{
	return READ_ONCE(tcp->end->closed) || READ_ONCE(tcp->end->peer->closed);
}

/* Open one buffer's worth of frames, from the one in @frame, and pass them on. */
static int take_batch(struct npamp_tcp *tcp, struct npamp_frame *frame)
{
	size_t first = opened_size(frame->len - NPAMP_FRAME_TAG), used = 0, room;
	size_t rest = tcp->rx.end - tcp->rx.start - NPAMP_FRAME_HEADER - frame->len;
	struct npamp_assoc *assoc = tcp->end->assoc;
	struct npamp_parcel parcel;
	int err, reason = 0;

	/* A slot is a little larger than the header and tag that it replaces. */
	room = max(first, min(first + rest + rest / 4, BATCH));
	parcel.buf = npamp_buffer_alloc(&tcp->end->pool, room);
	if (!parcel.buf)
		return NPAMP_R_NO_MEMORY;
	err = open_frames(tcp, frame, parcel.buf->data, room, &used);

	/* The frames before a bad one are authentic, and are delivered. */
	npamp_assoc_lock(assoc);
	for (size_t at = 0; at < used && !reason && !discards_input(tcp);) {
		struct opened opened = *(struct opened *)(parcel.buf->data + at);

		parcel.slot = parcel.buf->data + at;
		at += opened_size(opened.len);
		reason = take_frame(tcp, opened, &parcel);
	}
	npamp_buffer_put(parcel.buf);
	npamp_assoc_unlock(assoc);
	return reason ?: err ? npamp_tcp_reason(err) : 0;
}

/* Take every whole frame.  @wanted becomes the size of the next, if that is known. */
static int take_staged(struct npamp_tcp *tcp, size_t *wanted)
{
	struct npamp_frame frame;
	int ret;

	while (!discards_input(tcp)) {
		frame.len = 0;
		ret = peek_frame(&tcp->rx, tcp->rx.start, &frame);
		*wanted = NPAMP_FRAME_HEADER + frame.len;
		if (ret <= 0)
			return ret ? NPAMP_R_FRAME : 0;
		ret = take_batch(tcp, &frame);
		if (ret)
			return ret;
	}
	tcp->rx.start = tcp->rx.end;
	return 0;
}

/*
 * Make room for what has arrived.  A frame of @wanted octets that arrives
 * slowly doubles its buffer, so memory follows the octets and not its word.
 */
static int make_room(struct npamp_tcp *tcp, size_t wanted)
{
	struct npamp_staged *rx = &tcp->rx;
	size_t have = rx->end - rx->start;
	size_t more = clamp_t(size_t, npamp_tls_arrived(tcp->sock), READ_LEAST, READ_MOST);
	size_t room = rx->buf ? npamp_buffer_room(rx->buf) : 0;
	struct npamp_buffer *buf = rx->buf;

	if (room - rx->end >= more || (room - rx->start >= wanted + READ_LEAST && have))
		return 0;
	if (room < have + more) {
		more = max(more, wanted > have ? min(wanted - have + READ_LEAST, have) : 0);
		buf = npamp_buffer_alloc(&tcp->staging, have + more);
		if (!buf)
			return -ENOMEM;
	}
	if (have)
		memmove(buf->data, rx->buf->data + rx->start, have);
	if (buf != rx->buf)
		npamp_staged_free(rx);
	*rx = (struct npamp_staged){ .buf = buf, .end = have };
	return 0;
}

static void end_input(struct npamp_tcp *tcp, int err)
{
	enum npamp_reason reason = NPAMP_R_LINK;

	if (!err && !READ_ONCE(tcp->output_failed))
		reason = tcp->rx.start == tcp->rx.end ? NPAMP_R_PEER_CLOSED : NPAMP_R_FRAME;
	else if (err == -EKEYEXPIRED)
		reason = NPAMP_R_TLS_REKEY;
	else if (err == -ENOMEM)
		reason = NPAMP_R_NO_MEMORY;
	WRITE_ONCE(tcp->input_ended, true);
	npamp_tcp_end(tcp, reason);
}

/* Returns true if there may be more to read. */
static bool read_once(struct npamp_tcp *tcp, size_t wanted)
{
	struct npamp_staged *rx = &tcp->rx;
	int got = make_room(tcp, wanted);
	size_t room = 0;

	if (!got) {
		room = npamp_buffer_room(rx->buf) - rx->end;
		got = npamp_tls_receive(tcp->sock, rx->buf->data + rx->end, room);
	}
	if (got > 0) {
		rx->end += got;
		/* kTLS announces each record that this same read went on to take. */
		clear_bit(NPAMP_TCP_INPUT, &tcp->flags);
		smp_mb__after_atomic();	/* before looking for what the bit stood for */
		return got == room || npamp_tls_has_more(tcp->sock) || READ_ONCE(tcp->output_failed);
	}
	if (got != -EINTR && (got != -EAGAIN || READ_ONCE(tcp->output_failed)))
		end_input(tcp, got);
	return got == -EINTR;
}

/* Returns true if it stopped only to give others a turn. */
static bool receive(struct npamp_tcp *tcp)
{
	size_t wanted = 0;
	bool more = true;

	for (unsigned int reads = 0; ; reads++) {
		int reason = take_staged(tcp, &wanted);

		if (reason) {
			npamp_tcp_end(tcp, reason);
			tcp->rx.start = tcp->rx.end;
		}
		/* While the socket is full, TCP's window holds the peer back. */
		if (!more || READ_ONCE(tcp->broken) || !npamp_end_await_room(tcp->end, false))
			return false;
		if (reads == MAX_READS)
			return true;
		more = read_once(tcp, wanted);
	}
}

/* Take what has arrived.  No lock may be held. */
void npamp_tcp_receive(struct npamp_tcp *tcp)
{
	struct mem_cgroup *memcg = set_active_memcg(tcp->memcg);
	bool again = false;

	mutex_lock(&tcp->rx_lock);
	set_bit(NPAMP_TCP_READING, &tcp->flags);
	if (test_and_clear_bit(NPAMP_TCP_INPUT, &tcp->flags) && tcp->sock && !tcp->input_ended) {
		again = receive(tcp);
		if (tcp->rx.start == tcp->rx.end)
			npamp_staged_free(&tcp->rx);
	}
	clear_bit(NPAMP_TCP_READING, &tcp->flags);
	mutex_unlock(&tcp->rx_lock);
	set_active_memcg(memcg);

	/* Pairs with npamp_tcp_input(). */
	smp_mb();
	if (again || test_bit(NPAMP_TCP_INPUT, &tcp->flags))
		npamp_tcp_input(tcp);
}

/* Wait until the local end has something to read, and fetch it ourselves. */
int npamp_tcp_wait_readable(struct npamp_tcp *tcp, long *timeo)
{
	struct npamp_end *local = tcp->end->peer;
	int err = 0;

	while (!npamp_end_is_readable(local)) {
		if (err)
			return err;
		err = npamp_sock_wait(&tcp->readers, npamp_end_is_readable(local) ||
				      test_bit(NPAMP_TCP_INPUT, &tcp->flags), timeo);
		/* Pairs with npamp_tcp_input(), which may have counted on us. */
		smp_mb();
		if (test_bit(NPAMP_TCP_INPUT, &tcp->flags))
			npamp_tcp_receive(tcp);
		/* Frames that hold nothing for us could keep us from ever sleeping. */
		if (!err && (!*timeo || signal_pending(current)))
			err = *timeo ? sock_intr_errno(*timeo) : -EAGAIN;
		cond_resched();
	}
	return 0;
}
