// SPDX-License-Identifier: MIT
/*
 * LMOS cannot call off a read or a write, and an action stops in its own time.
 * Their late answers would be a second outcome, so they are known here and dropped.
 */
#include <search.h>

#include "lmos.h"

/* Past this, the oldest is taken to be one that the server will never answer. */
#define MAX_LATE	65536
#define KEY_MAX		UINT8_MAX

/* Several requests can have the same text.  A key with no owner finds any of them. */
struct key {
	struct npamp_span text;
	struct late *owner;
};

struct late {
	TAILQ_ENTRY(late) entry;
	struct key message_id, correlation_id, name;
	bool single;
	char text[];
};

static int compare(const void *first, const void *second)
{
	const struct key *a = first, *b = second;

	if (a->text.len != b->text.len)
		return a->text.len < b->text.len ? -1 : 1;
	if (!span_equal(a->text, b->text))
		return memcmp(a->text.ptr, b->text.ptr, a->text.len);
	return a->owner && b->owner ? (a > b) - (a < b) : 0;
}

static void add_key(void **tree, struct key *key, struct late *owner, char **room,
		    struct npamp_span text)
{
	*key = (struct key){ span_keep(room, span_clip(text, KEY_MAX)), owner };
	must(tsearch(key, tree, compare));
}

static struct late *find_key(void **tree, struct npamp_span text)
{
	struct key wanted = { .text = span_clip(text, KEY_MAX) };
	struct key **found = tfind(&wanted, tree, compare);

	return found ? (*found)->owner : NULL;
}

static void late_free(struct late_set *set, struct late *late)
{
	tdelete(&late->message_id, &set->by_id, compare);
	tdelete(&late->correlation_id, &set->by_id, compare);
	if (late->single)
		tdelete(&late->name, &set->by_name, compare);
	TAILQ_REMOVE(&set->by_age, late, entry);
	set->count--;
	free(late);
}

void late_init(struct late_set *set)
{
	*set = (struct late_set){};
	TAILQ_INIT(&set->by_age);
}

void late_release(struct late_set *set)
{
	while (set->count)
		late_free(set, TAILQ_FIRST(&set->by_age));
}

void late_add(struct late_set *set, const struct npamp_lmos *request)
{
	struct late *late = must(malloc(sizeof(*late) + span_clip(request->name, KEY_MAX).len +
					span_clip(request->message_id, KEY_MAX).len +
					span_clip(request->correlation_id, KEY_MAX).len));
	bool writes = request->operation && !strncmp(request->operation, "write", strlen("write"));
	char *room = late->text;

	late->single = request->pattern == NPAMP_LMOS_SINGLE;
	add_key(&set->by_id, &late->message_id, late, &room, request->message_id);
	add_key(&set->by_id, &late->correlation_id, late, &room, request->correlation_id);
	/* The answer to a write may name no property. */
	if (late->single)
		add_key(&set->by_name, &late->name, late, &room,
			writes ? span_of(NULL, 0) : request->name);
	TAILQ_INSERT_TAIL(&set->by_age, late, entry);
	if (++set->count > MAX_LATE)
		late_free(set, TAILQ_FIRST(&set->by_age));
}

static void forget_id(struct late_set *set, struct npamp_span id)
{
	struct late *late;

	while (id.len && (late = find_key(&set->by_id, id)))
		late_free(set, late);
}

void late_forget(struct late_set *set, const struct npamp_lmos *request)
{
	forget_id(set, request->message_id);
	forget_id(set, request->correlation_id);
}

struct late *late_find(struct late_set *set, const struct npamp_lmos *answer)
{
	if (answer->correlation_id.len)
		return find_key(&set->by_id, answer->correlation_id);
	/* These come unasked. */
	if (span_is_caseless(answer->type, "event") ||
	    span_is_caseless(answer->type, "notification"))
		return NULL;
	return find_key(&set->by_name, answer->name) ?: find_key(&set->by_name, span_of(NULL, 0));
}

void late_answered(struct late_set *set, struct late *late, const struct npamp_lmos *answer)
{
	if (late->single || answer->pattern == NPAMP_LMOS_ERROR ||
	    span_is_caseless(answer->status, "completed") ||
	    span_is_caseless(answer->status, "failed"))
		late_free(set, late);
}
