// SPDX-License-Identifier: GPL-2.0
/* HTTP carriage and the validation of its object. */
#include "lib/fixture.h"

/* The first three members of a request, and the first two of a response. */
#define GET		"01 01 02 'GET' 03 '/' "
#define OK		"01 02 06 18c8 "
#define FIELD		"82 'a' <b> "
#define CHUNK		"a2 01 03 09 <chunk>"

#define OPEN_GET(n)	OPEN(.cookie = n, .protocol = HTTP, .method = "GET /", .cbor = "a3" GET)
#define MORE		.flags = NPAMP_F_MORE

#define BAD		NPAMP_R_HTTP_OBJECT
#define MISMATCH	NPAMP_R_HTTP_MISMATCH

/* A reason of 0 means that the object is valid. */
struct object {
	const char *name, *cbor;
	int reason;
};

static const struct object requests[] = {
	{ "smallest", "a3" GET },
	{ "every key", "a8" GET "04 'h:1' 05 'https' 08 81" FIELD "09 <x> 0b a1 04 'ucp'" },
	{ "repeated field", "a4" GET "08 83" FIELD "82 'c' <> " FIELD },
	{ "any octets in a value", "a4" GET "08 81 82 'a' 43 00ff0a" },
	{ "selected header", "a5" GET "08 82 82 'c' <d>" FIELD "0b a1 01 81" FIELD },
	{ "extensions", "a5" GET "1840 83 20 f5 a1 01 <x> 190100 'y'" },
	{ "extension 8 deep", "a4" GET "1840 81 81 81 81 81 81 81 81 00" },

	{ "empty", "", BAD },
	{ "not a map", "83 01 02 03", BAD },
	{ "empty map", "a0", BAD },
	{ "trailing octet", "a3" GET "00", BAD },
	{ "too few members", "a4" GET, BAD },
	{ "huge member count", "bb ffffffffffffffff" GET, BAD },
	{ "indefinite map", "bf" GET "ff", BAD },
	{ "indefinite text", "a3 01 01 02 7f 'GET' ff 03 '/'", BAD },
	{ "long form of a count", "b803" GET, BAD },
	{ "long form of a key", "a3 1801 01 02 'GET' 03 '/'", BAD },
	{ "long form of a length", "a4" GET "09 590001 00", BAD },
	{ "reserved length form", "a4" GET "09 5c", BAD },
	{ "tag", "c0 a3" GET, BAD },
	{ "keys out of order", "a3 01 01 03 '/' 02 'GET'", BAD },
	{ "repeated key", "a4" GET "03 '/'", BAD },
	{ "repeated extension", "a5" GET "1840 00 1840 00", BAD },
	{ "text key", "a4" GET "'x' 00", BAD },
	{ "key 0", "a4 00 00" GET, BAD },
	{ "key 12", "a4" GET "0c 00", BAD },
	{ "key 63", "a4" GET "183f 00", BAD },
	{ "no kind", "a2 02 'GET' 03 '/'", BAD },
	{ "no method", "a2 01 01 03 '/'", BAD },
	{ "no target", "a2 01 01 02 'GET'", BAD },
	{ "method as octets", "a3 01 01 02 <GET> 03 '/'", BAD },
	{ "null for absent", "a4" GET "09 f6", BAD },
	{ "body as text", "a4" GET "09 'x'", BAD },
	{ "body past the end", "a4" GET "09 45 00", BAD },
	{ "body of 2^32", "a4" GET "09 5b 0000000100000000", BAD },
	{ "body of 2^64 - 1", "a4" GET "09 5b ffffffffffffffff", BAD },
	{ "text is not UTF-8", "a4" GET "04 61 ff", BAD },
	{ "status", "a4" GET "06 18c8", BAD },
	{ "reason", "a4" GET "07 'OK'", BAD },
	{ "trailers", "a4" GET "0a 81" FIELD, BAD },
	{ "headers as a map", "a4" GET "08 a1 'a' <b>", BAD },
	{ "field of one", "a4" GET "08 81 81 'a'", BAD },
	{ "field of three", "a4" GET "08 81 83 'a' <b> <c>", BAD },
	{ "value as text", "a4" GET "08 81 82 'a' 'b'", BAD },
	{ "pseudo-header", "a4" GET "08 81 82 ':path' </x>", BAD },
	{ "selection differs", "a5" GET "08 81" FIELD "0b a1 01 81 82 'a' <c>", BAD },
	{ "selection from nothing", "a4" GET "0b a1 01 81" FIELD, BAD },
	{ "redirect", "a4" GET "0b a1 03 a1 01 '/'", BAD },
	{ "extension 9 deep", "a4" GET "1840 81 81 81 81 81 81 81 81 81 00", BAD },
	{ "extension is cut", "a4" GET "1840 82 00", BAD },

	{ "a response", "a2" OK, MISMATCH },
	{ "other method", "a3 01 01 02 'PUT' 03 '/'", MISMATCH },
	{ "other target", "a3 01 01 02 'GET' 03 '/x'", MISMATCH },
};

