// SPDX-License-Identifier: GPL-2.0
/* The record of finished calls, each service's counts, who is calling, and reported refusals. */
#include "lib/fixture.h"

#include <netlink/genl/genl.h>

#include "lib/catalog.h"
#include "lib/cgroup.h"
#include "lib/listing.h"
#include "lib/rule.h"

#define CALL(attr)	listed_number(0, NPAMP_A_CALL_##attr)
#define CALL_TEXT(attr)	listed_text(0, NPAMP_A_CALL_##attr)
#define INVOKE(name)	.protocol = LMOS, .method = "invokeAction", .scope = name

static struct nl_sock *monitor;

/* Between hosts both ends are in this namespace, and only the service's end names a peer. */
static bool has_call(void)
{
	while (monitor_has(monitor, NPAMP_CMD_CALL_DONE))
		if (!pair_transport->remote || listed_attr(0, NPAMP_A_CALL_PEER))
			return true;
	return false;
}

static bool one_call_ended(int outcome)
{
	if (!has_call())
		return complain("no call has finished");
	if (CALL(OUTCOME) != outcome)
		return complain("the outcome is %llu", CALL(OUTCOME));
	return true;
}

TEST_F(pair, call_says_who_what_and_how_much)
{
	time_t start = time(NULL);
	__u64 h;

	CONNECT(ANY, CHECKER);
	ASSERT_EQ(0, publish(server, "lmos", TARGETS({ "set", IDEMPOTENT })));
	ASSERT_EQ(0, rule_add(RULE(.method = "other")));
	ASSERT_EQ(0, rule_add(RULE(SENDER, .target = "set", .ceiling = DESTRUCTIVE)));
	monitor = monitor_attach(true);
	ADMIT(.cookie = 1, INVOKE("set"), .label = READ_ONLY, .id = "secret", .data = "secret");
	h = got->handle;
	SEND(server, EVENT, .handle = h, .method = "actionStatus", .data = "secret 1");
	nap_ms(20);
	MUST(!has_call());
	SEND(server, END, .handle = h, .method = "actionStatus", .data = "secret 22");

	MUST(one_call_ended(NPAMP_OUTCOME_OK));
	EXPECT_STREQ("lmos", CALL_TEXT(PROTOCOL));
	EXPECT_STREQ("invokeAction", CALL_TEXT(METHOD));
	EXPECT_STREQ("set", CALL_TEXT(TARGET));
	EXPECT_EQ(NPAMP_REQUEST, CALL(KIND));
	EXPECT_EQ(IDEMPOTENT, CALL(EFFECT));
	EXPECT_EQ(2, listed_nested(0, NPAMP_A_CALL_RULE, NPAMP_A_RULE_POSITION));
	EXPECT_EQ(6, CALL(REQUEST_BYTES));
	EXPECT_EQ(17, CALL(RESPONSE_BYTES));
	EXPECT_LE(10 * MS, CALL(DURATION_NS));
	EXPECT_GT(HOUR, CALL(DURATION_NS));
	EXPECT_LE(start, CALL(TIME) / (1000 * MS));
	EXPECT_FALSE(listed_mentions(0, "secret"));
	EXPECT_EQ(NULL, listed_attr(0, NPAMP_A_CALL_UNVERIFIED));
	EXPECT_EQ(pair_transport == &exposed_transport, !!CALL(NETNS));
	if (pair_transport->remote) {
		EXPECT_STREQ("self", CALL_TEXT(PEER));
	} else {
		EXPECT_EQ(initial_pid(), CALL(PID));
		EXPECT_STREQ("/", CALL_TEXT(CGROUP));
		EXPECT_STREQ("pair", listed_service(0, NPAMP_A_CALL_SERVICE));
	}
	MUST(!has_call());
}

