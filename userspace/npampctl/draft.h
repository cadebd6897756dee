/* SPDX-License-Identifier: MIT */
/* A configuration file as one config-set request.  A fault ends the process and names its line. */
#ifndef NPAMPCTL_DRAFT_H
#define NPAMPCTL_DRAFT_H

#include "entries.h"

/* @host is a descriptor of the namespace that the exposures lead to, or -1. */
void draft_send(const char *path, int host, bool only_check);
/* Needs no module and no privilege.  Returns the request, for the caller to free. */
struct nl_msg *draft_check_offline(const char *path, bool for_sandbox);

#endif
