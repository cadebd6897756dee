/* SPDX-License-Identifier: MIT */
/* A buffered stream to an HTTP client or server, with or without TLS. */
#ifndef GATEWAY_LINK_H
#define GATEWAY_LINK_H

#include <openssl/types.h>

#include "gateway.h"
#include "loop.h"

struct link {
	struct task *task;
	struct event *event;
	short ready;		/* what poll() would say, as far as is known */
	int fd;			/* -1 while it is closed */
	SSL *tls;
	struct buffer in, out;
	__u64 sent;		/* octets that the socket has taken */
	__u64 linger_until;
	int error;		/* the first errno, in either direction */
	bool is_pipe;		/* so the cheaper calls for sockets will not do */
	bool eof;		/* nothing more can be read */
	bool deaf;		/* nothing more can be written */
	bool probed;		/* the next octet of output has gone ahead */
	bool keeps_output;	/* so that link_rewind() can send it again */
};

void link_init(struct link *link, struct task *task);
/* Takes over a non-blocking socket or pipe.  One that is @connecting is not yet ready. */
void link_open(struct link *link, int fd, bool connecting);
/* Closes the socket and drops the input.  The output stays. */
void link_close(struct link *link);
void link_release(struct link *link);

/* Advances link->tls as a client.  Returns 0, -EAGAIN or another error. */
int link_handshake(struct link *link);
/* Reads once into link->in.  Returns false if nothing has changed. */
bool link_fill(struct link *link);
/* Whether reading has ended without a sign that something was lost. */
bool link_ended_well(const struct link *link);

static inline void link_add(struct link *link, struct npamp_span span)
{
	/* Most heads fit in the first allocation. */
	if (!link->out.data)
		buffer_reserve(&link->out, 1024);
	buffer_add(&link->out, span);
}

/* The same, but a large @span goes to the socket without a copy if it can. */
void link_send(struct link *link, struct npamp_span span);
/* Writes what it can, and frees the buffers that are empty. */
void link_flush(struct link *link);
void link_rewind(struct link *link);
/*
 * A closed TCP socket and one that has only stopped sending look the same, until
 * something is sent.  This sends @next, with which the next output must begin.
 */
void link_probe(struct link *link, char next);
/* The other end will read nothing more. */
bool link_is_gone(const struct link *link);
/* Makes the close a reset. */
void link_abort(struct link *link);
/* The other end is not keeping up: stop producing. */
bool link_congested(const struct link *link);
/* Octets that the other end's TCP has not acknowledged. */
size_t link_unacknowledged(const struct link *link);

/*
 * Ends the stream so that no reset destroys its last output: flushes, and
 * discards input until the other end closes.  With @first, it tells the other
 * end to.  Returns true when the link may be closed.
 */
bool link_finish(struct link *link, bool first);

void buffer_release(struct buffer *buffer);

static inline size_t buffer_len(const struct buffer *buffer)
{
	return buffer->end - buffer->start;
}

#endif