TEST_F(pair, path_is_kept_and_its_query_is_not)
{
	const struct msg *get = MSG(REQUEST, .cookie = 1, .protocol = HTTP,
				    .method = "GET /a/b?secret",
				    .cbor = "a3 01 01 02 'GET' 03 '/a/b?secret'");

	monitor = monitor_attach(true);
	MUST(opened(get));
	SEND(server, RESPONSE, .handle = got->handle, .cbor = "a2 01 02 06 18c8");
	RECV(client, RESPONSE, .cookie = 1);
	MUST(one_call_ended(NPAMP_OUTCOME_OK));
	EXPECT_STREQ("GET", CALL_TEXT(METHOD));
	EXPECT_STREQ("/a/b", CALL_TEXT(TARGET));
	EXPECT_FALSE(listed_mentions(0, "secret"));

	ASSERT_EQ(0, rule_add(RULE(SENDER, .target = "/a")));
	MUST(peer_refuses(client, NPAMP_R_RULE_DENIED, get));
	MUST(monitor_has(monitor, NPAMP_CMD_REFUSED));
	EXPECT_STREQ("/a/b", listed_text(0, NPAMP_A_REFUSAL_TARGET));
	EXPECT_FALSE(listed_mentions(0, "secret"));
	MUST(!has_call());
}

TEST_F(pair, each_ending_is_one_call_with_its_outcome)
{
	__u64 h;

	monitor = monitor_attach(true);
	SEND(client, NOTIFY, .data = "abc");
	MUST(one_call_ended(NPAMP_OUTCOME_OK));
	EXPECT_TRUE(CALL(KIND) == NPAMP_NOTIFY && CALL(REQUEST_BYTES) == 3);
	RECV(server, NOTIFY);

	h = OPEN(.cookie = 1);
	SEND(server, ERROR, .handle = h, .data = "no");
	MUST(one_call_ended(NPAMP_OUTCOME_ERROR));
	h = OPEN(.cookie = 2);
	SEND(server, ERROR, .handle = h, .error = NPAMP_E_METHOD_UNSUPPORTED);
	MUST(one_call_ended(NPAMP_OUTCOME_FAILED));
	EXPECT_EQ(NPAMP_E_METHOD_UNSUPPORTED, CALL(ERROR));

	OPEN(.cookie = 3, .protocol = STREAM);
	SEND(client, CANCEL, .cookie = 3);
	MUST(one_call_ended(NPAMP_OUTCOME_CANCELLED));
	RECV(server, CANCEL);

	OPEN(.cookie = 4);
	CLOSE(server);
	MUST(one_call_ended(NPAMP_OUTCOME_FAILED));
	CLOSE(client);
	MUST(!has_call());
}

/* Otherwise an agent could do its work unseen, behind a harmless opener. */
TEST_F(pair, later_event_is_a_call_of_its_own)
{
	CONNECT(ANY, CHECKER);
	OPEN(.cookie = 1, .protocol = LMOS, .method = "readProperty");
	monitor = monitor_attach(true);
	SEND(client, EVENT, .cookie = 1, INVOKE("burn"), .label = DESTRUCTIVE, .data = "{}");
	MUST(one_call_ended(NPAMP_OUTCOME_OK));
	EXPECT_EQ(NPAMP_EVENT, CALL(KIND));
	EXPECT_STREQ("invokeAction", CALL_TEXT(METHOD));
	EXPECT_STREQ("burn", CALL_TEXT(TARGET));
	EXPECT_NE(NULL, listed_attr(0, NPAMP_A_CALL_UNVERIFIED));
}

TEST_F(pair, requester_cannot_hide_a_call_by_keeping_its_stream_open)
{
	__u64 h;

	monitor = monitor_attach(true);
	h = OPEN(.cookie = 1, .protocol = NLIP);
	SEND(server, END, .handle = h);
	MUST(one_call_ended(NPAMP_OUTCOME_OK));
	CLOSE(client);
	MUST(!has_call());
}

