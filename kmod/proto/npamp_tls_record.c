// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Section numbers are those of RFC 8446. */

#include "proto/npamp_tls_record.h"

#define LEGACY_VERSION		0x0303

#define ALERT_CLOSE_NOTIFY	0
#define ALERT_USER_CANCELED	90

#define MESSAGE_TICKET		4
#define MESSAGE_KEY_UPDATE	24
#define UPDATE_REQUESTED	1

void npamp_tls_write_header(u8 *header, size_t content_len)
{
	header[0] = NPAMP_TLS_APPLICATION_DATA;
	put_unaligned_be16(LEGACY_VERSION, header + 1);
	put_unaligned_be16(content_len + NPAMP_TLS_TRAILER, header + 3);
}

/*
 * The size of the whole record, or 0 if it can be no protected one.  Section 5.4
 * limits the inner plaintext, padding included.  The version is left to the tag.
 */
size_t npamp_tls_record_size(const u8 *header)
{
	size_t len = get_unaligned_be16(header + 3);

	if (header[0] != NPAMP_TLS_APPLICATION_DATA || len < NPAMP_TLS_TRAILER ||
	    len > NPAMP_TLS_MAX_CONTENT + NPAMP_TLS_TRAILER)
		return 0;
	return NPAMP_TLS_HEADER + len;
}

/* Section 6: the level means nothing, and all but the two closure alerts are errors. */
static enum npamp_tls_event parse_alert(struct npamp_span content)
{
	if (content.len != 2)
		return NPAMP_TLS_FAILED;
	if (content.data[1] == ALERT_CLOSE_NOTIFY)
		return NPAMP_TLS_CLOSED;
	return content.data[1] == ALERT_USER_CANCELED ? NPAMP_TLS_DATA : NPAMP_TLS_FAILED;
}

/* Returns false if the message whose head is now complete may not come after the handshake. */
static bool begin_body(struct npamp_tls_parser *parser)
{
	parser->body_left = get_unaligned_be32(parser->head) & 0xffffff;
	if (parser->head[0] == MESSAGE_KEY_UPDATE)
		return parser->body_left == 1;
	return parser->head[0] == MESSAGE_TICKET && parser->client && parser->body_left;
}

/* Section 4.6.  Tickets are passed over, since no session is ever resumed. */
static enum npamp_tls_event parse_messages(struct npamp_tls_parser *parser,
					   struct npamp_span content)
{
	const u8 *at = content.data, *end = at + content.len;

	while (at < end) {
		size_t part = end - at;

		if (parser->head_len < sizeof(parser->head)) {
			parser->head[parser->head_len++] = *at++;
			if (parser->head_len == sizeof(parser->head) && !begin_body(parser))
				return NPAMP_TLS_FAILED;
			continue;
		}
		if (parser->head[0] == MESSAGE_KEY_UPDATE) {
			parser->head_len = 0;
			/* Section 5.1: nothing may follow a change of key in its record. */
			if (part > 1 || *at > UPDATE_REQUESTED)
				return NPAMP_TLS_FAILED;
			return *at ? NPAMP_TLS_KEY_UPDATE_REQUESTED : NPAMP_TLS_KEY_UPDATE;
		}
		if (part >= parser->body_left) {
			part = parser->body_left;
			parser->head_len = 0;
		}
		parser->body_left -= part;
		at += part;
	}
	return content.len ? NPAMP_TLS_DATA : NPAMP_TLS_FAILED;
}

/* Take one record's inner plaintext, and cut @inner down to the application data in it. */
enum npamp_tls_event npamp_tls_parse(struct npamp_tls_parser *parser, struct npamp_span *inner)
{
	struct npamp_span content = *inner;
	u8 type = 0;

	while (content.len && !type)
		type = content.data[--content.len];
	inner->len = 0;
	if (type == NPAMP_TLS_HANDSHAKE)
		return parse_messages(parser, content);
	/* Section 5.1: no other record may come between the parts of a handshake message. */
	if (parser->head_len)
		return NPAMP_TLS_FAILED;
	if (type != NPAMP_TLS_APPLICATION_DATA)
		return type == NPAMP_TLS_ALERT ? parse_alert(content) : NPAMP_TLS_FAILED;
	inner->len = content.len;
	return NPAMP_TLS_DATA;
}
