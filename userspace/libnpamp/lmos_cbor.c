// SPDX-License-Identifier: MIT
/* The members of an LMOS message in CBOR. */
#include "item.h"
#include "lmos_scan.h"

static int malformed(struct scan *scan)
{
	return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
		       "the message is not well-formed CBOR");
}

/* @chunks is the well-formed rest of an indefinite string. */
static __cold int join_chunks(struct scan *scan, struct npamp_span chunks, struct npamp_span *text)
{
	char *start = scan_store(scan, chunks.len), *to = start;
	struct item chunk;

	if (!start)
		return fail_memory(scan->why);
	while (item_read(&chunks, &chunk))
		to = span_put(to, chunk.span);
	*text = span_of(start, to - start);
	return 0;
}

/* Passes over a key or a value that begins with @item, which gets its text. */
static int finish_item(struct scan *scan, struct npamp_span *rest, struct item *item)
{
	bool too_deep = false;
	const char *start;

	/* Decoders see through tags, such as the one that marks a URI. */
	while (item->type == ITEM_TAG)
		if (!item_read(rest, item))
			return malformed(scan);
	if (item->type == ITEM_TEXT && !item->indefinite)
		return 0;
	start = rest->ptr;
	if (!item_skip(rest, item, NPAMP_LMOS_MAX_DEPTH - 1, &too_deep))
		return !too_deep ? malformed(scan) :
		       fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message's nesting is deeper than %d levels",
			       NPAMP_LMOS_MAX_DEPTH);
	if (item->type == ITEM_TEXT)
		return join_chunks(scan, span_of(start, rest->ptr - start), &item->span);
	return 0;
}

static int read_member(struct scan *scan, struct npamp_span *rest, struct item *key)
{
	struct item value;
	int field, err = finish_item(scan, rest, key);

	if (err)
		return err;
	if (key->type != ITEM_TEXT)
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message has a key that is not text");
	err = item_read(rest, &value) ? finish_item(scan, rest, &value) : malformed(scan);
	field = err ?: scan_key(scan, key->span);
	if (field < 0)
		return field;
	return scan_value(scan, field, key->span, value.type == ITEM_TEXT ? VALUE_TEXT :
			  value.type == ITEM_NULL ? VALUE_NULL : VALUE_OTHER, value.span);
}

__flatten int scan_cbor(struct scan *scan, struct npamp_span rest)
{
	struct item map, key;
	int err;

	do {
		if (!item_read(&rest, &map))
			return malformed(scan);
	} while (map.type == ITEM_TAG);
	if (map.type != ITEM_MAP)
		return fail_as(scan->why, NPAMP_E_ENVELOPE_MALFORMED,
			       "the message is not a CBOR map");

	while (map.indefinite || map.number--) {
		if (!item_read(&rest, &key))
			return malformed(scan);
		if (map.indefinite && key.type == ITEM_BREAK)
			break;
		err = read_member(scan, &rest, &key);
		if (err)
			return err;
	}
	return rest.len ? malformed(scan) : 0;
}
