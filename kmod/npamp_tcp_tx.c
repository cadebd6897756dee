// SPDX-License-Identifier: GPL-2.0

#include <linux/sched/mm.h>
#include <linux/sizes.h>
#include <net/tls.h>

#include "npamp_limits.h"
#include "npamp_remote.h"
#include "npamp_tcp_tx.h"
#include "npamp_tls.h"
#include "npamp_wire.h"

#define FRAME_OVERHEAD	(NPAMP_FRAME_HEADER + NPAMP_FRAME_TAG)
#define MARKER_LEN	(NPAMP_TLV_HEADER + sizeof(u64))
/* Frames are sealed this many octets at a time, and share TLS records. */
#define BATCH		(SZ_32K - sizeof(struct npamp_buffer))
/* Room for a KEY_UPDATE on each channel, or for CLOSE. */
#define BATCH_RESERVE	(2 * (FRAME_OVERHEAD + MARKER_LEN))
/* A peer that provokes more than this and reads none of it is cut off. */
#define ANSWER_BUDGET	SZ_1M
/* A caller's turn, after which the worker goes on. */
#define MAX_BATCHES	64

struct npamp_answer {
	struct list_head list;
	u16 type;
	u16 channel;
	u32 len;
	u8 text[];
};

/* Queue a frame and return its @len octets to fill, or NULL if there is no room. */
u8 *npamp_tcp_answer(struct npamp_tcp *tcp, u16 type, u16 channel, size_t len)
{
	struct npamp_answer *answer;
	size_t size = struct_size(answer, text, len);

	if (tcp->answer_size + FRAME_OVERHEAD + len > ANSWER_BUDGET)
		return NULL;
	answer = kmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!answer)
		return NULL;
	answer->type = type;
	answer->channel = channel;
	answer->len = len;
	list_add_tail(&answer->list, &tcp->answers);
	tcp->answer_size += FRAME_OVERHEAD + len;
	tcp->end->wake = true;
	return answer->text;
}

static void drop_answer(struct npamp_tcp *tcp, struct npamp_answer *answer)
{
	tcp->answer_size -= FRAME_OVERHEAD + answer->len;
	list_del(&answer->list);
	kfree(answer);
}

void npamp_tcp_drop_answers(struct npamp_tcp *tcp)
{
	struct npamp_answer *answer, *next;

	list_for_each_entry_safe(answer, next, &tcp->answers, list)
		drop_answer(tcp, answer);
}

/* What one batch may still take. */
struct batch {
	struct npamp_staged *staged;
	size_t room;
	u64 frames;
};

/* Add a frame and return its plaintext to fill.  Until sealed, its header is a struct. */
static u8 *add_frame(struct batch *batch, u16 type, u16 channel, size_t len)
{
	struct npamp_frame frame = { .type = type, .channel = channel, .len = len + NPAMP_FRAME_TAG };
	u8 *header = batch->staged->buf->data + batch->staged->end;

	static_assert(sizeof(frame) <= NPAMP_FRAME_HEADER);
	if (!batch->frames || FRAME_OVERHEAD + len > batch->room)
		return NULL;
	memcpy(header, &frame, sizeof(frame));
	batch->staged->end += FRAME_OVERHEAD + len;
	batch->room -= FRAME_OVERHEAD + len;
	batch->frames--;
	return header + NPAMP_FRAME_HEADER;
}

/* Begin with KEY_UPDATE for a key that is used up, and return how many frames may follow. */
static u64 update_if_due(struct npamp_tcp *tcp, struct batch *batch, u16 channel)
{
	u64 left = npamp_cipher_frames_left(&tcp->tx_cipher, channel);
	__be64 next;

	if (left)
		return left;
	next = cpu_to_be64(npamp_cipher_key(&tcp->tx_cipher, channel)->epoch + 1);
	npamp_tlv_put(add_frame(batch, NPAMP_FRAME_KEY_UPDATE, channel, MARKER_LEN),
		      NPAMP_TLV_KEY_UPDATE, &next, sizeof(next));
	return READ_ONCE(npamp_limits.rekey_frames);
}

