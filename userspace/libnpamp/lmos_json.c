// SPDX-License-Identifier: MIT
/* The members of an LMOS message in JSON. */
#include "json.h"
#include "lmos_scan.h"

/* The document goes when the scan ends, so a text must point into the message or be copied. */
static int keep(struct scan *scan, const struct json *json, struct npamp_span *text)
{
	struct npamp_span original = json_original(json, *text);
	char *copy = original.ptr ? NULL : scan_store(scan, text->len);

	if (!original.ptr && !copy)
		return fail_memory(scan->why);
	*text = copy ? span_keep(&copy, *text) : original;
	return 0;
}

static int read_member(struct scan *scan, const struct json *json, struct npamp_span key,
		       yyjson_val *value)
{
	int field = scan_key(scan, key);
	struct npamp_span text = {};

	if (field == NO_FIELD)
		return 0;
	if (field < 0)
		return field;
	if (!yyjson_is_str(value))
		return scan_value(scan, field, key,
				  yyjson_is_null(value) ? VALUE_NULL : VALUE_OTHER, text);
	text = json_text(value);
	return keep(scan, json, &text) ?: scan_value(scan, field, key, VALUE_TEXT, text);
}

static int read_members(struct scan *scan, const struct json *json)
{
	yyjson_val *key, *value;
	size_t i, count;

	if (!yyjson_is_obj(json->root))
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message is not a JSON object");
	yyjson_obj_foreach(json->root, i, count, key, value) {
		int err = read_member(scan, json, json_key(key), value);

		if (err)
			return err;
	}
	return 0;
}

int scan_json(struct scan *scan, struct npamp_span text)
{
	struct json json;
	int err = json_read(&json, text, "the message", NPAMP_E_ENVELOPE_MALFORMED, scan->why);

	if (err)
		return err;
	err = read_members(scan, &json);
	json_release(&json);
	return err;
}
