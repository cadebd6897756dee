/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One direction of an exchange (CC-STREAM, sections 5 to 8).  A check changes
 * nothing, so that a message refused by a later check has had no effect.
 */
#ifndef _NPAMP_STREAM_H
#define _NPAMP_STREAM_H

#include "proto/npamp_carriage.h"

enum npamp_stream_state {
	NPAMP_STREAM_IDLE,	/* a requester's, before its first event */
	NPAMP_STREAM_ENDED,	/* by its producer */
	NPAMP_STREAM_STOPPED,	/* by a cancel, an abort, or the other party's answer */
	/* From here on the stream is live: its consumer awaits an ending. */
	NPAMP_STREAM_UNANSWERED,
	NPAMP_STREAM_OPEN,
	NPAMP_STREAM_RESUMING,	/* until the producer is known to have the resume */
};

struct npamp_stream {
	u64 last;		/* the highest id passed on, or the resume's cursor */
	union {
		u32 epoch;	/* counts resumes; what is queued from before one is void */
		/* Opaque carriage has no resume.  This is set before anything is queued. */
		u32 media_sum;
	};
	u8 state;
	u8 content;		/* of the latest message; 0 until there is one */
	u8 resumable : 1;
	u8 replaying : 1;	/* nothing above the cursor has passed yet */
	u8 cancelled : 1;	/* by the consumer */
};

static inline bool npamp_stream_is_live(const struct npamp_stream *stream)
{
	return stream->state >= NPAMP_STREAM_UNANSWERED;
}

/* For an empty end, or 0 if any will do: only a checksum of a media type is kept. */
static inline u8 npamp_stream_end_content(const struct npamp_stream *stream)
{
	return stream->content == NPAMP_CONTENT_MEDIA ? 0 : stream->content;
}

int npamp_stream_check(const struct npamp_stream *stream, struct npamp_carriage carriage,
		       struct npamp_msg *msg);
bool npamp_stream_advance(struct npamp_stream *stream, const struct npamp_msg *msg);
void npamp_stream_end(struct npamp_stream *stream, struct npamp_carriage carriage);
void npamp_stream_stop(struct npamp_stream *stream);
int npamp_stream_check_resume(const struct npamp_stream *stream, const struct npamp_msg *msg);
void npamp_stream_resume(struct npamp_stream *stream, u64 cursor);

#endif /* _NPAMP_STREAM_H */
