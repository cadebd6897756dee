// SPDX-License-Identifier: MIT
#include "fields.h"
#include "http_read.h"

#define FIRST_ROOM	16

static char *origin(const struct http_reader *reader)
{
	return reader->link->in.data + reader->link->in.start;
}

static struct npamp_span span_at(const struct http_reader *reader, struct piece piece)
{
	return span_of(origin(reader) + piece.at, piece.len);
}

static int refuse(struct http_reader *reader, unsigned int status, const char *why)
{
	if (!reader->refusal) {
		reader->refusal = status;
		reader->why = why;
	}
	return -1;
}

/* llhttp reports a piece in parts when it arrives in parts, or is folded. */
static int extend(struct http_reader *reader, struct piece *piece, const char *at, size_t len)
{
	size_t offset = at - origin(reader);

	if (!piece->len)
		piece->at = offset;
	if (len && offset != piece->at + piece->len)
		return refuse(reader, 400, "a header field is folded over lines");
	piece->len += len;
	return 0;
}

static int on_begin(llhttp_t *parser)
{
	struct http_reader *reader = parser->data;

	reader->begun = true;
	return 0;
}

static int on_line(llhttp_t *parser, const char *at, size_t len)
{
	struct http_reader *reader = parser->data;

	return extend(reader, &reader->line, at, len);
}

static __cold void grow_fields(struct http_reader *reader)
{
	reader->room = 2 * reader->room ?: FIRST_ROOM;
	reader->pieces = must(reallocarray(reader->pieces, 2 * reader->room,
					   sizeof(*reader->pieces)));
	reader->fields = must(reallocarray(reader->fields, reader->room, sizeof(*reader->fields)));
}

static int begin_field(struct http_reader *reader)
{
	if (reader->count - reader->header_count == MAX_FIELDS)
		return refuse(reader, 431, "there are more than 256 header fields");
	if (reader->count == reader->room)
		grow_fields(reader);
	memset(&reader->pieces[2 * reader->count++], 0, 2 * sizeof(*reader->pieces));
	reader->in_field = true;
	return 0;
}

static __flatten int on_name(llhttp_t *parser, const char *at, size_t len)
{
	struct http_reader *reader = parser->data;

	if (!reader->in_field && begin_field(reader))
		return -1;
	return extend(reader, &reader->pieces[2 * reader->count - 2], at, len);
}

static int on_name_complete(llhttp_t *parser)
{
	struct http_reader *reader = parser->data;

	if (!reader->in_field || !reader->pieces[2 * reader->count - 2].len)
		return refuse(reader, 400, "a header field has no name");
	reader->in_field = false;
	return 0;
}

static int on_value(llhttp_t *parser, const char *at, size_t len)
{
	struct http_reader *reader = parser->data;

	return extend(reader, &reader->pieces[2 * reader->count - 1], at, len);
}

/* Another coding would be lost, since Transfer-Encoding is not carried. */
static bool is_only_chunked(struct http_reader *reader)
{
	struct npamp_http http = http_view(reader);
	const struct npamp_field *coding = find_header(&http, "transfer-encoding");

	return !reader->old && count_headers(&http, "transfer-encoding") == 1 &&
	       span_is_caseless(coding->value, "chunked");
}

static int on_head(llhttp_t *parser)
{
	struct http_reader *reader = parser->data;

	reader->header_count = reader->count;
	reader->old = !parser->http_minor;
	if (parser->http_major != 1)
		return refuse(reader, 505, "only HTTP/1.0 and HTTP/1.1 are spoken here");
	if ((parser->flags & F_TRANSFER_ENCODING) && !is_only_chunked(reader))
		return refuse(reader, 400, "the only transfer coding is HTTP/1.1's chunked");
	reader->has_head = true;
	reader->upgrade = parser->upgrade;
	reader->announced = parser->content_length;
	/* 1 tells llhttp that no body follows. */
	return parser->type == HTTP_RESPONSE &&
	       (reader->answers_head || !status_has_body(parser->status_code));
}

/* Each chunk moves down over the framing before it, which has been parsed. */
static int on_body(llhttp_t *parser, const char *at, size_t len)
{
	struct http_reader *reader = parser->data;
	char *to;

	if (!reader->body.len)
		reader->body.at = at - origin(reader);
	to = origin(reader) + reader->body.at + reader->body.len;
	if (to != at)
		memmove(to, at, len);
	reader->body.len += len;
	return 0;
}

static int on_complete(llhttp_t *parser)
{
	struct http_reader *reader = parser->data;

	reader->done = true;
	reader->keep_alive = llhttp_should_keep_alive(parser);
	return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
	.on_message_begin = on_begin,
	.on_url = on_line,
	.on_status = on_line,
	.on_header_field = on_name,
	.on_header_field_complete = on_name_complete,
	.on_header_value = on_value,
	.on_headers_complete = on_head,
	.on_body = on_body,
	.on_message_complete = on_complete,
};

