// SPDX-License-Identifier: MIT
/* npampctl serve --exec: a process for each request, and its pipes. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/service.h"
#include "serve.h"

/* From SIGTERM to SIGKILL */
#define GRACE_MS	5000

static struct event *event_of(struct job *job, int fd, short what, event_callback_fn run)
{
	return must(event_new(service.base, fd, what | EV_PERSIST, run, job));
}

static void event_close(struct event **event)
{
	int fd;

	if (!*event)
		return;
	fd = event_get_fd(*event);
	event_free(*event);
	close(fd);
	*event = NULL;
}

static void consume_input(struct job *job, size_t len)
{
	buffer_consume(&job->input, len);
	if (job->client) {
		job->client->unwritten -= len;
		client_wake(job->client);
	}
}

static void close_input(struct job *job)
{
	consume_input(job, buffer_span(&job->input).len);
	free(job->input.data);
	job->input = (struct buffer){};
	event_close(&job->to_stdin);
}

static void write_input(evutil_socket_t fd, short what, void *arg)
{
	struct job *job = arg;
	struct npamp_span rest = buffer_span(&job->input);
	ssize_t len = rest.len ? write(fd, rest.ptr, rest.len) : 0;

	if (len > 0)
		consume_input(job, len);
	if (len < 0 ? errno != EAGAIN : job->input_ends && (size_t)len == rest.len)
		close_input(job);
	else if ((size_t)len == rest.len)
		event_del(job->to_stdin);
	else
		event_add(job->to_stdin, NULL);
}

static void add_message(struct job *job, struct npamp_span body)
{
	bool needs_newline = job->session && body.len && chomp(body).len == body.len;

	/* The command has closed its input. */
	if (job->pid && !job->to_stdin)
		return;
	buffer_add(&job->input, body);
	buffer_add(&job->input, npamp_str(needs_newline ? "\n" : ""));
	job->client->unwritten += body.len + needs_newline;
	if (job->pid)
		write_input(event_get_fd(job->to_stdin), 0, job);
}

/* Parts the job from its client and its exchange. */
static void job_detach(struct job *job)
{
	struct client *client = job->client;

	if (!client)
		return;
	if (job->exchange) {
		npamp_set_data(client->watch.conn, job->exchange, NULL);
		npamp_cancel(client->watch.conn, job->exchange);
	}
	LIST_REMOVE(job, client_link);
	*(job->pid ? &client->running : &client->waiting) -= 1;
	client->unwritten -= buffer_span(&job->input).len;
	client_wake(client);
	job->client = NULL;
}

static void job_free(struct job *job)
{
	job_detach(job);
	queue_remove(job);
	close_input(job);
	event_close(&job->exit);
	if (job->grace)
		event_free(job->grace);
	free(job->answer);
	free(job->environment.data);
	free(job->output.data);
	free(job);
}

static void reap(evutil_socket_t fd, short what, void *arg)
{
	struct job *job = arg;
	char text[64];
	int status;

	waitpid(job->pid, &status, 0);
	if (WIFSIGNALED(status))
		snprintf(text, sizeof(text), "the command was killed by signal %d",
			 WTERMSIG(status));
	else
		snprintf(text, sizeof(text), "the command exited with status %d",
			 WEXITSTATUS(status));

	if (job_is_awaited(job) && status)
		client_refuse(job->client, job->exchange, text);
	else if (job_is_awaited(job))
		answer_finish(job);
	else if (status && (job->client || !job->exchange))
		say("%s", text);
	job_free(job);
}

/* The pidfd takes the place of the pipe, so there is always a descriptor for it. */
static void close_output(struct job *job)
{
	int fd;

	if (job->exit)
		return;
	event_close(&job->from_stdout);
	fd = pidfd_open(job->pid, 0);
	if (fd < 0)
		die("cannot wait for a command: %m");
	job->exit = event_of(job, fd, EV_READ, reap);
	event_add(job->exit, NULL);
}

/* The group's leader has not been reaped, so the number is still that of this group. */
static void kill_group(evutil_socket_t fd, short what, void *arg)
{
	struct job *job = arg;

	kill(-job->pid, SIGKILL);
	close_output(job);
}

/* The output is read to its end, since that tells when the command's children have gone. */
void job_stop(struct job *job)
{
	if (job->grace)
		return;
	if (!job->pid) {
		job_free(job);
		return;
	}
	kill(-job->pid, SIGTERM);
	job_detach(job);
	close_input(job);
	if (job->from_stdout)
		event_add(job->from_stdout, NULL);
	job->grace = must(evtimer_new(service.base, kill_group, job));
	timer_start(job->grace, GRACE_MS);
}

static void read_output(evutil_socket_t fd, short what, void *arg)
{
	struct job *job = arg;
	struct client *client = job_is_awaited(job) ? job->client : NULL;

	if (client && npamp_congested(client->watch.conn)) {
		client->congested_at = client->congested_at ?: now_ms();
		event_del(job->from_stdout);
	} else if (buffer_read(&job->output, fd) <= 0) {
		close_output(job);
	} else if (!client) {
		buffer_consume(&job->output, buffer_span(&job->output).len);
	} else if (answer_continue(job)) {
		client_wake(client);
	} else {
		job_stop(job);
	}
}

static void resume_output(struct client *client)
{
	struct job *job;

	if (!client->congested_at)
		return;
	client->congested_at = 0;
	LIST_FOREACH(job, &client->jobs, client_link)
		if (job->from_stdout)
			event_add(job->from_stdout, NULL);
}

