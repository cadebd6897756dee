// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon.h"
#include "util.h"

#define NOTIFY_NAME	"@npampd-ready"

pid_t daemon_pid;

bool shell(const char *format, ...)
{
	char command[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	return !system(command) || complain("failed: %s", command);
}

static const char *log_path(void)
{
	static char path[64];

	snprintf(path, sizeof(path), "%s/log", getenv("NPAMP_CONFIG"));
	return path;
}

int log_count(const char *words)
{
	FILE *log = fopen(log_path(), "re");
	char line[1024];
	int count = 0;

	while (fgets(line, sizeof(line), log))
		count += !!strstr(line, words);
	fclose(log);
	return count;
}

bool logged(const char *words)
{
	if (eventually(log_count(words)))
		return true;
	shell("sed 's/^/# /' %s >&2", log_path());
	return complain("the log has no \"%s\"", words);
}

static void become_daemon(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(open(log_path(), O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
	close_range(3, ~0U, 0);
	setenv("NOTIFY_SOCKET", NOTIFY_NAME, 1);
	execlp("npampd", "npampd", NULL);
	_exit(127);
}

static bool loopback_up(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd = socket(AF_INET, SOCK_DGRAM, 0), ret = ioctl(fd, SIOCSIFFLAGS, &request);

	close(fd);
	return !ret;
}

bool daemon_start(void)
{
	struct sockaddr_un name = { AF_UNIX, NOTIFY_NAME };
	int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
	struct pollfd either[] = { { fd, POLLIN }, { -1, POLLIN } };
	char message[16] = "";

	name.sun_path[0] = '\0';
	if (!loopback_up() ||
	    bind(fd, (void *)&name, offsetof(struct sockaddr_un, sun_path) + strlen(NOTIFY_NAME)))
		return complain("NOTIFY_SOCKET: %m");
	daemon_pid = fork();
	if (!daemon_pid)
		become_daemon();
	/* No time limit: a guest that counts instructions skips time while it reads files. */
	either[1].fd = pidfd_open(daemon_pid, 0);
	while (poll(either, 2, -1) < 0)
		;
	recv(fd, message, sizeof(message) - 1, MSG_DONTWAIT);
	close(either[1].fd);
	close(fd);
	return !strcmp(message, "READY=1") || (logged("ready") && complain("no notification"));
}

int daemon_stop(int signal)
{
	int status = -1;

	if (daemon_pid > 0 && !kill(daemon_pid, signal))
		waitpid(daemon_pid, &status, 0);
	daemon_pid = 0;
	return status;
}

struct sockaddr_npamp inet_address(const char *ip, int port)
{
	bool six = strchr(ip, ':');
	struct sockaddr_npamp address = {
		.snp_family = AF_NPAMP,
		.snp_type = six ? NPAMP_ADDR_INET6 : NPAMP_ADDR_INET,
		.snp_port = htons(port),
	};

	inet_pton(six ? AF_INET6 : AF_INET, ip, address.snp_inet6);
	return address;
}

/* Making a key is slow in a guest, so every test shares these folders. */
bool daemon_start_own_peer(int generation)
{
	char path[64];

	sprintf(path, "/tmp/own-peer-%d", generation);
	setenv("NPAMP_CONFIG", path, 1);
	if (access(strcat(path, "/peers"), F_OK) &&
	    !shell("npampctl peer add self $(npampctl identity 2>/dev/null) %s %d",
		   "--address 127.0.0.1 --generation", generation))
		return false;
	return daemon_start();
}
