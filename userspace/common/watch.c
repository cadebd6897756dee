// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>

#include "text.h"
#include "watch.h"

/* From one connection, before the others have their turn. */
#define TURN_MESSAGES	256

/*
 * libevent has no event for a hang-up alone.  This one fires once for it, and
 * once for each message that arrives while none is read.
 */
#define ANY_CHANGE	(EV_READ | EV_ET)

void event_wait_for(struct event *event, short what)
{
	what |= EV_PERSIST;
	if (event_get_events(event) == what)
		return;
	event_del(event);
	event_assign(event, event_get_base(event), event_get_fd(event), what,
		     event_get_callback(event), event_get_callback_arg(event));
	if (event_add(event, NULL))
		die("cannot watch a socket: %m");
}

void timer_start(struct event *timer, __u64 ms)
{
	if (evtimer_add(timer, (&(struct timeval){ ms / 1000, ms % 1000 * 1000 })))
		must(NULL);
}

static void on_event(evutil_socket_t fd, short what, void *arg)
{
	struct watch *watch = arg;

	if (fd >= 0 && (event_get_events(watch->socket) & EV_ET))
		watch->hung_up |= poll(&(struct pollfd){ .fd = fd }, 1, 0) > 0;
	watch->ready = true;
	watch->run(watch->arg);
}

void watch_open(struct watch *watch, struct event_base *base, struct npamp_conn *conn,
		void (*run)(void *arg), void *arg)
{
	*watch = (struct watch){
		.conn = conn,
		.run = run,
		.arg = arg,
		.socket = must(event_new(base, npamp_fd(conn), 0, on_event, watch)),
		.timer = must(evtimer_new(base, on_event, watch)),
	};
	event_wait_for(watch->socket, EV_READ);
}

struct npamp_conn *watch_detach(struct watch *watch)
{
	struct npamp_conn *conn = watch->conn;

	if (conn) {
		event_free(watch->socket);
		event_free(watch->timer);
	}
	free(watch->failure);
	*watch = (struct watch){};
	return conn;
}

void watch_close(struct watch *watch)
{
	npamp_close(watch_detach(watch));
}

static void watch_end(struct watch *watch, const struct npamp_failure *why)
{
	watch->ended = true;
	if (why)
		watch->failure = memcpy(must(malloc(sizeof(*why))), why, sizeof(*why));
	event_del(watch->socket);
	event_del(watch->timer);
}

const struct npamp_message *watch_next(struct watch *watch, bool room)
{
	const struct npamp_message *msg;
	struct npamp_failure why;
	struct pollfd pfd;
	int got;

	if (!watch->conn || watch->ended || watch->shown >= TURN_MESSAGES)
		return NULL;
	npamp_pause(watch->conn, !room);
	/* The event is level-triggered, so no recv() is spent on finding the queue empty. */
	if (!watch->ready && npamp_pollfd(watch->conn, &pfd))
		return NULL;
	watch->ready = false;
	watch->shown++;
	got = npamp_next(watch->conn, &msg, 0, &why);
	if (got > 0)
		return msg;
	if (got != -EAGAIN && got != -EINTR)
		watch_end(watch, got ? &why : NULL);
	return NULL;
}

void watch_flush(struct watch *watch, bool room)
{
	struct pollfd pfd;
	short what;
	int ms;

	if (!watch->conn || watch->ended)
		return;
	watch->shown = 0;
	npamp_pause(watch->conn, !room);
	npamp_flush(watch->conn, 0, NULL);
	/* Coming after the flush, this frees the answered exchanges too, and so spares a turn. */
	npamp_trim(watch->conn);
	ms = npamp_pollfd(watch->conn, &pfd);
	/* A timer that is no longer needed causes one idle turn. */
	if (ms >= 0)
		timer_start(watch->timer, ms);
	what = (pfd.events & POLLIN ? EV_READ : 0) | (pfd.events & POLLOUT ? EV_WRITE : 0);
	event_wait_for(watch->socket, what ?: ANY_CHANGE);
}

bool watch_is_flushed(const struct watch *watch)
{
	return !watch->conn || watch->ended || !npamp_congested(watch->conn);
}

bool watch_is_settled(const struct watch *watch)
{
	struct pollfd pfd;

	if (watch->ended)
		return true;
	return npamp_flush(watch->conn, 0, NULL) == 0 && npamp_pollfd(watch->conn, &pfd);
}

bool watch_has_input(const struct watch *watch)
{
	struct pollfd pfd;

	return !npamp_pollfd(watch->conn, &pfd) || poll(&pfd, 1, 0) > 0;
}
