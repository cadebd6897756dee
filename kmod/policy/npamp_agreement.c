// SPDX-License-Identifier: GPL-2.0

#include "netlink/npamp_netlink.h"
#include "npamp_assoc.h"
#include "npamp_ending.h"
#include "policy/npamp_agreement.h"
#include "tcp/npamp_tcp.h"

/* REG, sections 4 and 6.  The standard ids that are not here are reserved. */
#define FIRST_FREE_ID		0x10
#define FIRST_PRIVATE_ID	0x80
#define MAX_AGREEMENTS		1024
#define MAX_PEERS		64

static const char * const assigned_names[] = {
	[1] = "mcp", [2] = "a2a", [3] = "http2", [4] = "websocket", [5] = "grpc",
	[6] = "nlip", [7] = "anp", [8] = "agntcy", [9] = "ap2", [10] = "x402",
};

const struct nla_policy npamp_agreement_policy[NPAMP_A_AGREEMENT_MAX + 1] = {
	[NPAMP_A_AGREEMENT_NAME] = NPAMP_NL_NAME(NPAMP_NAME_SIZE),
	[NPAMP_A_AGREEMENT_ID] = { .type = NLA_U16 },
	[NPAMP_A_AGREEMENT_CLASS] = NLA_POLICY_RANGE(NLA_U8, NPAMP_CLASS_OPAQUE, NPAMP_CLASS_LMOS),
	[NPAMP_A_AGREEMENT_PEER] = NPAMP_NL_NAME(NPAMP_NAME_SIZE),
};

struct npamp_agreement *npamp_agreement_find(struct npamp_net *nn, const char *name)
{
	struct npamp_agreement *agreement;

	list_for_each_entry(agreement, &nn->agreements, list)
		if (!strcmp(agreement->name, name))
			return agreement;
	return NULL;
}

void npamp_agreement_free_all(struct list_head *agreements)
{
	struct npamp_agreement *agreement, *next;

	list_for_each_entry_safe(agreement, next, agreements, list)
		kfree(agreement);
}

/* The id that stands for it on the wire, if that is not its own; or 0. */
static u16 assigned_id(const struct npamp_agreement *agreement, const struct npamp_assoc *assoc)
{
	return strcmp(agreement->name, "nlip") ? 0 : assoc->generation->nlip_id;
}

/* On this host every agreement holds. */
static bool excludes(const struct npamp_agreement *agreement, const struct npamp_end *end)
{
	const struct npamp_generation *generation = end ? end->assoc->generation : NULL;
	u16 id;

	if (!generation)
		return false;
	/* An id is never cut, nor sent where it is reserved. */
	id = assigned_id(agreement, end->assoc) ?: agreement->id;
	if (id >> (generation->id_size * BITS_PER_BYTE) ||
	    (id > generation->last_assigned_id && id < FIRST_FREE_ID))
		return true;
	for (unsigned int i = 0; i < agreement->peer_count; i++)
		if (!strcmp(agreement->peers[i], end->assoc->tcp->peer.name))
			return false;
	/* REG, section 7.2: a private-use id does not leave its domain. */
	return agreement->peer_count || id >= FIRST_PRIVATE_ID;
}

/* For a socket whose end is @end, with its association locked; or NULL. */
void npamp_agreement_copy(struct npamp_carried *carried, const struct npamp_agreement *agreement,
			  struct npamp_end *end)
{
	carried->id = agreement->id;
	carried->class = agreement->class;
	carried->excluded = excludes(agreement, end);
	if (!end || !end->assoc->generation)
		return;
	/* It outlasts its agreement, for the errors that end the exchanges. */
	if (assigned_id(agreement, end->assoc))
		end->assoc->nlip_id = agreement->id;
	else if (end->assoc->nlip_id == agreement->id)
		end->assoc->nlip_id = 0;
}

