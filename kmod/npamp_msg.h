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

#include "npamp_compat.h"
#else
#include "shim/npamp_shim.h"
#endif

#include <linux/npamp.h>

/*
 * The fields are those of struct npamp_record.  The pointers borrow from the
 * octets that were parsed, or from the queue.
 */
struct npamp_msg {
	const u8 *id;
	const u8 *method;
	const u8 *scope;
	const u8 *media;
	const u8 *payload;
	u64 cookie;
	u64 handle;
	u64 event_id;
	u64 timeout_ns;
	u32 payload_len;
	u16 protocol;
	u16 flags;
	u16 reason;
	u8 kind;
	u8 content;
	u8 label;
	u8 effect;
	u8 error;
	u8 id_len;
	u8 method_len;
	u8 scope_len;
	u8 media_len;
	bool claim;	/* nothing but the sender's word bears out @effect */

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

static inline bool npamp_span_equal(struct npamp_span a, struct npamp_span b)
{
	return a.len == b.len && (!a.len || !memcmp(a.data, b.data, a.len));
}

static inline struct npamp_span npamp_msg_id(const struct npamp_msg *msg)
{
	return (struct npamp_span){ msg->id, msg->id_len };
}

static inline struct npamp_span npamp_msg_method(const struct npamp_msg *msg)
{
	return (struct npamp_span){ msg->method, msg->method_len };
}

#endif /* _NPAMP_MSG_H */
