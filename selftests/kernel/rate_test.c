// SPDX-License-Identifier: GPL-2.0
/* Budgets.  Most refill in a day, so that a test never races the clock. */
#include "lib/fixture.h"

#include "lib/cgroup.h"
#include "lib/listing.h"
#include "lib/rule.h"

#define DAY_MS		(86400 * 1000)
#define ADD(...)	ASSERT_EQ(0, rule_add(RULE(__VA_ARGS__)))
#define SPENT(...)	PEER_REFUSES(client, RATE, REQUEST, .cookie = 9, __VA_ARGS__)
#define INVOKE(name)	.protocol = LMOS, .method = "invokeAction", .scope = name, \
			.label = NON_IDEMPOTENT

static bool admits(int count)
{
	while (count--)
		if (!opened(MSG(REQUEST)))
			return false;
	return peer_refuses(client, NPAMP_R_RATE, MSG(REQUEST, .cookie = 9));
}

/* The milliseconds that the latest refusal gave, or -1. */
static long retry_after(void)
{
	size_t prefix = strlen(NPAMP_RATE_TEXT);
	char text[256] = "";

	if (!pair_transport->remote)
		return get_option(client, SOL_NPAMP, NPAMP_RETRY_AFTER);
	memcpy(text, record_payload(got), record_payload_size(got));
	return strncmp(text, NPAMP_RATE_TEXT, prefix) ? -1 : atol(text + prefix);
}

TEST_F(pair, refusal_is_safe_to_retry_and_says_when)
{
	ADD(SENDER, .ceiling = DESTRUCTIVE, .rate = 4);
	MUST(admits(4));
	EXPECT_LT(DAY_MS / 4 - 2 * PATIENCE_MS, retry_after());
	EXPECT_GE(DAY_MS, retry_after());
	QUIET(server);
	EXPECT_EQ(1, refusal_count(NPAMP_R_RATE));
}

TEST_F(pair, there_is_room_after_that_time)
{
	long wait;

	ADD(SENDER, .rate = 2, .seconds = 1);
	do {
		wait = record_send(client, MSG(REQUEST, .cookie = 0), 0);
		MUST(!pair_transport->remote || pair_transport->settle());
	} while (wait > 0 && record_recv(server, MSG_DONTWAIT) > 0);
	if (pair_transport->remote)
		RECV(client, ERROR, .error = NPAMP_E_SAFETY_POLICY, .flags = NPAMP_F_RETRY_SAFE);
	wait = retry_after();
	ASSERT_LT(0, wait);
	ASSERT_GE(1000, wait);
	nap_ms(wait);
	OPEN(.cookie = 1);
}

TEST_F(pair, more_sockets_bring_no_more)
{
	ADD(SENDER, .ceiling = DESTRUCTIVE, .rate = 3);
	OPEN(.cookie = 1);
	CONNECT(ANY, ANY);
	MUST(admits(2));
	CONNECT(ANY, ANY);
	MUST(admits(0));
}

TEST_F(pair, every_kind_of_work_counts)
{
	__u64 h;

	ADD(SENDER, .rate = 4);
	SEND(client, NOTIFY);
	RECV(server, NOTIFY);
	h = OPEN(.cookie = 1, .protocol = STREAM);
	SEND(client, EVENT, .cookie = 1, .data = "x");
	RECV(server, EVENT);
	SEND(server, EVENT, .handle = h, .flags = NPAMP_F_RESUMABLE);
	RECV(client, EVENT, .cookie = 1, .flags = NPAMP_F_RESUMABLE);
	SEND(client, RESUME, .cookie = 1);
	RECV(server, RESUME);
	MUST(admits(0));
	PEER_REFUSES(client, RATE, NOTIFY);
	QUIET(server);
}

TEST_F(pair, replies_cancels_and_refusals_cost_nothing)
{
	__u64 h;

	ADD(SENDER, .method = "no");
	ADD(SENDER, .ceiling = NON_IDEMPOTENT, .rate = 2);
	h = OPEN(.cookie = 1, .protocol = STREAM, .label = NON_IDEMPOTENT);
	for (int i = 0; i < 3; i++) {
		SEND(server, EVENT, .handle = h);
		RECV(client, EVENT, .cookie = 1);
		PEER_REFUSES(client, RULE_DENIED, REQUEST, .cookie = 9, .method = "no");
		PEER_REFUSES(client, RULE_CEILING, REQUEST, .cookie = 9);
	}
	OPEN(.cookie = 2, .label = NON_IDEMPOTENT);
	SPENT(.label = NON_IDEMPOTENT);
	SEND(client, CANCEL, .cookie = 1);
	RECV(client, END, .cookie = 1, .flags = NPAMP_F_CANCEL_ACK);
}

