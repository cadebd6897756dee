/* SPDX-License-Identifier: GPL-2.0 */
/* The operator's rules as an ordered list, and the judging of messages by it. */
#ifndef _NPAMP_POLICY_H
#define _NPAMP_POLICY_H

#include "policy/npamp_net.h"
#include "policy/npamp_rule.h"

#define NPAMP_MAX_RULES		65536
#define NPAMP_NO_RULE		U32_MAX

/*
 * It never changes: an edit makes a new one, under the namespace's lock, and
 * messages read it under RCU.  Rules are linked into chains, in order: one for
 * each method that any names, and one for all the others.
 */
struct npamp_policy {
	u64 generation;
	u32 count;
	u32 general;		/* the first rule that names no method */
	u32 method_mask;	/* 0 if none names one */
	u32 *methods;		/* the first rule of each, by hash */
	u32 *next;		/* by rule */
	struct npamp_rule *rules[];
};

struct npamp_verdict {
	u32 key;		/* the chain and the protocol; 0 if unused */
	u32 rule;
};

/* What one sender's messages have met, so that they need not walk the chains again. */
struct npamp_verdicts {
	u64 generation;
	u32 refused_by;		/* the rule of its latest refusal */
	u32 evictions;
	struct npamp_verdict general[NPAMP_MAX_PROTOCOLS];
	struct npamp_verdict by_method[8];
};

/* A message, as the rules see it.  @slot numbers the protocol among its sender's. */
struct npamp_question {
	const struct npamp_sender *sender;
	const char *protocol;
	unsigned int slot;
	struct npamp_span method;
};

/* A rule that decided something, held. */
struct npamp_decision {
	struct npamp_rule *rule;
	u32 position;
};

struct npamp_policy *npamp_policy_alloc(size_t count);
void npamp_policy_free(struct npamp_policy *policy);
struct npamp_policy *npamp_policy_replace(struct npamp_net *nn, struct npamp_policy *policy);
void npamp_policy_retire(struct npamp_policy *policy);

u32 npamp_policy_find(const struct npamp_policy *policy, const struct npamp_sender *sender,
		      const char *protocol, struct npamp_span method);
int npamp_policy_judge(struct npamp_net *nn, struct npamp_verdicts *verdicts,
		       const struct npamp_question *asked, const struct npamp_msg *msg);
struct npamp_decision npamp_policy_last_refusal(struct npamp_net *nn,
						const struct npamp_verdicts *verdicts);
struct npamp_decision npamp_policy_denies_connection(struct npamp_net *nn,
						     const struct npamp_sender *sender);

#endif /* _NPAMP_POLICY_H */
