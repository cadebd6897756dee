/* SPDX-License-Identifier: MIT */
/* MCP's stdio transport: a message on each line, over a descriptor in each direction. */
#ifndef GATEWAY_MCP_PIPES_H
#define GATEWAY_MCP_PIPES_H

#include "loop.h"
#include "mcp.h"

/* @event is NULL for a file, which is always ready. */
struct pipe_end {
	int fd;
	struct event *event;
	struct task *task;
	struct buffer buffer;
	bool ready, ended;
};

/* With @skipping, the input is inside a line that is too long. */
struct pipes {
	struct pipe_end in, out;
	bool skipping;
};

/* Takes over two descriptors that do not block.  Their events wake @task. */
void pipes_open(struct pipes *pipes, struct task *task, int in, int out);
void pipes_close_output(struct pipes *pipes);
void pipes_close(struct pipes *pipes);

/*
 * Gives the next line that is not blank, valid until the next call or pipes_flush().
 * Returns 1, 0 if there is none for now, or -EMSGSIZE once for a line that no frame holds.
 */
int pipes_next(struct pipes *pipes, struct npamp_span *line);
/* Whether the input has ended, and every line of it has been given. */
bool pipes_are_read(const struct pipes *pipes);

void pipes_put(struct pipes *pipes, struct npamp_span message);
/* Ends a run of the task.  With no @room for messages, the other end is held back. */
void pipes_flush(struct pipes *pipes, bool room);
bool pipes_congested(const struct pipes *pipes);
bool pipes_are_flushed(const struct pipes *pipes);

#endif
