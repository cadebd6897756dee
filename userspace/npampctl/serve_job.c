// SPDX-License-Identifier: MIT
/* npampctl serve --exec: a process for each request, and its pipes. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "serve.h"

static struct job *jobs;
static size_t job_count;

size_t jobs_count(void)
{
	return job_count;
}

static void job_close(struct job *job, int which)
{
	if (job->fds[which] >= 0)
		close(job->fds[which]);
	job->fds[which] = -1;
}

static void consume_input(struct job *job, size_t len)
{
	buffer_consume(&job->input, len);
	if (job->client)
		job->client->unwritten -= len;
}

static void close_input(struct job *job)
{
	consume_input(job, buffer_span(&job->input).len);
	job_close(job, JOB_STDIN);
}

static void add_input(struct job *job, struct npamp_span span)
{
	if (job->fds[JOB_STDIN] < 0)
		return;
	buffer_add(&job->input, span);
	job->client->unwritten += span.len;
}

static void add_message(struct job *job, struct npamp_span body)
{
	add_input(job, body);
	if (job->session && body.len && chomp(body).len == body.len)
		add_input(job, npamp_str("\n"));
}

static void write_input(struct job *job)
{
	struct npamp_span rest = buffer_span(&job->input);
	ssize_t len = rest.len ? write(job->fds[JOB_STDIN], rest.ptr, rest.len) : 0;

	if (len > 0)
		consume_input(job, len);
	if (len < 0 ? errno != EAGAIN : job->input_ends && (size_t)len == rest.len)
		close_input(job);
}

/* Parts the job from its exchange. */
static void job_detach(struct job *job)
{
	close_input(job);
	job_close(job, JOB_STDOUT);
	if (job->client && job->exchange) {
		npamp_set_data(job->client->conn, job->exchange, NULL);
		npamp_cancel(job->client->conn, job->exchange);
	}
	job->client = NULL;
}

static void job_stop(struct job *job)
{
	job_detach(job);
	kill(-job->pid, SIGTERM);
}

static void export(const char *name, struct npamp_span value)
{
	char *text = must(strndup(value.ptr ?: "", value.len));

	setenv(name, text, true);
	free(text);
}

static void export_request(const struct npamp_message *msg)
{
	struct npamp_span type = npamp_str(msg->http ? "" : media_type(msg->content));
	const struct npamp_field *field = msg->http ? find_header(msg->http, "content-type") : NULL;

	if (msg->media.len)
		type = msg->media;
	export("NPAMP_METHOD", msg->method);
	export("NPAMP_EFFECT", npamp_str(npamp_effect_name(msg->effect)));
	export("NPAMP_SCOPE", msg->scope);
	export("NPAMP_CONTENT_TYPE", field ? field->value : type);
}

/* In a group of its own, so that stopping it stops what it started. */
static int spawn(struct job *job, int input, int output)
{
	char *const argv[4] = { "sh", "-c", (char *)job->service->command, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attr;
	sigset_t signals;
	int err;

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setflags(&attr, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
				 POSIX_SPAWN_SETSIGDEF);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attr, &signals);
	sigaddset(&signals, SIGPIPE);
	posix_spawnattr_setsigdefault(&attr, &signals);

	err = posix_spawn(&job->pid, "/bin/sh", &files, &attr, argv, environ);
	posix_spawnattr_destroy(&attr);
	posix_spawn_file_actions_destroy(&files);
	return err;
}

/* Returns an errno. */
static int job_launch(struct job *job)
{
	int in[2] = { -1, -1 }, out[2] = { -1, -1 }, err;

	err = pipe2(in, O_CLOEXEC) || pipe2(out, O_CLOEXEC) ? errno : spawn(job, in[0], out[1]);
	close(in[0]);
	close(out[1]);
	job->fds[JOB_STDIN] = in[1];
	job->fds[JOB_STDOUT] = out[0];
	job->fds[JOB_EXIT] = err ? -1 : pidfd_open(job->pid, 0);
	if (!err && job->fds[JOB_EXIT] < 0) {
		err = errno;
		kill(-job->pid, SIGKILL);
		waitpid(job->pid, NULL, 0);
	}
	if (!err)
		fcntl(in[1], F_SETFL, O_NONBLOCK);
	return err;
}

static void job_free(struct job *job)
{
	job_detach(job);
	job_close(job, JOB_EXIT);
	npamp_lmos_release(&job->lmos);
	free((void *)job->request.ptr);
	free(job->input.data);
	free(job->output.data);
	free(job);
}

