// SPDX-License-Identifier: MIT
/* Deterministic CBOR: definite lengths, the shortest heads, keys in order. */
#include <errno.h>
#include <stdlib.h>

#include "http.h"
#include "item.h"

enum { OBJECT_REQUEST = 1, OBJECT_RESPONSE, OBJECT_DATA, OBJECT_END };

/* No map here has 24 pairs, so its head is one octet, written at its end. */
struct map {
	char *head;
	size_t pairs;
};

static char *map_begin(struct map *map, char *to)
{
	*map = (struct map){ .head = to };
	return to + 1;
}

static char *map_key(struct map *map, char *to, unsigned int key)
{
	map->pairs++;
	return item_put_head(to, ITEM_UINT, key);
}

static void map_end(const struct map *map)
{
	item_put_head(map->head, ITEM_MAP, map->pairs);
}

static char *map_text(struct map *map, char *to, unsigned int key, struct npamp_span text)
{
	return text.len ? item_put_string(map_key(map, to, key), ITEM_TEXT, text) : to;
}

static size_t count_selected(const struct npamp_field *fields, size_t count)
{
	size_t selected = 0;

	while (count--)
		selected += fields[count].selected;
	return selected;
}

static char *map_fields(struct map *map, char *to, unsigned int key,
			const struct npamp_field *fields, size_t count, bool only_selected)
{
	size_t listed = only_selected ? count_selected(fields, count) : count;

	if (!listed)
		return to;
	to = item_put_head(map_key(map, to, key), ITEM_ARRAY, listed);
	for (const struct npamp_field *field = fields; count--; field++) {
		if (only_selected && !field->selected)
			continue;
		to = item_put_head(item_put_head(to, ITEM_ARRAY, 2), ITEM_TEXT, field->name.len);
		to = item_put_string(span_put_lower(to, field->name), ITEM_BYTES, field->value);
	}
	return to;
}

/* The block holds text, so a location that is not a plain URI stays a header. */
static struct npamp_span find_location(const struct npamp_http *http)
{
	struct npamp_span none = {}, value = {};

	if (http->status / 100 != 3)
		return none;
	for (size_t i = 0; i < http->header_count && !value.len; i++)
		if (span_is_caseless(http->headers[i].name, "location"))
			value = http->headers[i].value;
	for (size_t i = 0; i < value.len; i++)
		if (value.ptr[i] & 0x80)
			return none;
	return value;
}

static char *map_redirect(struct map *map, char *to, const struct npamp_http *http)
{
	struct npamp_span location = find_location(http);
	struct map redirect;

	if (!location.len)
		return to;
	to = map_begin(&redirect, map_key(map, to, PASS_REDIRECT));
	to = map_text(&redirect, to, REDIRECT_LOCATION, location);
	to = map_key(&redirect, to, REDIRECT_PRESERVE);
	map_end(&redirect);
	return item_put_head(to, ITEM_BOOL, http->status == 307 || http->status == 308);
}

static char *map_passthrough(struct map *map, char *start, int kind,
			     const struct npamp_http *http)
{
	struct map block;
	char *to = map_begin(&block, start + 1);

	if (kind == NPAMP_END) {
		to = map_fields(&block, to, PASS_TRAILERS, http->trailers, http->trailer_count,
				true);
	} else {
		to = map_fields(&block, to, PASS_HEADERS, http->headers, http->header_count, true);
		if (kind == NPAMP_RESPONSE)
			to = map_redirect(&block, to, http);
		to = map_text(&block, to, PASS_WELL_KNOWN, http->well_known);
	}
	if (!block.pairs)
		return start;
	map_key(map, start, HTTP_PASSTHROUGH);
	map_end(&block);
	return to;
}

static char *map_start_line(struct map *map, char *to, int kind, const struct npamp_http *http)
{
	to = map_key(map, to, HTTP_KIND);
	switch (kind) {
	case NPAMP_REQUEST:
		to = item_put_head(to, ITEM_UINT, OBJECT_REQUEST);
		to = map_text(map, to, HTTP_METHOD, http->method);
		to = map_text(map, to, HTTP_TARGET, http->target);
		to = map_text(map, to, HTTP_AUTHORITY, http->authority);
		return map_text(map, to, HTTP_SCHEME, http->scheme);
	case NPAMP_RESPONSE:
		to = item_put_head(to, ITEM_UINT, OBJECT_RESPONSE);
		to = item_put_head(map_key(map, to, HTTP_STATUS), ITEM_UINT, http->status ?: 200);
		return map_text(map, to, HTTP_REASON, http->reason);
	default:
		return item_put_head(to, ITEM_UINT, kind == NPAMP_END ? OBJECT_END : OBJECT_DATA);
	}
}

/* A field can stand in its list, in the selection, and as a redirect. */
static size_t fields_bound(const struct npamp_field *fields, size_t count)
{
	size_t size = 0;

	while (count--)
		size += 3 * (1 + 2 * ITEM_HEAD_MAX + fields[count].name.len +
			     fields[count].value.len);
	return size;
}

/* The most that an object can hold besides its body. */
size_t http_size_bound(const struct npamp_http *http)
{
	return 20 * (1 + ITEM_HEAD_MAX) + http->method.len + http->target.len +
	       http->authority.len + http->scheme.len + http->well_known.len + http->reason.len +
	       fields_bound(http->headers, http->header_count) +
	       fields_bound(http->trailers, http->trailer_count);
}

__flatten int http_write(struct http_writer *object, int kind, const struct npamp_http *http,
			 size_t body_len)
{
	size_t bound = kind == NPAMP_EVENT ? 0 : http_size_bound(http);
	char *start = object->small, *to, *middle;
	struct map map;

	object->allocated = NULL;
	if (bound > sizeof(object->small)) {
		start = malloc(bound);
		if (!start)
			return -ENOMEM;
		object->allocated = start;
	}

	to = map_start_line(&map, map_begin(&map, start), kind, http);
	if (kind == NPAMP_REQUEST || kind == NPAMP_RESPONSE)
		to = map_fields(&map, to, HTTP_HEADERS, http->headers, http->header_count, false);
	if (body_len)
		to = item_put_head(map_key(&map, to, HTTP_BODY), ITEM_BYTES, body_len);
	middle = to;
	if (kind == NPAMP_END)
		to = map_fields(&map, to, HTTP_TRAILERS, http->trailers, http->trailer_count,
				false);
	if (kind != NPAMP_EVENT)
		to = map_passthrough(&map, to, kind, http);
	map_end(&map);

	object->before = span_of(start, middle - start);
	object->after = span_of(middle, to - middle);
	return 0;
}

void http_writer_release(struct http_writer *object)
{
	if (object->allocated)
		free(object->allocated);
}

void http_template_init(struct http_template *template, int kind, const struct npamp_http *http)
{
	struct http_writer object;

	/* A body of one octet has a head of one octet, which is left off. */
	http_write(&object, kind, http, 1);
	template->len = object.before.len - 1;
	memcpy(template->octets, object.before.ptr, template->len);
}

struct npamp_span http_template_fill(struct http_template *template, size_t body_len)
{
	char *end = item_put_head(template->octets + template->len, ITEM_BYTES, body_len);

	return span_of(template->octets, end - template->octets);
}
