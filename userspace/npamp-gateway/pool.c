// SPDX-License-Identifier: MIT
#include "host.h"
#include "pool.h"

/* Well under what the other host's daemon takes from one address. */
#define MAX_HANDSHAKES	8
#define IDLE_MS		60000

struct spare {
	TAILQ_ENTRY(spare) entry;
	struct npamp_conn *conn;
	__u64 deadline;
};

/* The oldest is first.  Nothing watches them; each is checked when it is taken. */
static TAILQ_HEAD(spare_list, spare) spares = TAILQ_HEAD_INITIALIZER(spares);
static struct task reaper;

static struct quota handshakes = QUOTA(handshakes, MAX_HANDSHAKES);
static struct service_addresses service;
static unsigned int good_address;

/* Those who were waiting when a connection failed share that failure. */
static struct npamp_failure last_failure;
static __u64 failures;

static struct npamp_conn *take_spare(struct spare *spare)
{
	struct npamp_conn *conn = spare->conn;

	TAILQ_REMOVE(&spares, spare, entry);
	free(spare);
	return conn;
}

static void reap(struct task *task)
{
	struct spare *spare;

	while ((spare = TAILQ_FIRST(&spares)) && (loop_draining || task_due(task, spare->deadline)))
		npamp_close(take_spare(spare));
	if (loop_draining)
		task_end(task);
}

void pool_setup(void)
{
	resolve_service(&service, settings.to);
	task_begin(&reaper, reap);
}

bool pool_is_short(void)
{
	return !TAILQ_EMPTY(&handshakes.queue);
}

/* An idle association that has anything to say has ended, or is not to be trusted. */
static struct npamp_conn *find_spare(void)
{
	while (!TAILQ_EMPTY(&spares)) {
		struct npamp_conn *conn = take_spare(TAILQ_LAST(&spares, spare_list));
		struct pollfd pfd = { .fd = npamp_fd(conn), .events = POLLIN };

		if (!poll(&pfd, 1, 0))
			return conn;
		npamp_close(conn);
	}
	return NULL;
}

/* Returns false when every address has failed. */
static bool note_failure(struct lease *lease, const struct npamp_failure *why)
{
	lease->address = (lease->address + 1) % service.count;
	if (++lease->tried < service.count)
		return true;
	lease->tried = 0;
	last_failure = *why;
	failures++;
	return false;
}

static struct npamp_conn *connect_service(struct lease *lease, struct npamp_failure *why)
{
	struct npamp_conn *conn;

	if (!lease->tried)
		lease->address = good_address;
	do
		conn = npamp_connect(service.at[lease->address], &settings.options, why);
	while (!conn && note_failure(lease, why));
	return conn;
}

int lease_take(struct lease *lease, struct task *task, struct npamp_failure *why)
{
	struct npamp_conn *conn;

	lease->reused = true;
	if (lease->assoc.conn)
		return 0;
	if (!lease->handshake.waiter)
		lease->failures = failures;

	conn = lease->own ? NULL : find_spare();
	if (!conn && lease->failures != failures) {
		*why = last_failure;
	} else if (!conn) {
		if (!service.local && !quota_take(&handshakes, &lease->handshake, 1, task))
			return -EAGAIN;
		lease->reused = false;
		conn = connect_service(lease, why);
	}
	if (!conn || lease->reused)
		quota_return(&handshakes, &lease->handshake, 0);
	if (!conn)
		return -1;
	task_watch(task, &lease->assoc, conn);
	return 0;
}

/* The service closed the association while it was idle. */
static bool is_stale(const struct npamp_failure *why)
{
	return why->reason == NPAMP_R_PEER_CLOSED || why->reason == NPAMP_R_PEER_DRAINING ||
	       why->reason == NPAMP_R_LINK;
}

bool lease_retry(struct lease *lease, const struct npamp_failure *why)
{
	bool again = why->retry_safe && lease->reused && is_stale(why);

	/* Only a connection that has broken fails to flush with anything but EAGAIN. */
	if (why->retry_safe && lease->handshake.held) {
		int err = npamp_flush(lease->assoc.conn, 0, NULL);

		again = err && err != -EAGAIN && note_failure(lease, why);
	}
	if (again)
		lease_end(lease, false);
	return again;
}

void lease_flush(struct lease *lease, bool room)
{
	watch_flush(&lease->assoc, room);
	if (lease->handshake.held && watch_is_settled(&lease->assoc)) {
		if (!lease->assoc.failure)
			good_address = lease->address;
		lease->tried = 0;
		quota_return(&handshakes, &lease->handshake, 0);
	}
}

void lease_end(struct lease *lease, bool clean)
{
	struct spare *spare;

	quota_return(&handshakes, &lease->handshake, 0);
	if (!clean || service.local || loop_draining || !lease->assoc.conn || lease->assoc.ended) {
		watch_close(&lease->assoc);
		return;
	}
	spare = must(malloc(sizeof(*spare)));
	spare->conn = watch_detach(&lease->assoc);
	spare->deadline = loop_now + IDLE_MS;
	npamp_trim(spare->conn);
	TAILQ_INSERT_TAIL(&spares, spare, entry);
	task_due(&reaper, spare->deadline);
	quota_wake(&handshakes);
}
