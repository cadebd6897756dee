// SPDX-License-Identifier: GPL-2.0

#include <linux/sched/mm.h>
#include <linux/sizes.h>

#include "proto/npamp_limits.h"
#include "proto/npamp_wire.h"
#include "socket/npamp_socket.h"
#include "tcp/npamp_advertiser.h"
#include "tcp/npamp_answer.h"
#include "tcp/npamp_inet.h"
#include "tcp/npamp_remote.h"
#include "tcp/npamp_subscriber.h"
#include "tcp/npamp_tcp_rx.h"

#define READ_LEAST	SZ_512
#define READ_MOST	SZ_128K
#define MAX_RECORD	(NPAMP_TLS_HEADER + NPAMP_TLS_MAX_CONTENT + NPAMP_TLS_TRAILER)
/* Small frames are opened this many octets at a time, into one buffer. */
#define BATCH		(SZ_32K - sizeof(struct npamp_buffer))
/* A caller's turn, after which the worker goes on. */
#define MAX_READS	32
/* The text of a transport error that the module makes. */
#define MAX_ERROR_TEXT	64

/* An opened frame has this in its slot, where its message will be, and then its plaintext. */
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

static size_t slot_size(const struct npamp_frame *frame)
{
	return opened_size(frame->len - min_t(u32, frame->len, NPAMP_FRAME_TAG));
}

/* Returns 1 if a whole frame is staged, 0 if part of one is, or -EBADMSG. */
static int peek_frame(const struct npamp_tcp *tcp, struct npamp_frame *frame)
{
	u8 known_flags = NPAMP_FRAME_ENC | tcp->end->assoc->generation->optional_flags;
	const struct npamp_staged *rx = &tcp->rx;

	if (rx->end - rx->start < NPAMP_FRAME_HEADER)
		return 0;
	/* COMP and FRAG have no defined algorithm. */
	if (!npamp_frame_read(rx->buf->data + rx->start, frame) || (frame->flags & ~known_flags) ||
	    frame->len > READ_ONCE(npamp_limits.max_frame) - NPAMP_FRAME_HEADER)
		return -EBADMSG;
	return rx->end - rx->start - NPAMP_FRAME_HEADER >= frame->len;
}

/* Returns 1 if the frame is now in @slot, 0 if it has been dropped, or an errno. */
static int open_frame(struct npamp_tcp *tcp, const struct npamp_frame *frame, u8 *slot)
{
	u8 *header = tcp->rx.buf->data + tcp->rx.start, *text = slot + NPAMP_SLOT_SIZE;
	bool sealed = (frame->flags & NPAMP_FRAME_ENC) && frame->len >= NPAMP_FRAME_TAG;
	struct npamp_assoc *assoc = tcp->end->assoc;
	int err;

	if (sealed && !npamp_channel_is_carried(frame->channel))
		goto drop;
	err = sealed ? npamp_cipher_open(&tcp->rx_cipher, header, frame, text) : -EBADMSG;
	/* After a gap every frame would be dropped, and the association would stall for ever. */
	if (err == -EBADMSG && assoc->generation->drops_forgeries &&
	    !(sealed && npamp_cipher_follows_gap(&tcp->rx_cipher, header, frame, text)))
		goto drop;
	*(struct opened *)slot = (struct opened){
		frame->len - NPAMP_FRAME_TAG, frame->type, frame->channel
	};
	return err ?: 1;

drop:
	npamp_count(assoc->nn, NPAMP_A_STATS_FRAMES_DROPPED, 1);
	return 0;
}

/* Open whole frames, from the one in @frame, while they fit.  Counts them in @used. */
static int open_frames(struct npamp_tcp *tcp, struct npamp_frame *frame, u8 *out, size_t room,
		       size_t *used)
{
	int ret = 1;

	while (ret > 0 && *used + slot_size(frame) <= room) {
		ret = open_frame(tcp, frame, out + *used);
		if (ret < 0)
			return ret;
		*used += ret ? slot_size(frame) : 0;
		tcp->rx.start += NPAMP_FRAME_HEADER + frame->len;
		if (frame->channel != NPAMP_CHANNEL_CONTROL)
			tcp->control.received += frame->len;
		/* A control frame may change the key of the next frame. */
		if (ret && npamp_control_takes(frame->type, frame->channel))
			return 0;
		ret = peek_frame(tcp, frame);
	}
	return min(ret, 0);
}

