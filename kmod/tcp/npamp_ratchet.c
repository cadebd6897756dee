// SPDX-License-Identifier: GPL-2.0

#include <crypto/sha2.h>
#include <linux/sched/mm.h>

#include "proto/npamp_limits.h"
#include "tcp/npamp_answer.h"

#define TLV_KEM_SHARE		0x0007
#define TLV_KEM_CIPHERTEXT	0x0008
#define TLV_GENERATION		0x0019

/* A round is a step, a REKEM and perhaps its repetition, so ours stay under the limit. */
#define REQUEST_BURST		100
#define REQUEST_INTERVAL	(10 * HZ)
#define ROUND_GAP		(HZ / 2)
/* Steps that pile up before a peer that is not reading would reach it as a flood. */
#define MAX_UNACKED		8

#define SPAN_OF(object)		((struct npamp_span){ (const u8 *)&(object), sizeof(object) })

static struct npamp_rekem *rekem_alloc(enum npamp_rekem_state state)
{
	struct npamp_rekem *rekem = kzalloc(sizeof(*rekem), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);

	if (!rekem)
		return NULL;
	rekem->state = state;
	put_unaligned_be16(NPAMP_FRAME_REKEM, rekem->frames.request_type);
	put_unaligned_be16(NPAMP_FRAME_REKEM_ACK, rekem->frames.ack_type);
	npamp_tlv_put_header(rekem->frames.request.header, TLV_KEM_SHARE, NPAMP_KEM_SHARE_SIZE);
	npamp_tlv_put_header(rekem->frames.ack.header, TLV_KEM_CIPHERTEXT,
			     NPAMP_KEM_CIPHERTEXT_SIZE);
	return rekem;
}

static void rekem_set_generation(struct npamp_rekem *rekem, u64 generation)
{
	npamp_marker_put(rekem->frames.request.marker, TLV_GENERATION, generation);
	npamp_marker_put(rekem->frames.ack.marker, TLV_GENERATION, generation);
}

/* Mix the agreed secret into the root of @cipher, and free @rekem. */
static int rekem_apply(struct npamp_tcp *tcp, struct npamp_cipher *cipher,
		       struct npamp_rekem *rekem)
{
	u8 hash[SHA256_DIGEST_SIZE];
	int err;

	sha256((const u8 *)&rekem->frames, sizeof(rekem->frames), hash);
	err = npamp_cipher_rekem(cipher, SPAN_OF(rekem->secret), SPAN_OF(hash));
	kfree_sensitive(rekem);
	npamp_count(tcp->end->assoc->nn, NPAMP_A_STATS_REKEMS, 1);
	return err;
}

static int step_root(struct npamp_tcp *tcp, struct npamp_cipher *cipher)
{
	npamp_count(tcp->end->assoc->nn, NPAMP_A_STATS_RATCHET_STEPS, 1);
	return npamp_cipher_step(cipher);
}

static int send_control(struct npamp_tcp *tcp, u16 type, struct npamp_span text)
{
	return npamp_answer_queue(tcp, type, NPAMP_CHANNEL_CONTROL, text);
}

static int send_request(struct npamp_tcp *tcp, struct npamp_rekem *ours)
{
	ours->state = NPAMP_REKEM_ASKED;
	rekem_set_generation(ours, tcp->rx_cipher.steps + 1);
	return send_control(tcp, NPAMP_FRAME_REKEM, SPAN_OF(ours->frames.request));
}

/* Listing a job for the daemon takes the namespace's lock, which only the worker may. */
static void hand_to_daemon(struct npamp_ratchet *ratchet)
{
	mod_delayed_work(npamp_wq, &ratchet->work, 0);
}

/* The key exchange that awaits the daemon, if any. */
struct npamp_rekem *npamp_ratchet_job(struct npamp_tcp *tcp)
{
	struct npamp_ratchet *ratchet = &tcp->ratchet;

