// SPDX-License-Identifier: GPL-2.0

#include <linux/sizes.h>

#include "npamp_allowance.h"
#include "npamp_bridge.h"
#include "npamp_judge.h"
#include "npamp_run.h"
#include "proto/npamp_limits.h"
#include "proto/npamp_record.h"
#include "socket/npamp_calls.h"
#include "socket/npamp_reason.h"

/*
 * Small records are copied a window at a time, with one allocation, one lock
 * and one wake-up for all of them.  A larger record gets a buffer to itself.
 */
#define WINDOW		(SZ_32K - sizeof(struct npamp_buffer))
#define SMALL_RECORD	SZ_4K
/* Looking for a run costs something, so among unlike records it is done only this often. */
#define LOOK_INTERVAL	SZ_1K

static inline size_t window_size(const struct npamp_end *end)
{
	return min_t(size_t, WINDOW, READ_ONCE(end->sk->sk_sndbuf) & ~7);
}

static int wait_for_room(struct npamp_end *end, long *timeo)
{
	return npamp_sock_wait(sk_sleep(end->sk), npamp_end_await_room(end, false), timeo);
}

/*
 * A refusal that ends a short send is recorded then, or a sender could try the rules unseen.
 * Sending the rest again, which gives the errno, does not record it a second time.
 */
static noinline void record_once(struct npamp_end *end, const struct npamp_msg *msg, int reason,
				 bool short_send)
{
	u64 parts[] = {
		reason, npamp_table_hash(msg->method, msg->method_len),
		npamp_table_hash(msg->target, msg->target_len)
	};
	u64 sum = npamp_table_hash(parts, sizeof(parts));

	if (sum != end->short_refusal)
		npamp_judge_record_refusal(end, msg, reason, NULL);
	end->short_refusal = short_send ? sum : 0;
}

/* Under the association's lock: turn what the bridge returned into an errno. */
static noinline int refuse(struct npamp_end *end, const struct npamp_msg *msg, int reason)
{
	struct npamp_refusal refusal;

	if (reason <= 0)
		return reason;
	record_once(end, msg, reason, false);
	refusal = npamp_reason_refusal(reason);
	if (msg->kind == NPAMP_REQUEST || msg->kind == NPAMP_NOTIFY || reason == NPAMP_R_RATE)
		refusal.flags = NPAMP_F_RETRY_SAFE;
	return npamp_refuse_with(end->sk, refusal);
}

static noinline int refuse_too_large(struct npamp_end *end, u8 kind)
{
	struct npamp_msg msg = { .kind = kind };
	int err;

	npamp_assoc_lock(end->assoc);
	err = refuse(end, &msg, NPAMP_R_TOO_LARGE);
	npamp_assoc_commit(end->assoc);
	return err;
}

/* A buffer over SO_SNDBUF is charged before it is allocated, and waits for its allowance. */
static noinline struct npamp_buffer *allocate_large(struct npamp_end *end, size_t len, long *timeo)
{
	struct npamp_buffer *buf;
	bool admitted;
	int err;

	do {
		npamp_assoc_lock(end->assoc);
		admitted = npamp_allowance_admit(end, len);
		npamp_assoc_commit(end->assoc);
		err = admitted ? 0 : wait_for_room(end, timeo);
	} while (!admitted && !err);
	if (err)
		return ERR_PTR(err);

	buf = npamp_buffer_alloc(&end->pool, len);
	npamp_assoc_lock(end->assoc);
	atomic_long_sub(len, &end->pool.charged);
	npamp_assoc_commit(end->assoc);
	return buf;
}

/* A buffer with @len octets from @from, which begin at @offset. */
static struct npamp_buffer *copy_in(struct npamp_end *end, struct iov_iter *from, size_t offset,
				    size_t len, long *timeo)
{
	struct npamp_buffer *buf;

	if (likely(len <= WINDOW || len <= READ_ONCE(end->sk->sk_sndbuf)))
		buf = npamp_buffer_alloc(&end->pool, offset + len);
	else
		buf = allocate_large(end, offset + len, timeo);
	if (IS_ERR_OR_NULL(buf))
		return buf ?: ERR_PTR(-ENOMEM);
	if (copy_from_iter_full(buf->data + offset, len, from))
		return buf;

	npamp_assoc_lock(end->assoc);
	npamp_buffer_put(buf);
	npamp_assoc_commit(end->assoc);
	return ERR_PTR(-EFAULT);
}

static noinline int send_plain(struct npamp_end *end, struct iov_iter *from, size_t len, long timeo)
{
	struct npamp_inbound in __uninitialized;
	int err;

	if (!len)
		return npamp_refuse(end->sk, NPAMP_R_EMPTY);
	if (len > READ_ONCE(npamp_limits.max_frame))
		return refuse_too_large(end, 0);

	for (;;) {
		err = wait_for_room(end, &timeo);
		if (err)
			return err;
		in.buf = copy_in(end, from, NPAMP_SLOT_SIZE, len, &timeo);
		if (IS_ERR(in.buf))
			return PTR_ERR(in.buf);
		in.slot = in.buf->data;
		in.msg = (struct npamp_msg){ .payload_len = len };
		npamp_msg_set_body(&in.msg, in.buf->data + NPAMP_SLOT_SIZE);

		npamp_assoc_lock(end->assoc);
		err = refuse(end, &in.msg, npamp_plain_send(end, &in));
		npamp_buffer_put(in.buf);
		npamp_assoc_commit_and_send(end);
		if (!err)
			return len;

		iov_iter_revert(from, len);
		/* Another thread's request came first. */
		if (err != -EAGAIN)
			return err;
	}
}

