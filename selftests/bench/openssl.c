// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "../kernel/lib/daemon.h"
#include "../kernel/lib/util.h"
#include "npampd/tls.h"
#include "openssl.h"
#include "traffic.h"

enum { CLIENT, SERVER };

static SSL_CTX *context;
static struct tls ends[2];
static int fds[2];

/* The daemon's settings are those of the baseline, but OpenSSL may read ahead. */
static void make_context(void)
{
	require(shell("ip link set lo up"));
	context = tls_context_new();
	require(context);
	SSL_CTX_set_read_ahead(context, 1);
	SSL_CTX_set_msg_callback(context, NULL);
	SSL_CTX_set_keylog_callback(context, NULL);
}

static void connect_ends(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0), done = 0;
	socklen_t size = sizeof(address);

	fds[CLIENT] = socket(AF_INET, SOCK_STREAM, 0);
	require(!bind(listener, (void *)&address, size) && !listen(listener, 1) &&
		!getsockname(listener, (void *)&address, &size) &&
		!connect(fds[CLIENT], (void *)&address, size));
	fds[SERVER] = accept(listener, NULL, NULL);
	close(listener);
	for (int side = CLIENT; side <= SERVER; side++)
		require(!set_option(fds[side], IPPROTO_TCP, TCP_NODELAY, 1) &&
			!fcntl(fds[side], F_SETFL, O_NONBLOCK) &&
			tls_start(&ends[side], context, fds[side], side == SERVER, NULL));
	for (int side = CLIENT; done < 2; side = !side) {
		done = SSL_do_handshake(ends[side].ssl) == 1 ? done + 1 : 0;
		require(done || SSL_want_read(ends[side].ssl));
	}
}

static void take_turns(const struct work *work, long count, int side)
{
	size_t size = work->batch * work->size, part;
	static char *batch;

	batch = batch ?: noise(size, 1);
	for (long turn = 0; turn < 2 * count / work->batch; turn++) {
		if (turn % 2 == side)
			require(SSL_write(ends[side].ssl, batch, size) == size);
		else
			for (size_t at = 0; at < size; at += part)
				require(SSL_read_ex(ends[side].ssl, batch + at, size - at, &part));
	}
}

static void request(void *work, long count)
{
	take_turns(work, count, CLIENT);
}

static void respond(void *work, long count)
{
	take_turns(work, count, SERVER);
}

double over_openssl(const void *work)
{
	make_context();
	connect_ends();
	require(!fcntl(fds[CLIENT], F_SETFL, 0) && !fcntl(fds[SERVER], F_SETFL, 0));
	return bench_time(request, respond, (void *)work, ((const struct work *)work)->count);
}

static void connect_and_close(void *unused, long count)
{
	while (count--) {
		connect_ends();
		for (int side = CLIENT; side <= SERVER; side++) {
			tls_end(&ends[side]);
			close(fds[side]);
		}
	}
}

double openssl_connections(const void *unused)
{
	make_context();
	return bench_time(connect_and_close, NULL, NULL, 8);
}