static noinline_for_stack int send_error(struct npamp_tcp *tcp, const struct npamp_msg *msg)
{
	u8 text[NPAMP_WIRE_ERROR_MAX + MAX_ERROR_TEXT];
	u8 *end = npamp_wire_write_head(text, msg, tcp->end->assoc->generation);

	if (WARN_ON_ONCE(msg->payload_len > MAX_ERROR_TEXT))
		return NPAMP_R_LINK;
	if (msg->payload_len)
		memcpy(end, msg->payload, msg->payload_len);
	end += msg->payload_len;
	return npamp_answer_queue(tcp, npamp_wire_frame_type(msg), NPAMP_CHANNEL_BRIDGE,
				  (struct npamp_span){ text, end - text });
}

/* Announcements are advisory, and only a subscription keeps a catalog true, so they are dropped. */
static noinline int take_discovery(struct npamp_tcp *tcp, u16 type, struct npamp_span text)
{
	struct npamp_disc_filter filter;
	struct npamp_disc disc;
	int code = npamp_disc_read(type, text, &disc, &filter);

	if (type == NPAMP_DISC_QUERY || type == NPAMP_DISC_SUBSCRIBE)
		code = code ?: npamp_advertiser_input(tcp, &disc, &filter);
	else if (type == NPAMP_DISC_UNSUBSCRIBE && !code)
		code = npamp_advertiser_input(tcp, &disc, &filter);
	else if (type == NPAMP_DISC_RESULT || type == NPAMP_DISC_UPDATE || type == NPAMP_DISC_ERROR)
		code = npamp_subscriber_input(tcp, &disc, code);
	else
		code = -EOPNOTSUPP;

	if (code > 0 && disc.corr.len) {
		disc.type = NPAMP_DISC_ERROR;
		disc.code = code;
		return npamp_answer_queue_disc(tcp, &disc);
	}
	if (code)
		npamp_count(tcp->end->assoc->nn, NPAMP_A_STATS_FRAMES_DROPPED, 1);
	return 0;
}

/* Returns 0, or the reason why the remote end is gone. */
static int take_frame(struct npamp_tcp *tcp, struct opened frame, struct npamp_inbound *in)
{
	struct npamp_span text = { (u8 *)in->slot + NPAMP_SLOT_SIZE, frame.len };

	if (npamp_control_takes(frame.type, frame.channel))
		return npamp_control_input(tcp, frame.type, frame.channel, text);
	if (tcp->end->peer->closed)
		return 0;
	if (unlikely(frame.channel == NPAMP_CHANNEL_DISCOVERY))
		return take_discovery(tcp, frame.type, text);
	if (!npamp_remote_input(tcp->end, frame.type, text, in))
		return 0;
	return send_error(tcp, &in->msg);
}

/* A closed socket's last messages may still need the peer's credit. */
static bool discards_input(const struct npamp_tcp *tcp)
{
	return READ_ONCE(tcp->end->closed) ||
	       (READ_ONCE(tcp->end->peer->closed) && READ_ONCE(tcp->output) != NPAMP_OUTPUT_OPEN);
}

/* Why input stops, or may go on. */
enum input_state {
	INPUT_WANTED,	/* every whole frame has been taken */
	INPUT_IDLE,	/* until npamp_tcp_input() is called again */
	INPUT_YIELD,	/* it is somebody else's turn */
};

static enum input_state fail_input(struct npamp_tcp *tcp, enum npamp_reason reason)
{
	npamp_tcp_end(tcp, reason);
	tcp->rx.start = tcp->rx.end;
	return READ_ONCE(tcp->broken) ? INPUT_IDLE : INPUT_WANTED;
}

static enum input_state lack_memory(struct npamp_tcp *tcp)
{
	if (npamp_tcp_leave_to_worker(tcp, -ENOMEM))
		return INPUT_YIELD;
	return fail_input(tcp, NPAMP_R_NO_MEMORY);
}

/* Pass on the @used octets of opened frames in the buffer of @in, and let go of it. */
static int take_opened(struct npamp_tcp *tcp, struct npamp_inbound *in, size_t used)
{
	struct npamp_assoc *assoc = tcp->end->assoc;
	int reason = 0;

	npamp_assoc_lock(assoc);
	for (size_t at = 0; at < used && !reason && !discards_input(tcp);) {
		struct opened opened = *(struct opened *)(in->buf->data + at);

		in->slot = in->buf->data + at;
		at += opened_size(opened.len);
		reason = take_frame(tcp, opened, in);
	}
	reason = reason ?: npamp_control_grant(tcp);
	npamp_buffer_put(in->buf);
	npamp_assoc_commit(assoc);
	return reason;
}