	lockdep_assert_held(&tcp->end->assoc->lock);
	if (ratchet->ours && ratchet->ours->state < NPAMP_REKEM_ASKED)
		return ratchet->ours;
	if (ratchet->theirs && ratchet->theirs->state < NPAMP_REKEM_ASKED)
		return ratchet->theirs;
	return NULL;
}

/* The daemon has filled in what the state of @rekem asked for. */
int npamp_ratchet_job_done(struct npamp_tcp *tcp, struct npamp_rekem *rekem)
{
	lockdep_assert_held(&tcp->end->assoc->lock);
	rekem->job = 0;
	if (rekem->state == NPAMP_REKEM_GENERATE)
		return send_request(tcp, rekem);

	rekem->state = NPAMP_REKEM_AGREED;
	if (rekem == tcp->ratchet.ours) {
		npamp_tcp_input(tcp);
		return 0;
	}
	tcp->ratchet.announced++;
	return send_control(tcp, NPAMP_FRAME_REKEM_ACK, SPAN_OF(rekem->frames.ack));
}

static int take_step(struct npamp_tcp *tcp, struct npamp_span text)
{
	struct npamp_rekem *ours = tcp->ratchet.ours;
	u64 generation;
	int err;

	if (!npamp_marker_read(text, TLV_GENERATION, &generation) ||
	    generation != tcp->rx_cipher.steps + 1)
		return npamp_control_unexpected(tcp);
	err = step_root(tcp, &tcp->rx_cipher);
	if (err)
		return npamp_tcp_reason(err);
	/* Our REKEM has crossed this step, and so names a root that the peer has left. */
	return send_control(tcp, NPAMP_FRAME_RATCHET_ACK, text) ?:
	       (ours && ours->state == NPAMP_REKEM_ASKED ? send_request(tcp, ours) : 0);
}

static int take_step_ack(struct npamp_tcp *tcp, struct npamp_span text)
{
	struct npamp_ratchet *ratchet = &tcp->ratchet;
	u64 generation;

	if (!npamp_marker_read(text, TLV_GENERATION, &generation) || !ratchet->unacked ||
	    generation > ratchet->announced)
		return npamp_control_unexpected(tcp);
	ratchet->unacked--;
	return 0;
}

static int take_request(struct npamp_tcp *tcp, struct npamp_span text)
{
	struct npamp_ratchet *ratchet = &tcp->ratchet;
	struct npamp_tlv share;
	u64 generation;

	if (!npamp_tlv_take(&text, &share) || share.type != TLV_KEM_SHARE ||
	    share.value.len != NPAMP_KEM_SHARE_SIZE ||
	    !npamp_marker_read(text, TLV_GENERATION, &generation))
		return npamp_control_unexpected(tcp);
	/* The request has crossed a step of ours, which tells the peer to ask again. */
	if (generation <= ratchet->announced && ratchet->announced - generation < ratchet->unacked)
		return 0;
	if (generation != ratchet->announced + 1 || ratchet->theirs)
		return npamp_control_unexpected(tcp);

	ratchet->theirs = rekem_alloc(NPAMP_REKEM_ENCAPSULATE);
	if (!ratchet->theirs)
		return NPAMP_R_NO_MEMORY;
	memcpy(ratchet->theirs->frames.request.share, share.value.data, share.value.len);
	rekem_set_generation(ratchet->theirs, generation);
	hand_to_daemon(ratchet);
	return 0;
}

