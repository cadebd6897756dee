// SPDX-License-Identifier: GPL-2.0

#include <linux/sched/mm.h>
#include <linux/sizes.h>

#include "proto/npamp_limits.h"
#include "proto/npamp_wire.h"
#include "tcp/npamp_advertiser.h"
#include "tcp/npamp_answer.h"
#include "tcp/npamp_remote.h"
#include "tcp/npamp_tcp_tx.h"

#define UPDATE_SIZE	(NPAMP_FRAME_OVERHEAD + NPAMP_MARKER_LEN)
/* TLS makes its records around the frames, in their buffer. */
#define TLS_OVERHEAD	(NPAMP_STAGED_HEADROOM + NPAMP_TLS_TRAILER)
/* Frames are sealed this many octets at a time, and share TLS records. */
#define SEAL_BATCH	(SZ_32K - sizeof(struct npamp_buffer) - TLS_OVERHEAD)
/* Room for a KEY_UPDATE on each channel and the barrier's, or for the last frame and its own. */
#define BATCH_RESERVE	((NPAMP_CHANNELS + 1) * UPDATE_SIZE)
/* A caller's turn, after which the worker goes on. */
#define MAX_BATCHES	64

/* What one batch may still take. */
struct batch {
	struct npamp_tcp *tcp;
	size_t room;
	u64 frames[NPAMP_CHANNELS];	/* before the channel's KEY_UPDATE */
	bool held;			/* messages wait for the barrier or for an update */
};

/* Returns the plaintext to fill.  Until it is sealed, a frame's header is a struct. */
static u8 *append_frame(struct batch *batch, u16 type, u16 channel, size_t len)
{
	struct npamp_frame frame = {
		.type = type, .channel = channel, .len = len + NPAMP_FRAME_TAG
	};
	struct npamp_tcp *tcp = batch->tcp;
	u8 *header = tcp->tx.buf->data + tcp->tx.end;

	static_assert(sizeof(frame) <= NPAMP_FRAME_HEADER);
	memcpy(header, &frame, sizeof(frame));
	tcp->tx.end += NPAMP_FRAME_OVERHEAD + len;
	batch->room -= NPAMP_FRAME_OVERHEAD + len;
	if (channel != NPAMP_CHANNEL_CONTROL)
		tcp->control.sent += frame.len;
	return header + NPAMP_FRAME_HEADER;
}

/* Is there room and credit for that many frames, of @size octets in all? */
static bool has_room(const struct batch *batch, u16 channel, size_t size, size_t frames)
{
	size_t counted = size - frames * NPAMP_FRAME_HEADER;

	return size <= batch->room && (channel == NPAMP_CHANNEL_CONTROL ||
				       npamp_control_has_credit(&batch->tcp->control, counted));
}

static void append_key_update(struct batch *batch, u16 channel)
{
	unsigned int index = npamp_channel_index(channel);

	append_frame(batch, NPAMP_FRAME_KEY_UPDATE, channel, NPAMP_MARKER_LEN);
	batch->frames[index] = READ_ONCE(npamp_limits.rekey_frames);
	batch->tcp->control.updates_unacked[index]++;
	if (channel == NPAMP_CHANNEL_BRIDGE)
		npamp_barrier_note_update(&batch->tcp->barrier);
}

/* The barrier is for these alone. */
static bool is_message(u16 type, u16 channel)
{
	return channel == NPAMP_CHANNEL_BRIDGE && type >= NPAMP_FRAME_OF_CHANNEL;
}

/* Append a frame, after a KEY_UPDATE if the key is used up.  NULL if room or credit is short. */
static u8 *add_frame(struct batch *batch, u16 type, u16 channel, size_t len)
{
	u64 *frames = &batch->frames[npamp_channel_index(channel)];
	size_t size = NPAMP_FRAME_OVERHEAD + len;
	bool update = !*frames;

	if (!has_room(batch, channel, size + update * UPDATE_SIZE, 1 + update))
		return NULL;
	if (update)
		append_key_update(batch, channel);
	--*frames;
	if (is_message(type, channel))
		batch->tcp->barrier.unproven = true;
	return append_frame(batch, type, channel, len);
}

