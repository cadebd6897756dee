// SPDX-License-Identifier: MIT
#include <ctype.h>

#include "fields.h"
#include "mapping.h"
#include "upstream.h"
#include "url.h"

struct url server_url;

static char *copy(struct npamp_span text)
{
	return must(strndup(text.ptr, text.len));
}

static bool skip_tls_scheme(struct npamp_span *text)
{
	return skip_prefix(text, npamp_str("https://")) || skip_prefix(text, npamp_str("wss://"));
}

bool url_skip_scheme(struct npamp_span *text)
{
	return skip_tls_scheme(text) || skip_prefix(text, npamp_str("http://")) ||
	       skip_prefix(text, npamp_str("ws://"));
}

static struct npamp_span without_end(struct npamp_span text, const char *end)
{
	size_t len = strlen(end);

	if (text.len >= len && !memcmp(text.ptr + text.len - len, end, len))
		text.len -= len;
	return text;
}

void url_parse(const char *text)
{
	struct npamp_span rest = npamp_str(text), authority, host, port;
	const char *root = settings.mapping->root;

	server_url.tls = skip_tls_scheme(&rest);
	if (!server_url.tls && !url_skip_scheme(&rest))
		usage_error("--to takes a URL that begins with http://, https://, ws:// or wss://");
	authority = take_until(&rest, "/");
	if (!split_authority(authority, &host, &port))
		usage_error("--to needs a host, perhaps a port, and no user name, before its path");
	if (!is_visible(rest) || strpbrk(rest.ptr, root ? "#?" : "#"))
		usage_error("the path of --to cannot hold a space, non-ASCII text or %s",
			    root ? "\"#\" or \"?\"" : "\"#\"");

	server_url.authority = copy(authority);
	server_url.host = copy(host);
	server_url.port = copy(port.len ? port : npamp_str(server_url.tls ? "443" : "80"));
	server_url.path = root ? copy(without_end(without_end(rest, "/"), root)) : "";
	server_url.target = copy(rest.len ? rest : npamp_str("/"));
}

/* Takes @folder off the start of *@target, unless that would cut a segment. */
static bool skip_folder(struct npamp_span *target, struct npamp_span folder)
{
	struct npamp_span start = without_end(folder, "/");

	if (!span_equal(span_clip(*target, start.len), start) ||
	    (target->len > start.len && !strchr("/?#", target->ptr[start.len])))
		return false;
	*target = span_of(target->ptr + start.len, target->len - start.len);
	return true;
}

struct npamp_span url_decode(char *room, struct npamp_span text)
{
	size_t len = 0;

	for (size_t i = 0; i < text.len; i++) {
		room[len++] = text.ptr[i];
		while (len >= 3 && room[len - 3] == '%' && isxdigit((unsigned char)room[len - 2]) &&
		       isxdigit((unsigned char)room[len - 1])) {
			len -= 2;
			room[len - 1] = strtoul((char[]){ room[len], room[len + 1], 0 }, NULL, 16);
		}
	}
	return span_of(room, len);
}

/* Servers drop what follows a ";", and blanks and dots at a segment's end. */
static bool may_be_parent(struct npamp_span segment)
{
	segment = take_until(&segment, ";?#");
	if (!skip_prefix(&segment, npamp_str("..")))
		return false;
	while (segment.len && (*segment.ptr == '.' || (unsigned char)*segment.ptr <= ' '))
		segment = span_of(segment.ptr + 1, segment.len - 1);
	return !segment.len;
}

/* A NUL can end the path early, and an overlong or "%u" form can hide a dot. */
static bool hides_characters(struct npamp_span path)
{
	for (size_t i = 0; i < path.len; i++) {
		struct npamp_span rest = span_of(path.ptr + i, path.len - i);
		unsigned char c = *rest.ptr;

		if (!c || c == 0xc0 || c == 0xc1 ||
		    (c == '%' && skip_prefix(&rest, npamp_str("%u00"))) ||
		    (c == 0xe0 && skip_prefix(&rest, npamp_str("\xe0\x80"))))
			return true;
	}
	return false;
}

bool url_may_climb(struct npamp_span target)
{
	struct npamp_span path = take_until(&target, "?");
	char *room = must(malloc(path.len + 1));
	bool climbs = memchr(path.ptr, '#', path.len);

	path = url_decode(room, path);
	climbs |= hides_characters(path);
	while (path.len && !climbs) {
		path = span_of(path.ptr + 1, path.len - 1);
		climbs = may_be_parent(take_until(&path, "/\\"));
	}
	free(room);
	return climbs;
}

bool url_allows(struct npamp_span target)
{
	const char *root = settings.mapping->root;
	struct npamp_span path = target, base = npamp_str(root ?: server_url.target);
	/* Where the root is the whole server, --allow-path narrows it. */
	bool listed = (base.len > 1 || !settings.paths.count) &&
		      skip_folder(&path, take_until(&base, "?"));

	for (size_t i = 0; !listed && i < settings.paths.count; i++)
		listed = skip_folder(&path, npamp_str(settings.paths.at[i]));
	return listed && !url_may_climb(target);
}

/* A server may know itself by another name than ours for it. */
bool url_names_server(struct npamp_span authority)
{
	const char *at = memrchr(authority.ptr, '@', authority.len);
	struct npamp_span host, port;
	struct in6_addr address;

	if (at)
		authority = span_of(at + 1, authority.ptr + authority.len - at - 1);
	if (!server_url.host || !split_authority(authority, &host, &port) ||
	    (port.len && !npamp_span_is(port, server_url.port)))
		return false;
	return span_is_caseless(host, server_url.host) || names_this_host(host) ||
	       (parse_ip(host, &address) && upstream_has_address(&address));
}

struct npamp_span url_hide(struct npamp_span reference)
{
	struct npamp_span rest = reference, before = {};

	if (url_skip_scheme(&rest) || skip_prefix(&rest, npamp_str("//"))) {
		if (!url_names_server(take_until(&rest, "/?#")))
			return reference;
	}
	skip_folder(&rest, npamp_str(server_url.path));
	if (rest.len == reference.len)
		return reference;

	/* What remains must not read as a host's name.  At least two octets have gone. */
	if (!rest.len || rest.ptr[0] != '/')
		before = npamp_str("/");
	else if (rest.len > 1 && strchr("/\\\t", rest.ptr[1]))
		before = npamp_str("/.");
	span_put((char *)rest.ptr - before.len, before);
	return span_of(rest.ptr - before.len, rest.len + before.len);
}
