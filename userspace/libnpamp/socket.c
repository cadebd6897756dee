// SPDX-License-Identifier: MIT
/* Making and ending connections. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "conn.h"

#define REPLAY_SIZE	(4 << 20)
#define MAX_ADDRESSES	16	/* of one host name */

static int set_int(int fd, int option, int value)
{
	return setsockopt(fd, SOL_NPAMP, option, &value, sizeof(value));
}

/* After an upgrade the earlier module may still be loaded.  It knows only one promise. */
static int add_protocol(int fd, struct npamp_protocol *protocol)
{
	int err = setsockopt(fd, SOL_NPAMP, NPAMP_PROTOCOL, protocol, sizeof(*protocol));

	if (!err || errno != EINVAL)
		return err;
	protocol->flags = NPAMP_PROTOCOL_CHECKS_TYPE;
	return setsockopt(fd, SOL_NPAMP, NPAMP_PROTOCOL, protocol, sizeof(*protocol));
}

/* The reason's own text cannot name the protocol. */
static int fail_to_configure(struct npamp_failure *why, int fd, const char *name)
{
	int err = fail_socket(why, fd);
	struct npamp_failure named;

	if (!why || why->reason != NPAMP_R_NO_AGREEMENT)
		return err;
	fail(&named, err, "there is no agreement for %s; as root, run: %s %s --id ID", name,
	     "npampctl agreement add", name);
	memcpy(why->text, named.text, sizeof(why->text));
	return err;
}

static int configure(int fd, const struct npamp_options *options, struct npamp_failure *why)
{
	struct npamp_protocol protocol = { .flags = mapping_promises() };
	struct npamp_span name = npamp_str(options->protocol);

	if (!RESERVED_IS_ZERO(options))
		return fail_too_old(why);
	if (!name.len || name.len >= sizeof(protocol.name))
		return fail(why, -EINVAL, "a protocol's name has 1 to %d characters",
			    NPAMP_NAME_SIZE - 1);
	span_put(protocol.name, name);

	if (!add_protocol(fd, &protocol) && !set_int(fd, NPAMP_RECORD_MODE, 1) &&
	    (!options->max_effect || !set_int(fd, NPAMP_MAX_EFFECT, options->max_effect)))
		return 0;
	return fail_to_configure(why, fd, protocol.name);
}

/* A client's descriptions are those of the other end, so only an end that @serves offers them. */
static int publish(int fd, const struct npamp_options *options, bool serves,
		   struct npamp_failure *why)
{
	const struct npamp_catalog *catalog = options->catalog;
	int err;

	if (!catalog && serves)
		catalog = npamp_things_catalog(options->things);
	err = catalog ? npamp_publish(fd, catalog, why) : 0;
	/* That earlier module has no catalogs, and no rules that would use one. */
	return err == -ENOPROTOOPT ? 0 : err;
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
	if (conn->ops->release)
		conn->ops->release(conn);
	if (conn->ops->destroy)
		conn->ops->destroy(conn);
	exchange_free_spares(conn, 0);
	arena_trim(conn, 0);
	npamp_catalog_free(conn->discovered);
	free(conn->addresses);
	free(conn->in.data);
	free(conn->ahead.data);
	free(conn);
}

static bool is_remote(int fd)
{
	struct sockaddr_npamp addr = {};
	socklen_t len = sizeof(addr);

	getpeername(fd, (struct sockaddr *)&addr, &len);
	return addr.snp_type == NPAMP_ADDR_INET || addr.snp_type == NPAMP_ADDR_INET6;
}

static struct npamp_conn *conn_new(int fd, const struct npamp_options *options,
				   struct npamp_failure *why)
{
	int class = carriage_of(fd, why), err;
	const struct mapping_ops *ops = mapping_ops_of(class);
	struct npamp_conn *conn;

	if (!ops) {
		if (class >= 0)
			fail(why, -EPROTONOSUPPORT,
			     "this libnpamp does not know the protocol's class; upgrade it");
		return NULL;
	}
	conn = calloc(1, sizeof(*conn) + ops->state_size);
	if (!conn) {
		fail_memory(why);
		return NULL;
	}
	conn->ops = ops;
	conn->state = conn + 1;
	err = index_init(&conn->names) ?: index_init(&conn->keys);
	if (err) {
		fail_errno(why, err);
		conn_free(conn);
		return NULL;
	}
	conn->fd = fd;
	conn->mapping = npamp_mapping_of(class);
	conn->remote = is_remote(fd);
	conn->gateway = options->gateway;
	conn->things = options->things;
	conn->catalog = options->catalog;
	conn->replay_size = options->replay_size ?: REPLAY_SIZE;
	conn->next_cookie = FIRST_COOKIE;
	TAILQ_INIT(&conn->open);
	TAILQ_INIT(&conn->retired);
	TAILQ_INIT(&conn->notices);
	TAILQ_INIT(&conn->spares);
	TAILQ_INIT(&conn->queue);
	TAILQ_INIT(&conn->kept);
	return conn;
}