/* Open one buffer's worth of frames, from the one in @frame, and pass them on. */
static enum input_state take_batch(struct npamp_tcp *tcp, struct npamp_frame *frame)
{
	size_t rest = tcp->rx.end - tcp->rx.start - NPAMP_FRAME_HEADER - frame->len;
	size_t first = slot_size(frame), used = 0, room;
	struct npamp_inbound in __uninitialized;
	int err, reason;

	/* A slot is a little larger than the header and tag that it replaces. */
	room = max(first, min(first + rest + rest / 4, BATCH));
	in.buf = npamp_buffer_alloc(&tcp->end->pool, room);
	if (!in.buf)
		return lack_memory(tcp);
	err = open_frames(tcp, frame, in.buf->data, room, &used);
	if (used)
		tcp->unconfirmed = false;

	/* The frames before a bad one are authentic, and are delivered. */
	reason = take_opened(tcp, &in, used);
	if (!reason && err)
		reason = npamp_tcp_reason(err);
	return reason ? fail_input(tcp, reason) : INPUT_WANTED;
}

/* A listener's backlog must not hold a largest frame for each connection in it. */
static bool awaits_accept(const struct npamp_tcp *tcp)
{
	const struct npamp_end *local = tcp->end->peer;

	return !READ_ONCE(local->sk->sk_socket) && !READ_ONCE(local->closed);
}

/* Take every whole frame.  @wanted becomes the size of the next, if that is known. */
static enum input_state take_staged(struct npamp_tcp *tcp, size_t *wanted)
{
	enum input_state state = INPUT_WANTED;
	struct npamp_frame frame;
	int ret;

	while (state == INPUT_WANTED && !discards_input(tcp)) {
		ret = tcp->ratchet.paused ? npamp_ratchet_resume(tcp) : 0;
		if (ret)
			return fail_input(tcp, npamp_tcp_reason(ret));
		/* While the socket is full, TCP's window holds the peer back. */
		if (tcp->ratchet.paused || !npamp_end_await_room(tcp->end, false))
			return INPUT_IDLE;

		frame.len = 0;
		ret = peek_frame(tcp, &frame);
		*wanted = NPAMP_FRAME_HEADER + frame.len;
		if (!ret && *wanted > READ_MOST && awaits_accept(tcp))
			return INPUT_IDLE;
		if (ret <= 0)
			return ret ? fail_input(tcp, NPAMP_R_FRAME) : INPUT_WANTED;
		state = take_batch(tcp, &frame);
	}
	if (state == INPUT_WANTED)
		tcp->rx.start = tcp->rx.end;
	return state;
}

/*
 * Make room for what has arrived.  A frame of @wanted octets that arrives slowly
 * doubles its buffer, so memory follows the octets and not the announced length.
 */
static bool make_room(struct npamp_tcp *tcp, size_t wanted)
{
	struct npamp_staged *rx = &tcp->rx;
	size_t frames = rx->end - rx->start, have = frames + tcp->rx_sealed;
	size_t more = clamp_t(size_t, npamp_inet_unread(tcp->sock), READ_LEAST, READ_MOST);
	size_t room = rx->buf ? npamp_buffer_room(rx->buf) : 0;
	/* The record that completes the frame may reach beyond it. */
	size_t enough = wanted + MAX_RECORD;
	struct npamp_buffer *buf = rx->buf;

	if ((frames && room - rx->start >= enough) || room - rx->start - have >= more)
		return true;
	/* What is there slides to the front, of a larger buffer if need be. */
	if (room < have + more) {
		more = max(more, enough > have ? min(enough - have, have) : 0);
		buf = npamp_buffer_alloc(&tcp->end->assoc->scratch, have + more);
		if (!buf)
			return false;
	}
	if (have)
		memmove(buf->data, rx->buf->data + rx->start, have);
	if (buf != rx->buf)
		npamp_staged_free(rx);
	*rx = (struct npamp_staged){ .buf = buf, .end = frames };
	return true;
}

/*
 * A server checks the client's key last, and refuses it by hanging up.  One that
 * has admitted us and closes in good order sends CLOSE or close_notify first.
 */
static bool key_was_refused(const struct npamp_tcp *tcp)
{
	int err = tcp->input_error;

	return tcp->unconfirmed && (err == -ENODATA || err == -ECONNRESET || err == -EPIPE) &&
	       time_before(jiffies,
			   tcp->established + READ_ONCE(npamp_limits.handshake_seconds) * HZ);
}

/*
 * The error is -ENODATA for TCP's end of file, or else TCP's or npamp_tls_open()'s own.
 * Anyone on the path can forge a FIN, so that alone is no orderly end: close_notify must
 * come before it, or a CLOSE frame from either side.
 */
