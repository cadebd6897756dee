// SPDX-License-Identifier: MIT
/* Making LMOS messages, with each member that their type and dialect require. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

#include "../common/compiler.h"
#include "item.h"
#include "json.h"
#include "lmos.h"

#define URN		"urn:uuid:"
#define MAX_MEMBERS	16
#define NUMBER_MAX	24	/* octets of a number or a constant, with what surrounds it */

/*
 * ITEM_MAP opens an object that holds all the members after it.  ITEM_OTHER is the
 * place of the value, and comes last.
 */
struct member {
	struct npamp_span key;
	enum item_type type;
	struct npamp_span text;
	__u64 number;
};

struct members {
	struct member at[MAX_MEMBERS];
	size_t count;
	char status[16];
};

/* The member that holds each type's value, and what else the type requires. */
static const struct shape {
	const char *type, *key, *web_thing_key;
	bool needs_value, needs_time;
} shapes[] = {
	{ "actionStatus", "output", "output", false, false },
	{ "invokeAction", "input", "input", false, false },
	{ "event", "data", "data", true, true },
	{ "propertyReading", "value", "value", true, true },
	{ "propertyReadings", "data", "values", true, true },
	{ "actionStatuses", "statuses", "statuses", true, false },
	{ "writeProperty", "data", "value", true, false },
	{ "writeMultipleProperties", "data", "values", true, false },
	{ "writeAllProperties", "data", "values", true, false },
	{ "readMultipleProperties", "properties", "names", true, false },
	{ NULL, "data", NULL, false, false },
};

static const struct shape *shape_of(const struct npamp_operation *op)
{
	const struct shape *shape = shapes;

	while (shape->type && (!op->name || strcmp(shape->type, op->name)))
		shape++;
	return shape;
}

static inline void add(struct members *members, const char *key, enum item_type type, __u64 number)
{
	members->at[members->count++] = (struct member){ npamp_str(key), type, {}, number };
}

static inline void add_text(struct members *members, const char *key, struct npamp_span text)
{
	members->at[members->count++] = (struct member){ npamp_str(key), ITEM_TEXT, text, 0 };
}

/* RFC 9562, section 5.4 */
static struct npamp_span make_uuid(struct lmos_composed *made, const __u8 random[UUID_OCTETS])
{
	char *start = stpcpy(made->uuid, URN), *to = start;

#pragma GCC unroll 16
	for (size_t i = 0; i < UUID_OCTETS; i++) {
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*to++ = '-';
		*to++ = "0123456789abcdef"[random[i] >> 4];
		*to++ = "0123456789abcdef"[random[i] & 0x0f];
	}
	*to = '\0';
	start[14] = '4';
	start[19] = "89ab"[random[8] >> 6];
	return span_of(start, UUID_LEN);
}

/* RFC 3339 */
static struct npamp_span make_time(struct lmos_stock *stock)
{
	char *end = stock->time + sizeof(stock->time) - 1;
	struct timespec now;
	struct tm utc;

	clock_gettime(CLOCK_REALTIME, &now);
	if (now.tv_sec != stock->second || !*stock->time)
		strftime(stock->time, sizeof(stock->time), "%FT%T.000Z",
			 gmtime_r(&now.tv_sec, &utc));
	stock->second = now.tv_sec;
	end[-4] = '0' + now.tv_nsec / 100000000;
	end[-3] = '0' + now.tv_nsec / 10000000 % 10;
	end[-2] = '0' + now.tv_nsec / 1000000 % 10;
	return span_of(stock->time, end - stock->time);
}

