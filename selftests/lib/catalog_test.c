// SPDX-License-Identifier: GPL-2.0
/* Targets and catalogs: what a service publishes, and what its library then checks. */
#include <kselftest_harness.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "../kernel/lib/control.h"
#include "lamp.h"

#define READ_ONLY	NPAMP_EFFECT_READ_ONLY
#define DESTRUCTIVE	NPAMP_EFFECT_DESTRUCTIVE

/* The service has the lamp's description, and the client has none. */
FIXTURE(lamp) {
	int listener;
};

FIXTURE_SETUP(lamp)
{
	const struct npamp_options options = { .protocol = "lmos", .things = things() };

	agree();
	self->listener = npamp_listen("@lamp", &options, &why);
	client = npamp_connect("@lamp", OPTIONS(.protocol = "lmos"), &why);
	server = npamp_accept(self->listener, &options, &why);
	ASSERT_TRUE(client && server);
}

FIXTURE_TEARDOWN(lamp)
{
	delete_rules();
}

/* The targets that the client can discover, each with the first letter of its effect. */
static struct npamp_span discovered(void)
{
	const struct npamp_target *target = NULL;
	const struct npamp_catalog *catalog;
	struct npamp_span list = OCTETS("");

	if (npamp_discover(client, &catalog, &why))
		return npamp_str(why.text);
	while ((target = npamp_catalog_next(catalog, target)))
		list = format("%s%.*s=%c ", list.ptr, target->name_len, target->name,
			      *npamp_effect_name(target->effect));
	return catalog ? list : OCTETS("none");
}

/* A request that is written past the client's library, as an agent may write it. */
static int forge(const char *method, const char *scope, int label, struct npamp_span body)
{
	struct npamp_record rec = {
		.len = sizeof(rec) + strlen(method) + strlen(scope) + body.len,
		.header_len = sizeof(rec), .kind = NPAMP_REQUEST, .label = label,
		.method_len = strlen(method), .scope_len = strlen(scope),
	};
	struct iovec parts[] = {
		{ &rec, sizeof(rec) }, { (void *)method, rec.method_len },
		{ (void *)scope, rec.scope_len }, { (void *)body.ptr, body.len },
	};

	return writev(npamp_fd(client), parts, ARRAY_SIZE(parts)) < 0 ? errno : 0;
}

static void note_reported(struct nlattr **attrs, struct nlmsghdr *reply, void *latest)
{
	struct nlattr *target = attrs[NPAMP_A_REFUSAL_TARGET];
	int reason = nla_get_u16(attrs[NPAMP_A_REFUSAL_REASON]);

	if (attrs[NPAMP_A_REFUSAL_REPORTED])
		*(struct npamp_span *)latest = format("%s %.*s", npamp_reason_name(reason),
						      target ? nla_len(target) : 0,
						      target ? (char *)nla_data(target) : "");
}

/* The reason and the target of the latest refusal that an application has reported. */
static struct npamp_span reported(void)
{
	struct npamp_span latest = {};

	control_dump(NPAMP_CMD_REFUSAL_GET, note_reported, &latest);
	return latest;
}

TEST_F(lamp, client_labels_from_the_services_catalog)
{
	EXPECT_TRUE(is("peek=r reset=i toggle=n on=r hot=i ", discovered()));
	ask("invokeAction", "m1", "'action':'peek'");
	EXPECT_TRUE(got->label == READ_ONLY && is("peek", got->scope));
	EXPECT_TRUE(got->target_kind == NPAMP_TARGET_ACTION && is("peek", got->target));
	ask("invokeAction", "m2", "'action':'toggle'");
	EXPECT_EQ(NPAMP_EFFECT_NON_IDEMPOTENT_WRITE, got->label);

	put(client, MSG(.body = lmos("invokeAction", "m3", "'action':'absent'")));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_TRUE(says(got->failure, "npampctl discover"));
}

