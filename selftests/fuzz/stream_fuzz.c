// SPDX-License-Identifier: MIT
/* One direction of a stream, under any sequence of events, endings and resumes. */
#include "fuzz.h"
#include "npamp_stream.h"

static const struct npamp_carriage carriage = { .class = NPAMP_CARRIAGE_STREAM };

/* What the consumer has been given. */
struct consumer {
	u64 last;
	bool ended, resumable, cancelled;
};

static void produce(struct npamp_stream *stream, struct consumer *seen, struct npamp_msg *msg)
{
	if (npamp_stream_check(stream, carriage, msg) || !npamp_stream_advance(stream, msg))
		return;
	check(!seen->ended && msg->event_id > seen->last);
	check(seen->last || msg->event_id == 1 || msg->kind == NPAMP_END);
	seen->last = msg->event_id;
	seen->ended = msg->kind == NPAMP_END;
	seen->resumable = msg->flags & NPAMP_F_RESUMABLE;
}

static void resume(struct npamp_stream *stream, struct consumer *seen, const struct npamp_msg *msg)
{
	if (npamp_stream_check_resume(stream, msg))
		return;
	check(seen->resumable && !seen->cancelled && msg->event_id <= seen->last);
	npamp_stream_resume(stream, msg->event_id);
	seen->last = msg->event_id;
	seen->ended = false;
}

/* Each step is two octets: what happens, and an id on either side of zero. */
void fuzz(const unsigned char *data, size_t size)
{
	struct npamp_stream stream = { .state = NPAMP_STREAM_UNANSWERED };
	struct consumer seen = {};

	while (size) {
		unsigned int choice = take_choice(&data, &size);
		struct npamp_msg msg = {
			.kind = choice & 0x10 ? NPAMP_END : NPAMP_EVENT,
			.flags = choice & 0x20 ? NPAMP_F_RESUMABLE : 0,
			.from_wire = choice & 0x40,
			.event_id = (signed char)take_choice(&data, &size),
		};

		if ((choice & 3) == 0) {
			produce(&stream, &seen, &msg);
		} else if ((choice & 3) == 1) {
			resume(&stream, &seen, &msg);
		} else if ((choice & 3) == 3) {
			npamp_stream_stop(&stream);
			seen.ended = true;
			seen.cancelled = true;
		} else if (stream.state == NPAMP_STREAM_RESUMING) {
			/* The producer reads the resume. */
			stream.state = NPAMP_STREAM_OPEN;
		}
	}
}