static int take_ack(struct npamp_tcp *tcp, struct npamp_span text)
{
	struct npamp_ratchet *ratchet = &tcp->ratchet;
	struct npamp_rekem *ours = ratchet->ours;
	struct npamp_tlv ciphertext;

	if (!ours || ours->state != NPAMP_REKEM_ASKED || !npamp_tlv_take(&text, &ciphertext) ||
	    ciphertext.type != TLV_KEM_CIPHERTEXT ||
	    ciphertext.value.len != NPAMP_KEM_CIPHERTEXT_SIZE ||
	    !npamp_span_equal(text, SPAN_OF(ours->frames.ack.marker)))
		return npamp_control_unexpected(tcp);

	memcpy(ours->frames.ack.ciphertext, ciphertext.value.data, ciphertext.value.len);
	ours->state = NPAMP_REKEM_DECAPSULATE;
	ratchet->paused = true;
	ratchet->paused_since = jiffies;
	hand_to_daemon(ratchet);
	return 0;
}

int npamp_ratchet_input(struct npamp_tcp *tcp, u16 type, struct npamp_span text)
{
	lockdep_assert_held(&tcp->rx_lock);
	lockdep_assert_held(&tcp->end->assoc->lock);
	if (type == NPAMP_FRAME_RATCHET_ACK)
		return take_step_ack(tcp, text);
	if (type == NPAMP_FRAME_REKEM_ACK)
		return take_ack(tcp, text);

	if (!__ratelimit(&tcp->ratchet.requests)) {
		npamp_control_unexpected(tcp);
		return NPAMP_R_REKEY_FLOOD;
	}
	return type == NPAMP_FRAME_RATCHET ? take_step(tcp, text) : take_request(tcp, text);
}

/* End the pause, if the daemon has given the secret. */
int npamp_ratchet_resume(struct npamp_tcp *tcp)
{
	struct npamp_ratchet *ratchet = &tcp->ratchet;
	struct npamp_assoc *assoc = tcp->end->assoc;
	int err = 0;

	lockdep_assert_held(&tcp->rx_lock);
	npamp_assoc_lock(assoc);
	if (ratchet->ours->state == NPAMP_REKEM_AGREED) {
		err = rekem_apply(tcp, &tcp->rx_cipher, ratchet->ours);
		ratchet->ours = NULL;
		ratchet->paused = false;
	}
	npamp_assoc_commit(assoc);
	return err;
}

/* A frame on Control has been sealed, and may be the last under its root. */
int npamp_ratchet_sealed(struct npamp_tcp *tcp, u16 type)
{
	struct npamp_assoc *assoc = tcp->end->assoc;
	struct npamp_rekem *theirs = NULL;

	lockdep_assert_held(&tcp->tx_lock);
	if (type == NPAMP_FRAME_RATCHET)
		return step_root(tcp, &tcp->tx_cipher);
	if (type != NPAMP_FRAME_REKEM_ACK)
		return 0;
	npamp_assoc_lock(assoc);
	swap(theirs, tcp->ratchet.theirs);
	npamp_assoc_commit(assoc);
	return rekem_apply(tcp, &tcp->tx_cipher, theirs);
}

static void plan_round(struct npamp_ratchet *ratchet)
{
	ratchet->started = jiffies;
	ratchet->due = ratchet->started + READ_ONCE(npamp_limits.rekey_seconds) * HZ;
}

/* Advance both roots.  What cannot be done now is left to the next round. */
static void start_round(struct npamp_tcp *tcp)
{
	struct npamp_ratchet *ratchet = &tcp->ratchet;
	u8 marker[NPAMP_MARKER_LEN];

	lockdep_assert_held(&tcp->end->assoc->lock);
	plan_round(ratchet);
	if (tcp->closing)
		return;
	/* A REKEM that we owe an answer is about to advance this root anyway. */
	npamp_marker_put(marker, TLV_GENERATION, ratchet->announced + 1);
	if (!ratchet->theirs && ratchet->unacked < MAX_UNACKED &&
	    !send_control(tcp, NPAMP_FRAME_RATCHET, SPAN_OF(marker))) {
		ratchet->announced++;
		ratchet->unacked++;
	}
	if (!ratchet->ours)
		ratchet->ours = rekem_alloc(NPAMP_REKEM_GENERATE);
}

