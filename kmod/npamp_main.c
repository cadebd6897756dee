// SPDX-License-Identifier: GPL-2.0
/*
 * The top of the module: the tables that join its layers, each namespace's set-up, and
 * loading and unloading.  There is no autoload alias: only root loads the module.
 */

#include <linux/module.h>

#include "netlink/npamp_netlink.h"
#include "policy/npamp_agreement.h"
#include "policy/npamp_history.h"
#include "policy/npamp_monitor.h"
#include "policy/npamp_reservation.h"
#include "socket/npamp_calls.h"
#include "socket/npamp_reason.h"
#include "tcp/npamp_advertiser.h"
#include "tcp/npamp_daemon.h"
#include "tcp/npamp_handshake.h"
#include "tcp/npamp_listener.h"

#define CREATE_TRACE_POINTS
#include "npamp_trace.h"

/* Left unset, these two would fall back to recvmsg() and sendmsg(). */
static ssize_t npamp_splice_read(struct socket *sock, loff_t *pos, struct pipe_inode_info *pipe,
				 size_t len, unsigned int flags)
{
	return npamp_refuse(sock->sk, NPAMP_R_CALL_FLAGS);
}

#ifdef NPAMP_HAVE_SENDPAGE
static ssize_t npamp_sendpage(struct socket *sock, struct page *page, int offset, size_t size,
			      int flags)
{
	return npamp_refuse(sock->sk, NPAMP_R_CALL_FLAGS);
}
#endif

static const struct proto_ops npamp_ops = {
	.family = PF_NPAMP,
	.owner = THIS_MODULE,
	.release = npamp_release,
	.bind = npamp_bind,
	.connect = npamp_connect,
	.socketpair = npamp_socketpair,
	.accept = npamp_accept,
	.getname = npamp_getname,
	.poll = npamp_poll,
	.ioctl = npamp_ioctl,
	.listen = npamp_listen,
	.shutdown = npamp_shutdown,
	.setsockopt = npamp_setsockopt,
	.getsockopt = npamp_getsockopt,
	.sendmsg = npamp_sendmsg,
	.recvmsg = npamp_recvmsg,
	.mmap = sock_no_mmap,
	.splice_read = npamp_splice_read,
#ifdef NPAMP_HAVE_SENDPAGE
	.sendpage = npamp_sendpage,
#endif
};

static int npamp_create(struct net *net, struct socket *sock, int protocol, int kern)
{
	struct npamp_sock *nsk;

	if (sock->type != SOCK_SEQPACKET)
		return -ESOCKTNOSUPPORT;
	if (protocol)
		return -EPROTONOSUPPORT;
	/* A kernel socket would not hold its namespace, which all of this relies on. */
	if (kern)
		return -EOPNOTSUPP;

	nsk = npamp_sock_alloc(net, sock);
	if (!nsk)
		return -ENOMEM;
	sock->ops = &npamp_ops;
	sock->state = SS_UNCONNECTED;

	npamp_caller_init(&nsk->caller);
	mutex_lock(&npamp_pernet(net)->lock);
	npamp_sock_register(nsk);
	mutex_unlock(&npamp_pernet(net)->lock);
	return 0;
}

static const struct net_proto_family npamp_family = {
	.family = PF_NPAMP,
	.create = npamp_create,
	.owner = THIS_MODULE,
};

static const struct npamp_inet_ops npamp_tcp_inet_ops = {
	.bind = npamp_inet_bind,
	.listen = npamp_inet_listen,
	.stop_listening = npamp_inet_stop_listening,
	.check_connect = npamp_handshake_check_connect,
	.review_offers = npamp_advertiser_review_all,
	.connect = npamp_handshake_dial,
	.admit = npamp_inet_admit,
	.set_user_timeout = npamp_inet_set_user_timeout,
	.release = npamp_inet_release,
	.backlog_has_room = npamp_inet_kick_listener,
};

