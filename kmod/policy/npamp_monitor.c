// SPDX-License-Identifier: GPL-2.0

#include "policy/npamp_monitor.h"

/* Any lock may be held.  An event that cannot be sent shows as a gap in the numbers. */
void npamp_monitor_tell(struct npamp_net *nn, u8 cmd, npamp_nl_put_t *put, const void *object)
{
	if (!READ_ONCE(nn->monitor_count))
		return;
	mutex_lock(&nn->monitor_lock);
	nn->last_event++;
	for (unsigned int i = 0; i < nn->monitor_count; i++)
		npamp_nl_send(nn->net, nn->monitors[i], nn->last_event, cmd, put, object);
	mutex_unlock(&nn->monitor_lock);
}

static void remove_monitor(struct npamp_net *nn, u32 portid)
{
	lockdep_assert_held(&nn->monitor_lock);
	for (unsigned int i = 0; i < nn->monitor_count; i++) {
		if (nn->monitors[i] == portid) {
			WRITE_ONCE(nn->monitor_count, nn->monitor_count - 1);
			nn->monitors[i] = nn->monitors[nn->monitor_count];
		}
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
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	int err = 0;

	mutex_lock(&nn->monitor_lock);
	remove_monitor(nn, info->snd_portid);
	if (nn->monitor_count < ARRAY_SIZE(nn->monitors)) {
		nn->monitors[nn->monitor_count] = info->snd_portid;
		WRITE_ONCE(nn->monitor_count, nn->monitor_count + 1);
	} else {
		err = NPAMP_NL_FAIL(info->extack, NULL, "there can be up to 16 monitors", EBUSY);
	}
	mutex_unlock(&nn->monitor_lock);
	return err;
}

/* The result of a command that changes the configuration. */
int npamp_nl_changed(struct genl_info *info, int err)
{
	if (!err)
		npamp_monitor_tell(npamp_pernet(genl_info_net(info)), NPAMP_CMD_CONFIG_CHANGED,
				   NULL, NULL);
	return err;
}