/* A program written for one class would misread another, so that must match. */
static void refresh_carried(struct npamp_sock *nsk, struct npamp_carried *carried,
			    struct npamp_end *end, bool gain)
{
	struct npamp_agreement *agreement = npamp_agreement_find(npamp_net(&nsk->sk),
								 carried->name);
	u16 id = agreement && agreement->class == carried->class ? agreement->id : 0;

	if (end == nsk->end && id == carried->id &&
	    carried->excluded == (id && excludes(agreement, end)))
		return;
	if (end)
		npamp_assoc_lock(end->assoc);
	if (end && carried->id)
		npamp_ending_agreement(end, carried->id);
	carried->id = 0;
	carried->excluded = false;
	if (id && gain)
		npamp_agreement_copy(carried, agreement, end);
	if (end)
		npamp_assoc_unlock(end->assoc);
}

/*
 * Bring the copies in @nsk up to date, for the end that it has or is about to
 * get.  Unless it may @gain, it only loses what has changed.
 */
void npamp_agreement_refresh(struct npamp_sock *nsk, struct npamp_end *end, bool gain)
{
	for (unsigned int i = 0; i < nsk->opt.carried_count; i++)
		refresh_carried(nsk, &nsk->opt.carried[i], end, gain);
}

void npamp_agreement_refresh_all(struct npamp_net *nn, bool gain)
{
	for (struct rb_node *node = rb_first(&nn->sockets); node; node = rb_next(node)) {
		struct npamp_sock *nsk = rb_entry(node, struct npamp_sock, by_id);

		npamp_agreement_refresh(nsk, nsk->end, gain);
		cond_resched();
	}
}

static u8 class_of_name(const char *name)
{
	if (!strcmp(name, "nlip"))
		return NPAMP_CLASS_NLIP;
	return strcmp(name, "lmos") ? 0 : NPAMP_CLASS_LMOS;
}

static int check_id(const struct npamp_agreement *agreement, const struct nlattr *attr,
		    struct netlink_ext_ack *extack)
{
	if (agreement->id >= FIRST_FREE_ID)
		return 0;
	if (agreement->id >= ARRAY_SIZE(assigned_names) || !assigned_names[agreement->id])
		return NPAMP_NL_FAIL(extack, attr,
				     "that id is reserved; use 0x10 or above", EINVAL);
	if (strcmp(agreement->name, assigned_names[agreement->id]))
		return NPAMP_NL_FAIL(extack, attr,
				     "that id is assigned to another protocol; use 0x10 or above",
				     EINVAL);
	return 0;
}

static int fill(struct npamp_agreement *agreement, const struct nlattr *first, int len,
		struct netlink_ext_ack *extack)
{
	const struct nlattr *class = nla_find(first, len, NPAMP_A_AGREEMENT_CLASS);
	const struct nlattr *name = nla_find(first, len, NPAMP_A_AGREEMENT_NAME);
	const struct nlattr *id = nla_find(first, len, NPAMP_A_AGREEMENT_ID);
	const struct nlattr *attr;
	int left, err;

	err = npamp_nl_get_name(agreement->name, NPAMP_NAME_SIZE, name, extack);
	nla_for_each_attr(attr, first, len, left)
		if (!err && nla_type(attr) == NPAMP_A_AGREEMENT_PEER)
			err = npamp_nl_get_name(agreement->peers[agreement->peer_count++],
						NPAMP_NAME_SIZE, attr, extack);
	if (err)
		return err;
	if (!id)
		return NPAMP_NL_FAIL(extack, name, "an agreement needs an id", EINVAL);
	agreement->id = nla_get_u16(id);
	agreement->class = class ? nla_get_u8(class) : class_of_name(agreement->name);
	if (!agreement->class)
		return NPAMP_NL_FAIL(extack, name, "only nlip and lmos need no class", EINVAL);
	return check_id(agreement, id, extack);
}