#define MOVED		"01 02 06 190133 08 81 82 'location' </x> "

static const struct object responses[] = {
	{ "smallest", "a2" OK },
	{ "status 599", "a2 01 02 06 190257" },
	{ "4xx", "a4 01 02 06 1901a6 07 'Unprocessable' 09 <why>" },
	{ "redirect", "a4" MOVED "0b a1 03 a2 01 '/x' 02 f5" },

	{ "no status", "a1 01 02", BAD },
	{ "status 99", "a2 01 02 06 1863", BAD },
	{ "status 600", "a2 01 02 06 190258", BAD },
	{ "status 2^16 + 200", "a2 01 02 06 1a000100c8", BAD },
	{ "method", "a3 01 02 02 'GET' 06 18c8", BAD },
	{ "redirect elsewhere", "a4" MOVED "0b a1 03 a1 01 '/y'", BAD },
	{ "redirect of a 200", "a4" OK "08 81 82 'location' </x> 0b a1 03 a1 01 '/x'", BAD },
	{ "a request", "a3" GET, MISMATCH },
	{ "a chunk", CHUNK, MISMATCH },
};

TEST_F(pair, request_objects)
{
	struct msg msg = { NPAMP_REQUEST, .protocol = HTTP, .method = "GET /" };

	for_each(row, requests) {
		msg.cbor = row->cbor;
		EXPECT_ROW(row->name, row->reason ? refused(client, row->reason, &msg) :
						    opened(&msg));
		QUIET(server);
	}
}

TEST_F(pair, response_objects)
{
	for_each(row, responses) {
		struct msg msg = { NPAMP_RESPONSE, .handle = OPEN_GET(0), .cbor = row->cbor };

		EXPECT_ROW(row->name, row->reason ? refused(server, row->reason, &msg) :
			   sent(server, &msg) &&
			   received(client, MSG(RESPONSE, .cbor = row->cbor)));
	}
}

TEST_F(pair, every_prefix_of_an_object_is_refused)
{
	char object[256];
	size_t size = cbor_build(object, requests[1].cbor);

	while (--size)
		REFUSED(client, HTTP_OBJECT, REQUEST, .protocol = HTTP,
			.data = object, .size = size);
}

TEST_F(pair, large_body)
{
	size_t size = 12 << 20;
	char *object = noise(size + 64, 1);

	size += cbor_build(object, "a4 01 01 02 'POST' 03 '/nlip' 09 5a 00c00000");
	OPEN(.protocol = NLIP, .method = "POST /nlip", .label = NON_IDEMPOTENT,
	     .data = object, .size = size);
}

TEST_F(pair, content_type_is_cbor)
{
	__u64 h = OPEN_GET(1);

	EXPECT_EQ(NPAMP_CONTENT_CBOR, got->content);
	REFUSED(client, CONTENT_TYPE, REQUEST, .protocol = HTTP,
		.content = NPAMP_CONTENT_JSON, .cbor = "a3" GET);
	REFUSED(server, CONTENT_TYPE, RESPONSE, .handle = h,
		.content = NPAMP_CONTENT_JSON, .cbor = "a2" OK);
}

TEST_F(pair, only_a_request_has_a_method)
{
	__u64 h = OPEN_GET(1);

	REFUSED(server, METHOD, RESPONSE, .handle = h, .method = "GET /", .cbor = "a2" OK);
	REFUSED(server, METHOD, EVENT, .handle = h, .method = "GET /", .cbor = CHUNK);
}

TEST_F(pair, nlip_method_is_http_or_empty)
{
	static const char *const methods[] = { "chat", "GET", "GET ", "GET x", " /" };
	struct msg msg = { NPAMP_REQUEST, .protocol = NLIP, .cbor = "a3" GET };

	for_each(method, methods) {
		msg.method = *method;
		EXPECT_ROW(*method, refused(client, NPAMP_R_METHOD, &msg));
	}
	REFUSED(client, METHOD, NOTIFY, .protocol = NLIP, .data = "{}");
	REFUSED(client, HTTP_OBJECT, REQUEST, .protocol = NLIP,
		.method = "POST /nlip", .data = "{}");
}