TEST_F(pair, only_a_monitor_that_asks_gets_calls)
{
	struct nl_sock *plain = monitor_attach(false);

	monitor = monitor_attach(true);
	SEND(client, NOTIFY);
	MUST(has_call() && !monitor_has(plain, NPAMP_CMD_CALL_DONE));

	/* The teardown finds whatever a call keeps for a monitor that has gone. */
	RECV(server, NOTIFY);
	OPEN(.cookie = 1);
	nl_socket_free(monitor);
	SEND(server, RESPONSE, .handle = got->handle);
	MUST(!monitor_has(plain, NPAMP_CMD_CALL_DONE));
}

static struct npamp_caller_info caller_of(int fd)
{
	struct npamp_caller_info info;
	socklen_t size = sizeof(info);

	memset(&info, 'x', sizeof(info));
	if (getsockopt(fd, SOL_NPAMP, NPAMP_CALLER, &info, &size) || size != sizeof(info))
		return (struct npamp_caller_info){ .uid = -2, .peer = "failed" };
	return info;
}

TEST_F(pair, handler_asks_who_is_calling)
{
	struct npamp_caller_info want = { .uid = -1, .peer = "self" }, have;

	if (!pair_transport->remote)
		want = (struct npamp_caller_info){ .pid = getpid(), .cgroup = "/npamp-caller" };
	MUST(join_cgroup("caller"));
	CONNECT(ANY, ANY);
	have = caller_of(server);
	EXPECT_EQ(0, memcmp(&want, &have, sizeof(want)))
		TH_LOG("%d %d '%s' '%s'", have.uid, have.pid, have.peer, have.cgroup);
	EXPECT_EQ(0, caller_of(client).cgroup[0]);
	EXPECT_EQ(-2U, caller_of(new_socket()).uid);
	CLOSE(client);
	EXPECT_EQ(want.uid, caller_of(server).uid);
}

static int report(int fd, struct npamp_report what)
{
	what.method_len = strlen(what.method);
	what.target_len = strlen(what.target);
	return result(setsockopt(fd, SOL_NPAMP, NPAMP_REPORT, &what, sizeof(what)));
}

#define REPORT(...)	((struct npamp_report){ .kind = NPAMP_REQUEST, __VA_ARGS__ })

TEST_F(pair, services_refusal_joins_the_history_and_the_audit)
{
	monitor = monitor_attach(false);
	ASSERT_EQ(0, report(server, REPORT(.reason = NPAMP_R_TARGET, .label = READ_ONLY,
					   .effect = DESTRUCTIVE, .method = "GET /a?secret",
					   .target = "/a?secret")));
	MUST(monitor_has(monitor, NPAMP_CMD_REFUSED));
	ASSERT_EQ(1, listing(NPAMP_CMD_REFUSAL_GET));
	EXPECT_EQ(NPAMP_R_TARGET, listed_number(0, NPAMP_A_REFUSAL_REASON));
	EXPECT_EQ(DESTRUCTIVE, listed_number(0, NPAMP_A_REFUSAL_EFFECT));
	EXPECT_STREQ("/a", listed_text(0, NPAMP_A_REFUSAL_TARGET));
	EXPECT_STREQ(pair_transport->remote ? "self" : "", listed_text(0, NPAMP_A_REFUSAL_PEER));
	EXPECT_NE(NULL, listed_attr(0, NPAMP_A_REFUSAL_REPORTED));
	EXPECT_FALSE(listed_mentions(0, "secret"));
}

static int listener;

FIXTURE(local) {};

FIXTURE_SETUP(local)
{
	MUST(enter_namespace(&local_transport));
	listener = listen_as(0, "lamp", ANY);
	MUST(pair_join(new_socket(), AGENT, listener, "lamp") && configure(client, ANY));
}

FIXTURE_TEARDOWN(local)
{
	close_range(3, ~0U, 0);
	EXPECT_TRUE(no_objects());
}

