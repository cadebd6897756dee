/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An empty queue takes a message of any size, so SO_SNDBUF alone does not bound what a user
 * can leave in the kernel.  What a large message has beyond SO_SNDBUF is "unattended" while no
 * descriptor stands for it at one end: its connection has not been accepted, or its sender has
 * closed.  One user has an allowance of such octets toward each service and each other host,
 * and a large message waits until it would fit in what is left.
 */
#ifndef _NPAMP_ALLOWANCE_H
#define _NPAMP_ALLOWANCE_H

#include "npamp_assoc.h"

bool npamp_allowance_admit(struct npamp_end *from, size_t size);
void npamp_allowance_update(struct npamp_assoc *assoc);

#endif /* _NPAMP_ALLOWANCE_H */
