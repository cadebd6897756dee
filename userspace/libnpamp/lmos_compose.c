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
/* All the keys, punctuation, numbers, times and made ids of a message come to less. */
#define FIXED_SIZE	768

/* No object here has 24 members, so the head of a CBOR map is one octet, which counts them. */
struct writer {
	char *to;
	char *map;	/* the head of the innermost map; NULL in JSON */
	char comma;	/* what comes before the next key in JSON */
	bool nested;	/* a second object has been opened */
};

/* The member that holds each type's value, and what else the type requires. */
static const struct shape {
	struct npamp_span type;
	const char *key, *web_thing_key;
	bool needs_value, needs_time;
} shapes[] = {
	{ LITERAL("actionStatus"), "output", "output", false, false },
	{ LITERAL("invokeAction"), "input", "input", false, false },
	{ LITERAL("event"), "data", "data", true, true },
	{ LITERAL("propertyReading"), "value", "value", true, true },
	{ LITERAL("propertyReadings"), "data", "values", true, true },
	{ LITERAL("actionStatuses"), "statuses", "statuses", true, false },
	{ LITERAL("writeProperty"), "data", "value", true, false },
	{ LITERAL("writeMultipleProperties"), "data", "values", true, false },
	{ LITERAL("writeAllProperties"), "data", "values", true, false },
	{ LITERAL("readMultipleProperties"), "properties", "names", true, false },
	{ {}, "data", NULL, false, false },
};

static const struct shape *shape_of(const struct npamp_operation *op)
{
	const struct shape *shape = shapes;

	while (shape->type.len && !span_equal(shape->type, span_of(op->name, op->len)))
		shape++;
	return shape;
}

/* The object holds all the members that are written after it. */
static void open_object(struct writer *writer, bool cbor)
{
	writer->map = cbor ? writer->to : NULL;
	writer->comma = '{';
	if (cbor)
		writer->to = item_put_head(writer->to, ITEM_MAP, 0);
}

/* A @plain text needs no escapes. */
static void put_text(struct writer *writer, struct npamp_span text, bool plain)
{
	if (writer->map) {
		writer->to = item_put_string(writer->to, ITEM_TEXT, text);
	} else if (plain) {
		*writer->to++ = '"';
		writer->to = span_put(writer->to, text);
		*writer->to++ = '"';
	} else {
		writer->to = json_put_string(writer->to, text);
	}
}

static void put_key(struct writer *writer, const char *key, bool plain)
{
	if (writer->map)
		++*writer->map;
	else
		*writer->to++ = writer->comma;
	put_text(writer, npamp_str(key), plain);
	if (!writer->map)
		*writer->to++ = ':';
	writer->comma = ',';
}

static void add_text(struct writer *writer, const char *key, struct npamp_span text)
{
	put_key(writer, key, true);
	put_text(writer, text, false);
}

/* For a text that the library has made.  Returns where it stands in the message. */
static char *add_own(struct writer *writer, const char *key, struct npamp_span text)
{
	put_key(writer, key, true);
	put_text(writer, text, true);
	return writer->to - text.len - !writer->map;
}

static void add_object(struct writer *writer, const char *key)
{
	put_key(writer, key, true);
	open_object(writer, writer->map);
	writer->nested = true;
}

/* @type is ITEM_UINT, ITEM_BOOL or ITEM_NULL. */
static void put_scalar(struct writer *writer, enum item_type type, unsigned int number)
{
	if (writer->map)
		writer->to = item_put_head(writer->to, type, number);
	else if (type == ITEM_UINT)
		writer->to += sprintf(writer->to, "%u", number);
	else
		writer->to = stpcpy(writer->to,
				    type == ITEM_NULL ? "null" : number ? "true" : "false");
}

static void add_scalar(struct writer *writer, const char *key, enum item_type type,
		       unsigned int number)
{
	put_key(writer, key, true);
	put_scalar(writer, type, number);
}

/* SplitMix64, which gives each of its 2^64 values once before it repeats. */
static __u64 next_random(__u64 *state)
{
	__u64 word = *state += 0x9e3779b97f4a7c15ULL;

	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9ULL;
	word = (word ^ word >> 27) * 0x94d049bb133111ebULL;
	return word ^ word >> 31;
}

