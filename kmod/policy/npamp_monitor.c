// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_monitor.h"

/* Refusals cost their sender no budget, so they must not crowd the calls out of an audit. */
static bool has_room(const struct npamp_monitor *monitor, u8 cmd)
{
	return !monitor->audits || cmd != NPAMP_CMD_REFUSED ||
	       sk_rmem_alloc_get(monitor->sk) < READ_ONCE(monitor->sk->sk_rcvbuf) / 2;
}

/*
 * Any lock may be held.  An event that cannot be sent shows as a gap in a monitor's numbers,
 * and so does a call for which there is no @put.
 */
void npamp_monitor_tell(struct npamp_net *nn, u8 cmd, npamp_nl_put_t *put, const void *object)
{
	bool call = cmd == NPAMP_CMD_CALL_DONE;

	if (!READ_ONCE(nn->monitor_count))
		return;
	mutex_lock(&nn->monitor_lock);
	for (unsigned int i = 0; i < nn->monitor_count; i++) {
		struct npamp_monitor *monitor = &nn->monitors[i];

		if (monitor->audits != call && cmd != NPAMP_CMD_REFUSED)
			continue;
		monitor->last_event++;
		if ((put || !call) && has_room(monitor, cmd))
			npamp_nl_send(nn->net, monitor->portid, monitor->last_event, cmd, put,
				      object);
		else	/* A gap shows only once another event follows, and this count at once. */
			atomic_inc(&monitor->sk->sk_drops);
	}
	mutex_unlock(&nn->monitor_lock);
}

static void remove_monitor(struct npamp_net *nn, u32 portid)
{
	lockdep_assert_held(&nn->monitor_lock);
	for (unsigned int i = 0; i < nn->monitor_count; i++) {
		if (nn->monitors[i].portid != portid)
			continue;
		sock_put(nn->monitors[i].sk);
		WRITE_ONCE(nn->auditors, nn->auditors - nn->monitors[i].audits);
		WRITE_ONCE(nn->monitor_count, nn->monitor_count - 1);
		nn->monitors[i] = nn->monitors[nn->monitor_count];
	}
}

void npamp_monitor_detach(struct npamp_net *nn, u32 portid)
{
	mutex_lock(&nn->monitor_lock);
	remove_monitor(nn, portid);
	mutex_unlock(&nn->monitor_lock);
}

int npamp_monitor_attach_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_monitor new = {
		NETLINK_CB(skb).sk, info->snd_portid, 0, info->attrs[NPAMP_A_MONITOR_CALLS]
	};
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	int err = 0;

	mutex_lock(&nn->monitor_lock);
	remove_monitor(nn, new.portid);
	if (nn->monitor_count < ARRAY_SIZE(nn->monitors)) {
		sock_hold(new.sk);
		nn->monitors[nn->monitor_count] = new;
		WRITE_ONCE(nn->monitor_count, nn->monitor_count + 1);
		WRITE_ONCE(nn->auditors, nn->auditors + new.audits);
	} else {
		err = NPAMP_NL_FAIL(info->extack, NULL, "there can be up to 16 monitors", EBUSY);
	}
	mutex_unlock(&nn->monitor_lock);
	return err;
}

/* The module is being unloaded, and its monitors' sockets outlive it. */
void npamp_monitor_detach_all(struct npamp_net *nn)
{
	while (nn->monitor_count)
		npamp_monitor_detach(nn, nn->monitors[0].portid);
}

/* The result of a command that changes the configuration. */
int npamp_nl_changed(struct genl_info *info, int err)
{
	if (!err)
		npamp_monitor_tell(npamp_pernet(genl_info_net(info)), NPAMP_CMD_CONFIG_CHANGED,
				   NULL, NULL);
	return err;
}
