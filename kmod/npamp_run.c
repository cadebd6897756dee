// SPDX-License-Identifier: GPL-2.0

#include "npamp_bridge.h"
#include "npamp_run.h"
#include "npamp_trace.h"
#include "proto/npamp_record.h"

/* From the start of a record.  It is the same throughout a run. */
static inline u32 payload_offset(const struct npamp_inbound *in)
{
	return in->msg.payload - (const u8 *)in->slot;
}

/* The rules are asked about each, since a budget may run out. */
static bool pass_opener(struct npamp_end *from, struct npamp_inbound *in)
{
	return npamp_carriage_takes_payload(in->carriage, &in->work, &in->msg) &&
	       !npamp_bridge_admit(from, in, 0);
}

/* Each may be for an exchange of its own, which must be carried as the first one's is. */
static bool pass_answer(struct npamp_end *from, struct npamp_inbound *in)
{
	struct npamp_party *sender = npamp_exchange_find_responder(from, in->msg.handle);
	struct npamp_exchange *ex;

	if (!sender)
		return false;
	ex = container_of(sender, struct npamp_exchange, party[NPAMP_RESPONDER]);
	if (!npamp_carriage_equal(ex->carriage, in->carriage) ||
	    !npamp_bridge_identify(ex, &in->msg) ||
	    !npamp_carriage_takes_payload(in->carriage, NULL, &in->msg) ||
	    npamp_stream_check(&sender->stream, in->carriage, &in->msg))
		return false;
	npamp_bridge_produce(from, sender, in);
	return true;
}

static __always_inline size_t pass_each(struct npamp_end *from, struct npamp_inbound *in,
					u8 *records, size_t len, bool openers)
{
	u32 payload_at = payload_offset(in);
	u8 *at = records, *end = records + len;

	while (at < end) {
		struct npamp_record *rec = (struct npamp_record *)at;
		u8 *next = at + NPAMP_ALIGN(rec->len);

		npamp_record_read_own(rec, payload_at, &in->msg);
		in->slot = rec;
		if (!(openers ? pass_opener(from, in) : pass_answer(from, in)))
			break;
		at = next;
	}
	return at - records;
}

/* An event that follows one of its own stream needs no lookup, and is queued as that one is. */
static noinline __flatten size_t pass_events(struct npamp_end *from, const struct npamp_inbound *in,
					     u8 *records, size_t len)
{
	struct npamp_party *sender = npamp_exchange_find_responder(from, in->msg.handle);
	struct npamp_msg event = { .kind = NPAMP_EVENT, .flags = in->msg.flags };
	struct npamp_carriage carriage = in->carriage;
	u32 head = payload_offset(in), count = 0, octets = 0;
	struct npamp_stream stream = sender->stream;
	struct npamp_end *to = from->peer;
	const void *first = in->slot;
	u64 handle = in->msg.handle;
	size_t at = 0;

	/* A replay of what was consumed has not been queued, and the others are told of each. */
	if (stream.replaying || npamp_party_exchange(sender)->audited || trace_npamp_pass_enabled())
		return 0;
	event.content = in->msg.content;
	while (at < len) {
		struct npamp_record *rec = (struct npamp_record *)(records + at);

		event.event_id = rec->event_id;
		if (rec->handle != handle || rec->id_len ||
		    npamp_stream_check(&stream, carriage, &event))
			break;
		npamp_stream_advance(&stream, &event);
		at += NPAMP_ALIGN(rec->len);
		octets += rec->len - head;
		count++;
		npamp_queue_push_alike(to, first, rec, rec->len - head, event.event_id);
	}
	sender->stream = stream;
	npamp_bridge_count(from, NPAMP_EVENT, count, octets);
	return at;
}

/*
 * The message of @in has just passed, and @records holds the next @len octets of its run.
 * Returns how many of them have passed too.
 */
noinline __flatten size_t npamp_run_pass(struct npamp_end *from, struct npamp_inbound *in,
					 u8 *records, size_t len)
{
	size_t at = 0;

	npamp_assoc_assert_locked(from->assoc);
	if (in->msg.kind == NPAMP_ERROR || in->msg.kind >= NPAMP_CANCEL)
		return 0;
	/* An adapter looks at each message, and so does the check of a size near the limit. */
	if (npamp_end_is_plain(from->peer) || len > npamp_carriage_sure_fit())
		return 0;
	if (in->msg.kind == NPAMP_REQUEST || in->msg.kind == NPAMP_NOTIFY)
		return pass_each(from, in, records, len, true);

	/* What a requester sends later can be work, and so can what a session's client sends. */
	if (!in->msg.handle || npamp_bridge_judges_responder(from, in->carriage))
		return 0;
	/* On stream carriage no check goes by an event's payload. */
	if (in->msg.kind == NPAMP_EVENT && npamp_carriage_is_stream(in->carriage))
		at = pass_events(from, in, records, len);
	return at + pass_each(from, in, records + at, len - at, false);
}
