/* SPDX-License-Identifier: MIT */
/* Tasks in the libevent loop, which descriptors and deadlines wake. */
#ifndef GATEWAY_LOOP_H
#define GATEWAY_LOOP_H

#include <sys/queue.h>

#include "common/watch.h"

/*
 * A task's function does all that it can without waiting, and may end the task.
 * It can be run when nothing has changed.
 */
struct task {
	LIST_ENTRY(task) entry;
	void (*run)(struct task *task);
	struct event *turn, *timer;
	__u64 timer_at;		/* 0 while the timer is stopped */
};

extern struct event_base *loop_base;
/* In milliseconds, as of the start of this run of a task. */
extern __u64 loop_now;
/* Set by SIGTERM, which wakes every task. */
extern bool loop_draining;

void loop_init(void);
/* Runs until the last task has ended, and returns the exit status. */
int loop_run(void);

/* A new task is woken. */
void task_begin(struct task *task, void (*run)(struct task *task));
void task_end(struct task *task);
void task_wake(struct task *task);
/* Runs it now.  Only the callback of an event may, as the last thing that it does. */
void task_run(struct task *task);
/* Whether @deadline has passed.  If not, the task runs again by then, and asks again. */
bool task_due(struct task *task, __u64 deadline);
/* Opens @watch so that @conn wakes @task. */
void task_watch(struct task *task, struct watch *watch, struct npamp_conn *conn);

/* Takes over @fd.  @accept is like accept(), and starts a task for the client. */
void loop_listen(int fd, int (*accept)(int fd));

#endif
