/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* All that differs between the generations of N-PAMP, for the module and for npampd. */
#ifndef _NPAMP_GENERATION_H
#define _NPAMP_GENERATION_H

#include "proto/npamp_msg.h"

/**
 * struct npamp_generation - what an ALPN identifier stands for
 * @alpn: NULL ends the table
 * @client_context: of the client's CertVerify
 * @server_context: of the server's
 * @number: the identifier's last digit
 * @id_size: octets of a protocol_id in the envelope
 * @last_assigned_id: those above it and below 0x10 are reserved
 * @optional_flags: header flags that a frame may have besides ENC
 * @media_types: it can carry NPAMP_CONTENT_MEDIA
 * @drops_forgeries: a frame that does not open is dropped, and is not fatal
 * @state_machine: a frame out of place is fatal, and is answered with ERROR
 * @flow_control: it defines FLOW_UPDATE
 */
struct npamp_generation {
	const char *alpn;
	const char *client_context;
	const char *server_context;
	u8 number;
	u8 id_size;
	u8 last_assigned_id;
	u8 optional_flags;
	bool media_types;
	bool drops_forgeries;
	bool state_machine;
	bool flow_control;
};

/* The newest, which is preferred, is first. */
extern const struct npamp_generation npamp_generations[];

#define NPAMP_OLDEST_GENERATION	2
#define NPAMP_NEWEST_GENERATION	3

/* @number is one of those, or between them. */
static inline const struct npamp_generation *npamp_generation(unsigned int number)
{
	return &npamp_generations[NPAMP_NEWEST_GENERATION - number];
}

#endif /* _NPAMP_GENERATION_H */
