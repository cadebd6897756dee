/* SPDX-License-Identifier: MIT */
/* Filling in a struct npamp_failure, which may always be NULL. */
#ifndef NPAMP_WORDS_H
#define NPAMP_WORDS_H

#include "npamp.h"
#include "../common/compiler.h"

/* Each returns the negative errno. */
__cold __printf(3, 4) int fail(struct npamp_failure *why, int err, const char *format, ...);
__cold int fail_errno(struct npamp_failure *why, int err);
__cold int fail_memory(struct npamp_failure *why);
__cold int fail_too_old(struct npamp_failure *why);
/* From a refusal or an error record; @detail is the peer's text, if any. */
__cold int fail_refusal(struct npamp_failure *why, const struct npamp_refusal *refusal,
			const void *detail, size_t len);
/* A refusal by the library, in the kernel's terms. */
__cold int fail_reason(struct npamp_failure *why, enum npamp_reason reason, enum npamp_error error);
/* The same for a cause that has no reason number; the errno follows @error, or is EBADMSG. */
__cold __printf(3, 4) int fail_as(struct npamp_failure *why, enum npamp_error error,
				  const char *format, ...);
/* If @why is the refusal of a rate on this host, adds the time to wait. */
void fail_add_retry_after(struct npamp_failure *why, int fd);
/* The refusal of the call on @fd that has just set errno; reason 0 if none. */
__cold struct npamp_refusal socket_refusal(int fd);
/* After a call on @fd has failed with errno. */
__cold int fail_socket(struct npamp_failure *why, int fd);

#endif