/* The low half of each octet of @word, as a hexadecimal digit.  Adding 6 carries from 10 on. */
static __u64 hex_digits(__u64 word)
{
	__u64 values = word & EACH_OCTET * 0x0f;
	__u64 letters = (values + EACH_OCTET * 6) >> 4 & EACH_OCTET;

	return values + EACH_OCTET * '0' + letters * ('a' - '0' - 10);
}

/*
 * RFC 9562, section 5.4.  A messageID has to be unique, and is no secret: the ids of one stock
 * all go to one peer.  So the kernel is asked only for the 128 bits that the generators start from.
 */
static void make_uuid(char *to, struct lmos_stock *stock)
{
	__u64 first = next_random(&stock->random[0]), second = next_random(&stock->random[1]);
	const __u64 words[] = {
		hex_digits(first), hex_digits(first >> 4),
		hex_digits(second), hex_digits(second >> 4)
	};
	const char *digits = (const char *)words;

	memcpy(to, digits, 8);
	memcpy(to + 9, digits + 8, 4);
	memcpy(to + 14, digits + 12, 4);
	memcpy(to + 19, digits + 16, 4);
	memcpy(to + 24, digits + 20, 12);
	to[8] = '-';
	to[13] = '-';
	to[14] = '4';
	to[18] = '-';
	to[19] = "89ab"[digits[16] & 3];
	to[23] = '-';
}

static __cold void format_second(struct lmos_stock *stock, time_t second)
{
	struct tm utc;

	strftime(stock->time, sizeof(stock->time), "%FT%T.000Z", gmtime_r(&second, &utc));
	stock->second = second;
}

/* RFC 3339 */
static struct npamp_span make_time(struct lmos_stock *stock)
{
	char *end = stock->time + sizeof(stock->time) - 1;
	struct timespec now;
	unsigned int ms;

