// SPDX-License-Identifier: MIT
/*
 * The HTTP-Carriage Object: a kind, then the object.  libnpamp finds in it what
 * the module has checked, and what libnpamp writes of it passes the module again.
 */
#include "fuzz.h"
#include "http.h"

/* The module has types of its own under these names. */
#define npamp_http module_http
#define npamp_span module_span
#include "proto/npamp_http.h"
#include "proto/npamp_limits.h"
#undef npamp_http
#undef npamp_span

static bool same(struct module_span checked, struct npamp_span found)
{
	return npamp_span_equal(checked, (struct module_span){ (const u8 *)found.ptr, found.len });
}

/* Returns false if the module refuses @msg.  Otherwise @read holds its parts. */
static bool both_read(const struct npamp_msg *msg, struct http_reader *reader,
		      struct npamp_message *read)
{
	struct module_http checked;

	if (npamp_http_read(msg, &checked))
		return false;
	*read = (struct npamp_message){
		.kind = msg->kind, .body = { (const char *)msg->payload, msg->payload_len }
	};
	check(!http_read(reader, read, NULL));
	check(same(checked.method, reader->http.method) && same(checked.body, read->body));
	check(same(checked.target, reader->http.target) && checked.status == reader->http.status);
	return true;
}

static void write_again(int kind, const struct npamp_http *http, struct npamp_span body)
{
	struct npamp_msg msg = { .kind = kind };
	struct http_reader reader = {};
	struct http_writer object;
	struct npamp_message read;
	u8 *octets, *to;

	check(!http_write(&object, kind, http, body.len));
	check(object.before.len + object.after.len <= http_size_bound(http));
	msg.payload_len = object.before.len + body.len + object.after.len;
	octets = malloc(msg.payload_len);
	to = mempcpy(octets, object.before.ptr, object.before.len);
	to = mempcpy(to, body.ptr, body.len);
	memcpy(to, object.after.ptr, object.after.len);
	msg.payload = octets;

	check(both_read(&msg, &reader, &read));
	check(read.body.len == body.len && !memcmp(read.body.ptr, body.ptr, body.len));
	check(reader.http.status == http->status);
	check(reader.http.trailer_count == http->trailer_count);
	check(kind == NPAMP_END || reader.http.header_count == http->header_count);
	http_writer_release(&object);
	free(reader.fields);
	free(octets);
}

void fuzz(const unsigned char *data, size_t size)
{
	static const u8 kinds[] = { NPAMP_REQUEST, NPAMP_RESPONSE, NPAMP_EVENT, NPAMP_END };
	unsigned int choice = take_choice(&data, &size);
	struct npamp_msg msg = {
		.kind = kinds[choice & 3], .from_wire = choice & 4,
		.payload = data, .payload_len = size,
	};
	struct http_reader reader = {};
	struct npamp_message read;

	if (both_read(&msg, &reader, &read))
		write_again(msg.kind, &reader.http, read.body);
	free(reader.fields);
}
