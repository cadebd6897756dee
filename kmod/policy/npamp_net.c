// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_net.h"

unsigned int npamp_net_id __read_mostly;

/*
 * Make @host, or with NULL none, the host of @nn.  No namespace is both a host and a sandbox,
 * so that their locks have an order and their references form no cycle.
 */
int npamp_net_set_host(struct npamp_net *nn, struct npamp_net *host)
{
	static DEFINE_MUTEX(hosts_lock);	/* covers each namespace's @host and @sandboxes */
	int err = 0;

	lockdep_assert_held(&nn->lock);
	mutex_lock(&hosts_lock);
	if (host && (host == nn || host->host || nn->sandboxes)) {
		err = -ELOOP;
	} else if (host != nn->host) {
		if (nn->host) {
			nn->host->sandboxes--;
			put_net(nn->host->net);
		}
		nn->host = host;
		if (host) {
			host->sandboxes++;
			get_net(host->net);
		}
	}
	mutex_unlock(&hosts_lock);
	return err;
}

u64 npamp_sum_over_cpus(u64 __percpu *counter)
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
	return npamp_sum_over_cpus(&nn->stats->count[counter]);
}

u64 npamp_net_refusals(const struct npamp_net *nn, enum npamp_reason reason)
{
	return npamp_sum_over_cpus(&nn->stats->refusals[reason]);
}
