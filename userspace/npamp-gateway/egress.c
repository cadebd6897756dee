// SPDX-License-Identifier: MIT
/* Egress: a task for each association, which gives its work to jobs. */
#include <sys/socket.h>
#include <unistd.h>

#include "admit.h"
#include "egress.h"
#include "mapping.h"
#include "url.h"

/* Connections to the server for one association. */
#define MAX_JOBS	256
/* Octets of notifications that wait for the server, before their sender waits too. */
#define MAX_NOTIFYING	MAX_MESSAGE
/* How long a caller that is not admitted has to ask, and so to be told why. */
#define BARRED_MS	10000

static struct service_addresses service;
int egress_listeners[MAX_SERVICE_ADDRESSES];
size_t egress_listener_count;

struct job *caller_add_job(struct caller *caller, const struct npamp_message *msg)
{
	struct job *job;

	if (msg && msg->kind == NPAMP_REQUEST && caller->job_count >= MAX_JOBS) {
		refuse_message(&caller->assoc, msg, NPAMP_R_BUSY, NPAMP_E_NOT_DELIVERED,
			       "egress takes %d requests at once on an association", MAX_JOBS);
		return NULL;
	}
	job = job_new(&caller->task, &caller->assoc, caller->name);
	TAILQ_INSERT_TAIL(&caller->jobs, job, entry);
	caller->job_count++;
	return job;
}

void caller_remove_job(struct caller *caller, struct job *job)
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
			caller_remove_job(caller, job);
	}
	return caller_add_job(caller, msg);
}

/* To stop reading would keep every later call and cancel waiting behind this request. */
static bool claim_memory(struct caller *caller, struct job *job, const struct npamp_message *msg)
{
	if (msg->kind == NPAMP_NOTIFY || msg->body.len <= SMALL_MESSAGE ||
	    quota_take(&memory_quota, &job->memory, msg->body.len, NULL))
		return true;
	refuse_message(&caller->assoc, msg, NPAMP_R_BUSY, NPAMP_E_NOT_DELIVERED,
		       "egress holds all that its --memory allows for the server");
	caller_remove_job(caller, job);
	return false;
}

void caller_fetch(struct caller *caller, const struct npamp_message *msg)
{
	struct job *job = msg->data;

	if (job && job->relay && !job->answer) {
		job->relay->ops->take(job->relay, msg);
	} else if (job) {
		/* Only an ending can follow an HTTP request. */
		caller_remove_job(caller, job);
	} else if ((msg->kind == NPAMP_REQUEST || msg->kind == NPAMP_NOTIFY) &&
		   fetch_admits(&caller->assoc, msg)) {
		job = find_job(caller, msg);
		if (job && claim_memory(caller, job, msg))
			fetch_begin(job, msg, NULL);
	}
}

static void take_message(struct caller *caller, const struct npamp_message *msg)
{
	caller->has_spoken |= msg->kind != NPAMP_DRAINED;
	if (!caller->barred)
		settings.mapping->take(caller, msg);
	else if (msg->kind == NPAMP_REQUEST || msg->kind == NPAMP_NOTIFY)
		refuse_message(&caller->assoc, msg, NPAMP_R_CALLER, NPAMP_E_SAFETY_POLICY,
			       "egress does not admit %s; see its --allow-uid", caller->name);
}

/*
 * A notification and a WebSocket's message cannot be refused, so their sender is
 * held back.  After a hang-up, only what the socket holds can come to a WebSocket,
 * and it ends with the cancels.
 */
static bool has_room(const struct caller *caller)
{
	size_t notifications = 0, octets = 0;
	const struct job *job;

	TAILQ_FOREACH(job, &caller->jobs, entry) {
		if (job->relay && !relay_has_room(job->relay) && !caller->assoc.hung_up)
			return false;
		if (job->notifies) {
			notifications++;
			octets += buffer_len(&job->upstream.link.out);
		}
	}
	return notifications < MAX_JOBS && octets < MAX_NOTIFYING;
}

