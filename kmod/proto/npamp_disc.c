// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "proto/npamp_cbor.h"
#include "proto/npamp_disc.h"
#include "proto/npamp_mapping.h"

#define MAX_DEPTH	8

/* The keys of each map */
enum { FRAME_KIND, CORR };
enum { QUERY_KINDS = 2, QUERY_PROTOCOLS, QUERY_PREFIX, QUERY_TOLERANT, QUERY_CURSOR, FRAME_KEYS };
enum { RESULT_RECORDS = 2, RESULT_COMPLETE, RESULT_CURSOR };
enum { UPDATE_ADDED = 2, UPDATE_WITHDRAWN };
enum { ERROR_CODE = 2 };
enum { RECORD_ID, RECORD_KIND, RECORD_REVISION, RECORD_LABEL, RECORD_BODY, RECORD_KEYS };
enum { TOOL_NAME, TOOL_PROTOCOL, TOOL_EFFECT, TOOL_SCHEMA };
/* The last key is our own, which other receivers ignore (section 4.1). */
enum { PROTOCOL_ID, PROTOCOL_CARRIAGE, PROTOCOL_CATALOG = 23, BODY_KEYS };

/* Nobody assigns these.  They follow the order of the carriage documents. */
static const u8 carriage_numbers[] = {
	[NPAMP_CARRIAGE_JSONRPC] = 1,
	[NPAMP_CARRIAGE_HTTP] = 2,
	[NPAMP_CARRIAGE_STREAM] = 4,
	[NPAMP_CARRIAGE_OPAQUE] = 6,
};

/* A target that is no action says what it is in the tool's schema_ref. */
static const struct npamp_span schemas[] = {
	[NPAMP_TARGET_PROPERTY] = NPAMP_SPAN("property"),
	[NPAMP_TARGET_EVENT] = NPAMP_SPAN("event"),
};

/* Take a map, and give the values of its first @keys keys.  One that is absent is empty. */
static bool take_map(struct npamp_span *input, struct npamp_span *values, unsigned int keys)
{
	u64 count, key = 0;

	memset(values, 0, keys * sizeof(*values));
	if (!npamp_cbor_head(input, NPAMP_CBOR_MAP, &count))
		return false;
	for (u64 i = 0; i < count; i++) {
		struct npamp_span value;

		if (i ? !npamp_cbor_key(input, &key) :
			!npamp_cbor_head(input, NPAMP_CBOR_UINT, &key))
			return false;
		value = *input;
		if (!npamp_cbor_skip(input, MAX_DEPTH))
			return false;
		value.len -= input->len;
		if (key < keys)
			values[key] = value;
	}
	return true;
}

static bool as_uint(struct npamp_span value, u64 *number)
{
	return npamp_cbor_head(&value, NPAMP_CBOR_UINT, number);
}

static bool as_string(struct npamp_span value, enum npamp_cbor_major major,
		      struct npamp_span *string)
{
	return npamp_cbor_octets(&value, major, string);
}

static bool as_bool(struct npamp_span value, bool *truth)
{
	*truth = value.len && *value.data == NPAMP_CBOR_TRUE;
	return npamp_cbor_bool(&value);
}

/* take_map() has seen every item, so the count is less than the payload's length. */
static bool as_list(struct npamp_span value, struct npamp_disc_list *list)
{
	u64 count;

	if (!npamp_cbor_head(&value, NPAMP_CBOR_ARRAY, &count))
		return false;
	*list = (struct npamp_disc_list){ value, count };
	return true;
}

static int read_kinds(struct npamp_span value, struct npamp_disc_filter *filter)
{
	struct npamp_disc_list list = {};
	u64 kind;

	filter->kinds = value.len ? 0 : U8_MAX;
	if (value.len && !as_list(value, &list))
		return NPAMP_DISC_MALFORMED;
	while (list.count--) {
		if (!npamp_cbor_head(&list.items, NPAMP_CBOR_UINT, &kind))
			return NPAMP_DISC_MALFORMED;
		if (kind <= NPAMP_DISC_AGENT)
			filter->kinds |= BIT(kind);
	}
	return 0;
}

