/* SPDX-License-Identifier: MIT */
/* Batches of requests from client to a process on server, which is then killed. */
#ifndef SELFTESTS_PIPELINE_H
#define SELFTESTS_PIPELINE_H

#include "model.h"

/*
 * Sends up to @round->steps requests of the sockets' first agreement, checks
 * that each has exactly one outcome, and closes both ends.  Others may disturb it.
 */
bool pipeline_play(struct round *round);

#endif
