// SPDX-License-Identifier: MIT
/* No target that egress allows leaves /nlip, and no hidden redirect names a host. */
#include "fuzz.h"
#include "npamp-gateway/fields.h"
#include "npamp-gateway/mapping.h"
#include "npamp-gateway/override.h"
#include "npamp-gateway/url.h"

static void check_target(const char *target)
{
	size_t len = strcspn(target, "?");
	struct npamp_span path;
	char *room;

	find_override(&(struct npamp_http){ .target = npamp_str(target) }, npamp_str(target));
	if (!url_allows(npamp_str(target)))
		return;
	check(!strncmp(target, "/nlip", 5) && (len == 5 || target[5] == '/'));
	room = must(malloc(len + 1));
	path = url_decode(room, span_of(target, len));
	for (size_t i = 0; i < path.len; i++)
		room[i] = room[i] == '\\' ? '/' : room[i];
	room[path.len] = '/';
	check(!memmem(room, path.len + 1, "/../", 4) && !memchr(room, '\0', path.len));
	free(room);
}

static void check_location(char *location)
{
	struct npamp_span given = npamp_str(location), hidden = url_hide(given);

	check(hidden.ptr >= given.ptr && hidden.ptr + hidden.len == given.ptr + given.len);
	if (hidden.len != given.len)
		check(hidden.ptr[0] == '/' && hidden.ptr[1] != '/' && hidden.ptr[1] != '\\');
	check(!skip_prefix(&hidden, npamp_str("http://server:8010/")));
}

void fuzz(const unsigned char *data, size_t size)
{
	char *text = must(strndup((const char *)data, size));

	settings.mapping = &nlip_mapping;
	if (!server_url.host)
		url_parse("http://server:8010/v1/nlip");
	check_target(text);
	check_location(text);
	free(text);
}