static int read_protocols(struct npamp_span value, struct npamp_disc_filter *filter)
{
	struct npamp_disc_list list = {};
	u64 id;

	filter->by_protocol = value.len;
	if (value.len && !as_list(value, &list))
		return NPAMP_DISC_MALFORMED;
	if (list.count > NPAMP_DISC_FILTER_IDS)
		return NPAMP_DISC_FILTER_UNSUPPORTED;
	while (list.count--) {
		if (!npamp_cbor_head(&list.items, NPAMP_CBOR_UINT, &id))
			return NPAMP_DISC_MALFORMED;
		if (id == (u16)id)
			filter->protocols[filter->protocol_count++] = id;
	}
	return 0;
}

/* Every record of ours can be represented, so "tolerant" changes nothing. */
static int read_request(const struct npamp_span *values, struct npamp_disc *disc,
			struct npamp_disc_filter *filter)
{
	struct npamp_span prefix = {};
	bool tolerant;

	memset(filter, 0, sizeof(*filter));
	if ((values[QUERY_PREFIX].len &&
	     !as_string(values[QUERY_PREFIX], NPAMP_CBOR_TEXT, &prefix)) ||
	    (values[QUERY_TOLERANT].len && !as_bool(values[QUERY_TOLERANT], &tolerant)) ||
	    (values[QUERY_CURSOR].len &&
	     !as_string(values[QUERY_CURSOR], NPAMP_CBOR_BYTES, &disc->cursor)))
		return NPAMP_DISC_MALFORMED;
	if (prefix.len > U8_MAX || (disc->cursor.data && disc->type == NPAMP_DISC_SUBSCRIBE))
		return NPAMP_DISC_FILTER_UNSUPPORTED;
	filter->prefix_len = prefix.len;
	if (prefix.len)
		memcpy(filter->prefix, prefix.data, prefix.len);
	return read_kinds(values[QUERY_KINDS], filter) ?:
	       read_protocols(values[QUERY_PROTOCOLS], filter);
}

static bool read_reply(const struct npamp_span *values, struct npamp_disc *disc)
{
	u64 code;

	switch (disc->type) {
	case NPAMP_DISC_RESULT:
		return as_list(values[RESULT_RECORDS], &disc->records) &&
		       as_bool(values[RESULT_COMPLETE], &disc->complete) &&
		       (disc->complete ||
			as_string(values[RESULT_CURSOR], NPAMP_CBOR_BYTES, &disc->cursor));
	case NPAMP_DISC_UPDATE:
		return (!values[UPDATE_ADDED].len ||
			as_list(values[UPDATE_ADDED], &disc->records)) &&
		       (!values[UPDATE_WITHDRAWN].len ||
			as_list(values[UPDATE_WITHDRAWN], &disc->withdrawn)) &&
		       (disc->records.count || disc->withdrawn.count);
	case NPAMP_DISC_ERROR:
		if (!as_uint(values[ERROR_CODE], &code))
			return false;
		disc->code = code <= U8_MAX ? code : 0;
		return true;
	}
	return disc->type == NPAMP_DISC_UNSUBSCRIBE;
}

/*
 * Read any payload but an announcement's.  The items of its lists are checked as they are
 * taken.  @filter is set for a query or a subscription.  After an error, @disc has the type,
 * and the correlation id if that could be read.
 */
int npamp_disc_read(u16 type, struct npamp_span text, struct npamp_disc *disc,
		    struct npamp_disc_filter *filter)
{
	struct npamp_span values[FRAME_KEYS], corr;
	bool whole = take_map(&text, values, FRAME_KEYS) && !text.len;
	u64 kind;

	*disc = (struct npamp_disc){ .type = type };
	if (as_string(values[CORR], NPAMP_CBOR_BYTES, &corr) && corr.len <= NPAMP_DISC_MAX_CORR)
		disc->corr = corr;
	if (!whole || !disc->corr.len || !as_uint(values[FRAME_KIND], &kind))
		return NPAMP_DISC_MALFORMED;
	if (kind != type)
		return NPAMP_DISC_KIND_MISMATCH;
	if (type == NPAMP_DISC_QUERY || type == NPAMP_DISC_SUBSCRIBE)
		return read_request(values, disc, filter);
	return read_reply(values, disc) ? 0 : NPAMP_DISC_MALFORMED;
}

