// SPDX-License-Identifier: MIT
/* TLS record headers, and the inner plaintexts of a series of records. */
#include "fuzz.h"
#include "proto/npamp_tls_record.h"

static void read_header(const u8 *header)
{
	size_t overhead = NPAMP_TLS_HEADER + NPAMP_TLS_TRAILER;
	size_t size = npamp_tls_record_size(header);
	u8 again[NPAMP_TLS_HEADER];

	if (!size)
		return;
	check(size >= overhead && size - overhead <= NPAMP_TLS_MAX_CONTENT);
	npamp_tls_write_header(again, size - overhead);
	check(again[0] == header[0] && !memcmp(again + 3, header + 3, 2));
}

/* Handshake messages mean the same when each octet has a record of its own. */
static void check_octet_by_octet(struct npamp_tls_parser parser, struct npamp_span content,
				 enum npamp_tls_event expected,
				 const struct npamp_tls_parser *after)
{
	for (size_t i = 0; i < content.len; i++) {
		u8 inner[] = { content.data[i], NPAMP_TLS_HANDSHAKE };

		check(npamp_tls_parse(&parser, &(struct npamp_span){ inner, sizeof(inner) }) ==
		      (i + 1 < content.len ? NPAMP_TLS_DATA : expected));
	}
	check(parser.head_len == after->head_len);
	check(parser.head_len < sizeof(parser.head) || parser.body_left == after->body_left);
}

static bool parse(struct npamp_tls_parser *parser, const u8 *inner, size_t len)
{
	struct npamp_span data = { inner, len };
	struct npamp_tls_parser before = *parser;
	enum npamp_tls_event event = npamp_tls_parse(parser, &data);

	while (len && !inner[len - 1])
		len--;
	check(data.data == inner);
	if (event == NPAMP_TLS_FAILED) {
		check(!data.len);
		return false;
	}
	check(len--);
	check(data.len == (inner[len] == NPAMP_TLS_APPLICATION_DATA ? len : 0));
	if (inner[len] == NPAMP_TLS_HANDSHAKE)
		check_octet_by_octet(before, (struct npamp_span){ inner, len }, event, parser);
	else
		check(!before.head_len && (event == NPAMP_TLS_DATA || event == NPAMP_TLS_CLOSED));
	return event != NPAMP_TLS_CLOSED;
}

/* The first octet is the role, and each inner plaintext follows its length. */
void fuzz(const unsigned char *data, size_t size)
{
	struct npamp_tls_parser parser = { .client = take_choice(&data, &size) & 1 };
	bool open = true;

	if (size >= NPAMP_TLS_HEADER)
		read_header(data);
	while (size && open) {
		size_t len = take_choice(&data, &size);
		u8 *inner;

		len = len < size ? len : size;
		inner = memcpy(malloc(len), data, len);
		open = parse(&parser, inner, len);
		free(inner);
		data += len;
		size -= len;
	}
}
