// SPDX-License-Identifier: MIT
#include <ctype.h>

#include "fields.h"
#include "job.h"
#include "url.h"

struct job *job_new(struct task *task, struct watch *assoc, const char *caller)
{
	struct job *job = must(calloc(1, sizeof(*job)));

	job->assoc = assoc;
	job->caller = caller;
	upstream_init(&job->upstream, task);
	http_reader_init(&job->reader, &job->upstream.link, HTTP_RESPONSE);
	return job;
}

void job_free(struct job *job)
{
	job_detach(job);
	relay_free(job->relay);
	http_reader_release(&job->reader);
	link_release(&job->upstream.link);
	free(job);
}

void job_attach(struct job *job, __s64 exchange)
{
	job->exchange = exchange;
	if (exchange)
		npamp_set_data(job->assoc->conn, exchange, job);
}

void job_detach(struct job *job)
{
	if (job->exchange)
		npamp_set_data(job->assoc->conn, job->exchange, NULL);
	job->exchange = 0;
}

/* The caller's authority is never used: it could pick another virtual host. */
void job_put_start(struct job *job, struct npamp_span method, struct npamp_span target)
{
	struct link *link = &job->upstream.link;

	link_add(link, method);
	put_literal(link, " ");
	link_add(link, npamp_str(server_url.path));
	link_add(link, target);
	put_literal(link, " HTTP/1.1\r\n");
	put_field(link, npamp_str("host"), npamp_str(server_url.authority));
}

void job_put_identity(struct job *job, enum npamp_effect effect)
{
	struct link *link = &job->upstream.link;

	put_field(link, npamp_str("npamp-caller"), npamp_str(job->caller));
	put_field(link, npamp_str("npamp-effect"), npamp_str(npamp_effect_name(effect)));
	put_literal(link, "\r\n");
}

/* CGI and its heirs make "-", "_" and other marks in a name the same. */
bool is_identity_field(struct npamp_span name)
{
	return skip_prefix(&name, npamp_str("npamp")) && name.len &&
	       !isalnum((unsigned char)*name.ptr);
}
