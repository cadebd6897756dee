/* SPDX-License-Identifier: GPL-2.0 */
/* What each reason means to a local caller, and to a remote peer. */
#ifndef _NPAMP_REASON_H
#define _NPAMP_REASON_H

#include "policy/npamp_history.h"

struct npamp_sock;

u8 npamp_reason_error(enum npamp_reason reason);
struct npamp_refusal npamp_reason_refusal(enum npamp_reason reason);
struct npamp_refusal npamp_reason_of_error(const struct npamp_msg *error);
int npamp_refuse_with(struct sock *sk, struct npamp_refusal refusal);
int npamp_refuse(struct sock *sk, enum npamp_reason reason);
int npamp_refuse_attempt(struct npamp_sock *nsk, struct npamp_attempt *attempt,
			 enum npamp_reason reason);
int npamp_refuse_address(struct npamp_sock *nsk, const struct sockaddr_npamp *addr,
			 enum npamp_reason reason);

#endif /* _NPAMP_REASON_H */
