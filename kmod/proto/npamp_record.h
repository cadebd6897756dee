/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Records: the form that messages take between a socket and its application. */
#ifndef _NPAMP_RECORD_H
#define _NPAMP_RECORD_H

#include "proto/npamp_msg.h"

/* What follows a record's header.  The body is its method, scope, media type and payload. */
struct npamp_parts {
	struct npamp_span id;
	struct npamp_span body;
};

void npamp_record_view(const struct npamp_record *rec, const struct npamp_parts *parts,
		       struct npamp_msg *msg);
int npamp_record_read(const struct npamp_record *rec, struct npamp_msg *msg);
void npamp_record_read_own(const struct npamp_record *rec, u32 payload_at, struct npamp_msg *msg);
size_t npamp_record_run_len(const struct npamp_record *first, size_t left);

/* The octets between its id and its payload. */
static inline u32 npamp_record_text_len(const struct npamp_record *rec)
{
	return rec->method_len + rec->scope_len + rec->media_len;
}

/* Can this be the header of a record, if @left octets remain to be sent? */
static inline bool npamp_record_is_framed(const struct npamp_record *rec, size_t left)
{
	u32 least = rec->header_len + rec->id_len + npamp_record_text_len(rec);

	return rec->header_len >= sizeof(*rec) && !(rec->header_len % 8) &&
	       rec->len >= least && rec->len <= left;
}

#endif /* _NPAMP_RECORD_H */
