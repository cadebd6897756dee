// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "proto/npamp_record.h"

#define SAME_PLACE(field) \
	static_assert(offsetof(struct npamp_msg, field) == offsetof(struct npamp_record, field), "")

SAME_PLACE(flags);
SAME_PLACE(kind);
SAME_PLACE(content);
SAME_PLACE(protocol);
SAME_PLACE(id_len);
SAME_PLACE(method_len);
SAME_PLACE(scope_len);
SAME_PLACE(label);
SAME_PLACE(effect);
SAME_PLACE(error);
SAME_PLACE(reason);
SAME_PLACE(media_len);
SAME_PLACE(cookie);

#define SENDER_FLAGS	(NPAMP_F_MORE | NPAMP_F_RESUMABLE)

/* The bits of a header that a sender may set. */
#define ANY_KIND	.len = ~0U, .header_len = 0xffff, .kind = U8_MAX, .content = U8_MAX, \
			.protocol = 0xffff
#define BODY		.method_len = U8_MAX, .scope_len = U8_MAX, .media_len = U8_MAX, \
			.label = U8_MAX
#define NAMES		.id_len = U8_MAX, .cookie = U64_MAX, .handle = U64_MAX
#define EVENT_ID	.event_id = U64_MAX
#define TIMEOUT		.timeout_ns = U64_MAX

static const struct npamp_record allowed[] = {
	[NPAMP_REQUEST]	 = { ANY_KIND, BODY, .id_len = U8_MAX, .cookie = U64_MAX, TIMEOUT },
	[NPAMP_RESPONSE] = { ANY_KIND, BODY, NAMES, .flags = NPAMP_F_MORE },
	[NPAMP_NOTIFY]	 = { ANY_KIND, BODY },
	[NPAMP_ERROR]	 = { ANY_KIND, BODY, NAMES, .error = U8_MAX },
	[NPAMP_EVENT]	 = { ANY_KIND, BODY, NAMES, EVENT_ID, .flags = NPAMP_F_RESUMABLE },
	[NPAMP_END]	 = { ANY_KIND, BODY, NAMES, EVENT_ID, .flags = NPAMP_F_RESUMABLE },
	[NPAMP_CANCEL]	 = { ANY_KIND, NAMES },
	[NPAMP_RESUME]	 = { ANY_KIND, BODY, NAMES, EVENT_ID, TIMEOUT },
};

static inline u64 excess_at(const struct npamp_record *rec, unsigned int word)
{
	return get_unaligned_le64((const u8 *)rec + 8 * word) &
	       ~get_unaligned_le64((const u8 *)&allowed[rec->kind] + 8 * word);
}

static bool has_excess(const struct npamp_record *rec)
{
	static_assert(sizeof(*rec) == 8 * 8, "");
	return excess_at(rec, 0) | excess_at(rec, 1) | excess_at(rec, 2) | excess_at(rec, 3) |
	       excess_at(rec, 4) | excess_at(rec, 5) | excess_at(rec, 6) | excess_at(rec, 7);
}

static bool tail_is_zero(const struct npamp_record *rec)
{
	const u8 *octets = (const u8 *)rec;

	for (u32 i = sizeof(*rec); i < rec->header_len; i++)
		if (octets[i])
			return false;
	return true;
}

static int check_fields(const struct npamp_record *rec, u32 payload_len)
{
	if (!rec->kind || rec->kind >= ARRAY_SIZE(allowed))
		return NPAMP_R_RECORD_KIND;
	if (!tail_is_zero(rec))
		return NPAMP_R_RECORD_RESERVED;
	if (has_excess(rec))
		return (rec->flags & ~SENDER_FLAGS) || rec->reserved || rec->reserved1 ||
		       rec->reserved2 ? NPAMP_R_RECORD_RESERVED : NPAMP_R_RECORD_FIELD;
	if (rec->error > NPAMP_E_NOT_RESUMABLE || (rec->scope_len && !rec->label) ||
	    (rec->handle && (rec->cookie | rec->timeout_ns)) ||
	    (rec->kind == NPAMP_CANCEL && payload_len))
		return NPAMP_R_RECORD_FIELD;
	return 0;
}

/* @rec has passed npamp_record_is_framed(), and is the kernel's own copy. */
int npamp_record_read(const struct npamp_record *rec, struct npamp_msg *msg)
{
	memcpy(&msg->fields, rec, sizeof(msg->fields));
	msg->cookie = rec->cookie;
	msg->handle = rec->handle;
	msg->event_id = rec->event_id;
	msg->timeout_ns = rec->timeout_ns;
	msg->id = (const u8 *)rec + rec->header_len;
	npamp_msg_set_body(msg, msg->id + msg->id_len);
	msg->payload_len = (const u8 *)rec + rec->len - msg->payload;
	npamp_msg_clear_notes(msg);
	return check_fields(rec, msg->payload_len);
}
