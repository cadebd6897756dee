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

#define ENDED		(EPOLLRDHUP | EPOLLHUP | EPOLLERR)

void buffer_release(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){};
}

void link_init(struct link *link, struct task *task)
{
	*link = (struct link){ .watch.task = task, .fd = -1 };
}

/* Keepalive finds a vanished host within a minute.  A Unix socket refuses these. */
static void tune_tcp(int fd)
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
			return;
}

int link_open(struct link *link, int fd)
{
	link->fd = fd;
	tune_tcp(fd);
	return loop_watch(EPOLL_CTL_ADD, fd, &link->watch,
			  EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET);
}

void link_close(struct link *link)
{
	struct link closed = {
		.watch.task = link->watch.task,
		.fd = -1,
		.out = link->out,
		.keeps_output = link->keeps_output,
	};

	SSL_free(link->tls);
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

	link->watch.ready |= EPOLLIN;
	return result > 0 ? 0 : result ? -errno : -ENODATA;
}

bool link_fill(struct link *link)
{
	struct buffer *in = &link->in;
	ssize_t room, len;

	if (link->eof || !(link->watch.ready & (EPOLLIN | ENDED)))
		return false;
	if (in->size - in->end < READ_SIZE / 2)
		buffer_reserve(in, READ_SIZE);
	room = in->size - in->end;
	if (link->tls)
		len = tls_result(link, SSL_read(link->tls, in->data + in->end, room));
	else
		len = recv(link->fd, in->data + in->end, room, 0);

	if (len < 0 && errno == EAGAIN) {
		link->watch.ready &= ~EPOLLIN;
		return false;
	}
	if (len <= 0) {
		link->eof = true;
		link->error = link->error ?: len ? errno : 0;
		return true;
	}
	in->end += len;
	/* After a short read, more input makes a new edge. */
	if (len == room || link->tls || (link->watch.ready & ENDED))
		task_wake(link->watch.task);
	else
		link->watch.ready &= ~EPOLLIN;
	return true;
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
		len = more.len ? writev(link->fd, parts, 2) : send(link->fd, out.ptr, out.len, 0);
		link->sent += len > 0 ? len : 0;
	}

	if (len < 0 && errno == EAGAIN) {
		link->watch.ready &= ~EPOLLOUT;
	} else if (len <= 0) {
		link->deaf = true;
		link->error = link->error ?: len ? errno : EPIPE;
		task_wake(link->watch.task);
	} else {
		buffer_consume(&link->out, span_clip(out, len).len);
	}
	return len > (ssize_t)out.len ? len - out.len : 0;
}

static bool may_write(const struct link *link)
{
	return !link->deaf && (link->watch.ready & (EPOLLOUT | EPOLLERR | EPOLLHUP));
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
		task_wake(link->watch.task);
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
	return link->deaf || (link->watch.ready & (EPOLLERR | EPOLLHUP));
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
	struct task *task = link->watch.task;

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
