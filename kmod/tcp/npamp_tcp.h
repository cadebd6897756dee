/* SPDX-License-Identifier: GPL-2.0 */
/* The transport between hosts: one TCP connection, under TLS, for one remote end. */
#ifndef _NPAMP_TCP_H
#define _NPAMP_TCP_H

#include <linux/memcontrol.h>
#include <linux/wait.h>

#include "socket/npamp_socket.h"
#include "tcp/npamp_barrier.h"
#include "tcp/npamp_cipher.h"
#include "tcp/npamp_control.h"
#include "tcp/npamp_ratchet.h"
#include "tcp/npamp_tcp_net.h"
#include "tcp/npamp_tls.h"

/* Frames on their way to or from TLS: @buf->data from @start up to @end. */
struct npamp_staged {
	struct npamp_buffer *buf;	/* NULL when there are none */
	u32 start;
	u32 end;
};

enum npamp_tcp_output {
	NPAMP_OUTPUT_OPEN,
	NPAMP_OUTPUT_CLOSE_STAGED,
	NPAMP_OUTPUT_DONE,
};

/* In npamp_tcp.flags */
enum {
	NPAMP_TCP_INPUT,	/* there may be something to read */
	NPAMP_TCP_READING,	/* and whoever is reading will see that */
	NPAMP_TCP_ATTENDED,	/* the application has been calling recv() or poll() */
	NPAMP_TCP_OFFERED,	/* so the input is left to it, until @offer_timer fires */
	NPAMP_TCP_ASKING,	/* it has been told to poll until the peer's catalogs are known */
};

/*
 * Frames are sealed by the task that sends them, and opened by one that calls
 * recv() or poll(), when there is one.  @work does the rest.
 *
 * @tx_lock and @rx_lock come after the namespace's lock and before the
 * association's, and nobody sleeps for the network while holding one.
 *
 * It ends in one of two ways.  In good order, @closing is set once either end has
 * gone or has finished; @output then goes through its states as the queue empties,
 * and @work waits for @input_ended.  After a failure, @broken skips all that.
 * @output_failed only stands in for the last state, until input finds the error.
 *
 * It is freed with the association.  @work drops the remote end's reference
 * on that, after closing the connection and erasing the keys under both locks.
 */
struct npamp_tcp {
	struct npamp_transport transport;
	struct npamp_end *end;
	struct socket *sock;		/* its file is held; cleared under both locks */
	struct mem_cgroup *memcg;	/* of the socket's owner */
	struct list_head list;		/* in the namespace until teardown, under its lock */

	struct wait_queue_entry events;	/* on the TCP socket */
	wait_queue_head_t readers;
	struct delayed_work work;
	struct timer_list offer_timer;	/* only @events starts it */
	unsigned long flags;
	unsigned long progress;		/* jiffies when output last moved */
	bool closing;			/* under the association's lock */
	bool broken;			/* it must end at once; never cleared */

	/* Frames that the kernel makes outside any exchange, under the same lock. */
	struct list_head answers;
	size_t answer_size;
	struct npamp_control control;
	struct npamp_ratchet ratchet;
	struct npamp_barrier barrier;
	/* The two sides of Discovery, likewise.  Each is NULL until it is first used. */
	struct npamp_advertiser *advertiser;	/* the pointer is also read unlocked */
	struct npamp_subscriber *subscriber;

	struct npamp_tls tls;		/* each direction is under its lock below */

	struct mutex tx_lock;		/* covers this group */
	struct npamp_cipher tx_cipher;
	struct npamp_staged tx;
	enum npamp_tcp_output output;
	bool output_failed;

	struct mutex rx_lock;		/* covers this group */
	struct npamp_cipher rx_cipher;
	struct npamp_staged rx;		/* npamp_tls_held() octets follow its end */
	int input_error;		/* why nothing follows @rx; see end_input() */
	bool input_ended;		/* and that has been reported */
	bool unconfirmed;		/* we dialled, and no frame has come yet */
	unsigned long established;	/* jiffies at the hand-over */
};

/* How long a worker waits for a shortage to pass. */
#define NPAMP_RETRY_DELAY	(HZ / 10)

static inline struct npamp_tcp *npamp_tcp_of(struct npamp_transport *transport)
{
	return container_of(transport, struct npamp_tcp, transport);
}

static inline struct mem_cgroup *npamp_memcg_get(struct mem_cgroup *memcg)
{
#ifdef CONFIG_MEMCG
	if (memcg)
		css_get(&memcg->css);
#endif
	return memcg;
}

void npamp_tcp_kick(struct npamp_tcp *tcp);
void npamp_tcp_input(struct npamp_tcp *tcp);
void npamp_tcp_offer_input(struct npamp_tcp *tcp);
void npamp_tcp_withdraw_offer(struct npamp_tcp *tcp);
void npamp_tcp_offer_expired(struct timer_list *timer);
void npamp_tcp_end(struct npamp_tcp *tcp, enum npamp_reason reason);
void npamp_tcp_drop_output(struct npamp_tcp *tcp);

static inline bool npamp_tcp_is_worker(struct npamp_tcp *tcp)
{
	return current_work() == &tcp->work.work;
}

/* A task that is being killed gets no memory, which must not end the association. */
static inline bool npamp_tcp_leave_to_worker(struct npamp_tcp *tcp, int err)
{
	return err == -ENOMEM && !npamp_tcp_is_worker(tcp);
}

/* The reason for an errno from allocation or from the cipher. */
static inline enum npamp_reason npamp_tcp_reason(int err)
{
	return err == -EBADMSG ? NPAMP_R_FRAME : err == -ENOMEM ? NPAMP_R_NO_MEMORY : NPAMP_R_LINK;
}

/* A staging buffer needs this much more than its frames, for npamp_staged_rewind(). */
#define NPAMP_STAGED_HEADROOM	(NPAMP_TLS_HEADER + NPAMP_AEAD_ALIGN)

/* Begin again at the front, with room for a TLS header and with the first frame's text aligned. */
static inline void npamp_staged_rewind(struct npamp_staged *staged)
{
	const u8 *text = staged->buf->data + NPAMP_TLS_HEADER + NPAMP_FRAME_HEADER;

	staged->start = NPAMP_TLS_HEADER + npamp_aead_padding(text);
	staged->end = staged->start;
}

/* Give the empty @staged a buffer with room for @len octets. */
static inline bool npamp_staged_alloc(struct npamp_staged *staged, struct npamp_assoc *assoc,
				      size_t len)
{
	staged->buf = npamp_buffer_alloc(&assoc->scratch, NPAMP_STAGED_HEADROOM + len);
	if (staged->buf)
		npamp_staged_rewind(staged);
	return staged->buf;
}

static inline void npamp_staged_free(struct npamp_staged *staged)
{
	if (staged->buf)
		npamp_buffer_put(staged->buf);
	*staged = (struct npamp_staged){};
}

#endif /* _NPAMP_TCP_H */
