/* SPDX-License-Identifier: MIT */
/*
 * Random traffic on client and server, judged by what the manual promises: one
 * outcome, ordered streams, ceilings, targets, rates, unchanged payloads, and safe
 * retries.
 */
#ifndef SELFTESTS_MODEL_H
#define SELFTESTS_MODEL_H

#include <stdbool.h>

#define FORBIDDEN_ACTION	"burn"

/**
 * struct round - the life of one association
 * @seed: on one host it decides all but the timing of deadlines
 * @steps: how many random ones to take
 * @disturbed: others may fail any call, change the rules, or cut the link
 * @forbids: whatever else they do, a rule denies FORBIDDEN_ACTION on LMOS
 * @exchanges: out: how many were opened
 */
struct round {
	unsigned int seed;
	int steps;
	bool disturbed, forbids;
	long exchanges;
};

/* Both ends are connected as RPC_CHECKER.  It closes them. */
bool model_play(struct round *round);

#endif
