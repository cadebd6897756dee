/* SPDX-License-Identifier: MIT */
/* A look at the input of a connection that has stopped reading. */
#ifndef COMMON_PEEK_H
#define COMMON_PEEK_H

#include <npamp.h>
#include <sys/socket.h>

/*
 * Whether the kernel's next record gives up an exchange.  A service that has no room
 * for more work should still read that, since it may be what makes the room.
 */
static inline bool cancel_is_next(const struct npamp_conn *conn)
{
	struct npamp_record next = {};

	recv(npamp_fd(conn), &next, sizeof(next), MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
	return next.kind == NPAMP_CANCEL || next.kind == NPAMP_ERROR;
}

#endif
