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
/* The most that one read can bring. */
#define ONE_READ	(NPAMP_TLS_READ_STEP + MAX_RECORD)
/* The buffer of a frame that is still arriving grows by this factor. */
#define GROWTH		4
/* Small frames are opened this many octets at a time, into one buffer. */
#define OPEN_BATCH	(SZ_32K - sizeof(struct npamp_buffer))
/* A caller's turn, after which the worker goes on. */
#define MAX_READS	256
/* A poller's turn is short, since it holds up its whole event loop. */
#define POLL_READS	1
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

static noinline enum input_state fail_input(struct npamp_tcp *tcp, enum npamp_reason reason)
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

/* Pass on the opened frames from @start up to @end in the buffer of @in, and let go of it. */
static int take_opened(struct npamp_tcp *tcp, struct npamp_inbound *in, size_t start, size_t end)
{
	struct npamp_assoc *assoc = tcp->end->assoc;
	int reason = 0;

	npamp_assoc_lock(assoc);
	for (size_t at = start; at < end && !reason && !discards_input(tcp);) {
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
static noinline __flatten enum input_state take_batch(struct npamp_tcp *tcp,
						      struct npamp_frame *frame)
{
	size_t rest = tcp->rx.end - tcp->rx.start - NPAMP_FRAME_HEADER - frame->len;
	size_t first = slot_size(frame), start = 0, used = 0, room;
	bool aligned = first > PAGE_SIZE;
	struct npamp_inbound in __uninitialized;
	int err, reason;

	/* A slot is a little larger than the header and tag that it replaces. */
	room = max(first, min(first + rest + rest / 4, OPEN_BATCH));
	in.buf = npamp_buffer_alloc(&tcp->end->pool, room + (aligned ? NPAMP_AEAD_ALIGN : 0));
	if (!in.buf)
		return lack_memory(tcp);
	if (aligned)
		start = npamp_aead_padding(in.buf->data + NPAMP_SLOT_SIZE);
	err = open_frames(tcp, frame, in.buf->data + start, room, &used);
	if (used)
		tcp->unconfirmed = false;

	/* The frames before a bad one are authentic, and are delivered. */
	reason = take_opened(tcp, &in, start, start + used);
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
 * The size of buffer for @needed octets of a frame that will take @full.  Memory follows the
 * octets that arrive and not the announced length, in steps that end at exactly @full.
 */
static size_t grown_size(size_t needed, size_t full)
{
	while (full / GROWTH >= needed)
		full /= GROWTH;
	return max(full, needed);
}

/* Make room for the next read.  The first staged frame has @wanted octets. */
static bool make_room(struct npamp_tcp *tcp, size_t wanted)
{
	struct npamp_staged *rx = &tcp->rx, old = *rx;
	size_t frames = rx->end - rx->start, have = frames + npamp_tls_held(&tcp->tls);
	size_t more = clamp_t(size_t, npamp_inet_unread(tcp->sock), READ_LEAST, READ_MOST);
	size_t room = rx->buf ? npamp_buffer_room(rx->buf) : 0;
	/* The record that completes the frame may reach beyond it. */
	size_t full = frames ? wanted + MAX_RECORD : 0;
	size_t needed = have + min_t(size_t, more, ONE_READ);

	if (frames)
		needed = min(needed, full);
	if (have && room - rx->start >= needed)
		return true;
	/* What is there slides to the front, of a larger buffer if need be. */
	if (room >= NPAMP_STAGED_HEADROOM + needed) {
		npamp_staged_rewind(rx);
	} else {
		size_t size = max(grown_size(needed, full), min_t(size_t, have + more, READ_MOST));

		if (!npamp_staged_alloc(rx, tcp->end->assoc, size)) {
			*rx = old;
			return false;
		}
	}
	if (have)
		memmove(rx->buf->data + rx->start, old.buf->data + old.start, have);
	rx->end += frames;
	if (old.buf != rx->buf)
		npamp_staged_free(&old);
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
 * The error is that of npamp_tls_receive().
 * Anyone on the path can forge a FIN, so that alone is no orderly end: close_notify must
 * come before it, or a CLOSE frame from either side.
 */
static noinline void end_input(struct npamp_tcp *tcp)
{
	bool cut = tcp->rx.start != tcp->rx.end || tcp->tls.received;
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

/* Returns true if another read may give more. */
static bool read_once(struct npamp_tcp *tcp)
{
	u8 *base = tcp->rx.buf->data;
	struct npamp_tls_input in = { base + tcp->rx.end, base + npamp_buffer_room(tcp->rx.buf) };
	int err = npamp_tls_receive(&tcp->tls, tcp->sock, &in);

	tcp->rx.end = in.data - base;
	if (err != -EAGAIN || READ_ONCE(tcp->output_failed))
		tcp->input_error = err;
	return !err;
}

/* Where the peer's entry asks for flow control, the peer may be waiting for credit. */
static noinline void grant_first_credit(struct npamp_tcp *tcp)
{
	int reason;

	npamp_assoc_lock(tcp->end->assoc);
	reason = npamp_control_grant(tcp);
	npamp_assoc_commit(tcp->end->assoc);
	if (reason)
		npamp_tcp_end(tcp, reason);
}

static enum input_state receive(struct npamp_tcp *tcp, unsigned int max_reads)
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
		if (reads == max_reads ||
		    /* Only a hint to yield: the budget is enforced under the lock. */
		    (reads && data_race(tcp->answer_size) > NPAMP_ANSWER_BUDGET / 4))
			return INPUT_YIELD;
		if (!make_room(tcp, wanted))
			return lack_memory(tcp);
		more = read_once(tcp);
	}
}

/* Take one turn at the input, and drop the rx_lock. */
static noinline __flatten void receive_and_unlock(struct npamp_tcp *tcp, unsigned int max_reads)
{
	struct mem_cgroup *memcg = set_active_memcg(tcp->memcg);
	bool again = false;

	set_bit(NPAMP_TCP_READING, &tcp->flags);
	clear_bit(NPAMP_TCP_OFFERED, &tcp->flags);
	smp_mb__after_atomic();	/* an offer that is now forgotten had set the next bit */
	if (test_and_clear_bit(NPAMP_TCP_INPUT, &tcp->flags) && tcp->sock && !tcp->input_ended) {
		again = receive(tcp, max_reads) == INPUT_YIELD;
		if (tcp->rx.start == tcp->rx.end && !npamp_tls_held(&tcp->tls))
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

/* Take what has arrived.  None of the module's locks may be held. */
void npamp_tcp_receive(struct npamp_tcp *tcp)
{
	mutex_lock(&tcp->rx_lock);
	receive_and_unlock(tcp, MAX_READS);
}

static void note_attendance(struct npamp_tcp *tcp)
{
	if (!test_bit(NPAMP_TCP_ATTENDED, &tcp->flags))
		set_bit(NPAMP_TCP_ATTENDED, &tcp->flags);
}

/* Take what npamp_tcp_offer_input() has left to the application, unless another task is at it. */
void npamp_tcp_poll(struct npamp_tcp *tcp)
{
	note_attendance(tcp);
	if (test_bit(NPAMP_TCP_OFFERED, &tcp->flags) && mutex_trylock(&tcp->rx_lock))
		receive_and_unlock(tcp, POLL_READS);
}

/* Wait until the local end has something to read, and fetch it ourselves. */
int npamp_tcp_wait_readable(struct npamp_tcp *tcp, long *timeo)
{
	struct npamp_end *local = tcp->end->peer;
	int err = 0;

	note_attendance(tcp);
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
