// SPDX-License-Identifier: MIT
/*
 * The checker of a JSON-RPC message.  The kernel judges an envelope, and a server
 * acts on the message with a decoder of its own.  So a message passes only if
 * every decoder finds the same kind, method and id in it.
 */
#include <errno.h>
#include <stdio.h>

#include "jsonrpc.h"
#include "words.h"

#define malformed(why, ...)	fail_as(why, NPAMP_E_ENVELOPE_MALFORMED, __VA_ARGS__)

/* The integers that JavaScript holds exactly. */
#define MAX_SAFE_INTEGER	((1LL << 53) - 1)
#define SAFE_DIGITS		15

enum { VERSION, ID, METHOD, PARAMS, RESULT, ERROR, MEMBERS };

static const struct npamp_span member_names[MEMBERS] = {
	[VERSION] = LITERAL("jsonrpc"),
	[ID] = LITERAL("id"),
	[METHOD] = LITERAL("method"),
	[PARAMS] = LITERAL("params"),
	[RESULT] = LITERAL("result"),
	[ERROR] = LITERAL("error"),
};

/* Whether @value is a number that equals a safe integer, however it is written. */
static bool read_integer(yyjson_val *value, long long *integer)
{
	yyjson_val number;
	double real;

	if (!yyjson_is_raw(value) ||
	    !yyjson_read_number(yyjson_get_raw(value), &number, 0, NULL, NULL))
		return false;
	real = yyjson_get_num(&number);
	if (real < -(double)MAX_SAFE_INTEGER || real > (double)MAX_SAFE_INTEGER)
		return false;
	*integer = real;
	return *integer == real;
}

/* A few digits are a safe integer, in its one spelling, since JSON allows no leading zero. */
static bool is_short_integer(yyjson_val *value)
{
	const char *digits = yyjson_get_raw(value);
	size_t len = yyjson_get_len(value);

	if (!digits || len > SAFE_DIGITS)
		return false;
	while (len && digits[len - 1] >= '0' && digits[len - 1] <= '9')
		len--;
	return !len;
}

struct npamp_span jsonrpc_spell_id(char room[JSONRPC_ID_SIZE], yyjson_val *value, bool safe)
{
	bool is_short = is_short_integer(value);
	char *end = room;
	long long integer;

	if (yyjson_get_len(value) > NPAMP_JSONRPC_MAX_ID)
		return span_of(NULL, 0);
	if (yyjson_is_str(value))
		end = json_put_string(room, json_text(value));
	else if (!is_short && read_integer(value, &integer))
		end += sprintf(room, "%lld", integer);
	else if (is_short || (!safe && yyjson_is_raw(value)))
		end = mempcpy(room, yyjson_get_raw(value), yyjson_get_len(value));
	else if (!safe && yyjson_is_null(value))
		end = stpcpy(room, "null");
	return span_of(room, end - room);
}

int jsonrpc_check_keys(yyjson_val *object, const char *what, struct npamp_failure *why)
{
	struct npamp_span key;
	int found = json_repeated_key(object, true, &key);

	if (found <= 0)
		return found ? fail_memory(why) : 0;
	return malformed(why, "the key \"%.*s\" repeats in %s, if letter case is ignored",
			 (int)span_clip(key, 64).len, key.ptr, what);
}

bool jsonrpc_is_name(struct npamp_span name)
{
	return name.len && name.len <= UINT8_MAX && span_all(name, word_has_no_control);
}

static int member_of(struct npamp_span key)
{
#pragma GCC unroll 8
	for (int member = 0; member < MEMBERS; member++)
		if (span_equal(key, member_names[member]))
			return member;
	return MEMBERS;
}

/* A key such as "Method" is a member to some decoders, and to others it is not. */
static int check_other_key(struct npamp_span key, struct npamp_failure *why)
{
	for (int member = 0; member < MEMBERS; member++)
		if (fold_equal(key, member_names[member]))
			return malformed(why, "a key is another spelling of \"%s\"",
					 member_names[member].ptr);
	return 0;
}

static int find_members(yyjson_val *root, yyjson_val *members[MEMBERS], struct npamp_failure *why)
{
	size_t i, count, distinct = 0;
	yyjson_val *key, *value;
	int err = 0;

	yyjson_obj_foreach(root, i, count, key, value) {
		int member = member_of(json_key(key));

		if (member == MEMBERS) {
			err = check_other_key(json_key(key), why) ?: err;
			continue;
		}
		distinct += !members[member];
		members[member] = value;
	}
	return distinct == count ? 0 : jsonrpc_check_keys(root, "the message", why) ?: err;
}

