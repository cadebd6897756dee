/* SPDX-License-Identifier: MIT */
/* The same traffic between two processes, over AF_NPAMP and over AF_UNIX. */
#ifndef SELFTESTS_TRAFFIC_H
#define SELFTESTS_TRAFFIC_H

#include <stdbool.h>
#include <stddef.h>

#include "bench.h"

enum calls { BLOCKING, EPOLL, IO_URING };

/**
 * struct work - what a case does
 * @size: of a payload
 * @batch: the most messages in one call, or exchanges in flight
 * @count: messages or exchanges in a round
 * @one_way: events of a stream, and not exchanges
 * @mixed: neighbouring records differ in their content type, so that no batch has a run
 * @plain: an NLIP session in plain mode, and not LMOS in record mode
 * @calls: how both ends call and wait
 * @associations: so many take turns, under EPOLL; 0 means one
 * @open: further exchanges that stay open meanwhile
 * @generation: between hosts, over loopback; 0 on one host
 * @percentile: of the time that single exchanges take, in place of the mean
 */
struct work {
	size_t size;
	int batch;
	long count;
	bool one_way, mixed, plain;
	enum calls calls;
	int associations, open, generation, percentile;
};

#define WORK(...)	(&(const struct work){ __VA_ARGS__ })

/* Each takes a struct work, as the functions of a struct bench_case. */
double over_npamp(const void *work);
/* SOCK_SEQPACKET; SOCK_STREAM for a size that the former cannot take. */
double over_unix(const void *work);
/* With each batch packed into one message: the floor, with no checks. */
double over_packed_unix(const void *work);

#endif
