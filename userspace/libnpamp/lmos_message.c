// SPDX-License-Identifier: MIT
/* One LMOS message: its type, its ids and its effect. */
#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "json.h"
#include "lmos.h"
#include "lmos_scan.h"

#define QUOTED	64	/* octets of a key that a message shows */

static_assert(JSON_MAX_DEPTH == NPAMP_LMOS_MAX_DEPTH, "both encodings have one limit");

const struct npamp_operation *lmos_find(struct npamp_span method)
{
	static const struct npamp_operation unknown;

	return npamp_operation_find(npamp_mapping_of(NPAMP_CLASS_LMOS), method.ptr, method.len) ?:
	       &unknown;
}

void lmos_classify(struct npamp_lmos *lmos, struct npamp_span operation, bool has_error)
{
	static const __u8 patterns[] = {
		[NPAMP_PATTERN_SINGLE] = NPAMP_LMOS_SINGLE,
		[NPAMP_PATTERN_ACTION] = NPAMP_LMOS_ACTION,
		[NPAMP_PATTERN_SUBSCRIBE] = NPAMP_LMOS_SUBSCRIBE,
		[NPAMP_PATTERN_UNSUBSCRIBE] = NPAMP_LMOS_UNSUBSCRIBE,
		[NPAMP_PATTERN_REPLY] = NPAMP_LMOS_REPLY,
		[NPAMP_PATTERN_ERROR] = NPAMP_LMOS_ERROR,
	};
	bool requests = operation.len && span_is_caseless(lmos->type, "request");
	const struct npamp_operation *op;

	lmos->method = requests ? operation : lmos->type;
	op = lmos_find(lmos->method);
	lmos->type_entry = op;
	lmos->operation = op->name;
	lmos->pattern = patterns[op->pattern];
	lmos->web_thing = requests || (operation.len && (lmos_is(lmos, "response") ||
							 lmos_is(lmos, "notification")));
	lmos->about = lmos->web_thing && !requests ? lmos_find(operation) : op;
	if (lmos->web_thing && has_error && lmos_is(lmos, "response"))
		lmos->pattern = NPAMP_LMOS_ERROR;
}

struct npamp_span lmos_target(const struct npamp_lmos *lmos)
{
	const struct npamp_operation *op = lmos_operation(lmos);

	/* A Web Thing queries and cancels by the actionID, whatever name stands beside it. */
	if (op->reach != NPAMP_REACH_ONE ||
	    (lmos->web_thing && op->kind == NPAMP_TARGET_ACTION &&
	     lmos->pattern != NPAMP_LMOS_ACTION))
		return span_of(NULL, 0);
	return lmos->name;
}

enum npamp_effect npamp_lmos_effect(const struct npamp_lmos *lmos,
				    const struct npamp_things *things)
{
	if (lmos->pattern != NPAMP_LMOS_ACTION)
		return lmos_operation(lmos)->floor ?: NPAMP_EFFECT_DESTRUCTIVE;
	return things_effect(things, lmos->thing, lmos->name) ?: NPAMP_EFFECT_DESTRUCTIVE;
}

size_t lmos_text_len(const struct npamp_lmos *lmos)
{
	return lmos->type.len + lmos->thing.len + lmos->message_id.len + lmos->correlation_id.len +
	       lmos->name.len + lmos->status.len + lmos->method.len + lmos->action_id.len;
}

void lmos_copy(struct npamp_lmos *to, const struct npamp_lmos *from, char *room)
{
	*to = *from;
	to->body = span_of(NULL, 0);
	to->storage = NULL;
	to->type = span_keep(&room, from->type);
	to->thing = span_keep(&room, from->thing);
	to->message_id = span_keep(&room, from->message_id);
	to->correlation_id = span_keep(&room, from->correlation_id);
	to->name = span_keep(&room, from->name);
	to->status = span_keep(&room, from->status);
	to->method = from->web_thing ? span_keep(&room, from->method) : to->type;
	to->action_id = span_keep(&room, from->action_id);
}