static const struct jsonrpc_dialect *dialect_of(const struct npamp_jsonrpc *rpc)
{
	return ((const struct jsonrpc_storage *)rpc->storage)->dialect;
}

static int kind_of(yyjson_val *members[MEMBERS])
{
	if (members[METHOD])
		return members[ID] ? NPAMP_REQUEST : NPAMP_NOTIFY;
	if (members[ERROR])
		return NPAMP_ERROR;
	return members[RESULT] ? NPAMP_RESPONSE : 0;
}

static int check_call(struct npamp_jsonrpc *rpc, yyjson_val *members[MEMBERS],
		      struct npamp_failure *why)
{
	yyjson_val *params = members[PARAMS];

	if (members[RESULT] || members[ERROR])
		return malformed(why, "a message with a method can have no result or error");
	if (!jsonrpc_is_name(json_text(members[METHOD])))
		return malformed(why,
				 "the method must be a text of 1 to 255 octets, with no control character");
	rpc->method = json_text(members[METHOD]);
	/* Encoders in Go and Rust write null for parameters that are absent. */
	if (params && !yyjson_is_ctn(params) && !yyjson_is_null(params))
		return malformed(why, "params must be an object or an array");
	return dialect_of(rpc)->read_call ? dialect_of(rpc)->read_call(rpc, params, why) : 0;
}

static int check_error(struct npamp_jsonrpc *rpc, yyjson_val *members[MEMBERS],
		       struct npamp_failure *why)
{
	long long code;

	if (members[RESULT])
		return malformed(why, "a reply has either a result or an error");
	if (!read_integer(yyjson_obj_get(members[ERROR], "code"), &code))
		return malformed(why, "an error must be an object with an integer code");
	rpc->code = code;
	return 0;
}

/* An error has no id, or the id null, if its request could not be read. */
static void read_id(struct npamp_jsonrpc *rpc, int kind, yyjson_val *id)
{
	struct jsonrpc_storage *storage = rpc->storage;

	if (kind == NPAMP_ERROR && (!id || yyjson_is_null(id)))
		rpc->id = npamp_str("null");
	else
		rpc->id = jsonrpc_spell_id(storage->id, id, storage->dialect->safe_ids);
}

static int check_object(struct npamp_jsonrpc *rpc, struct npamp_failure *why)
{
	yyjson_val *members[MEMBERS] = {};
	int err = find_members(rpc->root, members, why), kind = kind_of(members);

	read_id(rpc, kind, members[ID]);
	if (!yyjson_equals_str(members[VERSION], "2.0"))
		return malformed(why, "the member jsonrpc must be \"2.0\"");
	rpc->kind = kind;
	if (err)
		return err;
	if (!kind)
		return malformed(why, "a message needs a method, a result or an error");
	if (kind != NPAMP_NOTIFY && !rpc->id.len)
		return malformed(why, "the id must be a text of at most %d octets, %s",
				 NPAMP_JSONRPC_MAX_ID, dialect_of(rpc)->safe_ids ?
				 "or an integer below 2^53, and not null" : "a number or null");
	if (members[METHOD])
		return check_call(rpc, members, why);
	return kind == NPAMP_ERROR ? check_error(rpc, members, why) : 0;
}

int npamp_jsonrpc_parse(struct npamp_jsonrpc *rpc, struct npamp_span body,
			enum npamp_class mapping, struct npamp_failure *why)
{
	const struct mapping_ops *ops = mapping_ops_of(mapping);
	struct jsonrpc_storage *storage;
	int err;

	*rpc = (struct npamp_jsonrpc){ .body = body };
	if (!ops || !ops->dialect)
		return fail(why, -EINVAL, "that mapping is not on JSON-RPC carriage");
	if (span_skip_bom(body).len != body.len)
		return malformed(why, "the message begins with a byte order mark; save it without");
	storage = malloc(sizeof(*storage));
	if (!storage)
		return fail_memory(why);
	err = json_read(&storage->json, body, "the message", NPAMP_E_ENVELOPE_MALFORMED, why);
	if (err) {
		free(storage);
		return err;
	}
	storage->dialect = ops->dialect;
	rpc->storage = storage;
	rpc->root = storage->json.root;
	if (yyjson_is_arr(rpc->root))
		return malformed(why, "a batch is not carried; send each message by itself");
	if (!yyjson_is_obj(rpc->root))
		return malformed(why, "a message must be a JSON object");
	err = check_object(rpc, why);
	rpc->checked = err ? 0 : mapping;
	return err;
}

void npamp_jsonrpc_release(struct npamp_jsonrpc *rpc)
{
	struct jsonrpc_storage *storage = rpc->storage;

	if (storage)
		json_release(&storage->json);
	free(storage);
	*rpc = (struct npamp_jsonrpc){};
}
