// SPDX-License-Identifier: GPL-2.0
/* The history of refusals, the list of exchanges, and monitors. */
#define LOCAL_ONLY
#include "lib/fixture.h"

#include "lib/listing.h"
#include "lib/rule.h"

#define HISTORY		512
#define MONITORS	16

static bool denied(const char *method)
{
	return refused(client, NPAMP_R_RULE_DENIED, MSG(NOTIFY, .method = method));
}

static bool denied_many(int count)
{
	char method[16];

	for (int i = 0; i < count; i++) {
		sprintf(method, "m%d", i);
		if (!denied(method))
			return false;
	}
	return true;
}

TEST_F(pair, refusal_says_who_what_and_why_but_keeps_no_secret)
{
	MUST(pair_connect_as(AGENT, "lamp", ANY));
	ASSERT_EQ(0, rule_add(RULE(.ceiling = READ_ONLY)));
	REFUSED(client, RULE_CEILING, REQUEST, .protocol = NLIP, .method = "POST /a?secret",
		.label = DESTRUCTIVE, .scope = "secret", .id = "secret",
		.cbor = "a4 01 01 02 'POST' 03 '/a?secret' 09 <secret>");
	ASSERT_EQ(1, listing(NPAMP_CMD_REFUSAL_GET));
	EXPECT_EQ(NPAMP_R_RULE_CEILING, listed_number(0, NPAMP_A_REFUSAL_REASON));
	EXPECT_EQ(AGENT, listed_number(0, NPAMP_A_REFUSAL_UID));
	EXPECT_EQ(initial_pid(), listed_number(0, NPAMP_A_REFUSAL_PID));
	EXPECT_EQ(DESTRUCTIVE, listed_number(0, NPAMP_A_REFUSAL_EFFECT));
	EXPECT_STREQ("nlip", listed_text(0, NPAMP_A_REFUSAL_PROTOCOL));
	EXPECT_STREQ("POST /a", listed_text(0, NPAMP_A_REFUSAL_METHOD));
	EXPECT_EQ(NULL, memmem(listed.replies[0], listed.replies[0]->nlmsg_len, "secret", 6));
}

TEST_F(pair, history_keeps_the_latest_and_counts_repeats)
{
	ASSERT_EQ(0, rule_add(RULE()));
	MUST(denied_many(HISTORY + 10));
	for (int i = 0; i < HISTORY; i++)
		MUST(denied("ping") && denied("pong"));
	ASSERT_EQ(HISTORY, listing(NPAMP_CMD_REFUSAL_GET));
	EXPECT_STREQ("m12", listed_text(0, NPAMP_A_REFUSAL_METHOD));
	EXPECT_STREQ("pong", listed_text(HISTORY - 1, NPAMP_A_REFUSAL_METHOD));
	EXPECT_EQ(HISTORY, listed_number(HISTORY - 1, NPAMP_A_REFUSAL_COUNT));
}

static void keep_and_repeat(struct nlattr **attrs, struct nlmsghdr *reply, void *unused)
{
	listing_keep(attrs, reply, NULL);
	denied("loop");
}

/* The agent that is refused in a loop is the one that the operator looks for. */
TEST_F(pair, history_shows_a_refusal_that_repeats_while_it_is_read)
{
	ASSERT_EQ(0, rule_add(RULE()));
	MUST(denied_many(HISTORY) && denied("loop"));
	ASSERT_EQ(0, control_dump(NPAMP_CMD_REFUSAL_GET, keep_and_repeat, NULL));
	ASSERT_EQ(HISTORY, listed.count);
	EXPECT_STREQ("loop", listed_text(HISTORY - 1, NPAMP_A_REFUSAL_METHOD));
}

static void keep_and_flood(struct nlattr **attrs, struct nlmsghdr *reply, void *unused)
{
	char method[16];

	listing_keep(attrs, reply, NULL);
	for (int i = 0; i < 2 && listed.count < ARRAY_SIZE(listed.replies); i++) {
		sprintf(method, "%d.%d", listed.count, i);
		denied(method);
	}
}

TEST_F(pair, listing_of_the_history_ends_in_a_flood)
{
	ASSERT_EQ(0, rule_add(RULE()));
	MUST(denied_many(HISTORY));
	ASSERT_EQ(0, control_dump(NPAMP_CMD_REFUSAL_GET, keep_and_flood, NULL));
	EXPECT_GE(HISTORY, listed.count);
}