/* Put @tcp in line for the daemon, unless it has been torn down. */
static void offer_job(struct npamp_tcp *tcp)
{
	struct npamp_net *nn = tcp->end->assoc->nn;

	mutex_lock(&nn->lock);
	if (!list_empty(&tcp->list) && list_empty(&tcp->ratchet.jobs))
		list_add_tail(&tcp->ratchet.jobs, &nn->tcp->kem_jobs);
	mutex_unlock(&nn->lock);
	npamp_handshake_kick(nn);
}

/*
 * Input waits for a daemon for as long as the connection lives.  Once TCP has ended, the
 * open exchanges are owed an outcome, so a daemon gets only the time of a handshake.
 */
static bool has_waited_in_vain(struct npamp_tcp *tcp)
{
	unsigned long limit = READ_ONCE(npamp_limits.handshake_seconds) * HZ;
	/* Teardown stops this worker before it closes the socket. */
	struct socket *sock = READ_ONCE(tcp->sock);

	return sock && (READ_ONCE(sock->sk->sk_shutdown) & RCV_SHUTDOWN) &&
	       time_after(jiffies, tcp->ratchet.paused_since + limit);
}

static void advance_ratchet(struct work_struct *work)
{
	struct npamp_tcp *tcp = container_of(work, struct npamp_tcp, ratchet.work.work);
	struct mem_cgroup *memcg = set_active_memcg(tcp->memcg);
	struct npamp_ratchet *ratchet = &tcp->ratchet;
	struct npamp_assoc *assoc = tcp->end->assoc;
	bool has_job, give_up = false;
	long delay;

	npamp_assoc_lock(assoc);
	if (time_after_eq(jiffies, ratchet->due))
		start_round(tcp);
	delay = ratchet->due - jiffies;
	if (ratchet->ours && ratchet->ours->state == NPAMP_REKEM_DECAPSULATE) {
		give_up = has_waited_in_vain(tcp);
		delay = min_t(long, delay, HZ);
	}
	has_job = npamp_ratchet_job(tcp);
	queue_delayed_work(npamp_wq, &ratchet->work, max(delay, 1L));
	npamp_assoc_commit(assoc);
	set_active_memcg(memcg);

	if (give_up)
		npamp_tcp_end(tcp, NPAMP_R_NO_DAEMON);
	else if (has_job)
		offer_job(tcp);
}

/* Start a round now, or as soon after the last one as the peer would allow. */
void npamp_ratchet_force(struct npamp_tcp *tcp)
{
	struct npamp_ratchet *ratchet = &tcp->ratchet;

	lockdep_assert_held(&tcp->end->assoc->lock);
	ratchet->due = jiffies;
	if (time_in_range(jiffies, ratchet->started, ratchet->started + ROUND_GAP))
		ratchet->due = ratchet->started + ROUND_GAP;
	mod_delayed_work(npamp_wq, &ratchet->work, 0);
}

void npamp_ratchet_init(struct npamp_ratchet *ratchet)
{
	ratelimit_state_init(&ratchet->requests, REQUEST_INTERVAL, REQUEST_BURST);
	/* Nothing releases the state, so this flag keeps it out of the kernel's log. */
	ratelimit_set_flags(&ratchet->requests, RATELIMIT_MSG_ON_RELEASE);
	INIT_DELAYED_WORK(&ratchet->work, advance_ratchet);
	INIT_LIST_HEAD(&ratchet->jobs);
}

void npamp_ratchet_start(struct npamp_ratchet *ratchet)
{
	plan_round(ratchet);
	queue_delayed_work(npamp_wq, &ratchet->work, ratchet->due - ratchet->started);
}

/* Call it at teardown with no lock held, when only its own worker can reach the ratchet. */
void npamp_ratchet_stop(struct npamp_ratchet *ratchet)
{
	cancel_delayed_work_sync(&ratchet->work);
	kfree_sensitive(ratchet->ours);
	kfree_sensitive(ratchet->theirs);
}
