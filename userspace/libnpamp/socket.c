// SPDX-License-Identifier: MIT
/* Making and ending connections. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "conn.h"

#define REPLAY_SIZE	(4 << 20)

static int set_int(int fd, int option, int value)
{
	return setsockopt(fd, SOL_NPAMP, option, &value, sizeof(value));
}

static int configure(int fd, const struct npamp_options *options, struct npamp_failure *why)
{
	struct npamp_protocol protocol = { .flags = NPAMP_PROTOCOL_CHECKS_TYPE };
	struct npamp_span name = npamp_str(options->protocol);

	if (!name.len || name.len >= sizeof(protocol.name))
		return fail(why, -EINVAL, "a protocol's name has 1 to %d characters",
			    NPAMP_NAME_SIZE - 1);
	span_put(protocol.name, name);

	if (!setsockopt(fd, SOL_NPAMP, NPAMP_PROTOCOL, &protocol, sizeof(protocol)) &&
	    !set_int(fd, NPAMP_RECORD_MODE, 1) &&
	    (!options->max_effect || !set_int(fd, NPAMP_MAX_EFFECT, options->max_effect)))
		return 0;
	return fail_socket(why, fd);
}

static int open_socket(const struct npamp_options *options, struct npamp_failure *why)
{
	int err, fd = socket(AF_NPAMP, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 && errno == EAFNOSUPPORT)
		return fail(why, -errno,
			    "the npamp module is not loaded; as root, run: modprobe npamp");
	if (fd < 0)
		return fail_errno(why, -errno);

	err = configure(fd, options, why);
	if (err)
		close(fd);
	return err ?: fd;
}

static int carriage_of(int fd, struct npamp_failure *why)
{
	struct npamp_protocol protocol = {};
	socklen_t len = sizeof(protocol);

	if (getsockopt(fd, SOL_NPAMP, NPAMP_PROTOCOL, &protocol, &len))
		return fail_socket(why, fd);
	return protocol.carriage;
}

static void conn_free(struct npamp_conn *conn)
{
	index_free(&conn->names);
	index_free(&conn->keys);
	npamp_lmos_release(&conn->lmos);
	free(conn->http.fields);
	free(conn->in);
	free(conn);
}

static struct npamp_conn *conn_new(int fd, const struct npamp_options *options,
				   struct npamp_failure *why)
{
	int carriage = carriage_of(fd, why), err;
	struct npamp_conn *conn;

	if (carriage < 0)
		return NULL;
	conn = calloc(1, sizeof(*conn));
	if (!conn) {
		fail_memory(why);
		return NULL;
	}
	err = index_init(&conn->names) ?: index_init(&conn->keys);
	if (err) {
		fail_errno(why, err);
		conn_free(conn);
		return NULL;
	}
	conn->fd = fd;
	conn->carriage = carriage;
	conn->things = options->things;
	conn->replay_size = options->replay_size ?: REPLAY_SIZE;
	conn->next_cookie = FIRST_COOKIE;
	TAILQ_INIT(&conn->open);
	TAILQ_INIT(&conn->retired);
	TAILQ_INIT(&conn->notices);
	TAILQ_INIT(&conn->queue);
	TAILQ_INIT(&conn->kept);
	return conn;
}

struct npamp_conn *npamp_adopt(int fd, const struct npamp_options *options,
			       struct npamp_failure *why)
{
	return configure(fd, options, why) ? NULL : conn_new(fd, options, why);
}

static void explain_connect(int fd, const char *address, struct npamp_failure *why)
{
	struct npamp_refusal refusal = socket_refusal(fd);

	refusal.error = refusal.error ?: NPAMP_E_NOT_DELIVERED;
	if (refusal.reason || refusal.sys_errno != ECONNREFUSED)
		fail_refusal(why, &refusal, NULL, 0);
	else
		fail_as(why, refusal.error, "nothing listens at %s; start the service first",
			address);
	if (why) {
		why->sys_errno = refusal.sys_errno;
		why->retry_safe = true;
	}
}

struct npamp_conn *npamp_connect(const char *address, const struct npamp_options *options,
				 struct npamp_failure *why)
{
	struct sockaddr_npamp addr;
	struct npamp_conn *conn = NULL;
	int fd = npamp_address_parse(&addr, address, why) ?: open_socket(options, why), pending;

	if (fd < 0)
		return NULL;
	pending = connect(fd, (struct sockaddr *)&addr, sizeof(addr));
	if (pending && errno != EINPROGRESS)
		explain_connect(fd, address, why);
	else
		conn = conn_new(fd, options, why);
	if (!conn) {
		close(fd);
		return NULL;
	}
	/* From here on, each call says whether it may wait. */
	fcntl(fd, F_SETFL, 0);
	conn->connecting = pending;
	conn->blocked = pending;
	conn->drain_due = pending;
	return conn;
}

bool conn_check_connected(struct npamp_conn *conn)
{
	socklen_t len = sizeof(int);
	int err = 0;

	if (!conn_polls(conn, POLLOUT))
		return false;
	conn->connecting = false;
	conn->blocked = false;
	getsockopt(conn->fd, SOL_SOCKET, SO_ERROR, &err, &len);
	errno = err;
	if (err)
		conn_break(conn, socket_refusal(conn->fd));
	return !err;
}

int npamp_listen(const char *address, const struct npamp_options *options,
		 struct npamp_failure *why)
{
	struct sockaddr_npamp addr;
	int fd = npamp_address_parse(&addr, address, why) ?: open_socket(options, why), err;

	if (fd < 0)
		return fd;
	if (!bind(fd, (struct sockaddr *)&addr, sizeof(addr)) && !listen(fd, SOMAXCONN))
		return fd;
	if (errno == EADDRINUSE)
		err = fail(why, -errno, "%s is in use; \"npampctl sockets\" shows by whom",
			   address);
	else
		err = fail_socket(why, fd);
	close(fd);
	return err;
}

struct npamp_conn *npamp_accept(int listener, const struct npamp_options *options,
				struct npamp_failure *why)
{
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	struct npamp_conn *conn;

	if (fd < 0) {
		fail_errno(why, -errno);
		return NULL;
	}
	conn = conn_new(fd, options, why);
	if (!conn)
		close(fd);
	return conn;
}

void npamp_close(struct npamp_conn *conn)
{
	if (!conn)
		return;
	out_flush(conn);
	close(conn->fd);
	while (!TAILQ_EMPTY(&conn->open))
		exchange_free(conn, TAILQ_FIRST(&conn->open));
	while (!TAILQ_EMPTY(&conn->retired))
		exchange_free(conn, TAILQ_FIRST(&conn->retired));
	out_drop_all(conn);
	conn_free(conn);
}

int npamp_fd(const struct npamp_conn *conn)
{
	return conn->fd;
}

int npamp_carriage(const char *protocol, struct npamp_failure *why)
{
	int carriage, fd = open_socket(&(struct npamp_options){ .protocol = protocol }, why);

	if (fd < 0)
		return fd;
	carriage = carriage_of(fd, why);
	close(fd);
	return carriage;
}