TEST_F(pair, rate_alone_decides_nothing_wherever_it_stands)
{
	for (int position = 1; position <= 2; position++) {
		ASSERT_EQ(0, rules_replace(RULE(SENDER, .ceiling = READ_ONLY, .trust = true), 1));
		ADD(SENDER, .rate = position, .position = position);
		PEER_REFUSES(client, RULE_CEILING, REQUEST, .cookie = 9);
		for (int i = 0; i < position; i++)
			OPEN(.label = READ_ONLY);
		SPENT(.label = READ_ONLY);
	}
}

TEST_F(pair, each_rule_has_its_own_budget)
{
	CONNECT(ANY, CHECKER);
	ADD(SENDER, .target = "a", .ceiling = DESTRUCTIVE, .rate = 1);
	ADD(SENDER, .target = "b", .ceiling = DESTRUCTIVE, .rate = 1);
	ADMIT(INVOKE("a"));
	SPENT(INVOKE("a"));
	ADMIT(INVOKE("b"));
	SPENT(INVOKE("b"));
	ADMIT(INVOKE("c"));
}

/* Otherwise leaving out the scope would be a way to call for nothing. */
TEST_F(pair, unnamed_target_does_not_escape_a_targets_budget)
{
	for (int ceiling = 0; ceiling <= DESTRUCTIVE; ceiling += DESTRUCTIVE) {
		CONNECT(ANY, CHECKER);
		ASSERT_EQ(0, rules_replace(RULE(SENDER, .target = "a", .ceiling = ceiling,
						.rate = 1), 1));
		ADMIT(INVOKE("a"));
		SPENT(INVOKE(NULL));
	}
}

TEST_F(pair, unnamed_target_is_refused_where_two_budgets_could_be_its_own)
{
	for (int ceiling = 0; ceiling <= DESTRUCTIVE; ceiling += DESTRUCTIVE) {
		const struct rule rules[] = {
			{ SENDER, .target = "cheap", .ceiling = ceiling, .rate = 1000 },
			{ SENDER, .target = "dear", .ceiling = ceiling, .rate = 1 },
		};

		CONNECT(ANY, CHECKER);
		ASSERT_EQ(0, rules_replace(rules, 2));
		ADMIT(INVOKE("dear"));
		PEER_REFUSES(client, RULE_DENIED, REQUEST, .cookie = 9, INVOKE(NULL));
	}
}

TEST_F(pair, refusal_by_one_budget_takes_nothing_from_the_other)
{
	ADD(SENDER, .rate = 3);
	ADD(SENDER, .method = "dear", .ceiling = DESTRUCTIVE, .rate = 1);
	OPEN(.method = "dear");
	for (int i = 0; i < 3; i++)
		SPENT(.method = "dear");
	MUST(admits(2));
}

TEST_F(pair, another_rules_change_refills_nothing)
{
	const struct rule rules[] = { { .method = "other" }, { SENDER, .rate = 2 } };

	ASSERT_EQ(0, rules_replace(rules, 2));
	MUST(admits(2));
	ADD(.method = "more", .position = 1);
	MUST(admits(0));
	ASSERT_EQ(0, rule_del(1));
	MUST(admits(0));
}

/* A tool that applies the same file every few minutes would lift every limit. */
TEST_F(pair, same_configuration_again_refills_nothing)
{
	ASSERT_EQ(0, rules_replace(RULE(SENDER, .rate = 2), 1));
	MUST(admits(2));
	ASSERT_EQ(0, rules_replace(RULE(SENDER, .rate = 2), 1));
	MUST(admits(0));
}

FIXTURE(local) {};

FIXTURE_SETUP(local)
{
	MUST(enter_namespace(&local_transport));
}

FIXTURE_TEARDOWN(local)
{
	close_range(3, ~0U, 0);
	EXPECT_TRUE(no_objects());
}

#define AS(uid)	MUST(pair_connect_as(uid, "lamp", ANY))

TEST_F(local, rule_for_everyone_has_a_budget_for_each_user)
{
	ADD(.rate = 2);
	AS(AGENT);
	MUST(admits(2));
	AS(AGENT - 1);
	MUST(admits(2));
	MUST(join_cgroup("elsewhere"));
	AS(AGENT);
	MUST(admits(0));
}