/* A Web Thing has three types, and the operation in lower case beside them. */
static struct npamp_span name_operation(struct lmos_composed *made, const struct lmos_wish *wish,
					const struct npamp_operation *op)
{
	bool answers = op->pattern == NPAMP_PATTERN_REPLY || op->pattern == NPAMP_PATTERN_ERROR;
	bool notifies = wish->about->pattern == NPAMP_LMOS_SUBSCRIBE &&
			(op->kind || span_is_caseless(wish->type, "notification"));
	struct npamp_span name = span_clip(answers ? wish->about->method : wish->type, UINT8_MAX);

	made->lmos.type = npamp_str(!answers ? "request" : notifies ? "notification" : "response");
	for (size_t i = 0; i < name.len; i++)
		made->operation[i] = to_lower(name.ptr[i]);
	return span_of(made->operation, name.len);
}

static const char *name_key(const struct npamp_lmos *about, const struct npamp_operation *op)
{
	if (about->web_thing)
		return "name";
	if (about->name_key)
		return about->name_key;
	return op->kind == NPAMP_TARGET_ACTION ? "action" :
	       op->kind == NPAMP_TARGET_EVENT ? "event" : "name";
}

/* The members that say what the message is, and what it is about. */
static void add_head(struct members *members, struct lmos_composed *made,
		     const struct lmos_wish *wish, const struct npamp_operation *op,
		     struct npamp_span time)
{
	const struct npamp_lmos *about = wish->about;
	struct npamp_lmos *lmos = &made->lmos;
	struct npamp_span operation = {};
	bool capital = about->capital_id;

	lmos->type = wish->type;
	lmos->thing = about->thing;
	lmos->correlation_id = lmos_id(about);
	lmos->content = about->content ?: NPAMP_CONTENT_JSON;
	if (about->web_thing)
		operation = name_operation(made, wish, op);
	/* A Web Thing repeats only a correlationID, and never a messageID. */
	if (about->web_thing && !lmos->correlation_id.len)
		lmos->correlation_id = lmos->message_id;
	lmos_classify(lmos, operation, wish->failure);

	add_text(members, "messageType", lmos->type);
	add_text(members, capital ? "thingID" : "thingId", lmos->thing);
	add_text(members, capital ? "messageID" : "messageId", lmos->message_id);
	if (lmos->correlation_id.len)
		add_text(members, capital ? "correlationID" : "correlationId",
			 lmos->correlation_id);
	if (about->web_thing)
		add_text(members, "operation", operation);
	if (time.len)
		add_text(members, "timestamp", time);
	/* An LMOS error names no action or property. */
	if (about->name.len && (about->web_thing || !wish->failure)) {
		lmos->name = about->name;
		add_text(members, name_key(about, op), lmos->name);
	}
}

/* RFC 9457's members.  LMOS has them in the message itself, with the status as a text. */
static void add_problem(struct members *members, const struct lmos_composed *made,
			const struct lmos_wish *wish)
{
	if (made->lmos.web_thing) {
		add(members, "error", ITEM_MAP, 0);
		add(members, "status", ITEM_UINT, wish->http_status);
	} else {
		snprintf(members->status, sizeof(members->status), "%u", wish->http_status);
		add_text(members, "status", npamp_str(members->status));
	}
	add_text(members, "type", npamp_str(wish->error_type));
	add_text(members, "title", npamp_str(wish->title));
	add_text(members, "detail", npamp_str(wish->failure->text));
	add_text(members, "instance", npamp_str(made->uuid));
	add(members, "retrySafe", ITEM_BOOL, wish->failure->retry_safe);
	if (wish->failure->reason == NPAMP_R_RATE)
		add(members, "retryAfterMs", ITEM_UINT, wish->failure->retry_after_ms);
}

