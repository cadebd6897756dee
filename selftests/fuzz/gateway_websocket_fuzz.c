// SPDX-License-Identifier: MIT
/* The gateway's WebSocket: the same messages however input is split, and one ending. */
#include "fuzz.h"
#include "npamp-gateway/websocket.h"

struct reading {
	struct websocket ws;
	struct link link;
	struct buffer messages;
	int endings;
};

static void on_message(struct websocket *ws, enum npamp_content content, struct npamp_span body)
{
	struct reading *reading = (struct reading *)ws;
	size_t head[] = { content, body.len };

	check(!reading->endings);
	buffer_add(&reading->messages, span_of(head, sizeof(head)));
	buffer_add(&reading->messages, body);
	websocket_send(ws, content, body);
}

static void on_broken(struct websocket *ws, const char *why)
{
	((struct reading *)ws)->endings++;
}

static void on_closed(struct websocket *ws, unsigned int code, struct npamp_span reason)
{
	check(reason.len <= WEBSOCKET_REASON_MAX);
	on_broken(ws, NULL);
}

static struct buffer read_in_steps(bool server, struct npamp_span input, size_t step)
{
	static const struct websocket_ops ops = { on_message, on_closed, on_broken };
	struct reading reading = {};

	link_init(&reading.link, NULL);
	websocket_init(&reading.ws, &ops, &reading.link, server);
	websocket_start(&reading.ws);
	for (size_t at = 0; at < input.len; at += step) {
		buffer_add(&reading.link.in,
			   span_clip(span_of(input.ptr + at, input.len - at), step));
		websocket_read(&reading.ws);
	}
	reading.link.eof = true;
	websocket_read(&reading.ws);
	check(reading.endings == 1);
	websocket_release(&reading.ws);
	link_release(&reading.link);
	return reading.messages;
}

void fuzz(const unsigned char *data, size_t size)
{
	unsigned int choice = take_choice(&data, &size);
	struct buffer whole = read_in_steps(choice & 1, span_of(data, size), size);
	struct buffer split = read_in_steps(choice & 1, span_of(data, size), 1 + (choice >> 1));

	check(span_equal(span_of(whole.data, whole.end), span_of(split.data, split.end)));
	buffer_release(&whole);
	buffer_release(&split);
}
