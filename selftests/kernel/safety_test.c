// SPDX-License-Identifier: GPL-2.0
/* The table of effects, the fail-safe and the socket's ceiling. */
#include "lib/fixture.h"

#define REQUEST_OF(verb)	"a3 01 01 02 '" verb "' 03 '/'"
#define ON_HTTP(id, verb)	id, verb " /", REQUEST_OF(verb)

/* A floor of read_only is no floor.  Above it, no label means destructive. */
static const struct row {
	int protocol;
	const char *method, *cbor;
	int floor, unlabelled;
} rows[] = {
	{ ON_HTTP(HTTP, "GET"), READ_ONLY, READ_ONLY },
	{ ON_HTTP(HTTP, "HEAD"), READ_ONLY, READ_ONLY },
	{ ON_HTTP(HTTP, "OPTIONS"), READ_ONLY, READ_ONLY },
	{ ON_HTTP(HTTP, "TRACE"), READ_ONLY, READ_ONLY },
	{ ON_HTTP(HTTP, "PUT"), IDEMPOTENT, DESTRUCTIVE },
	{ ON_HTTP(HTTP, "DELETE"), IDEMPOTENT, DESTRUCTIVE },
	{ ON_HTTP(HTTP, "POST"), NON_IDEMPOTENT, DESTRUCTIVE },
	{ ON_HTTP(HTTP, "PATCH"), NON_IDEMPOTENT, DESTRUCTIVE },
	{ ON_HTTP(HTTP, "get"), NON_IDEMPOTENT, DESTRUCTIVE },
	{ ON_HTTP(HTTP, "GETS"), NON_IDEMPOTENT, DESTRUCTIVE },
	{ ON_HTTP(HTTP, "GE"), NON_IDEMPOTENT, DESTRUCTIVE },
	{ HTTP, "", REQUEST_OF("GET"), READ_ONLY, READ_ONLY },
	{ HTTP, "", REQUEST_OF("POST"), NON_IDEMPOTENT, DESTRUCTIVE },
	{ ON_HTTP(NLIP, "GET"), READ_ONLY, READ_ONLY },
	{ ON_HTTP(NLIP, "POST"), NON_IDEMPOTENT, DESTRUCTIVE },
	{ NLIP, "GET /", "a4 01 01 02 'GET' 03 '/' 09 <{}>", NON_IDEMPOTENT, DESTRUCTIVE },
	{ NLIP, "PUT /", "a4 01 01 02 'PUT' 03 '/' 09 <{}>", NON_IDEMPOTENT, DESTRUCTIVE },
	{ NLIP, "", "a0", NON_IDEMPOTENT, DESTRUCTIVE },
	{ LMOS, "readProperty", "a0", READ_ONLY, READ_ONLY },
	{ LMOS, "queryAction", "a0", READ_ONLY, READ_ONLY },
	{ LMOS, "propertyReading", "a0", READ_ONLY, READ_ONLY },
	{ LMOS, "propertyReadings", "a0", READ_ONLY, READ_ONLY },
	{ LMOS, "actionStatus", "a0", READ_ONLY, READ_ONLY },
	{ LMOS, "event", "a0", READ_ONLY, READ_ONLY },
	{ LMOS, "observeProperty", "a0", IDEMPOTENT, DESTRUCTIVE },
	{ LMOS, "unobserveProperty", "a0", IDEMPOTENT, DESTRUCTIVE },
	{ LMOS, "subscribeEvent", "a0", IDEMPOTENT, DESTRUCTIVE },
	{ LMOS, "unsubscribeEvent", "a0", IDEMPOTENT, DESTRUCTIVE },
	{ LMOS, "subscribeAllEvents", "a0", IDEMPOTENT, DESTRUCTIVE },
	{ LMOS, "unsubscribeAllEvents", "a0", IDEMPOTENT, DESTRUCTIVE },
	{ LMOS, "writeProperty", "a0", IDEMPOTENT, DESTRUCTIVE },
	{ LMOS, "writeMultipleProperties", "a0", IDEMPOTENT, DESTRUCTIVE },
	{ LMOS, "cancelAction", "a0", IDEMPOTENT, DESTRUCTIVE },
	{ LMOS, "invokeAction", "a0", READ_ONLY, DESTRUCTIVE },
	{ LMOS, "readproperty", "a0", READ_ONLY, READ_ONLY },
	{ LMOS, "readPropertyX", "a0", READ_ONLY, DESTRUCTIVE },
	{ LMOS, "read", "a0", READ_ONLY, DESTRUCTIVE },
	{ OPAQUE, "readProperty", "a0", READ_ONLY, DESTRUCTIVE },
	{ OPAQUE, "GET /", REQUEST_OF("GET"), READ_ONLY, DESTRUCTIVE },
	{ STREAM, "readProperty", "a0", READ_ONLY, DESTRUCTIVE },
};

