// SPDX-License-Identifier: MIT
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "gateway.h"
#include "loop.h"

#define TURN_EVENTS	256
#define TURN_ACCEPTS	64
#define ACCEPT_REST_MS	100
/* Finding what is due looks at every task, so it is done at most this often. */
#define TICK_MS		20

struct listener {
	struct task task;
	struct watch watch;
	int fd;
	int (*accept)(int fd);
};

__u64 loop_now;
bool loop_draining;

static TAILQ_HEAD(, task) tasks = TAILQ_HEAD_INITIALIZER(tasks);
static TAILQ_HEAD(, task) woken = TAILQ_HEAD_INITIALIZER(woken);
static size_t woken_count;
static int epoll_fd, timer_fd, signal_fd;
static struct watch timer_watch, signal_watch;
static __u64 timer_at;		/* no task's deadline is earlier; or 0 */
static __u64 drain_deadline;

static void read_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	loop_now = now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

/* A later deadline leaves the timer alone, so most cost no system call. */
static void arm_timer(__u64 deadline)
{
	struct itimerspec when = {};

	if (timer_at && timer_at <= deadline)
		return;
	timer_at = deadline;
	deadline += TICK_MS - 1 - (deadline - 1) % TICK_MS;
	when.it_value = (struct timespec){ deadline / 1000, deadline % 1000 * 1000000 };
	timerfd_settime(timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

int loop_watch(int op, int fd, struct watch *watch, __u32 events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	return epoll_ctl(epoll_fd, op, fd, &event);
}

void task_begin(struct task *task, void (*run)(struct task *task))
{
	*task = (struct task){ .run = run };
	TAILQ_INSERT_TAIL(&tasks, task, all);
	task_wake(task);
}

static void task_unwake(struct task *task)
{
	if (!task->woken)
		return;
	task->woken = false;
	woken_count--;
	TAILQ_REMOVE(&woken, task, queue);
}

void task_end(struct task *task)
{
	task_unwake(task);
	TAILQ_REMOVE(&tasks, task, all);
}

void task_wake(struct task *task)
{
	if (task->woken)
		return;
	task->woken = true;
	woken_count++;
	TAILQ_INSERT_TAIL(&woken, task, queue);
}

bool task_due(struct task *task, __u64 deadline)
{
	if (deadline <= loop_now)
		return true;
	if (!task->deadline || deadline < task->deadline)
		task->deadline = deadline;
	arm_timer(deadline);
	return false;
}

static void wake_due_tasks(void)
{
	__u64 next = drain_deadline;
	struct task *task;

	timer_watch.ready = 0;
	timer_at = 0;
	TAILQ_FOREACH(task, &tasks, all) {
		if (task->deadline && task->deadline <= loop_now)
			task_wake(task);
		else if (task->deadline && (!next || task->deadline < next))
			next = task->deadline;
	}
	if (next)
		arm_timer(next);
}

/* A second signal ends the wait. */
static void take_signal(void)
{
	struct signalfd_siginfo info;
	struct task *task;

	signal_watch.ready = 0;
	if (read(signal_fd, &info, sizeof(info)) < 0)
		return;
	drain_deadline = loop_now + (loop_draining ? 0 : settings.drain_ms);
	arm_timer(drain_deadline);
	if (loop_draining)
		return;
	loop_draining = true;
	say("draining");
	TAILQ_FOREACH(task, &tasks, all)
		task_wake(task);
}

static void gather_events(void)
{
	struct epoll_event events[TURN_EVENTS];
	int count = epoll_wait(epoll_fd, events, TURN_EVENTS, woken_count ? 0 : -1);

	if (count < 0 && errno != EINTR)
		die("cannot wait for events: %m");
	read_clock();
	for (int i = 0; i < count; i++) {
		struct watch *watch = events[i].data.ptr;

		watch->ready |= events[i].events;
		if (watch->task)
			task_wake(watch->task);
	}
	if (signal_watch.ready)
		take_signal();
	if (timer_watch.ready)
		wake_due_tasks();
}

/* A task that wakes itself runs again after the others have had their turn. */
static void run_tasks(void)
{
	for (size_t count = woken_count; count && woken_count; count--) {
		struct task *task = TAILQ_FIRST(&woken);

		task_unwake(task);
		task->deadline = 0;
		task->run(task);
	}
}

int loop_run(void)
{
	while (!TAILQ_EMPTY(&tasks)) {
		if (loop_draining && drain_deadline <= loop_now) {
			say("stopping with work still open");
			return EXIT_FAILURE;
		}
		gather_events();
		run_tasks();
	}
	return EXIT_SUCCESS;
}

void loop_init(void)
{
	sigset_t signals;

	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (loop_watch(EPOLL_CTL_ADD, signal_fd, &signal_watch, EPOLLIN) ||
	    loop_watch(EPOLL_CTL_ADD, timer_fd, &timer_watch, EPOLLIN | EPOLLET))
		die("cannot make the event loop: %m");
	read_clock();
}

/* Clients that connected before a drain began are still served. */
static void listener_run(struct task *task)
{
	struct listener *listener = (struct listener *)task;
	int count = loop_draining ? SOMAXCONN : TURN_ACCEPTS;

	while (count && (listener->accept(listener->fd) >= 0 || errno == ECONNABORTED))
		count--;
	if (loop_draining) {
		task_end(task);
		close(listener->fd);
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

	*listener = (struct listener){ .watch.task = &listener->task, .fd = fd, .accept = accept };
	task_begin(&listener->task, listener_run);
	if (loop_watch(EPOLL_CTL_ADD, fd, &listener->watch, EPOLLIN | EPOLLET))
		die("cannot watch the listener: %m");
}
