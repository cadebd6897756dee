// SPDX-License-Identifier: MIT
/* A Bridge payload from another host: a class, a frame type, then the payload. */
#include "bridge.h"

void fuzz(const unsigned char *data, size_t size)
{
	unsigned int choice = take_choice(&data, &size);
	u16 frame_type = 0x0100 | take_choice(&data, &size);
	bool stream = npamp_carriage_is_stream(carriage_of(choice));
	struct npamp_carriage carriage;
	struct npamp_msg msg;

	if (!npamp_wire_read_envelope(frame_type, (struct npamp_span){ data, size }, &msg,
				      generation_of(choice)) ||
	    !npamp_wire_read_rest(&msg, stream))
		return;
	check(msg.payload + msg.payload_len == data + size);
	check_crosses_wire(&msg, stream, generation_of(choice));
	passes_checks(choice, &msg, &carriage);
}
