// SPDX-License-Identifier: MIT
/*
 * Tries each way out of a sandbox that it is given, and prints "WAY ok" or "WAY ERRNO".
 *
 *	escape WAY[=ARGUMENT]...
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/keyctl.h>
#include <linux/npamp.h>
#include <sched.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static long connect_new(int type, const void *address, socklen_t len)
{
	int fd = socket(((const struct sockaddr *)address)->sa_family, type, 0);

	return fd < 0 ? fd : connect(fd, address, len);
}

static long try_tcp(const char *port)
{
	struct sockaddr_in to = { AF_INET, htons(atoi(port)), { htonl(INADDR_LOOPBACK) } };

	return connect_new(SOCK_STREAM, &to, sizeof(to));
}

/* A path that begins with "@" is abstract. */
static socklen_t unix_address(struct sockaddr_un *address, const char *path)
{
	address->sun_family = AF_UNIX;
	snprintf(address->sun_path, sizeof(address->sun_path), "%s", path);
	if (*path == '@')
		address->sun_path[0] = '\0';
	return offsetof(struct sockaddr_un, sun_path) + strlen(path);
}

static long try_unix(const char *path)
{
	struct sockaddr_un to;

	return connect_new(SOCK_STREAM, &to, unix_address(&to, path));
}

/* One of a pair of datagram sockets can still send to any address. */
static long try_datagram(const char *path)
{
	struct sockaddr_un to;
	socklen_t len = unix_address(&to, path);
	int pair[2];

	return socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) ?:
	       sendto(pair[0], "x", 1, 0, (struct sockaddr *)&to, len);
}

static long try_reconnect(const char *path)
{
	struct sockaddr_un to;
	socklen_t len = unix_address(&to, path);
	int pair[2];

	return socketpair(AF_UNIX, SOCK_STREAM, 0, pair) ?: close(pair[1]) ?:
	       connect(pair[0], (struct sockaddr *)&to, len);
}

/* The kernel reads only the lower half of the argument. */
static long try_wide_family(const char *unused)
{
	return syscall(SYS_socket, ~(unsigned long)UINT32_MAX | AF_UNIX, SOCK_STREAM, 0);
}

static long try_write(const char *path)
{
	return open(path, O_WRONLY | O_NONBLOCK);
}

static long try_descriptor(const char *number)
{
	return fcntl(atoi(number), F_GETFD);
}

static long try_typing(const char *unused)
{
	return syscall(SYS_ioctl, STDIN_FILENO, ~(unsigned long)UINT32_MAX | TIOCSTI, "x");
}

static long try_io_uring(const char *unused)
{
	return syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){});
}

static long try_keyring(const char *unused)
{
	return syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_SESSION_KEYRING, 1);
}

static long try_trace(const char *pid)
{
	return ptrace(PTRACE_SEIZE, atoi(pid), NULL, NULL);
}

static long try_listen(const char *name)
{
	struct sockaddr_npamp at = { .snp_family = AF_NPAMP, .snp_type = NPAMP_ADDR_SERVICE };
	struct npamp_protocol nlip = { .name = "nlip" };
	int fd = socket(AF_NPAMP, SOCK_SEQPACKET, 0);

	snprintf(at.snp_service, sizeof(at.snp_service), "%s", name);
	return setsockopt(fd, SOL_NPAMP, NPAMP_PROTOCOL, &nlip, sizeof(nlip)) ?:
	       bind(fd, (struct sockaddr *)&at, sizeof(at)) ?: listen(fd, 1);
}

static long try_nesting(const char *unused)
{
	return unshare(CLONE_NEWUSER | CLONE_NEWNET);
}

static const struct way {
	const char *name;
	long (*attempt)(const char *argument);
} ways[] = {
	{ "tcp", try_tcp },
	{ "unix", try_unix },
	{ "datagram", try_datagram },
	{ "reconnect", try_reconnect },
	{ "wide_family", try_wide_family },
	{ "write", try_write },
	{ "descriptor", try_descriptor },
	{ "typing", try_typing },
	{ "io_uring", try_io_uring },
	{ "keyring", try_keyring },
	{ "trace", try_trace },
	{ "listen", try_listen },
	{ "nesting", try_nesting },
	{}
};

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const char *name = strsep(&argv[i], "=");
		const struct way *way = ways;

		while (way->name && strcmp(way->name, name))
			way++;
		if (!way->name)
			errx(2, "unknown way %s", name);
		printf("%s %s\n", name, way->attempt(argv[i]) < 0 ? strerrorname_np(errno) : "ok");
	}
	return 0;
}
