// SPDX-License-Identifier: GPL-2.0
/* The commands on service names: reservations, and exposures in a sandbox. */

#include "netlink/npamp_netlink.h"
#include "policy/npamp_monitor.h"
#include "policy/npamp_reservation.h"
#include "socket/npamp_socket.h"

const struct nla_policy npamp_reservation_policy[NPAMP_A_RESERVATION_MAX + 1] = {
	[NPAMP_A_RESERVATION_SERVICE] = NPAMP_NL_NAME(NPAMP_SERVICE_SIZE),
	[NPAMP_A_RESERVATION_UID] = { .type = NLA_U32 },
};

const struct nla_policy npamp_exposure_policy[NPAMP_A_EXPOSURE_MAX + 1] = {
	[NPAMP_A_EXPOSURE_SERVICE] = NPAMP_NL_NAME(NPAMP_SERVICE_SIZE),
	[NPAMP_A_EXPOSURE_UID] = { .type = NLA_U32 },
	[NPAMP_A_EXPOSURE_HOST_FD] = { .type = NLA_U32 },
};

/*
 * Whoever has reserved the name in @host, or else holds it; or an invalid uid.  No namespace's
 * lock may be held, since @host is not yet known to be fit for one.
 */
kuid_t npamp_nl_owner_of(struct npamp_net *host, const char *service)
{
	const struct npamp_reservation *reserved;
	const struct npamp_sock *holder;
	kuid_t uid;

	mutex_lock(&host->lock);
	reserved = npamp_reservation_find(&host->reservations, service);
	holder = npamp_service_find(host, service);
	uid = reserved ? reserved->uid : holder ? holder->opt.offer->owner.uid : INVALID_UID;
	mutex_unlock(&host->lock);
	return uid;
}

/* Returns the namespace, held, or an error pointer. */
struct net *npamp_nl_get_host(const struct nlattr *fd, struct netlink_ext_ack *extack)
{
	struct net *host = fd ? get_net_ns_by_fd(nla_get_u32(fd)) : ERR_PTR(-EINVAL);

	if (IS_ERR(host))
		NL_SET_ERR_MSG_ATTR(extack, fd, "an exposure needs its host's network namespace");
	return host;
}

int npamp_nl_set_host(struct npamp_net *nn, struct npamp_net *host, struct netlink_ext_ack *extack)
{
	if (!npamp_net_set_host(nn, host))
		return 0;
	return NPAMP_NL_FAIL(extack, NULL, "a namespace cannot be both a host and a sandbox",
			     EINVAL);
}

/* Unlock @nn, whose names have changed unless there is an @err. */
static int finish_change(struct npamp_net *nn, struct genl_info *info, int err)
{
	if (list_empty(&nn->exposures))
		npamp_net_set_host(nn, NULL);
	if (!err)
		npamp_service_enforce(nn);
	mutex_unlock(&nn->lock);
	return npamp_nl_changed(info, err);
}

int npamp_reservation_new_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));

	mutex_lock(&nn->lock);
	return finish_change(nn, info,
			     npamp_reservation_add(&nn->reservations, genlmsg_data(info->genlhdr),
						   genlmsg_len(info->genlhdr), info->extack));
}

static int expose(struct npamp_net *host, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct npamp_reservation wanted;
	int err;

	err = npamp_exposure_parse(&wanted, npamp_nl_owner_of, host, genlmsg_data(info->genlhdr),
				   genlmsg_len(info->genlhdr), info->extack);
	if (err)
		return err;
	mutex_lock(&nn->lock);
	if (nn->host && nn->host != host)
		err = NPAMP_NL_FAIL(info->extack, NULL, "this namespace has another host", EBUSY);
	else
		err = npamp_nl_set_host(nn, host, info->extack) ?:
		      npamp_exposure_add(&nn->exposures, &wanted, info->extack);
	return finish_change(nn, info, err);
}

int npamp_exposure_new_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct net *host = npamp_nl_get_host(info->attrs[NPAMP_A_EXPOSURE_HOST_FD], info->extack);
	int err;

	if (IS_ERR(host))
		return PTR_ERR(host);
	err = expose(npamp_pernet(host), info);
	put_net(host);
	return err;
}

static int delete_name(struct genl_info *info, bool exposed)
{
	struct nlattr *service = info->attrs[NPAMP_A_RESERVATION_SERVICE];
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct npamp_reservation *found;

	if (GENL_REQ_ATTR_CHECK(info, NPAMP_A_RESERVATION_SERVICE))
		return -EINVAL;
	mutex_lock(&nn->lock);
	found = npamp_reservation_find(exposed ? &nn->exposures : &nn->reservations,
				       nla_data(service));
	if (found)
		list_del(&found->list);
	else if (exposed)
		NL_SET_ERR_MSG_ATTR(info->extack, service, "that name is not exposed");
	else
		NL_SET_ERR_MSG_ATTR(info->extack, service, "that name is not reserved");
	kfree(found);
	return finish_change(nn, info, found ? 0 : -ENOENT);
}

int npamp_reservation_del_doit(struct sk_buff *skb, struct genl_info *info)
{
	return delete_name(info, false);
}

int npamp_exposure_del_doit(struct sk_buff *skb, struct genl_info *info)
{
	return delete_name(info, true);
}

struct listed_name {
	const struct npamp_reservation *name;
	u32 host;
};

static bool put_name(struct sk_buff *skb, const void *object)
{
	const struct listed_name *listed = object;

	return npamp_nl_put_name(skb, NPAMP_A_RESERVATION_SERVICE, listed->name->service) &&
	       npamp_nl_put_uid(skb, NPAMP_A_RESERVATION_UID, listed->name->uid) &&
	       npamp_nl_put_u32(skb, NPAMP_A_EXPOSURE_HOST, listed->host);
}

static int dump_names(struct sk_buff *skb, struct netlink_callback *cb, bool exposed)
{
	struct npamp_net *nn = npamp_pernet(sock_net(skb->sk));
	struct list_head *list = exposed ? &nn->exposures : &nn->reservations;
	u64 *done = npamp_nl_cursor(cb), index = 0;
	struct listed_name listed;

	mutex_lock(&nn->lock);
	listed.host = exposed && nn->host ? nn->host->net->ns.inum : 0;
	list_for_each_entry(listed.name, list, list) {
		if (index++ < *done)
			continue;
		if (!npamp_nl_dump_one(skb, cb, put_name, &listed))
			break;
		*done = index;
	}
	mutex_unlock(&nn->lock);
	return skb->len;
}

int npamp_reservation_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return dump_names(skb, cb, false);
}

int npamp_exposure_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return dump_names(skb, cb, true);
}
