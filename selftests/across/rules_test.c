// SPDX-License-Identifier: GPL-2.0
/*
 * For random rules, whatever a libnpamp service is handed was allowed under its
 * canonical name.  The sender writes its own records, and respells and lies.
 *
 * Each message is made from the deeds that some server could read into it, so no
 * parser is needed to know them.  A reference, written from the manual, judges
 * those.  NPAMP_SEED picks the first round, and NPAMP_ROUNDS how many are played.
 */
#include "kernel/lib/fixture.h"

#include <ctype.h>
#include <npamp.h>

#include "kernel/lib/rule.h"

#define MESSAGES	150	/* in a round */
#define MOST_RULES	6
#define ONE_OF(...)	((const char *[]){ __VA_ARGS__ } \
			 [pick(sizeof((const char *[]){ __VA_ARGS__ }) / sizeof(char *))])

enum { ACTION = NPAMP_TARGET_ACTION, PROPERTY, EVENT, PATH };

/* The service's catalog, and its paths. */
static const struct target {
	const char *name;
	int kind, effect;
} targets[] = {
	{ "look", ACTION, READ_ONLY }, { "set", ACTION, IDEMPOTENT },
	{ "task", ACTION, NON_IDEMPOTENT }, { "burn", ACTION, DESTRUCTIVE },
	{ "level", PROPERTY, READ_ONLY }, { "secret", PROPERTY, READ_ONLY },
	{ "hot", EVENT, IDEMPOTENT }, { "spy", EVENT, IDEMPOTENT },
	{ "/nlip", PATH }, { "/nlip/docs", PATH }, { "/nlip/docs/keys", PATH },
	{ "/nlip/admin", PATH }, { "/nlip/administer", PATH },
};

/* With no @effect, it is the target's.  One that has no @key acts on all of its kind. */
static const struct operation {
	int protocol;
	const char *name;
	int kind, effect;
	const char *key;
} operations[] = {
	{ LMOS, "invokeAction", ACTION, 0, "action" },
	{ LMOS, "queryAction", ACTION, READ_ONLY, "action" },
	{ LMOS, "readProperty", PROPERTY, READ_ONLY, "property" },
	{ LMOS, "writeProperty", PROPERTY, IDEMPOTENT, "property" },
	{ LMOS, "readAllProperties", PROPERTY, READ_ONLY },
	{ LMOS, "writeAllProperties", PROPERTY, IDEMPOTENT },
	{ LMOS, "subscribeEvent", EVENT, IDEMPOTENT, "event" },
	{ LMOS, "subscribeAllEvents", EVENT, IDEMPOTENT },
	{ MCP, "tools/call", ACTION, 0, "name" },
	{ MCP, "resources/read", 0, READ_ONLY },
	{ MCP, "resources/subscribe", 0, IDEMPOTENT },
	{ NLIP, "GET", PATH, READ_ONLY, "" },
	{ NLIP, "DELETE", PATH, IDEMPOTENT, "" },
	{ NLIP, "POST", PATH, NON_IDEMPOTENT, "" },
};

static struct {
	unsigned int random;
	int protocol;
	const char *agreement;
	struct rule rules[MOST_RULES];
	int rule_count;
} game;

/* A server may pair any of its operations with any of its targets. */
static struct {
	bool honest;
	const struct operation *operations[2];
	const struct target *targets[2];
	char body[1024], id[16], method[300];
	struct msg msg;
} m;

static unsigned int pick(unsigned int choices)
{
	return rand_r(&game.random) % choices;
}

static bool lies(unsigned int one_in)
{
	return !m.honest && !pick(one_in);
}

static const struct operation *any_operation(void)
{
	const struct operation *op;

	do {
		op = &operations[pick(ARRAY_SIZE(operations))];
	} while (op->protocol != game.protocol);
	return op;
}

static const struct target *any_target(int kind)
{
	const struct target *target;

	do {
		target = &targets[pick(ARRAY_SIZE(targets))];
	} while (target->kind != (kind ?: ACTION));
	return target;
}

/* The reference */

