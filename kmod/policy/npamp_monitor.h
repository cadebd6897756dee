/* SPDX-License-Identifier: GPL-2.0 */
/* Events for the operator, as they happen. */
#ifndef _NPAMP_MONITOR_H
#define _NPAMP_MONITOR_H

#include "policy/npamp_genl.h"
#include "policy/npamp_net.h"

void npamp_monitor_tell(struct npamp_net *nn, u8 cmd, npamp_nl_put_t *put, const void *object);
int npamp_nl_changed(struct genl_info *info, int err);
void npamp_monitor_detach(struct npamp_net *nn, u32 portid);
void npamp_monitor_detach_all(struct npamp_net *nn);
int npamp_monitor_attach_doit(struct sk_buff *skb, struct genl_info *info);

#endif /* _NPAMP_MONITOR_H */
