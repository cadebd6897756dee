// SPDX-License-Identifier: MIT
/* The effects of actions, from Thing Descriptions: the mapping, section 6.2. */
#include <errno.h>
#include <stdlib.h>

#include "json.h"
#include "lmos.h"
#include "span.h"
#include "words.h"

struct action {
	struct npamp_span name;
	enum npamp_effect effect;
};

/* A set is the list of its descriptions. */
struct npamp_things {
	struct npamp_things *next;
	struct npamp_span id;
	struct action *actions;		/* sorted by name, once all are read */
	size_t count, room;
};

/* Where the next value belongs.  Any other part of the description is ELSEWHERE. */
enum place { ELSEWHERE, AT_ID, AT_ACTIONS, AT_ACTION, AT_SAFE, AT_IDEMPOTENT, PLACES };

struct reader {
	struct npamp_things *thing;
	struct npamp_failure *why;
	int err;
	int depth;
	int known;		/* open objects that are the Thing, its actions, or one */
	enum place place;
	bool seen[PLACES];
};

static int refuse(struct reader *reader, const char *cause)
{
	reader->err = fail(reader->why, -EBADMSG, "the Thing Description %s", cause);
	return false;
}

static int copy_text(struct reader *reader, struct npamp_span *to, const void *text, size_t len)
{
	char *copy = malloc(len + 1);

	if (copy)
		*to = span_keep(&copy, span_of(text, len));
	else
		reader->err = fail_memory(reader->why);
	return !reader->err;
}

static int add_action(struct reader *reader, const void *name, size_t len)
{
	struct npamp_things *thing = reader->thing;

	if (thing->count == thing->room) {
		void *actions = reallocarray(thing->actions, 2 * thing->room + 8,
					     sizeof(*thing->actions));

		if (!actions) {
			reader->err = fail_memory(reader->why);
			return false;
		}
		thing->actions = actions;
		thing->room = 2 * thing->room + 8;
	}
	thing->actions[thing->count] = (struct action){
		.effect = NPAMP_EFFECT_NON_IDEMPOTENT_WRITE
	};
	reader->place = AT_ACTION;
	reader->seen[AT_SAFE] = false;
	reader->seen[AT_IDEMPOTENT] = false;
	return copy_text(reader, &thing->actions[thing->count++].name, name, len);
}

static int on_key(void *arg, const unsigned char *text, size_t len)
{
	struct npamp_span key = span_of(text, len);
	struct reader *reader = arg;
	int level = reader->depth == reader->known ? reader->depth : 0;

	if (level == 2)
		return add_action(reader, text, len);
	if (level == 1 && npamp_span_is(key, "id"))
		reader->place = AT_ID;
	else if (level == 1 && npamp_span_is(key, "actions"))
		reader->place = AT_ACTIONS;
	else if (level == 3 && npamp_span_is(key, "safe"))
		reader->place = AT_SAFE;
	else if (level == 3 && npamp_span_is(key, "idempotent"))
		reader->place = AT_IDEMPOTENT;
	else
		return true;
	if (reader->seen[reader->place])
		return refuse(reader, "has a repeated key: id, actions, safe or idempotent");
	reader->seen[reader->place] = true;
	return true;
}

static enum place take_place(struct reader *reader)
{
	enum place place = reader->place;

	reader->place = ELSEWHERE;
	return place;
}

/* Writers give null for a term that is not set. */
static int on_null(void *arg)
{
	struct reader *reader = arg;

	take_place(reader);
	return reader->depth || refuse(reader, "is not a JSON object");
}

static int on_other(struct reader *reader)
{
	switch (reader->place) {
	case ELSEWHERE:
		return on_null(reader);
	case AT_ID:
		return refuse(reader, "has an id that is not a string");
	case AT_ACTIONS:
	case AT_ACTION:
		return refuse(reader, "must have actions that map each name to an object");
	default:
		return refuse(reader, "has a safe or idempotent that is neither true nor false");
	}
}

static int on_boolean(void *arg, int value)
{
	struct reader *reader = arg;
	enum npamp_effect effect, *lowest;

	if (reader->place != AT_SAFE && reader->place != AT_IDEMPOTENT)
		return on_other(reader);
	effect = take_place(reader) == AT_SAFE ? NPAMP_EFFECT_READ_ONLY :
						 NPAMP_EFFECT_IDEMPOTENT_WRITE;
	lowest = &reader->thing->actions[reader->thing->count - 1].effect;
	if (value && effect < *lowest)
		*lowest = effect;
	return true;
}

