// SPDX-License-Identifier: MIT
#include "fields.h"
#include "mapping.h"
#include "upstream.h"
#include "url.h"

struct url server_url;

static char *copy(struct npamp_span text)
{
	return must(strndup(text.ptr, text.len));
}

/* Takes from *@text all that comes before one of @ends. */
static struct npamp_span take_until(struct npamp_span *text, const char *ends)
{
	struct npamp_span taken = span_of(text->ptr, 0);

	while (taken.len < text->len && !strchr(ends, text->ptr[taken.len]))
		taken.len++;
	*text = span_of(text->ptr + taken.len, text->len - taken.len);
	return taken;
}

static bool skip_scheme(struct npamp_span *text, bool *tls)
{
	*tls = skip_prefix(text, npamp_str("https://")) || skip_prefix(text, npamp_str("wss://"));
	return *tls || skip_prefix(text, npamp_str("http://")) ||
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

	if (!skip_scheme(&rest, &server_url.tls))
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
	if (!root)
		server_url.path = copy(rest.len ? rest : npamp_str("/"));
	else
		server_url.path = copy(without_end(without_end(rest, "/"), root));
}

/* Takes @folder off the start of *@target, unless that would cut a segment. */
static bool skip_folder(struct npamp_span *target, const char *folder)
{
	struct npamp_span start = without_end(npamp_str(folder), "/");

	if (!span_equal(span_clip(*target, start.len), start) ||
	    (target->len > start.len && !strchr("/?#", target->ptr[start.len])))
		return false;
	*target = span_of(target->ptr + start.len, target->len - start.len);
	return true;
}

/* Servers differ on "..;", backslashes and how often they decode, so none passes. */
static bool may_climb(struct npamp_span path)
{
	static const char *const signs[] = { "/..", "\\", "#", "%2e", "%2f", "%5c", "%25", "%00" };

	for (; path.len; path = span_of(path.ptr + 1, path.len - 1))
		for (size_t i = 0; strchr("/\\#%", *path.ptr) && i < ARRAY_SIZE(signs); i++)
			if (span_is_caseless(span_clip(path, strlen(signs[i])), signs[i]))
				return true;
	return false;
}

bool url_allows(struct npamp_span target)
{
	struct npamp_span path = take_until(&target, "?");
	const char *root = settings.mapping->root;
	/* Where the root is the whole server, --allow-path narrows it. */
	bool listed = (*root || !settings.paths.count) && skip_folder(&path, root);

	for (size_t i = 0; !listed && i < settings.paths.count; i++)
		listed = skip_folder(&path, settings.paths.at[i]);
	return listed && !may_climb(path);
}

/* A server may know itself by another name than ours for it. */
static bool is_server(struct npamp_span authority)
{
	const char *at = memrchr(authority.ptr, '@', authority.len);
	struct npamp_span host, port;
	struct in6_addr address;

	if (at)
		authority = span_of(at + 1, authority.ptr + authority.len - at - 1);
	if (!split_authority(authority, &host, &port) ||
	    (port.len && !npamp_span_is(port, server_url.port)))
		return false;
	return span_is_caseless(host, server_url.host) || names_this_host(host) ||
	       (parse_ip(host, &address) && upstream_has_address(&address));
}

struct npamp_span url_hide(struct npamp_span reference)
{
	struct npamp_span rest = reference, before = {};
	bool tls;

	if (skip_scheme(&rest, &tls) || skip_prefix(&rest, npamp_str("//"))) {
		if (!is_server(take_until(&rest, "/?#")))
			return reference;
	}
	skip_folder(&rest, server_url.path);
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
