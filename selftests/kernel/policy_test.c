// SPDX-License-Identifier: GPL-2.0
/* What rules match, their order, how they change, and reserved names. */
/* This program needs both CPUs. */
#define LOCAL_ONLY
#include "lib/fixture.h"

#include <stdatomic.h>

#include "lib/rule.h"

#define ADD(...)	ASSERT_EQ(0, rule_add(RULE(__VA_ARGS__)))
#define A_WRITE		.protocol = LMOS, .method = "writeProperty", .label = IDEMPOTENT

TEST_F(pair, first_match_decides_and_edits_reach_open_sockets)
{
	ADD(.protocol = "lmos", .ceiling = READ_ONLY);
	ADD(.method = "writeProperty", .ceiling = DESTRUCTIVE);
	REFUSED(client, RULE_CEILING, REQUEST, A_WRITE);
	ADD(.method = "writeProperty", .position = 1);
	REFUSED(client, RULE_DENIED, REQUEST, A_WRITE);
	ASSERT_EQ(0, rule_del(1));
	REFUSED(client, RULE_CEILING, REQUEST, A_WRITE);
	ASSERT_EQ(0, rule_del(1));
	OPEN(A_WRITE);
	EXPECT_EQ(ENOENT, rule_del(2));
	EXPECT_EQ(ENOENT, rule_add(RULE(.position = 3)));
}

TEST_F(pair, rule_does_not_raise_the_sockets_ceiling)
{
	ADD(.ceiling = DESTRUCTIVE, .trust = true);
	SET(server, MAX_EFFECT, READ_ONLY);
	REFUSED(client, CEILING, REQUEST, A_WRITE);
}

TEST_F(pair, trust_is_for_claims_alone)
{
	ADD(.ceiling = READ_ONLY, .trust = true);
	OPEN(.protocol = LMOS, .method = "invokeAction", .label = READ_ONLY);
	REFUSED(client, RULE_CEILING, REQUEST, .protocol = LMOS, .method = "invokeAction");
	REFUSED(client, LABEL_TOO_LOW, REQUEST, .protocol = LMOS, .method = "writeProperty",
		.label = READ_ONLY);
}

TEST_F(pair, method_on_http_and_in_a_session)
{
	ADD(.method = "POST");
	REFUSED(client, RULE_DENIED, REQUEST, .protocol = HTTP,
		.cbor = "a3 01 01 02 'POST' 03 '/'");
	ASSERT_EQ(0, rule_del(1));
	OPEN(.cookie = 1, .protocol = NLIP);
	ADD(.protocol = "nlip", .method = "");
	REFUSED(client, RULE_DENIED, REQUEST, .protocol = NLIP);
	REFUSED(client, RULE_DENIED, EVENT, .cookie = 1, .method = "other", .data = "{}");
}

TEST_F(pair, replies_and_cancels_pass_a_denial)
{
	__u64 h = OPEN(.cookie = 1, .protocol = STREAM);

	ADD();
	REFUSED(server, RULE_DENIED, NOTIFY);
	SEND(server, EVENT, .handle = h, .data = "x");
	RECV(client, EVENT, .cookie = 1);
	SEND(client, CANCEL, .cookie = 1);
	RECV(client, END, .cookie = 1, .flags = NPAMP_F_CANCEL_ACK);
}

TEST_F(pair, denied_sender_cannot_connect)
{
	int listener = listen_service("billing", 8), fd = new_socket();

	ADD(.uid = AGENT, .service = "billing", .protocol = "lmos");
	ASSERT_EQ(0, connect_as(AGENT, new_socket(), "billing"));
	close(accept(listener, NULL, NULL));
	ADD(.uid = AGENT, .service = "billing");
	MUST(refusal_is(fd, connect_as(AGENT, fd, "billing"), NPAMP_R_RULE_DENIED));
	EXPECT_EQ(0, poll_events(listener));
	EXPECT_EQ(-ECONNREFUSED, connect_as(AGENT, fd, "other"));
	EXPECT_EQ(0, connect_as(AGENT - 1, fd, "billing"));
	ADD(.uid = AGENT, .method = "readProperty", .ceiling = READ_ONLY, .position = 1);
	EXPECT_EQ(0, connect_as(AGENT, new_socket(), "billing"));
}

