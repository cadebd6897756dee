/* SPDX-License-Identifier: GPL-2.0 */
/* A bounded history of who was refused what.  It never holds a payload or a key. */
#ifndef _NPAMP_HISTORY_H
#define _NPAMP_HISTORY_H

#include "policy/npamp_policy.h"

/* What was refused.  Only what is known need be set, and the pointers are borrowed. */
struct npamp_attempt {
	u64 socket;
	struct npamp_net *host;			/* of a sandbox: it gets the entry too */
	struct npamp_sender sender;
	const struct sockaddr_npamp *source;	/* of a remote sender */
	struct npamp_decision decision;		/* its reference is taken over */
	const struct npamp_msg *msg;		/* NULL for a connection */
	const char *protocol;
	u8 ceiling;				/* the receiver's, if that refused it */
	bool reported;				/* an application refused it */
};

/* How much of a cgroup path the history and the audit keep. */
#define NPAMP_SHOWN_CGROUP	256

void npamp_history_add(struct npamp_net *nn, const struct npamp_attempt *attempt,
		       enum npamp_reason reason);
void npamp_history_free(struct npamp_net *nn);
int npamp_refusal_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);

#endif /* _NPAMP_HISTORY_H */