TEST_F(lamp, read_only_rule_admits_the_safe_action_alone)
{
	ASSERT_TRUE(is("peek=r reset=i toggle=n on=r hot=i ", discovered()));
	add_rule(NULL, READ_ONLY, 0);
	EXPECT_TRUE(is("peek=r on=r ", discovered()));
	ask("invokeAction", "m", "'action':'peek'");
	EXPECT_EQ(EACCES, forge("invokeAction", "toggle", READ_ONLY,
				lmos("invokeAction", "m", "'action':'toggle'")));

	/* The kernel is told of the safe action, and the message invokes the other. */
	ASSERT_EQ(0, forge("invokeAction", "peek", READ_ONLY,
			   lmos("invokeAction", "m", "'action':'toggle'")));
	ASSERT_EQ(NPAMP_FAILED, take(server));
	EXPECT_EQ(NPAMP_E_SAFETY_POLICY, raw_take(client, NULL)->error);
	EXPECT_TRUE(is("target toggle", reported()));
}

TEST_F(lamp, no_spelling_hides_the_real_target)
{
	static const char *const lies[][2] = {
		{ "readProperty", "'name':'secret'" },
		{ "readProperty", "" },
		{ "readProperty", "'action':'on','name':'secret'" },
		{ "readProperty", "'event':'on','property':'secret'" },
		{ "readProperty", "'property':'on','name':'secret'" },
		{ "readProperty", "'property':['secret'],'name':'on'" },
		{ "readProperty", "'name':'on','Name':'secret'" },
		{ "readProperty", "'name':'on','n\\u0061me':'secret'" },
		{ "readProperty", "'name':'on\\u0000'" },
		{ "readProperty", "'name':'On'" },
		{ "request", "'operation':'readProperty','property':'on'" },
		{ "request",
		  "'operation':'readProperty','name':'on','Operation':'readallproperties'" },
	};

	add_rule("on", DESTRUCTIVE, 0);
	add_rule(NULL, 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(lies); i++) {
		ASSERT_EQ(0, forge("readProperty", "on", READ_ONLY,
				   lmos(lies[i][0], "m", lies[i][1])));
		ASSERT_EQ(NPAMP_FAILED, take(server))
			TH_LOG("%s", lies[i][1]);
		EXPECT_EQ(NPAMP_ERROR, raw_take(client, NULL)->kind);
	}
	ask("readProperty", "m", "'name':'\\u006fn'");
}

TEST_F(lamp, later_event_and_resume_keep_to_their_targets)
{
	__s64 mine, theirs;

	add_rule("hot", DESTRUCTIVE, 0);
	add_rule(NULL, 0, 0);
	mine = ask("subscribeEvent", "m", "'event':'hot'");
	theirs = got->exchange;
	put(server, MSG(.exchange = theirs, .compose = true, .resumable = true));
	ASSERT_EQ(NPAMP_EVENT, take(client));
	ASSERT_EQ(0, npamp_resume(client, mine, 0, &why));
	EXPECT_EQ(0, take(server));
	EXPECT_TRUE(take(client) == NPAMP_EVENT && got->event_id == 1);

	put(client, MSG(.exchange = mine, .scope = OCTETS("hot"), .label = READ_ONLY,
			.body = lmos("invokeAction", "m", "'action':'peek'")));
	EXPECT_EQ(NPAMP_FAILED, take(server));
	EXPECT_TRUE(is("target peek", reported()));
}

TEST_F(lamp, own_scope_passes_where_no_rule_names_a_target)
{
	deliver(MSG(.body = lmos("readProperty", "m1", "'name':'on'"), .scope = OCTETS("lamp")),
		NULL);
	EXPECT_TRUE(is("lamp", got->scope) && is("on", got->target));
	deliver(MSG(.body = lmos("readProperty", "m2", format("'name':'%0300d'", 0).ptr)), NULL);
	EXPECT_TRUE(!got->scope.len && got->target.len == 300);
}

