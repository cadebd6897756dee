// SPDX-License-Identifier: GPL-2.0
/* Rules on what a message acts on.  The sender writes its own records. */
#include "lib/fixture.h"

#include "lib/catalog.h"
#include "lib/rule.h"

#define ADD(...)	ASSERT_EQ(0, rule_add(RULE(SENDER, __VA_ARGS__)))
#define DENIED(...)	PEER_REFUSES(client, RULE_DENIED, REQUEST, .cookie = 9, __VA_ARGS__)
#define OVER(...)	PEER_REFUSES(client, RULE_CEILING, REQUEST, .cookie = 9, __VA_ARGS__)
#define PUBLISH(...)	ASSERT_EQ(0, publish(server, "lmos", TARGETS(__VA_ARGS__)))

#define ON(type, name, effect) \
	.protocol = LMOS, .method = type, .scope = name, .label = effect, .data = "{}"
#define INVOKE(name)	ON("invokeAction", name, NON_IDEMPOTENT)
#define CLAIM(name)	ON("invokeAction", name, READ_ONLY)
#define READ(name)	ON("readProperty", name, READ_ONLY)
#define READ_ALL(name)	ON("readAllProperties", name, READ_ONLY)
#define TARGETED	.flags = NPAMP_F_TARGETED

/* The receiver must be told to compare the scope with the message. */
#define RELIED_ON(...) do {				\
	SEND(client, REQUEST, __VA_ARGS__);		\
	RECV(server, REQUEST, __VA_ARGS__, TARGETED);	\
} while (0)

TEST_F(pair, denied_target_and_its_neighbours)
{
	static const char *const others[] = {
		"getForecast", "openvalve", "openValve2", "openValv", "openValve/x", " openValve",
	};

	CONNECT(ANY, CHECKER);
	ADD(.target = "openValve");
	DENIED(INVOKE("openValve"));
	DENIED(ON("INVOKEACTION", "openValve", DESTRUCTIVE));
	DENIED(ON("cancelAction", "openValve", IDEMPOTENT));
	PEER_REFUSES(client, RULE_DENIED, NOTIFY, INVOKE("openValve"));
	for_each(name, others)
		RELIED_ON(INVOKE(*name));
}

TEST_F(pair, allowed_target_and_nothing_else)
{
	CONNECT(ANY, CHECKER);
	ADD(.target = "getForecast", .ceiling = DESTRUCTIVE);
	ADD();
	RELIED_ON(INVOKE("getForecast"));
	DENIED(INVOKE("openValve"));
	DENIED(INVOKE("getforecast"));
	DENIED(INVOKE("getForecast/x"));
}

/* Each of these should name one target, and does not, or may act on others. */
static const struct msg unnamed[] = {
	{ INVOKE(NULL) },
	{ .protocol = LMOS, .method = "invokeAction", .data = "{}" },
	{ .protocol = LMOS, .method = "readProperty", .data = "{}" },
	{ READ_ALL(NULL) },
	{ READ_ALL("open") },
	{ ON("writeMultipleProperties", "open", IDEMPOTENT) },
	{ ON("subscribeAllEvents", "open", IDEMPOTENT) },
	{ ON("someNewType", "open", NON_IDEMPOTENT) },
	{ .protocol = OPAQUE, .scope = "open", .label = READ_ONLY },
	{ .protocol = STREAM, .scope = "open", .label = READ_ONLY },
};

static bool all_unnamed_are_denied(void)
{
	for_each(row, unnamed) {
		struct msg msg = *row;

		msg.kind = NPAMP_REQUEST;
		msg.cookie = 9;
		if (!peer_refuses(client, NPAMP_R_RULE_DENIED, &msg))
			return complain("row %td", row - unnamed);
	}
	return quiet(server);
}

TEST_F(pair, unnamed_target_is_stopped_by_each_denial)
{
	CONNECT(ANY, CHECKER);
	ADD(.target = "secret");
	MUST(all_unnamed_are_denied());
}