/* Sends one message, and checks its fate against the table. */
static bool judged(const struct row *row, int kind, int label, int ceiling)
{
	static __u64 cookies;
	int effect = label ?: row->unlabelled;
	struct msg msg = {
		kind, .protocol = row->protocol, .method = row->method,
		.cbor = row->cbor, .label = label,
		.cookie = kind == NPAMP_REQUEST ? ++cookies : 0,
	};

	if (label && label < row->floor)
		return refused(client, NPAMP_R_LABEL_TOO_LOW, &msg);
	if (effect > ceiling)
		return peer_refuses(client, label || effect != DESTRUCTIVE ?
				    NPAMP_R_CEILING : NPAMP_R_UNLABELLED, &msg);
	if (!sent(client, &msg))
		return false;
	msg.cookie = 0;
	msg.effect = effect;
	return received(server, &msg);
}

static bool row_holds(const struct row *row, int kind, int ceiling)
{
	for (int label = 0; label <= DESTRUCTIVE; label++)
		if (!judged(row, kind, label, ceiling))
			return complain("protocol %#x, label %d, ceiling %d",
					row->protocol, label, ceiling);
	return quiet(server);
}

TEST_F(pair, requests_by_the_table)
{
	for (int ceiling = READ_ONLY; ceiling <= DESTRUCTIVE; ceiling++) {
		CONNECT(END(), END(.ceiling = ceiling));
		for_each(row, rows)
			EXPECT_ROW(row->method, row_holds(row, NPAMP_REQUEST, ceiling));
	}
}

TEST_F(pair, notifications_by_the_table)
{
	CONNECT(END(), END());
	for_each(row, rows) {
		/* A session cannot be one-way. */
		if (row->protocol == NLIP && !*row->method)
			continue;
		EXPECT_ROW(row->method, row_holds(row, NPAMP_NOTIFY, NON_IDEMPOTENT));
	}
}

TEST_F(pair, default_refuses_unlabelled_and_destructive)
{
	CONNECT(END(), END());
	PEER_REFUSES(client, UNLABELLED, REQUEST, .cookie = 1, .id = "x");
	PEER_REFUSES(client, CEILING, REQUEST, .cookie = 1, .label = DESTRUCTIVE);
	PEER_REFUSES(server, UNLABELLED, REQUEST, .cookie = 1);
	OPEN(.cookie = 1, .id = "x", .label = NON_IDEMPOTENT);
}

TEST_F(pair, undefined_label_counts_as_destructive)
{
	static const int labels[] = { DESTRUCTIVE + 1, 0x80, 0xff };

	for_each(label, labels) {
		SET(server, MAX_EFFECT, NON_IDEMPOTENT);
		PEER_REFUSES(client, CEILING, REQUEST, .cookie = 1, .label = *label);
		SET(server, MAX_EFFECT, DESTRUCTIVE);
		SEND(client, REQUEST, .label = *label);
		RECV(server, REQUEST, .effect = DESTRUCTIVE);
	}
}

TEST_F(pair, receiver_sees_that_there_was_no_label)
{
	OPEN(.cookie = 1);
	EXPECT_EQ(DESTRUCTIVE, got->effect);
	EXPECT_EQ(variant->transport->remote ? DESTRUCTIVE : 0, got->label);
}

TEST_F(pair, replies_pass_any_ceiling)
{
	__u64 h = OPEN(.cookie = 1, .protocol = STREAM);

	SET(client, MAX_EFFECT, READ_ONLY);
	SEND(server, EVENT, .handle = h, .data = "x");
	SEND(server, RESPONSE, .handle = h, .data = "x");
	RECV(client, EVENT, .cookie = 1);
	EXPECT_EQ(0, got->effect);
	RECV(client, RESPONSE, .cookie = 1);
	EXPECT_EQ(0, got->effect);
}