/*
 * One copy of records.  Its size is chosen from a header that the sender can
 * still change, so what that choice allows is checked on the copy.
 */
struct window {
	struct npamp_buffer *buf;
	size_t len;
	bool cancel_only;	/* it has not waited for room */
	bool follows;		/* the call has sent something, so the next reports any error */
};

/* The offset below which a record of @win may begin. */
static size_t start_limit(const struct window *win)
{
	const struct npamp_record *first = (const struct npamp_record *)win->buf->data;

	if (win->len < sizeof(*first) || (win->cancel_only && first->kind != NPAMP_CANCEL))
		return 0;
	return win->cancel_only || win->len > WINDOW ? 1 : win->len - sizeof(*first) + 1;
}

/*
 * Pass the whole records of @win, and return their size or an errno.  One that
 * is cut, or refused, is left to be the first of the next window.
 */
static noinline __flatten int pass_records(struct npamp_end *end, const struct window *win)
{
	size_t len = win->len, limit = start_limit(win), at = 0, look_at = 0;
	struct npamp_inbound in __uninitialized;
	int reason = 0, ret;

	in.buf = win->buf;
	npamp_assoc_lock(end->assoc);
	while (at < limit) {
		struct npamp_record *rec = (struct npamp_record *)(in.buf->data + at);
		size_t size = NPAMP_ALIGN(rec->len), run_end = 0;

		if (!npamp_record_is_framed(rec, len - at))
			break;
		/* Passing a record overwrites its header, so its run is measured first. */
		if (at >= look_at && at + size < limit) {
			run_end = at + npamp_record_run_len(rec, len - at);
			look_at = max(run_end, at + LOOK_INTERVAL);
		}
		in.slot = rec;
		reason = npamp_record_read(rec, &in.msg) ?: npamp_bridge_send(end, &in);
		if (reason)
			break;
		at += size;
		if (at < run_end)
			at += npamp_run_pass(end, &in, in.buf->data + at, run_end - at);
	}
	if (unlikely(reason > 0) && (at || win->follows))
		record_once(end, &in.msg, reason, true);
	if (at || win->follows)
		ret = min(at, len);
	else if (reason)
		ret = refuse(end, &in.msg, reason);
	else
		ret = npamp_refuse(end->sk, NPAMP_R_RECORD_LENGTH);
	npamp_buffer_put(in.buf);
	npamp_assoc_commit_and_send(end);
	return ret;
}

/* Look at the next record, wait for room, and shorten @win to what is to be copied. */
static noinline int choose_window(struct npamp_end *end, struct iov_iter *from, struct window *win,
				  long *timeo)
{
	struct npamp_record first;
	size_t len;

	if (win->len < sizeof(first))
		return 0;
	if (!copy_from_iter_full(&first, sizeof(first), from))
		return -EFAULT;
	iov_iter_revert(from, sizeof(first));
	if (!npamp_record_is_framed(&first, win->len))
		return win->follows ? -EINVAL : npamp_refuse(end->sk, NPAMP_R_RECORD_LENGTH);
	if (first.len - first.header_len > READ_ONCE(npamp_limits.max_frame))
		return win->follows ? -EMSGSIZE : refuse_too_large(end, first.kind);

	/* A cancel queues nothing, so it need not wait; nor may it bring others in. */
	win->cancel_only = first.kind == NPAMP_CANCEL;
	len = NPAMP_ALIGN(first.len);
	if (!win->cancel_only && len <= SMALL_RECORD)
		len = max(len, window_size(end));
	win->len = min(len, win->len);
	return win->cancel_only ? 0 : wait_for_room(end, timeo);
}

/* Returns the octets sent, which end on a record boundary, or an errno. */
static int send_window(struct npamp_end *end, struct iov_iter *from, bool follows, long *timeo)
{
	struct window win = { .len = iov_iter_count(from), .follows = follows };

	/* With room for it, a send that fits one window needs no look ahead. */
	if ((win.len > SMALL_RECORD && win.len > window_size(end)) ||
	    !npamp_end_await_room(end, false)) {
		int err = choose_window(end, from, &win, timeo);

		if (err)
			return err;
	}
	win.buf = copy_in(end, from, 0, win.len, timeo);
	return IS_ERR(win.buf) ? PTR_ERR(win.buf) : pass_records(end, &win);
}

static int send_records(struct npamp_end *end, struct iov_iter *from, size_t len, long timeo)
{
	size_t sent = 0;
	int ret;

	do {
		ret = send_window(end, from, sent, &timeo);
		if (ret > 0)
			sent += ret;
		if (sent == len)
			break;
		/* Give back what was copied and not sent. */
		iov_iter_revert(from, len - sent - iov_iter_count(from));
		cond_resched();
	} while (ret > 0);
	return sent ? sent : ret;
}

int npamp_sendmsg(struct socket *sock, struct msghdr *hdr, size_t len)
{
	struct sock *sk = sock->sk;
	struct npamp_end *end = npamp_sock_end(sk);
	long timeo = sock_sndtimeo(sk, hdr->msg_flags & MSG_DONTWAIT);

	if ((hdr->msg_flags & (MSG_MORE | MSG_OOB | MSG_SPLICE_PAGES)) || hdr->msg_controllen)
		return npamp_refuse(sk, NPAMP_R_CALL_FLAGS);
	if (!end)
		return -ENOTCONN;
	if (hdr->msg_namelen)
		return -EISCONN;

	if (npamp_end_is_plain(end))
		return send_plain(end, &hdr->msg_iter, len, timeo);
	return send_records(end, &hdr->msg_iter, len, timeo);
}