TEST_F(pair, unnamed_target_is_allowed_by_no_rule_that_names_one)
{
	CONNECT(ANY, CHECKER);
	ADD(.target = "open", .ceiling = DESTRUCTIVE);
	ADD();
	MUST(all_unnamed_are_denied());
}

TEST_F(pair, unnamed_target_meets_each_ceiling)
{
	CONNECT(ANY, CHECKER);
	ADD(.target = "open", .ceiling = DESTRUCTIVE);
	ADD(.target = "secret", .ceiling = READ_ONLY);
	OVER(ON("writeAllProperties", "open", IDEMPOTENT));
	OVER(INVOKE(NULL));
	ADMIT(READ_ALL(NULL));
	ADD(.target = "hidden");
	DENIED(READ_ALL(NULL));
}

TEST_F(pair, rule_for_a_target_still_needs_its_other_matches)
{
	CONNECT(ANY, CHECKER);
	ADD(.protocol = "lmos", .method = "writeProperty", .target = "level");
	DENIED(ON("writeProperty", "level", IDEMPOTENT));
	ADMIT(READ("level"));
	ADMIT(READ_ALL(NULL));
	ADMIT(.protocol = OPAQUE);
}

/* Otherwise a rule for the one method would be got round by the other. */
TEST_F(pair, write_to_several_is_a_write_to_each)
{
	CONNECT(ANY, CHECKER);
	ADD(.protocol = "lmos", .target = "level", .ceiling = READ_ONLY);
	OVER(ON("writeMultipleProperties", "colour", IDEMPOTENT));
	ADMIT(ON("writeProperty", "colour", IDEMPOTENT));
}

TEST_F(pair, scope_is_no_target_for_a_receiver_that_does_not_check_it)
{
	PUBLISH({ "look", READ_ONLY });
	ADD(.target = "secret");
	DENIED(INVOKE("look"));
	ASSERT_EQ(0, rule_del(1));
	ADD(.ceiling = READ_ONLY);
	OVER(CLAIM("look"));
	ADD(.target = "look", .ceiling = DESTRUCTIVE, .position = 1);
	OVER(CLAIM("look"));
}

TEST_F(pair, promise_for_another_mapping_counts_for_nothing)
{
	CONNECT(ANY, END(.only = "opaque", .ceiling = DESTRUCTIVE));
	ASSERT_EQ(0, add_protocol(server, "lmos", NPAMP_PROTOCOL_CHECKS_TYPE |
				  NPAMP_PROTOCOL_CHECKS(NPAMP_CLASS_MCP)));
	ASSERT_EQ(0, add_protocol(server, "stream", NPAMP_PROTOCOL_CHECKS(NPAMP_CLASS_STREAM)));
	ADD(.target = "secret");
	DENIED(INVOKE("look"));
	DENIED(.protocol = STREAM, .scope = "look", .label = READ_ONLY);
}

TEST_F(pair, scope_is_the_senders_own_where_no_rule_names_a_target)
{
	CONNECT(ANY, CHECKER);
	OPEN(INVOKE("anything"));
	ADD(.ceiling = NON_IDEMPOTENT);
	OPEN(INVOKE("anything"));
	OPEN(INVOKE(NULL));
	PUBLISH({ "look", READ_ONLY });
	OPEN(INVOKE("anything"));
	REFUSED(client, RECORD_RESERVED, REQUEST, INVOKE("look"), TARGETED);
}

TEST_F(pair, catalog_admits_a_safe_action_and_no_lie_admits_another)
{
	CONNECT(ANY, CHECKER);
	PUBLISH({ "look", READ_ONLY }, { "set", IDEMPOTENT }, { "burn", DESTRUCTIVE },
		{ "shared", READ_ONLY, NPAMP_TARGET_PROPERTY });
	ADD(.ceiling = READ_ONLY);
	RELIED_ON(CLAIM("look"));
	OVER(INVOKE("look"));
	OVER(CLAIM("set"));
	OVER(CLAIM("Look"));
	OVER(CLAIM("unlisted"));
	OVER(CLAIM("shared"));
	OVER(CLAIM(NULL));
	OVER(ON("writeProperty", "shared", IDEMPOTENT));
	OVER(ON("someNewType", "look", READ_ONLY));

	ADD(.ceiling = NON_IDEMPOTENT, .trust = true, .position = 1);
	ADMIT(CLAIM("set"));
	OVER(CLAIM("burn"));
}

