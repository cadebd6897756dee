/* SPDX-License-Identifier: GPL-2.0 */
/* The state of one network namespace. */
#ifndef _NPAMP_NET_H
#define _NPAMP_NET_H

#include <linux/mutex.h>
#include <linux/npamp.h>
#include <linux/npamp_netlink.h>
#include <linux/percpu.h>
#include <linux/rbtree.h>
#include <net/netns/generic.h>
#include <net/sock.h>

/* The counters are indexed by their netlink attribute. */
struct npamp_stats {
	u64 count[NPAMP_A_STATS_MAX + 1];
	u64 refusals[__NPAMP_R_COUNT];
};

/* A netlink socket that is sent events. */
struct npamp_monitor {
	struct sock *sk;	/* held */
	u32 portid;
	u32 last_event;
	bool audits;	/* it gets calls and refusals, and nothing else */
};

/*
 * The module's mutexes are taken in this order: a sandbox's npamp_net.lock, its host's,
 * npamp_end.read_lock, npamp_tcp.rx_lock, npamp_tcp.tx_lock, npamp_assoc.lock, npamp_sock.lock,
 * @history_lock, @monitor_lock.  The comment on each structure says what its lock covers.
 *
 * @lock covers this structure, except as noted: the configuration, and which sockets and
 * names there are.  No message takes it.  Every socket holds its namespace.  A sandbox is a
 * namespace that has a @host.
 */
struct npamp_net {
	struct mutex lock;		/* see above */
	struct net *net;
	struct list_head agreements;	/* in order of id */
	struct list_head reservations;	/* in order of name */
	struct list_head exposures;	/* likewise; the services of @host that it may call */
	struct npamp_net *host;		/* held while there is an exposure */
	unsigned int sandboxes;		/* those whose host it is; see npamp_net_set_host() */
	struct npamp_policy __rcu *policy;	/* NULL until there has been a rule */
	u64 policy_generation;
	struct rb_root sockets;		/* by id */
	struct rb_root services;	/* by name */
	atomic64_t last_socket_id;
	unsigned int agreement_changes;	/* also read unlocked */

	/* Counts the changes that could let a connect() past a full backlog. */
	atomic_t backlog_changes;
	wait_queue_head_t backlog_wait;

	struct npamp_tcp_net *tcp;	/* all that is between hosts; never changes */

	struct mutex history_lock;	/* covers the next three */
	struct list_head history;
	unsigned int history_count;
	u64 last_refusal;

	struct mutex monitor_lock;	/* covers the next three */
	struct npamp_monitor monitors[16];
	unsigned int monitor_count;	/* also read unlocked */
	unsigned int auditors;		/* those that asked for calls; likewise */

	struct npamp_stats __percpu *stats;
};

extern unsigned int npamp_net_id;

static inline struct npamp_net *npamp_pernet(const struct net *net)
{
	return net_generic(net, npamp_net_id);
}

static inline struct npamp_net *npamp_net(const struct sock *sk)
{
	return npamp_pernet(sock_net(sk));
}

static inline const struct npamp_policy *npamp_net_policy(struct npamp_net *nn)
{
	return rcu_dereference_protected(nn->policy, lockdep_is_held(&nn->lock));
}

/* What the history and the audit call a sandbox; 0 for any other namespace. */
static inline u32 npamp_net_sandbox_id(const struct npamp_net *nn)
{
	lockdep_assert_held(&nn->lock);
	return nn->host ? nn->net->ns.inum : 0;
}

static inline void npamp_count(struct npamp_net *nn, unsigned int counter, s64 change)
{
	this_cpu_add(nn->stats->count[counter], change);
}

static inline void npamp_count_refusal(struct npamp_net *nn, enum npamp_reason reason)
{
	this_cpu_inc(nn->stats->refusals[reason]);
}

int npamp_net_set_host(struct npamp_net *nn, struct npamp_net *host);
u64 npamp_sum_over_cpus(u64 __percpu *counter);
u64 npamp_net_count(const struct npamp_net *nn, unsigned int counter);
u64 npamp_net_refusals(const struct npamp_net *nn, enum npamp_reason reason);

#endif /* _NPAMP_NET_H */
