/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The life of an exchange.  "socket" is an id from "npampctl sockets": the
 * sender's or the requester's, or the local end's when that one is remote.
 * No text of a peer's is shown, and ids are in hexadecimal.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM npamp

#if !defined(_NPAMP_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _NPAMP_TRACE_H

#include <linux/tracepoint.h>

#include "npamp_assoc.h"

#define npamp_show_kind(kind)						\
	__print_symbolic(kind, { 1, "request" }, { 2, "response" },	\
			 { 3, "notify" }, { 4, "error" }, { 5, "event" },	\
			 { 6, "end" }, { 7, "cancel" }, { 8, "resume" })

DECLARE_EVENT_CLASS(npamp_exchange,
		    TP_PROTO(const struct npamp_assoc *assoc, const struct npamp_exchange *ex),
		    TP_ARGS(assoc, ex),
		    TP_STRUCT__entry(__field(u64, socket)
				     __field(u16, protocol)
				     __field(u8, remote)
				     __field(u8, effect)
				     __field(u8, reason)
				     __dynamic_array(u8, id, ex->id_len)),
		    TP_fast_assign(__entry->socket = assoc->end[ex->side].socket_id;
				   __entry->protocol = ex->protocol;
				   __entry->remote = !npamp_end_is_local(&assoc->end[ex->side]);
				   __entry->effect = ex->effect;
				   __entry->reason = ex->reason;
				   memcpy(__get_dynamic_array(id), ex->text, ex->id_len);),
		    TP_printk("socket=%llu remote=%u protocol=%#x id=%s effect=%u reason=%u",
			      __entry->socket, __entry->remote, __entry->protocol,
			      __print_hex_str(__get_dynamic_array(id),
					      __get_dynamic_array_len(id)),
			      __entry->effect, __entry->reason));

DEFINE_EVENT(npamp_exchange, npamp_open,
	     TP_PROTO(const struct npamp_assoc *assoc, const struct npamp_exchange *ex),
	     TP_ARGS(assoc, ex));

DEFINE_EVENT(npamp_exchange, npamp_abort,
	     TP_PROTO(const struct npamp_assoc *assoc, const struct npamp_exchange *ex),
	     TP_ARGS(assoc, ex));

DEFINE_EVENT(npamp_exchange, npamp_close,
	     TP_PROTO(const struct npamp_assoc *assoc, const struct npamp_exchange *ex),
	     TP_ARGS(assoc, ex));

DECLARE_EVENT_CLASS(npamp_message,
		    TP_PROTO(const struct npamp_end *from, const struct npamp_msg *msg, int reason),
		    TP_ARGS(from, msg, reason),
		    TP_STRUCT__entry(__field(u64, socket)
				     __field(u64, event_id)
				     __field(u32, len)
				     __field(u8, remote)
				     __field(u8, kind)
				     __field(u8, effect)
				     __field(u8, error)
				     __field(u8, reason)
				     __dynamic_array(u8, id, msg->id_len)),
		    TP_fast_assign(__entry->socket = from->socket_id;
				   __entry->event_id = msg->event_id;
				   __entry->len = msg->payload_len;
				   __entry->remote = !npamp_end_is_local(from);
				   __entry->kind = msg->kind;
				   __entry->effect = msg->effect;
				   __entry->error = msg->error;
				   __entry->reason = reason;
				   memcpy(__get_dynamic_array(id), msg->id, msg->id_len);),
		    TP_printk("socket=%llu remote=%u %s id=%s event=%llu len=%u effect=%u error=%u reason=%u",
			      __entry->socket, __entry->remote, npamp_show_kind(__entry->kind),
			      __print_hex_str(__get_dynamic_array(id),
					      __get_dynamic_array_len(id)),
			      __entry->event_id, __entry->len, __entry->effect, __entry->error,
			      __entry->reason));

DEFINE_EVENT(npamp_message, npamp_pass,
	     TP_PROTO(const struct npamp_end *from, const struct npamp_msg *msg, int reason),
	     TP_ARGS(from, msg, reason));

DEFINE_EVENT(npamp_message, npamp_refuse,
	     TP_PROTO(const struct npamp_end *from, const struct npamp_msg *msg, int reason),
	     TP_ARGS(from, msg, reason));

#endif /* _NPAMP_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE npamp_trace
#include <trace/define_trace.h>
