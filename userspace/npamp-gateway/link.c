// SPDX-License-Identifier: MIT
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "link.h"

#define READ_SIZE	(64 << 10)
#define DIRECT_SIZE	(16 << 10)
#define CONGESTED_SIZE	(64 << 10)
#define LINGER_MS	5000

void buffer_release(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){};
}

void link_init(struct link *link, struct task *task)
{
	*link = (struct link){ .task = task, .fd = -1 };
}

/* Keepalive finds a vanished host within a minute.  A Unix socket refuses these. */
static int tune_tcp(int fd)
{
	static const struct { int level, name, value; } options[] = {
		{ IPPROTO_TCP, TCP_NODELAY, 1 },
		{ IPPROTO_TCP, TCP_KEEPIDLE, 30 },
		{ IPPROTO_TCP, TCP_KEEPINTVL, 10 },
		{ IPPROTO_TCP, TCP_KEEPCNT, 3 },
		{ SOL_SOCKET, SO_KEEPALIVE, 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (setsockopt(fd, options[i].level, options[i].name, &options[i].value,
			       sizeof(int)))
			return errno;
	return 0;
}

/* Waits for room only while there is none.  @trigger is EV_ET or 0. */
static void link_wait(struct link *link, short trigger)
{
	event_wait_for(link->event, EV_READ | trigger | (link->ready & POLLOUT ? 0 : EV_WRITE));
}

/*
 * libevent reports an error or a hang-up as input.  Input that the owner leaves
 * unread would fire for ever, so then the event becomes edge-triggered, and
 * poll() says what it was.
 */
static void on_event(evutil_socket_t fd, short what, void *arg)
{
	struct pollfd pfd = { .fd = fd, .events = POLLIN | POLLRDHUP };
	struct link *link = arg;
	bool unread = link->ready & POLLIN;

	if (unread)
		poll(&pfd, 1, 0);
	link->ready |= pfd.revents | (what & EV_READ ? POLLIN : 0) |
		       (what & EV_WRITE ? POLLOUT : 0);
	link_wait(link, unread ? EV_ET : 0);
	task_run(link->task);
}

void link_open(struct link *link, int fd, bool connecting)
{
	link->fd = fd;
	link->ready = connecting ? 0 : POLLOUT;
	link->event = must(event_new(loop_base, fd, 0, on_event, link));
	link->is_pipe = tune_tcp(fd) == ENOTSOCK;
	link_wait(link, 0);
}

static void link_forget(struct link *link, short ready)
{
	link->ready &= ~ready;
	link_wait(link, link->ready & POLLIN ? event_get_events(link->event) & EV_ET : 0);
}

void link_close(struct link *link)
{
	struct link closed = {
		.task = link->task,
		.fd = -1,
		.out = link->out,
		.keeps_output = link->keeps_output,
	};

	SSL_free(link->tls);
	if (link->event)
		event_free(link->event);
	if (link->fd >= 0)
		close(link->fd);
	free(link->in.data);
	*link = closed;
}

void link_release(struct link *link)
{
	link_close(link);
	buffer_release(&link->out);
}

/* Turns what OpenSSL returned into what a system call would have. */
static ssize_t tls_result(struct link *link, int result)
{
	int err = errno;

	if (result > 0)
		return result;
	switch (SSL_get_error(link->tls, result)) {
	case SSL_ERROR_ZERO_RETURN:
		return 0;
	case SSL_ERROR_WANT_READ:
	case SSL_ERROR_WANT_WRITE:
		err = EAGAIN;
		break;
	case SSL_ERROR_SYSCALL:
		err = err && err != EAGAIN ? err : ENODATA;
		break;
	default:
		err = ERR_GET_REASON(ERR_peek_error()) == SSL_R_UNEXPECTED_EOF_WHILE_READING ?
		      ENODATA : EPROTO;
	}
	ERR_clear_error();
	errno = err;
	return -1;
}

int link_handshake(struct link *link)
{
	ssize_t result = tls_result(link, SSL_connect(link->tls));

	link_forget(link, POLLIN | (SSL_want_write(link->tls) ? POLLOUT : 0));
	return result > 0 ? 0 : result ? -errno : -ENODATA;
}

bool link_fill(struct link *link)
{
	struct buffer *in = &link->in;
	ssize_t room, len;

	if (link->eof || !(link->ready & POLLIN))
		return false;
	if (in->size - in->end < READ_SIZE / 2)
		buffer_reserve(in, READ_SIZE);
	room = in->size - in->end;
	if (link->tls)
		len = tls_result(link, SSL_read(link->tls, in->data + in->end, room));
	else if (link->is_pipe)
		len = read(link->fd, in->data + in->end, room);
	else
		len = recv(link->fd, in->data + in->end, room, 0);

	if (!len || (len < 0 && errno != EAGAIN)) {
		link->eof = true;
		link->error = link->error ?: len ? errno : 0;
		return true;
	}
	/* The room exceeds a TLS record, so any more input is still in the socket. */
	link_forget(link, POLLIN);
	in->end += len > 0 ? len : 0;
	return len > 0;
}

/* EPIPE is the reset that answers a write after the other end's orderly close. */
bool link_ended_well(const struct link *link)
{
	return link->eof && (!link->error || link->error == EPIPE);
}

/* Returns how much of @more was written after all of link->out. */
static size_t write_once(struct link *link, struct npamp_span more)
{
	struct npamp_span out;
	struct iovec parts[2];
	ssize_t len;

	buffer_consume(&link->out, link->probed);
	link->probed = false;
	out = buffer_span(&link->out);
	parts[0] = (struct iovec){ (void *)out.ptr, out.len };
	parts[1] = (struct iovec){ (void *)more.ptr, more.len };
	if (link->tls) {
		len = tls_result(link, SSL_write(link->tls, out.ptr, out.len));
		link->sent = BIO_number_written(SSL_get_wbio(link->tls));
	} else {
		len = more.len || link->is_pipe ? writev(link->fd, parts, 2) :
						  send(link->fd, out.ptr, out.len, 0);
		link->sent += len > 0 ? len : 0;
	}

	if (len < 0 && errno == EAGAIN) {
		link_forget(link, POLLOUT);
	} else if (len <= 0) {
		link->deaf = true;
		link->error = link->error ?: len ? errno : EPIPE;
		task_wake(link->task);
	} else {
		buffer_consume(&link->out, span_clip(out, len).len);
	}
	return len > (ssize_t)out.len ? len - out.len : 0;
}

static bool may_write(const struct link *link)
{
	return !link->deaf && (link->ready & POLLOUT);
}

void link_send(struct link *link, struct npamp_span span)
{
	size_t written = 0;

	if (span.len >= DIRECT_SIZE && !link->tls && !link->keeps_output && may_write(link))
		written = write_once(link, span);
	link_add(link, span_of(span.ptr + written, span.len - written));
}

void link_flush(struct link *link)
{
	bool was_congested = link_congested(link);

	while (buffer_len(&link->out) && may_write(link))
		write_once(link, span_of(NULL, 0));
	if (link->out.data && !link->keeps_output && (link->deaf || !buffer_len(&link->out)))
		buffer_release(&link->out);
	if (link->in.data && !buffer_len(&link->in))
		buffer_release(&link->in);
	if (was_congested && !link_congested(link))
		task_wake(link->task);
}

void link_rewind(struct link *link)
{
	link->out.start = 0;
}

void link_probe(struct link *link, char next)
{
	if (!link->probed && !buffer_len(&link->out))
		link->probed = send(link->fd, &next, 1, 0) == 1;
}

bool link_is_gone(const struct link *link)
{
	return link->deaf || (link->ready & (POLLERR | POLLHUP));
}

void link_abort(struct link *link)
{
	setsockopt(link->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
		   sizeof(struct linger));
}

bool link_congested(const struct link *link)
{
	return buffer_len(&link->out) > CONGESTED_SIZE;
}

size_t link_unacknowledged(const struct link *link)
{
	int len = 0;

	ioctl(link->fd, SIOCOUTQ, &len);
	return len;
}

bool link_finish(struct link *link, bool first)
{
	struct task *task = link->task;

	link_fill(link);
	buffer_release(&link->in);
	link_flush(link);
	if (link->deaf || link->error)
		return true;
	if (buffer_len(&link->out))
		return false;
	if (link->eof)
		return true;

	if (!link->linger_until && first)
		shutdown(link->fd, SHUT_WR);
	if (link->linger_until && !task_due(task, link->linger_until))
		return false;
	/* A slow reader has as long as it needs. */
	if (link->linger_until && !link_unacknowledged(link))
		return true;
	link->linger_until = loop_now + LINGER_MS;
	return task_due(task, link->linger_until);
}