/* While the barrier holds messages back, the worker comes again when the hold lapses. */
static noinline void add_barrier(struct batch *batch)
{
	struct npamp_tcp *tcp = batch->tcp;
	unsigned long hold;

	if (npamp_barrier_wants_update(&tcp->barrier) &&
	    has_room(batch, NPAMP_CHANNEL_BRIDGE, UPDATE_SIZE, 1)) {
		append_key_update(batch, NPAMP_CHANNEL_BRIDGE);
		npamp_barrier_toggle_hold(&tcp->barrier);
	}
	hold = npamp_barrier_hold(&tcp->barrier);
	if (hold)
		queue_delayed_work(npamp_wq, &tcp->work, hold);
	/* Our errors are held too, but must not pile up until the peer seems deaf. */
	batch->held = hold && tcp->answer_size < NPAMP_ANSWER_BUDGET / 2;
}

static bool must_wait(const struct batch *batch, const struct npamp_answer *answer)
{
	if (npamp_barrier_guards(answer->type, answer->channel))
		return !npamp_barrier_is_clear(&batch->tcp->barrier);
	return batch->held && is_message(answer->type, answer->channel);
}

/* An answer may overtake those that wait for credit or at the barrier. */
static noinline void add_answers(struct batch *batch)
{
	struct npamp_answer *answer, *next;
	struct npamp_tcp *tcp = batch->tcp;

	list_for_each_entry_safe(answer, next, &tcp->answers, list) {
		u8 *text;

		/* A connection that is closing needs no new root, and must not wait for one. */
		if (tcp->closing && npamp_barrier_guards(answer->type, answer->channel)) {
			npamp_answer_drop(tcp, answer);
			continue;
		}
		if (must_wait(batch, answer))
			continue;
		if (UPDATE_SIZE + NPAMP_FRAME_OVERHEAD + answer->len > batch->room)
			return;
		text = add_frame(batch, answer->type, answer->channel, answer->len);
		if (text) {
			memcpy(text, answer->text, answer->len);
			npamp_answer_drop(tcp, answer);
		}
	}
}

static noinline void add_advertisement(struct batch *batch, u16 type, struct npamp_span page)
{
	u8 *text = page.len ? add_frame(batch, type, NPAMP_CHANNEL_DISCOVERY, page.len) : NULL;

	if (text) {
		memcpy(text, page.data, page.len);
		npamp_advertiser_pop(batch->tcp);
	}
	batch->held |= npamp_advertiser_is_updating(batch->tcp);
}

static size_t text_len(const struct npamp_end *to, const struct npamp_msg *msg)
{
	return npamp_wire_head_len(msg, to->assoc->generation) + msg->payload_len;
}

static void add_messages(struct batch *batch, struct npamp_msg *msg)
{
	struct npamp_end *to = batch->tcp->end;

	do {
		struct npamp_party *party = to->queue.head->party;
		u8 *text = add_frame(batch, npamp_wire_frame_type(msg), NPAMP_CHANNEL_BRIDGE,
				     text_len(to, msg));

		if (!text)
			return;
		text = npamp_wire_write_head(text, msg, to->assoc->generation);
		if (msg->payload_len)
			memcpy(text, msg->payload, msg->payload_len);
		/* From here on a retry is not safe. */
		if (party)
			party->reader = NPAMP_READER_READING;
		npamp_queue_pop(to, 1);
	} while (npamp_remote_output(to, msg));
}

/* If this batch has no room left for it, the next one has. */
static noinline void add_last_frame(struct batch *batch)
{
	const struct npamp_last_frame *last = &batch->tcp->control.last_frame;
	u8 *text;

	if (batch->room < UPDATE_SIZE + NPAMP_FRAME_OVERHEAD + last->len)
		return;
	text = last->type ? add_frame(batch, last->type, last->channel, last->len) : NULL;
	if (text)
		memcpy(text, last->text, last->len);
	WRITE_ONCE(batch->tcp->output, NPAMP_OUTPUT_CLOSE_STAGED);
}

/* Enough for a first message of @len, and for all that is queued as far as a batch goes. */
static size_t batch_size(struct npamp_tcp *tcp, size_t len)
{
	size_t size = len ? NPAMP_FRAME_OVERHEAD + len : 0, rest = tcp->answer_size;
	struct npamp_end *end = tcp->end;

	if (len && end->queue.count > 1)
		rest += atomic_long_read(&end->peer->pool.charged) + end->queue.count * SZ_128;
	return max(size + BATCH_RESERVE, min(size + rest + BATCH_RESERVE, SEAL_BATCH));
}

