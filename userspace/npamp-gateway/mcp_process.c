// SPDX-License-Identifier: MIT
/* A server on stdio: a process group that egress starts, and ends as MCP's clients do. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mcp_pipes.h"
#include "mcp_server.h"

/* From the end of its input to SIGTERM, and from that to SIGKILL. */
#define GRACE_MS	2000

/*
 * The first process is reaped only after its group has been killed, so that the
 * group's number cannot have been given to another.
 */
struct process {
	struct mcp_server server;
	struct pipes pipes;
	pid_t pid;
	struct event *exit_event;
	__u64 closed_at;	/* when egress began to end it, or 0 */
	bool exited, terminated;
};

static void process_send(struct mcp_server *server, const struct npamp_jsonrpc *rpc,
			 enum npamp_effect effect)
{
	pipes_put(&((struct process *)server)->pipes, rpc->body);
}

static void take_line(struct mcp_server *server, struct npamp_span line)
{
	struct npamp_jsonrpc rpc;

	if (mcp_server_parse(server, &rpc, line, span_of(NULL, 0)))
		server->owner->take(server->task, &rpc);
	npamp_jsonrpc_release(&rpc);
}

static void process_run(struct mcp_server *server)
{
	struct pipes *pipes = &((struct process *)server)->pipes;
	struct npamp_failure why;
	struct npamp_span line;
	int got;

	while (mcp_server_has_room(server) && (got = pipes_next(pipes, &line))) {
		if (got > 0) {
			take_line(server, line);
			continue;
		}
		why = mcp_loss("the server wrote a line of over 16 MiB less 1 KiB");
		server->owner->lose(server->task, span_of(NULL, 0), &why);
	}
	pipes_flush(pipes, mcp_server_has_room(server));
	if (pipes_are_read(pipes) || pipes->out.ended)
		server->ended = "the server has ended";
}

static bool process_congested(const struct mcp_server *server)
{
	return pipes_congested(&((const struct process *)server)->pipes);
}

static void process_free(struct process *process)
{
	int status;

	waitpid(process->pid, &status, 0);
	if (WIFEXITED(status) && WEXITSTATUS(status))
		service_complain("a server has exited with status %d", WEXITSTATUS(status));
	close(event_get_fd(process->exit_event));
	event_free(process->exit_event);
	pipes_close(&process->pipes);
	free(process);
}

static bool process_finish(struct mcp_server *server)
{
	struct process *process = (struct process *)server;
	struct npamp_span line;

	if (process->exited) {
		process_free(process);
		return true;
	}
	/* A server that cannot write would not come to read the end of its input. */
	while (pipes_next(&process->pipes, &line))
		continue;
	pipes_flush(&process->pipes, true);
	if (pipes_are_flushed(&process->pipes))
		pipes_close_output(&process->pipes);

	process->closed_at = process->closed_at ?: loop_now;
	if (!process->terminated && task_due(server->task, process->closed_at + GRACE_MS))
		process->terminated = !kill(-process->pid, SIGTERM);
	if (task_due(server->task, process->closed_at + 2 * GRACE_MS))
		kill(-process->pid, SIGKILL);
	return false;
}

static const struct mcp_transport process_transport = {
	.send = process_send,
	.run = process_run,
	.congested = process_congested,
	.finish = process_finish,
};

/* Its children hold the pipes open, so its output ends only when they have gone too. */
static void on_exit_event(evutil_socket_t fd, short what, void *arg)
{
	struct process *process = arg;

	kill(-process->pid, SIGKILL);
	process->exited = true;
	task_wake(process->server.task);
}

/* Returns a positive errno, like posix_spawn(). */
static int spawn(pid_t *pid, int input, int output)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t signals;
	int err;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF |
					      POSIX_SPAWN_SETSIGMASK);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(&attributes, &signals);

	posix_spawn_file_actions_init(&actions);
	err = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) ?:
	      posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ?:
	      posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1) ?:
	      posix_spawnp(pid, *settings.command, &actions, &attributes, settings.command,
			   environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return err;
}

struct mcp_server *mcp_process_open(const struct mcp_server *start, struct npamp_failure *why)
{
	int input[2] = { -1, -1 }, output[2] = { -1, -1 }, err, pidfd;
	struct process *process;
	pid_t pid = 0;

	err = pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC) ? errno :
	      spawn(&pid, input[0], output[1]);
	close(input[0]);
	close(output[1]);
	pidfd = err ? -1 : pidfd_open(pid, 0);
	if (pidfd < 0) {
		*why = mcp_refusal(0, "cannot start the server: %s", strerror(err ?: errno));
		if (!err && !kill(-pid, SIGKILL))
			waitpid(pid, NULL, 0);
		close(input[1]);
		close(output[0]);
		return NULL;
	}

	process = must(malloc(sizeof(*process)));
	*process = (struct process){
		.server = *start,
		.pid = pid,
		.exit_event = must(event_new(loop_base, pidfd, EV_READ, on_exit_event, process)),
	};
	process->server.transport = &process_transport;
	if (event_add(process->exit_event, NULL))
		die("cannot watch a server: %m");
	fcntl(output[0], F_SETFL, O_NONBLOCK);
	fcntl(input[1], F_SETFL, O_NONBLOCK);
	pipes_open(&process->pipes, start->task, output[0], input[1]);
	return &process->server;
}
