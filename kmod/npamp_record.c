// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "npamp_record.h"

enum {
	/* The low bits are the flags that a sender may set. */
	HAS_ID		= BIT(2),
	HAS_COOKIE	= BIT(3),
	HAS_HANDLE	= BIT(4),
	HAS_EVENT_ID	= BIT(5),
	HAS_TIMEOUT	= BIT(6),
	HAS_ERROR	= BIT(7),
	HAS_BODY	= BIT(8),

	SENDER_FLAGS	= NPAMP_F_MORE | NPAMP_F_RESUMABLE,
	NAMES		= HAS_ID | HAS_COOKIE | HAS_HANDLE,
};

static const u16 allowed_fields[] = {
	[NPAMP_REQUEST]	 = HAS_ID | HAS_COOKIE | HAS_TIMEOUT | HAS_BODY,
	[NPAMP_RESPONSE] = NAMES | HAS_BODY | NPAMP_F_MORE,
	[NPAMP_NOTIFY]	 = HAS_BODY,
	[NPAMP_ERROR]	 = NAMES | HAS_BODY | HAS_ERROR,
	[NPAMP_EVENT]	 = NAMES | HAS_BODY | HAS_EVENT_ID | NPAMP_F_RESUMABLE,
	[NPAMP_END]	 = NAMES | HAS_BODY | HAS_EVENT_ID | NPAMP_F_RESUMABLE,
	[NPAMP_CANCEL]	 = NAMES,
	[NPAMP_RESUME]	 = NAMES | HAS_BODY | HAS_EVENT_ID | HAS_TIMEOUT,
};

static bool tail_is_zero(const struct npamp_record *rec)
{
	const u8 *octets = (const u8 *)rec;

	for (u32 i = sizeof(*rec); i < rec->header_len; i++)
		if (octets[i])
			return false;
	return true;
}

static int check_fields(const struct npamp_record *rec, u32 body_len)
{
	u32 used = rec->flags;

	if ((rec->flags & ~SENDER_FLAGS) || rec->reserved || rec->reserved1 || rec->reserved2 ||
	    !tail_is_zero(rec))
		return NPAMP_R_RECORD_RESERVED;
	if (!rec->kind || rec->kind >= ARRAY_SIZE(allowed_fields))
		return NPAMP_R_RECORD_KIND;

	used |= (rec->id_len ? HAS_ID : 0) | (rec->cookie ? HAS_COOKIE : 0) |
		(rec->handle ? HAS_HANDLE : 0) | (rec->event_id ? HAS_EVENT_ID : 0) |
		(rec->timeout_ns ? HAS_TIMEOUT : 0) | (rec->error ? HAS_ERROR : 0) |
		(body_len || rec->label ? HAS_BODY : 0);
	if ((used & ~allowed_fields[rec->kind]) || rec->effect || rec->reason ||
	    rec->error > NPAMP_E_NOT_RESUMABLE || (rec->scope_len && !rec->label) ||
	    (rec->handle && (rec->cookie || rec->timeout_ns)))
		return NPAMP_R_RECORD_FIELD;
	return 0;
}

/* @rec has passed npamp_record_is_framed(), and is the kernel's own copy. */
int npamp_record_read(const struct npamp_record *rec, struct npamp_msg *msg)
{
	const u8 *id = (const u8 *)rec + rec->header_len;
	const u8 *media = id + rec->id_len + rec->method_len + rec->scope_len;
	u32 body_len = rec->len - rec->header_len - rec->id_len;

	*msg = (struct npamp_msg){
		.id = id,
		.method = id + rec->id_len,
		.scope = id + rec->id_len + rec->method_len,
		.media = media,
		.payload = media + rec->media_len,
		.cookie = rec->cookie,
		.handle = rec->handle,
		.event_id = rec->event_id,
		.timeout_ns = rec->timeout_ns,
		.payload_len = body_len - rec->method_len - rec->scope_len - rec->media_len,
		.protocol = rec->protocol,
		.flags = rec->flags,
		.kind = rec->kind,
		.content = rec->content,
		.label = rec->label,
		.error = rec->error,
		.id_len = rec->id_len,
		.method_len = rec->method_len,
		.scope_len = rec->scope_len,
		.media_len = rec->media_len,
	};
	return check_fields(rec, body_len);
}

/* Write the header and the id at @out, aligned to 8, and return their end. */
u8 *npamp_record_write_head(u8 *out, const struct npamp_msg *msg)
{
	struct npamp_record *rec = (struct npamp_record *)out;

	*rec = (struct npamp_record){
		.len = npamp_record_len(msg),
		.header_len = sizeof(*rec),
		.flags = msg->flags,
		.kind = msg->kind,
		.content = msg->content,
		.protocol = msg->protocol,
		.id_len = msg->id_len,
		.method_len = msg->method_len,
		.scope_len = msg->scope_len,
		.media_len = msg->media_len,
		.label = msg->label,
		.effect = msg->effect,
		.error = msg->error,
		.reason = msg->reason,
		.cookie = msg->cookie,
		.handle = msg->handle,
		.event_id = msg->event_id,
	};
	out += sizeof(*rec);
	if (msg->id_len)
		memcpy(out, msg->id, msg->id_len);
	return out + msg->id_len;
}