static int insert(struct list_head *agreements, struct npamp_agreement *new,
		  const struct nlattr *attr, struct netlink_ext_ack *extack)
{
	struct list_head *after = agreements;
	struct npamp_agreement *agreement;
	unsigned int count = 0;

	list_for_each_entry(agreement, agreements, list) {
		if (++count == MAX_AGREEMENTS)
			return NPAMP_NL_FAIL(extack, attr,
					     "there can be up to 1024 agreements", E2BIG);
		if (!strcmp(agreement->name, new->name))
			return NPAMP_NL_FAIL(extack, attr, "an agreement has that name already",
					     EEXIST);
		if (agreement->id == new->id)
			return NPAMP_NL_FAIL(extack, attr,
					     "an agreement has that id already", EEXIST);
		if (agreement->id < new->id)
			after = &agreement->list;
	}
	list_add(&new->list, after);
	return 0;
}

/* Add to @agreements the one that these attributes describe. */
int npamp_agreement_add(struct list_head *agreements, const struct nlattr *first, int len,
			struct netlink_ext_ack *extack)
{
	size_t peers = npamp_nl_count(first, len, NPAMP_A_AGREEMENT_PEER);
	struct npamp_agreement *agreement;
	int err;

	if (peers > MAX_PEERS)
		return NPAMP_NL_FAIL(extack, first, "an agreement can name up to 64 peers", E2BIG);
	agreement = kzalloc(struct_size(agreement, peers, peers), GFP_KERNEL);
	if (!agreement)
		return -ENOMEM;
	err = fill(agreement, first, len, extack) ?: insert(agreements, agreement, first, extack);
	if (err)
		kfree(agreement);
	return err;
}

int npamp_agreement_new_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	int err;

	mutex_lock(&nn->lock);
	err = npamp_agreement_add(&nn->agreements, genlmsg_data(info->genlhdr),
				  genlmsg_len(info->genlhdr), info->extack);
	if (!err)
		npamp_agreement_refresh_all(nn, true);
	mutex_unlock(&nn->lock);
	return npamp_nl_changed(info, err);
}

int npamp_agreement_del_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct nlattr *name = info->attrs[NPAMP_A_AGREEMENT_NAME];
	struct npamp_agreement *agreement;
	int err = 0;

	if (GENL_REQ_ATTR_CHECK(info, NPAMP_A_AGREEMENT_NAME))
		return -EINVAL;
	mutex_lock(&nn->lock);
	agreement = npamp_agreement_find(nn, nla_data(name));
	if (agreement) {
		list_del(&agreement->list);
		kfree(agreement);
		npamp_agreement_refresh_all(nn, true);
	} else {
		err = NPAMP_NL_FAIL(info->extack, name, "no agreement has that name", ENOENT);
	}
	mutex_unlock(&nn->lock);
	return npamp_nl_changed(info, err);
}

static bool put_agreement(struct sk_buff *skb, const void *object)
{
	const struct npamp_agreement *agreement = object;

	for (unsigned int i = 0; i < agreement->peer_count; i++)
		if (nla_put_string(skb, NPAMP_A_AGREEMENT_PEER, agreement->peers[i]))
			return false;
	return !nla_put_string(skb, NPAMP_A_AGREEMENT_NAME, agreement->name) &&
	       !nla_put_u16(skb, NPAMP_A_AGREEMENT_ID, agreement->id) &&
	       !nla_put_u8(skb, NPAMP_A_AGREEMENT_CLASS, agreement->class);
}

int npamp_agreement_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct npamp_net *nn = npamp_pernet(sock_net(skb->sk));
	u64 *last_id = npamp_nl_cursor(cb);
	struct npamp_agreement *agreement;

	mutex_lock(&nn->lock);
	list_for_each_entry(agreement, &nn->agreements, list) {
		if (agreement->id <= *last_id)
			continue;
		if (!npamp_nl_dump_one(skb, cb, put_agreement, agreement))
			break;
		*last_id = agreement->id;
	}
	mutex_unlock(&nn->lock);
	return skb->len;
}
