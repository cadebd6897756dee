// SPDX-License-Identifier: GPL-2.0
/* Publishing catalogs, their limits, and what a caller discovers of them. */
#define LOCAL_ONLY
#include "lib/fixture.h"

#include "lib/catalog.h"
#include "lib/listing.h"
#include "lib/rule.h"

#define ADD(...)	ASSERT_EQ(0, rule_add(RULE(__VA_ARGS__)))
#define DISCOVERS(...)	MUST(discovers(client, "lmos", TARGETS(__VA_ARGS__)))

#define LOOK		{ "look", READ_ONLY }
#define SET_LEVEL	{ "setLevel", IDEMPOTENT }
#define BURN		{ "burn", DESTRUCTIVE }
#define LEVEL		{ "level", READ_ONLY, NPAMP_TARGET_PROPERTY }
#define HOT		{ "hot", IDEMPOTENT, NPAMP_TARGET_EVENT }
#define LAMP		LOOK, SET_LEVEL, BURN, LEVEL, HOT

static int listener;

static bool joins_lamp(uid_t uid)
{
	return pair_join(new_socket(), uid, listener, "lamp") && configure(client, ANY);
}

static bool lamp_is_served(void)
{
	listener = listen_as(0, "lamp", CHECKER);
	return !publish(listener, "lmos", TARGETS(LAMP)) && joins_lamp(AGENT);
}

static __u64 serial(void)
{
	struct npamp_catalog_head head = { .protocol = "lmos" };
	socklen_t size = sizeof(head);

	getsockopt(client, SOL_NPAMP, NPAMP_CATALOG, &head, &size);
	return head.serial;
}

TEST_F(pair, caller_discovers_before_it_is_accepted)
{
	MUST(lamp_is_served());
	DISCOVERS(LAMP);
	client = new_socket();
	MUST(configure(client, END(.only = "lmos")));
	MUST(!discover(client, "lmos") && errno == ENOTCONN);
	ASSERT_EQ(0, connect_service(client, "lamp"));
	MUST(discovers(client, "", TARGETS(LAMP)));
}

TEST_F(pair, no_catalog_is_not_an_empty_one)
{
	CONNECT(ANY, CHECKER);
	MUST(discover(client, "lmos"));
	EXPECT_EQ(0, discover(client, "lmos")->head.flags);
	ASSERT_EQ(0, publish(server, "lmos", TARGETS({ })));
	DISCOVERS({ });
	ASSERT_EQ(0, publish(server, "lmos", TARGETS(LOOK)));
	EXPECT_EQ(0, discover(client, "opaque")->head.flags);
	EXPECT_EQ(0, discover(server, "lmos")->head.flags);
	catalog_begin("lmos")->head.flags = 0;
	ASSERT_EQ(0, catalog_set(server));
	EXPECT_EQ(0, discover(client, "lmos")->head.flags);
}

TEST_F(pair, caller_sees_only_what_it_may_use)
{
	MUST(lamp_is_served());
	ADD(.uid = AGENT, .target = "burn");
	DISCOVERS(LOOK, SET_LEVEL, LEVEL, HOT);
	ADD(.uid = AGENT, .target = "setLevel", .ceiling = DESTRUCTIVE);
	ADD(.uid = AGENT, .ceiling = READ_ONLY);
	DISCOVERS(LOOK, SET_LEVEL, LEVEL);
	ADD(.uid = AGENT, .method = "invokeAction", .position = 1);
	DISCOVERS(LEVEL);
	MUST(joins_lamp(AGENT - 1));
	DISCOVERS(LAMP);
	SET(server, MAX_EFFECT, IDEMPOTENT);
	DISCOVERS(LOOK, SET_LEVEL, LEVEL, HOT);
}

TEST_F(pair, discovery_is_no_refusal_and_costs_no_budget)
{
	MUST(lamp_is_served());
	ADD(.uid = AGENT, .ceiling = READ_ONLY, .rate = 1);
	DISCOVERS(LOOK, LEVEL);
	EXPECT_EQ(0, listing(NPAMP_CMD_REFUSAL_GET));
	ADMIT(.protocol = LMOS, .method = "readProperty");
	DISCOVERS(LOOK, LEVEL);
}

TEST_F(pair, serial_changes_with_whatever_decides_the_answer)
{
	__u64 seen[4];

	MUST(lamp_is_served());
	seen[0] = serial();
	EXPECT_EQ(seen[0], serial());
	EXPECT_EQ(seen[0], discover(client, "lmos")->head.serial);
	ADD(.target = "burn");
	seen[1] = serial();
	SET(server, MAX_EFFECT, READ_ONLY);
	seen[2] = serial();
	ASSERT_EQ(0, publish(server, "lmos", TARGETS(LOOK)));
	seen[3] = serial();
	for (int i = 0; i < 4; i++)
		for (int j = 0; j < i; j++)
			EXPECT_NE(seen[j], seen[i]);
}