/* A Web Thing's action that has completed at once needs no status. */
static void add_status(struct members *members, struct lmos_composed *made,
		       const struct lmos_wish *wish, const struct npamp_operation *op)
{
	const struct npamp_lmos *about = wish->about;
	struct npamp_span status = npamp_str(wish->status);
	struct npamp_span id = about->action_id.len ? about->action_id : made->lmos.message_id;
	bool is_status = op->name && !strcmp(op->name, "actionStatus");

	if (!about->web_thing) {
		if (is_status || status.len) {
			made->lmos.status = status.len ? status : npamp_str("pending");
			add_text(members, "status", made->lmos.status);
		}
	} else if (lmos_is(about, "cancelAction")) {
		add_text(members, "actionID", id);
	} else if (is_status && (lmos_is(about, "queryAction") ||
				 !span_is_caseless(status, "completed"))) {
		add(members, "status", ITEM_MAP, 0);
		add_text(members, "actionID", id);
		add_text(members, "state", status.len ? status : npamp_str("pending"));
	}
}

static void add_value(struct members *members, const struct lmos_wish *wish,
		      const struct npamp_operation *op, const struct shape *shape)
{
	const struct npamp_lmos *about = wish->about;
	const char *key = wish->key ?: shape->key;

	if (about->web_thing && shape->web_thing_key)
		key = shape->web_thing_key;
	/* kotlin-wot, which calls a property's name "property", calls its value "data". */
	else if (!wish->key && op->kind == NPAMP_TARGET_PROPERTY && about->name_key &&
		 !strcmp(about->name_key, "property"))
		key = "data";

	if (wish->has_value)
		add(members, key, ITEM_OTHER, 0);
	else if (shape->needs_value && !(about->web_thing && lmos_is(about, "writeProperty")))
		add(members, key, ITEM_NULL, 0);
}

/* How many members from @first on belong to one object. */
static size_t count_level(const struct members *members, size_t first)
{
	size_t end = first;

	while (end < members->count && members->at[end++].type != ITEM_MAP)
		;
	return end - first;
}

static char *write_cbor(char *to, const struct members *members)
{
	to = item_put_head(to, ITEM_MAP, count_level(members, 0));
	for (size_t i = 0; i < members->count; i++) {
		const struct member *member = &members->at[i];

		to = item_put_string(to, ITEM_TEXT, member->key);
		if (member->type == ITEM_TEXT)
			to = item_put_string(to, ITEM_TEXT, member->text);
		else if (member->type == ITEM_MAP)
			to = item_put_head(to, ITEM_MAP, count_level(members, i + 1));
		else if (member->type != ITEM_OTHER)
			to = item_put_head(to, member->type, member->number);
	}
	return to;
}

/* The closing braces are left to the caller. */
static char *write_json(char *to, const struct members *members)
{
	for (size_t i = 0; i < members->count; i++) {
		const struct member *member = &members->at[i];

		*to++ = !i || member[-1].type == ITEM_MAP ? '{' : ',';
		/* Only the value's key can be the application's, and so need escapes. */
		if (member->type == ITEM_OTHER)
			to = json_put_string(to, member->key);
		else
			to = stpcpy(span_put(stpcpy(to, "\""), member->key), "\"");
		*to++ = ':';
		if (member->type == ITEM_TEXT)
			to = json_put_string(to, member->text);
		else if (member->type == ITEM_UINT)
			to += sprintf(to, "%llu", member->number);
		else if (member->type == ITEM_BOOL)
			to = stpcpy(to, member->number ? "true" : "false");
		else if (member->type == ITEM_NULL)
			to = stpcpy(to, "null");
	}
	return to;
}

static int write_members(struct lmos_composed *made, const struct members *members)
{
	char *start = made->small;
	size_t size = NUMBER_MAX;

	for (size_t i = 0; i < members->count; i++)
		size += NUMBER_MAX +
			JSON_STRING_MAX(members->at[i].key.len + members->at[i].text.len);
	made->allocated = size > sizeof(made->small) ? malloc(size) : NULL;
	if (size > sizeof(made->small))
		start = made->allocated;
	if (!start)
		return -ENOMEM;

	if (made->lmos.content == NPAMP_CONTENT_CBOR) {
		made->before = span_of(start, write_cbor(start, members) - start);
		made->after = span_of(NULL, 0);
	} else {
		made->before = span_of(start, write_json(start, members) - start);
		made->after = npamp_str(count_level(members, 0) < members->count ? "}}" : "}");
	}
	return 0;
}