/* Stage the next frames, if any can go. */
static int stage_frames(struct npamp_tcp *tcp)
{
	struct npamp_end *end = tcp->end;
	struct npamp_span page = {};
	struct npamp_msg msg;
	struct batch batch;
	u16 page_type = 0;
	size_t len;

	lockdep_assert_held(&end->assoc->lock);
	if (unlikely(tcp->advertiser) && npamp_advertiser_peek(tcp, &page_type, &page))
		return -ENOMEM;
	len = npamp_remote_output(end, &msg) ? text_len(end, &msg) : 0;
	if (!npamp_control_has_credit(&tcp->control, len + NPAMP_FRAME_TAG))
		len = 0;
	if (!len && !page.len && !tcp->answer_size && !(tcp->closing && !end->queue.head))
		return 0;

	batch = (struct batch){
		.tcp = tcp,
		.room = batch_size(tcp, len),
		.frames = { npamp_cipher_frames_left(&tcp->tx_cipher, NPAMP_CHANNEL_CONTROL),
			    npamp_cipher_frames_left(&tcp->tx_cipher, NPAMP_CHANNEL_BRIDGE) },
	};
	if (unlikely(page.len || tcp->answer_size || tcp->closing)) {
		batch.room += page.len ? NPAMP_FRAME_OVERHEAD + page.len : 0;
		batch.frames[npamp_channel_index(NPAMP_CHANNEL_DISCOVERY)] =
			npamp_cipher_frames_left(&tcp->tx_cipher, NPAMP_CHANNEL_DISCOVERY);
	}
	if (!npamp_staged_alloc(&tcp->tx, end->assoc, batch.room + NPAMP_TLS_TRAILER))
		return -ENOMEM;
	if (tcp->barrier.waiting && !tcp->closing)
		add_barrier(&batch);
	if (!list_empty(&tcp->answers))
		add_answers(&batch);
	if (unlikely(tcp->advertiser))
		add_advertisement(&batch, page_type, page);
	if (len && !batch.held)
		add_messages(&batch, &msg);
	if (tcp->closing && !end->queue.head && !tcp->answer_size)
		add_last_frame(&batch);
	if (tcp->tx.start == tcp->tx.end && tcp->output == NPAMP_OUTPUT_OPEN)
		npamp_staged_free(&tcp->tx);
	return 0;
}

/* A KEY_UPDATE's epoch is known only now, since a frame before it may have advanced the root. */
static noinline int seal_key_update(struct npamp_tcp *tcp, u8 *header, struct npamp_frame *frame)
{
	struct npamp_cipher *cipher = &tcp->tx_cipher;

	npamp_marker_put(header + NPAMP_FRAME_HEADER, NPAMP_TLV_KEY_UPDATE,
			 npamp_cipher_key(cipher, frame->channel)->epoch + 1);
	npamp_count(tcp->end->assoc->nn, NPAMP_A_STATS_KEY_UPDATES, 1);
	return npamp_cipher_seal(cipher, header, frame) ?:
	       npamp_cipher_update(cipher, frame->channel);
}

static int seal_frames(struct npamp_tcp *tcp)
{
	struct npamp_frame frame;
	int err = 0;

	for (u32 at = tcp->tx.start; at < tcp->tx.end && !err;
	     at += NPAMP_FRAME_HEADER + frame.len) {
		u8 *header = tcp->tx.buf->data + at;

		memcpy(&frame, header, sizeof(frame));
		if (frame.type == NPAMP_FRAME_KEY_UPDATE)
			err = seal_key_update(tcp, header, &frame);
		else
			err = npamp_cipher_seal(&tcp->tx_cipher, header, &frame);
		if (!err && frame.channel == NPAMP_CHANNEL_CONTROL)
			err = npamp_ratchet_sealed(tcp, frame.type);
	}
	return err;
}