TEST_F(pair, rules_are_per_namespace)
{
	ADD(.ceiling = READ_ONLY);
	MUST(enter_namespace(&local_transport));
	EXPECT_EQ(0, rule_check(RULE(.uid = AGENT)));
	ASSERT_EQ(0, rules_replace(NULL, 0));
	REFUSED(client, RULE_CEILING, REQUEST, A_WRITE);
	CONNECT(ANY, ANY);
	OPEN(A_WRITE);
}

TEST_F(pair, bad_rules_are_refused_in_words)
{
	static const struct rule rules[] = {
		{ .uid = -1 }, { .cgroup = "" }, { .cgroup = "a" }, { .cgroup = "/a/" },
		{ .cgroup = "/a//b" }, { .cgroup = "/a/../b" }, { .cgroup = "/." },
		{ .peer = "a", .uid = AGENT }, { .peer = "a b" }, { .service = "a b" },
		{ .protocol = "" }, { .trust = true }, { .ceiling = DESTRUCTIVE + 1 },
	};

	for_each(rule, rules) {
		struct rule both[] = { { }, *rule };

		EXPECT_TRUE(rule_add(rule) && control_explained && rules_replace(both, 2))
			TH_LOG("row %td", rule - rules);
	}
	OPEN(A_WRITE);
}

static bool is_any_or(const char *pattern, const char *text)
{
	return !pattern || !strcmp(pattern, text);
}

/* The manual's words: the first that matches.  The test is in the root cgroup. */
static int first_match(const struct rule *rules, int count, const struct rule *message)
{
	for (const struct rule *rule = rules; rule < rules + count; rule++)
		if ((!rule->uid || rule->uid == message->uid) && !rule->peer &&
		    is_any_or(rule->cgroup, "/") && is_any_or(rule->service, message->service) &&
		    is_any_or(rule->protocol, message->protocol) &&
		    is_any_or(rule->method, message->method))
			return rule - rules + 1;
	return 0;
}

static bool obeys(const struct rule *rule, struct msg *claim)
{
	int effect = claim->label ?: DESTRUCTIVE;

	if (rule && !rule->trust && effect < NON_IDEMPOTENT)
		effect = NON_IDEMPOTENT;
	if (!rule || effect <= rule->ceiling)
		return sent(client, claim) && received(server, claim);
	return refused(client, rule->ceiling ? NPAMP_R_RULE_CEILING : NPAMP_R_RULE_DENIED, claim);
}

/* More methods than one socket remembers verdicts for. */
static const char *const methods[] = {
	"", "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "aa",
	"12345678", "12345678a", "x2345678a", "12345678abcdefgh", "12345678-abcdefgh",
	"12345678+abcdefgh",
};

static struct rule random_rule(void)
{
	static const char *const protocols[] = { NULL, "opaque", "stream", "absent" };
	static const char *const services[] = { NULL, NULL, "lamp", "lam" };
	static const char *const cgroups[] = { NULL, NULL, "/", "/a" };
	static const uid_t uids[] = { 0, AGENT, AGENT - 1 };
	struct rule rule = { .ceiling = rand() % (DESTRUCTIVE + 1) };

	rule.trust = rule.ceiling && rand() % 2;
	rule.method = rand() % 6 ? methods[rand() % ARRAY_SIZE(methods)] : NULL;
	rule.protocol = protocols[rand() % ARRAY_SIZE(protocols)];
	rule.service = services[rand() % ARRAY_SIZE(services)];
	rule.peer = rand() % 8 ? NULL : "far";
	rule.cgroup = rule.peer ? NULL : cgroups[rand() % ARRAY_SIZE(cgroups)];
	rule.uid = rule.peer ? 0 : uids[rand() % ARRAY_SIZE(uids)];
	return rule;
}

TEST_F(pair, random_rules_decide_as_a_plain_list_would)
{
	struct rule rules[120], message = { .uid = AGENT, .service = "lamp" };

	srand(test_seed());
	MUST(pair_connect_as(AGENT, "lamp", ANY));
	for (int round = 0; round < 16; round++) {
		int count = rand() % ARRAY_SIZE(rules);

		for (int i = 0; i < count; i++)
			rules[i] = random_rule();
		ASSERT_EQ(0, rules_replace(rules, count));
		for (int i = 0; i < 100; i++) {
			struct msg claim = { NPAMP_NOTIFY, .label = rand() % (DESTRUCTIVE + 1) };
			int position;

			claim.protocol = rand() % 2 ? OPAQUE : STREAM;
			claim.method = methods[rand() % ARRAY_SIZE(methods)];
			message.protocol = claim.protocol == OPAQUE ? "opaque" : "stream";
			message.method = claim.method;
			position = first_match(rules, count, &message);
			MUST(obeys(position ? &rules[position - 1] : NULL, &claim));
			if (i % 10 == 0)
				ASSERT_EQ(position, rule_check(&message));
		}
	}
}