TEST_F(pair, small_buffer_is_told_the_length)
{
	struct catalog *catalog;
	socklen_t size, needed;

	MUST(lamp_is_served());
	needed = discover(client, "lmos")->size;
	catalog = catalog_begin("lmos");
	size = needed - 1;
	FAILS(ERANGE, getsockopt(client, SOL_NPAMP, NPAMP_CATALOG, &catalog->head, &size));
	ASSERT_EQ(needed, size);
	EXPECT_EQ(0, getsockopt(client, SOL_NPAMP, NPAMP_CATALOG, &catalog->head, &size));
	size = sizeof(catalog->head) - 1;
	EXPECT_EQ(-1, getsockopt(client, SOL_NPAMP, NPAMP_CATALOG, &catalog->head, &size));
}

TEST_F(pair, connection_follows_its_listener_until_it_has_its_own)
{
	MUST(lamp_is_served());
	ASSERT_EQ(0, publish(listener, "lmos", TARGETS(HOT)));
	DISCOVERS(HOT);
	ASSERT_EQ(0, publish(server, "lmos", TARGETS(BURN)));
	ASSERT_EQ(0, publish(listener, "lmos", TARGETS(LOOK)));
	DISCOVERS(BURN);
	MUST(joins_lamp(AGENT));
	CLOSE(listener);
	DISCOVERS(LOOK);
}

TEST_F(pair, greater_of_two_entries_counts)
{
	CONNECT(ANY, CHECKER);
	ADD(.ceiling = READ_ONLY);
	ASSERT_EQ(0, publish(server, "lmos", TARGETS({ "a", READ_ONLY }, { "a", DESTRUCTIVE },
						     { "a", READ_ONLY })));
	REFUSED(client, RULE_CEILING, REQUEST, .protocol = LMOS, .method = "invokeAction",
		.scope = "a", .label = READ_ONLY);
	DISCOVERS({ });
}

TEST_F(pair, bad_catalog_changes_nothing)
{
	static const struct target bad[] = {
		{ "", READ_ONLY }, { "\xff", READ_ONLY }, { "a", 0 }, { "a", DESTRUCTIVE + 1 },
		{ "a", READ_ONLY, NPAMP_TARGET_EVENT + 1 },
	};
	struct catalog *catalog;

	MUST(lamp_is_served());
	for_each(target, bad) {
		EXPECT_GT(0, publish(server, "lmos", TARGETS(LOOK, *target)))
			TH_LOG("row %td", target - bad);
	}
	EXPECT_GT(0, publish(server, "absent", TARGETS(LOOK)));
	for (int fault = 0; fault < 7; fault++) {
		catalog = catalog_begin("lmos");
		catalog_add((struct target)LOOK);
		catalog->size += (fault == 0) - (fault == 1);
		catalog->head.count += (fault == 2) - (fault == 3);
		catalog->head.flags |= fault == 4 ? 2 : 0;
		catalog->head.serial = fault == 5;
		if (fault == 6)
			memset(catalog->head.protocol, 'x', NPAMP_NAME_SIZE);
		EXPECT_GT(0, catalog_set(server))
			TH_LOG("fault %d", fault);
	}
	DISCOVERS(LAMP);
}

TEST_F(pair, as_many_targets_as_the_limit)
{
	CONNECT(ANY, CHECKER);
	ASSERT_EQ(0, publish_many(server, "lmos", NPAMP_MAX_TARGETS, READ_ONLY));
	EXPECT_GT(0, publish_many(server, "lmos", NPAMP_MAX_TARGETS + 1, READ_ONLY));
	ADD(.ceiling = READ_ONLY);
	EXPECT_EQ(NPAMP_MAX_TARGETS, discover(client, "lmos")->head.count);
	ADMIT(.protocol = LMOS, .method = "invokeAction", .scope = "t65535", .label = READ_ONLY);
	REFUSED(client, RULE_CEILING, REQUEST, .protocol = LMOS, .method = "invokeAction",
		.scope = "t65536", .label = READ_ONLY);
}

static int publish_octets(size_t size)
{
	struct catalog *catalog = catalog_begin("lmos");
	char name[256];

	while (catalog->size < size) {
		size_t left = size - catalog->size - sizeof(struct npamp_target);

		sprintf(name, "%0*u", left > 255 ? 200 : (int)left, catalog->head.count);
		catalog_add((struct target){ name, READ_ONLY });
	}
	return catalog_set(server);
}

TEST_F(pair, as_many_octets_as_the_limit)
{
	CONNECT(ANY, CHECKER);
	ASSERT_EQ(0, publish_octets(NPAMP_MAX_CATALOG));
	EXPECT_GT(0, publish_octets(NPAMP_MAX_CATALOG + 1));
	EXPECT_EQ(NPAMP_MAX_CATALOG, discover(client, "lmos")->size);
}