bool npamp_disc_take_id(struct npamp_span *items, struct npamp_span *id)
{
	return npamp_cbor_octets(items, NPAMP_CBOR_BYTES, id) && id->len &&
	       id->len <= NPAMP_DISC_MAX_ID;
}

static bool as_protocol(struct npamp_span value, struct npamp_disc_record *record)
{
	u64 id = 0;
	bool good = as_uint(value, &id);

	record->protocol = id;
	return good && id == record->protocol;
}

/* Section 5.3: an effect that is absent or unknown counts as destructive. */
static bool read_tool(const struct npamp_span *body, struct npamp_disc_record *record)
{
	struct npamp_span schema = {};
	u64 effect = U64_MAX;

	if (!as_string(body[TOOL_NAME], NPAMP_CBOR_TEXT, &record->name) ||
	    !as_protocol(body[TOOL_PROTOCOL], record) ||
	    (body[TOOL_EFFECT].len && !as_uint(body[TOOL_EFFECT], &effect)) ||
	    (body[TOOL_SCHEMA].len && !as_string(body[TOOL_SCHEMA], NPAMP_CBOR_TEXT, &schema)))
		return false;
	record->effect = effect < NPAMP_EFFECT_DESTRUCTIVE ? NPAMP_EFFECT_READ_ONLY + effect :
							     NPAMP_EFFECT_DESTRUCTIVE;
	record->target_kind = NPAMP_TARGET_ACTION;
	for (u8 kind = NPAMP_TARGET_PROPERTY; kind <= NPAMP_TARGET_EVENT; kind++)
		if (npamp_span_equal(schema, schemas[kind]))
			record->target_kind = kind;
	return true;
}

int npamp_disc_take_record(struct npamp_span *items, struct npamp_disc_record *record)
{
	struct npamp_span values[RECORD_KEYS], body[BODY_KEYS];
	u64 kind, carriage;

	*record = (struct npamp_disc_record){};
	if (!take_map(items, values, RECORD_KEYS) ||
	    !npamp_disc_take_id(&values[RECORD_ID], &record->id) ||
	    !as_uint(values[RECORD_KIND], &kind) ||
	    !as_uint(values[RECORD_REVISION], &record->revision) ||
	    !take_map(&values[RECORD_BODY], body, BODY_KEYS))
		return NPAMP_DISC_MALFORMED;
	if (!kind || kind > NPAMP_DISC_AGENT)
		return NPAMP_DISC_UNKNOWN_RECORD_KIND;
	record->kind = kind;
	if (kind == NPAMP_DISC_TOOL)
		return read_tool(body, record) ? 0 : NPAMP_DISC_MALFORMED;
	if (kind != NPAMP_DISC_PROTOCOL)
		return 0;
	as_bool(body[PROTOCOL_CATALOG], &record->has_catalog);
	if (!as_protocol(body[PROTOCOL_ID], record) || !as_uint(body[PROTOCOL_CARRIAGE], &carriage))
		return NPAMP_DISC_MALFORMED;
	return 0;
}

/* Does a protocol or a tool pass?  The prefix restricts tools alone. */
bool npamp_disc_matches(const struct npamp_disc_filter *filter,
			const struct npamp_disc_record *record)
{
	bool named = !filter->by_protocol;

	for (unsigned int i = 0; i < filter->protocol_count; i++)
		named |= filter->protocols[i] == record->protocol;
	if (!named || !(filter->kinds & BIT(record->kind)))
		return false;
	return record->kind != NPAMP_DISC_TOOL ||
	       (record->name.len >= filter->prefix_len &&
		!memcmp(record->name.data, filter->prefix, filter->prefix_len));
}

/* Every key that we write is below 24, and so is its own encoding. */
static u8 *put_member(u8 *out, u8 key, enum npamp_cbor_major major, u64 argument)
{
	*out = key;
	return npamp_cbor_put_head(out + 1, major, argument);
}

