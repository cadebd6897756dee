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
};

#define NPAMP_DEFAULT_LIMITS {			\
	.max_frame = NPAMP_MAX_FRAME,		\
	.max_exchanges = 65536,			\
	.max_http_fields = 256,			\
	.resume_streams = 1024,			\
	.resume_seconds = 300,			\
}

extern struct npamp_limits npamp_limits;

int npamp_limits_init(void);
void npamp_limits_exit(void);

#endif /* _NPAMP_LIMITS_H */