TEST_F(pair, catalog_raises_the_effect_of_a_read_and_of_a_subscription)
{
	CONNECT(ANY, CHECKER);
	PUBLISH({ "next", NON_IDEMPOTENT, NPAMP_TARGET_PROPERTY },
		{ "drain", DESTRUCTIVE, NPAMP_TARGET_EVENT });
	ADD(.ceiling = IDEMPOTENT);
	OVER(READ("next"));
	OVER(ON("subscribeEvent", "drain", IDEMPOTENT));
}

TEST_F(pair, new_catalog_reaches_a_sender_that_was_admitted)
{
	CONNECT(ANY, CHECKER);
	ADD(.ceiling = READ_ONLY);
	for (int i = 0; i < 3; i++) {
		PUBLISH({ "look", READ_ONLY });
		RELIED_ON(CLAIM("look"));
		PUBLISH({ "look", NON_IDEMPOTENT });
		OVER(CLAIM("look"));
	}
}

/* The kernel remembers what it has allowed, so each step here follows a repeated success. */
TEST_F(pair, repeated_call_opens_the_way_for_no_other)
{
	CONNECT(ANY, CHECKER);
	PUBLISH({ "look", READ_ONLY }, { "peek", READ_ONLY }, { "open", NON_IDEMPOTENT });
	ADD(.target = "peek");
	ADD(.ceiling = READ_ONLY);
	for (int i = 0; i < 3; i++) {
		RELIED_ON(CLAIM("look"));
		DENIED(CLAIM("peek"));
		OVER(CLAIM("open"));
		OVER(CLAIM("unlisted"));
		OVER(INVOKE("look"));
	}

	RELIED_ON(CLAIM("look"));
	ASSERT_EQ(0, rules_replace(RULE(SENDER, .target = "look"), 1));
	DENIED(CLAIM("look"));

	ASSERT_EQ(0, rules_replace(RULE(SENDER, .ceiling = READ_ONLY), 1));
	for (int i = 0; i < 3; i++) {
		SEND(client, REQUEST, READ_ALL(NULL));
		RECV(server, REQUEST, READ_ALL(NULL));
		OVER(ON("readAllProperties", NULL, IDEMPOTENT));
		RELIED_ON(CLAIM("look"));
	}
	PUBLISH({ "look", DESTRUCTIVE });
	OVER(CLAIM("look"));
}

TEST_F(pair, senders_own_catalog_admits_nothing)
{
	CONNECT(CHECKER, CHECKER);
	ASSERT_EQ(0, publish(client, "lmos", TARGETS({ "burn", READ_ONLY })));
	ADD(.ceiling = READ_ONLY);
	OVER(CLAIM("burn"));
}

TEST_F(pair, later_event_is_judged_by_its_own_target)
{
	static const int kinds[] = { NPAMP_EVENT, NPAMP_END };
	static const char *const names[] = { "secret", NULL };
	__u64 cookie = 0;

	ADD(.target = "open", .ceiling = DESTRUCTIVE);
	ADD();
	for_each(kind, kinds) {
		for_each(name, names) {
			struct msg later = { *kind, .cookie = ++cookie, INVOKE(*name) };

			CONNECT(ANY, CHECKER);
			ADMIT(.cookie = cookie, INVOKE("open"));
			SEND(client, EVENT, .cookie = cookie, INVOKE("open"));
			RECV(server, EVENT, INVOKE("open"), TARGETED);
			MUST(peer_refuses(client, NPAMP_R_RULE_DENIED, &later));
		}
	}
}

#define RESUME_OF(name) \
	.cookie = 1, .id = "r", .method = "invokeAction", .scope = name, .label = NON_IDEMPOTENT