static u8 *put_string(u8 *out, u8 key, enum npamp_cbor_major major, struct npamp_span string)
{
	*out = key;
	return npamp_cbor_put_string(out + 1, major, string);
}

static u8 *put_bool(u8 *out, u8 key, bool truth)
{
	*out++ = key;
	*out++ = truth ? NPAMP_CBOR_TRUE : NPAMP_CBOR_FALSE;
	return out;
}

static u8 *put_list(u8 *out, u8 key, struct npamp_disc_list list)
{
	out = put_member(out, key, NPAMP_CBOR_ARRAY, list.count);
	if (list.count)
		memcpy(out, list.items.data, list.items.len);
	return out + list.items.len;
}

static u8 *put_envelope(u8 *out, const struct npamp_disc *disc, unsigned int more_members)
{
	out = npamp_cbor_put_head(out, NPAMP_CBOR_MAP, 2 + more_members);
	out = put_member(out, FRAME_KIND, NPAMP_CBOR_UINT, disc->type);
	return put_string(out, CORR, NPAMP_CBOR_BYTES, disc->corr);
}

/* A subscription is written with no filter. */
u8 *npamp_disc_write(u8 *out, const struct npamp_disc *disc)
{
	switch (disc->type) {
	case NPAMP_DISC_RESULT:
		out = put_envelope(out, disc, disc->complete ? 2 : 3);
		out = put_list(out, RESULT_RECORDS, disc->records);
		out = put_bool(out, RESULT_COMPLETE, disc->complete);
		if (disc->complete)
			return out;
		return put_string(out, RESULT_CURSOR, NPAMP_CBOR_BYTES, disc->cursor);
	case NPAMP_DISC_UPDATE:
		out = put_list(put_envelope(out, disc, 2), UPDATE_ADDED, disc->records);
		return put_list(out, UPDATE_WITHDRAWN, disc->withdrawn);
	case NPAMP_DISC_ERROR:
		out = put_envelope(out, disc, 1);
		return put_member(out, ERROR_CODE, NPAMP_CBOR_UINT, disc->code);
	}
	return put_envelope(out, disc, 0);
}

static u8 *put_protocol(u8 *out, const struct npamp_disc_record *record)
{
	const struct npamp_mapping *mapping = npamp_mapping_of(record->class);

	out = put_member(out, RECORD_BODY, NPAMP_CBOR_MAP, 2 + record->has_catalog);
	out = put_member(out, PROTOCOL_ID, NPAMP_CBOR_UINT, record->protocol);
	out = put_member(out, PROTOCOL_CARRIAGE, NPAMP_CBOR_UINT,
			 carriage_numbers[mapping->carriage]);
	return record->has_catalog ? put_bool(out, PROTOCOL_CATALOG, true) : out;
}

static u8 *put_tool(u8 *out, const struct npamp_disc_record *record)
{
	struct npamp_span schema = schemas[record->target_kind];

	out = put_member(out, RECORD_BODY, NPAMP_CBOR_MAP, schema.len ? 4 : 3);
	out = put_string(out, TOOL_NAME, NPAMP_CBOR_TEXT, record->name);
	out = put_member(out, TOOL_PROTOCOL, NPAMP_CBOR_UINT, record->protocol);
	out = put_member(out, TOOL_EFFECT, NPAMP_CBOR_UINT,
			 record->effect - NPAMP_EFFECT_READ_ONLY);
	return schema.len ? put_string(out, TOOL_SCHEMA, NPAMP_CBOR_TEXT, schema) : out;
}

/* @record is a protocol, or a tool with a name of up to 255 octets. */
u8 *npamp_disc_write_record(u8 *out, const struct npamp_disc_record *record)
{
	out = npamp_cbor_put_head(out, NPAMP_CBOR_MAP, 4);
	out = put_string(out, RECORD_ID, NPAMP_CBOR_BYTES, record->id);
	out = put_member(out, RECORD_KIND, NPAMP_CBOR_UINT, record->kind);
	out = put_member(out, RECORD_REVISION, NPAMP_CBOR_UINT, record->revision);
	return record->kind == NPAMP_DISC_TOOL ? put_tool(out, record) : put_protocol(out, record);
}