struct npamp_lmos *npamp_lmos_copy(const struct npamp_lmos *lmos)
{
	struct npamp_lmos *copy = malloc(sizeof(*copy) + lmos_text_len(lmos));

	if (copy)
		lmos_copy(copy, lmos, (char *)(copy + 1));
	return copy;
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

static const struct npamp_span keys[FIELDS] = {
	[TYPE] = LITERAL("messageType"),
	[THING] = LITERAL("thingId"),
	[MESSAGE_ID] = LITERAL("messageId"),
	[CORRELATION_ID] = LITERAL("correlationId"),
	[OPERATION] = LITERAL("operation"),
	[STATUS] = LITERAL("status"),
	[ERROR] = LITERAL("error"),
	[ACTION_ID] = LITERAL("actionId"),
	[ACTION] = LITERAL("action"),
	[PROPERTY] = LITERAL("property"),
	[EVENT] = LITERAL("event"),
	[NAME] = LITERAL("name"),
};

/* @known is 1 to 16 letters, and so the bit of ASCII's letter case may be set in all of both. */
static __always_inline bool spells(struct npamp_span key, struct npamp_span known)
{
	const __u64 small = EACH_OCTET * ('a' - 'A');

	if (key.len != known.len)
		return false;
	return (span_last_word(key) | small) == (span_last_word(known) | small) &&
	       (key.len <= WORD || (word_at(key.ptr) | small) == (word_at(known.ptr) | small));
}

/*
 * Any letter case counts.  That covers both spellings of the ids, and leaves
 * no second messageType for a decoder that ignores case to find.
 */
static enum field field_of(struct npamp_span key)
{
#pragma GCC unroll 16
	for (enum field field = 0; field < FIELDS; field++)
		if (spells(key, keys[field]))
			return field;
	return NO_FIELD;
}

/* Some decoders would take @word for @known, and this one does not, so neither reading is safe. */
static __cold int check_lookalike(struct scan *scan, struct npamp_span word, const char *known)
{
	if (!fold_equal(word, npamp_str(known)))
		return 0;
	return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
		       "the message has \"%.*s\", which some decoders read as \"%s\"; spell it in ASCII",
		       (int)span_clip(word, QUOTED).len, word.ptr, known);
}

static __cold int fail_twice(struct scan *scan, struct npamp_span key)
{
	return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
		       "the message has the repeated key \"%.*s\"; keep one",
		       (int)span_clip(key, QUOTED).len, key.ptr);
}

int scan_key(struct scan *scan, struct npamp_span key)
{
	enum field field = field_of(key);

	if (field == NO_FIELD && !key_is_plain(key))
		for (size_t i = 0; i < FIELDS; i++)
			if (check_lookalike(scan, key, keys[i].ptr))
				return -EBADMSG;
	if (scan->keyed[field])
		for (size_t i = 0; i < scan->count; i++)
			if (span_equal(scan->keys[i], key))
				return fail_twice(scan, key);
	if (scan->count == NPAMP_LMOS_MAX_MEMBERS)
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message has more than %d members", NPAMP_LMOS_MAX_MEMBERS);
	scan->keys[scan->count++] = key;
	scan->keyed[field] = true;
	return field;
}

/* A null counts as no value. */
static bool has_field(const struct scan *scan, enum field field)
{
	return scan->texts[field].ptr;
}

int scan_value(struct scan *scan, enum field field, struct npamp_span key, enum value_type type,
	       struct npamp_span text)
{
	if (field == NO_FIELD || type == VALUE_NULL)
		return 0;
	if (type == VALUE_OTHER && field <= CORRELATION_ID)
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message's %s is not a string", keys[field].ptr);
	if (type == VALUE_OTHER)
		text = npamp_str("");
	/* Two spellings may stand together if they agree. */
	if (has_field(scan, field) && !span_equal(scan->texts[field], text))
		return fail_twice(scan, key);
	if (field == MESSAGE_ID || (field == CORRELATION_ID && !has_field(scan, MESSAGE_ID)))
		scan->lmos->capital_id = key.ptr[key.len - 1] == 'D';
	scan->texts[field] = text;
	return 0;
}

