// SPDX-License-Identifier: MIT
#include <sys/stat.h>
#include <unistd.h>

#include "link.h"
#include "mcp_pipes.h"

#define CONGESTED_SIZE	(64 << 10)
/* An empty buffer that is larger than this is freed. */
#define KEPT_SIZE	(256 << 10)

static void on_ready(evutil_socket_t fd, short what, void *arg)
{
	struct pipe_end *end = arg;

	end->ready = true;
	task_wake(end->task);
}

static void end_open(struct pipe_end *end, struct task *task, int fd, short what)
{
	struct stat status;

	*end = (struct pipe_end){ .fd = fd, .task = task, .ready = true };
	if (!fstat(fd, &status) &&
	    (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || isatty(fd)))
		end->event = must(event_new(loop_base, fd, what | EV_PERSIST, on_ready, end));
}

/* Runs the task again when @end is ready, if that is @wanted. */
static void end_watch(struct pipe_end *end, bool wanted)
{
	if (end->event && !wanted)
		event_del(end->event);
	else if (wanted && end->ready)
		task_wake(end->task);
	else if (wanted && event_add(end->event, NULL))
		die("cannot watch a pipe: %m");

	if (buffer_len(&end->buffer))
		return;
	if (end->buffer.size > KEPT_SIZE)
		buffer_release(&end->buffer);
	end->buffer.start = 0;
	end->buffer.end = 0;
}

static void end_close(struct pipe_end *end)
{
	if (end->event)
		event_free(end->event);
	if (end->fd >= 0)
		close(end->fd);
	buffer_release(&end->buffer);
	*end = (struct pipe_end){ .fd = -1, .ended = true };
}

void pipes_open(struct pipes *pipes, struct task *task, int in, int out)
{
	end_open(&pipes->in, task, in, EV_READ);
	end_open(&pipes->out, task, out, EV_WRITE);
	pipes->skipping = false;
}

void pipes_close_output(struct pipes *pipes)
{
	end_close(&pipes->out);
}

void pipes_close(struct pipes *pipes)
{
	end_close(&pipes->in);
	end_close(&pipes->out);
}

/* It reads once for each event, so that a busy pipe leaves the others their turn. */
static bool fill(struct pipe_end *in)
{
	ssize_t len;

	if (!in->ready || in->ended)
		return false;
	in->ready = !in->event;
	len = buffer_read(&in->buffer, in->fd);
	if (len < 0 && (errno == EAGAIN || errno == EINTR))
		return false;
	in->ended = len <= 0;
	if (in->ended && buffer_len(&in->buffer))
		buffer_add(&in->buffer, npamp_str("\n"));
	return true;
}

static bool is_blank(struct npamp_span line)
{
	return strspn(line.ptr, " \t\r") >= line.len;
}

int pipes_next(struct pipes *pipes, struct npamp_span *line)
{
	struct buffer *input = &pipes->in.buffer;

	for (;;) {
		size_t whole = buffer_next_line(input), len = whole ?: buffer_len(input);
		bool was_skipping = pipes->skipping;

		*line = chomp(span_clip(buffer_span(input), len));
		if (whole || was_skipping || len > MAX_MESSAGE + strlen("\r")) {
			buffer_consume(input, len);
			pipes->skipping = !whole;
			if (!was_skipping && line->len > MAX_MESSAGE)
				return -EMSGSIZE;
			if (!was_skipping && !is_blank(*line))
				return 1;
		}
		if (!whole && !fill(&pipes->in))
			return 0;
	}
}

bool pipes_are_read(const struct pipes *pipes)
{
	return pipes->in.ended && !buffer_len(&pipes->in.buffer);
}

void pipes_put(struct pipes *pipes, struct npamp_span message)
{
	if (pipes->out.ended)
		return;
	mcp_add_unbroken(&pipes->out.buffer, message);
	buffer_add(&pipes->out.buffer, npamp_str("\n"));
}

static void drain(struct pipe_end *out)
{
	while (out->ready && buffer_len(&out->buffer)) {
		struct npamp_span rest = buffer_span(&out->buffer);
		ssize_t len = write(out->fd, rest.ptr, rest.len);

		if (len < 0 && errno == EAGAIN && out->event)
			out->ready = false;
		else
			buffer_consume(&out->buffer, len < 0 ? rest.len : (size_t)len);
		out->ended = len < 0 && out->ready;
	}
}

void pipes_flush(struct pipes *pipes, bool room)
{
	struct pipe_end *in = &pipes->in;
	bool was_congested = pipes_congested(pipes);

	drain(&pipes->out);
	end_watch(&pipes->out, buffer_len(&pipes->out.buffer));
	end_watch(in, room && !in->ended);
	/* Lines that were read while there was no room make no further event. */
	if ((room && in->buffer.searched < buffer_len(&in->buffer)) ||
	    (was_congested && !pipes_congested(pipes)))
		task_wake(in->task);
}

bool pipes_congested(const struct pipes *pipes)
{
	return buffer_len(&pipes->out.buffer) > CONGESTED_SIZE;
}

bool pipes_are_flushed(const struct pipes *pipes)
{
	return !buffer_len(&pipes->out.buffer);
}
