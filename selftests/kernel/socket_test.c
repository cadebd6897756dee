// SPDX-License-Identifier: GPL-2.0
/* Addresses, connecting and options. */
#define LOCAL_ONLY
#include "lib/fixture.h"

#define NOBODY	65534
#define NAME_63	"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ."

TEST_F(pair, only_seqpacket)
{
	FAILS(ESOCKTNOSUPPORT, socket(AF_NPAMP, SOCK_STREAM, 0));
	FAILS(ESOCKTNOSUPPORT, socket(AF_NPAMP, SOCK_DGRAM, 0));
	FAILS(EPROTONOSUPPORT, socket(AF_NPAMP, SOCK_SEQPACKET, 1));
	EXPECT_EQ(AF_NPAMP, get_option(client, SOL_SOCKET, SO_DOMAIN));
	EXPECT_EQ(SOCK_SEQPACKET, get_option(server, SOL_SOCKET, SO_TYPE));
}

TEST_F(pair, service_names)
{
	static const char *const good[] = { "a", "A", "a._-:/9", NAME_63 };
	static const char *const bad[] = {
		"", "@a", "a b", "a\n", "a\033[2J", "\xc3\xa9", NAME_63 "x",
	};

	for_each(name, good)
		EXPECT_ROW(*name, bind_service(new_socket(), *name) == 0);
	for_each(name, bad) {
		EXPECT_EQ(-EINVAL, bind_service(new_socket(), *name));
		EXPECT_EQ(-EINVAL, connect_service(new_socket(), *name));
	}
}

TEST_F(pair, bad_addresses)
{
	struct sockaddr_npamp good = service("a"), bad[5];
	int fd = new_socket();

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		bad[i] = good;
	bad[0].snp_type = NPAMP_ADDR_NONE;
	bad[1].snp_type = NPAMP_ADDR_INET6 + 1;
	bad[2].snp_port = 1;
	bad[3].snp_reserved = 1;
	bad[4].snp_scope_id = 1;
	for_each(address, bad)
		FAILS(EINVAL, bind(fd, (void *)address, sizeof(*address)));
	for (int size = 0; size <= offsetof(struct sockaddr_npamp, snp_service) + 1; size++)
		FAILS(EINVAL, bind(fd, (void *)&good, size));
	good.snp_family = AF_UNIX;
	FAILS(EAFNOSUPPORT, bind(fd, (void *)&good, sizeof(good)));
	ASSERT_EQ(0, bind_service(fd, "a"));
	ASSERT_EQ(-EINVAL, bind_service(fd, "b"));
}

TEST_F(pair, name_is_free_again_after_close)
{
	int listener = listen_service("a", 1), next = new_socket();

	ASSERT_EQ(0, connect_service(new_socket(), "a"));
	ASSERT_LE(0, accept(listener, NULL, NULL));
	ASSERT_EQ(-EADDRINUSE, bind_service(next, "a"));
	close(listener);
	ASSERT_EQ(0, bind_service(next, "a"));
}

TEST_F(pair, calls_in_the_wrong_state)
{
	int fd = new_socket(), bound = new_socket();
	struct sockaddr_npamp address;
	socklen_t size = sizeof(address);

	MUST(configure(fd, ANY));
	ASSERT_EQ(-ECONNREFUSED, connect_service(fd, "a"));
	ASSERT_EQ(0, bind_service(bound, "a"));
	ASSERT_EQ(-ECONNREFUSED, connect_service(fd, "a"));
	ASSERT_EQ(-ENOTCONN, record_send(fd, MSG(NOTIFY), 0));
	ASSERT_EQ(-ENOTCONN, record_recv(fd, 0));
	FAILS(ENOTCONN, getpeername(fd, (void *)&address, &size));
	FAILS(ENOTCONN, shutdown(fd, SHUT_RDWR));
	FAILS(EINVAL, listen(fd, 1));
	FAILS(EINVAL, listen(client, 1));
	FAILS(EINVAL, accept(bound, NULL, NULL));
	ASSERT_EQ(0, listen(bound, 1));
	ASSERT_EQ(-ENOTCONN, record_recv(bound, 0));
	ASSERT_EQ(-EINVAL, connect_service(bound, "a"));
	ASSERT_EQ(0, connect_service(fd, "a"));
	ASSERT_EQ(-EISCONN, connect_service(fd, "a"));
}

static bool named(int (*get)(int, __SOCKADDR_ARG, socklen_t *), int fd,
		  const char *name)
{
	struct sockaddr_npamp have, want = service(name);
	socklen_t size = sizeof(have);

	if (!*name)
		want.snp_type = NPAMP_ADDR_NONE;
	memset(&have, 0xff, sizeof(have));
	return !get(fd, (struct sockaddr *)&have, &size) && size == sizeof(have) &&
	       !memcmp(&have, &want, size);
}

