/* SPDX-License-Identifier: MIT */
/* Reading server-sent events, as the HTML standard defines them. */
#ifndef GATEWAY_SSE_H
#define GATEWAY_SSE_H

#include "gateway.h"

/**
 * struct sse - one stream of events, over any number of connections
 * @data: of the event so far
 * @line: the start of a line whose end has not come
 * @id: of the event so far, or of one before it; or NULL
 * @last_id: @id as of the last whole event, from which the stream can be resumed
 * @retry_ms: how long the server wants a client to wait before that, or 0
 * @begun: a line has been read, so no byte order mark can come
 * @after_cr: the last octet was a CR, so an LF now ends no line
 * @other_type: the event is of a type other than "message"
 * @complete: @data holds a whole event, which has been given out
 */
struct sse {
	struct buffer data, line;
	char *id, *last_id;
	__u64 retry_ms;
	bool begun, after_cr, other_type, complete;
};

/*
 * Reads from the front of @input, up to the end of the next message that has data.
 * Returns that data, valid until the next call; or nothing, once @input is empty.
 */
struct npamp_span sse_next(struct sse *sse, struct npamp_span *input);
/* The octets that it holds of an event that has not ended. */
size_t sse_pending(const struct sse *sse);
/* Drops that event, because its connection has ended. */
void sse_restart(struct sse *sse);
void sse_release(struct sse *sse);

#endif
