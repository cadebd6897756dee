// SPDX-License-Identifier: MIT
#include "link.h"
#include "sse.h"

/* A longer wait would look like a hang to the client. */
#define MAX_RETRY_MS	60000

static void set_text(char **text, struct npamp_span value)
{
	free(*text);
	*text = value.len ? must(strndup(value.ptr, value.len)) : NULL;
}

static void take_retry(struct sse *sse, struct npamp_span digits)
{
	__u64 ms = 0;

	for (size_t i = 0; i < digits.len; i++) {
		if (digits.ptr[i] < '0' || digits.ptr[i] > '9')
			return;
		ms = ms < MAX_RETRY_MS ? 10 * ms + digits.ptr[i] - '0' : ms;
	}
	sse->retry_ms = ms < MAX_RETRY_MS ? ms : MAX_RETRY_MS;
}

static void take_field(struct sse *sse, struct npamp_span line)
{
	const char *end = line.ptr + line.len, *colon = memchr(line.ptr, ':', line.len) ?: end;
	struct npamp_span name = span_of(line.ptr, colon - line.ptr), value;

	colon += colon < end;
	colon += colon < end && *colon == ' ';
	value = span_of(colon, end - colon);
	if (npamp_span_is(name, "data")) {
		if (buffer_len(&sse->data))
			buffer_add(&sse->data, npamp_str("\n"));
		buffer_add(&sse->data, value);
	} else if (npamp_span_is(name, "event")) {
		sse->other_type = value.len && !npamp_span_is(value, "message");
	} else if (npamp_span_is(name, "id")) {
		set_text(&sse->id, value);
	} else if (npamp_span_is(name, "retry")) {
		take_retry(sse, value);
	}
}

static void take_line(struct sse *sse, struct npamp_span line)
{
	line = sse->begun ? line : span_skip_bom(line);
	sse->begun = true;
	if (line.len) {
		take_field(sse, line);
		return;
	}
	set_text(&sse->last_id, npamp_str(sse->id));
	if (sse->other_type)
		buffer_release(&sse->data);
	sse->other_type = false;
	sse->complete = buffer_len(&sse->data);
}

struct npamp_span sse_next(struct sse *sse, struct npamp_span *input)
{
	if (sse->complete)
		buffer_release(&sse->data);
	sse->complete = false;
	while (input->len && !sse->complete) {
		const char *start = input->ptr + (sse->after_cr && *input->ptr == '\n');
		const char *end = input->ptr + input->len, *at = start;

		while (at < end && *at != '\n' && *at != '\r')
			at++;
		buffer_add(&sse->line, span_of(start, at - start));
		sse->after_cr = at < end && *at == '\r';
		if (at < end) {
			take_line(sse, buffer_span(&sse->line));
			buffer_release(&sse->line);
			at++;
		}
		*input = span_of(at, end - at);
	}
	return sse->complete ? buffer_span(&sse->data) : span_of(NULL, 0);
}

size_t sse_pending(const struct sse *sse)
{
	return buffer_len(&sse->data) + buffer_len(&sse->line);
}

void sse_restart(struct sse *sse)
{
	buffer_release(&sse->data);
	buffer_release(&sse->line);
	set_text(&sse->id, npamp_str(sse->last_id));
	*sse = (struct sse){ .id = sse->id, .last_id = sse->last_id, .retry_ms = sse->retry_ms };
}

void sse_release(struct sse *sse)
{
	sse_restart(sse);
	free(sse->id);
	free(sse->last_id);
	*sse = (struct sse){};
}
