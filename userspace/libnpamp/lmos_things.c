// SPDX-License-Identifier: MIT
/* The targets of Thing Descriptions, and their effects: the LMOS mapping, section 6.2. */
#include <errno.h>
#include <stdlib.h>

#include "index.h"
#include "json.h"
#include "lmos.h"
#include "words.h"

#define WHAT	"the Thing Description"

/* One action of one Thing, whose id is empty if its description has none. */
struct action {
	struct entry by_name;
	struct npamp_span thing, name;
	enum npamp_effect effect;
	char text[];
};

/* A rule names no Thing, so @catalog has the worst effect that each name has anywhere. */
struct npamp_things {
	struct index actions;
	struct npamp_catalog *catalog;
};

static int refuse(struct npamp_failure *why, const char *cause)
{
	return fail(why, -EBADMSG, WHAT " %s", cause);
}

/* Writers give null for a term that is not set. */
static bool is_unset(yyjson_val *value)
{
	return !value || yyjson_is_null(value);
}

/* Of a term that stands twice, two readers could take different values. */
static int check_terms(yyjson_val *object, const char *one, const char *other,
		       struct npamp_failure *why)
{
	size_t i, count, ones = 0, others = 0;
	yyjson_val *key, *value;

	yyjson_obj_foreach(object, i, count, key, value) {
		ones += yyjson_equals_str(key, one);
		others += yyjson_equals_str(key, other);
	}
	if (ones > 1 || others > 1)
		return fail(why, -EBADMSG, WHAT " has the repeated key \"%s\"; keep one",
			    ones > 1 ? one : other);
	return 0;
}

static int check_action(yyjson_val *action, struct npamp_failure *why)
{
	yyjson_val *safe = yyjson_obj_get(action, "safe");
	yyjson_val *idempotent = yyjson_obj_get(action, "idempotent");

	if (is_unset(action))
		return 0;
	if (!yyjson_is_obj(action))
		return refuse(why, "must have actions that map each name to an object");
	if ((!is_unset(safe) && !yyjson_is_bool(safe)) ||
	    (!is_unset(idempotent) && !yyjson_is_bool(idempotent)))
		return refuse(why, "has a safe or idempotent that is neither true nor false");
	return check_terms(action, "safe", "idempotent", why);
}

static int check_description(struct npamp_things *things, yyjson_val *description,
			     struct npamp_failure *why)
{
	yyjson_val *actions = yyjson_obj_get(description, "actions");
	yyjson_val *id = yyjson_obj_get(description, "id"), *name, *action;
	struct npamp_span twice;
	size_t i, count;
	int err;

	if (!yyjson_is_obj(description))
		return refuse(why, "is not a JSON object, or a list of them");
	if (!is_unset(id) && !yyjson_is_str(id))
		return refuse(why, "has an id that is not a string");
	if (!yyjson_is_obj(actions))
		return check_action(actions, why) ?: check_terms(description, "id", "actions", why);
	yyjson_obj_foreach(actions, i, count, name, action) {
		err = check_action(action, why);
		if (err)
			return err;
	}

	err = json_repeated_key(actions, false, &twice);
	if (err > 0)
		return fail(why, -EBADMSG, WHAT " has the action \"%.*s\" twice", (int)twice.len,
			    twice.ptr);
	return err ? fail_memory(why) : check_terms(description, "id", "actions", why);
}

static __u64 name_hash(const struct npamp_things *things, struct npamp_span name)
{
	return index_hash(&things->actions, 0, name);
}

/* An action of no Thing has the hash of its name alone. */
static __u64 action_hash(const struct npamp_things *things, __u64 of_name, struct npamp_span thing)
{
	return thing.len ? index_hash(&things->actions, of_name, thing) : of_name;
}

static struct action *find_action(const struct npamp_things *things, __u64 hash,
				  struct npamp_span thing, struct npamp_span name)
{
	struct entry *entry = NULL;

	while ((entry = index_next(&things->actions, hash, entry))) {
		struct action *action = entry->owner;

		if (span_equal(action->thing, thing) && span_equal(action->name, name))
			return action;
	}
	return NULL;
}

static int add_action(struct npamp_things *things, struct npamp_span thing, struct npamp_span name,
		      enum npamp_effect effect)
{
	__u64 hash = action_hash(things, name_hash(things, name), thing);
	struct action *action = find_action(things, hash, thing, name);
	char *room;

	if (!action) {
		action = calloc(1, sizeof(*action) + thing.len + name.len);
		if (!action)
			return -ENOMEM;
		room = action->text;
		action->thing = span_keep(&room, thing);
		action->name = span_keep(&room, name);
		index_add(&things->actions, &action->by_name, hash, action);
	}
	if (effect > action->effect)
		action->effect = effect;
	return 0;
}