static inline bool has_no_nul(__u64 word)
{
	return !word_has(word, 0);
}

/*
 * A request's name decides its label and its target, so only "name" and the member for
 * its kind of target count.  An answer's name only finds its request.
 */
static int read_name(struct scan *scan)
{
	static const enum field by_kind[] = {
		[NPAMP_TARGET_ACTION] = ACTION,
		[NPAMP_TARGET_PROPERTY] = PROPERTY,
		[NPAMP_TARGET_EVENT] = EVENT,
	};
	struct npamp_lmos *lmos = scan->lmos;
	unsigned int kind = lmos_operation(lmos)->kind;
	enum field field = ACTION;

	if (kind && lmos_is_request(lmos)) {
		field = by_kind[kind];
		if (has_field(scan, field) && has_field(scan, NAME) &&
		    !span_equal(scan->texts[field], scan->texts[NAME]))
			return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
				       "the message's %s and name differ; keep one",
				       keys[field].ptr);
		if (!has_field(scan, field) || lmos->web_thing)
			field = NAME;
	} else {
		while (field < NAME && !scan->texts[field].len)
			field++;
	}
	lmos->name = scan->texts[field];
	lmos->name_key = lmos->name.len ? keys[field].ptr : NULL;
	if (!span_all(lmos->name, has_no_nul))
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message's %s has a NUL, where some decoders stop; take it out",
			       lmos->name_key);
	return 0;
}

/* The method must be the one operation that a server could find in the message. */
static int check_method(struct scan *scan)
{
	const struct npamp_operation *op = npamp_mapping_of(NPAMP_CLASS_LMOS)->operations;
	const struct npamp_lmos *lmos = scan->lmos;
	struct npamp_span operation = scan->texts[OPERATION];
	const struct npamp_operation *other;

	for (; !lmos->operation && op->name; op++)
		if (check_lookalike(scan, lmos->method, op->name))
			return -EBADMSG;
	if (lmos->web_thing || !operation.len)
		return 0;
	other = lmos_find(operation);
	if (other->name && other != lmos_operation(lmos))
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message's messageType and operation differ; keep one");
	return 0;
}

static int read_fields(struct scan *scan)
{
	struct npamp_lmos *lmos = scan->lmos;

	lmos->type = scan->texts[TYPE];
	lmos->thing = scan->texts[THING];
	lmos->message_id = scan->texts[MESSAGE_ID];
	lmos->correlation_id = scan->texts[CORRELATION_ID];
	lmos->status = scan->texts[STATUS];
	lmos->action_id = scan->texts[ACTION_ID];
	if (!lmos->type.len)
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message has no messageType; LMOS needs one");
	lmos_classify(lmos, scan->texts[OPERATION], has_field(scan, ERROR));
	return check_method(scan) ?: read_name(scan);
}

/* A map, or the tag that says CBOR.  No JSON text begins with either. */
static bool looks_like_cbor(struct npamp_span body)
{
	return body.len && ((body.ptr[0] & 0xe0) == 0xa0 || (__u8)body.ptr[0] == 0xd9);
}

__flatten int lmos_read(struct npamp_lmos *lmos, struct npamp_span body,
			enum npamp_content content, struct npamp_failure *why)
{
	struct scan scan;
	int err;

	if (!content)
		content = looks_like_cbor(body) ? NPAMP_CONTENT_CBOR : NPAMP_CONTENT_JSON;
	lmos->body = body;
	lmos->content = content;
	lmos->capital_id = false;
	lmos->storage = NULL;
	memset(lmos->reserved, 0, sizeof(lmos->reserved));
	scan.lmos = lmos;
	scan.why = why;
	scan.count = 0;
	clear(scan.keyed, sizeof(scan.keyed));
	clear(scan.texts, sizeof(scan.texts));

	if (content == NPAMP_CONTENT_JSON)
		err = scan_json(&scan, body);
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
