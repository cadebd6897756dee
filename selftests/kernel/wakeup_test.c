// SPDX-License-Identifier: GPL-2.0
/* Every call that sleeps, what wakes it, and poll. */
/* This program needs both CPUs. */
#define LOCAL_ONLY
#include "lib/fixture.h"

#include <sys/epoll.h>

#define BULK	MSG(NOTIFY, .data = noise(1000, 1), .size = 1000)

static int listener;

static long do_accept(int fd)
{
	return accept(fd, NULL, NULL);
}

static long do_connect(int fd)
{
	return connect_service(fd, "full");
}

static long do_send(int fd)
{
	return record_send(fd, MSG(NOTIFY), 0);
}

/* A socket whose connect() would have to wait. */
static int behind_full_backlog(void)
{
	int outcome, room = 0;

	listener = listen_service("full", 2);
	do {
		outcome = do_connect(socket(AF_NPAMP, SOCK_SEQPACKET | SOCK_NONBLOCK, 0));
	} while (!outcome && ++room <= 3);
	return outcome == -EAGAIN && room >= 2 ? new_socket() : -1;
}

static int idle_listener(void)
{
	return listen_service("idle", 1);
}

static int idle_client(void)
{
	return client;
}

static int full_client(void)
{
	return fill(client, BULK) > 0 ? client : -1;
}

static const struct {
	const char *name;
	int (*prepare)(void);
	long (*call)(int fd);
	int timeout;
} calls[] = {
	{ "accept", idle_listener, do_accept, SO_RCVTIMEO },
	{ "connect", behind_full_backlog, do_connect, SO_SNDTIMEO },
	{ "recv", idle_client, await_message, SO_RCVTIMEO },
	{ "send", full_client, do_send, SO_SNDTIMEO },
};

static atomic_int signals;

static void count_signal(int number)
{
	signals++;
}

TEST_F(pair, timeouts_and_non_blocking)
{
	for_each(c, calls) {
		int fd = c->prepare();

		ASSERT_EQ(0, set_timeout(fd, c->timeout, 10));
		EXPECT_ROW(c->name, result(c->call(fd)) == -EAGAIN);
		ASSERT_EQ(0, set_timeout(fd, c->timeout, 0));
		ASSERT_EQ(0, fcntl(fd, F_SETFL, O_NONBLOCK));
		EXPECT_ROW(c->name, result(c->call(fd)) == -EAGAIN);
		ASSERT_EQ(0, fcntl(fd, F_SETFL, 0));
	}
}

TEST_F(pair, signal_restarts_or_interrupts)
{
	struct sigaction action = { .sa_handler = count_signal };
	struct sleeper sleeper;

	ASSERT_EQ(0, sigaction(SIGUSR1, &action, NULL));
	action.sa_flags = SA_RESTART;
	ASSERT_EQ(0, sigaction(SIGUSR2, &action, NULL));
	for_each(c, calls) {
		int fd = c->prepare();

		signals = 0;
		ASSERT_EQ(0, set_timeout(fd, c->timeout, 0));
		MUST(sleeps(&sleeper, c->call, fd));
		pthread_kill(sleeper.thread, SIGUSR2);
		MUST(eventually(signals) && sleeper_waits(&sleeper));
		pthread_kill(sleeper.thread, SIGUSR1);
		EXPECT_ROW(c->name, sleeper_result(&sleeper) == -EINTR);

		/* As signal(7) says, a call with a timeout is never restarted. */
		ASSERT_EQ(0, set_timeout(fd, c->timeout, PATIENCE_MS));
		MUST(sleeps(&sleeper, c->call, fd));
		pthread_kill(sleeper.thread, SIGUSR2);
		EXPECT_ROW(c->name, sleeper_result(&sleeper) == -EINTR);
	}
}

TEST_F(pair, shutdown_or_close_wakes_a_reader_and_a_writer)
{
	static const struct {
		int *fd, how;
		long (*call)(int fd);
		long outcome;
	} rows[] = {
		{ &client, SHUT_RD, await_message, 0 },
		{ &server, SHUT_WR, await_message, 0 },
		{ &server, -1, await_message, 0 },
		{ &client, SHUT_WR, do_send, -EPIPE },
		{ &server, SHUT_RD, do_send, -EPIPE },
		{ &server, -1, do_send, -EPIPE },
	};
	struct sleeper sleepers[2];

	for_each(row, rows) {
		CONNECT(ANY, ANY);
		ASSERT_LE(0, full_client());
		for_each(sleeper, sleepers)
			MUST(sleeps(sleeper, row->call, client));
		MUST(row->how < 0 ? closed(row->fd) : shut_down(*row->fd, row->how));
		for_each(sleeper, sleepers)
			EXPECT_EQ(row->outcome, sleeper_result(sleeper));
	}
}

