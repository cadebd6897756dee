// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_agreement.h"
#include "policy/npamp_history.h"
#include "policy/npamp_net.h"
#include "policy/npamp_reservation.h"
#include "tcp/npamp_handshake.h"
#include "tcp/npamp_kem.h"
#include "tcp/npamp_peer.h"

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

static int __net_init npamp_net_init(struct net *net)
{
	struct npamp_net *nn = npamp_pernet(net);

	mutex_init(&nn->lock);
	mutex_init(&nn->history_lock);
	mutex_init(&nn->monitor_lock);
	nn->net = net;
	INIT_LIST_HEAD(&nn->agreements);
	INIT_LIST_HEAD(&nn->reservations);
	INIT_LIST_HEAD(&nn->history);
	init_waitqueue_head(&nn->backlog_wait);
	npamp_handshake_net_init(nn);
	nn->stats = alloc_percpu_gfp(struct npamp_stats, GFP_KERNEL_ACCOUNT);
	return nn->stats ? 0 : -ENOMEM;
}

static void __net_exit npamp_net_exit(struct net *net)
{
	struct npamp_net *nn = npamp_pernet(net);

	cancel_delayed_work_sync(&nn->handshake_work);
	npamp_kem_erase_reply(nn);
	npamp_peers_free(nn->peers);
	npamp_agreement_free_all(&nn->agreements);
	npamp_reservation_free_all(&nn->reservations);
	npamp_policy_free(rcu_dereference_protected(nn->policy, true));
	npamp_history_free(nn);
	for (unsigned int kind = NPAMP_A_STATS_SOCKETS; kind <= NPAMP_A_STATS_BUFFERS; kind++)
		WARN_ON_ONCE(npamp_net_count(nn, kind));
	free_percpu(nn->stats);
}

struct pernet_operations npamp_net_ops = {
	.init = npamp_net_init,
	.exit = npamp_net_exit,
	.id = &npamp_net_id,
	.size = sizeof(struct npamp_net),
};
