/* SPDX-License-Identifier: MIT */
/* A connection from egress to the server, and the work that it is doing. */
#ifndef GATEWAY_JOB_H
#define GATEWAY_JOB_H

#include "http_read.h"
#include "quota.h"
#include "relay.h"
#include "upstream.h"

/* For a WebSocket's handshake, and for a response that is read whole. */
#define JOB_ANSWER_MS	30000

struct job;

typedef void job_answer_fn(struct job *job, struct npamp_http *http, struct npamp_span body);

/*
 * A job belongs to one association, and runs in its task.  While @exchange is
 * not 0, the job is that exchange's data.
 */
struct job {
	TAILQ_ENTRY(job) entry;
	struct watch *assoc;
	const char *caller;	/* the value of Npamp-Caller */
	struct upstream upstream;
	struct http_reader reader;
	__s64 exchange;
	__u64 deadline;		/* of the idle time, or of JOB_ANSWER_MS */
	job_answer_fn *answer;	/* takes the whole response, in the place of the exchange */
	char *authority;	/* for that function; freed with the job */

	/* fetch.c */
	__u64 sent_before;	/* link.sent, before this request */
	struct claim memory;	/* for the request's body */
	bool idle, streaming, read_only, notifies;
	bool resent;		/* the server may have had the request once */

	/* dial.c */
	struct relay *relay;
	char key[WEBSOCKET_KEY_LEN + 1];
};

/* job.c */
struct job *job_new(struct task *task, struct watch *assoc, const char *caller);
void job_free(struct job *job);
void job_attach(struct job *job, __s64 exchange);
/* Returns the exchange that it had. */
__s64 job_detach(struct job *job);
/* The request line and Host.  @target goes after the URL's path. */
void job_put_start(struct job *job, struct npamp_span method, struct npamp_span target);
/* A caller's headers, but for those that the gateway vouches for. */
void job_put_fields(struct job *job, const struct npamp_http *http, __s64 length);
/* Those, with Via and the credential, and the end of the head. */
void job_put_identity(struct job *job, enum npamp_effect effect);

/* Each of the two kinds has a run function, which returns false when it is over. */

/* fetch.c: HTTP requests, one after another */
/* Refuses @msg, and returns false, if it may not go to the server. */
bool fetch_admits(struct watch *assoc, const struct npamp_message *msg);
bool fetch_is_idle(struct job *job);
/* @answer may be NULL. */
void fetch_begin(struct job *job, const struct npamp_message *msg, job_answer_fn *answer);
/* Reads the response that has come so far; it returns like fetch_run(). */
bool fetch_take_input(struct job *job);
bool fetch_run(struct job *job);

/* dial.c: a WebSocket, with the mapping's relay.  @handshake is ingress's, or NULL. */
void dial_begin(struct job *job, struct npamp_span target, const struct npamp_message *handshake);
/* Whether the server has accepted, and ingress has yet to open the relay's exchange. */
bool dial_awaits_opener(const struct job *job);
bool dial_run(struct job *job);

#endif