static int on_number(void *arg, const char *digits, size_t len)
{
	return on_other(arg);
}

static int on_string(void *arg, const unsigned char *text, size_t len)
{
	struct reader *reader = arg;

	if (reader->place != AT_ID)
		return on_other(reader);
	take_place(reader);
	return copy_text(reader, &reader->thing->id, text, len);
}

static int on_array(void *arg)
{
	struct reader *reader = arg;

	return on_other(reader) &&
	       (++reader->depth <= NPAMP_LMOS_MAX_DEPTH || refuse(reader, "nests too deeply"));
}

static int on_object(void *arg)
{
	struct reader *reader = arg;

	if (reader->depth && reader->place != AT_ACTIONS && reader->place != AT_ACTION)
		return on_array(reader);
	take_place(reader);
	reader->known = ++reader->depth;
	return true;
}

static int on_end(void *arg)
{
	struct reader *reader = arg;

	if (reader->known == reader->depth--)
		reader->known--;
	return true;
}

static const yajl_callbacks callbacks = {
	.yajl_null = on_null,
	.yajl_boolean = on_boolean,
	.yajl_number = on_number,
	.yajl_string = on_string,
	.yajl_start_map = on_object,
	.yajl_map_key = on_key,
	.yajl_end_map = on_end,
	.yajl_start_array = on_array,
	.yajl_end_array = on_end,
};

static int compare_actions(const void *left, const void *right)
{
	const struct action *a = left, *b = right;

	if (a->name.len != b->name.len)
		return a->name.len < b->name.len ? -1 : 1;
	return a->name.len ? memcmp(a->name.ptr, b->name.ptr, a->name.len) : 0;
}

static int read_thing(struct npamp_things *thing, struct npamp_span json,
		      struct npamp_failure *why)
{
	struct reader reader = { .thing = thing, .why = why };
	char cause[JSON_CAUSE_SIZE];
	int err = json_parse(span_skip_bom(json), &callbacks, &reader, cause);

	if (err == -EBADMSG)
		return fail(why, err, "the Thing Description is not valid JSON: %s", cause);
	if (err)
		return reader.err ?: fail_memory(why);

	if (thing->count)
		qsort(thing->actions, thing->count, sizeof(*thing->actions), compare_actions);
	for (size_t i = 1; i < thing->count; i++)
		if (!compare_actions(&thing->actions[i - 1], &thing->actions[i]))
			return fail(why, -EBADMSG,
				    "the Thing Description has the action \"%.*s\" twice",
				    (int)thing->actions[i].name.len, thing->actions[i].name.ptr);
	return 0;
}

int npamp_things_add(struct npamp_things **things, struct npamp_span json,
		     struct npamp_failure *why)
{
	struct npamp_things *thing = calloc(1, sizeof(*thing));
	int err = thing ? read_thing(thing, json, why) : fail_memory(why);

	if (err) {
		npamp_things_free(thing);
		return err;
	}
	/* At the end, so that connections that have the set see it too. */
	while (*things)
		things = &(*things)->next;
	*things = thing;
	return 0;
}

void npamp_things_free(struct npamp_things *things)
{
	while (things) {
		struct npamp_things *thing = things;

		things = thing->next;
		while (thing->count--)
			free((void *)thing->actions[thing->count].name.ptr);
		free(thing->actions);
		free((void *)thing->id.ptr);
		free(thing);
	}
}

/* Where an id is missing, several descriptions may apply, and the worst counts. */
enum npamp_effect things_effect(const struct npamp_things *things, struct npamp_span thing,
				struct npamp_span action)
{
	const struct action *found, wanted = { .name = action };
	enum npamp_effect effect = NPAMP_EFFECT_NONE;

	for (; things; things = things->next) {
		if (!things->count ||
		    (things->id.len && thing.len && !span_equal(things->id, thing)))
			continue;
		found = bsearch(&wanted, things->actions, things->count, sizeof(wanted),
				compare_actions);
		if (found && found->effect > effect)
			effect = found->effect;
	}
	return effect;
}
