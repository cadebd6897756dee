/* SPDX-License-Identifier: MIT */
/*
 * libnpamp: NLIP, LMOS and opaque messages over AF_NPAMP.
 *
 * A function that can fail returns a negative errno or NULL, and describes the
 * failure in its struct npamp_failure, which may be NULL.
 */
#ifndef NPAMP_H
#define NPAMP_H

#include <linux/npamp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Words */

/**
 * struct npamp_failure - why something did not happen
 * @sys_errno: a positive errno
 * @reason: enum npamp_reason, if the kernel gave one
 * @error: enum npamp_error, if the failure is a transport error
 * @retry_safe: the request is known to have caused no work
 * @text: the error's name, the cause and the remedy, in printable ASCII
 */
struct npamp_failure {
	int sys_errno;
	__u16 reason;
	__u8 error;
	bool retry_safe;
	char text[504];
};

/* Each returns a constant string, "unknown" for a number that it lacks. */
const char *npamp_reason_name(unsigned int reason);	/* "ceiling" */
const char *npamp_reason_text(unsigned int reason);	/* cause and remedy */
const char *npamp_error_name(unsigned int error);	/* "SafetyPolicy" */
const char *npamp_effect_name(unsigned int effect);	/* "read_only" */
const char *npamp_class_name(unsigned int carriage);	/* "opaque" */

/* The reverse, in any letter case and with "-" for "_"; or -EINVAL. */
int npamp_effect_parse(const char *name);
int npamp_class_parse(const char *name);

/* Addresses: "@name", "npamp://host:port" or "npamp://[IPv6]:port" */

#define NPAMP_ADDRESS_SIZE	96

/* A host name is looked up, which may block; its first address is taken. */
int npamp_address_parse(struct sockaddr_npamp *addr, const char *text,
			struct npamp_failure *why);
/* Returns @text, which is empty for an end that is not bound. */
char *npamp_address_format(const struct sockaddr_npamp *addr,
			   char text[NPAMP_ADDRESS_SIZE]);

#ifdef __cplusplus
}
#endif

#endif /* NPAMP_H */
