// SPDX-License-Identifier: MIT
/* One LMOS message: its type, its ids and its effect. */
#include <errno.h>
#include <stdlib.h>

#include "lmos.h"
#include "scan.h"

#define READ	NPAMP_EFFECT_READ_ONLY
#define WRITE	NPAMP_EFFECT_IDEMPOTENT_WRITE
#define QUOTED	64	/* octets of a key that a message shows */

static const struct lmos_type types[] = {
	/* The mapping, sections 5.2 and 6.1 */
	{ LITERAL("invokeAction"), NPAMP_LMOS_ACTION, 0, 0 },
	{ LITERAL("actionStatus"), NPAMP_LMOS_REPLY, READ, 0 },
	{ LITERAL("event"), NPAMP_LMOS_REPLY, READ, TOPIC_EVENT },
	{ LITERAL("readProperty"), NPAMP_LMOS_SINGLE, READ, 0 },
	{ LITERAL("propertyReading"), NPAMP_LMOS_REPLY, READ, TOPIC_PROPERTY },
	{ LITERAL("propertyReadings"), NPAMP_LMOS_REPLY, READ, 0 },
	{ LITERAL("queryAction"), NPAMP_LMOS_SINGLE, READ, 0 },
	{ LITERAL("cancelAction"), NPAMP_LMOS_SINGLE, WRITE, 0 },
	{ LITERAL("writeProperty"), NPAMP_LMOS_SINGLE, WRITE, 0 },
	{ LITERAL("writeMultipleProperties"), NPAMP_LMOS_SINGLE, WRITE, 0 },
	{ LITERAL("observeProperty"), NPAMP_LMOS_SUBSCRIBE, WRITE, TOPIC_PROPERTY },
	{ LITERAL("unobserveProperty"), NPAMP_LMOS_UNSUBSCRIBE, WRITE, TOPIC_PROPERTY },
	{ LITERAL("subscribeEvent"), NPAMP_LMOS_SUBSCRIBE, WRITE, TOPIC_EVENT },
	{ LITERAL("unsubscribeEvent"), NPAMP_LMOS_UNSUBSCRIBE, WRITE, TOPIC_EVENT },
	{ LITERAL("subscribeAllEvents"), NPAMP_LMOS_SUBSCRIBE, WRITE, TOPIC_ALL_EVENTS },
	{ LITERAL("unsubscribeAllEvents"), NPAMP_LMOS_UNSUBSCRIBE, WRITE, TOPIC_ALL_EVENTS },
	{ LITERAL("error"), NPAMP_LMOS_ERROR, READ, 0 },
	/* What kotlin-wot sends besides */
	{ LITERAL("subscribeevent"), NPAMP_LMOS_SUBSCRIBE, WRITE, TOPIC_EVENT },
	{ LITERAL("readAllProperties"), NPAMP_LMOS_SINGLE, READ, 0 },
	{ LITERAL("readMultipleProperties"), NPAMP_LMOS_SINGLE, READ, 0 },
	{ LITERAL("writeAllProperties"), NPAMP_LMOS_SINGLE, WRITE, 0 },
	{ LITERAL("acknowledgement"), NPAMP_LMOS_REPLY, READ, 0 },
	{ LITERAL("actionStatuses"), NPAMP_LMOS_REPLY, READ, 0 },
};

const struct lmos_type *lmos_type_of(struct npamp_span name)
{
	static const struct lmos_type unknown = { .effect = NPAMP_EFFECT_DESTRUCTIVE };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (span_equal(types[i].name, name))
			return &types[i];
	return &unknown;
}

enum npamp_effect npamp_lmos_effect(const struct npamp_lmos *lmos,
				    const struct npamp_things *things)
{
	if (lmos->pattern != NPAMP_LMOS_ACTION)
		return lmos_type_of(lmos->type)->effect;
	return things_effect(things, lmos->thing, lmos->name) ?: NPAMP_EFFECT_DESTRUCTIVE;
}

char *scan_store(struct scan *scan, size_t len)
{
	void **block = malloc(sizeof(*block) + len);

	if (!block)
		return NULL;
	*block = scan->lmos->storage;
	scan->lmos->storage = block;
	return (char *)(block + 1);
}

void npamp_lmos_release(struct npamp_lmos *lmos)
{
	while (lmos->storage) {
		void **block = lmos->storage;

		lmos->storage = *block;
		free(block);
	}
}

int scan_too_deep(struct npamp_failure *why)
{
	return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED,
		       "the message's nesting is deeper than %d levels", NPAMP_LMOS_MAX_DEPTH);
}

int scan_too_wide(struct npamp_failure *why)
{
	return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED,
		       "the message has more than %d members", NPAMP_LMOS_MAX_MEMBERS);
}

enum field {
	TYPE, THING, MESSAGE_ID, CORRELATION_ID, STATUS, ACTION, EVENT, PROPERTY, NAME, FIELDS
};

