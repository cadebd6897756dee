/* SPDX-License-Identifier: MIT */
/* The HTTP-Carriage Object of CC-HTTP, sections 4 and 5. */
#ifndef NPAMP_HTTP_H
#define NPAMP_HTTP_H

#include "../common/compiler.h"
#include "npamp.h"

enum http_key {
	HTTP_KIND = 1,
	HTTP_METHOD,
	HTTP_TARGET,
	HTTP_AUTHORITY,
	HTTP_SCHEME,
	HTTP_STATUS,
	HTTP_REASON,
	HTTP_HEADERS,
	HTTP_BODY,
	HTTP_TRAILERS,
	HTTP_PASSTHROUGH,
};

enum { PASS_HEADERS = 1, PASS_TRAILERS, PASS_REDIRECT, PASS_WELL_KNOWN };
enum { REDIRECT_LOCATION = 1, REDIRECT_PRESERVE };

/* An object in two parts around its body, which so stays where it is. */
struct http_writer {
	struct npamp_span before, after;
	char *allocated;
	char small[1024];
};

/* The start of objects that differ only in their body, which is not empty and ends them. */
struct http_template {
	size_t len;	/* up to the head of the body */
	char octets[64];
};

struct http_reader {
	struct npamp_http http;
	struct npamp_field *fields;	/* the headers, then the trailers */
	size_t room;
};

/* http.c: for a mapping whose conn->state begins with a struct http_reader */
void http_destroy(struct npamp_conn *conn);
/* The most that a payload may hold, as far as it matters for one of @wanted octets. */
size_t http_payload_limit(struct npamp_conn *conn, size_t wanted);

/* http_write.c */
size_t http_size_bound(const struct npamp_http *http);
/* @kind is the record's.  Only what that kind may hold is taken from @http. */
int http_write(struct http_writer *object, int kind, const struct npamp_http *http,
	       size_t body_len);
void http_writer_release(struct http_writer *object);
/* @http is one of the library's own, which fit and have nothing that follows a body. */
__cold void http_template_init(struct http_template *template, int kind,
			       const struct npamp_http *http);
/* All that comes before a body of @body_len octets; valid until the next call. */
struct npamp_span http_template_fill(struct http_template *template, size_t body_len);

/* http_read.c: replaces the object in msg->body with its parts */
int http_read(struct http_reader *reader, struct npamp_message *msg, struct npamp_failure *why);

#endif
