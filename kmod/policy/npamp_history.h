/* SPDX-License-Identifier: GPL-2.0 */
/* A bounded history of who was refused what.  It never holds a payload or a key. */
#ifndef _NPAMP_HISTORY_H
#define _NPAMP_HISTORY_H

#include "policy/npamp_policy.h"
#include "socket/npamp_socket.h"

/* A refused connection.  Only what is known need be set. */
struct npamp_attempt {
	struct npamp_sock *nsk;
	struct npamp_sender sender;
	const struct sockaddr_npamp *source;	/* of a remote sender */
	struct npamp_decision decision;		/* its reference is taken over */
};

void npamp_history_connection(const struct npamp_attempt *attempt, enum npamp_reason reason);
void npamp_history_message(struct npamp_end *from, const struct npamp_msg *msg,
			   enum npamp_reason reason);
int npamp_refuse_address(struct npamp_sock *nsk, const struct sockaddr_npamp *addr,
			 enum npamp_reason reason);
void npamp_history_free(struct npamp_net *nn);
int npamp_refusal_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);

#endif /* _NPAMP_HISTORY_H */
