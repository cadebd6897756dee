/* SPDX-License-Identifier: MIT */
/*
 * A libnpamp connection in a libevent loop.  An idle connection costs nothing.
 *
 * The owner's function takes messages with watch_next() until that gives NULL,
 * and ends with watch_flush().  An owner that sends from any other callback
 * calls watch_flush() there too.
 */
#ifndef COMMON_WATCH_H
#define COMMON_WATCH_H

#include <event2/event.h>
#include <npamp.h>

/**
 * struct watch - a connection and its events; it must not move while it is open
 * @conn: NULL while the watch is closed
 * @ended: nothing more will come or go
 * @hung_up: the other end closed while there was no room; input may remain
 * @failure: what ended the connection, unless that was orderly
 * @run: the owner's function, which may close the watch and free it
 * @arg: its argument
 * @socket: the event of the connection's descriptor
 * @timer: the event for the time at which the library wants a turn
 * @shown: messages since the last watch_flush()
 * @ready: one of the events has fired since the library last had a turn
 */
struct watch {
	struct npamp_conn *conn;
	bool ended, hung_up;
	struct npamp_failure *failure;

	void (*run)(void *arg);
	void *arg;
	struct event *socket, *timer;
	unsigned int shown;
	bool ready;
};

/* Takes over @conn.  Like must(), it dies for want of memory. */
void watch_open(struct watch *watch, struct event_base *base, struct npamp_conn *conn,
		void (*run)(void *arg), void *arg);
/* Closes the connection, if there is one. */
void watch_close(struct watch *watch);
/* Closes the watch, and returns its connection, which stays open. */
struct npamp_conn *watch_detach(struct watch *watch);

/*
 * The next message, valid until the next call or watch_flush(); or NULL for now.
 * With no @room for one, nothing is read, and so the other end is held back.  A
 * busy connection gives NULL after a while, so that the others have their turn.
 */
const struct npamp_message *watch_next(struct watch *watch, bool room);
/* Sends what is queued, and arranges the next call of the owner's function. */
void watch_flush(struct watch *watch, bool room);
/* After that: whether closing would lose no output. */
bool watch_is_flushed(const struct watch *watch);
/* Whether it is connected, and has sent all and shown all that it knows. */
bool watch_is_settled(const struct watch *watch);
bool watch_has_input(const struct watch *watch);

/* Makes a persistent @event wait for @what instead.  No change costs nothing. */
void event_wait_for(struct event *event, short what);
/* Makes @timer fire in @ms milliseconds; with 0, once the others have had a turn. */
void timer_start(struct event *timer, __u64 ms);

#endif
