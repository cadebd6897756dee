/* SPDX-License-Identifier: MIT */
/*
 * What the files of the LMOS mapping share.  It has three dialects: the LMOS
 * specification's, kotlin-wot's, and the W3C Web Thing Protocol.
 */
#ifndef NPAMP_LMOS_H
#define NPAMP_LMOS_H

#include <time.h>

#include "../common/compiler.h"
#include "mapping.h"
#include "span.h"

#define UUID_LEN	36

/* The shared table's row for the message's method.  An unknown one has a row of zeros. */
static inline const struct npamp_operation *lmos_operation(const struct npamp_lmos *lmos)
{
	return lmos->type_entry;
}

/* The same, but for a Web Thing's answer the row of the operation that it answers. */
static inline const struct npamp_operation *lmos_about(const struct npamp_lmos *lmos)
{
	return lmos->about;
}

static inline bool operation_is(const struct npamp_operation *op, const char *name)
{
	return span_equal(span_of(op->name, op->len), npamp_str(name));
}

static inline bool lmos_is(const struct npamp_lmos *lmos, const char *operation)
{
	return lmos->operation && operation_is(lmos_operation(lmos), operation);
}

static inline bool lmos_is_answer(const struct npamp_lmos *lmos)
{
	return lmos->pattern == NPAMP_LMOS_REPLY || lmos->pattern == NPAMP_LMOS_ERROR;
}

static inline bool lmos_is_request(const struct npamp_lmos *lmos)
{
	return lmos->pattern != NPAMP_LMOS_UNKNOWN && !lmos_is_answer(lmos);
}

/* A Web Thing answers an action once, and is then queried for its status. */
static inline bool lmos_asks_statuses(const struct npamp_lmos *lmos)
{
	return lmos->pattern == NPAMP_LMOS_ACTION && !lmos->web_thing;
}

/* The mapping, section 5.1 */
static inline struct npamp_span lmos_id(const struct npamp_lmos *lmos)
{
	return lmos->correlation_id.len ? lmos->correlation_id : lmos->message_id;
}

/* lmos_message.c */
const struct npamp_operation *lmos_find(struct npamp_span method);
/* Sets the members that follow from lmos->type and the member "operation". */
void lmos_classify(struct npamp_lmos *lmos, struct npamp_span operation, bool has_error);
/* Like npamp_lmos_parse(), but for a received message, which need have no id. */
__noinline int lmos_read(struct npamp_lmos *lmos, struct npamp_span body,
			 enum npamp_content content, struct npamp_failure *why);
/* The one target that it acts on; empty if there is none, or several. */
struct npamp_span lmos_target(const struct npamp_lmos *lmos);
/* Copies all but the body.  The texts take lmos_text_len() octets at @room. */
size_t lmos_text_len(const struct npamp_lmos *lmos);
void lmos_copy(struct npamp_lmos *to, const struct npamp_lmos *from, char *room);

/**
 * struct lmos_wish - a message to be made
 * @about: the request that it answers, or one with no ids that gives its thing, name,
 *	encoding and dialect
 * @type: its type, as LMOS spells it
 * @status: of an action, or NULL
 * @key: the member that holds the value; NULL for the usual one
 * @has_value: a value will be joined on
 * @failure: for the type "error": its detail and whether a retry is safe
 * @http_status: of that error
 * @error_type: likewise
 * @title: likewise
 */
struct lmos_wish {
	const struct npamp_lmos *about;
	struct npamp_span type;
	const char *status, *key;
	bool has_value;
	const struct npamp_failure *failure;
	unsigned int http_status;
	const char *error_type, *title;
};

/**
 * struct lmos_composed - a message in two parts, between which its value goes
 * @lmos: what reading it would give
 * @before: the first part, in @small or @allocated
 * @after: the second
 * @id_at: where @before has the messageID
 * @time_at: where it has the timestamp, or NULL
 * @uuid: the messageID as a URN
 * @operation: of a Web Thing, in lower case
 * @allocated: for the caller to free, or NULL
 * @small: spares most messages that allocation
 */
struct lmos_composed {
	struct npamp_lmos lmos;
	struct npamp_span before, after;
	char *id_at, *time_at;
	char uuid[sizeof("urn:uuid:") + UUID_LEN], operation[UINT8_MAX];
	char *allocated;
	char small[2048];
};

/* What a series of messages shares, to spare system calls and formatting.  It starts as zero. */
struct lmos_stock {
	bool seeded;
	__u64 random[2];	/* the states of the generators of messageIDs */
	time_t second;
	char time[sizeof("2000-01-01T00:00:00.000Z")];	/* of that second */
};

/* lmos_compose.c */
int lmos_compose(struct lmos_composed *made, const struct lmos_wish *wish,
		 struct lmos_stock *stock);
/* Gives @made a new messageID and timestamp.  No other member of it may hold that id. */
void lmos_renew(struct lmos_composed *made, struct lmos_stock *stock);
/* The type that brings a value in answer to @request. */
const char *lmos_answer_type(const struct npamp_lmos *request);

/* lmos_route.c: which open request an answer belongs to.  x->state is a struct lmos_route. */
size_t lmos_route_size(const struct npamp_lmos *request);
void lmos_route_add(struct npamp_conn *conn, struct exchange *x, const struct npamp_lmos *request);
void lmos_route_remove(struct npamp_conn *conn, struct exchange *x);
const struct npamp_lmos *lmos_request_of(const struct exchange *x);
/* @correlates remembers whether this end's answers have had correlation ids. */
struct exchange *lmos_route(struct npamp_conn *conn, const struct npamp_lmos *answer,
			    bool *correlates);
void lmos_end_cancelled_action(struct npamp_conn *conn, const struct npamp_lmos *cancel);

/* lmos_things.c: 0 if no description has the action */
enum npamp_effect things_effect(const struct npamp_things *things, struct npamp_span thing,
				struct npamp_span action);

#endif
