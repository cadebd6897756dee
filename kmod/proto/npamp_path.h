/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* HTTP paths in the one spelling by which rules match them. */
#ifndef _NPAMP_PATH_H
#define _NPAMP_PATH_H

#include "proto/npamp_msg.h"

/* One octet more than a rule's target can have, so that a cut path equals none. */
#define NPAMP_PATH_KEPT	(U8_MAX + 1)

u32 npamp_path_decode(struct npamp_span path, u8 out[NPAMP_PATH_KEPT]);

#endif /* _NPAMP_PATH_H */
