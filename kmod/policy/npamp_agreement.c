// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "policy/npamp_agreement.h"
#include "proto/npamp_mapping.h"

#define MAX_AGREEMENTS		1024
#define MAX_PEERS		64

struct npamp_agreement *npamp_agreement_find(struct list_head *agreements, const char *name)
{
	struct npamp_agreement *agreement;

	list_for_each_entry(agreement, agreements, list)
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

static u8 class_of_name(const char *name)
{
	u8 class = npamp_mapping_class(name);

	return npamp_mapping_of(class)->flags & NPAMP_MAPPING_BY_NAME ? class : 0;
}

static int check_id(const struct npamp_agreement *agreement, const struct nlattr *attr,
		    struct netlink_ext_ack *extack)
{
	if (agreement->id >= NPAMP_FIRST_FREE_ID)
		return 0;
	if (!npamp_assigned_names[agreement->id])
		return NPAMP_NL_FAIL(extack, attr,
				     "that id is reserved; use 0x10 or above", EINVAL);
	if (strcmp(agreement->name, npamp_assigned_names[agreement->id]))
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
		return NPAMP_NL_FAIL(extack, name, "an agreement of that name needs a class",
				     EINVAL);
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