static void keep_request(struct job *job, struct npamp_span body)
{
	job->request.ptr = memcpy(must(malloc(body.len)), body.ptr, body.len);
	job->request.len = body.len;
	/* It fails only for want of an id, and then the answers name none. */
	npamp_lmos_parse(&job->lmos, job->request, job->content, NULL);
}

static void job_start(const struct service *service, struct client *client,
		      const struct npamp_message *msg)
{
	struct job *job;
	char text[128];
	int err;

	if (job_count >= service->max_jobs) {
		refuse(client->conn, msg->exchange, "too many commands are running; see --jobs");
		return;
	}
	job = must(malloc(sizeof(*job)));
	*job = (struct job){
		.service = service, .client = client, .exchange = msg->exchange,
		.session = msg->session, .input_ends = !msg->session,
		.http = msg->http, .content = msg->content,
	};
	job->media = (struct npamp_span){ job->media_text, msg->media.len };
	memcpy(job->media_text, msg->media.ptr ?: "", msg->media.len);
	export_request(msg);
	err = job_launch(job);
	if (err) {
		snprintf(text, sizeof(text), "cannot start the command: %s", strerror(err));
		refuse(client->conn, msg->exchange, text);
		job_free(job);
		return;
	}

	if (msg->lmos)
		keep_request(job, msg->body);
	add_message(job, msg->body);
	write_input(job);
	npamp_set_data(client->conn, msg->exchange, job);
	job->next = jobs;
	jobs = job;
	job_count++;
}

void jobs_handle(const struct service *service, struct client *client,
		 const struct npamp_message *msg)
{
	struct job *job = msg->data;

	if (msg->kind == NPAMP_REQUEST || msg->kind == NPAMP_NOTIFY) {
		job_start(service, client, msg);
	} else if (job && (msg->kind == NPAMP_CANCEL || msg->kind == NPAMP_FAILED)) {
		job_stop(job);
	} else if (job && job->session && msg->kind != NPAMP_DONE) {
		add_message(job, msg->body);
		job->input_ends = msg->kind == NPAMP_END;
		write_input(job);
	}
}

void jobs_abandon(struct client *client)
{
	for (struct job *job = jobs; job; job = job->next) {
		if (job->client != client)
			continue;
		/* A notification's sender need not stay to see it handled. */
		if (job->exchange)
			job_stop(job);
		job->client = NULL;
	}
}

static struct pollfd watch(const struct job *job, int which, short events, bool wanted)
{
	return (struct pollfd){ .fd = wanted ? job->fds[which] : -1, .events = events };
}

void jobs_watch(struct pollfd *fds)
{
	for (struct job *job = jobs; job; job = job->next, fds += JOB_FDS) {
		bool congested = job->client && npamp_congested(job->client->conn);
		bool writes = buffer_span(&job->input).len;

		fds[JOB_STDIN] = watch(job, JOB_STDIN, POLLOUT, writes);
		fds[JOB_STDOUT] = watch(job, JOB_STDOUT, POLLIN, !congested);
		/* Its exit counts once its output has ended. */
		fds[JOB_EXIT] = watch(job, JOB_EXIT, POLLIN, job->fds[JOB_STDOUT] < 0);
	}
}

static void read_output(struct job *job)
{
	if (buffer_read(&job->output, job->fds[JOB_STDOUT]) <= 0)
		job_close(job, JOB_STDOUT);
	else if (!job_is_awaited(job))
		buffer_consume(&job->output, buffer_span(&job->output).len);
	else if (!job_send_output(job))
		job_stop(job);
}

static void job_finish(struct job *job)
{
	char text[64];
	int status;

	waitpid(job->pid, &status, 0);
	if (job->exchange && !job->client)
		return;
	if (WIFSIGNALED(status))
		snprintf(text, sizeof(text), "the command was killed by signal %d",
			 WTERMSIG(status));
	else
		snprintf(text, sizeof(text), "the command exited with status %d",
			 WEXITSTATUS(status));

	if (!job_is_awaited(job)) {
		if (status)
			say("%s", text);
	} else if (status) {
		refuse(job->client->conn, job->exchange, text);
	} else {
		job_send_ending(job);
	}
}

void jobs_run(const struct pollfd *fds)
{
	for (struct job **link = &jobs, *job; (job = *link); fds += JOB_FDS) {
		if (fds[JOB_STDIN].revents)
			write_input(job);
		if (fds[JOB_STDOUT].revents)
			read_output(job);
		if (!fds[JOB_EXIT].revents) {
			link = &job->next;
			continue;
		}
		*link = job->next;
		job_count--;
		job_finish(job);
		job_free(job);
	}
}
