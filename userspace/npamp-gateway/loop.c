// SPDX-License-Identifier: MIT
#include <signal.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "gateway.h"
#include "loop.h"

/* Tasks that keep waking themselves yield to the descriptors this often. */
#define TURN_CALLBACKS	256
#define TURN_ACCEPTS	64
#define ACCEPT_REST_MS	100

/*
 * While libevent has a timer, each wait starts and cancels one in the kernel.  Nearly every
 * deadline is far off and never comes, so a task gets its timer only this long before.  Until
 * then one timerfd, the alarm, stands for all of them.
 */
#define NEAR_MS		200

struct listener {
	struct task task;
	struct event *event;
	int (*accept)(int fd);
};

struct event_base *loop_base;
__u64 loop_now;
bool loop_draining;

static LIST_HEAD(, task) tasks;
static int alarm_fd;
static __u64 alarm_for;	/* the earliest deadline that is far off, or 0 */

static void read_clock(void)
{
	struct timeval now;

	event_gettime_monotonic(loop_base, &now);
	loop_now = now.tv_sec * 1000ULL + now.tv_usec / 1000;
}

void task_run(struct task *task)
{
	read_clock();
	task->run(task);
	if (LIST_EMPTY(&tasks))
		event_base_loopbreak(loop_base);
}

static void on_turn(evutil_socket_t fd, short what, void *arg)
{
	struct task *task = arg;

	if (what & EV_TIMEOUT)
		task->timer_at = 0;
	task_run(task);
}

void task_begin(struct task *task, void (*run)(struct task *task))
{
	*task = (struct task){
		.run = run,
		.turn = must(event_new(loop_base, -1, 0, on_turn, task)),
		.timer = must(evtimer_new(loop_base, on_turn, task)),
	};
	LIST_INSERT_HEAD(&tasks, task, entry);
	task_wake(task);
}

void task_end(struct task *task)
{
	event_free(task->turn);
	event_free(task->timer);
	LIST_REMOVE(task, entry);
}

void task_wake(struct task *task)
{
	event_active(task->turn, 0, 0);
}

/* It rings halfway through the near time, so the tasks are searched at most that often. */
static void set_alarm(__u64 deadline)
{
	__u64 ms = deadline - NEAR_MS / 2 - loop_now;
	struct itimerspec when = { .it_value = { ms / 1000, ms % 1000 * 1000000 } };

	alarm_for = deadline;
	if (timerfd_settime(alarm_fd, 0, &when, NULL))
		die("cannot set a timer: %m");
}

static bool start_timer_if_near(struct task *task)
{
	if (task->timer_at > loop_now + NEAR_MS)
		return false;
	timer_start(task->timer, task->timer_at > loop_now ? task->timer_at - loop_now : 0);
	return true;
}

/* The event is edge-triggered, so the count of rings need not be read. */
static void on_alarm(evutil_socket_t fd, short what, void *arg)
{
	__u64 earliest = 0;
	struct task *task;

	read_clock();
	LIST_FOREACH(task, &tasks, entry)
		if (task->timer_at && !start_timer_if_near(task) &&
		    (!earliest || task->timer_at < earliest))
			earliest = task->timer_at;
	alarm_for = 0;
	if (earliest)
		set_alarm(earliest);
}

bool task_due(struct task *task, __u64 deadline)
{
	if (deadline <= loop_now)
		return true;
	if (!task->timer_at || deadline < task->timer_at) {
		task->timer_at = deadline;
		if (!start_timer_if_near(task) && (!alarm_for || deadline < alarm_for))
			set_alarm(deadline);
	}
	return false;
}

static void on_watch(void *task)
{
	task_run(task);
}

void task_watch(struct task *task, struct watch *watch, struct npamp_conn *conn)
{
	watch_open(watch, loop_base, conn, on_watch, task);
}

/* A second signal ends the wait. */
static void on_signal(evutil_socket_t number, short what, void *arg)
{
	__u64 ms = loop_draining ? 0 : settings.drain_ms;
	struct task *task;

	event_base_loopexit(loop_base, &(struct timeval){ ms / 1000, ms % 1000 * 1000 });
	if (loop_draining)
		return;
	loop_draining = true;
	say("draining");
	LIST_FOREACH(task, &tasks, entry)
		task_wake(task);
}

void loop_init(void)
{
	struct event_config *config = must(event_config_new());

	signal(SIGPIPE, SIG_IGN);
	event_config_require_features(config, EV_FEATURE_ET);
	event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV |
			      EVENT_BASE_FLAG_NO_CACHE_TIME);
	event_config_set_max_dispatch_interval(config, NULL, TURN_CALLBACKS, 0);
	loop_base = event_base_new_with_config(config);
	event_config_free(config);
	alarm_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (!loop_base || alarm_fd < 0 ||
	    event_add(must(evsignal_new(loop_base, SIGINT, on_signal, NULL)), NULL) ||
	    event_add(must(evsignal_new(loop_base, SIGTERM, on_signal, NULL)), NULL))
		die("cannot make the event loop: %m");
	event_wait_for(must(event_new(loop_base, alarm_fd, 0, on_alarm, NULL)), EV_READ | EV_ET);
	read_clock();
}

int loop_run(void)
{
	if (event_base_dispatch(loop_base) < 0)
		die("cannot wait for events: %m");
	if (LIST_EMPTY(&tasks))
		return EXIT_SUCCESS;
	say("stopping with work still open");
	return EXIT_FAILURE;
}

/* Clients that connected before a drain began are still served. */
static void listener_run(struct task *task)
{
	struct listener *listener = (struct listener *)task;
	int count = loop_draining ? SOMAXCONN : TURN_ACCEPTS;
	int fd = event_get_fd(listener->event);

	while (count && (listener->accept(fd) >= 0 || errno == ECONNABORTED))
		count--;
	if (loop_draining) {
		event_free(listener->event);
		task_end(task);
		close(fd);
		free(listener);
	} else if (!count) {
		task_wake(task);
	} else if (errno != EAGAIN) {
		service_complain("cannot accept a client: %m");
		task_due(task, loop_now + ACCEPT_REST_MS);
	}
}

void loop_listen(int fd, int (*accept)(int fd))
{
	struct listener *listener = must(malloc(sizeof(*listener)));

	listener->accept = accept;
	listener->event = must(event_new(loop_base, fd, 0, on_turn, &listener->task));
	event_wait_for(listener->event, EV_READ | EV_ET);
	task_begin(&listener->task, listener_run);
}
