/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The adjustable limits.  A sysctl can change one at any time: use READ_ONCE(). */
#ifndef _NPAMP_LIMITS_H
#define _NPAMP_LIMITS_H

struct npamp_limits {
	unsigned int max_frame;
	unsigned int max_exchanges;
	unsigned int max_http_fields;
	unsigned int resume_streams;
	unsigned int resume_seconds;
	unsigned int max_handshakes;
	unsigned int handshake_seconds;
	unsigned int rekey_frames;
	unsigned int rekey_seconds;
	unsigned int tls_key_mib;
};

/* The KEY_UPDATE itself is the last frame under its key. */
#define NPAMP_REKEY_FRAMES	((1 << 24) - 2)
/* AES-GCM in TLS is good for 2^24.5 full records (RFC 8446, section 5.5). */
#define NPAMP_TLS_KEY_MIB	(256 * 1024)

extern struct npamp_limits npamp_limits;

#endif /* _NPAMP_LIMITS_H */
