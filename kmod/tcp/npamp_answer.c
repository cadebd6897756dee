// SPDX-License-Identifier: GPL-2.0

#include "tcp/npamp_answer.h"

/* Returns 0, or why the remote end is gone. */
int npamp_answer_queue(struct npamp_tcp *tcp, u16 type, u16 channel, struct npamp_span text)
{
	struct npamp_answer *answer;

	lockdep_assert_held(&tcp->end->assoc->lock);
	/* Nothing follows the last frame, and a peer cannot put it off. */
	if (tcp->output != NPAMP_OUTPUT_OPEN || (tcp->closing && !tcp->end->queue.head))
		return 0;
	if (tcp->answer_size + NPAMP_FRAME_OVERHEAD + text.len > NPAMP_ANSWER_BUDGET)
		return NPAMP_R_PEER_DEAF;
	answer = kmalloc(struct_size(answer, text, text.len), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!answer)
		return NPAMP_R_NO_MEMORY;
	answer->type = type;
	answer->channel = channel;
	answer->len = text.len;
	memcpy(answer->text, text.data, text.len);
	list_add_tail(&answer->list, &tcp->answers);
	tcp->answer_size += NPAMP_FRAME_OVERHEAD + text.len;
	tcp->barrier.waiting += npamp_barrier_guards(type, channel);
	tcp->end->wakeups |= NPAMP_WAKE_INPUT;
	return 0;
}

/* The same for a Discovery frame that has no records. */
int npamp_answer_queue_disc(struct npamp_tcp *tcp, const struct npamp_disc *disc)
{
	u8 text[NPAMP_DISC_MAX_ENVELOPE];
	u8 *end = npamp_disc_write(text, disc);

	return npamp_answer_queue(tcp, disc->type, NPAMP_CHANNEL_DISCOVERY,
				  (struct npamp_span){ text, end - text });
}

void npamp_answer_drop(struct npamp_tcp *tcp, struct npamp_answer *answer)
{
	lockdep_assert_held(&tcp->end->assoc->lock);
	if (npamp_barrier_guards(answer->type, answer->channel))
		npamp_barrier_release(&tcp->barrier);
	tcp->answer_size -= NPAMP_FRAME_OVERHEAD + answer->len;
	list_del(&answer->list);
	kfree(answer);
}

void npamp_answer_drop_all(struct npamp_tcp *tcp)
{
	struct npamp_answer *answer, *next;

	list_for_each_entry_safe(answer, next, &tcp->answers, list)
		npamp_answer_drop(tcp, answer);
}
