/* SPDX-License-Identifier: MIT */
/* What the kernel would say of a configuration file, from the module's code in this process. */
#ifndef NPAMPCTL_OFFLINE_H
#define NPAMPCTL_OFFLINE_H

#include "common/netlink.h"

/*
 * Checks and keeps the config-set request @file.  Returns 0, or a negative errno with
 * nl->error and nl->error_offset as the kernel would have set them.
 */
int offline_check_config(struct netlink *nl, struct nl_msg *file);
/* Gives @fn the reply to the rule-check request @question, as if @file had been applied. */
void offline_check_rule(struct nl_msg *file, struct nl_msg *question, netlink_reply_fn *fn,
			void *arg);

#endif