TEST_F(local, caller_blames_nobody_but_itself)
{
	EXPECT_GT(0, report(client, REPORT(.reason = NPAMP_R_TARGET)));
	ASSERT_EQ(0, report(client, REPORT(.reason = NPAMP_R_GATEWAY, .flags = NPAMP_REPORT_OWN)));
	ASSERT_EQ(0, report(server, REPORT(.reason = NPAMP_R_CALLER)));
	ASSERT_EQ(2, listing(NPAMP_CMD_REFUSAL_GET));
	for (int row = 0; row < 2; row++) {
		EXPECT_EQ(AGENT, listed_number(row, NPAMP_A_REFUSAL_UID));
		EXPECT_NE(NULL, listed_attr(row, NPAMP_A_REFUSAL_REPORTED));
	}
	EXPECT_EQ(AGENT, caller_of(server).uid);
}

TEST_F(local, bad_reports_are_refused)
{
	static const struct npamp_report bad[] = {
		{ }, { .reason = __NPAMP_R_COUNT }, { .reason = NPAMP_R_BUSY, .flags = 2 },
		{ .reason = NPAMP_R_BUSY, .kind = NPAMP_RESUME + 1 },
		{ .reason = NPAMP_R_BUSY, .effect = DESTRUCTIVE + 1 },
	};

	for_each(row, bad) {
		EXPECT_EQ(-EINVAL, report(server, *row))
			TH_LOG("row %td", row - bad);
	}
	FAILS(EINVAL, setsockopt(server, SOL_NPAMP, NPAMP_REPORT, &REPORT(.reason = NPAMP_R_BUSY),
				 sizeof(*bad) - 1));
	EXPECT_EQ(0, listing(NPAMP_CMD_REFUSAL_GET));
}

#define FLOOD	2000

TEST_F(local, gap_in_the_numbers_is_what_a_slow_monitor_lost)
{
	__u32 first, kept = 1;

	monitor = monitor_attach(true);
	for (int i = 0; i < FLOOD; i++) {
		SEND(client, NOTIFY);
		RECV(server, NOTIFY);
	}
	MUST(monitor_next(monitor) == NPAMP_CMD_CALL_DONE);
	first = listed.replies[0]->nlmsg_seq;
	while (monitor_next(monitor))
		ASSERT_EQ(first + kept++, listed.replies[0]->nlmsg_seq);
	ASSERT_GT(FLOOD, kept);
	SEND(client, NOTIFY);
	MUST(monitor_next(monitor));
	EXPECT_EQ(first + FLOOD, listed.replies[0]->nlmsg_seq);
}

TEST_F(local, flood_of_refusals_does_not_crowd_out_a_call)
{
	ASSERT_EQ(0, rule_add(RULE(.method = "no")));
	monitor = monitor_attach(true);
	for (int i = 0; i < FLOOD; i++)
		REFUSED(client, RULE_DENIED, NOTIFY, .method = "no");
	SEND(client, NOTIFY);
	MUST(has_call());
}

TEST_F(local, refusal_in_a_batch_is_recorded_once_with_its_retry)
{
	const struct msg *denied = MSG(NOTIFY, .method = "no");
	__u64 batch[32];
	size_t first = record_build(batch, MSG(NOTIFY));
	size_t second = record_build((char *)batch + first, denied);

	ASSERT_EQ(0, rule_add(RULE(.method = "no")));
	ASSERT_EQ(first, send(client, batch, first + second, 0));
	ASSERT_EQ(1, listing(NPAMP_CMD_REFUSAL_GET));
	for (int count = 1; count <= 2; count++) {
		MUST(refused(client, NPAMP_R_RULE_DENIED, denied));
		ASSERT_EQ(1, listing(NPAMP_CMD_REFUSAL_GET));
		EXPECT_EQ(count, listed_number(0, NPAMP_A_REFUSAL_COUNT));
	}
}

TEST_F(local, events_that_were_not_asked_for_leave_no_gap)
{
	struct nl_sock *plain = monitor_attach(false);
	__u32 first;

	monitor = monitor_attach(true);
	ASSERT_EQ(0, rule_add(RULE(.method = "no")));
	MUST(monitor_next(plain));
	first = listed.replies[0]->nlmsg_seq;
	SEND(client, NOTIFY);
	REFUSED(client, RULE_DENIED, NOTIFY, .method = "no");
	ASSERT_EQ(NPAMP_CMD_REFUSED, monitor_next(plain));
	EXPECT_EQ(first + 1, listed.replies[0]->nlmsg_seq);
}