static void add_answers(struct npamp_tcp *tcp, struct batch *batch)
{
	struct npamp_answer *answer, *next;

	list_for_each_entry_safe(answer, next, &tcp->answers, list) {
		u8 *text = add_frame(batch, answer->type, answer->channel, answer->len);

		if (!text)
			return;
		memcpy(text, answer->text, answer->len);
		drop_answer(tcp, answer);
	}
}

static void add_messages(struct npamp_end *to, struct batch *batch, struct npamp_msg *msg)
{
	do {
		struct npamp_party *party = to->queue.head->party;
		u8 *text = add_frame(batch, npamp_wire_frame_type(msg), NPAMP_CHANNEL_BRIDGE,
				     npamp_wire_head_len(msg) + msg->payload_len);

		if (!text)
			return;
		text = npamp_wire_write_head(text, msg);
		if (msg->payload_len)
			memcpy(text, msg->payload, msg->payload_len);
		/* From here on a retry is not safe. */
		if (party)
			party->seen = true;
		npamp_queue_pop(to);
	} while (npamp_remote_output(to, msg));
}

/* Enough for the first message, and for all that is queued as far as a batch goes. */
static size_t batch_size(struct npamp_tcp *tcp, const struct npamp_msg *first)
{
	struct npamp_end *end = tcp->end;
	size_t size = first ? FRAME_OVERHEAD + npamp_wire_head_len(first) + first->payload_len : 0;
	size_t rest = tcp->answer_size;

	if (first && end->queue.count > 1)
		rest += atomic_long_read(&end->peer->pool.charged) + end->queue.count * SZ_128;
	return max(size + BATCH_RESERVE, min(size + rest + BATCH_RESERVE, BATCH));
}

/* Under the association's lock: stage the next frames, if there are any. */
static int stage(struct npamp_tcp *tcp)
{
	struct batch batch = { .staged = &tcp->tx, .frames = U64_MAX };
	struct npamp_end *end = tcp->end;
	struct npamp_msg msg;
	bool queued;
	u64 left;

	queued = npamp_remote_output(end, &msg);
	if (!queued && !tcp->answer_size && !tcp->closing)
		return 0;
	batch.room = batch_size(tcp, queued ? &msg : NULL);
	tcp->tx.buf = npamp_buffer_alloc(&tcp->staging, batch.room);
	if (!tcp->tx.buf)
		return -ENOMEM;

	if (!queued && !tcp->answer_size) {
		if (!end->closed || end->closed == NPAMP_R_TLS_REKEY)
			add_frame(&batch, NPAMP_FRAME_CLOSE, NPAMP_CHANNEL_CONTROL, 0);
		WRITE_ONCE(tcp->output, NPAMP_OUTPUT_CLOSE_STAGED);
		return 0;
	}
	left = update_if_due(tcp, &batch, NPAMP_CHANNEL_BRIDGE);
	if (tcp->answer_size)
		left = min(left, update_if_due(tcp, &batch, NPAMP_CHANNEL_CONTROL));
	batch.frames = left;
	add_answers(tcp, &batch);
	if (queued)
		add_messages(end, &batch, &msg);
	return 0;
}

static int seal(struct npamp_tcp *tcp)
{
	struct npamp_frame frame;
	int err = 0;

	for (u32 at = 0; at < tcp->tx.end && !err; at += NPAMP_FRAME_HEADER + frame.len) {
		u8 *header = tcp->tx.buf->data + at;

		memcpy(&frame, header, sizeof(frame));
		err = npamp_cipher_seal(&tcp->tx_cipher, header, &frame);
		if (!err && frame.type == NPAMP_FRAME_KEY_UPDATE) {
			npamp_count(tcp->end->assoc->nn, NPAMP_A_STATS_KEY_UPDATES, 1);
			err = npamp_cipher_update(&tcp->tx_cipher, frame.channel);
		}
	}
	return err;
}