static void end_input(struct npamp_tcp *tcp)
{
	bool cut = tcp->rx.start != tcp->rx.end || tcp->rx_sealed;
	enum npamp_reason reason = NPAMP_R_LINK;
	int err = tcp->input_error;
	bool at_end;

	at_end = (err == -ENODATA || err == -ESHUTDOWN) && !READ_ONCE(tcp->output_failed);
	if (key_was_refused(tcp))
		reason = NPAMP_R_KEY_REFUSED;
	else if (at_end && cut)
		reason = NPAMP_R_FRAME;
	else if (at_end && (err == -ESHUTDOWN || READ_ONCE(tcp->closing)))
		reason = NPAMP_R_PEER_CLOSED;
	else if (err == -ENOMEM)
		reason = NPAMP_R_NO_MEMORY;
	WRITE_ONCE(tcp->input_ended, true);
	fail_input(tcp, reason);
}

/* Open the whole records among the @len octets after the staged frames, and add their data. */
static int open_records(struct npamp_tcp *tcp, size_t len)
{
	struct npamp_staged *rx = &tcp->rx;
	u8 *base = rx->buf->data, *record = base + rx->end;
	struct npamp_span data;
	int size;

	while ((size = npamp_tls_open(&tcp->tls, record, len, &data)) > 0) {
		if (rx->start == rx->end) {
			rx->start = data.data - base;
			rx->end = rx->start;
		} else {
			memmove(base + rx->end, data.data, data.len);
		}
		rx->end += data.len;
		record += size;
		len -= size;
	}
	tcp->rx_sealed = size ? 0 : len;
	if (tcp->rx_sealed && record != base + rx->end)
		memmove(base + rx->end, record, len);
	return size;
}

/* Returns true if another read may give something other than -EAGAIN. */
static bool read_once(struct npamp_tcp *tcp)
{
	size_t filled = tcp->rx.end + tcp->rx_sealed;
	struct kvec room = {
		.iov_base = tcp->rx.buf->data + filled,
		.iov_len = min_t(size_t, npamp_buffer_room(tcp->rx.buf) - filled, READ_MOST),
	};
	struct sock *sk = tcp->sock->sk;
	struct msghdr msg = {};
	int got;

	got = kernel_recvmsg(tcp->sock, &msg, &room, 1, room.iov_len, MSG_DONTWAIT);
	if (got <= 0) {
		if (got != -EAGAIN || READ_ONCE(tcp->output_failed))
			tcp->input_error = got ?: -ENODATA;
		return false;
	}
	tcp->input_error = open_records(tcp, tcp->rx_sealed + got);
	return npamp_inet_unread(tcp->sock) || READ_ONCE(sk->sk_err) ||
	       (READ_ONCE(sk->sk_shutdown) & RCV_SHUTDOWN) || READ_ONCE(tcp->output_failed);
}

/* Where the peer's entry asks for flow control, the peer may be waiting for credit. */
static void grant_first_credit(struct npamp_tcp *tcp)
{
	int reason;

	npamp_assoc_lock(tcp->end->assoc);
	reason = npamp_control_grant(tcp);
	npamp_assoc_commit(tcp->end->assoc);
	if (reason)
		npamp_tcp_end(tcp, reason);
}

static enum input_state receive(struct npamp_tcp *tcp)
{
	size_t wanted = 0;
	bool more = true;

	lockdep_assert_held(&tcp->rx_lock);
	if (tcp->control.flow_control && !tcp->control.receive_limit)
		grant_first_credit(tcp);
	for (unsigned int reads = 0; ; reads++) {
		enum input_state state = take_staged(tcp, &wanted);

		if (state != INPUT_WANTED)
			return state;
		/* The frames that came before an error have now been delivered. */
		if (tcp->input_error)
			end_input(tcp);
		if (!more || tcp->input_ended || READ_ONCE(tcp->broken))
			return INPUT_IDLE;
		/* Answers must get their chance to leave, or a good peer would seem deaf. */
		if (reads == MAX_READS ||
		    /* Only a hint to yield: the budget is enforced under the lock. */
		    (reads && data_race(tcp->answer_size) > NPAMP_ANSWER_BUDGET / 4))
			return INPUT_YIELD;
		if (!make_room(tcp, wanted))
			return lack_memory(tcp);
		more = read_once(tcp);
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
		again = receive(tcp) == INPUT_YIELD;
		if (tcp->rx.start == tcp->rx.end && !tcp->rx_sealed)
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
