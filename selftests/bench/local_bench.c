// SPDX-License-Identifier: MIT
/* Between two processes on one host. */
#include "traffic.h"

#define EVENTS		.size = 256, .batch = 64, .one_way = true, .count = 16384
#define PIPELINED	.size = 256, .batch = 64, .count = 8192
#define ROUNDTRIP	.size = 256, .batch = 1, .count = 2048

#define CASE(name, ...)		{ name, over_npamp, over_unix, .arg = WORK(__VA_ARGS__) }
#define FLOOR(name, ...)	{ name, over_npamp, over_packed_unix, .arg = WORK(__VA_ARGS__) }
#define SCALE(name, ...)	{ name, over_npamp, unscaled, .arg = WORK(__VA_ARGS__) }

#define ROUNDTRIPS(bytes)	.size = bytes, .batch = 1, .count = 2 + (8 << 20) / (bytes + 16384)
#define SIZE(bytes)								\
	CASE("record-" #bytes, ROUNDTRIPS(bytes)),				\
	CASE("plain-" #bytes, ROUNDTRIPS(bytes), .plain = true)

/* The same work with one association, and no other exchange open. */
static double unscaled(const void *arg)
{
	struct work work = *(const struct work *)arg;

	work.associations = 0;
	work.open = 0;
	return over_npamp(&work);
}

const struct bench_case bench_cases[] = {
	CASE("local-events", EVENTS),
	CASE("local-pipelined", PIPELINED),
	CASE("local-roundtrip", ROUNDTRIP),
	CASE("local-bulk", .size = 65536, .batch = 1, .one_way = true, .count = 1024),
	CASE("mixed-events", EVENTS, .mixed = true),
	CASE("mixed-pipelined", PIPELINED, .mixed = true),
	CASE("batch-events-5x40", .size = 40, .batch = 5, .one_way = true, .count = 8000),
	CASE("batch-events-30x3000", .size = 3000, .batch = 30, .one_way = true, .count = 3000),
	CASE("batch-pipelined-7x900", .size = 900, .batch = 7, .count = 2800),
	FLOOR("floor-events", EVENTS),
	FLOOR("floor-pipelined", PIPELINED),
	CASE("latency-median", ROUNDTRIP, .percentile = 50),
	CASE("latency-99", ROUNDTRIP, .percentile = 99),
	CASE("calls-epoll", ROUNDTRIP, .calls = EPOLL),
	CASE("calls-io_uring", ROUNDTRIP, .calls = IO_URING),
	CASE("calls-epoll-1000", ROUNDTRIP, .calls = EPOLL, .associations = 1000),
	SCALE("scale-associations", .size = 256, .batch = 1, .count = 10000, .calls = EPOLL,
	      .associations = 10000),
	SCALE("scale-exchanges", ROUNDTRIP, .open = 65536 - 128),
	SIZE(1),
	SIZE(1500),
	SIZE(5000),
	SIZE(40000),
	SIZE(300000),
	SIZE(2500000),
	SIZE(15728640),
	{ }
};
