// SPDX-License-Identifier: GPL-2.0
/*
 * A message passes through each of these files once.  They are compiled as one,
 * as in kernel/sched/build_policy.c, so that the loops over a batch of records
 * can have them inline: the calls cost a third as much again.
 */

#include "proto/npamp_record.c"
#include "proto/npamp_mapping.c"
#include "proto/npamp_carriage.c"
#include "policy/npamp_match.c"
#include "policy/npamp_rate.c"
#include "npamp_safety.c"
#include "npamp_shortcut.c"
#include "npamp_judge.c"
#include "npamp_stream.c"
#include "npamp_exchange.c"
#include "npamp_queue.c"
#include "npamp_bridge.c"
#include "npamp_run.c"
#include "socket/npamp_send.c"
#include "socket/npamp_recv.c"
