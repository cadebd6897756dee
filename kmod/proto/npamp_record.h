/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Records: the form that messages take between a socket and its application. */
#ifndef _NPAMP_RECORD_H
#define _NPAMP_RECORD_H

#include "proto/npamp_msg.h"

/* The most that npamp_record_write_head() writes. */
#define NPAMP_RECORD_HEAD_MAX	(sizeof(struct npamp_record) + U8_MAX)

int npamp_record_read(const struct npamp_record *rec, struct npamp_msg *msg);

/* Can this be the header of a record, if @left octets remain to be sent? */
static inline bool npamp_record_is_framed(const struct npamp_record *rec, size_t left)
{
	u32 least = rec->header_len + rec->id_len + rec->method_len + rec->scope_len +
		    rec->media_len;

	return rec->header_len >= sizeof(*rec) && !(rec->header_len % 8) &&
	       rec->len >= least && rec->len <= left;
}

/* Method, scope, media type and payload: what follows the head. */
static inline u32 npamp_record_body_len(const struct npamp_msg *msg)
{
	return msg->method_len + msg->scope_len + msg->media_len + msg->payload_len;
}

static inline u32 npamp_record_len(const struct npamp_msg *msg)
{
	return sizeof(struct npamp_record) + msg->id_len + npamp_record_body_len(msg);
}

/* Write the header and the id at @out, aligned to 8, and return their end. */
static inline u8 *npamp_record_write_head(u8 *out, const struct npamp_msg *msg)
{
	struct npamp_record *rec = (struct npamp_record *)out;

	memcpy(out, &msg->fields, sizeof(msg->fields));
	rec->len = npamp_record_len(msg);
	rec->header_len = sizeof(*rec);
	rec->cookie = msg->cookie;
	rec->handle = msg->handle;
	rec->event_id = msg->event_id;
	rec->timeout_ns = 0;
	rec->reserved2 = 0;

	npamp_copy_short(out + sizeof(*rec), npamp_msg_id(msg));
	return out + sizeof(*rec) + msg->id_len;
}

#endif /* _NPAMP_RECORD_H */