TEST_F(pair, session_events_take_the_openers_effect)
{
	__u64 h;

	CONNECT(END(), END());
	h = OPEN(.cookie = 1, .protocol = NLIP, .label = NON_IDEMPOTENT);
	SEND(client, EVENT, .cookie = 1, .data = "{}");
	RECV(server, EVENT, .handle = h, .effect = NON_IDEMPOTENT);
	REFUSED(client, LABEL_TOO_LOW, EVENT, .cookie = 1, .label = IDEMPOTENT,
		.data = "{}");
	PEER_REFUSES(client, CEILING, EVENT, .cookie = 1, .label = DESTRUCTIVE,
		     .data = "{}");
}

TEST_F(pair, lowered_ceiling_reaches_open_sessions)
{
	OPEN(.cookie = 1, .protocol = NLIP, .label = DESTRUCTIVE);
	SET(server, MAX_EFFECT, NON_IDEMPOTENT);
	PEER_REFUSES(client, CEILING, EVENT, .cookie = 1, .label = DESTRUCTIVE,
		     .data = "{}");
}

TEST_F(pair, harmless_opener_carries_no_work)
{
	static const struct {
		int reason;
		struct msg msg;
	} attempts[] = {
		{ NPAMP_R_UNLABELLED, { NPAMP_EVENT, .method = "invokeAction" } },
		{ NPAMP_R_UNLABELLED, { NPAMP_END, .method = "writeProperty" } },
		{ NPAMP_R_CEILING, { NPAMP_EVENT, .method = "writeProperty",
				     .label = IDEMPOTENT } },
	};

	for_each(attempt, attempts) {
		struct msg msg = attempt->msg;

		CONNECT(END(), END(.ceiling = READ_ONLY));
		OPEN(.cookie = 1, .protocol = LMOS, .method = "readProperty");
		SEND(client, EVENT, .cookie = 1, .method = "queryAction", .data = "{}");
		RECV(server, EVENT, .effect = READ_ONLY);
		msg.cookie = 1;
		msg.data = "{}";
		EXPECT_ROW(msg.method, peer_refuses(client, attempt->reason, &msg));
	}
}

TEST_F(pair, bare_stream_events_need_their_own_label)
{
	CONNECT(END(), END());
	OPEN(.cookie = 1, .protocol = STREAM, .label = READ_ONLY);
	SEND(client, EVENT, .cookie = 1, .label = IDEMPOTENT, .data = "x");
	RECV(server, EVENT, .effect = IDEMPOTENT);
	PEER_REFUSES(client, UNLABELLED, EVENT, .cookie = 1, .data = "x");
}

TEST_F(pair, empty_end_is_no_work)
{
	CONNECT(END(), END());
	OPEN(.cookie = 1, .protocol = STREAM, .label = READ_ONLY);
	SEND(client, EVENT, .cookie = 1, .label = READ_ONLY, .data = "x");
	SEND(client, END, .cookie = 1);
	RECV(server, EVENT);
	RECV(server, END, .data = "");
}

TEST_F(pair, lmos_reply_is_not_a_request)
{
	static const int kinds[] = { NPAMP_RESPONSE, NPAMP_ERROR, NPAMP_EVENT, NPAMP_END };
	static const char *const types[] = {
		"readProperty", "writeProperty", "writeMultipleProperties",
		"observeProperty", "unobserveProperty", "invokeAction",
		"queryAction", "cancelAction", "subscribeEvent",
		"unsubscribeEvent", "subscribeAllEvents", "unsubscribeAllEvents",
	};
	struct msg reply = { .data = "{}" };

	reply.handle = OPEN(.cookie = 1, .protocol = LMOS, .method = "readProperty");
	for_each(kind, kinds) {
		for_each(type, types) {
			reply.kind = *kind;
			reply.method = *type;
			EXPECT_ROW(*type, refused(server, NPAMP_R_METHOD, &reply));
		}
	}
	SEND(server, EVENT, .handle = reply.handle, .method = "acknowledgement", .data = "{}");
	SEND(server, RESPONSE, .handle = reply.handle, .method = "propertyReading", .data = "{}");
	RECV(client, EVENT, .cookie = 1);
	RECV(client, RESPONSE, .cookie = 1);
}

TEST_F(pair, lmos_needs_the_promise_to_compare_types)
{
	int fd = new_socket();

	MUST(refusal_is(fd, add_protocol(fd, "lmos", 0), NPAMP_R_TYPE_UNCHECKED));
	ASSERT_EQ(0, add_protocol(fd, "lmos", NPAMP_PROTOCOL_CHECKS_TYPE));
}

TEST_HARNESS_MAIN