TEST_F(local, rule_for_a_cgroup_has_one_budget)
{
	ADD(.cgroup = "/npamp-rated", .rate = 2);
	MUST(join_cgroup("rated"));
	AS(AGENT);
	MUST(admits(2));
	MUST(join_cgroup("rated/below"));
	AS(AGENT - 1);
	MUST(admits(0));
}

TEST_F(local, batch_stops_where_the_budget_ends)
{
	size_t size = sizeof(struct npamp_record);
	struct npamp_record batch[5];

	ADD(.rate = 3);
	AS(AGENT);
	for_each(record, batch)
		record_build(record, MSG(NOTIFY));
	EXPECT_EQ(3 * size, send(client, batch, sizeof(batch), 0));
	EXPECT_EQ(3 * size, recv(server, batch, sizeof(batch), 0));
}

TEST_F(local, send_that_fails_otherwise_costs_nothing)
{
	ADD(.rate = 3);
	AS(AGENT);
	OPEN(.cookie = 1, .id = "x");
	REFUSED(client, DUPLICATE_COOKIE, REQUEST, .cookie = 1);
	REFUSED(client, DUPLICATE_ID, REQUEST, .id = "x");
	SET(server, MAX_EFFECT, READ_ONLY);
	REFUSED(client, UNLABELLED, REQUEST);
	SET(server, MAX_EFFECT, DESTRUCTIVE);
	MUST(admits(2));
}

TEST_F(local, send_that_would_block_costs_nothing)
{
	const struct msg *msg = MSG(NOTIFY, .data = noise(20000, 1), .size = 20000);
	long queued;

	ADD(.rate = 100);
	AS(AGENT);
	queued = fill(client, msg);
	ASSERT_LT(0, queued);
	for (int i = 0; i < 100; i++)
		ASSERT_EQ(-EAGAIN, record_send(client, msg, MSG_DONTWAIT));
	AS(AGENT);
	MUST(admits(100 - queued));
}

#define RACERS	4
#define BUDGET	1000

static bool spend_all(atomic_long *total)
{
	int fds[2];
	long outcome;

	if (setuid(AGENT) || socketpair(AF_NPAMP, SOCK_SEQPACKET, 0, fds) ||
	    !configure(fds[0], ANY) || !configure(fds[1], ANY))
		return false;
	while ((outcome = record_send(fds[0], MSG(NOTIFY), 0)) > 0 && ++*total <= BUDGET)
		record_recv(fds[1], 0);
	return outcome == -EDQUOT;
}

/* This program needs both CPUs. */
TEST_F(local, more_processes_bring_no_more)
{
	atomic_long *total = shared_zeros(sizeof(*total));
	pid_t racers[RACERS];

	ADD(.rate = BUDGET);
	for_each(racer, racers) {
		*racer = fork();
		if (!*racer)
			_exit(!spend_all(total));
	}
	for_each(racer, racers)
		EXPECT_TRUE(child_passed(*racer));
	EXPECT_EQ(BUDGET, *total);
}

static int add_rate(int count, int seconds, bool deny)
{
	struct nl_msg *request = control_request(NPAMP_CMD_RULE_NEW, 0);

	if (count >= 0)
		nla_put_u32(request, NPAMP_A_RULE_RATE_COUNT, count);
	if (seconds >= 0)
		nla_put_u32(request, NPAMP_A_RULE_RATE_SECONDS, seconds);
	if (deny)
		nla_put_flag(request, NPAMP_A_RULE_DENY);
	return control_send(request, NULL, NULL);
}

TEST_F(local, rates_past_their_limits_are_refused_in_words)
{
	static const int bad[][3] = {
		{ 0, 1 }, { 1, 0 }, { 1000001, 1 }, { 1, 86401 }, { 1, -1 }, { -1, 1 },
		{ 1, 1, true },
	};

	for_each(row, bad) {
		EXPECT_TRUE(add_rate((*row)[0], (*row)[1], (*row)[2]) && control_explained)
			TH_LOG("row %td", row - bad);
	}
	ASSERT_EQ(0, add_rate(1000000, 1, false) ?: add_rate(1, 86400, false));
	ASSERT_EQ(2, listing(NPAMP_CMD_RULE_GET));
	EXPECT_EQ(1000000, listed_number(0, NPAMP_A_RULE_RATE_COUNT));
	EXPECT_EQ(86400, listed_number(1, NPAMP_A_RULE_RATE_SECONDS));
	EXPECT_EQ(NULL, listed_attr(0, NPAMP_A_RULE_DENY));
}

TEST_HARNESS_MAIN
