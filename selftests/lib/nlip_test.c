// SPDX-License-Identifier: GPL-2.0
/* NLIP and HTTP carriage through the library. */
#include <ctype.h>
#include <kselftest_harness.h>

#include "pair.h"

#define FIELD(name, value, selected)	{ OCTETS(name), OCTETS(value), selected }

static const char hello[] =
	"{\"format\":\"text\",\"subformat\":\"english\",\"content\":\"Hello\"}";
static const char with_tokens[] =
	"{ \"Format\": \"text\", \"control\": true, \"submessages\": [\r\n"
	"{\"format\":\"token\",\"subformat\":\"conversation\",\"content\":\"c-1\"},\n"
	"{\"format\":\"token\",\"subformat\":\"authentication\",\"content\":\"c2VjcmV0\"}]}";

TEST(post_is_labelled_and_answered)
{
	__s64 mine, theirs;

	pair("nlip");
	theirs = deliver(MSG(.body = npamp_str(hello)), &mine);
	EXPECT_TRUE(is("POST /nlip", got->method));
	EXPECT_TRUE(is("POST", got->http->method) && is("/nlip", got->http->target));
	EXPECT_EQ(NPAMP_EFFECT_NON_IDEMPOTENT_WRITE, got->label);
	EXPECT_TRUE(is(hello, got->body));

	ASSERT_EQ(theirs, put(server, MSG(.exchange = theirs, .body = npamp_str(with_tokens))));
	ASSERT_EQ(NPAMP_RESPONSE, take(client));
	EXPECT_TRUE(got->exchange == mine && got->outcome && got->last);
	EXPECT_EQ(200, got->http->status);
	EXPECT_TRUE(is(with_tokens, got->body));
	EXPECT_EQ(0, take(client));
}

TEST(object_is_deterministic_cbor)
{
	const struct npamp_field headers[] = { FIELD("ETag", "x", true), FIELD("a", "", false) };
	const struct npamp_record *rec;
	struct npamp_span object;

	pair("nlip");
	put(client, MSG(.body = OCTETS("{}"), .http = HTTP(.headers = headers, .header_count = 2,
							   .scheme = OCTETS("https"))));
	rec = raw_take(server, &object);
	EXPECT_TRUE(rec->protocol == NLIP_ID && rec->content == NPAMP_CONTENT_CBOR);
	EXPECT_TRUE(same(OCTETS("\xa7\x01\x01\x02\x64POST\x03\x65/nlip\x05\x65https\x08"
				"\x82\x82\x64\x65tag\x41x\x82\x61\x61\x40\x09"
				"\x42{}\x0b\xa1\x01\x81\x82\x64\x65tag\x41x"), object));
}

/* It adds a media type, and no version or upgrade header. */
TEST(default_request_has_one_header)
{
	pair("nlip");
	deliver(MSG(.body = OCTETS("\xa0"), .content = NPAMP_CONTENT_CBOR), NULL);
	ASSERT_EQ(1, got->http->header_count);
	EXPECT_TRUE(is("content-type", got->http->headers[0].name));
	EXPECT_TRUE(is("application/cbor", got->http->headers[0].value));
}

/* The library writes the usual objects once.  These sizes surround each length of a CBOR head. */
TEST(default_objects_are_those_of_their_fields)
{
	static const size_t sizes[] = { 256, 1, 23, 24, 255, 3000, 3072, 60000, 2 };
	const struct npamp_field type = FIELD("content-type", "application/json", false);
	const struct npamp_http http = { .headers = &type, .header_count = 1 };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		struct npamp_span objects[2];
		bool answers = i % 2;

		pair("nlip");
		for (int way = 0; way < 2; way++) {
			put(answers ? server : client,
			    MSG(.exchange = answers ? deliver(MSG(), NULL) : 0,
				.body = pattern(sizes[i / 2]), .http = way ? &http : NULL));
			ASSERT_TRUE(raw_take(answers ? client : server, &objects[way]));
			objects[way].ptr = memcpy(repeat(0, objects[way].len), objects[way].ptr,
						  objects[way].len);
		}
		EXPECT_TRUE(same(objects[1], objects[0]));
	}
}

static bool passes(const struct npamp_http *http)
{
	put(client, MSG(.http = http));
	if (take(server) != NPAMP_REQUEST) {
		take(client);
		return false;
	}
	return true;
}