static atomic_bool replaced;
static atomic_long attempts;

static long write_until_replaced(int fd)
{
	for (; !replaced; attempts++)
		if (record_send(fd, MSG(NOTIFY, A_WRITE), 0) != -EACCES)
			return 1;
	return 0;
}

TEST_F(pair, replacing_never_lifts_a_ceiling)
{
	static const struct rule versions[][2] = {
		{ { .uid = AGENT, .ceiling = DESTRUCTIVE }, { .ceiling = READ_ONLY } },
		{ { .method = "writeProperty" }, { .ceiling = DESTRUCTIVE } },
	};
	struct sleeper writer;

	ASSERT_EQ(0, rules_replace(versions[1], 2));
	sleeper_start(&writer, write_until_replaced, client);
	for (int i = 0; i < 100 && !writer.returned; i++) {
		long before = attempts;

		ASSERT_EQ(0, rules_replace(versions[i % 2], 2));
		MUST(eventually(attempts > before || writer.returned));
	}
	replaced = true;
	EXPECT_EQ(0, sleeper_result(&writer));
	QUIET(server);
}

TEST_F(pair, reserved_name_is_for_one_user)
{
	int fd = new_socket();

	ASSERT_EQ(0, reserve("billing", AGENT));
	EXPECT_EQ(EEXIST, reserve("billing", AGENT - 1));
	MUST(refusal_is(fd, bind_as(AGENT - 1, fd, "billing"), NPAMP_R_NAME_RESERVED));
	MUST(refusal_is(fd, bind_service(fd, "billing"), NPAMP_R_NAME_RESERVED));
	EXPECT_EQ(0, bind_as(AGENT - 1, new_socket(), "billing2"));
	EXPECT_EQ(0, bind_as(AGENT, fd, "billing"));
}

TEST_F(pair, squatter_loses_a_name_that_is_reserved_later)
{
	int squatter = new_socket(), rightful;

	ASSERT_EQ(0, bind_as(AGENT, squatter, "billing"));
	ASSERT_EQ(0, listen(squatter, 1));
	ASSERT_EQ(0, reserve("billing", 0));
	EXPECT_EQ(-1, listen(squatter, 1));
	EXPECT_EQ(-ECONNREFUSED, connect_service(new_socket(), "billing"));
	rightful = listen_service("billing", 1);
	close(squatter);
	ASSERT_EQ(0, connect_service(new_socket(), "billing"));
	EXPECT_EQ(POLLIN, poll_events(rightful));
}

static bool has_hung_up(int fd)
{
	return poll_events(fd) & POLLHUP || complain("the association goes on");
}

TEST_F(pair, squatter_loses_its_clients_too)
{
	int squatter = listen_as(AGENT, "billing", ANY);
	int bystander = client, waiting = new_socket();

	client = new_socket();
	ASSERT_EQ(0, connect_service(client, "billing") ?: connect_service(waiting, "billing"));
	server = accept(squatter, NULL, NULL);
	MUST(configure(client, ANY) && configure(waiting, ANY));
	OPEN(.cookie = 1);

	ASSERT_EQ(0, reserve("billing", 0));
	MUST(has_hung_up(client) && has_hung_up(waiting));
	RECV(client, ERROR, .cookie = 1, .error = NPAMP_E_NOT_DELIVERED);
	EXPECT_GT(0, record_send(client, MSG(NOTIFY, .data = "secret"), 0));
	EXPECT_GT(0, record_send(waiting, MSG(NOTIFY, .data = "secret"), 0));
	SEND(bystander, NOTIFY);
}

TEST_F(pair, squatter_cannot_keep_its_clients_by_closing_its_listener)
{
	int squatter = listen_as(AGENT, "billing", ANY);

	client = new_socket();
	ASSERT_EQ(0, connect_service(client, "billing"));
	ASSERT_LE(0, accept(squatter, NULL, NULL));
	close(squatter);
	ASSERT_EQ(0, reserve("billing", 0));
	MUST(has_hung_up(client));
}

TEST_F(pair, rightful_owner_keeps_its_clients)
{
	MUST(pair_connect_as(AGENT, "billing", ANY));
	ASSERT_EQ(0, reserve("billing", 0));
	OPEN(A_WRITE);
}

TEST_HARNESS_MAIN