TEST_F(pair, errors_are_only_transport_errors)
{
	__u64 h = OPEN_GET(1);

	REFUSED(server, WRONG_KIND, ERROR, .handle = h, .cbor = "a2 01 02 06 1901f4");
	SEND(server, ERROR, .handle = h, .error = NPAMP_E_NOT_DELIVERED);
	RECV(client, ERROR, .cookie = 1, .error = NPAMP_E_NOT_DELIVERED);
}

TEST_F(pair, streamed_response)
{
	static const char end[] = "a3 01 04 0a 81" FIELD "0b a1 02 81" FIELD;
	__u64 h = OPEN_GET(1);

	SEND(server, RESPONSE, .handle = h, MORE, .cbor = "a3" OK "08 81" FIELD);
	RECV(client, RESPONSE, .cookie = 1, MORE, .cbor = "a3" OK "08 81" FIELD);
	REFUSED(server, WRONG_KIND, RESPONSE, .handle = h, MORE, .cbor = "a2" OK);
	REFUSED(server, WRONG_KIND, RESPONSE, .handle = h, .cbor = "a2" OK);
	REFUSED(server, RECORD_FIELD, EVENT, .handle = h, .event_id = 1, .cbor = CHUNK);
	REFUSED(server, HTTP_OBJECT, EVENT, .handle = h, .cbor = "a3 01 03 08 80 09 <x>");
	REFUSED(server, HTTP_OBJECT, EVENT, .handle = h);
	REFUSED(server, HTTP_OBJECT, END, .handle = h, .cbor = "a2 01 04 09 <x>");
	REFUSED(server, HTTP_OBJECT, END, .handle = h, .cbor = "a2 01 04 0b a1 02 81" FIELD);
	REFUSED(server, HTTP_MISMATCH, END, .handle = h, .cbor = CHUNK);
	REFUSED(client, WRONG_KIND, EVENT, .cookie = 1, .cbor = CHUNK);
	SEND(server, EVENT, .handle = h, .cbor = CHUNK);
	SEND(server, END, .handle = h, .cbor = end);
	RECV(client, EVENT, .cookie = 1, .cbor = CHUNK);
	EXPECT_EQ(0, got->event_id);
	RECV(client, END, .cookie = 1, .cbor = end);
	QUIET(client);
}

TEST_F(pair, stream_without_a_head_or_an_end_object)
{
	__u64 h = OPEN_GET(1);

	SEND(server, EVENT, .handle = h, .cbor = CHUNK);
	REFUSED(server, WRONG_KIND, RESPONSE, .handle = h, MORE, .cbor = "a2" OK);
	SEND(server, END, .handle = h);
	RECV(client, EVENT, .cookie = 1);
	RECV(client, END, .cookie = 1);
}

TEST_F(pair, complete_response_is_not_a_head)
{
	static const struct {
		const char *name, *request, *response;
	} rows[] = {
		{ "body", "a3" GET, "a3" OK "09 <x>" },
		{ "length 0", "a3" GET, "a3" OK "08 81 82 'content-length' <0>" },
		{ "204", "a3" GET, "a2 01 02 06 18cc" },
		{ "304", "a3" GET, "a2 01 02 06 190130" },
		{ "HEAD", "a3 01 01 02 'HEAD' 03 '/'", "a2" OK },
	};

	for_each(row, rows) {
		struct msg msg = { NPAMP_RESPONSE, MORE, .cbor = row->response };

		msg.handle = OPEN(.protocol = HTTP, .cbor = row->request);
		EXPECT_ROW(row->name, refused(server, MISMATCH, &msg));
		msg.flags = 0;
		MUST(sent(server, &msg));
		RECV(client, RESPONSE, .cbor = row->response);
	}
}

TEST_F(pair, head_is_not_the_outcome)
{
	__u64 h = OPEN_GET(1);

	SEND(server, RESPONSE, .handle = h, MORE, .cbor = "a2" OK);
	CLOSE(server);
	RECV(client, RESPONSE, .cookie = 1, MORE);
	RECV(client, ERROR, .cookie = 1, ABORTED(PEER_CLOSED));
}

TEST_HARNESS_MAIN
