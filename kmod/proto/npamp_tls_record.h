/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The layout of TLS 1.3's records after its handshake (RFC 8446, section 5):
 *
 *	header | content | content type | zeros | tag
 *
 * The header is the associated data, and all between it and the tag is
 * encrypted.  That part is called the inner plaintext.
 */
#ifndef _NPAMP_TLS_RECORD_H
#define _NPAMP_TLS_RECORD_H

#include "proto/npamp_msg.h"

#define NPAMP_TLS_HEADER	5
#define NPAMP_TLS_TAG		16
/* What follows the content of a record that has no padding. */
#define NPAMP_TLS_TRAILER	(1 + NPAMP_TLS_TAG)
#define NPAMP_TLS_MAX_CONTENT	16384

enum npamp_tls_type {
	NPAMP_TLS_ALERT = 21,
	NPAMP_TLS_HANDSHAKE,
	NPAMP_TLS_APPLICATION_DATA,
};

/* The contents of the two records that the module sends besides data. */
#define NPAMP_TLS_CLOSE_NOTIFY		"\x01\x00"
#define NPAMP_TLS_UPDATE_MESSAGE	"\x18\x00\x00\x01\x00"	/* update_not_requested */

/* What an opened record means for its receiver. */
enum npamp_tls_event {
	NPAMP_TLS_DATA,			/* application data, perhaps of no octets */
	NPAMP_TLS_KEY_UPDATE,		/* the next record is under the next key */
	NPAMP_TLS_KEY_UPDATE_REQUESTED,	/* the same, and the peer asks us to update ours */
	NPAMP_TLS_CLOSED,		/* close_notify */
	NPAMP_TLS_FAILED,		/* an error alert, or a breach of the protocol */
};

/* A handshake message may span records.  It begins with a type and a 24-bit length. */
struct npamp_tls_parser {
	bool client;	/* only a client may be sent tickets */
	u8 head_len;	/* 0 between messages */
	u8 head[4];
	u32 body_left;	/* once @head is complete */
};

void npamp_tls_write_header(u8 *header, size_t content_len);
size_t npamp_tls_record_size(const u8 *header);
enum npamp_tls_event npamp_tls_parse(struct npamp_tls_parser *parser, struct npamp_span *inner);

#endif /* _NPAMP_TLS_RECORD_H */