/* Both the library and the module read these a word at a time. */
TEST(each_octet_of_a_name_and_a_target_counts)
{
	static const size_t places[][2] = { { 2, 1 }, { 3, 1 }, { 6, 5 }, { 8, 3 }, { 17, 8 } };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		char *text = repeat('a', places[i][0]), *path = repeat('/', places[i][0]);
		struct npamp_field field = { .name = { text, places[i][0] } };
		size_t at = places[i][1];

		pair("nlip");
		for (int c = 0; c < 256; c++) {
			bool token = isalnum(c) || (c && strchr("!#$%&'*+-.^_`|~", c));

			text[at] = c;
			path[at] = c;
			ASSERT_EQ(token, passes(HTTP(.headers = &field, .header_count = 1)));
			EXPECT_TRUE(!token || got->http->headers->name.ptr[at] == tolower(c));
			ASSERT_EQ(!!isgraph(c), passes(HTTP(.target = { path, places[i][0] })));
		}
	}
}

TEST(trim_spares_the_turn_that_frees_an_answered_exchange)
{
	struct pollfd pfd;
	__s64 theirs;

	pair("nlip");
	put(server, MSG(.exchange = deliver(MSG(), NULL)));
	ASSERT_EQ(0, npamp_flush(server, 0, &why));
	npamp_trim(server);
	EXPECT_EQ(-1, npamp_pollfd(server, &pfd));

	theirs = deliver(MSG(), NULL);
	npamp_set_data(server, theirs, &pfd);
	put(server, MSG(.exchange = theirs));
	ASSERT_EQ(0, npamp_flush(server, 0, &why));
	npamp_trim(server);
	EXPECT_TRUE(take(server) == NPAMP_DONE && got->data == &pfd);
}

TEST(unlabelled_post_is_destructive)
{
	pair("nlip");
	put(client, MSG(.body = npamp_str(hello), .unlabelled = true));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_EQ(NPAMP_E_SAFETY_POLICY, got->failure->error);
	EXPECT_EQ(0, take(server));

	pair_with(OPTIONS(.protocol = "nlip"),
		  OPTIONS(.protocol = "nlip", .max_effect = NPAMP_EFFECT_DESTRUCTIVE));
	deliver(MSG(.body = npamp_str(hello), .unlabelled = true), NULL);
	EXPECT_TRUE(!got->label && got->effect == NPAMP_EFFECT_DESTRUCTIVE);
	deliver(MSG(.body = npamp_str(hello), .label = NPAMP_EFFECT_DESTRUCTIVE,
		    .scope = OCTETS("/nlip")), NULL);
	EXPECT_TRUE(got->label == NPAMP_EFFECT_DESTRUCTIVE && is("/nlip", got->scope));
}

TEST(tokens_and_control_are_never_read)
{
	struct npamp_span first_id;

	pair("nlip");
	deliver(MSG(.body = npamp_str(with_tokens)), NULL);
	EXPECT_TRUE(is(with_tokens, got->body));
	EXPECT_EQ(NPAMP_EFFECT_NON_IDEMPOTENT_WRITE, got->effect);
	ASSERT_GT(got->id.len, 0);
	first_id = got->id;
	first_id.ptr = memcpy(malloc(got->id.len), got->id.ptr, got->id.len);

	/* The same conversation, and yet another exchange. */
	deliver(MSG(.body = npamp_str(with_tokens)), NULL);
	EXPECT_FALSE(first_id.len == got->id.len &&
		     !memcmp(first_id.ptr, got->id.ptr, got->id.len));

	put(client, MSG(.body = npamp_str(with_tokens), .label = NPAMP_EFFECT_READ_ONLY));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_EQ(NPAMP_R_LABEL_TOO_LOW, got->failure->reason);
}

