/* SPDX-License-Identifier: MIT */
/* The parts of npampctl serve. */
#ifndef NPAMPCTL_SERVE_H
#define NPAMPCTL_SERVE_H

#include <sys/queue.h>
#include <sys/resource.h>

#include "common/watch.h"
#include "endpoint.h"

struct service {
	struct event_base *base;
	struct npamp_options options;
	const struct npamp_mapping *mapping;
	const char *command;	/* NULL with --echo */
	struct rlimit command_files;
	size_t max_jobs;
	bool stream, cgi, resumable;
};

extern struct service service;

/**
 * struct client - a connection; it lasts until it has ended and none of its jobs waits
 * @link: among all clients
 * @watch: the connection
 * @jobs: those of its jobs that wait, or that run and have not been stopped
 * @waiting: how many of them wait
 * @running: how many of them run
 * @unwritten: octets that they have yet to read
 * @congested_at: since when their output has not been read, in milliseconds; or 0
 * @rest: a timer; while it runs, the client is not read
 * @rest_ms: its latest length, or 0 if the client has had room since
 */
struct client {
	LIST_ENTRY(client) link;
	struct watch watch;
	LIST_HEAD(, job) jobs;
	size_t waiting, running, unwritten;
	__u64 congested_at;
	struct event *rest;
	__u64 rest_ms;
};

/**
 * struct job - one run of the command; it lasts until its process has been reaped
 * @link: among the jobs that wait, or those that run
 * @client_link: in @client's jobs
 * @client: NULL once nobody wants the output
 * @exchange: 0 for a notification
 * @environment: the command's own variables: names and values in turn, each with a NUL
 * @pid: 0 while the job waits
 * @to_stdin: the event of a pipe, or NULL once that is closed
 * @from_stdout: likewise
 * @exit: the event of a pidfd.  The exit counts only once the output has ended.
 * @grace: the timer of a command that has been told to end, or NULL
 * @input: what has yet to be written to the command
 * @output: what the command has printed, and has yet to be sent
 * @session: each message is a line
 * @input_ends: no more will join @input
 * @answer: how the output is sent; see serve_output.c
 */
struct job {
	TAILQ_ENTRY(job) link;
	LIST_ENTRY(job) client_link;
	struct client *client;
	__s64 exchange;
	struct buffer environment;
	pid_t pid;
	struct event *to_stdin, *from_stdout, *exit, *grace;
	struct buffer input, output;
	bool session, input_ends;
	struct answer *answer;
};

/* serve.c.  A message that cannot be sent fails its exchange; both return false. */
bool client_send(struct client *client, const struct npamp_message *msg);
bool client_refuse(struct client *client, __s64 exchange, const char *text);
/* Gives @client a turn soon, in which what was sent to it leaves. */
void client_wake(struct client *client);

/* serve_echo.c */
void echo_handle(struct client *client, const struct npamp_message *msg);

/* serve_queue.c: which job runs when */
void queue_submit(struct job *job);
/* Forgets a job that will not run, or whose process has been reaped. */
void queue_remove(struct job *job);
bool queue_has_room(void);
void queue_stop_all(void);

/* serve_job.c */
void jobs_handle(struct client *client, const struct npamp_message *msg);
/* Stops the jobs of @client's requests, and lets go of its running notifications. */
void jobs_abandon(struct client *client);
/* Starts the process, or returns an errno and leaves the job waiting. */
int job_launch(struct job *job);
/* A job that waits is freed.  Of one that runs, the process is told to end. */
void job_stop(struct job *job);

/* serve_output.c */
struct answer *answer_new(const struct npamp_message *request);	/* for free() */
/* Sends what it can of job->output.  Returns false once the exchange takes no more. */
bool answer_continue(struct job *job);
/* The command has succeeded. */
void answer_finish(struct job *job);

/* A message that the command prints can end the exchange while it still runs. */
static inline bool job_is_awaited(const struct job *job)
{
	return job->client && npamp_may_send(job->client->watch.conn, job->exchange);
}

#endif
