// SPDX-License-Identifier: MIT
/* A sandbox inherits standard input, output and error, so none of them may lead outside. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "run.h"

/* Any other socket can be connected anew, or speaks with its owner's authority. */
static bool is_connected_unix_stream(int fd)
{
	struct sockaddr_storage peer;
	int type;

	return !getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) }) &&
	       peer.ss_family == AF_UNIX &&
	       !getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) &&
	       type != SOCK_DGRAM;
}

static void replace_stream(int fd, const char *path)
{
	int opened = open(path, (fd == STDIN_FILENO ? O_RDONLY : O_WRONLY) | O_NOCTTY);

	if (opened < 0 || dup2(opened, fd) < 0)
		die("cannot open %s: %m", path);
	if (opened != fd)
		close(opened);
}

/*
 * Job control keeps a background process from reading what the operator types, but it does
 * not reach into the sandbox's session.  So only a foreground job's input can be read.
 */
static void limit_terminal(int fd)
{
	char *path = text_format("/proc/self/fd/%d", fd);
	pid_t foreground = tcgetpgrp(fd);

	if (fd != STDIN_FILENO)
		replace_stream(fd, path);
	else if (foreground > 0 && foreground != getpgrp())
		replace_stream(fd, "/dev/null");
	free(path);
}

void streams_confine(void)
{
	static const char *const names[] = { "input", "output", "error" };
	struct stat st;

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fstat(fd, &st))
			replace_stream(fd, "/dev/null");
		else if (isatty(fd))
			limit_terminal(fd);
		else if (S_ISDIR(st.st_mode) ||
			 (S_ISSOCK(st.st_mode) && !is_connected_unix_stream(fd)))
			die("standard %s is a %s, which would lead out of the sandbox; use a pipe",
			    names[fd], S_ISDIR(st.st_mode) ? "directory" : "socket");
	}
}
