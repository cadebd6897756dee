// SPDX-License-Identifier: GPL-2.0

#include "npamp_agreement.h"
#include "npamp_assoc.h"
#include "npamp_ending.h"
#include "npamp_netlink.h"
#include "npamp_socket.h"
#include "npamp_text.h"

/* REG, sections 4 and 6.  The standard ids that are not here are reserved. */
#define FIRST_FREE_ID	0x10

static const char * const assigned_names[] = {
	[1] = "mcp", [2] = "a2a", [3] = "http2", [4] = "websocket",
};

const struct nla_policy npamp_agreement_policy[NPAMP_A_AGREEMENT_MAX + 1] = {
	[NPAMP_A_AGREEMENT_NAME] = { .type = NLA_NUL_STRING, .len = NPAMP_NAME_SIZE - 1 },
	[NPAMP_A_AGREEMENT_ID] = { .type = NLA_U16 },
	[NPAMP_A_AGREEMENT_CLASS] = NLA_POLICY_RANGE(NLA_U8, NPAMP_CLASS_OPAQUE, NPAMP_CLASS_LMOS),
};

struct npamp_agreement *npamp_agreement_find(struct npamp_net *nn, const char *name)
{
	struct npamp_agreement *agreement;

	list_for_each_entry(agreement, &nn->agreements, list)
		if (!strcmp(agreement->name, name))
			return agreement;
	return NULL;
}

void npamp_agreement_free_all(struct npamp_net *nn)
{
	struct npamp_agreement *agreement, *next;

	list_for_each_entry_safe(agreement, next, &nn->agreements, list)
		kfree(agreement);
}

/* A program written for one class would misread another, so that must match. */
static void refresh_carried(struct npamp_sock *nsk, struct npamp_carried *carried)
{
	struct npamp_agreement *agreement = npamp_agreement_find(npamp_net(&nsk->sk), carried->name);
	u16 id = agreement && agreement->class == carried->class ? agreement->id : 0;

	if (id == carried->id)
		return;
	if (nsk->end)
		npamp_assoc_lock(nsk->end->assoc);
	if (nsk->end && carried->id)
		npamp_ending_agreement(nsk->end, carried->id);
	carried->id = id;
	if (nsk->end)
		npamp_assoc_unlock(nsk->end->assoc);
}

static void refresh_sockets(struct npamp_net *nn)
{
	for (struct rb_node *node = rb_first(&nn->sockets); node; node = rb_next(node)) {
		struct npamp_sock *nsk = rb_entry(node, struct npamp_sock, by_id);

		for (unsigned int i = 0; i < nsk->opt.carried_count; i++)
			refresh_carried(nsk, &nsk->opt.carried[i]);
		cond_resched();
	}
}

static u8 class_of_name(const char *name)
{
	if (!strcmp(name, "nlip"))
		return NPAMP_CLASS_NLIP;
	return strcmp(name, "lmos") ? 0 : NPAMP_CLASS_LMOS;
}

static int parse(struct npamp_agreement *agreement, struct nlattr **attrs,
		 struct netlink_ext_ack *extack)
{
	struct nlattr *name = attrs[NPAMP_A_AGREEMENT_NAME], *id = attrs[NPAMP_A_AGREEMENT_ID];
	struct nlattr *class = attrs[NPAMP_A_AGREEMENT_CLASS];

	if (!name || !id)
		return NPAMP_NL_FAIL(extack, NULL, "an agreement needs a name and an id", EINVAL);
	nla_strscpy(agreement->name, name, sizeof(agreement->name));
	agreement->id = nla_get_u16(id);
	agreement->class = class ? nla_get_u8(class) : class_of_name(agreement->name);

	if (!npamp_text_is_name(agreement->name, sizeof(agreement->name)))
		return NPAMP_NL_FAIL(extack, name, NPAMP_NL_BAD_NAME, EINVAL);
	if (!agreement->class)
		return NPAMP_NL_FAIL(extack, name, "only nlip and lmos need no class", EINVAL);
	if (agreement->id >= FIRST_FREE_ID)
		return 0;
	if (agreement->id >= ARRAY_SIZE(assigned_names) || !assigned_names[agreement->id])
		return NPAMP_NL_FAIL(extack, id, "that id is reserved; use 0x10 or above", EINVAL);
	if (strcmp(agreement->name, assigned_names[agreement->id]))
		return NPAMP_NL_FAIL(extack, id,
				     "ids 1 to 4 are assigned to mcp, a2a, http2 and websocket",
				     EINVAL);
	return 0;
}

static int insert(struct list_head *agreements, struct npamp_agreement *new,
		  struct netlink_ext_ack *extack)
{
	struct list_head *after = agreements;
	struct npamp_agreement *agreement;

	list_for_each_entry(agreement, agreements, list) {
		if (!strcmp(agreement->name, new->name))
			return NPAMP_NL_FAIL(extack, NULL, "an agreement has that name already",
					     EEXIST);
		if (agreement->id == new->id)
			return NPAMP_NL_FAIL(extack, NULL, "an agreement has that id already", EEXIST);
		if (agreement->id < new->id)
			after = &agreement->list;
	}
	list_add(&new->list, after);
	return 0;
}

int npamp_agreement_new_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct npamp_agreement *agreement = kzalloc(sizeof(*agreement), GFP_KERNEL);
	int err;

	if (!agreement)
		return -ENOMEM;
	mutex_lock(&nn->lock);
	err = parse(agreement, info->attrs, info->extack) ?:
	      insert(&nn->agreements, agreement, info->extack);
	if (err)
		kfree(agreement);
	else
		refresh_sockets(nn);
	mutex_unlock(&nn->lock);
	return err;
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
		refresh_sockets(nn);
	} else {
		err = NPAMP_NL_FAIL(info->extack, name, "no agreement has that name", ENOENT);
	}
	mutex_unlock(&nn->lock);
	return err;
}

static bool put_agreement(struct sk_buff *skb, const void *object)
{
	const struct npamp_agreement *agreement = object;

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