TEST_F(pair, operator_lists_each_listeners_targets)
{
	int other = listen_as(0, "many", CHECKER), lamps = 0;

	MUST(lamp_is_served());
	ASSERT_EQ(0, publish_many(other, "lmos", 3000, IDEMPOTENT));
	ASSERT_EQ(3005, listing(NPAMP_CMD_CATALOG_GET));
	for (int row = 0; row < listed.count; row++) {
		if (strcmp(listed_text(row, NPAMP_A_TARGET_NAME), "hot"))
			continue;
		lamps++;
		EXPECT_STREQ("lamp", listed_service(row, NPAMP_A_TARGET_SERVICE));
		EXPECT_STREQ("lmos", listed_text(row, NPAMP_A_TARGET_PROTOCOL));
		EXPECT_EQ(NPAMP_TARGET_EVENT, listed_number(row, NPAMP_A_TARGET_KIND));
		EXPECT_EQ(IDEMPOTENT, listed_number(row, NPAMP_A_TARGET_EFFECT));
	}
	EXPECT_EQ(1, lamps);
}

#define MANY	3000

static void count_and_republish(struct nlattr **attrs, struct nlmsghdr *reply, void *arg)
{
	int *rows = arg;

	if (++*rows % 200 == 0 && *rows < 4 * MANY)
		publish_many(listener, "lmos", MANY, READ_ONLY);
}

TEST_F(pair, listing_ends_though_the_catalog_keeps_changing)
{
	int rows = 0;

	listener = listen_as(0, "many", CHECKER);
	ASSERT_EQ(0, publish_many(listener, "lmos", MANY, READ_ONLY));
	control_dump(NPAMP_CMD_CATALOG_GET, count_and_republish, &rows);
	EXPECT_LT(200, rows);
	EXPECT_GE(2 * MANY, rows);
}

TEST_F(pair, rule_for_a_target_is_listed_checked_and_bounded)
{
	static const char *const bad[] = { "", "\xff", "/a/../b", "/a?b" };
	char name[300];

	ADD(.target = "/a/b");
	ADD(.target = "look", .ceiling = READ_ONLY);
	EXPECT_EQ(1, rule_check(RULE(.uid = AGENT, .protocol = "http", .method = "GET",
				     .target = "/a/b/c")));
	EXPECT_EQ(0, rule_check(RULE(.uid = AGENT, .protocol = "http", .method = "GET",
				     .target = "/a/bc")));
	EXPECT_EQ(2, rule_check(RULE(.uid = AGENT, .protocol = "lmos", .method = "invokeAction",
				     .target = "look")));
	ASSERT_EQ(2, listing(NPAMP_CMD_RULE_GET));
	EXPECT_STREQ("look", listed_text(1, NPAMP_A_RULE_TARGET));

	/* A rule that could never match would leave its author unprotected. */
	for_each(target, bad)
		EXPECT_TRUE((rule_add(RULE(.target = *target)) && control_explained) ||
			    complain("row %td", target - bad));
	sprintf(name, "%0256d", 0);
	EXPECT_TRUE(rule_add(RULE(.target = name)) && control_explained);
	ADD(.target = name + 1);
}

TEST_F(pair, listeners_catalog_goes_by_its_agreement_and_not_by_the_order_of_adding)
{
	listener = listen_as(0, "late", END(.only = "opaque"));
	MUST(rpc_agreements_add());
	MUST(pair_join(new_socket(), 0, listener, "late") && configure(client, RPC_CHECKER));
	ASSERT_EQ(0, add_protocol(listener, "lmos", NPAMP_PROTOCOL_CHECKS(NPAMP_CLASS_LMOS)));
	ASSERT_EQ(0, add_protocol(listener, "mcp", NPAMP_PROTOCOL_CHECKS(NPAMP_CLASS_MCP)));
	ASSERT_EQ(0, add_protocol(server, "mcp", NPAMP_PROTOCOL_CHECKS(NPAMP_CLASS_MCP)));
	ASSERT_EQ(0, add_protocol(server, "lmos", NPAMP_PROTOCOL_CHECKS(NPAMP_CLASS_LMOS)));
	ASSERT_EQ(0, publish(listener, "lmos", TARGETS({ "action", READ_ONLY })));
	ASSERT_EQ(0, publish(listener, "mcp", TARGETS({ "tool", IDEMPOTENT })));

	MUST(discovers(client, "lmos", TARGETS({ "action", READ_ONLY })));
	MUST(discovers(client, "mcp", TARGETS({ "tool", IDEMPOTENT })));
}

TEST_HARNESS_MAIN
