/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One message, as every check sees it, whether it came as a record or a frame.
 *
 * The files that include only this header take no lock and allocate nothing,
 * and so also build in userspace.  Their checks return 0 or an enum
 * npamp_reason.
 */
#ifndef _NPAMP_MSG_H
#define _NPAMP_MSG_H

#ifdef __KERNEL__
#include <linux/kernel.h>
#include <linux/nls.h>
#include <linux/string.h>

#include "proto/npamp_compat.h"
#else
#include "proto/npamp_shim.h"
#endif

#include <linux/npamp.h>

/* The length of a correlation id that the kernel makes. */
#define NPAMP_MADE_ID_LEN	8

/*
 * The fields are those of struct npamp_record.  The pointers borrow from the
 * octets that were parsed, or from the queue.
 */
struct npamp_msg {
	/* These lie as in a record, so that they move in and out of one whole. */
	__struct_group(npamp_fields, fields, __aligned(8), /* three words */
		u32 payload_len;
		u16 text_len;	/* only in a queue: of method, scope and media type */
		u16 flags;
		u8 kind;
		u8 content;
		u16 protocol;
		u8 id_len;
		u8 method_len;
		u8 scope_len;
		u8 label;
		u8 effect;
		u8 error;
		u16 reason;
		u8 media_len;
		u8 zero[3];
	);
	u64 cookie;
	u64 handle;
	u64 event_id;
	u64 timeout_ns;
	const u8 *id;
	const u8 *method;
	const u8 *scope;
	const u8 *media;
	const u8 *payload;
	/* The checks set these four.  The target is a scope, or a path without its query. */
	const u8 *target;
	u32 target_len;
	bool claim;	/* nothing but the sender's word bears out @effect */
	bool audited;	/* it was judged while a monitor asked for calls */

	/* These three describe a frame, and are 0 for a record. */
	u8 envelope_flags;
	bool has_control;
	bool from_wire;
};

struct npamp_span {
	const u8 *data;
	u32 len;
};

#define NPAMP_SPAN(text)	{ (const u8 *)text, sizeof(text) - 1 }

/* All of a span that is shorter than a word, and not empty. */
static inline u64 npamp_span_short(struct npamp_span span)
{
	if (span.len < sizeof(u32))
		return span.data[0] | span.data[span.len / 2] << 8 | span.data[span.len - 1] << 16;
	return (u64)get_unaligned_le32(span.data + span.len - sizeof(u32)) << 32 |
	       get_unaligned_le32(span.data);
}

/* Most spans are names of a word or two, for which a call would cost more than comparing. */
static inline bool npamp_span_equal(struct npamp_span a, struct npamp_span b)
{
	size_t last = a.len - sizeof(u64);

	if (a.len != b.len)
		return false;
	if (a.len < sizeof(u64))
		return !a.len || npamp_span_short(a) == npamp_span_short(b);
	for (size_t at = 0; at < last; at += sizeof(u64))
		if (get_unaligned_le64(a.data + at) != get_unaligned_le64(b.data + at))
			return false;
	return get_unaligned_le64(a.data + last) == get_unaligned_le64(b.data + last);
}

/* Ids and methods are mostly one or two words, which a call would cost more than. */
static __always_inline void npamp_copy_short(u8 *to, struct npamp_span from)
{
	const size_t word = sizeof(u64);

	if (from.len == word) {
		memcpy(to, from.data, word);
	} else if (from.len > word && from.len <= 2 * word) {
		memcpy(to, from.data, word);
		memcpy(to + from.len - word, from.data + from.len - word, word);
	} else if (from.len) {
		memcpy(to, from.data, from.len);
	}
}

/* Point at a method, scope, media type and payload that follow each other from @body. */
static inline void npamp_msg_set_body(struct npamp_msg *msg, const u8 *body)
{
	msg->method = body;
	msg->scope = msg->method + msg->method_len;
	msg->media = msg->scope + msg->scope_len;
	msg->payload = msg->media + msg->media_len;
}

/* A record, and so anything queued, has none of the rest. */
static inline void npamp_msg_clear_notes(struct npamp_msg *msg)
{
	msg->target_len = 0;
	msg->claim = false;
	msg->audited = false;
	msg->envelope_flags = 0;
	msg->has_control = false;
	msg->from_wire = false;
}

static inline struct npamp_span npamp_msg_id(const struct npamp_msg *msg)
{
	return (struct npamp_span){ msg->id, msg->id_len };
}

static inline struct npamp_span npamp_msg_method(const struct npamp_msg *msg)
{
	return (struct npamp_span){ msg->method, msg->method_len };
}

static inline struct npamp_span npamp_msg_target(const struct npamp_msg *msg)
{
	return (struct npamp_span){ msg->target, msg->target_len };
}

static inline bool npamp_span_begins(struct npamp_span span, struct npamp_span start)
{
	return span.len >= start.len && !memcmp(span.data, start.data, start.len);
}

/* A query can hold a secret, so rules and records see only what stands before it. */
static inline struct npamp_span npamp_span_before_query(struct npamp_span text)
{
	const u8 *mark = text.len ? memchr(text.data, '?', text.len) : NULL;

	return (struct npamp_span){ text.data, mark ? mark - text.data : text.len };
}

#endif /* _NPAMP_MSG_H */
