/* SPDX-License-Identifier: MIT */
/* What the LMOS mapping and its implementations say of each messageType. */
#ifndef NPAMP_LMOS_H
#define NPAMP_LMOS_H

#include "npamp.h"

/* What a subscription, its messages and its unsubscribe have in common. */
enum lmos_topic { TOPIC_NONE, TOPIC_PROPERTY, TOPIC_EVENT, TOPIC_ALL_EVENTS };

struct lmos_type {
	struct npamp_span name;
	enum npamp_lmos_pattern pattern;
	enum npamp_effect effect;	/* 0: the Thing Description knows */
	enum lmos_topic topic;
};

/* An unknown type has an entry too. */
static inline const struct lmos_type *lmos_type_of(const struct npamp_lmos *lmos)
{
	return lmos->type_entry;
}

/* The mapping, section 5.1 */
static inline struct npamp_span lmos_id(const struct npamp_lmos *lmos)
{
	return lmos->correlation_id.len ? lmos->correlation_id : lmos->message_id;
}

/* Like npamp_lmos_parse(), but for a received message, which need have no id. */
int lmos_read(struct npamp_lmos *lmos, struct npamp_span body, enum npamp_content content,
	      struct npamp_failure *why);

/* things.c: 0 if no description has the action */
enum npamp_effect things_effect(const struct npamp_things *things, struct npamp_span thing,
				struct npamp_span action);

#endif
