/* SPDX-License-Identifier: GPL-2.0 */
/* A socket's copies of the agreements that it carries. */
#ifndef _NPAMP_CARRIED_H
#define _NPAMP_CARRIED_H

#include "policy/npamp_agreement.h"
#include "socket/npamp_socket.h"

int npamp_carried_add(struct npamp_sock *nsk, const struct npamp_protocol *wanted);
struct npamp_carried *npamp_carried_find(struct npamp_sock *nsk, const char *name);
void npamp_carried_resolve(struct npamp_sock *nsk, struct npamp_end *end);
void npamp_carried_refresh_all(struct npamp_net *nn, bool gain);

#endif /* _NPAMP_CARRIED_H */
