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

static int read_members(struct scan *scan, const struct json *json)
{
	yyjson_val *key, *value;
	size_t i, count;

	if (!yyjson_is_obj(json->root))
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message is not a JSON object");
	yyjson_obj_foreach(json->root, i, count, key, value) {
		struct npamp_span text = json_text(value);
		int err = scan_key(scan, json_text(key));

		if (!err && scan->field != NO_FIELD)
			err = keep(scan, json, &text) ?:
			      scan_value(scan, yyjson_is_str(value) ? VALUE_TEXT :
					 yyjson_is_null(value) ? VALUE_NULL : VALUE_OTHER, text);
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
