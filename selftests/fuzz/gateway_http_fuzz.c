// SPDX-License-Identifier: MIT
/*
 * The gateway's HTTP/1.  A message reads the same however its input is split,
 * and what is written from it reads as one message with the same body.
 */
#include "fuzz.h"
#include "npamp-gateway/fields.h"
#include "npamp-gateway/http_read.h"
#include "npamp-gateway/response.h"

struct reading {
	struct link link;
	struct http_reader reader;
};

static void read_in_steps(struct reading *reading, llhttp_type_t type, struct npamp_span input,
			  size_t step)
{
	link_init(&reading->link, NULL);
	http_reader_init(&reading->reader, &reading->link, type);
	for (size_t at = 0; at < input.len; at += step) {
		buffer_add(&reading->link.in,
			   span_clip(span_of(input.ptr + at, input.len - at), step));
		http_read(&reading->reader);
	}
}

static void release(struct reading *reading)
{
	http_reader_release(&reading->reader);
	link_release(&reading->link);
}

static void check_same(struct http_reader *a, struct http_reader *b)
{
	struct npamp_http x = http_view(a), y = http_view(b);

	check(x.status == y.status && span_equal(x.method, y.method) &&
	      span_equal(x.target, y.target) && span_equal(x.reason, y.reason));
	check(x.header_count == y.header_count && x.trailer_count == y.trailer_count);
	for (size_t i = 0; i < a->count; i++)
		check(x.headers[i].name.len && span_equal(x.headers[i].name, y.headers[i].name) &&
		      span_equal(x.headers[i].value, y.headers[i].value));
	check(span_equal(http_body(a), http_body(b)));
}

static void check_written(struct http_reader *reader, bool streamed)
{
	struct npamp_http http = http_view(reader);
	struct npamp_message msg = {
		.kind = streamed ? NPAMP_END : NPAMP_RESPONSE,
		.http = &http,
		.body = http_body(reader),
	};
	struct response response = {};
	struct reading again;
	struct link out;

	http.status = 200;
	link_init(&out, NULL);
	if (!response_put(&response, &out, &msg) && reader->count < MAX_FIELDS) {
		read_in_steps(&again, HTTP_RESPONSE, buffer_span(&out.out), buffer_len(&out.out));
		check(again.reader.done && again.reader.parsed == buffer_len(&out.out));
		check(span_equal(http_body(&again.reader), msg.body));
		release(&again);
	}
	link_release(&out);
}

void fuzz(const unsigned char *data, size_t size)
{
	unsigned int choice = take_choice(&data, &size);
	llhttp_type_t type = choice & 1 ? HTTP_RESPONSE : HTTP_REQUEST;
	struct reading whole, split;

	read_in_steps(&whole, type, span_of(data, size), size);
	read_in_steps(&split, type, span_of(data, size), 1 + (choice >> 2));
	check(whole.reader.done == split.reader.done);
	if (whole.reader.done && !whole.reader.refusal) {
		check_same(&whole.reader, &split.reader);
		check_written(&whole.reader, choice & 2);
	}
	release(&whole);
	release(&split);
}
