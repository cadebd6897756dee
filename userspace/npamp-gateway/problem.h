/* SPDX-License-Identifier: MIT */
/* The gateway's own refusals and failures, in its clients' terms. */
#ifndef GATEWAY_PROBLEM_H
#define GATEWAY_PROBLEM_H

#include "link.h"

struct problem {
	unsigned int status;
	enum npamp_error error;		/* 0 if the gateway refuses by itself */
	bool retry_safe;
	const char *detail;
};

/* A request that the gateway turns down by itself has caused no work. */
static inline struct problem refusal(unsigned int status, const char *detail)
{
	return (struct problem){ .status = status, .retry_safe = true, .detail = detail };
}

/* It points into @why. */
struct problem problem_of(const struct npamp_failure *why);
/* A whole HTTP response.  The answer to HEAD has no body. */
void problem_put(struct link *link, const struct problem *problem, bool head, bool closing);
/* Adds its members but for the status to @message, a small JSON object or CBOR map. */
void problem_extend(struct buffer *message, enum npamp_content content,
		    const struct problem *problem);
unsigned int problem_close_code(const struct problem *problem);

/* Answers with a transport error.  The caller will see the text. */
__printf(4, 5) void refuse_request(struct watch *assoc, __s64 exchange, enum npamp_error error,
				   const char *format, ...);

#endif
