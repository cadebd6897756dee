// SPDX-License-Identifier: MIT
#include "admit.h"
#include "fields.h"
#include "mapping.h"
#include "request.h"
#include "websocket.h"

static const struct problem none;

struct npamp_http request_view(struct http_reader *reader)
{
	struct npamp_http http = http_view(reader);

	http.authority = header_value(&http, "host");
	return http;
}

bool request_is_websocket(const struct http_reader *reader, const struct npamp_http *http)
{
	return reader->upgrade && header_lists(http, "upgrade", npamp_str("websocket"));
}

/* RFC 6455, section 4.2.1 */
static struct problem check_websocket(const struct http_reader *reader,
				      const struct npamp_http *http)
{
	if (!npamp_span_is(header_value(http, "sec-websocket-version"), "13"))
		return refusal(426, "the only WebSocket version is 13");
	if (reader->parser.method != HTTP_GET || reader->old || !reader->done || reader->body.len ||
	    header_value(http, "sec-websocket-key").len != WEBSOCKET_KEY_LEN)
		return refusal(400, "the WebSocket handshake is malformed");
	if (!settings.mapping->relay)
		return refusal(501, "this protocol is not carried over WebSocket");
	return none;
}

struct problem request_check_head(struct http_reader *reader, const struct npamp_http *http)
{
	size_t hosts = count_headers(http, "host");
	struct npamp_span host = npamp_str("localhost"), port;
	const char *why;

	/* Only HTTP/1.0 may leave it out, and no browser does. */
	if ((hosts || !reader->old) &&
	    (hosts != 1 || !split_authority(http->authority, &host, &port)))
		return refusal(400, "a request needs one valid Host header");
	why = admit_request(reader->link->fd, http, host);
	if (why)
		return refusal(403, why);
	if (!http->target.len || *http->target.ptr != '/' || !is_visible(http->target) ||
	    reader->parser.method == HTTP_CONNECT)
		return refusal(400, "the target must be a path: this is no forward proxy");
	if (request_is_websocket(reader, http))
		return check_websocket(reader, http);
	if (!settings.mapping->request)
		return refusal(426, "this protocol is carried over WebSocket only");
	if (http->method.len + strlen(" ") + http->target.len > UINT8_MAX)
		return refusal(414, "the method and the target are over 254 octets");
	return none;
}

struct problem request_check_size(const struct http_reader *reader)
{
	if (reader->announced > MAX_MESSAGE || reader->body.len > MAX_MESSAGE)
		return refusal(413, "the body is over 16 MiB less 1 KiB");
	return none;
}

void request_accept_websocket(struct link *link, const struct npamp_http *http)
{
	struct npamp_span protocol = npamp_str(settings.mapping->subprotocol);
	char accept[WEBSOCKET_ACCEPT_LEN + 1];

	websocket_make_accept(accept, header_value(http, "sec-websocket-key").ptr);
	put_status(link, 101, npamp_str("Switching Protocols"));
	put_literal(link, WEBSOCKET_UPGRADE);
	put_field(link, npamp_str("sec-websocket-accept"), npamp_str(accept));
	if (protocol.len && header_lists(http, "sec-websocket-protocol", protocol))
		put_field(link, npamp_str("sec-websocket-protocol"), protocol);
	put_literal(link, "\r\n");
}
