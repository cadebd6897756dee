// SPDX-License-Identifier: MIT
/* The process: its privileges, its service manager and its log. */
#include <errno.h>
#include <grp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>
#include <linux/capability.h>

#include "daemon.h"

#define LOG_BURST	20
#define LOG_SECONDS	5

/* Each handshake in progress is a descriptor; the kernel limits their number. */
static void allow_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

/* Root without its capabilities could not read another user's folder. */
static void become_owner(const char *folder)
{
	struct stat st;

	if (geteuid() || stat(folder, &st) || !st.st_uid)
		return;
	if (prctl(PR_SET_KEEPCAPS, 1) || setgroups(0, NULL) || setgid(st.st_gid) ||
	    setuid(st.st_uid))
		die("cannot become the owner of %s: %m", folder);
}

void service_confine(const char *folder)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct keep[_LINUX_CAPABILITY_U32S_3] = {
		{ .effective = 1 << CAP_NET_ADMIN, .permitted = 1 << CAP_NET_ADMIN },
	};

	allow_descriptors();
	/* This takes CAP_SETPCAP.  Without it, no_new_privs does the same job. */
	for (int cap = 0; prctl(PR_CAPBSET_READ, cap) >= 0; cap++)
		if (cap != CAP_NET_ADMIN)
			prctl(PR_CAPBSET_DROP, cap);
	become_owner(folder);
	if (syscall(SYS_capset, &header, keep))
		die("this needs CAP_NET_ADMIN; run it as root");
	/* Not dumpable: no core file with keys, and no tracer of the same uid. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_DUMPABLE, 0))
		die("cannot drop privileges: %m");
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

void service_ready(void)
{
	const char *name = getenv("NOTIFY_SOCKET");

	say("ready");
	if (name && *name && !notify(name, "READY=1"))
		say("cannot tell NOTIFY_SOCKET %s: %m", name);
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
