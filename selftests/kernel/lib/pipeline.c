// SPDX-License-Identifier: MIT
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pair.h"
#include "pipeline.h"
#include "util.h"

#define BATCH		64
#define IN_FLIGHT	(4 * BATCH)
#define RECORD_SIZE	(sizeof(struct npamp_record) + 16)

/* By cookie, which is also the payload.  Both processes see it. */
struct fate {
	bool read;
	bool retry_safe;
	int outcomes;
};

static struct fate *fates;
static long sent_count, outcome_count;
static __u64 input[IN_FLIGHT * 2 * RECORD_SIZE / 8], output[sizeof(input) / 8];

static long number_in(const struct npamp_record *record)
{
	long number = 0;

	if (record_payload_size(record) == sizeof(number))
		memcpy(&number, record_payload(record), sizeof(number));
	return be64toh(number);
}

static size_t put(size_t at, struct msg *msg, long number)
{
	__be64 payload = htobe64(number);

	msg->data = &payload;
	msg->size = sizeof(payload);
	return record_build((void *)output + at, msg);
}

static void respond(void)
{
	struct npamp_record *record;
	long size;

	while ((size = recv(server, input, sizeof(input), 0)) > 0) {
		size_t used = 0, each = 0;

		for_each_record(record, input, size) {
			if (record->kind != NPAMP_REQUEST)
				continue;
			fates[number_in(record)].read = true;
			each = put(used, MSG(RESPONSE, .handle = record->handle),
				   number_in(record));
			used += each;
		}
		/* A reply is refused if the exchange has ended some other way. */
		for (size_t at = 0; at < used; at += size > 0 ? size : each)
			size = send(server, (void *)output + at, used - at, 0);
	}
}

static bool take_outcome(const struct npamp_record *record)
{
	long number = record->cookie;

	if (number < 1 || number > sent_count || fates[number].outcomes++)
		return complain("request %ld has an outcome too many", number);
	outcome_count++;
	fates[number].retry_safe = record->flags & NPAMP_F_RETRY_SAFE;
	if (record->kind == NPAMP_ERROR && record->error)
		return true;
	return (record->kind == NPAMP_RESPONSE && number_in(record) == number) ||
	       complain("request %ld has another's reply", number);
}

/* Returns 1, 0 at the end of input, or -1 for a broken promise. */
static int take_outcomes(void)
{
	long size = result(recv(client, input, sizeof(input), 0));
	struct npamp_record *record;

	if (size == -EAGAIN)
		return complain("%ld requests wait in vain", sent_count - outcome_count) - 1;
	for_each_record(record, input, size)
		if (!take_outcome(record))
			return -1;
	return size > 0;
}

/* Returns false if the association takes no more. */
static bool request(unsigned int *random, long most)
{
	size_t used = 0, each = 0;
	long size;

	for (long number = sent_count + 1; number <= most && used < BATCH * RECORD_SIZE; number++) {
		__u64 timeout_ns = rand_r(random) % 64 ? 0 : 1 + rand_r(random) % MS;

		each = put(used, MSG(REQUEST, .cookie = number, .label = NON_IDEMPOTENT,
				     .timeout_ns = timeout_ns), number);
		used += each;
	}
	size = result(send(client, output, used, MSG_DONTWAIT));
	if (size > 0)
		sent_count += size / each;
	return sent_count < most && (size > 0 || size == -EAGAIN || size == -EACCES);
}

static bool all_is_accounted_for(void)
{
	for (long number = 1; number <= sent_count; number++)
		if (!fates[number].outcomes || (fates[number].retry_safe && fates[number].read))
			return complain("request %ld: %s", number, fates[number].outcomes ?
					"read, and yet safe to retry" : "no outcome");
	return true;
}

bool pipeline_play(struct round *round)
{
	size_t size = (round->steps + 1) * sizeof(*fates);
	unsigned int random = round->seed;
	pid_t responder;
	int state = 1;
	bool kept;

	fates = shared_zeros(size);
	sent_count = 0;
	outcome_count = 0;
	responder = fork();
	if (!responder) {
		close(client);
		respond();
		_exit(0);
	}
	close(server);

	while (state > 0 && request(&random, round->steps))
		while (state > 0 && sent_count - outcome_count > IN_FLIGHT - BATCH)
			state = take_outcomes();
	kill(responder, SIGKILL);
	waitpid(responder, NULL, 0);
	while (state > 0)
		state = take_outcomes();

	kept = !state && all_is_accounted_for();
	round->exchanges = sent_count;
	munmap(fates, size);
	close(client);
	client = -1;
	server = -1;
	return kept;
}
