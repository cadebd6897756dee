/* SPDX-License-Identifier: MIT */
/* What a long-running process owes its service manager and its log. */
#ifndef COMMON_SERVICE_H
#define COMMON_SERVICE_H

#include "compiler.h"

/* Raises the limit on open files as far as it goes. */
void allow_descriptors(void);
/* Each tells the service manager that start-up is over; the first tells the log too. */
void service_ready(void);
void service_notify(void);
/* A line that another host can provoke, and so is rate-limited. */
__printf(1, 2) void service_complain(const char *format, ...);

#endif