static bool state_is(int state, __u64 event_id)
{
	return listing(NPAMP_CMD_EXCHANGE_GET) == 1 &&
	       listed_number(0, NPAMP_A_EXCHANGE_STATE) == state &&
	       listed_number(0, NPAMP_A_EXCHANGE_EVENT_ID) == event_id;
}

TEST_F(pair, exchange_is_listed_through_its_life)
{
	__u64 h;

	MUST(pair_connect_as(AGENT, "lamp", ANY));
	SEND(client, REQUEST, .cookie = 1, .protocol = STREAM, .id = "x", .timeout_ns = HOUR);
	MUST(state_is(NPAMP_EXCHANGE_STATE_UNREAD, 0));
	RECV(server, REQUEST);
	h = got->handle;
	nap_ms(50);
	MUST(state_is(NPAMP_EXCHANGE_STATE_WAITING, 0));
	EXPECT_EQ(AGENT, listed_number(0, NPAMP_A_EXCHANGE_UID));
	EXPECT_STREQ("x", listed_text(0, NPAMP_A_EXCHANGE_ID));
	EXPECT_LE(30, listed_number(0, NPAMP_A_EXCHANGE_AGE_MS));
	EXPECT_GT(HOUR / MS, listed_number(0, NPAMP_A_EXCHANGE_AGE_MS));
	EXPECT_LT(HOUR / MS / 2, listed_number(0, NPAMP_A_EXCHANGE_DEADLINE_MS));
	SEND(server, EVENT, .handle = h, .flags = NPAMP_F_RESUMABLE, .data = "x");
	MUST(state_is(NPAMP_EXCHANGE_STATE_STREAMING, 1));
	SEND(client, RESUME, .cookie = 1);
	MUST(state_is(NPAMP_EXCHANGE_STATE_RESUMING, 0));
	RECV(server, RESUME);
	SEND(server, END, .handle = h, .flags = NPAMP_F_RESUMABLE);
	RECV(client, END, .cookie = 1, .flags = NPAMP_F_RESUMABLE);
	EXPECT_EQ(0, listing(NPAMP_CMD_EXCHANGE_GET));
}

#define OLD	1024

/* While the old ones are listed, new ones make the table grow. */
static void tally_and_open(struct nlattr **attrs, struct nlmsghdr *reply, void *arg)
{
	char id[MANY_ID + 1] = "";
	int *times = arg;

	if (nla_memcpy(id, attrs[NPAMP_A_EXCHANGE_ID], MANY_ID) < MANY_ID)
		return;
	times[strtoul(id, NULL, 16)]++;
	for (int i = 0; i < 2; i++) {
		sprintf(id, "n%d", times[0]++);
		opened(MSG(REQUEST, .id = id));
	}
}

TEST_F(pair, each_exchange_is_listed_once_while_others_open)
{
	static int times[OLD + 1];

	MUST(open_many(OLD));
	ASSERT_EQ(0, control_dump(NPAMP_CMD_EXCHANGE_GET, tally_and_open, times));
	for (int i = 1; i <= OLD; i++)
		ASSERT_EQ(1, times[i]);
	EXPECT_EQ(3 * OLD, listing(NPAMP_CMD_EXCHANGE_GET));
}

TEST_F(pair, monitors_are_limited_and_see_one_namespace)
{
	struct nl_sock *monitors[MONITORS], *elsewhere;

	for_each(monitor, monitors) {
		*monitor = monitor_attach(false);
		MUST(*monitor);
	}
	MUST(!monitor_attach(false));
	nl_socket_free(monitors[0]);
	monitors[0] = monitor_attach(false);
	MUST(monitors[0]);
	ASSERT_EQ(0, rule_add(RULE()));

	MUST(enter_namespace(&local_transport));
	elsewhere = monitor_attach(false);
	MUST(denied("x"));
	for_each(monitor, monitors) {
		EXPECT_EQ(NPAMP_CMD_CONFIG_CHANGED, monitor_next(*monitor));
		EXPECT_EQ(NPAMP_CMD_REFUSED, monitor_next(*monitor));
		EXPECT_EQ(0, monitor_next(*monitor));
	}
	EXPECT_EQ(0, monitor_next(elsewhere));
	EXPECT_EQ(0, listing(NPAMP_CMD_REFUSAL_GET));
	EXPECT_EQ(0, listing(NPAMP_CMD_EXCHANGE_GET));
}

TEST_HARNESS_MAIN