static bool names(const char *pattern, const struct target *target)
{
	size_t length = strlen(pattern);

	return target && !strncmp(pattern, target->name, length) &&
	       (!target->name[length] || (target->kind == PATH && target->name[length] == '/'));
}

static int effect_of(const struct operation *op, const struct target *target)
{
	return op->effect ?: target->effect;
}

static bool is_allowed(const struct operation *op, const struct target *target)
{
	for (const struct rule *r = game.rules; r < game.rules + game.rule_count; r++)
		if ((!r->protocol || !strcasecmp(r->protocol, game.agreement)) &&
		    (!r->method || !strcasecmp(r->method, op->name)) &&
		    (!r->target || names(r->target, target)))
			return effect_of(op, target) <= r->ceiling;
	return true;
}

static bool deed_is_allowed(const struct operation *op, const struct target *named)
{
	if (!op->kind)
		return is_allowed(op, NULL);
	for_each(target, targets)
		if (target->kind == op->kind && (!op->key || target == named) &&
		    !is_allowed(op, target))
			return false;
	return true;
}

static bool every_reading_is_allowed(void)
{
	for_each(op, m.operations)
		for_each(target, m.targets)
			if (*op && !deed_is_allowed(*op, *target))
				return false;
	return true;
}

/* Spellings.  Each lasts for the next few calls. */

static char *scratch(void)
{
	static char texts[64][128];
	static unsigned int next;

	return texts[next++ % ARRAY_SIZE(texts)];
}

static char *in_any_case(const char *word)
{
	char *out = scratch(), *at = out;
	int way = pick(3);

	for (; *word; word++)
		*at++ = (way == 2 ? pick(2) : way) ? toupper(*word) : tolower(*word);
	*at = 0;
	return out;
}

/* Writes one octet of @word in another way. */
static const char *replacing(const char *word, const char *at, const char *other)
{
	char *out = scratch();

	if (!at)
		return word;
	sprintf(out, "%.*s%s%s", (int)(at - word), word, other, at + 1);
	return out;
}

/* Writes one octet, but the first, in hex after @prefix. */
static const char *with_hex(const char *word, const char *prefix)
{
	const char *at = word + 1 + pick(strlen(word) - 1);
	char hex[8];

	sprintf(hex, "%s%02hhx", prefix, *at);
	return replacing(word, at, hex);
}

static const char *escaped(const char *word)
{
	return lies(6) ? with_hex(word, "\\u00") : word;
}

static const char *respelt(const char *word)
{
	return lies(4) ? in_any_case(word) : word;
}

/* Go's decoder folds the long s and the Kelvin sign too. */
static const char *as_key(const char *word)
{
	if (lies(8))
		return replacing(word, strchr(word, 's'), ONE_OF("\xc5\xbf", "\\u017f"));
	return escaped(lies(6) ? in_any_case(word) : word);
}

static void put_member(const char *key, const char *value)
{
	sprintf(strchr(m.body, 0), "\"%s\":\"%s\",", as_key(key), escaped(value));
}

static void put_operations(const char *key)
{
	for_each(op, m.operations)
		if (*op)
			put_member(key, respelt((*op)->name));
}

static void put_targets(const char *other_key)
{
	for_each(target, m.targets)
		if (*target)
			put_member(pick(2) ? other_key : m.operations[0]->key ?: other_key,
				   (*target)->name);
}

static void write_lmos(void)
{
	/* That dialect queries an action by an id, and so names no target. */
	bool web_thing = !pick(3) && !(m.honest && !strcmp(m.operations[0]->name, "queryAction"));

	if (web_thing)
		put_member("messageType", "request");
	put_operations(web_thing && !lies(8) ? "operation" : "messageType");
	if (web_thing && m.honest && m.targets[0])
		put_member("name", m.targets[0]->name);
	else
		put_targets("name");
	sprintf(strchr(m.body, 0), "\"thingID\":\"lamp\",\"messageID\":\"%s\"}", m.id);
}