/* Whether a resume is refused.  Between hosts the refusal is the stream's outcome. */
static bool resume_is_stopped(const struct msg *resume)
{
	long outcome = record_send(client, resume, 0);

	if (outcome > 0 && (!pair_transport->remote || !pair_transport->settle()))
		return complain("the resume was taken");
	while (record_recv(server, MSG_DONTWAIT) > 0)
		if (got->kind == NPAMP_RESUME)
			return complain("the resume has arrived");
	return true;
}

static bool streams(const char *name, bool to_its_end)
{
	const int resumable = NPAMP_F_RESUMABLE;
	struct msg last = { to_its_end ? NPAMP_END : NPAMP_EVENT, .flags = resumable };
	const struct msg *request = MSG(REQUEST, .cookie = 1, .id = "r", INVOKE(name));

	if (!pair_connect(ANY, CHECKER) || !admitted(request))
		return false;
	last.handle = got->handle;
	if (!sent(server, &last))
		return false;
	last.handle = 0;
	last.cookie = 1;
	return received(client, &last);
}

/* A resume replays the opener's stream, whatever scope it gives itself. */
TEST_F(pair, resume_cannot_borrow_an_allowed_target)
{
	static const char *const names[] = { "secret", "open", NULL };

	for (int ended = 0; ended < 2; ended++) {
		for_each(name, names) {
			ASSERT_EQ(0, rules_replace(NULL, 0));
			MUST(streams("secret", ended));
			ADD(.target = "secret");
			EXPECT_TRUE(resume_is_stopped(MSG(RESUME, RESUME_OF(*name))))
				TH_LOG("ended: %d, scope: %s", ended, *name ?: "none");
		}
	}
}

TEST_F(pair, resume_of_an_allowed_target)
{
	ADD(.target = "open", .ceiling = DESTRUCTIVE);
	ADD(.protocol = "lmos");
	for (int ended = 0; ended < 2; ended++) {
		MUST(streams("open", ended));
		SEND(client, RESUME, RESUME_OF("open"));
		ASSERT_LT(0, record_recv(server, MSG_DONTWAIT));
		EXPECT_EQ(NPAMP_RESUME, got->kind);
	}
}

/* The method of the record is left out, so that the object alone gives the path. */
static struct msg *get(const char *path)
{
	static char object[9000];
	static struct msg msg;
	size_t size = cbor_build(object, "a3 01 01 02 'GET' 03"), length = strlen(path);

	if (length > 255) {
		object[size++] = 0x79;
		object[size++] = length >> 8;
	} else if (length > 23) {
		object[size++] = 0x78;
	}
	object[size++] = length > 23 ? length : 0x60 | length;
	memcpy(object + size, path, length);
	msg = *MSG(REQUEST, .protocol = HTTP, .data = object, .size = size + length);
	return &msg;
}

static bool path_denied(const char *path)
{
	struct msg *msg = get(path);

	msg->cookie = 9;
	return peer_refuses(client, NPAMP_R_RULE_DENIED, msg);
}

static const char *const inside_admin[] = {
	"/admin", "/admin/", "/admin/x", "/admin/x/y", "/admin?x", "/admin/?x=/public",
	"/admin?/../public", "/admin/50%25%20off",
};

static const char *const outside_admin[] = {
	"/", "/administrator", "/admi", "/public/admin", "/public?/admin", "/public?x=%2f..",
	"/public/a.b", "/public/..b", "/.well-known/x", "/public/a%20b",
};

/* A server may take each of these for /admin or something below it. */
static const char *const ambiguous[] = {
	"/public/../admin", "/./admin", "/public/%2e%2e/admin", "/public/.%2E/admin",
	"/public%2f..%2fadmin", "/admin%2Fx", "/public\\..\\admin", "/public/..%5cadmin",
	"//admin", "/%61dmin", "/adm%69n/x", "/public/..;/admin", "/admin;x", "/admin#x",
	"/admin%00", "/public/%252e%252e/admin", "/admin/..", "/admin/.",
};