struct npamp_conn *npamp_adopt(int fd, const struct npamp_options *options,
			       struct npamp_failure *why)
{
	if (configure(fd, options, why) || publish(fd, options, true, why))
		return NULL;
	return conn_new(fd, options, why);
}

static void explain_connect(struct npamp_refusal refusal, const char *address,
			    struct npamp_failure *why)
{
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

/*
 * Tries the addresses from *@next on, until a connection is made or begun.  If none is,
 * @refusal has the cause.  That an address is not the listed peer's says the least, so it
 * does not replace another's cause.
 */
static bool connect_next(int fd, const struct sockaddr_npamp *addrs, size_t *next, size_t count,
			 struct npamp_refusal *refusal)
{
	while (*next < count) {
		struct npamp_refusal latest;

		if (!connect(fd, (const struct sockaddr *)&addrs[(*next)++], sizeof(*addrs)) ||
		    errno == EINPROGRESS)
			return true;
		latest = socket_refusal(fd);
		if (!refusal->sys_errno || latest.reason != NPAMP_R_ADDRESS_UNLISTED)
			*refusal = latest;
	}
	return false;
}

struct npamp_conn *npamp_connect(const char *address, const struct npamp_options *options,
				 struct npamp_failure *why)
{
	struct sockaddr_npamp addrs[MAX_ADDRESSES];
	int count = npamp_address_list(addrs, MAX_ADDRESSES, address, why);
	int fd = count < 0 ? count : open_socket(options, why);
	struct npamp_refusal refusal = {};
	struct npamp_conn *conn = NULL;
	size_t next = 0;

	if (fd < 0)
		return NULL;
	if (!connect_next(fd, addrs, &next, count, &refusal))
		explain_connect(refusal, address, why);
	else if (!publish(fd, options, false, why))
		conn = conn_new(fd, options, why);
	if (!conn) {
		close(fd);
		return NULL;
	}

	conn->remote = addrs->snp_type != NPAMP_ADDR_SERVICE;
	conn->connecting = conn->remote;
	conn->blocked = conn->remote;
	conn->drain_due = conn->remote;
	conn->addresses = next < (size_t)count ? calloc(count, sizeof(*addrs)) : NULL;
	if (conn->addresses) {
		memcpy(conn->addresses, addrs, count * sizeof(*addrs));
		conn->next_address = next;
		conn->address_count = count;
	}
	/* Once it is connected, each call says whether it may wait. */
	if (!conn->connecting)
		fcntl(fd, F_SETFL, 0);
	return conn;
}

bool conn_check_connected(struct npamp_conn *conn)
{
	struct npamp_refusal refusal;
	socklen_t len = sizeof(int);
	int err = 0;

	if (!conn_polls(conn, POLLOUT))
		return false;
	getsockopt(conn->fd, SOL_SOCKET, SO_ERROR, &err, &len);
	if (!err) {
		conn->connecting = false;
		conn->blocked = false;
		fcntl(conn->fd, F_SETFL, 0);
		return true;
	}
	errno = err;
	refusal = socket_refusal(conn->fd);
	if (!connect_next(conn->fd, conn->addresses, &conn->next_address, conn->address_count,
			  &refusal))
		conn_break(conn, refusal);
	return false;
}

int npamp_listen(const char *address, const struct npamp_options *options,
		 struct npamp_failure *why)
{
	struct sockaddr_npamp addr;
	int fd = npamp_address_parse(&addr, address, why) ?: open_socket(options, why), err;

	if (fd < 0)
		return fd;
	err = publish(fd, options, true, why);
	if (err) {
		close(fd);
		return err;
	}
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
	/* What awaits a catalog that has not come goes with the label that it has. */
	if (conn->asking)
		conn_check_answered(conn);
	conn->asking = false;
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

int npamp_caller(const struct npamp_conn *conn, struct npamp_caller_info *caller,
		 struct npamp_failure *why)
{
	socklen_t len = sizeof(*caller);

	if (getsockopt(conn->fd, SOL_NPAMP, NPAMP_CALLER, caller, &len))
		return fail_socket(why, conn->fd);
	return 0;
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
