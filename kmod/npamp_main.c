// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading.  There is no autoload alias: only root loads the module. */

#include <linux/module.h>

#include "netlink/npamp_netlink.h"
#include "npamp_table.h"
#include "proto/npamp_limits.h"
#include "socket/npamp_socket.h"
#include "tcp/npamp_tcp.h"

#define CREATE_TRACE_POINTS
#include "npamp_trace.h"

static int __init npamp_init(void)
{
	int err;

	npamp_table_seed();
	npamp_wq = alloc_workqueue("npamp", WQ_PERCPU, 0);
	if (!npamp_wq)
		return -ENOMEM;
	err = register_pernet_subsys(&npamp_net_ops);
	if (err)
		goto err_workqueue;
	err = netlink_register_notifier(&npamp_nl_notifier);
	if (err)
		goto err_pernet;
	err = npamp_limits_init();
	if (err)
		goto err_notifier;
	err = genl_register_family(&npamp_nl_family);
	if (err)
		goto err_limits;
	/* Last, since a socket that has been made cannot be taken back. */
	err = npamp_socket_init();
	if (err)
		goto err_netlink;
	return 0;

err_netlink:
	genl_unregister_family(&npamp_nl_family);
err_limits:
	npamp_limits_exit();
err_notifier:
	netlink_unregister_notifier(&npamp_nl_notifier);
err_pernet:
	unregister_pernet_subsys(&npamp_net_ops);
err_workqueue:
	destroy_workqueue(npamp_wq);
	return err;
}

static void __exit npamp_exit(void)
{
	npamp_socket_exit();
	genl_unregister_family(&npamp_nl_family);
	npamp_limits_exit();
	netlink_unregister_notifier(&npamp_nl_notifier);
	unregister_pernet_subsys(&npamp_net_ops);
	/* A worker may have dropped the module's last reference, and still be in its code. */
	destroy_workqueue(npamp_wq);
}

module_init(npamp_init);
module_exit(npamp_exit);

MODULE_DESCRIPTION("AF_NPAMP: agent protocols over N-PAMP's Bridge channel");
MODULE_LICENSE("GPL");