static int __net_init npamp_net_init(struct net *net)
{
	struct npamp_net *nn = npamp_pernet(net);

	mutex_init(&nn->lock);
	mutex_init(&nn->history_lock);
	mutex_init(&nn->monitor_lock);
	nn->net = net;
	INIT_LIST_HEAD(&nn->agreements);
	INIT_LIST_HEAD(&nn->reservations);
	INIT_LIST_HEAD(&nn->exposures);
	INIT_LIST_HEAD(&nn->history);
	init_waitqueue_head(&nn->backlog_wait);
	nn->stats = alloc_percpu_gfp(struct npamp_stats, GFP_KERNEL_ACCOUNT);
	if (nn->stats && !npamp_tcp_net_init(nn))
		return 0;
	free_percpu(nn->stats);
	return -ENOMEM;
}

/* On unloading every namespace goes at once, and a host's state may be freed before ours. */
static void __net_exit npamp_net_pre_exit(struct net *net)
{
	struct npamp_net *nn = npamp_pernet(net);

	mutex_lock(&nn->lock);
	npamp_net_set_host(nn, NULL);
	mutex_unlock(&nn->lock);
}

static void __net_exit npamp_net_exit(struct net *net)
{
	struct npamp_net *nn = npamp_pernet(net);

	npamp_tcp_net_exit(nn);
	npamp_agreement_free_all(&nn->agreements);
	npamp_reservation_free_all(&nn->reservations);
	npamp_reservation_free_all(&nn->exposures);
	npamp_policy_free(rcu_dereference_protected(nn->policy, true));
	npamp_history_free(nn);
	npamp_monitor_detach_all(nn);
	for (unsigned int kind = NPAMP_A_STATS_SOCKETS; kind <= NPAMP_A_STATS_BUFFERS; kind++)
		WARN_ON_ONCE(npamp_net_count(nn, kind));
	free_percpu(nn->stats);
}

static struct pernet_operations npamp_net_ops = {
	.init = npamp_net_init,
	.pre_exit = npamp_net_pre_exit,
	.exit = npamp_net_exit,
	.id = &npamp_net_id,
	.size = sizeof(struct npamp_net),
};

static int __init npamp_init(void)
{
	int err;

	npamp_table_seed();
	npamp_nl_family = &npamp_genl_family;
	npamp_inet_ops = &npamp_tcp_inet_ops;
	npamp_wq = alloc_workqueue("npamp", WQ_PERCPU, 0);
	if (!npamp_wq)
		return -ENOMEM;
	npamp_assoc_cache = KMEM_CACHE(npamp_assoc, SLAB_ACCOUNT);
	err = npamp_assoc_cache ? register_pernet_subsys(&npamp_net_ops) : -ENOMEM;
	if (err)
		goto err_workqueue;
	err = netlink_register_notifier(&npamp_nl_notifier);
	if (err)
		goto err_pernet;
	err = npamp_sysctl_init();
	if (err)
		goto err_notifier;
	err = genl_register_family(&npamp_genl_family);
	if (err)
		goto err_sysctl;
	err = proto_register(&npamp_proto, 1);
	if (err)
		goto err_netlink;
	/* The family comes last, since a socket that has been made cannot be taken back. */
	err = sock_register(&npamp_family);
	if (!err)
		return 0;

	proto_unregister(&npamp_proto);
err_netlink:
	genl_unregister_family(&npamp_genl_family);
err_sysctl:
	npamp_sysctl_exit();
err_notifier:
	netlink_unregister_notifier(&npamp_nl_notifier);
err_pernet:
	unregister_pernet_subsys(&npamp_net_ops);
err_workqueue:
	destroy_workqueue(npamp_wq);
	kmem_cache_destroy(npamp_assoc_cache);
	return err;
}

static void __exit npamp_exit(void)
{
	sock_unregister(PF_NPAMP);
	proto_unregister(&npamp_proto);
	genl_unregister_family(&npamp_genl_family);
	npamp_sysctl_exit();
	netlink_unregister_notifier(&npamp_nl_notifier);
	unregister_pernet_subsys(&npamp_net_ops);
	/* A worker may have dropped the module's last reference, and still be in its code. */
	destroy_workqueue(npamp_wq);
	kmem_cache_destroy(npamp_assoc_cache);
}

module_init(npamp_init);
module_exit(npamp_exit);

MODULE_DESCRIPTION("AF_NPAMP: agent protocols over N-PAMP's Bridge channel");
MODULE_LICENSE("GPL");
