// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "npamp_stream.h"

/* Section 5.1 */
static int check_event_id(const struct npamp_stream *stream, struct npamp_msg *msg)
{
	if (!msg->event_id && !msg->from_wire)
		msg->event_id = stream->last + 1;

	/* Section 7.2.  The reference acknowledges with one more than it sent. */
	if (msg->flags & NPAMP_F_CANCEL_ACK) {
		if (!stream->cancelled || (!stream->replaying && msg->event_id - stream->last > 1))
			return NPAMP_R_EVENT_ORDER;
		msg->event_id = stream->last;
		return 0;
	}
	if (msg->kind == NPAMP_END)
		return msg->event_id > stream->last ? 0 : NPAMP_R_EVENT_ORDER;

	/* The very last id is kept for the end. */
	if (!msg->event_id || msg->event_id == U64_MAX || (!stream->last && msg->event_id != 1))
		return NPAMP_R_EVENT_ORDER;
	return msg->event_id > stream->last || stream->replaying ? 0 : NPAMP_R_EVENT_ORDER;
}

static u32 media_sum(const struct npamp_msg *msg)
{
	return msg->media_len ? crc32c(~0U, msg->media, msg->media_len) : 0;
}

/* May the producer send this response, error, event or end?  Gives it its id. */
int npamp_stream_check(const struct npamp_stream *stream, struct npamp_carriage carriage,
		       struct npamp_msg *msg)
{
	bool is_event = msg->kind == NPAMP_EVENT || msg->kind == NPAMP_END;

	if (stream->state == NPAMP_STREAM_ENDED)
		return NPAMP_R_STREAM_ENDED;
	if (stream->state == NPAMP_STREAM_STOPPED)
		return NPAMP_R_CANCELLED;
	if (stream->state == NPAMP_STREAM_RESUMING)
		return NPAMP_R_RESUME_UNREAD;
	if (npamp_carriage_is_stream(carriage))
		return is_event ? check_event_id(stream, msg) : 0;

	/* Here events are the pieces of one reply (CC-HTTP and CC-OPAQUE, section 7). */
	if (!stream->content)
		return 0;
	if (msg->kind == NPAMP_RESPONSE)
		return NPAMP_R_WRONG_KIND;
	if (msg->kind == NPAMP_END && !msg->payload_len && !msg->media_len) {
		msg->content = npamp_stream_end_content(stream) ?: msg->content;
		return 0;
	}
	if (is_event && (msg->content != stream->content || media_sum(msg) != stream->media_sum))
		return NPAMP_R_CONTENT_TYPE;
	return 0;
}

/* Take a checked message.  Returns false for a replay of what was consumed (6.3). */
bool npamp_stream_advance(struct npamp_stream *stream, const struct npamp_msg *msg)
{
	bool more = msg->kind == NPAMP_EVENT || (msg->flags & NPAMP_F_MORE);

	if (more && stream->replaying && msg->event_id <= stream->last)
		return false;
	if (msg->event_id)
		stream->last = msg->event_id;
	stream->state = more ? NPAMP_STREAM_OPEN : NPAMP_STREAM_ENDED;
	if (msg->media_len && !stream->content)
		stream->media_sum = media_sum(msg);
	stream->content = msg->content;
	stream->resumable = !!(msg->flags & NPAMP_F_RESUMABLE);
	stream->replaying = false;
	return true;
}

/* End a stream well, on its producer's behalf. */
void npamp_stream_end(struct npamp_stream *stream, struct npamp_carriage carriage)
{
	stream->last += npamp_carriage_is_stream(carriage);
	stream->state = NPAMP_STREAM_ENDED;
	stream->resumable = false;
}

/* End a stream against its producer's will, if it has not ended, and for good. */
void npamp_stream_stop(struct npamp_stream *stream)
{
	if (stream->state != NPAMP_STREAM_ENDED)
		stream->state = NPAMP_STREAM_STOPPED;
	stream->resumable = false;
}

/*
 * Section 6.2.  Our own consumers must resume from below the highest id, since
 * that is how a replay is told from events in flight.  A remote consumer may
 * have another way, and may name the highest id of a live stream.
 */
int npamp_stream_check_resume(const struct npamp_stream *stream, const struct npamp_msg *msg)
{
	if (!stream->resumable || stream->cancelled)
		return NPAMP_R_NOT_RESUMABLE;
	if (msg->event_id == stream->last && msg->from_wire && npamp_stream_is_live(stream))
		return 0;
	return msg->event_id < stream->last ? 0 : NPAMP_R_CURSOR;
}

void npamp_stream_resume(struct npamp_stream *stream, u64 cursor)
{
	stream->last = cursor;
	stream->epoch++;
	stream->state = NPAMP_STREAM_RESUMING;
	stream->replaying = true;
}
