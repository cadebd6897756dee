/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The master ratchet (handshake binding, section 9).  Each direction's root
 * advances by a step that its sender announces, or by a new key exchange, a
 * REKEM, that its receiver asks for.
 */
#ifndef _NPAMP_RATCHET_H
#define _NPAMP_RATCHET_H

#include <linux/ratelimit.h>
#include <linux/workqueue.h>

#include "proto/npamp_wire.h"

struct npamp_tcp;

/* X25519MLKEM768 */
#define NPAMP_KEM_SHARE_SIZE		1216
#define NPAMP_KEM_CIPHERTEXT_SIZE	1120
#define NPAMP_KEM_PRIVATE_SIZE		2432
#define NPAMP_KEM_SECRET_SIZE		64

enum npamp_rekem_state {
	/* These three are jobs for the daemon. */
	NPAMP_REKEM_GENERATE,
	NPAMP_REKEM_ENCAPSULATE,
	NPAMP_REKEM_DECAPSULATE,

	NPAMP_REKEM_ASKED,
	NPAMP_REKEM_AGREED,
	NPAMP_REKEM_FAILED,
};

/* One REKEM.  It has all that the daemon needs, so that any daemon can go on with it. */
struct npamp_rekem {
	enum npamp_rekem_state state;
	u64 job;	/* 0 until the daemon has been given this state's */

	/* Both frames, laid out as section 9.5 hashes them. */
	struct {
		u8 request_type[2];
		struct {
			u8 header[NPAMP_TLV_HEADER];
			u8 share[NPAMP_KEM_SHARE_SIZE];
			u8 marker[NPAMP_MARKER_LEN];
		} request;
		u8 ack_type[2];
		struct {
			u8 header[NPAMP_TLV_HEADER];
			u8 ciphertext[NPAMP_KEM_CIPHERTEXT_SIZE];
			u8 marker[NPAMP_MARKER_LEN];
		} ack;
	} frames;
	u8 private_key[NPAMP_KEM_PRIVATE_SIZE];
	u8 secret[NPAMP_KEM_SECRET_SIZE];
};

/* The association's lock covers it, except as noted. */
struct npamp_ratchet {
	struct npamp_rekem *ours;	/* until the receiving root has advanced */
	struct npamp_rekem *theirs;	/* until REKEM_ACK has been sealed */
	u64 announced;			/* the sending root, once all that is queued has left */
	u32 unacked;			/* of our steps */
	bool paused;			/* input awaits @ours; the rx_lock covers it too */
	struct ratelimit_state requests;

	/* In jiffies */
	unsigned long started;		/* our latest round */
	unsigned long due;		/* our next */
	unsigned long paused_since;

	struct delayed_work work;	/* cancelled at teardown */
	struct list_head jobs;		/* in the namespace, under its lock */
};

void npamp_ratchet_init(struct npamp_ratchet *ratchet);
void npamp_ratchet_start(struct npamp_ratchet *ratchet);
void npamp_ratchet_stop(struct npamp_ratchet *ratchet);

/* These need the association's lock; the last two return 0 or why the remote end is gone. */
void npamp_ratchet_force(struct npamp_tcp *tcp);
struct npamp_rekem *npamp_ratchet_job(struct npamp_tcp *tcp);
int npamp_ratchet_job_done(struct npamp_tcp *tcp, struct npamp_rekem *rekem);
int npamp_ratchet_input(struct npamp_tcp *tcp, u16 type, struct npamp_span text);

/* Under the rx_lock alone, and under the tx_lock alone.  They return 0 or an errno. */
int npamp_ratchet_resume(struct npamp_tcp *tcp);
int npamp_ratchet_sealed(struct npamp_tcp *tcp, u16 type);

#endif /* _NPAMP_RATCHET_H */
