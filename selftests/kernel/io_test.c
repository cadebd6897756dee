// SPDX-License-Identifier: GPL-2.0
/* The ways to send and receive besides send() and recv(). */
#define LOCAL_ONLY
#include "lib/fixture.h"

#include <libgen.h>
#include <liburing.h>
#include <stdalign.h>
#include <sys/sendfile.h>

#define PLAIN	END(.plain = true, .only = "nlip")

static alignas(8) char out[1024];
static alignas(8) char in[1024];

TEST_F(pair, flags_that_would_cut_or_join)
{
	static const int on_send[] = { MSG_MORE, MSG_OOB };
	static const int on_recv[] = { MSG_WAITALL, MSG_OOB };

	SEND(client, NOTIFY, .data = "kept");
	for_each(flag, on_send)
		EXPECT_TRUE(refusal_is(client, record_send(client, MSG(NOTIFY), *flag),
				       NPAMP_R_CALL_FLAGS));
	for_each(flag, on_recv)
		EXPECT_TRUE(refusal_is(server, result(recv(server, in, sizeof(in), *flag)),
				       NPAMP_R_CALL_FLAGS));
	RECV(server, NOTIFY, .data = "kept");
	QUIET(server);
	ASSERT_LT(0, record_send(client, MSG(NOTIFY), MSG_EOR | MSG_NOSIGNAL));
	ASSERT_LT(0, record_recv(server, MSG_CMSG_CLOEXEC));
}

TEST_F(pair, no_control_message_and_no_address)
{
	struct cmsghdr control[2] = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct iovec iov = { out, record_build(out, MSG(NOTIFY)) };
	struct sockaddr_npamp address;
	struct msghdr msg = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};

	MUST(refusal_is(client, result(sendmsg(client, &msg, 0)), NPAMP_R_CALL_FLAGS));
	SEND(server, NOTIFY);
	msg.msg_name = &address;
	msg.msg_namelen = sizeof(address);
	ASSERT_EQ(iov.iov_len, recvmsg(client, &msg, 0));
	EXPECT_EQ(0, msg.msg_namelen);
	EXPECT_EQ(0, msg.msg_controllen);
	EXPECT_EQ(0, msg.msg_flags & (MSG_TRUNC | MSG_CTRUNC));
}

TEST_F(pair, splice_and_sendfile)
{
	int pipe_ends[2], file = memfd_create("file", 0);

	CONNECT(PLAIN, PLAIN);
	ASSERT_EQ(0, pipe(pipe_ends));
	ASSERT_EQ(4, write(pipe_ends[1], "pipe", 4));
	ASSERT_EQ(4, pwrite(file, "file", 4, 0));
	MUST(plain_sent(client, "kept"));
	FAILS(EOPNOTSUPP, splice(pipe_ends[0], NULL, client, NULL, 4, 0));
	FAILS(EOPNOTSUPP, sendfile(client, file, NULL, 4));
	FAILS(EOPNOTSUPP, splice(server, NULL, pipe_ends[1], NULL, 64, 0));
	MUST(plain_received(server, "kept"));
	QUIET(server);
}

TEST_F(pair, no_sigpipe)
{
	size_t size = record_build(out, MSG(NOTIFY));

	signal(SIGPIPE, SIG_DFL);
	CLOSE(server);
	FAILS(EPIPE, send(client, out, size, 0));
	FAILS(EPIPE, write(client, out, size));
}

TEST_F(pair, records_split_anywhere_in_a_vector)
{
	size_t one = record_build(out, MSG(NOTIFY, .method = "m", .data = "first"));
	size_t size = one + record_build(out + one, MSG(NOTIFY, .data = "second"));

	for (size_t cut = 0; cut <= size; cut++) {
		struct iovec from[] = { { out, cut }, { }, { out + cut, size - cut } };
		struct iovec to[] = { { in, cut }, { }, { in + cut, size - cut } };

		memset(in, 0xee, size);
		ASSERT_EQ(size, writev(client, from, 3));
		ASSERT_EQ(size, readv(server, to, 3));
		MUST(record_is((void *)in, MSG(NOTIFY, .data = "first")));
		MUST(record_is((void *)(in + one), MSG(NOTIFY, .data = "second")));
	}
}

