/* SPDX-License-Identifier: MIT */
/* The gateway's own refusals and failures, in its clients' terms. */
#ifndef GATEWAY_PROBLEM_H
#define GATEWAY_PROBLEM_H

#include "link.h"

/* Why egress got no answer.  Its failure's text has the name, where ingress finds it. */
enum cause {
	CAUSE_REFUSED,
	CAUSE_UNREACHABLE,
	CAUSE_TIMEOUT,
	CAUSE_CERTIFICATE,
	CAUSE_TLS,
	CAUSE_CLOSED,
	CAUSE_SLOW,
	CAUSE_MALFORMED,
	CAUSE_CUT,
	CAUSE_TOO_LARGE,
	CAUSE_UPGRADE,
	CAUSE_WITHHELD,
};

/* It is an error type of Proxy-Status: RFC 9209, section 2.3. */
const char *cause_name(enum cause cause);

struct problem {
	unsigned int status;
	enum npamp_error error;		/* 0 if the gateway refuses by itself */
	bool retry_safe;
	unsigned int retry_after_ms;	/* with 429 */
	const char *detail;
	const char *cause;		/* for Proxy-Status; NULL if the status implies it */
	struct npamp_span origin;	/* of a page that may read the answer */
};

#define PROBLEM_TYPE_SIZE	64

/* A request that the gateway turns down by itself has caused no work. */
static inline struct problem refusal(unsigned int status, const char *detail)
{
	return (struct problem){ .status = status, .retry_safe = true, .detail = detail };
}

/* It points into @why. */
struct problem problem_of(const struct npamp_failure *why);
/* Those members of its problem details: RFC 9457. */
const char *problem_type(const struct problem *problem, char type[PROBLEM_TYPE_SIZE]);
const char *problem_title(const struct problem *problem);
/* A whole HTTP response.  The answer to HEAD has no body. */
void problem_put(struct link *link, const struct problem *problem, bool head, bool closing);
unsigned int problem_close_code(const struct problem *problem);

/* Each logs a line, and answers @exchange, unless it is 0, with a transport error. */

/* The request may have caused work. */
__printf(4, 5) void refuse_request(struct watch *assoc, __s64 exchange, enum npamp_error error,
				   const char *format, ...);
/* It has caused none, and so is safe to retry. */
__printf(3, 4) void refuse_unstarted(struct watch *assoc, __s64 exchange, const char *format, ...);
/* The gateway does not pass @msg, and adds that to the kernel's history. */
__printf(5, 6) void refuse_message(struct watch *assoc, const struct npamp_message *msg,
				   enum npamp_reason reason, enum npamp_error error,
				   const char *format, ...);

#endif
