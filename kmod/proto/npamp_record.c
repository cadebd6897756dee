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

static inline u64 word_at(const struct npamp_record *rec, unsigned int word)
{
	return get_unaligned_le64((const u8 *)rec + 8 * word);
}

static inline u64 excess_at(const struct npamp_record *rec, unsigned int word)
{
	return word_at(rec, word) & ~word_at(&allowed[rec->kind], word);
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

static inline void read_names(const struct npamp_record *rec, struct npamp_msg *msg)
{
	msg->cookie = rec->cookie;
	msg->handle = rec->handle;
	msg->event_id = rec->event_id;
	msg->timeout_ns = rec->timeout_ns;
}

/* Give the message that a header and its @parts make. */
void npamp_record_view(const struct npamp_record *rec, const struct npamp_parts *parts,
		       struct npamp_msg *msg)
{
	memcpy(&msg->fields, rec, sizeof(msg->fields));
	read_names(rec, msg);
	msg->id = parts->id.data;
	npamp_msg_set_body(msg, parts->body.data);
	msg->payload_len = parts->body.len - (msg->payload - msg->method);
	npamp_msg_clear_notes(msg);
}

/* @rec has passed npamp_record_is_framed(), and is the kernel's own copy. */
int npamp_record_read(const struct npamp_record *rec, struct npamp_msg *msg)
{
	const u8 *id = (const u8 *)rec + rec->header_len;
	struct npamp_parts parts = {
		{ id, rec->id_len }, { id + rec->id_len, rec->len - rec->header_len - rec->id_len }
	};

	npamp_record_view(rec, &parts, msg);
	return check_fields(rec, msg->payload_len);
}

/*
 * Turn @msg, which is of an earlier record of the same run, into the message of @rec, whose
 * payload is at @payload_at.  Its scope and media type still point to the earlier one's.
 */
void npamp_record_read_own(const struct npamp_record *rec, u32 payload_at, struct npamp_msg *msg)
{
	const u8 *id = (const u8 *)(rec + 1);
	u8 id_len = rec->id_len;

	msg->payload_len = rec->len - payload_at;
	msg->flags = rec->flags;
	msg->id_len = id_len;
	read_names(rec, msg);
	msg->id = id;
	msg->method = id + id_len;
	msg->payload = (const u8 *)rec + payload_at;
	msg->audited = false;
}

/* Does @rec have a value in a field, after its first three words, that is 0 in @first? */
static inline bool has_more_fields(const struct npamp_record *rec, const struct npamp_record *first)
{
	return (rec->cookie && !first->cookie) || (rec->handle && !first->handle) ||
	       (rec->event_id && !first->event_id) || (rec->timeout_ns && !first->timeout_ns) ||
	       rec->reserved2;
}

/* Is @rec, with @left octets from its start, of the run of @first, whose @text is given? */
static inline bool is_alike(const struct npamp_record *rec, size_t left,
			    const struct npamp_record *first, struct npamp_span text)
{
	size_t text_at = text.data - (const u8 *)first;

	return word_at(rec, 1) == word_at(first, 1) && word_at(rec, 2) == word_at(first, 2) &&
	       rec->len > text_at + text.len && rec->len <= left &&
	       npamp_span_equal((struct npamp_span){ (const u8 *)rec + text_at, text.len }, text) &&
	       rec->header_len == sizeof(*rec) && rec->flags == first->flags &&
	       !has_more_fields(rec, first);
}

/*
 * Count the octets of the run that begins with @first, which is framed, within @left.  The
 * records of a run all have a payload, and the same method, scope and media type.  Their
 * headers differ only in the length and in the values of fields that @first has.  So if
 * npamp_record_read() accepts @first, it accepts them all.
 */
noinline size_t npamp_record_run_len(const struct npamp_record *first, size_t left)
{
	struct npamp_span text = {
		(const u8 *)(first + 1) + first->id_len, npamp_record_text_len(first)
	};
	size_t at = NPAMP_ALIGN(first->len);

	if (first->header_len != sizeof(*first) ||
	    first->len == sizeof(*first) + first->id_len + text.len)
		return at;
	while (at + sizeof(*first) < left) {
		const struct npamp_record *rec = (const void *)((const u8 *)first + at);

		if (!is_alike(rec, left - at, first, text))
			break;
		at += NPAMP_ALIGN(rec->len);
	}
	return at;
}
