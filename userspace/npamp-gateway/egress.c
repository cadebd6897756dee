// SPDX-License-Identifier: MIT
/* Egress: a task for each association, which gives its work to jobs. */
#include <sys/socket.h>
#include <unistd.h>

#include "egress.h"
#include "mapping.h"
#include "url.h"

/* Connections to the server for one association. */
#define MAX_JOBS	256

static bool listens_locally;

struct job *caller_add_job(struct caller *caller, const struct npamp_message *msg)
{
	struct job *job;

	if (msg && caller->job_count >= MAX_JOBS) {
		refuse_request(&caller->assoc, msg->exchange, NPAMP_E_NOT_DELIVERED,
			       "egress takes %d requests at once on an association", MAX_JOBS);
		return NULL;
	}
	job = job_new(&caller->task, &caller->assoc, caller->name);
	TAILQ_INSERT_TAIL(&caller->jobs, job, entry);
	caller->job_count++;
	return job;
}

static void remove_job(struct caller *caller, struct job *job)
{
	TAILQ_REMOVE(&caller->jobs, job, entry);
	caller->job_count--;
	if (caller->websocket == job)
		caller->websocket = NULL;
	job_free(job);
}

/* An idle job that can serve @msg, a new one, or NULL. */
static struct job *find_job(struct caller *caller, const struct npamp_message *msg)
{
	struct job *job, *next;

	for (job = TAILQ_FIRST(&caller->jobs); job; job = next) {
		next = TAILQ_NEXT(job, entry);
		if (job->idle && fetch_is_idle(job))
			return job;
		if (job->idle)
			remove_job(caller, job);
	}
	return caller_add_job(caller, msg);
}

void caller_fetch(struct caller *caller, const struct npamp_message *msg)
{
	struct job *job;

	if ((msg->kind != NPAMP_REQUEST && msg->kind != NPAMP_NOTIFY) ||
	    !fetch_admits(&caller->assoc, msg))
		return;
	job = find_job(caller, msg);
	if (job)
		fetch_begin(job, msg);
}

static void take_message(struct caller *caller, const struct npamp_message *msg)
{
	struct job *job = caller->websocket ?: msg->data;

	if (job && job->relay)
		job->relay->ops->take(job->relay, msg);
	else if (job)	/* Only an ending can follow an HTTP request. */
		remove_job(caller, job);
	else
		settings.mapping->take(caller, msg);
}

/* After a hang-up, only what the socket holds can come, and it ends with the cancels. */
static bool has_room(const struct caller *caller)
{
	const struct job *job;

	if (caller->assoc.hung_up)
		return true;
	TAILQ_FOREACH(job, &caller->jobs, entry)
		if (job->relay ? !relay_has_room(job->relay) : link_congested(&job->upstream.link))
			return false;
	return true;
}

static void run_jobs(struct caller *caller)
{
	bool abandoned = caller->orphaned_at &&
			 task_due(&caller->task, caller->orphaned_at + ORPHAN_MS);
	struct job *job, *next;

	for (job = TAILQ_FIRST(&caller->jobs); job; job = next) {
		next = TAILQ_NEXT(job, entry);
		if (abandoned || !(job->relay ? dial_run(job) : fetch_run(job)))
			remove_job(caller, job);
	}
	/* The first can fill the association, so they take turns at being first. */
	if (caller->job_count > 1) {
		job = TAILQ_FIRST(&caller->jobs);
		TAILQ_REMOVE(&caller->jobs, job, entry);
		TAILQ_INSERT_TAIL(&caller->jobs, job, entry);
	}
}

/* Requests that came before this are still read and served. */
static void begin_drain(struct caller *caller)
{
	caller->draining = true;
	setsockopt(npamp_fd(caller->assoc.conn), SOL_NPAMP, NPAMP_DRAIN, &(int){ 1 }, sizeof(int));
}

static bool is_finished(struct caller *caller)
{
	struct watch *assoc = &caller->assoc;

	if (caller->job_count || !watch_is_flushed(assoc))
		return false;
	return assoc->ended || caller->closing || (caller->draining && !watch_has_input(assoc));
}

static void caller_run(struct task *task)
{
	struct caller *caller = (struct caller *)task;
	struct watch *assoc = &caller->assoc;
	const struct npamp_message *msg;

	if (loop_draining && !caller->draining)
		begin_drain(caller);
	while ((msg = watch_next(assoc, has_room(caller))))
		take_message(caller, msg);
	if (assoc->ended && !caller->orphaned_at)
		caller->orphaned_at = loop_now;
	run_jobs(caller);
	watch_flush(assoc, has_room(caller));

	if (is_finished(caller)) {
		watch_close(assoc);
		task_end(task);
		free(caller);
	}
}

/* Both come from the kernel.  A peer's name holds only letters, digits and "._-:/". */
static bool identify(char name[CALLER_NAME_SIZE], int fd)
{
	struct npamp_peer_info peer;
	struct ucred user;

	if (listens_locally) {
		if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &user, &(socklen_t){ sizeof(user) }))
			return false;
		snprintf(name, CALLER_NAME_SIZE, "uid=%u", user.uid);
	} else {
		if (getsockopt(fd, SOL_NPAMP, NPAMP_PEER, &peer, &(socklen_t){ sizeof(peer) }))
			return false;
		snprintf(name, CALLER_NAME_SIZE, "peer=%s", peer.name);
	}
	return true;
}

static void caller_begin(struct npamp_conn *conn, const char *name)
{
	struct caller *caller = must(calloc(1, sizeof(*caller)));

	span_put(caller->name, npamp_str(name));
	TAILQ_INIT(&caller->jobs);
	task_begin(&caller->task, caller_run);
	task_watch(&caller->task, &caller->assoc, conn);
	if (settings.mapping->greet)
		settings.mapping->greet(caller);
}

static int accept_caller(int listener)
{
	struct npamp_failure why;
	struct npamp_conn *conn = npamp_accept(listener, &settings.options, &why);
	char name[CALLER_NAME_SIZE];

	if (!conn) {
		errno = why.sys_errno;
		return -1;
	}
	if (identify(name, npamp_fd(conn))) {
		(settings.mapping->serve ?: caller_begin)(conn, name);
	} else {
		service_complain("cannot identify a caller: %m");
		npamp_close(conn);
	}
	return 0;
}

static void admit_peers(int listener)
{
	int fd;

	for (size_t i = 0; i < settings.peers.count; i++)
		if (setsockopt(listener, SOL_NPAMP, NPAMP_ADMIT, settings.peers.at[i],
			       strlen(settings.peers.at[i]) + 1))
			die("cannot admit the peer \"%s\": %m", settings.peers.at[i]);
	/* Whoever has connected since listen() has not been checked. */
	while ((fd = accept(listener, NULL, NULL)) >= 0)
		close(fd);
}

void egress_start(void)
{
	struct npamp_failure why;
	int fd;

	listens_locally = parse_address(settings.listen).snp_type == NPAMP_ADDR_SERVICE;
	if (listens_locally && settings.peers.count)
		usage_error("--allow-peer is for an npamp:// address");
	if (settings.timeout_ns && settings.mapping->take == caller_fetch)
		usage_error("egress sends no requests on this protocol; --timeout is for ingress");
	if (settings.to) {
		url_parse(settings.to);
		upstream_setup();
	}

	fd = npamp_listen(settings.listen, &settings.options, &why);
	if (fd < 0)
		die("%s", why.text);
	if (settings.peers.count)
		admit_peers(fd);
	loop_listen(fd, accept_caller);
}
