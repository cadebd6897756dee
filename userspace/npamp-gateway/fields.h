/* SPDX-License-Identifier: MIT */
/* Header fields: which cross the gateway, and how they are written. */
#ifndef GATEWAY_FIELDS_H
#define GATEWAY_FIELDS_H

#include "link.h"

/* Without the blanks at its ends. */
struct npamp_span trim(struct npamp_span text);
/* Whether it can stand in a head without ending a line. */
bool is_field_text(struct npamp_span text);
/* Whether it is all printable ASCII, with no space. */
bool is_visible(struct npamp_span text);

/* If *@text begins with @prefix, in any letter case, skips it. */
static inline bool skip_prefix(struct npamp_span *text, struct npamp_span prefix)
{
	if (!span_same_letters(span_clip(*text, prefix.len), prefix))
		return false;
	*text = span_of(text->ptr + prefix.len, text->len - prefix.len);
	return true;
}

/* Takes from *@text all that comes before one of @ends, which become comparisons in the caller. */
static __always_inline struct npamp_span take_until(struct npamp_span *text, const char *ends)
{
	struct npamp_span taken = span_of(text->ptr, 0);

	for (; taken.len < text->len; taken.len++) {
		bool found = false;

#pragma GCC unroll 4
		for (size_t i = 0; i < strlen(ends); i++)
			found |= text->ptr[taken.len] == ends[i];
		if (found)
			break;
	}
	if (taken.len)
		*text = span_of(text->ptr + taken.len, text->len - taken.len);
	return taken;
}

/* How many octets at its start are whole UTF-8 characters. */
size_t utf8_prefix(struct npamp_span text);
/* CGI and its heirs make "-", "_" and other marks in a name the same, like letter case. */
bool names_look_alike(struct npamp_span a, struct npamp_span b);

size_t count_headers(const struct npamp_http *http, const char *name);
/* The value of the first of that name; empty if there is none. */
struct npamp_span header_value(const struct npamp_http *http, const char *name);
/* Whether a header of that name lists @token between commas. */
bool header_lists(const struct npamp_http *http, const char *name, struct npamp_span token);

/* Whether every header and trailer passes is_field_text(). */
bool fields_are_text(const struct npamp_http *http);

bool is_hop_by_hop(struct npamp_span name);
/*
 * Leaves out of @http the fields that concern one hop only, by copying the
 * others.  The copies, which it returns, last until its next call.
 */
struct npamp_field *keep_end_to_end(struct npamp_http *http);
/* Takes headers out of those copies, which are @fields. */
void drop_headers(struct npamp_http *http, struct npamp_field *fields,
		  bool (*unwanted)(struct npamp_span name));

static inline bool status_has_body(unsigned int status)
{
	return status >= 200 && status != 204 && status != 304;
}

#define put_literal(link, text)	link_add(link, span_of("" text, sizeof(text) - 1))

void put_number(struct link *link, __u64 number, unsigned int base);
void put_field(struct link *link, struct npamp_span name, struct npamp_span value);
void put_length(struct link *link, __u64 length);

#define LENGTH_NONE	(-1)

/* Carried fields never frame a body: @length takes the place of their Content-Length. */
void put_fields(struct link *link, const struct npamp_field *fields, size_t count, __s64 length);
void put_date(struct link *link);
void put_request_line(struct link *link, struct npamp_span method, const char *prefix,
		      struct npamp_span target);
/* A @reason that is not fit for a head is left out. */
void put_status(struct link *link, unsigned int status, struct npamp_span reason);

#endif
