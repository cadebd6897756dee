// SPDX-License-Identifier: MIT
#include <ctype.h>

#include "credential.h"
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
	quota_return(&memory_quota, &job->memory, 0);
	free(job->authority);
	free(job);
}

void job_attach(struct job *job, __s64 exchange)
{
	job->exchange = exchange;
	if (exchange)
		npamp_set_data(job->assoc->conn, exchange, job);
}

__s64 job_detach(struct job *job)
{
	__s64 exchange = job->exchange;

	if (exchange)
		npamp_set_data(job->assoc->conn, exchange, NULL);
	job->exchange = 0;
	return exchange;
}

/* The caller's authority is never used: it could pick another virtual host. */
void job_put_start(struct job *job, struct npamp_span method, struct npamp_span target)
{
	struct link *link = &job->upstream.link;

	put_request_line(link, method, server_url.path, target);
	put_field(link, npamp_str("host"), npamp_str(server_url.authority));
}

/* Any mark after "npamp" counts, for the reason of names_look_alike(). */
static bool is_vouched_for(struct npamp_span name)
{
	return credential_replaces(name) || (skip_prefix(&name, npamp_str("npamp")) && name.len &&
					     !isalnum((unsigned char)*name.ptr));
}

void job_put_fields(struct job *job, const struct npamp_http *http, __s64 length)
{
	struct npamp_http kept = *http;

	drop_headers(&kept, keep_end_to_end(&kept), is_vouched_for);
	put_fields(&job->upstream.link, kept.headers, kept.header_count, length);
}

void job_put_identity(struct job *job, enum npamp_effect effect)
{
	struct link *link = &job->upstream.link;

	credential_put(link);
	put_literal(link, "via: 1.1 npamp-gateway\r\n");
	put_field(link, npamp_str("npamp-caller"), npamp_str(job->caller));
	put_field(link, npamp_str("npamp-effect"), npamp_str(npamp_effect_name(effect)));
	put_literal(link, "\r\n");
}
