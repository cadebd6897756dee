/* SPDX-License-Identifier: GPL-2.0 */
/* Frames that are about the association itself: liveness, keys, credit and closing. */
#ifndef _NPAMP_CONTROL_H
#define _NPAMP_CONTROL_H

#include "proto/npamp_frame.h"

struct npamp_tcp;

/* The frame that goes out when all else has. */
struct npamp_last_frame {
	u16 type;	/* 0 for none */
	u16 channel;
	u8 len;
	u8 text[5];
};

/* The association's lock covers it, but for @received, which the rx_lock does. */
struct npamp_control {
	struct npamp_last_frame last_frame;
	u32 updates_unacked[NPAMP_CHANNELS];

	/* Flow control, in octets after the headers of frames that are not on Control. */
	bool flow_control;
	u64 sent;
	u64 send_limit;
	u64 received;
	u64 receive_limit;
};

static inline bool npamp_control_has_credit(const struct npamp_control *control, size_t len)
{
	return !control->flow_control || control->sent + len <= control->send_limit;
}

static inline bool npamp_control_takes(u16 type, u16 channel)
{
	return channel == NPAMP_CHANNEL_CONTROL || type < NPAMP_FRAME_OF_CHANNEL;
}

void npamp_control_init(struct npamp_control *control, bool flow_control);

/* These need the association's lock, and return 0 or why the remote end is gone. */
int npamp_control_input(struct npamp_tcp *tcp, u16 type, u16 channel, struct npamp_span text);
int npamp_control_grant(struct npamp_tcp *tcp);
int npamp_control_unexpected(struct npamp_tcp *tcp);

#endif /* _NPAMP_CONTROL_H */
