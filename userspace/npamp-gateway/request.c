// SPDX-License-Identifier: MIT
#include <sys/socket.h>

#include "admit.h"
#include "fields.h"
#include "mapping.h"
#include "request.h"
#include "url.h"
#include "websocket.h"

#define MAX_TARGET	(16 << 10)

static const struct problem none;

/* RFC 9112, section 3.2.2: a whole URL's authority takes the place of Host. */
static void split_absolute(struct npamp_http *http)
{
	static struct buffer rooted;
	struct npamp_span rest = http->target;

	if (!url_skip_scheme(&rest))
		return;
	http->authority = take_until(&rest, "/?");
	http->target = rest;
	if (rest.len && *rest.ptr == '/')
		return;
	buffer_release(&rooted);
	buffer_add(&rooted, npamp_str("/"));
	buffer_add(&rooted, rest);
	http->target = buffer_span(&rooted);
}

struct npamp_http request_view(struct http_reader *reader)
{
	struct npamp_http http = http_view(reader);

	http.authority = header_value(&http, "host");
	if (http.target.len && *http.target.ptr != '/')
		split_absolute(&http);
	if (!http.authority.len && reader->old)
		http.authority = npamp_str("localhost");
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
	struct npamp_span host, port;
	const char *why;

	/* Only HTTP/1.0 may leave it out, and no browser does. */
	if (hosts > 1 || (!hosts && !reader->old) ||
	    !split_authority(http->authority, &host, &port))
		return refusal(400, "a request needs one valid Host header");
	why = admit_request(reader->link->fd, http, host);
	if (why)
		return refusal(403, why);
	if (!http->target.len || *http->target.ptr != '/' || !is_visible(http->target) ||
	    reader->parser.method == HTTP_CONNECT)
		return refusal(400, "the target must be a path: this is no forward proxy");
	if (http->target.len > MAX_TARGET)
		return refusal(414, "the target is over 16 KiB");
	return request_is_websocket(reader, http) ? check_websocket(reader, http) : none;
}

struct problem request_check_size(const struct http_reader *reader)
{
	if (reader->announced > MAX_MESSAGE || reader->body.len > MAX_MESSAGE)
		return refusal(413, "the body is over 16 MiB less 1 KiB");
	return none;
}

/* Such a request has no association, so the report goes through a socket that has none. */
void request_report(const struct npamp_http *http, unsigned int status)
{
	struct npamp_span rest = http->target, path = span_clip(take_until(&rest, "?"), UINT8_MAX);
	struct npamp_report report = {
		.reason = status == 413 ? NPAMP_R_TOO_LARGE :
			  status != 403 ? NPAMP_R_MESSAGE :
			  http->method.len ? NPAMP_R_GATEWAY : NPAMP_R_CALLER,
		.flags = NPAMP_REPORT_OWN,
		.kind = http->method.len ? NPAMP_REQUEST : 0,
		.method_len = http->method.len,
		.target_len = is_visible(path) ? path.len : 0,
	};
	struct npamp_protocol protocol = {};
	static int fd = -1;

	if (fd < 0) {
		fd = socket(AF_NPAMP, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
		span_put(protocol.name, npamp_str(settings.options.protocol));
		protocol.flags = NPAMP_PROTOCOL_CHECKS(settings.mapping->class);
		setsockopt(fd, SOL_NPAMP, NPAMP_PROTOCOL, &protocol, sizeof(protocol));
	}
	span_put(report.method, http->method);
	span_put(report.target, span_clip(path, report.target_len));
	setsockopt(fd, SOL_NPAMP, NPAMP_REPORT, &report, sizeof(report));
}