TEST_F(pair, denied_path_matches_by_segments)
{
	ADD(.target = "/admin");
	for_each(path, inside_admin)
		EXPECT_ROW(*path, path_denied(*path));
	for_each(path, outside_admin)
		EXPECT_ROW(*path, admitted(get(*path)));
}

TEST_F(pair, allowed_path_matches_by_segments)
{
	ADD(.target = "/admin", .ceiling = READ_ONLY);
	ADD();
	for_each(path, inside_admin)
		EXPECT_ROW(*path, admitted(get(*path)));
	for_each(path, outside_admin)
		EXPECT_ROW(*path, path_denied(*path));
}

TEST_F(pair, no_spelling_of_a_path_passes_a_denial)
{
	ADD(.target = "/admin");
	for_each(path, ambiguous)
		EXPECT_ROW(*path, path_denied(*path));
}

TEST_F(pair, no_spelling_of_a_path_leaves_what_is_allowed)
{
	ADD(.target = "/public", .ceiling = READ_ONLY);
	ADD();
	for_each(path, ambiguous)
		EXPECT_ROW(*path, path_denied(*path));
}

TEST_F(pair, ambiguous_path_passes_where_no_rule_names_one)
{
	ADD(.ceiling = READ_ONLY);
	for_each(path, ambiguous)
		EXPECT_ROW(*path, opened(get(*path)));
}

/* The kernel does not see the path at which a session is opened. */
TEST_F(pair, session_may_be_at_any_path)
{
	ADD(.target = "/nlip", .ceiling = DESTRUCTIVE);
	ADD(.target = "/admin");
	DENIED(.protocol = NLIP, .scope = "/nlip", .label = NON_IDEMPOTENT);
}

TEST_F(pair, path_in_another_case_is_denied_and_never_allowed)
{
	ADD(.target = "/admin");
	ADD(.target = "/public", .ceiling = READ_ONLY);
	MUST(path_denied("/Admin/x"));
	ADD();
	MUST(path_denied("/Public/x"));
}

TEST_F(pair, root_path_covers_every_path)
{
	ADD(.target = "/");
	for_each(path, outside_admin)
		EXPECT_ROW(*path, path_denied(*path));
}

TEST_F(pair, path_is_the_objects_and_never_the_scope)
{
	struct msg *msg = get("/admin");

	CONNECT(ANY, CHECKER);
	ADD(.target = "/public", .ceiling = READ_ONLY);
	ADD();
	msg->cookie = 9;
	msg->label = READ_ONLY;
	msg->scope = "/public";
	MUST(peer_refuses(client, NPAMP_R_RULE_DENIED, msg));
	DENIED(READ("/public/x"));
}

TEST_F(pair, long_path_is_judged_to_its_end)
{
	char path[8200];

	ADD(.target = "/public", .ceiling = READ_ONLY);
	ADD();
	sprintf(path, "/public/%08000d", 0);
	MUST(admitted(get(path)));
	MUST(path_denied(strcat(path, "/../../admin")));
}

/* More than one socket remembers verdicts for, and alike in all but their ends. */
TEST_F(pair, verdicts_of_many_targets_are_kept_apart)
{
	static char names[40][256];
	struct rule rules[ARRAY_SIZE(names) / 2];

	CONNECT(ANY, CHECKER);
	for (int i = 0; i < ARRAY_SIZE(names); i++) {
		sprintf(names[i], "%0*d", i < 20 ? 9 : 255, i);
		rules[i / 2] = *RULE(SENDER, .target = names[i | 1]);
	}
	ASSERT_EQ(0, rules_replace(rules, ARRAY_SIZE(rules)));
	for (int i = 0; i < 2 * ARRAY_SIZE(names); i += 2) {
		ADMIT(INVOKE(names[i % ARRAY_SIZE(names)]));
		DENIED(INVOKE(names[i % ARRAY_SIZE(names) + 1]));
	}
}

TEST_HARNESS_MAIN
