/* SPDX-License-Identifier: MIT */
/* An association that egress has accepted, and the jobs that do its work. */
#ifndef GATEWAY_EGRESS_H
#define GATEWAY_EGRESS_H

#include "job.h"

#define CALLER_NAME_SIZE	(sizeof("peer=") + NPAMP_NAME_SIZE)

TAILQ_HEAD(job_list, job);

struct caller {
	struct task task;
	struct watch assoc;
	struct job_list jobs;
	size_t job_count;
	struct job *websocket;	/* the job that stands for the whole association, if any */
	bool barred;		/* egress does not lend its authority to this caller */
	bool has_spoken;
	bool closing;		/* the association ends with its last job */
	bool draining;
	__u64 accepted_at;
	__u64 orphaned_at;	/* when the association ended, or 0 */
	char name[CALLER_NAME_SIZE];
};

/* The sockets on which it listens.  A drain closes them. */
extern int egress_listeners[MAX_SERVICE_ADDRESSES];
extern size_t egress_listener_count;

/* Listens for associations, or dies. */
void egress_start(void);

/* A new job for @msg, which may be NULL.  At the limit, it refuses @msg and gives NULL. */
struct job *caller_add_job(struct caller *caller, const struct npamp_message *msg);
void caller_remove_job(struct caller *caller, struct job *job);
/* Gives @msg to the job whose exchange it is on, or to a new one if it is an HTTP request. */
void caller_fetch(struct caller *caller, const struct npamp_message *msg);

#endif
