// SPDX-License-Identifier: MIT
#include <stdarg.h>

#include "assoc.h"

/* From one association, before the others have their turn. */
#define TURN_MESSAGES	256

/* A hang-up is always reported.  With this, it is reported once. */
#define WATCH_NOTHING	EPOLLET

static void assoc_end(struct assoc *assoc, const struct npamp_failure *why)
{
	assoc->ended = true;
	if (why)
		assoc->failure = memcpy(must(malloc(sizeof(*why))), why, sizeof(*why));
	loop_watch(EPOLL_CTL_DEL, npamp_fd(assoc->conn), &assoc->watch, 0);
}

void assoc_open(struct assoc *assoc, struct npamp_conn *conn, struct task *task)
{
	*assoc = (struct assoc){ .watch.task = task, .conn = conn, .watched = EPOLLIN };
	/* It fails for want of memory, which must() treats in the same way. */
	if (loop_watch(EPOLL_CTL_ADD, npamp_fd(conn), &assoc->watch, assoc->watched))
		die("cannot watch an association: %m");
}

void assoc_close(struct assoc *assoc)
{
	npamp_close(assoc->conn);
	free(assoc->failure);
	*assoc = (struct assoc){};
}

/* The watch is level-triggered, so no recv() is spent on finding the queue empty. */
static bool has_work(struct assoc *assoc)
{
	struct pollfd pfd;

	assoc->hung_up |= assoc->watch.ready & EPOLLHUP;
	if (assoc->watch.ready || (assoc->due && assoc->due <= loop_now)) {
		assoc->watch.ready = 0;
		assoc->due = 0;
		return true;
	}
	return !npamp_pollfd(assoc->conn, &pfd);
}

const struct npamp_message *assoc_next(struct assoc *assoc, bool room)
{
	const struct npamp_message *msg;
	struct npamp_failure why;
	int got;

	if (!assoc->conn || assoc->ended || assoc->shown >= TURN_MESSAGES)
		return NULL;
	npamp_pause(assoc->conn, !room);
	if (!has_work(assoc))
		return NULL;
	got = npamp_next(assoc->conn, &msg, 0, &why);
	assoc->shown++;
	if (got > 0)
		return msg;
	if (got != -EAGAIN && got != -EINTR)
		assoc_end(assoc, got ? &why : NULL);
	return NULL;
}

void assoc_flush(struct assoc *assoc, bool room)
{
	struct task *task = assoc->watch.task;
	struct pollfd pfd;
	__u32 events;
	int ms;

	if (!assoc->conn || assoc->ended)
		return;
	assoc->shown = 0;
	npamp_trim(assoc->conn);
	npamp_pause(assoc->conn, !room);
	npamp_flush(assoc->conn, 0, NULL);
	ms = npamp_pollfd(assoc->conn, &pfd);
	assoc->due = ms < 0 ? 0 : loop_now + ms;
	if (assoc->due && task_due(task, assoc->due))
		task_wake(task);

	/* On Linux, the bits of poll() and epoll are the same. */
	events = pfd.fd < 0 ? WATCH_NOTHING : (__u32)pfd.events;
	if (events != assoc->watched)
		loop_watch(EPOLL_CTL_MOD, npamp_fd(assoc->conn), &assoc->watch, events);
	assoc->watched = events;
}

bool assoc_is_flushed(const struct assoc *assoc)
{
	return !assoc->conn || assoc->ended || !npamp_congested(assoc->conn);
}

bool assoc_is_settled(const struct assoc *assoc)
{
	struct pollfd pfd;

	if (assoc->ended)
		return true;
	return npamp_flush(assoc->conn, 0, NULL) == 0 && npamp_pollfd(assoc->conn, &pfd);
}

bool assoc_has_input(const struct assoc *assoc)
{
	struct pollfd pfd;

	return !npamp_pollfd(assoc->conn, &pfd) || poll(&pfd, 1, 0) > 0;
}

void assoc_refuse(struct assoc *assoc, __s64 exchange, enum npamp_error error,
		  const char *format, ...)
{
	struct npamp_message msg = { .kind = NPAMP_FAILED, .exchange = exchange, .error = error };
	char text[UINT8_MAX + 1];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	msg.body = npamp_str(text);
	service_complain("%s: %s", npamp_error_name(error), text);
	if (exchange)
		npamp_send(assoc->conn, &msg, NULL);
}
