/* SPDX-License-Identifier: MIT */
/* An association that egress has accepted, and the jobs that do its work. */
#ifndef GATEWAY_EGRESS_H
#define GATEWAY_EGRESS_H

#include "job.h"

#define CALLER_NAME_SIZE	(sizeof("peer=") + NPAMP_NAME_SIZE)

struct caller {
	struct task task;
	struct watch assoc;
	TAILQ_HEAD(, job) jobs;
	size_t job_count;
	struct job *websocket;	/* takes every message, if it stands for the association */
	bool closing;		/* the association ends with its last job */
	bool draining;
	__u64 orphaned_at;	/* when the association ended, or 0 */
	char name[CALLER_NAME_SIZE];
};

/* Listens for associations, or dies. */
void egress_start(void);

/* A new job for @msg, which may be NULL.  At the limit, it refuses @msg and gives NULL. */
struct job *caller_add_job(struct caller *caller, const struct npamp_message *msg);
/* Delivers @msg to the server, if it is an HTTP request. */
void caller_fetch(struct caller *caller, const struct npamp_message *msg);

#endif
