// SPDX-License-Identifier: GPL-2.0
/* A cancel or a deadline reaches the handler, on every carriage and transport. */
#include "lib/fixture.h"

#define GET	.method = "GET /", .cbor = "a3 01 01 02 'GET' 03 '/'"

static const struct carriage {
	const char *name;
	struct msg request, late_answer;
} carriages[] = {
	{ "opaque", { .protocol = OPAQUE }, { .data = "x" } },
	{ "http", { .protocol = HTTP, GET }, { .cbor = "a2 01 02 06 18c8" } },
	{ "nlip", { .protocol = NLIP, GET }, { .cbor = "a2 01 02 06 18c8" } },
	{ "stream", { .protocol = STREAM }, { .data = "x" } },
	{ "lmos", { .protocol = LMOS, .method = "invokeAction" },
	  { .method = "actionStatus", .data = "{}" } },
};

static __u64 cookie_of(const struct carriage *carriage)
{
	return carriage - carriages + 1;
}

static bool opens(const struct carriage *carriage, __u64 timeout_ns)
{
	struct msg request = carriage->request;

	request.kind = NPAMP_REQUEST;
	request.cookie = cookie_of(carriage);
	request.timeout_ns = timeout_ns;
	return opened(&request);
}

/* Another host does not say why it gave up. */
static bool handler_is_told(void)
{
	return (record_recv(server, 0) > 0 && got->kind == NPAMP_CANCEL) ||
	       complain("the handler has had no cancel");
}

static bool cannot_answer(const struct carriage *carriage, __u64 handle)
{
	struct msg answer = carriage->late_answer;
	long outcome;

	answer.kind = NPAMP_RESPONSE;
	answer.handle = handle;
	outcome = record_send(server, &answer, 0);
	return outcome == -ECANCELED || outcome == -ENOENT || complain("an answer: %ld", outcome);
}

static bool nothing_is_open(void)
{
	return quiet(client) && quiet(server) && eventually(!counter(NPAMP_A_STATS_EXCHANGES));
}

static bool cancel_stops(const struct carriage *carriage, __u64 handle)
{
	__u64 cookie = cookie_of(carriage);

	return sent(client, MSG(CANCEL, .cookie = cookie)) &&
	       (poll_events(server) & POLLIN || complain("the handler runs on")) &&
	       handler_is_told() && got->handle == handle && cannot_answer(carriage, handle) &&
	       received(client, MSG(END, .cookie = cookie, .flags = NPAMP_F_CANCEL_ACK));
}

TEST_F(pair, cancel_reaches_the_handler)
{
	for_each(carriage, carriages) {
		MUST(opens(carriage, 0));
		MUST(cancel_stops(carriage, got->handle) || complain("on %s", carriage->name));
	}
	MUST(nothing_is_open());
}

TEST_F(pair, cancel_reaches_the_handler_of_a_streamed_response)
{
	const struct carriage *http = &carriages[1];
	__u64 handle;

	MUST(opens(http, 0));
	handle = got->handle;
	SEND(server, RESPONSE, .handle = handle, .flags = NPAMP_F_MORE, .cbor = "a2 01 02 06 18c8");
	RECV(client, RESPONSE, .cookie = cookie_of(http), .flags = NPAMP_F_MORE);
	MUST(cancel_stops(http, handle) && nothing_is_open());
}

TEST_F(pair, deadline_reaches_the_handler)
{
	unsigned int told = 0;

	for_each(carriage, carriages)
		MUST(opens(carriage, 1500 * MS));
	for_each(carriage, carriages)
		RECV(client, ERROR, .cookie = cookie_of(carriage), ABORTED(DEADLINE));
	QUIET(client);
	for_each(carriage, carriages) {
		MUST(poll_events(server) & POLLIN);
		MUST(handler_is_told());
		told |= 1 << (got->handle - 1);
		MUST(cannot_answer(&carriages[got->handle - 1], got->handle));
	}
	EXPECT_EQ((1 << ARRAY_SIZE(carriages)) - 1, told);
	MUST(nothing_is_open());
}

TEST_F(pair, id_of_a_cancelled_request_is_free_again)
{
	for (int i = 0; i < 3; i++) {
		OPEN(.cookie = 1, .id = "again");
		MUST(cancel_stops(&carriages[0], got->handle));
	}
}

#define UNSTARTED	.error = NPAMP_E_NOT_DELIVERED, .data = NPAMP_UNSTARTED_TEXT ": busy"

TEST_F(pair, request_that_was_turned_away_is_safe_to_retry)
{
	__u64 h = OPEN(.cookie = 1);

	SEND(server, ERROR, .handle = h, UNSTARTED);
	RECV(client, ERROR, .cookie = 1, UNSTARTED, .flags = NPAMP_F_RETRY_SAFE);
	/* received() lets the flag be missing between hosts. */
	EXPECT_EQ(NPAMP_F_RETRY_SAFE, got->flags);
}

TEST_F(pair, request_that_has_had_an_event_is_never_safe_to_retry)
{
	__u64 h = OPEN(.cookie = 1, .protocol = STREAM);

	SEND(server, EVENT, .handle = h, .data = "x");
	SEND(server, ERROR, .handle = h, UNSTARTED);
	RECV(client, EVENT, .cookie = 1);
	RECV(client, ERROR, .cookie = 1, UNSTARTED);
}

TEST_HARNESS_MAIN
