/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The one way through which messages pass, under the association's lock.
 *
 * Each function returns 0, a reason, or a negative errno.  All checks come
 * before the first change, so a refused message has had no effect.
 */
#ifndef _NPAMP_BRIDGE_H
#define _NPAMP_BRIDGE_H

#include "npamp_assoc.h"

int npamp_bridge_open(struct npamp_end *from, struct npamp_inbound *in);
int npamp_bridge_follow(struct npamp_end *from, struct npamp_party *sender,
			struct npamp_inbound *in);
int npamp_bridge_send(struct npamp_end *from, struct npamp_inbound *in);

/* The steps of those that a run repeats for each of its messages. */
int npamp_bridge_admit(struct npamp_end *from, struct npamp_inbound *in, int receiver_refusal);
bool npamp_bridge_identify(const struct npamp_exchange *ex, struct npamp_msg *msg);
void npamp_bridge_produce(struct npamp_end *from, struct npamp_party *sender,
			  struct npamp_inbound *in);

/*
 * A service may be the one to open a session, if only by greeting first.
 * Its client's messages are judged all the same, as the prompts that they are.
 */
static inline bool npamp_bridge_judges_responder(const struct npamp_end *from,
						 struct npamp_carriage carriage)
{
	return carriage.session && !npamp_end_side(from) &&
	       from->sender.service->snp_type != NPAMP_ADDR_NONE;
}

static inline void npamp_bridge_count(const struct npamp_end *from, enum npamp_kind kind,
				      u32 messages, u32 octets)
{
	struct npamp_stats __percpu *stats = from->assoc->nn->stats;

	static_assert(NPAMP_A_STATS_RESUMES - NPAMP_A_STATS_REQUESTS ==
		      NPAMP_RESUME - NPAMP_REQUEST);
	this_cpu_add(stats->count[NPAMP_A_STATS_REQUESTS + kind - NPAMP_REQUEST], messages);
	this_cpu_add(stats->count[NPAMP_A_STATS_PAYLOAD_BYTES], octets);
}

#endif /* _NPAMP_BRIDGE_H */