static enum npamp_effect effect_of(enum npamp_target_kind kind, yyjson_val *affordance)
{
	if (kind == NPAMP_TARGET_PROPERTY)
		return NPAMP_EFFECT_READ_ONLY;
	if (kind == NPAMP_TARGET_EVENT)
		return NPAMP_EFFECT_IDEMPOTENT_WRITE;
	if (yyjson_is_true(yyjson_obj_get(affordance, "safe")))
		return NPAMP_EFFECT_READ_ONLY;
	if (yyjson_is_true(yyjson_obj_get(affordance, "idempotent")))
		return NPAMP_EFFECT_IDEMPOTENT_WRITE;
	return NPAMP_EFFECT_NON_IDEMPOTENT_WRITE;
}

static int add_targets(struct npamp_things *things, yyjson_val *description, const char *member,
		       enum npamp_target_kind kind)
{
	struct npamp_span thing = json_text(yyjson_obj_get(description, "id"));
	yyjson_val *targets = yyjson_obj_get(description, member), *key, *affordance;
	size_t i, count;

	if (!targets)
		return 0;
	yyjson_obj_foreach(targets, i, count, key, affordance) {
		enum npamp_effect effect = effect_of(kind, affordance);
		struct npamp_span name = json_text(key);

		/* No scope can hold a name that the catalog refuses, so it is only left out. */
		if (npamp_catalog_add(things->catalog, kind, name, effect, NULL) == -ENOMEM ||
		    (kind == NPAMP_TARGET_ACTION && add_action(things, thing, name, effect)))
			return -ENOMEM;
	}
	return 0;
}

static int add_description(struct npamp_things *things, yyjson_val *description,
			   struct npamp_failure *why)
{
	if (add_targets(things, description, "actions", NPAMP_TARGET_ACTION) ||
	    add_targets(things, description, "properties", NPAMP_TARGET_PROPERTY) ||
	    add_targets(things, description, "events", NPAMP_TARGET_EVENT))
		return fail_memory(why);
	return 0;
}

static int each_description(struct npamp_things *things, yyjson_val *root,
			    int (*visit)(struct npamp_things *, yyjson_val *,
					 struct npamp_failure *),
			    struct npamp_failure *why)
{
	yyjson_val *description;
	size_t i, count;
	int err = 0;

	if (!yyjson_is_arr(root))
		return visit(things, root, why);
	yyjson_arr_foreach(root, i, count, description)
		err = err ?: visit(things, description, why);
	return err;
}

static int things_new(struct npamp_things **made, struct npamp_failure *why)
{
	struct npamp_things *things = calloc(1, sizeof(*things));

	if (things && !index_init(&things->actions))
		things->catalog = npamp_catalog_new();
	if (!things || !things->catalog) {
		npamp_things_free(things);
		return fail_memory(why);
	}
	*made = things;
	return 0;
}

int npamp_things_add(struct npamp_things **things, struct npamp_span text,
		     struct npamp_failure *why)
{
	struct json json;
	int err = json_read(&json, text, WHAT, NPAMP_E_NONE, why);

	if (err)
		return err;
	/* All are checked first, so that a faulty text leaves the set as it was. */
	err = each_description(NULL, json.root, check_description, why);
	if (!err && !*things)
		err = things_new(things, why);
	err = err ?: each_description(*things, json.root, add_description, why);
	json_release(&json);
	return err;
}

void npamp_things_free(struct npamp_things *things)
{
	if (!things)
		return;
	index_free_owners(&things->actions);
	npamp_catalog_free(things->catalog);
	free(things);
}

const struct npamp_catalog *npamp_things_catalog(const struct npamp_things *things)
{
	return things ? things->catalog : NULL;
}

/* Where an id is missing, several descriptions may apply, and the worst counts. */
__flatten enum npamp_effect things_effect(const struct npamp_things *things,
					  struct npamp_span thing, struct npamp_span name)
{
	const struct action *own, *anyones;
	__u64 of_name;

	if (!things || !thing.len)
		return npamp_catalog_effect(npamp_things_catalog(things), NPAMP_TARGET_ACTION,
					    name);
	of_name = name_hash(things, name);
	own = find_action(things, action_hash(things, of_name, thing), thing, name);
	anyones = find_action(things, of_name, span_of(NULL, 0), name);
	if (!own || (anyones && anyones->effect > own->effect))
		own = anyones;
	return own ? own->effect : NPAMP_EFFECT_NONE;
}