void http_reader_init(struct http_reader *reader, struct link *link, llhttp_type_t type)
{
	*reader = (struct http_reader){ .link = link };
	llhttp_init(&reader->parser, type, &callbacks);
	reader->parser.data = reader;
}

void http_reader_next(struct http_reader *reader)
{
	struct http_reader last = *reader;

	buffer_consume(&last.link->in, last.parsed);
	http_reader_init(reader, last.link, last.parser.type);
	reader->pieces = last.pieces;
	reader->fields = last.fields;
	reader->room = last.room;
	reader->answers_head = last.answers_head;
}

void http_reader_release(struct http_reader *reader)
{
	free(reader->pieces);
	free(reader->fields);
}

static bool has_trailers(const struct http_reader *reader)
{
	return reader->has_head && reader->count > reader->header_count;
}

/* Sets where the head ends, so that what follows can be overwritten. */
static void note_head(struct http_reader *reader)
{
	const struct piece *last = reader->header_count ?
				   &reader->pieces[2 * reader->header_count - 2] : &reader->line;
	size_t end = last->at + last->len;

	if (reader->header_count && last[1].len)
		end = last[1].at + last[1].len;
	if (end > MAX_HEAD)
		refuse(reader, 431, "the head is over 64 KiB");
	if (!reader->body.len)
		reader->body.at = end;
}

/* Memory follows the body, not the chunks' framing. */
static void bound_input(struct http_reader *reader)
{
	struct buffer *in = &reader->link->in;

	if (!reader->has_head) {
		if (reader->parsed > MAX_HEAD)
			refuse(reader, 431, "the head is over 64 KiB");
	} else if (has_trailers(reader)) {
		if (reader->parsed - reader->pieces[2 * reader->header_count].at > MAX_HEAD)
			refuse(reader, 431, "the trailers are over 64 KiB");
	} else if (!reader->done) {
		reader->parsed = reader->body.at + reader->body.len;
		in->end = in->start + reader->parsed;
	}
}

static void parse_input(struct http_reader *reader)
{
	size_t len = buffer_len(&reader->link->in) - reader->parsed;
	llhttp_t *parser = &reader->parser;
	bool had_head = reader->has_head;
	llhttp_errno_t err;

	if (!len)
		return;
	err = llhttp_execute(parser, origin(reader) + reader->parsed, len);
	if (err && err != HPE_PAUSED) {
		refuse(reader, 400, llhttp_get_error_reason(parser));
		return;
	}
	if (err)
		reader->parsed = llhttp_get_error_pos(parser) - origin(reader);
	else
		reader->parsed += len;
	if (reader->has_head && !had_head)
		note_head(reader);
	bound_input(reader);
}

static bool is_interim(const struct http_reader *reader)
{
	return reader->done && reader->parser.status_code / 100 == 1 &&
	       reader->parser.status_code != 101;
}

void http_read(struct http_reader *reader)
{
	if (reader->done || reader->refusal)
		return;
	for (parse_input(reader); is_interim(reader) && !reader->refusal; parse_input(reader))
		http_reader_next(reader);
	/* This completes a response whose length only the close tells. */
	if (!reader->done && !reader->refusal && reader->has_head && link_ended_well(reader->link))
		llhttp_finish(&reader->parser);
}

__flatten struct npamp_http http_view(struct http_reader *reader)
{
	struct npamp_http http = {
		.headers = reader->fields,
		.header_count = reader->header_count,
		.trailer_count = reader->count - reader->header_count,
	};

	for (size_t i = 0; i < reader->count; i++)
		reader->fields[i] = (struct npamp_field){
			.name = span_at(reader, reader->pieces[2 * i]),
			.value = trim(span_at(reader, reader->pieces[2 * i + 1])),
		};
	if (http.trailer_count)
		http.trailers = reader->fields + reader->header_count;
	if (reader->parser.type == HTTP_REQUEST) {
		http.method = npamp_str(llhttp_method_name(reader->parser.method));
		http.target = span_at(reader, reader->line);
	} else {
		http.status = reader->parser.status_code;
		http.reason = span_at(reader, reader->line);
	}
	return http;
}

struct npamp_span http_body(const struct http_reader *reader)
{
	return span_at(reader, reader->body);
}

void http_drop_body(struct http_reader *reader)
{
	/* Trailers that have begun are counted from the same origin, so it stays. */
	if (!has_trailers(reader)) {
		buffer_consume(&reader->link->in, reader->parsed);
		reader->parsed = 0;
		reader->line = (struct piece){};
		reader->count = 0;
		reader->header_count = 0;
	}
	reader->body = (struct piece){};
}
