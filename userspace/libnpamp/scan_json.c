// SPDX-License-Identifier: MIT
#include <errno.h>

#include "json.h"
#include "scan.h"

struct reader {
	struct scan *scan;
	struct npamp_span text;
	yajl_callbacks callbacks;
	int depth;
	int err;
};

static int stop(struct reader *reader, int err)
{
	reader->err = err;
	return false;
}

static int not_object(struct reader *reader)
{
	return stop(reader, fail_as(reader->scan->why, NPAMP_E_ENVELOPE_MALFORMED,
				    "the message is not a JSON object"));
}

/* A string that had escapes is in yajl's buffer, which the next one reuses. */
static int keep(struct reader *reader, struct npamp_span *to, const void *ptr, size_t len)
{
	char *copy;

	*to = span_of(ptr, len);
	if ((size_t)(to->ptr - reader->text.ptr) < reader->text.len)
		return true;
	copy = scan_store(reader->scan, len);
	if (!copy)
		return stop(reader, fail_memory(reader->scan->why));
	*to = span_keep(&copy, *to);
	return true;
}

/* A value, or the start of one. */
static int on_value(struct reader *reader, enum value_type type, struct npamp_span text)
{
	if (!reader->depth)
		return not_object(reader);
	if (reader->depth == 1)
		reader->err = scan_value(reader->scan, type, text);
	return !reader->err;
}

static int on_other(void *arg)
{
	return on_value(arg, VALUE_OTHER, span_of(NULL, 0));
}

static int on_boolean(void *arg, int value)
{
	return on_other(arg);
}

static int on_number(void *arg, const char *digits, size_t len)
{
	return on_other(arg);
}

static int on_null(void *arg)
{
	return on_value(arg, VALUE_NULL, span_of(NULL, 0));
}

static int on_string(void *arg, const unsigned char *ptr, size_t len)
{
	struct reader *reader = arg;
	struct npamp_span text = {};

	return (reader->depth != 1 || keep(reader, &text, ptr, len)) &&
	       on_value(reader, VALUE_TEXT, text);
}

static int on_key(void *arg, const unsigned char *ptr, size_t len)
{
	struct reader *reader = arg;
	struct npamp_span key;

	if (reader->depth != 1)
		return true;
	if (keep(reader, &key, ptr, len))
		reader->err = scan_key(reader->scan, key);
	if (reader->err)
		return false;
	/* With no callback, yajl checks a string and does not copy it to undo its escapes. */
	reader->callbacks.yajl_string = reader->scan->field == NO_FIELD ? NULL : on_string;
	return true;
}

static int enter(struct reader *reader)
{
	return ++reader->depth <= NPAMP_LMOS_MAX_DEPTH ||
	       stop(reader, scan_too_deep(reader->scan->why));
}

static int on_object(void *arg)
{
	struct reader *reader = arg;

	return (!reader->depth || on_other(reader)) && enter(reader);
}

static int on_array(void *arg)
{
	return on_other(arg) && enter(arg);
}

static int on_end(void *arg)
{
	((struct reader *)arg)->depth--;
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

int scan_json(struct scan *scan, struct npamp_span text)
{
	struct reader reader = { .scan = scan, .text = text, .callbacks = callbacks };
	char cause[JSON_CAUSE_SIZE];
	int err = json_parse(text, &reader.callbacks, &reader, cause);

	if (err == -EBADMSG)
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message is not valid JSON: %s", cause);
	return err == -ENOMEM ? fail_memory(scan->why) : reader.err;
}