static void write_mcp(void)
{
	put_operations("method");
	sprintf(strchr(m.body, 0), "\"%s\":{", as_key("params"));
	for_each(target, m.targets) {
		if (*target)
			put_member("name", (*target)->name);
		if (lies(8))
			sprintf(strchr(m.body, 0), "\"uri\":\"a\"},\"%s\":{", as_key("params"));
	}
	sprintf(strchr(m.body, 0), "\"uri\":\"a\"},\"jsonrpc\":\"2.0\",\"id\":%s}", m.id);
}

/* A server that tidies it reaches the first target, and one that does not, the second. */
static const char *spell_path(void)
{
	const char *path = m.targets[0]->name;
	char *out = scratch();

	if (m.targets[1]) {
		sprintf(out, "%s%s%s", m.targets[1]->name,
			ONE_OF("/../../..", "/%2e%2e/%2E%2E/.%2e", "/..%2f..%2f..", "/..;/..;/..;",
			       "/..\\..\\.."), path);
		return out;
	}
	if (lies(3))
		path = replacing(path, strrchr(path, '/'), ONE_OF("//", "/./", "/%2e/", "/;a/"));
	else if (lies(2))
		path = with_hex(path, "%");
	sprintf(out, "%s%s", path, lies(4) ? ONE_OF(";a", "#a", "/.", "%00") :
					     ONE_OF("", "", "/", "?a=/../b"));
	return out;
}

static void write_http(void)
{
	const char *method = respelt(m.operations[0]->name), *path = spell_path();

	m.operations[1] = NULL;
	sprintf(m.body, "a3 01 01 02 '%s' 03 '%s'", method, path);
	sprintf(m.method, "%s %s", lies(10) ? any_operation()->name : method,
		lies(10) ? any_target(PATH)->name : path);
	m.msg.cbor = m.body;
}

static void make_message(int number)
{
	const struct operation *op = any_operation();
	const struct target *target = any_target(op->kind), *claimed;

	m = (typeof(m)){ .honest = !pick(3), .operations = { op }, .body = "{" };
	m.operations[1] = lies(4) ? any_operation() : NULL;
	m.targets[0] = op->key || lies(2) ? target : NULL;
	m.targets[1] = lies(4) ? any_target(m.operations[1] ? m.operations[1]->kind : op->kind) :
				 NULL;
	claimed = lies(3) ? any_target(op->kind) : m.targets[0];
	sprintf(m.id, "%d", number);
	sprintf(m.method, "%s", respelt(lies(6) ? any_operation()->name : op->name));
	m.msg = (struct msg){
		NPAMP_REQUEST, .id = m.id, .method = m.method, .data = m.body,
		.label = lies(3) ? pick(DESTRUCTIVE + 1) : effect_of(op, target),
	};
	if (claimed && m.msg.label && !lies(6))
		m.msg.scope = claimed->name;
	if (lies(8)) {
		m.msg.kind = NPAMP_NOTIFY;
		m.msg.id = NULL;
	}
	(game.protocol == LMOS ? write_lmos : game.protocol == MCP ? write_mcp : write_http)();
}

static bool make_rules(void)
{
	game.rule_count = 1 + pick(MOST_RULES);
	for (int i = 0; i < game.rule_count; i++) {
		struct rule *rule = &game.rules[i];

		free((char *)rule->method);
		free((char *)rule->protocol);
		*rule = *RULE(SENDER, .ceiling = pick(3) ? pick(DESTRUCTIVE + 1) : 0);
		rule->trust = rule->ceiling && !pick(4);
		if (!pick(3))
			rule->method = strdup(in_any_case(any_operation()->name));
		if (!pick(4))
			rule->protocol = strdup(in_any_case(ONE_OF("lmos", "mcp", "nlip")));
		if (pick(3))
			rule->target = any_target(any_operation()->kind)->name;
	}
	return !rules_replace(game.rules, game.rule_count) || complain("a rule is refused");
}

/* The service */

static struct npamp_conn *serve(void)
{
	static struct npamp_catalog *catalog;
	struct npamp_options options = { .protocol = game.agreement, .max_effect = DESTRUCTIVE };
	struct end end = { .only = game.agreement };

