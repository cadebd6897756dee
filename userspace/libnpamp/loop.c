// SPDX-License-Identifier: MIT
/* The turn of a connection: what to show, send, read or wait for next. */
#include <limits.h>
#include <sys/socket.h>
#include <time.h>

#include "conn.h"

/* Answers queued for a client that does not read them, before we stop too. */
#define BACKLOG_SIZE	(1024 << 10)
/* After the end of input a socket is always readable, yet a cancel may come. */
#define EOF_TICK_MS	250

__u64 now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * NS_PER_MS + now.tv_nsec;
}

static __noinline int ms_until(__u64 deadline)
{
	__u64 now = now_ns(), ms = (deadline - now + NS_PER_MS - 1) / NS_PER_MS;

	if (deadline <= now)
		return 0;
	return ms < INT_MAX ? ms : INT_MAX;
}

static int sooner(int a_ms, int b_ms)
{
	return a_ms < 0 || (b_ms >= 0 && b_ms < a_ms) ? b_ms : a_ms;
}

void conn_break(struct npamp_conn *conn, struct npamp_refusal refusal)
{
	struct exchange *x;

	refusal.error = refusal.error ?: NPAMP_E_NOT_DELIVERED;
	for (x = TAILQ_FIRST(&conn->open); x; x = TAILQ_NEXT(x, link)) {
		refusal.flags = x->phase == PHASE_QUEUED ? NPAMP_F_RETRY_SAFE : 0;
		if (!exchange_is_over(x))
			exchange_notify(conn, x, NPAMP_FAILED, refusal);
		exchange_close(conn, x);
	}
	out_drop_all(conn);
	conn->in.at = conn->in.len;
	conn->ahead.len = 0;
	conn->connecting = false;
	conn->asking = false;
	conn->blocked = false;
	conn->drain_due = false;

	refusal.flags = NPAMP_F_RETRY_SAFE;
	fail_refusal(&conn->broken_why, &refusal, NULL, 0);
	conn->broken = &conn->broken_why;
}

int conn_report(const struct npamp_conn *conn, struct npamp_failure *why)
{
	if (why)
		*why = *conn->broken;
	return -conn->broken->sys_errno;
}

bool npamp_congested(const struct npamp_conn *conn)
{
	return conn->blocked || conn->held;
}

void npamp_pause(struct npamp_conn *conn, bool paused)
{
	conn->paused = paused;
}

/*
 * A held stream moves only once its resume is read.  An end that awaits an
 * outcome always reads, or two busy ends could each wait for the other.
 */
static bool may_read(const struct npamp_conn *conn)
{
	if (conn->connecting || conn->broken)
		return false;
	if (conn->held)
		return true;
	return !conn->paused && (!conn->blocked || conn->queued < BACKLOG_SIZE ||
				 conn->requests || TAILQ_EMPTY(&conn->open));
}

static bool has_input(const struct npamp_conn *conn)
{
	return (conn->in.at < conn->in.len || conn->ahead.len) && may_read(conn);
}

static bool has_drained(const struct npamp_conn *conn)
{
	return conn->drain_due && !npamp_congested(conn);
}

static bool has_message(const struct npamp_conn *conn)
{
	return !TAILQ_EMPTY(&conn->notices) || has_input(conn) || has_drained(conn);
}

static bool is_finished(const struct npamp_conn *conn)
{
	return conn->eof && TAILQ_EMPTY(&conn->open) && TAILQ_EMPTY(&conn->queue);
}

static int next_timer(const struct npamp_conn *conn)
{
	int ms = conn->eof && may_read(conn) ? EOF_TICK_MS : -1;

	if (conn->first_deadline)
		ms = sooner(ms, ms_until(conn->first_deadline));
	if (conn->retired_count)
		ms = sooner(ms, ms_until(replay_next_expiry(conn)));
	if (conn->trim_at && TAILQ_EMPTY(&conn->open))
		ms = sooner(ms, ms_until(conn->trim_at));
	return ms;
}

int npamp_pollfd(const struct npamp_conn *conn, struct pollfd *pfd)
{
	bool reads = may_read(conn);

	*pfd = (struct pollfd){ .fd = reads || conn->blocked ? conn->fd : -1 };
	if (reads && !conn->eof)
		pfd->events |= POLLIN;
	if (conn->blocked)
		pfd->events |= POLLOUT;
	if (has_message(conn) || conn->broken || is_finished(conn) ||
	    (!conn->blocked && !TAILQ_EMPTY(&conn->queue)))
		return 0;
	return next_timer(conn);
}

