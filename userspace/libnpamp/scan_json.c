// SPDX-License-Identifier: MIT
#include <errno.h>

#include "json.h"
#include "scan.h"

struct reader {
	struct scan *scan;
	struct npamp_span text;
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

static struct member *last_member(struct reader *reader)
{
	return &reader->scan->members[reader->scan->count - 1];
}

static int on_scalar(void *arg)
{
	struct reader *reader = arg;

	return reader->depth || not_object(reader);
}

static int on_boolean(void *arg, int value)
{
	return on_scalar(arg);
}

static int on_number(void *arg, const char *digits, size_t len)
{
	return on_scalar(arg);
}

static int on_null(void *arg)
{
	struct reader *reader = arg;

	if (reader->depth == 1)
		last_member(reader)->type = MEMBER_NULL;
	return on_scalar(arg);
}

static int on_string(void *arg, const unsigned char *text, size_t len)
{
	struct reader *reader = arg;

	if (reader->depth != 1)
		return on_scalar(arg);
	last_member(reader)->type = MEMBER_TEXT;
	return keep(reader, &last_member(reader)->text, text, len);
}

static int on_key(void *arg, const unsigned char *text, size_t len)
{
	struct reader *reader = arg;
	struct scan *scan = reader->scan;

	if (reader->depth != 1)
		return true;
	if (scan->count == NPAMP_LMOS_MAX_MEMBERS)
		return stop(reader, scan_too_wide(scan->why));
	scan->members[scan->count++] = (struct member){};
	return keep(reader, &last_member(reader)->key, text, len);
}

static int on_object(void *arg)
{
	struct reader *reader = arg;

	return ++reader->depth <= NPAMP_LMOS_MAX_DEPTH ||
	       stop(reader, scan_too_deep(reader->scan->why));
}

static int on_array(void *arg)
{
	return on_scalar(arg) && on_object(arg);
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
	struct reader reader = { .scan = scan, .text = span_skip_bom(text) };
	char cause[JSON_CAUSE_SIZE];
	int err = json_parse(reader.text, &callbacks, &reader, cause);

	if (err == -EBADMSG)
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message is not valid JSON: %s", cause);
	return err == -ENOMEM ? fail_memory(scan->why) : reader.err;
}