TEST_F(pair, names_of_both_ends)
{
	struct sockaddr_npamp dirty = service("from");
	int listener = listen_service("to", 1), fd = new_socket();

	EXPECT_TRUE(named(getsockname, client, ""));
	EXPECT_TRUE(named(getpeername, client, "pair"));
	EXPECT_TRUE(named(getsockname, server, "pair"));
	EXPECT_TRUE(named(getpeername, server, ""));

	/* What follows the NUL is no part of the name, and reaches no peer. */
	dirty.snp_service[20] = 'x';
	ASSERT_EQ(0, bind(fd, (void *)&dirty, sizeof(dirty)));
	ASSERT_EQ(0, connect_service(fd, "to"));
	EXPECT_TRUE(named(getpeername, accept(listener, NULL, NULL), "from"));
}

TEST_F(pair, socketpair_ends_have_their_own_options)
{
	int fds[2];

	ASSERT_EQ(0, socketpair(AF_NPAMP, SOCK_SEQPACKET, 0, fds));
	MUST(configure(fds[0], ANY));
	ASSERT_EQ(0, get_option(fds[1], SOL_NPAMP, NPAMP_RECORD_MODE));
	PEER_REFUSES(fds[0], PEER_PROTOCOL, REQUEST);
	MUST(configure(fds[1], ANY));
	SEND(fds[0], REQUEST, .data = "x");
	RECV(fds[1], REQUEST, .data = "x");
	EXPECT_TRUE(named(getpeername, fds[0], ""));
}

static struct ucred peer_credentials(int fd)
{
	struct ucred credentials = { };
	socklen_t size = sizeof(credentials);

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size);
	return credentials;
}

TEST_F(pair, credentials_are_the_callers)
{
	int listener = listen_service("a", 1), fd = new_socket(), fds[2];
	pid_t child = fork();

	if (!child)
		_exit(setgid(NOBODY - 1) || setuid(NOBODY) || connect_service(fd, "a"));
	MUST(child_passed(child));
	server = accept(listener, NULL, NULL);
	EXPECT_EQ(child, peer_credentials(server).pid);
	EXPECT_EQ(NOBODY, peer_credentials(server).uid);
	EXPECT_EQ(NOBODY - 1, peer_credentials(server).gid);
	EXPECT_EQ(getpid(), peer_credentials(fd).pid);
	EXPECT_EQ(0, peer_credentials(fd).uid);

	ASSERT_EQ(0, socketpair(AF_NPAMP, SOCK_SEQPACKET, 0, fds));
	for_each(end, fds)
		EXPECT_EQ(getpid(), peer_credentials(*end).pid);
}

TEST_F(pair, connection_takes_the_listeners_options)
{
	static const struct {
		int level, name, value;
	} options[] = {
		{ SOL_NPAMP, NPAMP_RECORD_MODE, 1 },
		{ SOL_NPAMP, NPAMP_MAX_EFFECT, IDEMPOTENT },
		{ SOL_NPAMP, NPAMP_PLAIN_LABEL, READ_ONLY },
		{ SOL_NPAMP, NPAMP_PLAIN_CONTENT, NPAMP_CONTENT_CBOR },
		{ SOL_SOCKET, SO_SNDBUF, 20000 },
	};
	int listener = listen_service("a", 1), buffer_size;
	struct timeval limit;
	socklen_t size = sizeof(limit);

	MUST(configure(listener, END(.only = "stream")));
	for_each(o, options)
		ASSERT_EQ(0, set_option(listener, o->level, o->name, o->value));
	buffer_size = get_option(listener, SOL_SOCKET, SO_SNDBUF);
	client = new_socket();
	MUST(configure(client, ANY));
	ASSERT_EQ(0, connect_service(client, "a"));
	SET(listener, MAX_EFFECT, DESTRUCTIVE);
	PEER_REFUSES(client, UNLABELLED, REQUEST, .protocol = STREAM);
	SEND(client, REQUEST, .protocol = STREAM, .label = READ_ONLY, .data = "early");

	server = accept(listener, NULL, NULL);
	RECV(server, REQUEST, .data = "early");
	for_each(o, options)
		EXPECT_EQ(o->level == SOL_SOCKET ? buffer_size : o->value,
			  get_option(server, o->level, o->name));
	ASSERT_EQ(0, getsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &limit, &size));
	EXPECT_EQ(PATIENCE_MS / 1000, limit.tv_sec);
	ASSERT_EQ(0, getsockopt(server, SOL_SOCKET, SO_SNDTIMEO, &limit, &size));
	EXPECT_EQ(PATIENCE_MS / 1000, limit.tv_sec);
}

