/* SPDX-License-Identifier: MIT */
/* What the parts of "npampctl doctor" share. */
#ifndef NPAMPCTL_DOCTOR_H
#define NPAMPCTL_DOCTOR_H

#include "npampctl.h"

enum verdict {
	GOOD,
	UNUSED,	/* it is missing, and nothing needs it yet */
	FAULT,
};

/* A finding that is not GOOD is followed by the command that mends it. */
__printf(3, 4) void finding(enum verdict verdict, const char *check, const char *format, ...);
__printf(1, 2) void remedy(const char *format, ...);

/* @text as one word of a command.  It lasts until the next call. */
const char *quoted(const char *text);
/* "npampctl", with this run's -n. */
extern const char *self;

/* doctor_address.c */
void check_address(const struct sockaddr_npamp *address, const struct status *status);
/* doctor_rules.c */
void check_rules(void);

#endif
