// SPDX-License-Identifier: MIT
#include "fields.h"
#include "override.h"
#include "url.h"

/* With every octet of the longest parameter below percent-encoded, and some blanks. */
#define LONGEST_KEY	64

static const struct npamp_span headers[] = {
	LITERAL("X-HTTP-Method-Override"), LITERAL("X-HTTP-Method"), LITERAL("X-Method-Override"),
	LITERAL("X-Original-Method"), LITERAL("X-Forwarded-Method"),
	LITERAL("X-Original-URL"), LITERAL("X-Original-URI"), LITERAL("X-Rewrite-URL"),
	LITERAL("X-Forwarded-URI"), LITERAL("X-Forwarded-Path"), LITERAL("X-Forwarded-Prefix"),
};

static const struct npamp_span parameters[] = {
	LITERAL("_method"), LITERAL("_HttpMethod"), LITERAL("$httpMethod"),
	LITERAL("X-HTTP-Method-Override"),
};

/* Letter case aside, PHP reads a dot in a key as "_", and drops the spaces before it. */
static const char *match_key(struct npamp_span key)
{
	char room[LONGEST_KEY];

	while (skip_prefix(&key, npamp_str("+")) || skip_prefix(&key, npamp_str("%20")))
		;
	if (key.len > sizeof(room))
		return NULL;
	key = url_decode(room, key);
	for (size_t i = 0; i < ARRAY_SIZE(parameters); i++)
		if (names_look_alike(key, parameters[i]))
			return parameters[i].ptr;
	return NULL;
}

/* @form is a query, or a body in the same encoding. */
static const char *search_form(struct npamp_span form)
{
	const char *found = NULL;

	while (form.len && !found) {
		struct npamp_span pair = take_until(&form, "&;");

		found = match_key(take_until(&pair, "=["));
		if (form.len)
			form = span_of(form.ptr + 1, form.len - 1);
	}
	return found;
}

/* A part's name follows "name=" in its head; a file's "filename=" does not count. */
static const char *search_parts(struct npamp_span body)
{
	const char *found = NULL;

	while (body.len && !found) {
		struct npamp_span line = take_until(&body, "\n");

		skip_prefix(&body, npamp_str("\n"));
		if (!skip_prefix(&line, npamp_str("content-disposition:")))
			continue;
		while (!found && (take_until(&line, ";"), skip_prefix(&line, npamp_str(";")))) {
			line = trim(line);
			if (skip_prefix(&line, npamp_str("name=\"")) ||
			    skip_prefix(&line, npamp_str("name=")))
				found = match_key(trim(take_until(&line, "\";\r")));
		}
	}
	return found;
}

/* Some servers take a body of no stated type for a form. */
static const char *search_body(const struct npamp_http *http, struct npamp_span body)
{
	const char *found = NULL;
	bool typed = false;

	for (size_t i = 0; !found && i < http->header_count; i++) {
		struct npamp_span type = trim(http->headers[i].value);

		if (!names_look_alike(http->headers[i].name, npamp_str("content-type")))
			continue;
		/* Each search reads the whole body, so a second type is not followed up. */
		if (typed)
			return "a second Content-Type";
		typed = type.len;
		if (skip_prefix(&type, npamp_str("application/x-www-form-urlencoded")))
			found = search_form(body);
		else if (skip_prefix(&type, npamp_str("multipart/")))
			found = search_parts(body);
	}
	return typed ? found : search_form(body);
}

static bool is_extension(struct npamp_span name)
{
	return name.len && to_lower(*name.ptr) == 'x';
}

const char *find_override(const struct npamp_http *http, struct npamp_span body)
{
	struct npamp_span query = http->target;

	for (size_t i = 0; i < http->header_count; i++)
		for (size_t j = 0; is_extension(http->headers[i].name) &&
		     j < ARRAY_SIZE(headers); j++)
			if (names_look_alike(http->headers[i].name, headers[j]))
				return headers[j].ptr;
	take_until(&query, "?");
	skip_prefix(&query, npamp_str("?"));
	return search_form(query) ?: body.len ? search_body(http, body) : NULL;
}