static void run_jobs(struct caller *caller)
{
	bool abandoned = caller->orphaned_at &&
			 task_due(&caller->task, caller->orphaned_at + ORPHAN_MS);
	struct job *job, *next;

	for (job = TAILQ_FIRST(&caller->jobs); job; job = next) {
		next = TAILQ_NEXT(job, entry);
		if (abandoned || !(job->relay ? dial_run(job) : fetch_run(job)))
			caller_remove_job(caller, job);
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
	if (caller->barred)
		caller->closing = task_due(task, caller->accepted_at + BARRED_MS);
	else if (!caller->has_spoken && !caller->draining && !assoc->ended &&
		 settings.mapping->silent)
		settings.mapping->silent(caller);
	run_jobs(caller);
	watch_flush(assoc, has_room(caller));

	if (is_finished(caller)) {
		watch_close(assoc);
		task_end(task);
		free(caller);
	}
}

static void caller_begin(struct npamp_conn *conn, const char *name, bool barred)
{
	struct caller *caller = must(calloc(1, sizeof(*caller)));

	span_put(caller->name, npamp_str(name));
	caller->barred = barred;
	caller->accepted_at = loop_now;
	TAILQ_INIT(&caller->jobs);
	task_begin(&caller->task, caller_run);
	task_watch(&caller->task, &caller->assoc, conn);
}

/* Both come from the kernel.  A peer's name holds only letters, digits and "._-:/". */
static bool identify(int fd, char name[CALLER_NAME_SIZE], bool *barred)
{
	struct npamp_peer_info peer;
	struct ucred user;

	if (service.local) {
		if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &user, &(socklen_t){ sizeof(user) }))
			return false;
		snprintf(name, CALLER_NAME_SIZE, "uid=%u", user.uid);
		*barred = (settings.lends || settings.uids.count) && user.uid &&
			  !admit_uid(user.uid);
	} else {
		if (getsockopt(fd, SOL_NPAMP, NPAMP_PEER, &peer, &(socklen_t){ sizeof(peer) }))
			return false;
		snprintf(name, CALLER_NAME_SIZE, "peer=%s", peer.name);
	}
	return true;
}

static int accept_caller(int listener)
{
	struct npamp_failure why;
	struct npamp_conn *conn = npamp_accept(listener, &settings.options, &why);
	char name[CALLER_NAME_SIZE];
	bool barred = false;

	if (!conn) {
		errno = why.sys_errno;
		return -1;
	}
	if (!identify(npamp_fd(conn), name, &barred)) {
		service_complain("cannot identify a caller: %m");
		npamp_close(conn);
		return 0;
	}
	if (settings.mapping->serve && !barred)
		settings.mapping->serve(conn, name);
	else
		caller_begin(conn, name, barred);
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

static void check_options(void)
{
	if (service.local && settings.peers.count)
		usage_error("--allow-peer is for an npamp:// address");
	if (!service.local && settings.uids.count)
		usage_error("--allow-uid is for an @name; --allow-peer admits other hosts");
	if (!service.local && settings.lends && !settings.peers.count)
		usage_error("this egress lends callers its own authority; %s",
			    "name each host that may call with --allow-peer");
	if (settings.timeout_ns && settings.mapping->root && !settings.mapping->serve)
		usage_error("egress sends no requests on this protocol; --timeout is for ingress");
}

/* An address that this host lacks, such as ::1 with no IPv6, is passed over. */
static void listen_on_each(void)
{
	struct npamp_failure why;

	for (unsigned int i = 0; i < service.count; i++) {
		int fd = npamp_listen(service.at[i], &settings.options, &why);

		if (fd == -EADDRNOTAVAIL || fd == -EAFNOSUPPORT)
			continue;
		if (fd < 0)
			die("%s", why.text);
		if (settings.peers.count)
			admit_peers(fd);
		loop_listen(fd, accept_caller);
		egress_listeners[egress_listener_count++] = fd;
	}
	if (!egress_listener_count)
		die("%s", why.text);
}

void egress_start(void)
{
	resolve_service(&service, settings.listen);
	check_options();
	admit_setup(span_of(NULL, 0));
	if (settings.to) {
		url_parse(settings.to);
		upstream_setup();
	}
	if (settings.mapping->load)
		settings.mapping->load();
	listen_on_each();
}