TEST(label_follows_the_method)
{
	static const struct { const char *protocol, *method, *body; int effect; } cases[] = {
		{ "nlip", "GET", "", NPAMP_EFFECT_READ_ONLY },
		{ "nlip", "GET", "{}", NPAMP_EFFECT_NON_IDEMPOTENT_WRITE },
		{ "nlip", "PUT", "{}", NPAMP_EFFECT_NON_IDEMPOTENT_WRITE },
		{ "http", "HEAD", "", NPAMP_EFFECT_READ_ONLY },
		{ "http", "OPTIONS", "", NPAMP_EFFECT_READ_ONLY },
		{ "http", "TRACE", "", NPAMP_EFFECT_READ_ONLY },
		{ "http", "PUT", "x", NPAMP_EFFECT_IDEMPOTENT_WRITE },
		{ "http", "DELETE", "", NPAMP_EFFECT_IDEMPOTENT_WRITE },
		{ "http", "PATCH", "x", NPAMP_EFFECT_NON_IDEMPOTENT_WRITE },
		{ "http", "get", "", NPAMP_EFFECT_NON_IDEMPOTENT_WRITE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		pair(cases[i].protocol);
		deliver(MSG(.http = HTTP(.method = npamp_str(cases[i].method)),
			    .body = npamp_str(cases[i].body)), NULL);
		EXPECT_EQ(cases[i].effect, got->label) TH_LOG("case %zu", i);
	}
}

TEST(upload_keeps_fields_in_order)
{
	const struct npamp_field headers[] = {
		FIELD("Cookie", "a=1", false),
		FIELD("Content-Type", "multipart/form-data; boundary=B", true),
		FIELD("cookie", "b=\xff", false),
		FIELD("Signature", "sig1=:not verified:", true),
		{ OCTETS("x-large"), format("%05000d", 7), false },
	};
	static const char *const names[] = {
		"cookie", "content-type", "cookie", "signature", "x-large"
	};

	pair("nlip");
	deliver(MSG(.body = pattern(100000),
		    .http = HTTP(.target = OCTETS("/nlip/upload/?a=%20"),
				 .authority = OCTETS("agent.example"), .well_known = OCTETS("nlip"),
				 .headers = headers, .header_count = ARRAY_SIZE(headers))), NULL);
	EXPECT_TRUE(is("POST /nlip/upload/?a=%20", got->method));
	EXPECT_TRUE(is("agent.example", got->http->authority) && is("nlip", got->http->well_known));
	EXPECT_TRUE(same(pattern(100000), got->body));
	ASSERT_EQ(ARRAY_SIZE(headers), got->http->header_count);
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
		EXPECT_TRUE(is(names[i], got->http->headers[i].name));
		EXPECT_TRUE(same(headers[i].value, got->http->headers[i].value));
		EXPECT_EQ(headers[i].selected, got->http->headers[i].selected);
	}
}

TEST(error_statuses_are_responses)
{
	pair("nlip");
	for (int status = 422; status < 600; status += 81) {
		__s64 theirs = deliver(MSG(.body = npamp_str(hello)), NULL);

		EXPECT_EQ(-EPROTO, put(server, MSG(.kind = NPAMP_ERROR, .exchange = theirs)));
		put(server, MSG(.exchange = theirs, .body = OCTETS("not NLIP"),
				.http = HTTP(.status = status, .reason = OCTETS("No"))));
		ASSERT_EQ(NPAMP_RESPONSE, take(client));
		EXPECT_EQ(status, got->http->status);
		EXPECT_TRUE(is("No", got->http->reason) && is("not NLIP", got->body));
	}
}

TEST(carriage_failure_has_no_status)
{
	__s64 theirs;

	pair("nlip");
	theirs = deliver(MSG(.body = npamp_str(hello)), NULL);
	put(server, MSG(.kind = NPAMP_FAILED, .exchange = theirs, .body = OCTETS("down\033[2J")));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_TRUE(!got->http && got->outcome && !got->failure->retry_safe);
	EXPECT_TRUE(says(got->failure, "NotDelivered: ") && says(got->failure, "down?[2J"));
}

TEST(redirect_is_described_and_not_followed)
{
	const struct npamp_field location = FIELD("Location", "/nlip/", false);

	pair("nlip");
	for (int status = 303; status <= 307; status += 4) {
		put(server, MSG(.exchange = deliver(MSG(.body = npamp_str(hello)), NULL),
				.http = HTTP(.status = status, .headers = &location,
					     .header_count = 1)));
		ASSERT_EQ(NPAMP_RESPONSE, take(client));
		EXPECT_TRUE(got->outcome && is("/nlip/", got->http->location));
		EXPECT_EQ(status == 307, got->http->preserve_method);
		EXPECT_EQ(0, take(client) + take(server));
	}
}

