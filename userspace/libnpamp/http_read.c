// SPDX-License-Identifier: MIT
/*
 * The kernel has validated the object, so this only finds its parts.  Each key has a value
 * of a known type and the keys of a map ascend, so one pass asks for each key in turn, and
 * never reaches the extensions, which come last.  It still reads nothing past the payload.
 */
#include <errno.h>
#include <stdlib.h>

#include "http.h"
#include "item.h"
#include "words.h"

/* The key and the value of the first member, which repeats the record's kind. */
#define KIND_MEMBER	2

struct cursor {
	const __u8 *at, *end;
};

/* The number, length or count in the head of the next item. */
static inline size_t take_number(struct cursor *cursor)
{
	size_t number = cursor->at < cursor->end ? *cursor->at++ & ITEM_NUMBER : 0;
	ptrdiff_t size;

	if (number < ITEM_SHORT)
		return number;
	size = 1U << (number - ITEM_SHORT);
	if (size > cursor->end - cursor->at)
		return 0;
	for (number = *cursor->at++; --size;)
		number = number << 8 | *cursor->at++;
	return number;
}

static inline struct npamp_span take_string(struct cursor *cursor)
{
	size_t len = take_number(cursor);

	if (len > (size_t)(cursor->end - cursor->at))
		return span_of(NULL, 0);
	cursor->at += len;
	return span_of(cursor->at - len, len);
}

static inline bool take_key(struct cursor *cursor, __u8 key)
{
	if (cursor->at == cursor->end || *cursor->at != key)
		return false;
	cursor->at++;
	return true;
}

/* The string under @key; empty if the map lacks it. */
static inline struct npamp_span take_member(struct cursor *cursor, __u8 key)
{
	return take_key(cursor, key) ? take_string(cursor) : span_of(NULL, 0);
}

static inline size_t take_field_count(struct cursor *cursor, __u8 key)
{
	size_t count = take_key(cursor, key) ? take_number(cursor) : 0;

	return count > (size_t)(cursor->end - cursor->at) ? 0 : count;
}

static inline void take_field(struct cursor *cursor, struct npamp_field *field)
{
	take_number(cursor);
	field->name = take_string(cursor);
	field->value = take_string(cursor);
	field->selected = false;
}

static __cold bool grow_fields(struct http_reader *reader, size_t room)
{
	void *fields = reallocarray(reader->fields, room, sizeof(*reader->fields));

	if (fields) {
		reader->fields = fields;
		reader->room = room;
	}
	return fields;
}

/* Puts @count fields at reader->fields from @first on.  Returns false for want of memory. */
static inline bool take_fields(struct cursor *cursor, struct http_reader *reader, size_t first,
			       size_t count)
{
	if (count && first + count > reader->room && !grow_fields(reader, first + count))
		return false;
	for (size_t i = first; i < first + count; i++)
		take_field(cursor, &reader->fields[i]);
	return true;
}

/* Marks those of the @count @fields that the list under @key repeats. */
static void take_selection(struct cursor *cursor, __u8 key, struct npamp_field *fields,
			   size_t count)
{
	struct npamp_field chosen;

	for (size_t left = take_field_count(cursor, key); left; left--) {
		take_field(cursor, &chosen);
		for (size_t i = 0; i < count; i++)
			fields[i].selected |= span_equal(fields[i].name, chosen.name) &&
					      span_equal(fields[i].value, chosen.value);
	}
}

static __cold void read_passthrough(struct http_reader *reader, struct cursor cursor)
{
	struct npamp_http *http = &reader->http;

	take_number(&cursor);
	take_selection(&cursor, PASS_HEADERS, reader->fields, http->header_count);
	take_selection(&cursor, PASS_TRAILERS, (struct npamp_field *)http->trailers,
		       http->trailer_count);
	if (take_key(&cursor, PASS_REDIRECT)) {
		take_number(&cursor);
		http->location = take_member(&cursor, REDIRECT_LOCATION);
		http->preserve_method = take_key(&cursor, REDIRECT_PRESERVE) &&
					take_number(&cursor) == ITEM_TRUE;
	}
	http->well_known = take_member(&cursor, PASS_WELL_KNOWN);
}

int http_read(struct http_reader *reader, struct npamp_message *msg, struct npamp_failure *why)
{
	const __u8 *start = (const __u8 *)msg->body.ptr;
	struct cursor cursor = { start, start + msg->body.len };
	struct npamp_http *http = &reader->http;

	/* The head of the map comes first.  An end may have no object at all. */
	take_number(&cursor);
	if (cursor.end - cursor.at >= KIND_MEMBER)
		cursor.at += KIND_MEMBER;
	http->method = take_member(&cursor, HTTP_METHOD);
	http->target = take_member(&cursor, HTTP_TARGET);
	http->authority = take_member(&cursor, HTTP_AUTHORITY);
	http->scheme = take_member(&cursor, HTTP_SCHEME);
	http->status = take_key(&cursor, HTTP_STATUS) ? take_number(&cursor) : 0;
	http->reason = take_member(&cursor, HTTP_REASON);
	http->header_count = take_field_count(&cursor, HTTP_HEADERS);
	if (!take_fields(&cursor, reader, 0, http->header_count))
		return fail_memory(why);
	msg->body = take_key(&cursor, HTTP_BODY) ? take_string(&cursor) : span_of(start, 0);
	http->trailer_count = take_field_count(&cursor, HTTP_TRAILERS);
	if (!take_fields(&cursor, reader, http->header_count, http->trailer_count))
		return fail_memory(why);

	http->headers = reader->fields;
	http->trailers = reader->fields ? reader->fields + http->header_count : NULL;
	http->well_known = span_of(NULL, 0);
	http->location = span_of(NULL, 0);
	http->preserve_method = false;
	if (take_key(&cursor, HTTP_PASSTHROUGH))
		read_passthrough(reader, cursor);

	/* The record's content type is the object's; a header has the body's. */
	msg->content = NPAMP_CONTENT_DEFAULT;
	if (msg->kind != NPAMP_EVENT)
		msg->http = http;
	return 0;
}
