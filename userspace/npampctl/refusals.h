/* SPDX-License-Identifier: MIT */
/* A refusal, which the history and the monitor show alike. */
#ifndef NPAMPCTL_REFUSALS_H
#define NPAMPCTL_REFUSALS_H

#include "npampctl.h"

extern const char *const refusal_columns[];
netlink_reply_fn refusal_row;

#endif