static const struct npamp_span keys[FIELDS] = {
	[TYPE] = LITERAL("messageType"),
	[THING] = LITERAL("thingId"),
	[MESSAGE_ID] = LITERAL("messageId"),
	[CORRELATION_ID] = LITERAL("correlationId"),
	[STATUS] = LITERAL("status"),
	[ACTION] = LITERAL("action"),
	[EVENT] = LITERAL("event"),
	[PROPERTY] = LITERAL("property"),
	[NAME] = LITERAL("name"),
};

/*
 * Any letter case counts.  That covers both spellings of the ids, and leaves
 * no second messageType for a decoder that ignores case to find.
 */
static enum field field_of(struct npamp_span key)
{
	enum field field;

	for (field = 0; field < FIELDS; field++)
		if (span_same_letters(key, keys[field]))
			break;
	return field;
}

static int fail_twice(struct scan *scan, struct npamp_span key)
{
	return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
		       "the message has the repeated key \"%.*s\"; keep one",
		       key.len < QUOTED ? (int)key.len : QUOTED, key.ptr);
}

static int find_fields(struct scan *scan, const struct member *found[FIELDS])
{
	for (const struct member *m = scan->members; m < scan->members + scan->count; m++) {
		enum field field = field_of(m->key);

		for (const struct member *earlier = scan->members; earlier < m; earlier++)
			if (span_equal(earlier->key, m->key))
				return fail_twice(scan, m->key);
		if (field == FIELDS || m->type == MEMBER_NULL)
			continue;
		/* Two spellings may stand together if they agree. */
		if (found[field] && !span_equal(found[field]->text, m->text))
			return fail_twice(scan, m->key);
		if (field <= CORRELATION_ID && m->type != MEMBER_TEXT)
			return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
				       "the message's %s is not a string", keys[field].ptr);
		found[field] = m;
	}
	return 0;
}

static struct npamp_span text_of(const struct member *member)
{
	return member ? member->text : span_of(NULL, 0);
}

/* The label follows the action's name, so the name must be beyond doubt. */
static int find_name(struct scan *scan, const struct member *found[FIELDS])
{
	struct npamp_lmos *lmos = scan->lmos;
	bool invokes = lmos->pattern == NPAMP_LMOS_ACTION;

	if (invokes && found[ACTION] && found[NAME] &&
	    !span_equal(found[ACTION]->text, found[NAME]->text))
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message's action and name differ; keep one");
	for (enum field field = ACTION; field <= NAME && !lmos->name_key; field++) {
		if (!text_of(found[field]).len || (invokes && field != ACTION && field != NAME))
			continue;
		lmos->name = found[field]->text;
		lmos->name_key = keys[field].ptr;
	}
	return 0;
}

static int read_members(struct scan *scan)
{
	const struct member *found[FIELDS] = {}, *id;
	struct npamp_lmos *lmos = scan->lmos;
	int err = find_fields(scan, found);

	if (err)
		return err;
	lmos->type = text_of(found[TYPE]);
	lmos->thing = text_of(found[THING]);
	lmos->message_id = text_of(found[MESSAGE_ID]);
	lmos->correlation_id = text_of(found[CORRELATION_ID]);
	lmos->status = text_of(found[STATUS]);
	id = found[MESSAGE_ID] ?: found[CORRELATION_ID];
	lmos->capital_id = id && id->key.ptr[id->key.len - 1] == 'D';
	if (!lmos->type.len)
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message has no messageType; LMOS needs one");
	lmos->pattern = lmos_type_of(lmos->type)->pattern;
	return find_name(scan, found);
}

/* A map, or the tag that says CBOR.  No JSON text begins with either. */
static bool looks_like_cbor(struct npamp_span body)
{
	return body.len && ((body.ptr[0] & 0xe0) == 0xa0 || (__u8)body.ptr[0] == 0xd9);
}

int lmos_read(struct npamp_lmos *lmos, struct npamp_span body, enum npamp_content content,
	      struct npamp_failure *why)
{
	struct scan scan;
	int err;

	if (!content)
		content = looks_like_cbor(body) ? NPAMP_CONTENT_CBOR : NPAMP_CONTENT_JSON;
	*lmos = (struct npamp_lmos){ .content = content };
	scan.lmos = lmos;
	scan.why = why;
	scan.count = 0;

	if (content == NPAMP_CONTENT_JSON)
		err = scan_json(&scan, body);
	else if (content == NPAMP_CONTENT_CBOR)
		err = scan_cbor(&scan, body);
	else
		err = fail_reason(why, NPAMP_R_CONTENT_TYPE, NPAMP_E_ENVELOPE_MALFORMED);
	err = err ?: read_members(&scan);
	if (err)
		npamp_lmos_release(lmos);
	return err;
}

int npamp_lmos_parse(struct npamp_lmos *lmos, struct npamp_span body,
		     enum npamp_content content, struct npamp_failure *why)
{
	int err = lmos_read(lmos, body, content, why);

	if (err || lmos_id(lmos).len)
		return err;
	npamp_lmos_release(lmos);
	return fail_as(why, NPAMP_E_ENVELOPE_MALFORMED,
		       "the message has no id; give it a messageID or a messageId");
}