static void export(struct job *job, const char *name, struct npamp_span value)
{
	buffer_add(&job->environment, (struct npamp_span){ name, strlen(name) + 1 });
	/* With a NUL in it, the command would see a value other than the one that was judged. */
	if (value.len && !memchr(value.ptr, '\0', value.len))
		buffer_add(&job->environment, value);
	buffer_add(&job->environment, (struct npamp_span){ "", 1 });
}

static void export_request(struct job *job, const struct npamp_message *msg)
{
	struct npamp_span type = npamp_str(msg->http ? "" : media_type(msg->content));
	const struct npamp_field *field = msg->http ? find_header(msg->http, "content-type") : NULL;

	if (msg->media.len)
		type = msg->media;
	export(job, "NPAMP_METHOD", msg->method);
	export(job, "NPAMP_EFFECT", npamp_str(npamp_effect_name(msg->effect)));
	export(job, "NPAMP_SCOPE", msg->scope);
	export(job, "NPAMP_TARGET", msg->target);
	export(job, "NPAMP_CONTENT_TYPE", field ? field->value : type);
}

static void export_number(struct job *job, const char *name, __u32 number, bool known)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", number);
	export(job, name, npamp_str(known ? text : ""));
}

static void export_caller(struct job *job)
{
	struct npamp_caller_info caller;

	if (npamp_caller(job->client->watch.conn, &caller, NULL))
		caller = (struct npamp_caller_info){ .uid = UINT32_MAX };
	export_number(job, "NPAMP_CALLER_UID", caller.uid, caller.uid != UINT32_MAX);
	export_number(job, "NPAMP_CALLER_PID", caller.pid, caller.pid);
	export(job, "NPAMP_CALLER_CGROUP", npamp_str(caller.cgroup));
	export(job, "NPAMP_CALLER_PEER", npamp_str(caller.peer));
}

static void set_environment(const struct job *job)
{
	const char *name = job->environment.data, *end = name + job->environment.end, *value;

	for (; name < end; name = value + strlen(value) + 1) {
		value = name + strlen(name) + 1;
		setenv(name, value, true);
	}
}

/* In a group of its own, so that stopping it stops what it started. */
static int spawn(struct job *job, int input, int output)
{
	char *const argv[4] = { "sh", "-c", (char *)service.command, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attr;
	sigset_t signals;
	int err;

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setflags(&attr, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	posix_spawnattr_setsigdefault(&attr, &signals);

	set_environment(job);
	/* A program that uses select() would break with our own limit. */
	setrlimit(RLIMIT_NOFILE, &service.command_files);
	err = posix_spawn(&job->pid, "/bin/sh", &files, &attr, argv, environ);
	allow_descriptors();
	posix_spawnattr_destroy(&attr);
	posix_spawn_file_actions_destroy(&files);
	return err;
}

int job_launch(struct job *job)
{
	int in[2] = { -1, -1 }, out[2] = { -1, -1 }, err;

	err = pipe2(in, O_CLOEXEC) || pipe2(out, O_CLOEXEC) ? errno : spawn(job, in[0], out[1]);
	close(in[0]);
	close(out[1]);
	if (err) {
		close(in[1]);
		close(out[0]);
		return err;
	}
	fcntl(in[1], F_SETFL, O_NONBLOCK);
	job->to_stdin = event_of(job, in[1], EV_WRITE, write_input);
	job->from_stdout = event_of(job, out[0], EV_READ, read_output);
	event_add(job->from_stdout, NULL);
	write_input(in[1], 0, job);
	return 0;
}

static void job_new(struct client *client, const struct npamp_message *msg)
{
	struct job *job = must(malloc(sizeof(*job)));

	*job = (struct job){
		.client = client, .exchange = msg->exchange,
		.session = msg->session, .input_ends = !msg->session,
		.answer = msg->exchange ? answer_new(msg) : NULL,
	};
	LIST_INSERT_HEAD(&client->jobs, job, client_link);
	npamp_set_data(client->watch.conn, msg->exchange, job);
	export_request(job, msg);
	export_caller(job);
	add_message(job, msg->body);
	queue_submit(job);
}

void jobs_handle(struct client *client, const struct npamp_message *msg)
{
	struct job *job = msg->data;

	if (msg->kind == NPAMP_NOTIFY || (msg->kind == NPAMP_REQUEST && !client->watch.hung_up)) {
		job_new(client, msg);
	} else if (msg->kind == NPAMP_DRAINED) {
		resume_output(client);
	} else if (!job || msg->kind == NPAMP_DONE) {
		return;
	} else if (msg->kind == NPAMP_CANCEL || msg->kind == NPAMP_FAILED) {
		job_stop(job);
	} else if (job->session) {
		job->input_ends = msg->kind == NPAMP_END;
		add_message(job, msg->body);
	} else if (msg->kind == NPAMP_EVENT) {
		client_refuse(client, job->exchange,
			      "the command takes no message after the request");
		job_stop(job);
	}
}

void jobs_abandon(struct client *client)
{
	resume_output(client);
	for (struct job *job = LIST_FIRST(&client->jobs), *next; job; job = next) {
		next = LIST_NEXT(job, client_link);
		/* A notification's sender need not stay to see it handled. */
		if (job->exchange)
			job_stop(job);
		else if (job->pid)
			job_detach(job);
	}
}
