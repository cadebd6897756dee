// SPDX-License-Identifier: MIT
/*
 * PID 1 inside a sandbox.  It starts each ingress and then the command, passes on
 * signals, and reaps orphans.  It has no more rights than the command, and the kernel
 * kills every process in the sandbox when it exits.
 */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run.h"

/* A shell's exit statuses. */
#define EXIT_CANNOT_RUN		126
#define EXIT_NOT_FOUND		127
#define EXIT_SIGNALLED		128

#define READY	"npamp-gateway: ready\n"

/* The places in the array for poll().  An ingress's log follows for each port. */
enum { SIGNALS, CHILDREN, FIRST_LOG };

int exit_status(int status)
{
	return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

/* In a session of its own, a process has a group to signal, and SIGTSTP does not stop it. */
static pid_t spawn(char **argv, const posix_spawn_file_actions_t *actions)
{
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t pid;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	errno = posix_spawnp(&pid, *argv, actions, &attributes, argv, environ);
	if (errno) {
		int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;

		say("cannot run %s in the sandbox: %m", *argv);
		_exit(status);
	}
	posix_spawnattr_destroy(&attributes);
	return pid;
}

/* Whatever else the ingress says first is the reason why it fails. */
static void await_ingress(int log, const char *address)
{
	char text[PIPE_BUF];
	ssize_t len;

	while ((len = read(log, text, sizeof(text))) > 0) {
		if (memmem(text, len, READY, strlen(READY)))
			return;
		fwrite(text, 1, len, stderr);
	}
	die("the ingress for %s did not start", address);
}

/* @port is HOST:PORT=@SERVICE=AGREEMENT.  Returns the ingress's standard error. */
static int start_ingress(char *port)
{
	char *program = must(realpath("/proc/self/exe", NULL));
	char *gateway = text_format("%s/npamp-gateway", dirname(program));
	char *address = strsep(&port, "="), *service = strsep(&port, "=");
	posix_spawn_file_actions_t actions;
	int log[2];

	if (pipe2(log, O_CLOEXEC))
		die("cannot make a pipe: %m");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, log[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, log[1], STDERR_FILENO);
	/* Nobody but the sandbox's user can reach its loopback interface. */
	spawn((char *[]){ gateway, "ingress", "--listen", address, "--to", service,
	      "--proto", port, "--allow-uid", "any", NULL }, &actions);
	posix_spawn_file_actions_destroy(&actions);
	close(log[1]);
	await_ingress(log[0], address);
	free(gateway);
	free(program);
	return log[0];
}

static void copy_log(struct pollfd *log)
{
	char text[PIPE_BUF];
	ssize_t len = read(log->fd, text, sizeof(text));

	if (len > 0)
		fwrite(text, 1, len, stderr);
	else
		log->fd = -1;
}

/* A negative number is for the command's whole process group. */
static void pass_signal(int signals, pid_t command)
{
	int number;

	if (read(signals, &number, sizeof(number)) != sizeof(number))
		exit(EXIT_FAILURE);
	kill(number < 0 ? -command : command, abs(number));
}

static void reap(int children, pid_t command)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	if (read(children, &info, sizeof(info)) < 0)
		die("cannot wait for the command: %m");
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		if (pid == command)
			_exit(exit_status(status));
}

static int watch_children(void)
{
	sigset_t set;
	int fd;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigprocmask(SIG_BLOCK, &set, NULL);
	fd = signalfd(-1, &set, SFD_CLOEXEC);
	if (fd < 0)
		die("cannot wait for children: %m");
	return fd;
}

static __noreturn void attend(struct pollfd *fds, size_t count, pid_t command)
{
	for (size_t i = 0; i < count; i++)
		fds[i].events = POLLIN;
	for (;;) {
		if (poll(fds, count, -1) < 0)
			continue;
		for (size_t i = FIRST_LOG; i < count; i++)
			if (fds[i].revents)
				copy_log(&fds[i]);
		if (fds[SIGNALS].revents)
			pass_signal(fds[SIGNALS].fd, command);
		if (fds[CHILDREN].revents)
			reap(fds[CHILDREN].fd, command);
	}
}

static int init_run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "signals", required_argument, NULL, 's' },
		{ "write", required_argument, NULL, 'w' },
		{ "http", required_argument, NULL, 'p' },
		{}
	};
	struct pollfd fds[FIRST_LOG + MAX_PORTS] = {};
	struct words writable = {}, ports = {};
	int option;

	while ((option = next_leading_option(argc, argv, options)) != -1) {
		if (option == 's')
			fds[SIGNALS].fd = parse_number("--signals", optarg, INT_MAX);
		else
			words_add(option == 'w' ? &writable : &ports, optarg);
	}
	if (getpid() != 1 || optind == argc || ports.count > MAX_PORTS)
		usage_error("only \"npampctl run\" starts this");
	/* The command has the same uid, and must not trace this process or take its pipe. */
	if (prctl(PR_SET_DUMPABLE, 0) || close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC))
		die("cannot protect the sandbox's first process: %m");
	filter_writes(&writable);
	fds[CHILDREN].fd = watch_children();
	for (size_t i = 0; i < ports.count; i++)
		fds[FIRST_LOG + i].fd = start_ingress(ports.at[i]);
	attend(fds, FIRST_LOG + ports.count, spawn(argv + optind, NULL));
}

COMMAND(init) = {
	.name = INIT_COMMAND,
	.help = "This is the first process in a sandbox; see \"npampctl run --help\".\n",
	.run = init_run,
};
