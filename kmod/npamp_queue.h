/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What waits for one end to read it.  The association's lock covers all of it.
 *
 * A node is either a message that the other end sent, or a party's own node,
 * which stands for a notice: a message that the kernel makes.  So an outcome
 * never needs memory.  Nothing is taken from the middle of a queue.  A cancel
 * or a resume only makes nodes stale, and the reader passes over them.
 */
#ifndef _NPAMP_QUEUE_H
#define _NPAMP_QUEUE_H

#include "proto/npamp_carriage.h"
#include "proto/npamp_record.h"

struct npamp_buffer;
struct npamp_end;
struct npamp_party;

struct npamp_node {
	struct npamp_node *next;
	struct npamp_party *party;	/* the reader's; NULL outside an exchange */
};

struct npamp_queue {
	struct npamp_node *head;	/* poll and sleepers look at it unlocked */
	struct npamp_node **tail;
	u32 count;
	bool pinned;	/* a reader is copying from the first nodes, unlocked */
};

/* The size of the slot that a message needs: that of a record's header. */
#define NPAMP_SLOT_SIZE		sizeof(struct npamp_record)

/*
 * A message on its way in.  Its method, scope, media type and payload follow
 * each other in @buf.  So that queueing allocates nothing, @buf also has a
 * @slot for it, aligned to 8, whose contents are no longer needed.
 * The bridge sets @carriage, and for a request or a notification, @work.
 */
struct npamp_inbound {
	struct npamp_msg msg;
	struct npamp_buffer *buf;
	void *slot;
	struct npamp_carriage carriage;
	struct npamp_work work;
};

/* A party's notices come in this order. */
enum npamp_notice {
	NPAMP_NOTICE_END	= BIT(0),	/* its producer shut down */
	NPAMP_NOTICE_ACK	= BIT(1),	/* its cancel took effect */
	NPAMP_NOTICE_CANCEL	= BIT(2),	/* its consumer cancelled */
	NPAMP_NOTICE_STOP	= BIT(3),	/* an abort, if it awaits nothing */
	NPAMP_NOTICE_ERROR	= BIT(4),	/* an abort, otherwise */
};

void npamp_queue_push(struct npamp_end *to, struct npamp_party *party, u32 epoch,
		      const struct npamp_inbound *in);
void npamp_queue_push_alike(struct npamp_end *to, const void *first, void *slot, u32 payload_len,
			    u64 event_id);
void npamp_queue_notify(struct npamp_end *to, struct npamp_party *party, enum npamp_notice notice);
bool npamp_queue_describe(const struct npamp_end *end, const struct npamp_node *node,
			  struct npamp_record *rec, struct npamp_parts *parts);
bool npamp_queue_view(const struct npamp_end *end, const struct npamp_node *node,
		      struct npamp_msg *msg);
void npamp_queue_pop(struct npamp_end *end, unsigned int count);
void npamp_queue_drop_stale(struct npamp_end *end);
void npamp_queue_purge(struct npamp_end *end);

#endif /* _NPAMP_QUEUE_H */
