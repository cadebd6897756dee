/* SPDX-License-Identifier: MIT */
/* One HTTP/1 message, parsed where it lies in a link's input. */
#ifndef GATEWAY_HTTP_READ_H
#define GATEWAY_HTTP_READ_H

#include <llhttp.h>

#include "link.h"

#define MAX_HEAD	(64 << 10)	/* and as much again of trailers */
#define MAX_FIELDS	256

/* Counted from the start of the buffer, which may move. */
struct piece {
	size_t at, len;
};

struct http_reader {
	llhttp_t parser;
	struct link *link;
	size_t parsed;

	struct piece line;	/* the target, or the reason phrase */
	struct piece *pieces;	/* names and values, in turn */
	struct npamp_field *fields;
	size_t count, room;	/* of fields, the trailers included */
	size_t header_count;
	struct piece body;	/* what has come and not been dropped; not chunked */
	bool in_field;

	bool answers_head;	/* set by the owner: a response to HEAD */
	bool begun, has_head, done;
	bool keep_alive, upgrade, old;	/* old: HTTP/1.0 */
	__u64 announced;	/* by Content-Length */

	unsigned int refusal;	/* after bad input: the status that refuses it */
	const char *why;
};

void http_reader_init(struct http_reader *reader, struct link *link, llhttp_type_t type);
/* Drops the message from the input, and prepares for the next. */
void http_reader_next(struct http_reader *reader);
void http_reader_release(struct http_reader *reader);

/* Parses what the link has read, passing over interim responses. */
void http_read(struct http_reader *reader);
/* The head and the trailers.  They last until the link or the reader is used. */
struct npamp_http http_view(struct http_reader *reader);
struct npamp_span http_body(const struct http_reader *reader);
/* Drops the head, and the body that has come so far. */
void http_drop_body(struct http_reader *reader);

#endif