TEST_F(lamp, refusals_of_the_library_join_the_history)
{
	forge("invokeAction", "", READ_ONLY, lmos("invokeAction", "m", "'action':'toggle'"));
	ASSERT_EQ(NPAMP_FAILED, take(server));
	EXPECT_TRUE(is("underlabelled toggle", reported()));
	forge("readProperty", "", READ_ONLY, OCTETS("{"));
	ASSERT_EQ(NPAMP_FAILED, take(server));
	EXPECT_TRUE(is("message ", reported()));

	ask("readProperty", "m", "'name':'on'");
	EXPECT_EQ(0, npamp_report(server, got, NPAMP_R_BUSY, 0));
	EXPECT_TRUE(is("busy on", reported()));
}

TEST_F(lamp, catalog_of_one_connection_can_be_replaced)
{
	struct npamp_catalog *catalog = npamp_catalog_new();

	ASSERT_TRUE(is("peek=r reset=i toggle=n on=r hot=i ", discovered()));
	for (int i = 0; i < 3000; i++)
		npamp_catalog_add(catalog, NPAMP_TARGET_ACTION, format("a%d", i % 2000),
				  READ_ONLY + i / 2000, NULL);
	ASSERT_EQ(0, npamp_set_catalog(server, catalog, &why));
	ASSERT_EQ(0, npamp_discover(client, (const struct npamp_catalog **)&catalog, &why));
	EXPECT_EQ(READ_ONLY + 1, npamp_catalog_effect(catalog, NPAMP_TARGET_ACTION, OCTETS("a0")));
	EXPECT_EQ(READ_ONLY, npamp_catalog_effect(catalog, NPAMP_TARGET_ACTION, OCTETS("a1999")));
	EXPECT_EQ(0, npamp_catalog_effect(catalog, NPAMP_TARGET_EVENT, OCTETS("a0")));
	ASSERT_EQ(0, npamp_set_catalog(server, NULL, &why));
	EXPECT_TRUE(is("peek=r reset=i toggle=n on=r hot=i ", discovered()));
	ASSERT_EQ(0, npamp_publish(self->listener, NULL, &why));
	EXPECT_TRUE(is("none", discovered()));
}

TEST_F(lamp, catalog_past_the_limit_is_refused)
{
	struct npamp_catalog *catalog = npamp_catalog_new();

	EXPECT_EQ(-EINVAL, npamp_catalog_add(catalog, NPAMP_TARGET_ACTION, pattern(256), READ_ONLY,
					     &why));
	for (int i = 0; i < NPAMP_MAX_TARGETS; i++)
		npamp_catalog_add(catalog, NPAMP_TARGET_ACTION, format("%d", i), READ_ONLY, NULL);
	EXPECT_EQ(0, npamp_publish(self->listener, catalog, &why));
	npamp_catalog_add(catalog, NPAMP_TARGET_ACTION, OCTETS("more"), READ_ONLY, NULL);
	EXPECT_EQ(-E2BIG, npamp_publish(self->listener, catalog, &why));
	EXPECT_TRUE(says(&why, "at most 65536 targets"));
}

TEST_F(lamp, service_learns_who_is_calling)
{
	struct npamp_caller_info caller;

	ASSERT_EQ(0, npamp_caller(server, &caller, &why));
	EXPECT_TRUE(caller.uid == getuid() && caller.pid == getpid());
	EXPECT_TRUE(!*caller.peer && *caller.cgroup == '/');
}

TEST_F(lamp, rate_says_when_to_retry)
{
	add_rule(NULL, DESTRUCTIVE, 1);
	ask("readProperty", "m1", "'name':'on'");
	put(client, MSG(.body = lmos("readProperty", "m2", "'name':'on'")));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_TRUE(got->failure->reason == NPAMP_R_RATE && got->failure->sys_errno == EDQUOT);
	EXPECT_TRUE(got->failure->retry_safe && says(got->failure, " ms)"));
	EXPECT_GT(got->failure->retry_after_ms, 3000000);
	EXPECT_LT(got->failure->retry_after_ms, 3601000);
}

TEST_HARNESS_MAIN