TEST_F(pair, connect_and_shutdown_wake_accept)
{
	struct sleeper sleeper;

	listener = idle_listener();
	MUST(sleeps(&sleeper, do_accept, listener));
	ASSERT_EQ(0, connect_service(new_socket(), "idle"));
	ASSERT_LE(0, sleeper_result(&sleeper));
	MUST(sleeps(&sleeper, do_accept, listener));
	SHUTDOWN(listener, SHUT_RDWR);
	ASSERT_EQ(-EINVAL, sleeper_result(&sleeper));
	ASSERT_EQ(-ECONNREFUSED, connect_service(new_socket(), "idle"));
}

TEST_F(pair, accept_and_close_wake_connect)
{
	struct sleeper sleeper;

	MUST(sleeps(&sleeper, do_connect, behind_full_backlog()));
	ASSERT_LE(0, do_accept(listener));
	ASSERT_EQ(0, sleeper_result(&sleeper));
	MUST(sleeps(&sleeper, do_connect, new_socket()));
	close(listener);
	ASSERT_EQ(-ECONNREFUSED, sleeper_result(&sleeper));
}

TEST_F(pair, sleeping_reader_does_not_block_the_socket)
{
	struct sleeper reader;

	MUST(sleeps(&reader, await_message, client));
	ASSERT_EQ(-EAGAIN, record_recv(client, MSG_DONTWAIT));
	ASSERT_EQ(0, queue_size(client, SIOCINQ));
	SET(client, MAX_EFFECT, READ_ONLY);
	SEND(client, REQUEST, .timeout_ns = MS);
	ASSERT_LT(0, sleeper_result(&reader));
}

TEST_F(pair, poll_through_the_life_of_an_association)
{
	EXPECT_EQ(POLLOUT, poll_events(client));
	SEND(server, NOTIFY);
	EXPECT_EQ(POLLIN | POLLOUT, poll_events(client));
	RECV(client, NOTIFY);
	EXPECT_EQ(POLLOUT, poll_events(client));
	SHUTDOWN(server, SHUT_WR);
	EXPECT_EQ(POLLIN | POLLOUT | POLLRDHUP, poll_events(client));
	EXPECT_EQ(0, poll_events(server) & ~POLLOUT);
	SHUTDOWN(client, SHUT_WR);
	EXPECT_EQ(POLLIN | POLLRDHUP | POLLHUP, poll_events(client) & ~POLLOUT);
	EXPECT_EQ(POLLIN | POLLRDHUP | POLLHUP, poll_events(server) & ~POLLOUT);

	CONNECT(ANY, ANY);
	CLOSE(server);
	EXPECT_EQ(POLLIN | POLLRDHUP | POLLHUP, poll_events(client) & ~POLLOUT);
}

static int watch(int fd, int events)
{
	struct epoll_event event = { events | EPOLLET };
	int epoll = epoll_create1(0);

	epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
	epoll_wait(epoll, &event, 1, 0);
	return epoll;
}

static int edge(int epoll)
{
	struct epoll_event event = { };

	epoll_wait(epoll, &event, 1, PATIENCE_MS);
	return event.events;
}

TEST_F(pair, every_arrival_is_an_edge)
{
	int epoll = watch(client, EPOLLIN | EPOLLRDHUP);
	__u64 h = OPEN(.cookie = 1, .protocol = STREAM);

	/* The queue is never emptied, so each needs a wake-up of its own. */
	for (int i = 0; i < 2; i++) {
		SEND(server, NOTIFY);
		ASSERT_EQ(EPOLLIN, edge(epoll));
	}
	SEND(server, EVENT, .handle = h);
	ASSERT_EQ(EPOLLIN, edge(epoll));
	SEND(client, CANCEL, .cookie = 1);
	ASSERT_EQ(EPOLLIN, edge(epoll));
	SEND(client, REQUEST, .timeout_ns = MS);
	ASSERT_EQ(EPOLLIN, edge(epoll));
	SEND(client, REQUEST);
	ASSERT_EQ(0, agreement_del("opaque"));
	ASSERT_EQ(EPOLLIN, edge(epoll));
	SHUTDOWN(server, SHUT_WR);
	ASSERT_EQ(EPOLLIN | EPOLLRDHUP, edge(epoll));
	CLOSE(server);
	ASSERT_EQ(EPOLLIN | EPOLLRDHUP | EPOLLHUP, edge(epoll));
}

TEST_F(pair, room_is_an_edge_however_it_is_made)
{
	int epoll = watch(client, EPOLLOUT);
	struct msg *event = BULK;

	ASSERT_LE(0, full_client());
	while (record_recv(server, MSG_DONTWAIT) > 0)
		;
	ASSERT_EQ(EPOLLOUT, edge(epoll));

	OPEN(.cookie = 1, .protocol = STREAM);
	event->kind = NPAMP_EVENT;
	event->cookie = 1;
	ASSERT_LT(0, fill(client, event));
	SEND(server, CANCEL, .handle = got->handle);
	ASSERT_EQ(EPOLLOUT, edge(epoll));

	ASSERT_LE(0, full_client());
	ASSERT_EQ(0, set_option(client, SOL_SOCKET, SO_SNDBUFFORCE, 4 << 20));
	ASSERT_EQ(EPOLLOUT, edge(epoll));
}

TEST_HARNESS_MAIN
