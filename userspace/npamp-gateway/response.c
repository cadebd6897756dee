// SPDX-License-Identifier: MIT
#include "fields.h"
#include "response.h"

/* Fewer than would overflow. */
#define LENGTH_DIGITS	18

/* What the head announces, or LENGTH_NONE if that is not one plain number. */
static __s64 announced_length(const struct npamp_http *http)
{
	struct npamp_span text = header_value(http, "content-length");
	__s64 length = 0;

	if (!text.len || text.len > LENGTH_DIGITS || count_headers(http, "content-length") > 1)
		return LENGTH_NONE;
	for (size_t i = 0; i < text.len; i++) {
		if (text.ptr[i] < '0' || text.ptr[i] > '9')
			return LENGTH_NONE;
		length = 10 * length + text.ptr[i] - '0';
	}
	return length;
}

/* @length is LENGTH_NONE while more of the body may follow. */
static void put_head(struct response *response, struct link *link, const struct npamp_http *http,
		     __s64 length)
{
	unsigned int status = http->status ?: 200;

	if (length == LENGTH_NONE)
		length = announced_length(http);
	if (response->head || !status_has_body(status)) {
		response->framing = FRAMING_NO_BODY;
		length = status == 204 ? LENGTH_NONE : announced_length(http);
	} else if (length != LENGTH_NONE) {
		response->framing = FRAMING_LENGTH;
		response->left = length;
	} else {
		response->framing = response->old ? FRAMING_CLOSE : FRAMING_CHUNKS;
		response->closing |= response->old;
	}

	put_status(link, status, http->reason);
	put_fields(link, http->headers, http->header_count, length);
	if (!find_header(http, "date"))
		put_date(link);
	if (response->framing == FRAMING_CHUNKS)
		put_literal(link, "transfer-encoding: chunked\r\n");
	if (response->closing)
		put_literal(link, "connection: close\r\n");
	else if (response->old)
		put_literal(link, "connection: keep-alive\r\n");
	put_literal(link, "\r\n");
}

static void put_body(struct response *response, struct link *link, struct npamp_span body)
{
	if (response->framing == FRAMING_CHUNKS) {
		put_number(link, body.len, 16);
		put_literal(link, "\r\n");
	}
	link_send(link, body);
	if (response->framing == FRAMING_CHUNKS)
		put_literal(link, "\r\n");
	response->left -= body.len;
}

const char *response_put(struct response *response, struct link *link,
			 const struct npamp_message *msg)
{
	struct npamp_http http = msg->http ? *msg->http : (struct npamp_http){};
	bool whole = msg->kind == NPAMP_RESPONSE && !msg->more;

	if (!fields_are_text(&http))
		return "a header of the response holds a control character";
	if (http.status / 100 == 1)
		return "the response is not final";
	keep_end_to_end(&http);

	/* A stream may have no head. */
	if (response->framing == FRAMING_UNKNOWN)
		put_head(response, link, &http, whole ? (__s64)msg->body.len : LENGTH_NONE);
	if (response->framing == FRAMING_LENGTH &&
	    (msg->body.len > response->left || (msg->kind == NPAMP_END && response->left)))
		return "the response's body does not have the length that it announced";
	if (msg->body.len && response->framing != FRAMING_NO_BODY)
		put_body(response, link, msg->body);
	if (msg->kind == NPAMP_END && response->framing == FRAMING_CHUNKS) {
		put_literal(link, "0\r\n");
		put_fields(link, http.trailers, http.trailer_count, LENGTH_NONE);
		put_literal(link, "\r\n");
	}
	return NULL;
}

/* Every response begins with "H".  A chunk's size can always take a leading zero. */
void response_probe(struct response *response, struct link *link)
{
	if (response->framing == FRAMING_UNKNOWN) {
		link_probe(link, 'H');
	} else if (response->framing == FRAMING_CHUNKS && !response->probed) {
		response->probed = true;
		put_literal(link, "0");
		link_flush(link);
	}
}