int lmos_compose(struct lmos_composed *made, const struct lmos_wish *wish, struct lmos_stock *stock)
{
	const struct npamp_operation *op = lmos_find(wish->type);
	const struct shape *shape = shape_of(op);
	struct members members;

	if (!stock->ids_left && getrandom(stock->ids, sizeof(stock->ids), 0) < 0)
		return -errno;
	stock->ids_left = (stock->ids_left ?: ARRAY_SIZE(stock->ids)) - 1;
	made->lmos = (struct npamp_lmos){};
	made->lmos.message_id = make_uuid(made, stock->ids[stock->ids_left]);

	members.count = 0;
	add_head(&members, made, wish, op, shape->needs_time ? make_time(stock) : npamp_str(NULL));
	if (wish->failure) {
		add_problem(&members, made, wish);
	} else {
		add_status(&members, made, wish, op);
		add_value(&members, wish, op, shape);
	}
	return write_members(made, &members);
}

const char *lmos_answer_type(const struct npamp_lmos *request)
{
	const struct npamp_operation *op = lmos_operation(request);

	if (op->kind == NPAMP_TARGET_PROPERTY)
		return request->name.len ? "propertyReading" : "propertyReadings";
	if (op->kind == NPAMP_TARGET_EVENT)
		return "event";
	return op->kind && op->reach == NPAMP_REACH_ANY ? "actionStatuses" : "actionStatus";
}

const char *npamp_lmos_opposite(const struct npamp_lmos *request)
{
	const struct npamp_operation *op = lmos_operation(request);
	bool one = op->reach == NPAMP_REACH_ONE;

	/* A Web Thing cancels by the actionID, which only its one answer would have told. */
	if (lmos_asks_statuses(request))
		return "cancelAction";
	if (request->pattern != NPAMP_LMOS_SUBSCRIBE)
		return NULL;
	if (op->kind == NPAMP_TARGET_PROPERTY)
		return one ? "unobserveProperty" : "unobserveAllProperties";
	return one ? "unsubscribeEvent" : "unsubscribeAllEvents";
}

/* Gives the whole message in memory of its own. */
static int join(struct npamp_span *reply, const struct lmos_wish *wish, struct npamp_span value)
{
	struct lmos_stock stock = { .ids_left = 1 };
	struct lmos_composed made;
	char *start;
	int err = getrandom(stock.ids[0], UUID_OCTETS, 0) < 0 ? -errno :
							       lmos_compose(&made, wish, &stock);

	if (err)
		return err;
	if (made.lmos.content == NPAMP_CONTENT_JSON)
		value = span_skip_bom(value);
	reply->len = made.before.len + value.len + made.after.len;
	start = malloc(reply->len);
	if (start)
		span_put(span_put(span_put(start, made.before), value), made.after);
	reply->ptr = start;
	free(made.allocated);
	return start ? 0 : -ENOMEM;
}

int npamp_lmos_reply(struct npamp_span *reply, const struct npamp_lmos *request,
		     const char *type, const char *status, const char *key,
		     struct npamp_span value)
{
	struct lmos_wish wish = {
		.about = request, .type = npamp_str(type), .status = status, .key = key,
		.has_value = key,
	};

	return join(reply, &wish, key ? value : span_of(NULL, 0));
}

int npamp_lmos_error(struct npamp_span *reply, const struct npamp_lmos *request,
		     unsigned int status, const char *type, const char *title,
		     const struct npamp_failure *failure)
{
	struct lmos_wish wish = {
		.about = request, .type = LITERAL("error"), .failure = failure,
		.http_status = status, .error_type = type, .title = title,
	};

	return join(reply, &wish, span_of(NULL, 0));
}
