// SPDX-License-Identifier: MIT
/*
 * Between hosts, over loopback.  The stated baselines are constants: the
 * instructions of the authors' Go SDK for the same work.
 */
#include <unistd.h>

#include "../kernel/lib/daemon.h"
#include "openssl.h"
#include "traffic.h"

#define ROUNDTRIP	.size = 256, .batch = 1, .count = 512, .generation = 3
#define PIPELINED	.size = 256, .batch = 64, .count = 4096, .generation = 3
#define BULK		.size = 65536, .batch = 8, .count = 64, .generation = 3

#define CASE(name, sdk, ...)	{ name, over_npamp, .stated = sdk, .arg = WORK(__VA_ARGS__) }
#define OLDER(name, ...)	{ name, over_npamp, over_oldest, .arg = WORK(__VA_ARGS__) }
#define SIZE(bytes) {								\
	"remote-" #bytes, over_npamp, over_unix,				\
	.arg = WORK(.size = bytes, .batch = 1, .count = 1 + (2 << 20) / (bytes + 16384),	\
		    .generation = 3) }

static double over_oldest(const void *arg)
{
	struct work work = *(const struct work *)arg;

	work.generation = 2;
	return over_npamp(&work);
}

static void connect_and_close(void *unused, long count)
{
	while (count--) {
		require(tcp3_transport.connect());
		close(client);
		close(server);
	}
}

static double connections(const void *unused)
{
	require(daemon_start_own_peer(3));
	return bench_time(connect_and_close, NULL, NULL, 8);
}

const struct bench_case bench_cases[] = {
	CASE("tcp-roundtrip", 106000, ROUNDTRIP),
	CASE("tcp-pipelined", 82000, PIPELINED),
	CASE("tcp-bulk", 2270000, BULK),
	{ "tcp-connect", connections, .stated = 17500000 },
	{ "openssl-roundtrip", over_npamp, over_openssl, .arg = WORK(ROUNDTRIP) },
	{ "openssl-pipelined", over_npamp, over_openssl, .arg = WORK(PIPELINED) },
	{ "openssl-bulk", over_npamp, over_openssl, .arg = WORK(BULK) },
	{ "openssl-connect", connections, openssl_connections },
	{ "remote-epoll", over_npamp, over_unix, .arg = WORK(ROUNDTRIP, .calls = EPOLL) },
	OLDER("generations-roundtrip", ROUNDTRIP),
	OLDER("generations-pipelined", PIPELINED),
	SIZE(1),
	SIZE(5000),
	SIZE(300000),
	SIZE(15728640),
	{ }
};