TEST(streamed_response_with_trailers)
{
	const struct npamp_field digest = FIELD("Content-Digest", "sha-256=:x:", true);
	__s64 theirs;

	pair("nlip");
	theirs = deliver(MSG(.body = npamp_str(hello)), NULL);
	put(server, MSG(.exchange = theirs, .more = true));
	put(server, MSG(.exchange = theirs, .kind = NPAMP_EVENT, .body = OCTETS("data: \xf0\x9f")));
	ASSERT_EQ(NPAMP_RESPONSE, take(client));
	EXPECT_TRUE(got->more && !got->outcome && got->http->status == 200);
	ASSERT_EQ(NPAMP_EVENT, take(client));
	EXPECT_TRUE(is("data: \xf0\x9f", got->body));

	EXPECT_EQ(-EPROTO, put(server, MSG(.exchange = theirs, .body = OCTETS("whole"))));
	put(server, MSG(.exchange = theirs, .kind = NPAMP_END, .body = OCTETS("\x98\x80"),
			.http = HTTP(.trailers = &digest, .trailer_count = 1)));
	ASSERT_EQ(NPAMP_EVENT, take(client));
	EXPECT_TRUE(is("\x98\x80", got->body));
	ASSERT_EQ(NPAMP_END, take(client));
	ASSERT_TRUE(got->outcome && got->http->trailer_count == 1);
	EXPECT_TRUE(is("content-digest", got->http->trailers->name));
	EXPECT_TRUE(got->http->trailers->selected);
}

TEST(body_over_the_frame_limit_is_streamed)
{
	struct npamp_span body = pattern(NPAMP_MAX_FRAME + 1);
	size_t at = 0;

	pair("nlip");
	EXPECT_EQ(-EMSGSIZE, put(client, MSG(.body = body)));
	ASSERT_GT(put(server, MSG(.exchange = deliver(MSG(), NULL), .body = body)), 0);
	ASSERT_EQ(NPAMP_RESPONSE, take(client));
	for (; take(client) == NPAMP_EVENT; at += got->body.len)
		ASSERT_EQ(0, memcmp(body.ptr + at, got->body.ptr, got->body.len));
	EXPECT_TRUE(got->kind == NPAMP_END && at == body.len);
}

TEST(fields_past_the_limit_are_refused)
{
	static struct npamp_field headers[257];

	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		headers[i].name = OCTETS("a");
	pair("nlip");
	put(client, MSG(.http = HTTP(.headers = headers, .header_count = 257)));
	ASSERT_EQ(NPAMP_FAILED, take(client));
	EXPECT_EQ(NPAMP_R_HTTP_FIELDS, got->failure->reason);
	deliver(MSG(.http = HTTP(.headers = headers, .header_count = 256)), NULL);
	EXPECT_EQ(256, got->http->header_count);
}

TEST(extension_keys_are_passed_over)
{
	struct npamp_record rec = { .kind = NPAMP_REQUEST };

	pair("http");
	ASSERT_EQ(0, raw_send(client, rec, "",
			      OCTETS("\xa4\x01\x01\x02\x63GET\x03\x61/\x18\x40\xa1\x09\x81\x41x")));
	ASSERT_EQ(NPAMP_REQUEST, take(server));
	EXPECT_TRUE(is("GET", got->http->method) && !got->body.len);

	/* Simple values that have no meaning yet */
	ASSERT_EQ(0, raw_send(client, rec, "",
			      OCTETS("\xa4\x01\x01\x02\x63GET\x03\x61/\x18\x40\x82\xe6\xf8\x20")));
	EXPECT_EQ(NPAMP_REQUEST, take(server));
}

TEST(unsolicited_message_has_no_reply)
{
	pair("nlip");
	ASSERT_EQ(0, put(server, MSG(.kind = NPAMP_NOTIFY, .body = npamp_str(hello))));
	ASSERT_EQ(NPAMP_NOTIFY, take(client));
	EXPECT_TRUE(!got->exchange && !got->id.len && is(hello, got->body));
	EXPECT_EQ(-ENOENT, put(client, MSG(.kind = NPAMP_RESPONSE)));
	EXPECT_EQ(0, take(server));
}

