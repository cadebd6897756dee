/* SPDX-License-Identifier: MIT */
/* The event loop: tasks, which descriptors and deadlines wake. */
#ifndef GATEWAY_LOOP_H
#define GATEWAY_LOOP_H

#include <linux/types.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/queue.h>

/*
 * A task's function does all that it can without waiting, and may end the task.
 * No task runs before every event of a turn is recorded, so no event can name
 * a watch that has been freed.
 */
struct task {
	TAILQ_ENTRY(task) all, queue;
	void (*run)(struct task *task);
	__u64 deadline;		/* forgotten before each run */
	bool woken;
};

/* Events gather in @ready until the owner clears them. */
struct watch {
	struct task *task;
	__u32 ready;
};

/* In milliseconds, as of this turn. */
extern __u64 loop_now;
/* Set by SIGTERM, which wakes every task.  The loop ends with the last one. */
extern bool loop_draining;

void loop_init(void);
/* Returns the exit status. */
int loop_run(void);
/* Like epoll_ctl(). */
int loop_watch(int op, int fd, struct watch *watch, __u32 events);

/* A new task has its first run in this turn or the next. */
void task_begin(struct task *task, void (*run)(struct task *task));
void task_end(struct task *task);
void task_wake(struct task *task);
/* Whether @deadline has passed.  If not, the task runs again when it does. */
bool task_due(struct task *task, __u64 deadline);

/* Takes over @fd.  @accept is like accept(), and starts a task for the client. */
void loop_listen(int fd, int (*accept)(int fd));

#endif