TEST_F(pair, closed_listener_fails_what_it_never_accepted)
{
	int listener = listen_service("a", 1);

	client = new_socket();
	MUST(configure(listener, ANY) && configure(client, ANY));
	ASSERT_EQ(0, connect_service(client, "a"));
	SEND(client, REQUEST, .cookie = 1);
	close(listener);
	RECV(client, ERROR, .cookie = 1, ABORTED(PEER_CLOSED), .flags = NPAMP_F_RETRY_SAFE);
	AT_END(client);
}

TEST_F(pair, accept_without_a_connection)
{
	int listener = listen_service("a", 1), fd;

	EXPECT_EQ(0, poll_events(listener));
	ASSERT_EQ(0, set_timeout(listener, SO_RCVTIMEO, 10));
	FAILS(EAGAIN, accept(listener, NULL, NULL));
	ASSERT_EQ(0, set_timeout(listener, SO_RCVTIMEO, 0));
	ASSERT_EQ(0, fcntl(listener, F_SETFL, O_NONBLOCK));
	FAILS(EAGAIN, accept(listener, NULL, NULL));
	ASSERT_EQ(0, connect_service(new_socket(), "a"));
	EXPECT_EQ(POLLIN, poll_events(listener));
	fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	EXPECT_EQ(FD_CLOEXEC, fcntl(fd, F_GETFD));
	ASSERT_EQ(-EAGAIN, record_recv(fd, 0));
}

TEST_F(pair, option_defaults_and_ranges)
{
	static const struct {
		int name, initial, low, high;
	} options[] = {
		{ NPAMP_RECORD_MODE, 0, 0, 1 },
		{ NPAMP_MAX_EFFECT, NON_IDEMPOTENT, READ_ONLY, DESTRUCTIVE },
		{ NPAMP_PLAIN_LABEL, NON_IDEMPOTENT, NPAMP_EFFECT_NONE, DESTRUCTIVE },
		{ NPAMP_PLAIN_CONTENT, NPAMP_CONTENT_JSON, NPAMP_CONTENT_JSON, NPAMP_CONTENT_GRPC },
		{ NPAMP_DRAIN, 0, 0, 1 },
	};
	int fd = new_socket();

	for_each(o, options) {
		EXPECT_EQ(o->initial, get_option(fd, SOL_NPAMP, o->name));
		for (int value = o->low; value <= o->high; value++) {
			EXPECT_EQ(0, set_option(fd, SOL_NPAMP, o->name, value));
			EXPECT_EQ(value, get_option(fd, SOL_NPAMP, o->name));
		}
		EXPECT_EQ(-EINVAL, set_option(fd, SOL_NPAMP, o->name, -1));
		EXPECT_EQ(-EINVAL, set_option(fd, SOL_NPAMP, o->name, o->high + 1));
		EXPECT_EQ(-EINVAL, set_option(fd, SOL_NPAMP, o->name, 0x100 + o->low));
		FAILS(EINVAL, setsockopt(fd, SOL_NPAMP, o->name, &o->low, 1));
		FAILS(EFAULT, setsockopt(fd, SOL_NPAMP, o->name, before_fault(0), sizeof(int)));
		EXPECT_EQ(o->high, get_option(fd, SOL_NPAMP, o->name));
	}
	EXPECT_EQ(-ENOPROTOOPT, set_option(fd, SOL_NPAMP, NPAMP_REFUSAL, 0));
	EXPECT_EQ(-ENOPROTOOPT, set_option(fd, SOL_NPAMP, 1000, 0));
	EXPECT_EQ(-ENOPROTOOPT, get_option(fd, SOL_NPAMP, 1000));
	EXPECT_EQ(-ENOPROTOOPT, get_option(fd, SOL_NPAMP + 1, NPAMP_DRAIN));
}

TEST_F(pair, mode_is_fixed_by_the_first_message)
{
	SEND(client, NOTIFY, .data = "x");
	EXPECT_GT(0, set_option(client, SOL_NPAMP, NPAMP_RECORD_MODE, 0));
	EXPECT_GT(0, set_option(server, SOL_NPAMP, NPAMP_RECORD_MODE, 0));
	RECV(server, NOTIFY, .data = "x");
}

TEST_F(pair, reading_a_refusal_resets_it)
{
	struct npamp_refusal again, none = { };
	socklen_t size = sizeof(again);
	long outcome = record_send(client, MSG(RESPONSE, .handle = 1), 0);

	/* Neither success nor a failure without a reason disturbs it. */
	SEND(client, NOTIFY);
	ASSERT_EQ(-EAGAIN, record_recv(client, MSG_DONTWAIT));
	MUST(refusal_is(client, outcome, NPAMP_R_NO_EXCHANGE));
	memset(&again, 0xff, sizeof(again));
	ASSERT_EQ(0, getsockopt(client, SOL_NPAMP, NPAMP_REFUSAL, &again, &size));
	EXPECT_EQ(0, memcmp(&again, &none, sizeof(none)));
}

TEST_HARNESS_MAIN