TEST(session_is_full_duplex)
{
	__s64 mine, theirs;

	pair("nlip");
	theirs = deliver(MSG(.session = true, .body = npamp_str(hello)), &mine);
	EXPECT_TRUE(got->session && !got->http && is(hello, got->body));
	EXPECT_EQ(NPAMP_EFFECT_NON_IDEMPOTENT_WRITE, got->label);

	for (int i = 1; i <= 3; i++) {
		int content = i == 2 ? NPAMP_CONTENT_CBOR : NPAMP_CONTENT_DEFAULT;

		put(client, MSG(.exchange = mine, .kind = NPAMP_EVENT, .content = content,
				.body = pattern(i)));
		put(server, MSG(.exchange = theirs, .kind = NPAMP_EVENT, .event_id = i * i,
				.body = npamp_str(hello)));
		ASSERT_EQ(NPAMP_EVENT, take(server));
		EXPECT_TRUE(got->event_id == i && got->content == (content ?: NPAMP_CONTENT_JSON));
		ASSERT_EQ(NPAMP_EVENT, take(client));
		EXPECT_EQ(i * i, got->event_id);
	}
	EXPECT_EQ(-EILSEQ, put(server, MSG(.exchange = theirs, .kind = NPAMP_EVENT,
					   .event_id = 9)));

	put(server, MSG(.exchange = theirs, .kind = NPAMP_END));
	ASSERT_EQ(NPAMP_END, take(client));
	EXPECT_TRUE(got->outcome && !got->last && got->event_id == 10);
	put(client, MSG(.exchange = mine, .kind = NPAMP_END));
	ASSERT_EQ(NPAMP_END, take(server));
	EXPECT_TRUE(got->last && !got->outcome);
}

TEST(session_resumes_and_cancels_each_direction)
{
	__s64 mine, theirs;

	pair("nlip");
	theirs = deliver(MSG(.session = true), &mine);
	for (int i = 1; i <= 2; i++) {
		put(client, MSG(.exchange = mine, .kind = NPAMP_EVENT, .resumable = true,
				.body = pattern(i)));
		ASSERT_EQ(NPAMP_EVENT, take(server));
	}
	ASSERT_EQ(0, npamp_resume(server, theirs, 1, &why)) TH_LOG("%s", why.text);
	EXPECT_EQ(0, take(client));
	ASSERT_EQ(NPAMP_EVENT, take(server));
	EXPECT_TRUE(got->event_id == 2 && same(pattern(2), got->body));

	npamp_cancel(server, theirs);
	ASSERT_EQ(NPAMP_CANCEL, take(client));
	EXPECT_EQ(-ECANCELED, put(client, MSG(.exchange = mine, .kind = NPAMP_EVENT)));
	ASSERT_EQ(NPAMP_END, take(server));
	EXPECT_TRUE(got->cancelled && !got->last);

	put(server, MSG(.exchange = theirs, .kind = NPAMP_END, .body = npamp_str(hello)));
	ASSERT_EQ(NPAMP_EVENT, take(client));
	ASSERT_EQ(NPAMP_END, take(client));
	EXPECT_TRUE(got->outcome && got->last && !got->cancelled && !got->body.len);
}

TEST(cancel_leaves_an_unsent_session_its_own_messages)
{
	__s64 mine;

	pair("nlip");
	mine = put(client, MSG(.session = true));
	put(client, MSG(.exchange = mine, .kind = NPAMP_EVENT, .body = npamp_str(hello)));
	put(client, MSG(.exchange = mine, .kind = NPAMP_DONE));
	EXPECT_EQ(NPAMP_REQUEST, take(server));
	EXPECT_TRUE(take(server) == NPAMP_EVENT && is(hello, got->body));
	EXPECT_EQ(NPAMP_END, take(server));
	EXPECT_EQ(NPAMP_CANCEL, take(server));
	EXPECT_TRUE(take(client) == NPAMP_END && got->cancelled && got->last);
}

TEST(session_does_not_outlive_its_association)
{
	__s64 mine, theirs;

	pair("nlip");
	theirs = deliver(MSG(.session = true), &mine);
	put(server, MSG(.exchange = theirs, .kind = NPAMP_END, .resumable = true));
	ASSERT_EQ(NPAMP_END, take(client));
	pair("nlip");
	EXPECT_EQ(-ESPIPE, npamp_resume(client, mine, 0, &why));
	EXPECT_EQ(-ENOENT, put(client, MSG(.exchange = mine, .kind = NPAMP_EVENT)));
}

TEST_HARNESS_MAIN