TEST_F(pair, sendmmsg_and_recvmmsg)
{
	struct iovec iov[4] = { { "a", 1 }, { "bb", 2 }, { "ccc", 3 }, { "", 0 } };
	struct mmsghdr batch[4] = { };
	struct sleeper reader;

	CONNECT(PLAIN, PLAIN);
	for (int i = 0; i < 4; i++)
		batch[i].msg_hdr = (struct msghdr){ .msg_iov = &iov[i], .msg_iovlen = 1 };
	/* A refused last message must not take the wake-up with it. */
	MUST(sleeps(&reader, await_message, server));
	ASSERT_EQ(3, sendmmsg(client, batch, 4, 0));
	ASSERT_EQ(1, sleeper_result(&reader));

	for (int i = 0; i < 4; i++)
		iov[i] = (struct iovec){ in + 8 * i, 8 };
	ASSERT_EQ(3, recvmmsg(server, batch, 4, MSG_WAITFORONE, NULL));
	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(i + 1, batch[i].msg_len);
		EXPECT_EQ('a' + i, in[8 * i + i]);
	}
}

static int completion(struct io_uring *ring)
{
	struct io_uring_cqe *cqe;
	int outcome = io_uring_wait_cqe(ring, &cqe) ?: cqe->res;

	io_uring_cq_advance(ring, 1);
	return outcome;
}

TEST_F(pair, io_uring)
{
	struct iovec iov = { out, record_build(out, MSG(REQUEST, .cookie = 1, .data = "x")) };
	struct msghdr msg = { .msg_iov = &iov, .msg_iovlen = 1 };
	struct sockaddr_npamp address = service("a");
	int listener = listen_service("a", 1), size;
	struct io_uring ring;

	client = new_socket();
	MUST(configure(listener, ANY) && configure(client, ANY));
	ASSERT_EQ(0, io_uring_queue_init(4, &ring, 0));
	io_uring_prep_accept(io_uring_get_sqe(&ring), listener, NULL, NULL, 0);
	ASSERT_EQ(1, io_uring_submit(&ring));
	io_uring_prep_connect(io_uring_get_sqe(&ring), client, (void *)&address, sizeof(address));
	ASSERT_EQ(1, io_uring_submit(&ring));
	/* One of the two results is 0. */
	server = completion(&ring) + completion(&ring);

	io_uring_prep_sendmsg(io_uring_get_sqe(&ring), client, &msg, 0);
	ASSERT_EQ(1, io_uring_submit(&ring));
	ASSERT_EQ(iov.iov_len, completion(&ring));
	RECV(server, REQUEST, .data = "x");

	io_uring_prep_recv(io_uring_get_sqe(&ring), client, in, sizeof(in), 0);
	ASSERT_EQ(1, io_uring_submit(&ring));
	ASSERT_EQ(0, io_uring_cq_ready(&ring));
	SEND(server, RESPONSE, .handle = got->handle, .data = "y");
	size = completion(&ring);
	ASSERT_EQ(NPAMP_ALIGN(((struct npamp_record *)in)->len), size);
	MUST(record_is((void *)in, MSG(RESPONSE, .cookie = 1, .data = "y")));

	/* A receive that is pending when the ring goes must free the socket. */
	io_uring_prep_recv(io_uring_get_sqe(&ring), client, in, sizeof(in), 0);
	ASSERT_EQ(1, io_uring_submit(&ring));
	io_uring_queue_exit(&ring);
}

TEST_F(pair, caller_of_32_bits)
{
	int listener = listen_service("a", 1);
	char program[PATH_MAX];
	pid_t child;

	MUST(configure(listener, END()));
	sprintf(program, "%s/caller32", dirname(strdup(program_invocation_name)));
	child = fork();
	if (!child)
		_exit(execl(program, program, "a", NULL));
	server = accept(listener, NULL, NULL);
	RECV(server, REQUEST, .protocol = STREAM, .label = READ_ONLY, .data = "from 32");
	SEND(server, EVENT, .handle = got->handle);
	SEND(server, END, .handle = got->handle, .event_id = 1ULL << 40, .data = "from 64");
	MUST(child_passed(child));
}

TEST_HARNESS_MAIN
