// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "service.h"
#include "text.h"

#define LOG_BURST	20
#define LOG_SECONDS	5

void allow_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

/* The protocol of sd_notify(3), which is stable and is one datagram. */
static bool notify(const char *name, const char *message)
{
	struct sockaddr_un to = { .sun_family = AF_UNIX };
	size_t len = strlen(name);
	bool sent;
	int fd;

	errno = ENAMETOOLONG;
	if (len > sizeof(to.sun_path))
		return false;
	memcpy(to.sun_path, name, len);
	if (name[0] == '@')
		to.sun_path[0] = '\0';
	fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return false;
	sent = sendto(fd, message, strlen(message), 0, (struct sockaddr *)&to,
		      offsetof(struct sockaddr_un, sun_path) + len) > 0;
	close(fd);
	return sent;
}

void service_notify(void)
{
	const char *name = getenv("NOTIFY_SOCKET");

	if (name && *name && !notify(name, "READY=1"))
		say("cannot tell NOTIFY_SOCKET %s: %m", name);
}

void service_ready(void)
{
	say("ready");
	service_notify();
}

static bool may_log(void)
{
	static unsigned long lines;
	static time_t period_end;
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	if (now.tv_sec >= period_end) {
		if (lines > LOG_BURST)
			say("%lu failures were not logged", lines - LOG_BURST);
		period_end = now.tv_sec + LOG_SECONDS;
		lines = 0;
	}
	if (++lines == LOG_BURST + 1)
		say("too many failures; logging none for up to %d s", LOG_SECONDS);
	return lines <= LOG_BURST;
}

void service_complain(const char *format, ...)
{
	char line[512];
	va_list args;

	if (!may_log())
		return;
	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	say("%s", line);
}
