/* SPDX-License-Identifier: MIT */
/* A connection from egress to the server, and the work that it is doing. */
#ifndef GATEWAY_JOB_H
#define GATEWAY_JOB_H

#include "http_read.h"
#include "relay.h"
#include "upstream.h"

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
	__u64 deadline;		/* of the idle time, or of a WebSocket's handshake */

	/* fetch.c */
	__u64 sent_before;	/* link.sent, before this request */
	bool idle, streaming, read_only;

	/* dial.c */
	struct relay *relay;
	char key[WEBSOCKET_KEY_LEN + 1];
};

/* job.c */
struct job *job_new(struct task *task, struct watch *assoc, const char *caller);
void job_free(struct job *job);
void job_attach(struct job *job, __s64 exchange);
void job_detach(struct job *job);
/* The request line and Host.  @target goes after the URL's path. */
void job_put_start(struct job *job, struct npamp_span method, struct npamp_span target);
/* The headers that the gateway vouches for, and the end of the head. */
void job_put_identity(struct job *job, enum npamp_effect effect);
/* Whether a server could take a field of that name for one of those. */
bool is_identity_field(struct npamp_span name);

/* Each of the two kinds has a run function, which returns false when it is over. */

/* fetch.c: HTTP requests, one after another */
/* Refuses @msg, and returns false, if it may not go to the server. */
bool fetch_admits(struct watch *assoc, const struct npamp_message *msg);
bool fetch_is_idle(struct job *job);
void fetch_begin(struct job *job, const struct npamp_message *msg);
bool fetch_run(struct job *job);

/* dial.c: a WebSocket, with the mapping's relay */
void dial_begin(struct job *job, const char *target);
bool dial_run(struct job *job);

#endif