	clock_gettime(CLOCK_REALTIME, &now);
	if (now.tv_sec != stock->second || !*stock->time)
		format_second(stock, now.tv_sec);
	ms = (unsigned int)now.tv_nsec / 1000000;
	end[-4] = '0' + ms / 100;
	end[-3] = '0' + ms / 10 % 10;
	end[-2] = '0' + ms % 10;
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
	span_put_lower(made->operation, name);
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
static void add_head(struct writer *writer, struct lmos_composed *made,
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
	if (about->web_thing)
		operation = name_operation(made, wish, op);
	/* A Web Thing repeats only a correlationID, and never a messageID. */
	if (about->web_thing && !lmos->correlation_id.len)
		lmos->correlation_id = lmos->message_id;
	lmos_classify(lmos, operation, wish->failure);

	add_text(writer, "messageType", lmos->type);
	add_text(writer, capital ? "thingID" : "thingId", lmos->thing);
	made->id_at = add_own(writer, capital ? "messageID" : "messageId", lmos->message_id);
	if (lmos->correlation_id.len)
		add_text(writer, capital ? "correlationID" : "correlationId",
			 lmos->correlation_id);
	if (about->web_thing)
		add_text(writer, "operation", operation);
	made->time_at = time.len ? add_own(writer, "timestamp", time) : NULL;
	/* An LMOS error names no action or property. */
	if (about->name.len && (about->web_thing || !wish->failure)) {
		lmos->name = about->name;
		add_text(writer, name_key(about, op), lmos->name);
	}
}

/* RFC 9457's members.  LMOS has them in the message itself, with the status as a text. */
static void add_problem(struct writer *writer, const struct lmos_composed *made,
			const struct lmos_wish *wish)
{
	char status[sizeof("4294967295")];

	if (made->lmos.web_thing) {
		add_object(writer, "error");
		add_scalar(writer, "status", ITEM_UINT, wish->http_status);
	} else {
		snprintf(status, sizeof(status), "%u", wish->http_status);
		add_text(writer, "status", npamp_str(status));
	}
	add_text(writer, "type", npamp_str(wish->error_type));
	add_text(writer, "title", npamp_str(wish->title));
	add_text(writer, "detail", npamp_str(wish->failure->text));
	add_text(writer, "instance", npamp_str(made->uuid));
	add_scalar(writer, "retrySafe", ITEM_BOOL, wish->failure->retry_safe);
	if (wish->failure->reason == NPAMP_R_RATE)
		add_scalar(writer, "retryAfterMs", ITEM_UINT, wish->failure->retry_after_ms);
}

/* A Web Thing's action that has completed at once needs no status. */
static void add_status(struct writer *writer, struct lmos_composed *made,
		       const struct lmos_wish *wish, const struct npamp_operation *op)
{
	const struct npamp_lmos *about = wish->about;
	struct npamp_span status = npamp_str(wish->status);
	struct npamp_span id = about->action_id.len ? about->action_id : made->lmos.message_id;
	bool is_status = operation_is(op, "actionStatus");

	if (!about->web_thing) {
		if (is_status || status.len) {
			made->lmos.status = status.len ? status : npamp_str("pending");
			add_text(writer, "status", made->lmos.status);
		}
	} else if (lmos_is(about, "cancelAction")) {
		add_text(writer, "actionID", id);
	} else if (is_status && (lmos_is(about, "queryAction") ||
				 !span_is_caseless(status, "completed"))) {
		add_object(writer, "status");
		add_text(writer, "actionID", id);
		add_text(writer, "state", status.len ? status : npamp_str("pending"));
	}
}

static void add_value(struct writer *writer, const struct lmos_wish *wish,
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

	if (!wish->has_value &&
	    (!shape->needs_value || (about->web_thing && lmos_is(about, "writeProperty"))))
		return;
	/* Only this key can be the application's, and so need escapes. */
	put_key(writer, key, !wish->key);
	if (!wish->has_value)
		put_scalar(writer, ITEM_NULL, 0);
}

/* The most that the message can hold besides its value. */
static size_t size_bound(const struct lmos_wish *wish)
{
	size_t texts = lmos_text_len(wish->about) + wish->type.len + npamp_str(wish->status).len +
		       npamp_str(wish->key).len;

	if (wish->failure)
		texts += strlen(wish->failure->text) + npamp_str(wish->error_type).len +
			 npamp_str(wish->title).len;
	return FIXED_SIZE + npamp_str(wish->about->name_key).len + JSON_STRING_MAX(texts);
}

__flatten int lmos_compose(struct lmos_composed *made, const struct lmos_wish *wish,
			   struct lmos_stock *stock)
{
	const struct npamp_operation *op = lmos_find(wish->type);
	bool cbor = wish->about->content == NPAMP_CONTENT_CBOR;
	const struct shape *shape = shape_of(op);
	size_t size = size_bound(wish);
	struct writer writer = {};
	char *id;

	if (!stock->seeded && getrandom(stock->random, sizeof(stock->random), 0) < 0)
		return -errno;
	stock->seeded = true;
	made->allocated = size > sizeof(made->small) ? malloc(size) : NULL;
	writer.to = size > sizeof(made->small) ? made->allocated : made->small;
	if (!writer.to)
		return -ENOMEM;

	id = stpcpy(made->uuid, URN);
	make_uuid(id, stock);
	id[UUID_LEN] = '\0';
	clear(&made->lmos, sizeof(made->lmos));
	made->lmos.message_id = span_of(id, UUID_LEN);
	made->lmos.content = wish->about->content ?: NPAMP_CONTENT_JSON;
	made->before.ptr = writer.to;

	open_object(&writer, cbor);
	add_head(&writer, made, wish, op, shape->needs_time ? make_time(stock) : npamp_str(NULL));
	if (wish->failure) {
		add_problem(&writer, made, wish);
	} else {
		add_status(&writer, made, wish, op);
		add_value(&writer, wish, op, shape);
	}
	made->before.len = writer.to - made->before.ptr;
	made->after = span_of("}}", cbor ? 0 : 1 + writer.nested);
	return 0;
}

__flatten void lmos_renew(struct lmos_composed *made, struct lmos_stock *stock)
{
	make_uuid(made->id_at, stock);
	made->lmos.message_id.ptr = made->id_at;
	if (made->time_at)
		span_put(made->time_at, make_time(stock));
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
	struct lmos_stock stock = {};
	struct lmos_composed made;
	char *start;
	int err = lmos_compose(&made, wish, &stock);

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