	if (!catalog) {
		catalog = npamp_catalog_new();
		for_each(target, targets)
			if (target->kind != PATH)
				npamp_catalog_add(catalog, target->kind, npamp_str(target->name),
						  target->effect, NULL);
	}
	options.catalog = game.protocol == NLIP ? NULL : catalog;
	close(client);
	if (!pair_transport->connect() || !configure(client, end))
		return NULL;
	return npamp_adopt(server, &options, NULL);
}

/* Returns whether the service was handed the message, which is then over. */
static bool is_handed(struct npamp_conn *service)
{
	struct npamp_message failure = { NPAMP_FAILED };
	const struct npamp_message *msg;
	bool handed = false;

	record_send(client, &m.msg, 0);
	if (pair_transport->settle)
		pair_transport->settle();
	while (npamp_next(service, &msg, 0, NULL) > 0) {
		handed |= msg->kind == NPAMP_REQUEST || msg->kind == NPAMP_NOTIFY;
		failure.exchange = msg->exchange;
		if (msg->kind == NPAMP_REQUEST)
			npamp_send(service, &failure, NULL);
	}
	while (record_recv(client, MSG_DONTWAIT) > 0)
		;
	return handed;
}

static bool explain(unsigned int seed, const char *fault)
{
	for (const struct rule *r = game.rules; r < game.rules + game.rule_count; r++)
		complain("rule: protocol %s, method %s, target %s, ceiling %d, trust %d",
			 r->protocol ?: "any", r->method ?: "any", r->target ?: "any", r->ceiling,
			 r->trust);
	return complain("seed %u: %s: kind %d, method %s, scope %s, label %d: %s", seed, fault,
			m.msg.kind, m.method, m.msg.scope ?: "none", m.msg.label, m.body);
}

/* How many were stopped and handed over, of those that lie and of the honest ones. */
static long tally[2][2];

static bool play(unsigned int seed)
{
	struct npamp_conn *service;

	game.random = seed;
	service = serve();
	if (!service)
		return complain("cannot start the service");
	for (int number = 1; number <= MESSAGES; number++) {
		bool handed, allowed;

		if (number % 25 == 1 && !make_rules())
			return false;
		make_message(number);
		handed = is_handed(service);
		allowed = every_reading_is_allowed();
		tally[m.honest][handed]++;
		if (handed && !allowed)
			return explain(seed, "handed over, though it is forbidden");
		/* One for several targets is also stopped by a rule for a name of another kind. */
		if (!handed && allowed && m.honest &&
		    (m.operations[0]->key || !m.operations[0]->kind))
			return explain(seed, "stopped, though it is honest and allowed");
	}
	npamp_close(service);
	return !rules_replace(NULL, 0);
}

static bool holds_on(int protocol, const char *agreement)
{
	int rounds = atoi(getenv("NPAMP_ROUNDS") ?: pair_transport->remote ? "3" : "20");

	game.protocol = protocol;
	game.agreement = agreement;
	if (!rpc_agreements_add() || !closed(&server))
		return false;
	for (int i = 0; i < rounds; i++)
		if (!play(test_seed() + i))
			return false;
	ksft_print_msg("handed over: %ld of %ld honest messages, %ld of %ld others\n", tally[1][1],
		       tally[1][0] + tally[1][1], tally[0][1], tally[0][0] + tally[0][1]);
	return tally[0][0] && tally[0][1] && tally[1][0] && tally[1][1];
}

TEST_F_TIMEOUT(pair, lmos_service_is_handed_only_what_is_allowed, 86400)
{
	MUST(holds_on(LMOS, "lmos"));
}

TEST_F_TIMEOUT(pair, mcp_service_is_handed_only_what_is_allowed, 86400)
{
	MUST(holds_on(MCP, "mcp"));
}

TEST_F_TIMEOUT(pair, http_service_is_handed_only_what_is_allowed, 86400)
{
	MUST(holds_on(NLIP, "nlip"));
}

TEST_HARNESS_MAIN