TEST_F(local, deadline_is_a_failure_with_its_reason)
{
	monitor = monitor_attach(true);
	SEND(client, REQUEST, .cookie = 1, .timeout_ns = MS);
	ASSERT_LT(0, record_recv(client, 0));
	MUST(eventually(has_call()));
	EXPECT_EQ(NPAMP_OUTCOME_FAILED, CALL(OUTCOME));
	EXPECT_EQ(NPAMP_R_DEADLINE, CALL(REASON));
	EXPECT_EQ(AGENT, CALL(UID));
}

#define SERVICE(attr)	listed_number(0, NPAMP_A_SERVICE_##attr)

/* Each bucket has a greater bound and no smaller count, and the last has all and no bound. */
static bool histogram_holds(__u64 total)
{
	struct nlattr *nest, *inner[NPAMP_A_BUCKET_MAX + 1] = { };
	__u64 bound = 0, count = 0;
	int left;

	nlmsg_for_each_attr(nest, listed.replies[0], GENL_HDRLEN, left) {
		if (nla_type(nest) != NPAMP_A_SERVICE_BUCKET)
			continue;
		nla_parse_nested(inner, NPAMP_A_BUCKET_MAX, nest, NULL);
		if (nla_get_u64(inner[NPAMP_A_BUCKET_COUNT]) < count)
			return complain("a bucket has fewer than the one before");
		count = nla_get_u64(inner[NPAMP_A_BUCKET_COUNT]);
		if (!inner[NPAMP_A_BUCKET_BOUND_NS])
			break;
		if (nla_get_u64(inner[NPAMP_A_BUCKET_BOUND_NS]) <= bound)
			return complain("the bounds do not rise");
		bound = nla_get_u64(inner[NPAMP_A_BUCKET_BOUND_NS]);
		if (bound <= 10 * MS && count == total)
			return complain("the slow call counts as within %llu ns", bound);
	}
	return bound && !inner[NPAMP_A_BUCKET_BOUND_NS] && count == total;
}

TEST_F(local, service_counts_its_outcomes_with_no_monitor)
{
	__u64 h = OPEN(.cookie = 1);

	nap_ms(50);
	SEND(server, RESPONSE, .handle = h);
	for (int i = 0; i < 2; i++) {
		h = OPEN();
		SEND(server, ERROR, .handle = h, .data = "no");
	}
	for (int i = 0; i < 3; i++) {
		OPEN(.cookie = 2 + i);
		SEND(client, CANCEL, .cookie = 2 + i);
		RECV(server, CANCEL);
	}
	for (int i = 0; i < 4; i++)
		OPEN();
	MUST(pair_join(new_socket(), AGENT, listener, "lamp") && configure(client, ANY));
	ASSERT_EQ(0, rule_add(RULE(.method = "no")));
	for (int i = 0; i < 5; i++)
		REFUSED(client, RULE_DENIED, REQUEST, .method = "no");

	ASSERT_EQ(1, listing(NPAMP_CMD_SERVICE_GET));
	EXPECT_STREQ("lamp", listed_service(0, NPAMP_A_SERVICE_ADDRESS));
	EXPECT_EQ(1, SERVICE(OK));
	EXPECT_EQ(2, SERVICE(ERROR));
	EXPECT_EQ(3, SERVICE(CANCELLED));
	EXPECT_EQ(4, SERVICE(FAILED));
	EXPECT_EQ(5, SERVICE(REFUSED));
	EXPECT_LE(30 * MS, SERVICE(DURATION_NS));
	EXPECT_TRUE(histogram_holds(10));

	/* A connection outlives the listener that counted for it. */
	CLOSE(listener);
	h = OPEN(.cookie = 1);
	SEND(server, RESPONSE, .handle = h);
	EXPECT_EQ(0, listing(NPAMP_CMD_SERVICE_GET));
}

TEST_HARNESS_MAIN
