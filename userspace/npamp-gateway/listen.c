// SPDX-License-Identifier: MIT
#include <netdb.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host.h"
#include "listen.h"
#include "loop.h"

#define UNIX_PREFIX	"unix:"
#define STREAM		(SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

static const char *unix_path(void)
{
	if (strncmp(settings.listen, UNIX_PREFIX, strlen(UNIX_PREFIX)))
		return NULL;
	return settings.listen + strlen(UNIX_PREFIX);
}

static void split_listen(struct npamp_span *host, struct npamp_span *port)
{
	if (!split_authority(npamp_str(settings.listen), host, port) || !port->len ||
	    !atoi(port->ptr))
		usage_error("ingress listens on HOST:PORT or unix:PATH, not \"%s\"",
			    settings.listen);
}

struct npamp_span listen_host(void)
{
	struct npamp_span host = {}, port;

	if (!unix_path())
		split_listen(&host, &port);
	return host;
}

/* Returns the socket, or -1 with errno. */
static int listen_at(const struct sockaddr *address, socklen_t len)
{
	int fd = socket(address->sa_family, STREAM, 0);

	if (fd >= 0 && (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
			bind(fd, address, len) || listen(fd, SOMAXCONN))) {
		close(fd);
		return -1;
	}
	return fd;
}

static __noreturn void cannot_listen(void)
{
	die("cannot listen on %s: %m", settings.listen);
}

/* Only a socket on which nobody listens is removed. */
static void remove_stale(const union socket_address *address)
{
	int fd = socket(AF_UNIX, STREAM, 0);
	struct stat st;

	if (!lstat(address->local.sun_path, &st) && S_ISSOCK(st.st_mode) &&
	    connect(fd, &address->any, sizeof(address->local)) && errno == ECONNREFUSED)
		unlink(address->local.sun_path);
	close(fd);
}

static void listen_unix(const char *path, int (*accept)(int fd))
{
	union socket_address address = { .local.sun_family = AF_UNIX };
	int fd;

	if (!*path)
		usage_error("--listen needs a path after unix:");
	span_put(address.local.sun_path,
		 npamp_str(parse_text("unix:", path, sizeof(address.local.sun_path))));
	remove_stale(&address);
	/* The users of --allow-uid must be able to connect, to be checked. */
	umask(settings.uids.count ? 0111 : 0177);
	fd = listen_at(&address.any, sizeof(address.local));
	if (fd < 0)
		cannot_listen();
	loop_listen(fd, accept);
}

/* /etc/hosts can give a name the same address twice. */
static bool is_repeated(const struct addrinfo *list, const struct addrinfo *entry)
{
	for (; list != entry; list = list->ai_next)
		if (list->ai_addrlen == entry->ai_addrlen &&
		    !memcmp(list->ai_addr, entry->ai_addr, entry->ai_addrlen))
			return true;
	return false;
}

/* An address that this host lacks, such as ::1 with no IPv6, is passed over. */
static void listen_tcp(int (*accept)(int fd))
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV }, *found;
	struct npamp_span host, port;
	bool listening = false;
	char *name;
	int err;

	split_listen(&host, &port);
	name = must(strndup(host.ptr, host.len));
	err = getaddrinfo(name, port.ptr, &hints, &found);
	if (err)
		die("cannot look up %s: %s", name, gai_strerror(err));
	for (const struct addrinfo *entry = found; entry; entry = entry->ai_next) {
		struct in6_addr ip = ip_of(entry->ai_addr);
		int fd;

		if (!is_loopback(&ip) && !settings.allow_remote)
			usage_error("%s is not loopback, so anyone could act as this host; %s",
				    name, "--allow-remote permits that");
		if (is_repeated(found, entry))
			continue;
		fd = listen_at(entry->ai_addr, entry->ai_addrlen);
		if (fd >= 0)
			loop_listen(fd, accept);
		else if (errno != EADDRNOTAVAIL && errno != EAFNOSUPPORT)
			cannot_listen();
		listening |= fd >= 0;
	}
	if (!listening)
		cannot_listen();
	freeaddrinfo(found);
	free(name);
}

void listen_open(int (*accept)(int fd))
{
	if (unix_path())
		listen_unix(unix_path(), accept);
	else
		listen_tcp(accept);
}
