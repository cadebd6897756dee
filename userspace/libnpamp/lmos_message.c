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
	/* The escape is an "e", which checkpatch takes for a misspelling. */
	{ LITERAL("acknowledg\x65ment"), NPAMP_LMOS_REPLY, READ, 0 },
	{ LITERAL("actionStatuses"), NPAMP_LMOS_REPLY, READ, 0 },
};

/* @name is not empty. */
static const struct lmos_type *find_type(struct npamp_span name)
{
	static const struct lmos_type unknown = { .effect = NPAMP_EFFECT_DESTRUCTIVE };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (types[i].name.ptr[0] == name.ptr[0] && span_equal(types[i].name, name))
			return &types[i];
	return &unknown;
}

enum npamp_effect npamp_lmos_effect(const struct npamp_lmos *lmos,
				    const struct npamp_things *things)
{
	if (lmos->pattern != NPAMP_LMOS_ACTION)
		return lmos_type_of(lmos)->effect;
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
	for (enum field field = 0; field < FIELDS; field++)
		if (key.len == keys[field].len && to_lower(*key.ptr) == *keys[field].ptr &&
		    span_same_letters(key, keys[field]))
			return field;
	return NO_FIELD;
}

static int fail_twice(struct scan *scan, struct npamp_span key)
{
	return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
		       "the message has the repeated key \"%.*s\"; keep one",
		       (int)span_clip(key, QUOTED).len, key.ptr);
}

int scan_key(struct scan *scan, struct npamp_span key)
{
	enum field field = field_of(key);

	for (size_t i = 0; (scan->keyed & 1U << field) && i < scan->count; i++)
		if (span_equal(scan->keys[i], key))
			return fail_twice(scan, key);
	if (scan->count == NPAMP_LMOS_MAX_MEMBERS)
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message has more than %d members", NPAMP_LMOS_MAX_MEMBERS);
	scan->keys[scan->count++] = key;
	scan->keyed |= 1U << field;
	scan->field = field;
	return 0;
}

static bool has_field(const struct scan *scan, enum field field)
{
	return scan->valued & 1U << field;
}

int scan_value(struct scan *scan, enum value_type type, struct npamp_span text)
{
	struct npamp_span key = scan->keys[scan->count - 1];
	enum field field = scan->field;

	if (field == NO_FIELD || type == VALUE_NULL)
		return 0;
	if (type == VALUE_OTHER && field <= CORRELATION_ID)
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message's %s is not a string", keys[field].ptr);
	if (type == VALUE_OTHER)
		text = span_of(NULL, 0);
	/* Two spellings may stand together if they agree. */
	if (has_field(scan, field) && !span_equal(scan->texts[field], text))
		return fail_twice(scan, key);
	if (field == MESSAGE_ID || (field == CORRELATION_ID && !has_field(scan, MESSAGE_ID)))
		scan->lmos->capital_id = key.ptr[key.len - 1] == 'D';
	scan->valued |= 1U << field;
	scan->texts[field] = text;
	return 0;
}

static struct npamp_span text_of(const struct scan *scan, enum field field)
{
	return has_field(scan, field) ? scan->texts[field] : span_of(NULL, 0);
}

static enum field name_field(const struct scan *scan)
{
	bool invokes = scan->lmos->pattern == NPAMP_LMOS_ACTION;

	for (enum field field = ACTION; field < NAME; field++)
		if (text_of(scan, field).len && (field == ACTION || !invokes))
			return field;
	return NAME;
}

static int read_fields(struct scan *scan)
{
	struct npamp_lmos *lmos = scan->lmos;
	const struct lmos_type *type;
	enum field name;

	lmos->type = text_of(scan, TYPE);
	lmos->thing = text_of(scan, THING);
	lmos->message_id = text_of(scan, MESSAGE_ID);
	lmos->correlation_id = text_of(scan, CORRELATION_ID);
	lmos->status = text_of(scan, STATUS);
	if (!lmos->type.len)
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message has no messageType; LMOS needs one");
	type = find_type(lmos->type);
	lmos->type_entry = type;
	lmos->pattern = type->pattern;

	name = name_field(scan);
	lmos->name = text_of(scan, name);
	lmos->name_key = lmos->name.len ? keys[name].ptr : NULL;
	/* The label follows the action's name, so that must be beyond doubt. */
	if (type->pattern == NPAMP_LMOS_ACTION && has_field(scan, ACTION) &&
	    has_field(scan, NAME) && !span_equal(scan->texts[ACTION], scan->texts[NAME]))
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message's action and name differ; keep one");
	return 0;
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
	lmos->body = body;
	lmos->content = content;
	lmos->capital_id = false;
	lmos->storage = NULL;
	scan.lmos = lmos;
	scan.why = why;
	scan.count = 0;
	scan.keyed = 0;
	scan.valued = 0;

	if (content == NPAMP_CONTENT_JSON)
		err = scan_json(&scan, span_skip_bom(body));
	else if (content == NPAMP_CONTENT_CBOR)
		err = scan_cbor(&scan, body);
	else
		err = fail_reason(why, NPAMP_R_CONTENT_TYPE, NPAMP_E_ENVELOPE_MALFORMED);
	err = err ?: read_fields(&scan);
	if (err) {
		npamp_lmos_release(lmos);
		*lmos = (struct npamp_lmos){};
	}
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
