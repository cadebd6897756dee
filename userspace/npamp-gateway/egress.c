// SPDX-License-Identifier: MIT
/* Egress: a task for each association, which gives its work to jobs. */
#include <sys/socket.h>
#include <unistd.h>

#include "job.h"
#include "url.h"

/* Connections to the server for one association. */
#define MAX_JOBS	256

TAILQ_HEAD(job_list, job);

struct caller {
	struct task task;
	struct assoc assoc;
	struct job_list jobs;		/* on LMOS, one from the start */
	size_t job_count;
	__u64 orphaned_at;		/* when the association ended, or 0 */
	bool draining;
	char name[sizeof("peer=") + NPAMP_NAME_SIZE];
};

static bool listens_locally;

static struct job *add_job(struct caller *caller)
{
	struct job *job = job_new(&caller->assoc, caller->name);

	TAILQ_INSERT_TAIL(&caller->jobs, job, entry);
	caller->job_count++;
	return job;
}

static void remove_job(struct caller *caller, struct job *job)
{
	TAILQ_REMOVE(&caller->jobs, job, entry);
	caller->job_count--;
	job_free(job);
}

/* An idle job that can serve @msg, a new one, or NULL. */
static struct job *find_job(struct caller *caller, const struct npamp_message *msg)
{
	struct job *job, *next;

	for (job = TAILQ_FIRST(&caller->jobs); job; job = next) {
		next = TAILQ_NEXT(job, entry);
		if (job->idle && !msg->session && fetch_is_idle(job))
			return job;
		if (job->idle)
			remove_job(caller, job);
	}
	return caller->job_count < MAX_JOBS ? add_job(caller) : NULL;
}

static void take_opener(struct caller *caller, const struct npamp_message *msg)
{
	struct job *job;

	if (!msg->session && !fetch_admits(&caller->assoc, msg))
		return;
	job = find_job(caller, msg);
	if (!job)
		assoc_refuse(&caller->assoc, msg->exchange, NPAMP_E_NOT_DELIVERED,
			     "egress takes %d requests at once on an association", MAX_JOBS);
	else if (msg->session)
		dial_begin(job, msg);
	else
		fetch_begin(job, msg);
}

static void take_message(struct caller *caller, const struct npamp_message *msg)
{
	struct job *job = settings.lmos ? TAILQ_FIRST(&caller->jobs) : msg->data;

	if (job && job->relay)
		job->relay->ops->take(job->relay, msg);
	else if (job)	/* Only an ending can follow an HTTP request. */
		remove_job(caller, job);
	else if (settings.lmos && msg->kind == NPAMP_REQUEST)
		assoc_refuse(&caller->assoc, msg->exchange, NPAMP_E_NOT_DELIVERED,
			     "the WebSocket has closed");
	else if (!settings.lmos && (msg->kind == NPAMP_REQUEST || msg->kind == NPAMP_NOTIFY))
		take_opener(caller, msg);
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
	struct assoc *assoc = &caller->assoc;

	if (caller->job_count || !assoc_is_flushed(assoc))
		return false;
	return assoc->ended || settings.lmos || (caller->draining && !assoc_has_input(assoc));
}

static void caller_run(struct task *task)
{
	struct caller *caller = (struct caller *)task;
	struct assoc *assoc = &caller->assoc;
	const struct npamp_message *msg;

	if (loop_draining && !caller->draining)
		begin_drain(caller);
	while ((msg = assoc_next(assoc, has_room(caller))))
		take_message(caller, msg);
	if (assoc->ended && !caller->orphaned_at)
		caller->orphaned_at = loop_now;
	run_jobs(caller);
	assoc_flush(assoc, has_room(caller));

	if (is_finished(caller)) {
		assoc_close(assoc);
		task_end(task);
		free(caller);
	}
}

/* Both come from the kernel.  A peer's name holds only letters, digits and "._-:/". */
static bool identify(struct caller *caller, int fd)
{
	struct npamp_peer_info peer;
	struct ucred user;

	if (listens_locally) {
		if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &user, &(socklen_t){ sizeof(user) }))
			return false;
		snprintf(caller->name, sizeof(caller->name), "uid=%u", user.uid);
	} else {
		if (getsockopt(fd, SOL_NPAMP, NPAMP_PEER, &peer, &(socklen_t){ sizeof(peer) }))
			return false;
		snprintf(caller->name, sizeof(caller->name), "peer=%s", peer.name);
	}
	return true;
}

static int accept_caller(int listener)
{
	struct npamp_failure why;
	struct npamp_conn *conn = npamp_accept(listener, &settings.options, &why);
	struct caller *caller;

	if (!conn) {
		errno = why.sys_errno;
		return -1;
	}
	caller = must(calloc(1, sizeof(*caller)));
	if (!identify(caller, npamp_fd(conn))) {
		service_complain("cannot identify a caller: %m");
		npamp_close(conn);
		free(caller);
		return 0;
	}
	TAILQ_INIT(&caller->jobs);
	task_begin(&caller->task, caller_run);
	assoc_open(&caller->assoc, conn, &caller->task);
	if (settings.lmos)
		dial_begin(add_job(caller), NULL);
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
	if (settings.timeout_ns && !settings.lmos)
		usage_error("on NLIP, --timeout is for ingress");
	url_parse(settings.to);
	upstream_setup();

	fd = npamp_listen(settings.listen, &settings.options, &why);
	if (fd < 0)
		die("%s", why.text);
	if (settings.peers.count)
		admit_peers(fd);
	loop_listen(fd, accept_caller);
}
