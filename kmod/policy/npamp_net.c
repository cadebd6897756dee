// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_net.h"

unsigned int npamp_net_id __read_mostly;

static u64 sum_over_cpus(u64 __percpu *counter)
{
	s64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*per_cpu_ptr(counter, cpu));
	/* An object's end can be seen without its beginning on another CPU. */
	return max_t(s64, sum, 0);
}

u64 npamp_net_count(const struct npamp_net *nn, unsigned int counter)
{
	return sum_over_cpus(&nn->stats->count[counter]);
}

u64 npamp_net_refusals(const struct npamp_net *nn, enum npamp_reason reason)
{
	return sum_over_cpus(&nn->stats->refusals[reason]);
}