/* Returns -ENODATA if there is nothing to send, and -EINTR for the worker to try. */
static int prepare_batch(struct npamp_tcp *tcp)
{
	struct npamp_end *end = tcp->end;
	int err;

	npamp_assoc_lock(end->assoc);
	err = stage_frames(tcp);
	/* We come back until the queue is empty, so nobody need be told. */
	end->wakeups &= ~NPAMP_WAKE_INPUT;
	npamp_assoc_commit(end->assoc);
	if (npamp_tcp_leave_to_worker(tcp, err))
		return -EINTR;
	if (!err && !tcp->tx.buf)
		return -ENODATA;
	err = err ?: seal_frames(tcp);
	if (err)
		npamp_tcp_end(tcp, npamp_tcp_reason(err));
	return err ? -ENODATA : 0;
}

static int send_staged(struct npamp_tcp *tcp)
{
	struct npamp_staged *tx = &tcp->tx;

	while (tx->start < tx->end) {
		int sent = npamp_tls_send(&tcp->tls, tcp->sock, tx->buf->data + tx->start,
					  tx->end - tx->start);

		if (sent < 0)
			return sent;
		tx->start += sent;
		WRITE_ONCE(tcp->progress, jiffies);
	}
	npamp_staged_free(tx);
	return 0;
}

static noinline int finish_output(struct npamp_tcp *tcp)
{
	int err;

	if (tcp->output == NPAMP_OUTPUT_DONE)
		return 0;
	err = npamp_tls_send_close(&tcp->tls, tcp->sock);
	if (err)
		return err;
	kernel_sock_shutdown(tcp->sock, SHUT_WR);
	WRITE_ONCE(tcp->output, NPAMP_OUTPUT_DONE);
	npamp_tcp_kick(tcp);
	return 0;
}

/*
 * After an error from TCP the input that had arrived is still wanted.  So the
 * receiving side, which comes to the same error, is the one to report it.  That
 * may wait for a reader, and senders must not.
 */
static noinline void fail_output(struct npamp_tcp *tcp)
{
	struct npamp_end *end = tcp->end;

	WRITE_ONCE(tcp->output_failed, true);
	npamp_assoc_lock(end->assoc);
	WRITE_ONCE(end->shutdown, end->shutdown | RCV_SHUTDOWN);
	end->peer->wakeups |= NPAMP_WAKE_STATE;
	npamp_assoc_commit(end->assoc);
	npamp_tcp_input(tcp);
}

/* Returns 0 when there is no more to do, -EINTR at the end of its turn, or TCP's errno. */
static int send_batches(struct npamp_tcp *tcp)
{
	lockdep_assert_held(&tcp->tx_lock);
	for (unsigned int batches = 0; batches < MAX_BATCHES; batches++) {
		int err;

		if (!tcp->tx.buf && tcp->output != NPAMP_OUTPUT_OPEN)
			return finish_output(tcp);
		err = (tcp->tx.buf ? 0 : prepare_batch(tcp)) ?: send_staged(tcp);
		if (err)
			return err == -ENODATA ? 0 : err;
		/* Whoever queues more calls us or the worker afterwards. */
		if (!READ_ONCE(tcp->end->queue.head) && !data_race(tcp->answer_size) &&
		    !READ_ONCE(tcp->closing) && !READ_ONCE(tcp->advertiser))
			return 0;
	}
	return -EINTR;
}

/* When TCP lacks memory and not room, nothing tells us that it has some again. */
static void retry_later(struct npamp_tcp *tcp)
{
	if (sk_stream_is_writeable(tcp->sock->sk))
		queue_delayed_work(npamp_wq, &tcp->work, NPAMP_RETRY_DELAY);
}

static void transmit(struct npamp_tcp *tcp)
{
	int err = send_batches(tcp);

	if (err == -EINTR || err == -ERESTARTSYS)
		npamp_tcp_kick(tcp);
	else if (err == -EAGAIN)
		retry_later(tcp);
	else if (err == -ENOMEM)
		npamp_tcp_end(tcp, NPAMP_R_NO_MEMORY);
	else if (err)
		fail_output(tcp);
}

/* Send what TCP will take now.  No lock may be held. */
noinline __flatten void npamp_tcp_transmit(struct npamp_tcp *tcp)
{
	struct mem_cgroup *memcg = set_active_memcg(tcp->memcg);

	mutex_lock(&tcp->tx_lock);
	if (tcp->sock && !READ_ONCE(tcp->broken) && !tcp->output_failed)
		transmit(tcp);
	mutex_unlock(&tcp->tx_lock);
	set_active_memcg(memcg);
}
