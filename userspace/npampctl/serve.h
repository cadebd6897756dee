/* SPDX-License-Identifier: MIT */
/* The parts of npampctl serve. */
#ifndef NPAMPCTL_SERVE_H
#define NPAMPCTL_SERVE_H

#include "npampctl.h"

struct service {
	struct npamp_options options;
	int carriage;
	const char *command;	/* NULL with --echo */
	size_t max_jobs;
	bool stream, cgi, resumable;
};

struct client {
	struct client *next;
	struct npamp_conn *conn;
	size_t unwritten;	/* octets that its jobs have yet to read */
	bool ready;
};

enum { JOB_STDIN, JOB_STDOUT, JOB_EXIT, JOB_FDS };

/* One run of the command.  It lasts until its process has been reaped. */
struct job {
	struct job *next;
	const struct service *service;
	struct client *client;	/* NULL once nobody wants the output */
	__s64 exchange;		/* 0 for a notification */
	pid_t pid;
	int fds[JOB_FDS];	/* -1 once closed */
	struct buffer input, output;
	bool session, input_ends;

	/* serve_output.c */
	bool http, began;
	bool whole;		/* the output is one value, to be sent at the end */
	enum npamp_content content;
	struct npamp_span media;
	char media_text[255];
	struct npamp_span request;	/* on LMOS, a copy for @lmos to point into */
	struct npamp_lmos lmos;
};

/* An LMOS message can end the exchange while the command still runs. */
static inline bool job_is_awaited(const struct job *job)
{
	return job->client && npamp_may_send(job->client->conn, job->exchange);
}

/* serve.c.  A message that cannot be sent fails its exchange; both return false. */
bool answer(struct npamp_conn *conn, const struct npamp_message *msg);
bool refuse(struct npamp_conn *conn, __s64 exchange, const char *text);

/* serve_echo.c */
void echo_handle(const struct service *service, struct client *client,
		 const struct npamp_message *msg);

/* serve_job.c */
void jobs_handle(const struct service *service, struct client *client,
		 const struct npamp_message *msg);
size_t jobs_count(void);
/* JOB_FDS entries for each job.  No job may start between the two calls. */
void jobs_watch(struct pollfd *fds);
void jobs_run(const struct pollfd *fds);
void jobs_abandon(struct client *client);

/* serve_output.c: returns false once the exchange takes no more */
bool job_send_output(struct job *job);
void job_send_ending(struct job *job);

#endif