/* Returns -ENODATA if there is nothing to send. */
static int prepare_batch(struct npamp_tcp *tcp)
{
	struct npamp_end *end = tcp->end;
	int err;

	/* kTLS cannot change its key, so the association must not outlast it. */
	if (tcp->tls_octets >> 20 >= READ_ONCE(npamp_limits.tls_key_mib) && !READ_ONCE(end->closed))
		npamp_tcp_end(tcp, NPAMP_R_TLS_REKEY);

	npamp_assoc_lock(end->assoc);
	err = stage(tcp);
	/* We come back until the queue is empty, so nobody need be told. */
	end->wake = false;
	npamp_assoc_unlock(end->assoc);
	return err ?: tcp->tx.buf ? seal(tcp) : -ENODATA;
}

static int send_staged(struct npamp_tcp *tcp)
{
	struct npamp_staged *tx = &tcp->tx;

	while (tx->start < tx->end) {
		int sent = npamp_tls_send(tcp->sock, tx->buf->data + tx->start, tx->end - tx->start);

		if (sent < 0)
			return sent;
		tx->start += sent;
		/* Each record uses its key for two more blocks than its text. */
		tcp->tls_octets += sent + 32 * DIV_ROUND_UP(sent, TLS_MAX_PAYLOAD_SIZE);
		WRITE_ONCE(tcp->progress, jiffies);
	}
	npamp_staged_free(tx);
	return 0;
}

static int finish_output(struct npamp_tcp *tcp)
{
	if (tcp->output == NPAMP_OUTPUT_CLOSE_STAGED) {
		int err = npamp_tls_send_close(tcp->sock);

		if (err)
			return err;
		WRITE_ONCE(tcp->output, NPAMP_OUTPUT_NOTIFIED);
	}
	if (tcp->output == NPAMP_OUTPUT_NOTIFIED && npamp_tls_is_flushed(tcp->sock)) {
		kernel_sock_shutdown(tcp->sock, SHUT_WR);
		WRITE_ONCE(tcp->output, NPAMP_OUTPUT_DONE);
		npamp_tcp_kick(tcp);
	}
	return 0;
}

/*
 * After an error from TCP the input that had arrived is still wanted.  So the
 * receiving side, which comes to the same error, is the one to report it.
 */
static void transmit(struct npamp_tcp *tcp)
{
	int err = 0;

	for (unsigned int batches = 0; !err; batches++) {
		if (!tcp->tx.buf && tcp->output != NPAMP_OUTPUT_OPEN) {
			err = finish_output(tcp);
			break;
		}
		if (batches == MAX_BATCHES) {
			npamp_tcp_kick(tcp);
			return;
		}
		if (!tcp->tx.buf) {
			err = prepare_batch(tcp);
			if (err && err != -ENODATA)
				npamp_tcp_end(tcp, npamp_tcp_reason(err));
			if (err)
				return;
		}
		err = send_staged(tcp);
		/* Whoever queues more calls us or the worker afterwards. */
		if (!err && !READ_ONCE(tcp->end->queue.head) && !data_race(tcp->answer_size) &&
		    !READ_ONCE(tcp->closing))
			return;
	}

	if (err == -EINTR || err == -ERESTARTSYS) {
		npamp_tcp_kick(tcp);
	} else if (err == -ENOMEM) {
		npamp_tcp_end(tcp, NPAMP_R_NO_MEMORY);
	} else if (err && err != -EAGAIN) {
		WRITE_ONCE(tcp->output_failed, true);
		npamp_tcp_input(tcp);
	}
}

/* Send what TCP will take now.  No lock may be held. */
void npamp_tcp_transmit(struct npamp_tcp *tcp)
{
	struct mem_cgroup *memcg = set_active_memcg(tcp->memcg);

	mutex_lock(&tcp->tx_lock);
	if (tcp->sock && !READ_ONCE(tcp->broken) && !tcp->output_failed)
		transmit(tcp);
	mutex_unlock(&tcp->tx_lock);
	set_active_memcg(memcg);
}
