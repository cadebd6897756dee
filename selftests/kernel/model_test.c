// SPDX-License-Identifier: GPL-2.0
/* NPAMP_SEED picks the first round, and NPAMP_ROUNDS how many are played. */
#include "lib/fixture.h"

#include "lib/model.h"

TEST_F_TIMEOUT(pair, random_traffic_keeps_the_promises, 86400)
{
	int rounds = atoi(getenv("NPAMP_ROUNDS") ?: "30");
	long exchanges = 0;

	MUST(rpc_agreements_add());
	for (int i = 0; i < rounds; i++) {
		struct round round = { test_seed() + i, .steps = 1000 };

		CONNECT(RPC_CHECKER, RPC_CHECKER);
		MUST(model_play(&round));
		exchanges += round.exchanges;
	}
	TH_LOG("%ld exchanges", exchanges);
	EXPECT_LT(50 * rounds, exchanges);
}

TEST_HARNESS_MAIN
