// SPDX-License-Identifier: MIT
#include <netdb.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host.h"
#include "listen.h"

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

static int listen_at(const struct sockaddr *address, socklen_t len)
{
	int fd = socket(address->sa_family, STREAM, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, address, len) || listen(fd, SOMAXCONN))
		die("cannot listen on %s: %m", settings.listen);
	return fd;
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

static int listen_unix(const char *path)
{
	union socket_address address = { .local.sun_family = AF_UNIX };

	if (!*path)
		usage_error("--listen needs a path after unix:");
	span_put(address.local.sun_path,
		 npamp_str(parse_text("unix:", path, sizeof(address.local.sun_path))));
	remove_stale(&address);
	/* The users of --allow-uid must be able to connect, to be checked. */
	umask(settings.uids.count ? 0111 : 0177);
	return listen_at(&address.any, sizeof(address.local));
}

static int listen_tcp(void)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV }, *found;
	struct npamp_span host, port;
	struct in6_addr ip;
	char *name;
	int err, fd;

	split_listen(&host, &port);
	name = must(strndup(host.ptr, host.len));
	err = getaddrinfo(name, port.ptr, &hints, &found);
	if (err)
		die("cannot look up %s: %s", name, gai_strerror(err));
	ip = ip_of(found->ai_addr);
	if (!is_loopback(&ip) && !settings.allow_remote)
		usage_error("%s is not loopback, and whoever reached it would act as this host; %s",
			    name, "--allow-remote permits that");
	fd = listen_at(found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	free(name);
	return fd;
}

int listen_open(void)
{
	return unix_path() ? listen_unix(unix_path()) : listen_tcp();
}
