/* SPDX-License-Identifier: MIT */
/*
 * A mapping as a set of functions.  The rest of the library moves records and
 * keeps exchanges, and calls these for whatever depends on the protocol.  What a
 * mapping says as data is in the table that the module shares, conn->mapping.
 */
#ifndef NPAMP_MAPPING_OPS_H
#define NPAMP_MAPPING_OPS_H

#include "npamp.h"
#include "../../kmod/proto/npamp_mapping.h"

struct exchange;
struct jsonrpc_dialect;

/**
 * struct outgoing - the library's copy of a message, which a mapping completes
 * @msg: as the application gave it.  A mapping that sets its @target and @target_kind
 *	has the target sent as the scope.
 * @before: what the mapping puts before msg.body in the payload
 * @after: and after it
 * @state_size: of a request: octets that the mapping wants at x->state, to fill in
 *	once send_message() has returned the exchange
 * @advice: of a request: the text for its failure if its effect is refused
 * @provisional: it is an action whose label holds only if the other end has no catalog
 * @rec: the record's header.  send_message() makes it, and leaves in @msg only the id and
 *	the scope that the record is to have.
 */
struct outgoing {
	struct npamp_message msg;
	struct npamp_span before, after;
	size_t state_size;
	const char *advice;
	bool provisional;
	struct npamp_record rec;
};

/**
 * struct reading - what a mapping has found in a received message
 * @floor: its real effect, under which it must not be labelled; or 0 if unknown
 * @unlisted: @floor is destructive because the service does not list the target
 * @state_size: of a request: octets that the mapping wants at x->state
 */
struct reading {
	__u8 floor;
	bool unlisted;
	size_t state_size;
};

/**
 * struct mapping_ops - the functions of one mapping; all but @send may be NULL
 * @state_size: octets that it wants at conn->state, which start as zero
 * @dialect: on JSON-RPC carriage, what its messages are like
 * @send: completes @out with its kind, method, id, scope and label, and passes it
 *	to send_message().  @x is the exchange that the application named, or NULL,
 *	and the mapping may find another.  NPAMP_FAILED never comes here.
 * @finish: for NPAMP_DONE: ends what this end sends on @x, if the mapping has a way
 *	of its own.  Returns like @send, or 0 to leave it to the library.
 * @rename: the kernel has found the id of this request open.  Gives @out another,
 *	which it writes at @id, or returns false.  @tries counts from 0.
 * @read: checks the payload of conn->msg against its envelope, and completes the
 *	message with the mapping's view, target and asks.  @x is NULL for a request or
 *	a notification.  On failure it fills conn->failure.  The library then checks
 *	the target and the label, and answers and reports a refusal.
 * @accept: the request that was just read has become @x
 * @forget: @x is over, or about to be freed; called once, if it has a state
 * @release: frees what @read has lent with the latest message
 * @destroy: frees what conn->state holds, after @release
 * @is_answer: npamp_is_answer()
 */
struct mapping_ops {
	size_t state_size;
	const struct jsonrpc_dialect *dialect;
	__s64 (*send)(struct npamp_conn *conn, struct exchange *x, struct outgoing *out,
		      struct npamp_failure *why);
	__s64 (*finish)(struct npamp_conn *conn, struct exchange *x, struct npamp_failure *why);
	bool (*rename)(struct outgoing *out, char id[UINT8_MAX], unsigned int tries);
	int (*read)(struct npamp_conn *conn, struct exchange *x, struct reading *reading);
	void (*accept)(struct npamp_conn *conn, struct exchange *x);
	void (*forget)(struct npamp_conn *conn, struct exchange *x);
	void (*release)(struct npamp_conn *conn);
	void (*destroy)(struct npamp_conn *conn);
	bool (*is_answer)(struct npamp_span body);
};

extern const struct mapping_ops bare_ops, http_ops, nlip_ops, lmos_ops, jsonrpc_ops, mcp_ops;

/* NULL for a class that this library has no functions for. */
const struct mapping_ops *mapping_ops_of(unsigned int class);
/* The flags of struct npamp_protocol that promise what the mappings' @read does. */
__u32 mapping_promises(void);

#endif
