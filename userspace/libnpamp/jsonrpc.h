/* SPDX-License-Identifier: MIT */
/* JSON-RPC carriage, and what a mapping on it may add. */
#ifndef NPAMP_JSONRPC_H
#define NPAMP_JSONRPC_H

#include "exchange.h"
#include "json.h"

#define JSONRPC_ID_SIZE		JSON_STRING_MAX(NPAMP_JSONRPC_MAX_ID)

/**
 * struct jsonrpc_dialect - how a mapping's messages differ from those of bare JSON-RPC
 * @safe_ids: an id is a text, or an integer that JavaScript holds exactly
 * @read_call: checks a request or a notification further, and completes @rpc; or NULL
 * @target_key: the member of params that names a target, or NULL
 * @input_key: the one that then holds the input
 * @no_result: the result that stands for none
 */
struct jsonrpc_dialect {
	bool safe_ids;
	int (*read_call)(struct npamp_jsonrpc *rpc, yyjson_val *params, struct npamp_failure *why);
	const char *target_key, *input_key, *no_result;
};

/* What struct npamp_jsonrpc points into. */
struct jsonrpc_storage {
	const struct jsonrpc_dialect *dialect;
	struct json json;
	char id[JSONRPC_ID_SIZE], cancels[JSONRPC_ID_SIZE];
};

/* The state of an exchange, which its id follows.  With @continues, it asks for a later page. */
struct jsonrpc_request {
	struct entry by_id;
	struct npamp_span id;
	bool continues;
};

/* jsonrpc.c: members of struct mapping_ops, and the parts of its @send */

/* The open exchange that has @id, of those that this end requested or of the others. */
struct exchange *jsonrpc_find(const struct npamp_conn *conn, bool requester, struct npamp_span id);
/* Like mapping_ops.send, with out->msg.jsonrpc set. */
typedef __s64 jsonrpc_sender_t(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			       struct npamp_failure *why);
jsonrpc_sender_t jsonrpc_send_parsed;
/* Composes and checks the message as far as need be, and gives it to @sender. */
__s64 jsonrpc_send_with(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
			jsonrpc_sender_t *sender, struct npamp_failure *why);
int jsonrpc_read(struct npamp_conn *conn, struct exchange *x, struct reading *reading);
void jsonrpc_accept(struct npamp_conn *conn, struct exchange *x);
void jsonrpc_forget(struct npamp_conn *conn, struct exchange *x);
void jsonrpc_release(struct npamp_conn *conn);
bool jsonrpc_is_answer(struct npamp_span body);

/* jsonrpc_message.c */

/* Writes the one spelling of @value at @room; nothing if it is no id, or not a @safe one. */
struct npamp_span jsonrpc_spell_id(char room[JSONRPC_ID_SIZE], yyjson_val *value, bool safe);
/* Refuses @object if a decoder could take two of its keys for one.  @what names it. */
int jsonrpc_check_keys(yyjson_val *object, const char *what, struct npamp_failure *why);
/* Whether @name fits in an envelope, and reads the same to a program in C. */
bool jsonrpc_is_name(struct npamp_span name);

/* jsonrpc_reply.c: the message for a bare value, as npamp_message.compose says; for free() */
struct npamp_span jsonrpc_compose(const struct npamp_message *msg, struct npamp_span id,
				  const struct jsonrpc_dialect *dialect);

#endif