static void release_message(struct npamp_conn *conn)
{
	if (conn->ops->release)
		conn->ops->release(conn);
}

static bool show_message(struct npamp_conn *conn)
{
	for (;;) {
		if (!TAILQ_EMPTY(&conn->notices)) {
			release_message(conn);
			if (exchange_next_notice(conn))
				return true;
		}
		if (!has_input(conn))
			break;
		release_message(conn);
		if (in_next(conn))
			return true;
	}
	if (!has_drained(conn))
		return false;
	release_message(conn);
	conn->drain_due = false;
	conn->msg = (struct npamp_message){ .kind = NPAMP_DRAINED };
	return true;
}

static void run_timers(struct npamp_conn *conn)
{
	__u64 now;

	if (!conn->first_deadline && !conn->retired_count)
		return;
	now = now_ns();
	out_expire(conn, now);
	replay_expire(conn, now);
}

bool conn_polls(const struct npamp_conn *conn, short events)
{
	return poll(&(struct pollfd){ .fd = conn->fd, .events = events }, 1, 0) > 0;
}

/* Returns 0 if something has changed, -EAGAIN or -EINTR. */
static int read_input(struct npamp_conn *conn, bool wait)
{
	static const struct npamp_refusal closed = { .reason = NPAMP_R_PEER_CLOSED };
	bool hung_up = conn->eof && conn_polls(conn, 0);
	ssize_t len = in_fill(conn, wait ? 0 : MSG_DONTWAIT);

	if (len < 0 && (errno == EAGAIN || errno == EINTR))
		return -errno;
	if (len < 0)
		conn_break(conn, socket_refusal(conn->fd));
	else if (!len && hung_up)
		conn_break(conn, closed);
	else if (!len && conn->eof)
		return -EAGAIN;
	else if (!len)
		conn->eof = true;
	return 0;
}

/* @deadline starts as 0, and spans the calls that share one timeout. */
static int time_left(int timeout_ms, __u64 *deadline)
{
	if (timeout_ms <= 0)
		return timeout_ms;
	*deadline = *deadline ?: now_ns() + timeout_ms * NS_PER_MS;
	return ms_until(*deadline);
}

__flatten int npamp_next(struct npamp_conn *conn, const struct npamp_message **msg,
			 int timeout_ms, struct npamp_failure *why)
{
	__u64 deadline = 0;
	struct pollfd pfd;
	int err, left;

	*msg = &conn->msg;
	while (!show_message(conn)) {
		if (conn->broken)
			return conn_report(conn, why);
		if (conn->blocked || !TAILQ_EMPTY(&conn->queue))
			out_flush(conn);
		run_timers(conn);
		if (has_message(conn) || conn->broken)
			continue;
		if (is_finished(conn))
			return 0;

		/* With nothing else to wait for, recv() saves the call of poll(). */
		err = -EAGAIN;
		if (may_read(conn))
			err = read_input(conn, timeout_ms < 0 && !conn->blocked &&
					 next_timer(conn) < 0);
		if (!err)
			continue;
		if (TAILQ_EMPTY(&conn->open))
			in_rest(conn);
		left = time_left(timeout_ms, &deadline);
		if (err == -EINTR || !left)
			return fail_errno(why, err);
		left = sooner(left, npamp_pollfd(conn, &pfd));
		if (poll(&pfd, 1, left) < 0)
			return fail_errno(why, -errno);
	}
	return 1;
}

int npamp_flush(struct npamp_conn *conn, int timeout_ms, struct npamp_failure *why)
{
	struct pollfd pfd = { .fd = conn->fd };
	__u64 deadline = 0;
	int more = 1;

	for (;;) {
		int left = time_left(timeout_ms, &deadline);

		out_flush(conn);
		if (conn->broken)
			return conn_report(conn, why);
		if (!npamp_congested(conn))
			return 0;
		/* Only npamp_next() can free a held stream. */
		if (!conn->blocked || !left)
			return fail_errno(why, -EAGAIN);

		/* The other end may take no more requests until we have taken its answers. */
		pfd.events = POLLOUT | (more && conn->requests && may_read(conn) ? POLLIN : 0);
		if (poll(&pfd, 1, left) < 0)
			return fail_errno(why, -errno);
		if (pfd.revents == POLLIN)
			more = in_read_ahead(conn);
		if (more == -ENOBUFS)
			return fail(why, more,
				    "the answers that wait for npamp_next() fill 64 MiB; take them, then flush again");
		if (more < 0)
			return fail_errno(why, more);
	}
}
