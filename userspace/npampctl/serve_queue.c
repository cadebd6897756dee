// SPDX-License-Identifier: MIT
/*
 * npampctl serve --exec: which job runs when.
 *
 * At most --jobs run.  Past that a notification waits, since nobody could be told
 * of its loss, and a request is turned away.  But one client must not shut out
 * the others: a request waits for a place that a client holds beyond its share,
 * and takes the place of a job whose client has stopped reading.
 */
#include <errno.h>

#include "common/service.h"
#include "serve.h"

#define RETRY_MS	100
#define STALLED_MS	2000
/* While the waiting jobs hold more input than this, no client is accepted. */
#define WAITING_SIZE	(2 * NPAMP_MAX_FRAME)

static TAILQ_HEAD(, job) waiting = TAILQ_HEAD_INITIALIZER(waiting);
static TAILQ_HEAD(, job) running = TAILQ_HEAD_INITIALIZER(running);
static size_t running_count;
static struct event *timer;

bool queue_has_room(void)
{
	struct job *job;
	size_t size = 0;

	TAILQ_FOREACH(job, &waiting, link)
		size += job->input.size;
	return size <= WAITING_SIZE;
}

static void turn_away(struct job *job, const char *cause)
{
	struct npamp_message failure = {
		.kind = NPAMP_FAILED, .exchange = job->exchange, .retry_safe = true,
		.body = npamp_str(cause),
	};

	service_complain("a command was not started: %s", cause);
	if (job->exchange)
		npamp_send(job->client->watch.conn, &failure, NULL);
	job_stop(job);
}

/* Returns false if the job must wait for a descriptor, a process or memory. */
static bool try_launch(struct job *job)
{
	int err = job_launch(job);

	if (err == EMFILE || err == ENFILE || err == EAGAIN || err == ENOMEM)
		return false;
	if (err) {
		turn_away(job, strerror(err));
		return true;
	}
	TAILQ_REMOVE(&waiting, job, link);
	TAILQ_INSERT_HEAD(&running, job, link);
	running_count++;
	job->client->waiting--;
	job->client->running++;
	client_wake(job->client);
	return true;
}

/* Stops the newest job whose client does not read, unless a place is being freed already. */
static void evict_stalled(void)
{
	struct job *job, *stalled = NULL;
	__u64 now = now_ms();

	TAILQ_FOREACH(job, &running, link) {
		if (job->grace)
			return;
		if (!stalled && job_is_awaited(job) && job->client->congested_at &&
		    now - job->client->congested_at >= STALLED_MS)
			stalled = job;
	}
	if (!stalled)
		return;
	client_refuse(stalled->client, stalled->exchange,
		      "the command was stopped for another client, since its output was not read");
	job_stop(stalled);
}

static void launch_waiting(evutil_socket_t fd, short what, void *arg)
{
	for (struct job *job = TAILQ_FIRST(&waiting), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		if (job->exchange && job->client->congested_at)
			continue;
		if (running_count >= service.max_jobs || !try_launch(job)) {
			evict_stalled();
			break;
		}
	}
	if (!TAILQ_EMPTY(&waiting))
		timer_start(timer, RETRY_MS);
}

static bool is_shut_out(const struct client *client)
{
	struct job *job;

	TAILQ_FOREACH(job, &running, link)
		if (job->client && job->client != client &&
		    (job->client->congested_at || job->client->running > client->running + 1))
			return true;
	return false;
}

void queue_submit(struct job *job)
{
	timer = timer ?: must(evtimer_new(service.base, launch_waiting, NULL));
	TAILQ_INSERT_TAIL(&waiting, job, link);
	job->client->waiting++;
	if (job->exchange && running_count >= service.max_jobs && !is_shut_out(job->client))
		turn_away(job, "too many commands are running; see --jobs");
	else
		launch_waiting(-1, 0, NULL);
}

void queue_remove(struct job *job)
{
	if (!job->pid) {
		TAILQ_REMOVE(&waiting, job, link);
		return;
	}
	TAILQ_REMOVE(&running, job, link);
	running_count--;
	timer_start(timer, 0);
}

/* A notification's command goes on, unless its input would be cut short. */
void queue_stop_all(void)
{
	struct job *job;

	while ((job = TAILQ_FIRST(&waiting)))
		turn_away(job, "the service is stopping");
	TAILQ_FOREACH(job, &running, link)
		if (job->exchange || job->to_stdin)
			job_stop(job);
}
