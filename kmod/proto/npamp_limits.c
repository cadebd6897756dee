// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <linux/npamp.h>

#include "proto/npamp_limits.h"

struct npamp_limits npamp_limits = {
	.max_frame = NPAMP_MAX_FRAME,
	.max_exchanges = 65536,
	.max_http_fields = 256,
	.resume_streams = 1024,
	.resume_seconds = 300,
	.max_handshakes = 1024,
	.handshake_seconds = 10,
	.rekey_frames = NPAMP_REKEY_FRAMES,
	.rekey_seconds = 3600,
	.tls_key_mib = NPAMP_TLS_KEY_MIB,
};
