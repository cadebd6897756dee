/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A batch mostly holds runs: records that are alike but for their names and payloads, as
 * npamp_record_run_len() defines it.  The checks that go by what they share give the same answer
 * for as long as the association's lock is held.  So once the first has passed the bridge, the
 * others take only its remaining steps.  A run only ever accepts: it stops before a record that
 * it has a doubt about, and the bridge then gives that record every check.
 */
#ifndef _NPAMP_RUN_H
#define _NPAMP_RUN_H

#include "npamp_queue.h"

size_t npamp_run_pass(struct npamp_end *from, struct npamp_inbound *in, u8 *records, size_t len);

#endif /* _NPAMP_RUN_H */
