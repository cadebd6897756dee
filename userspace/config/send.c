// SPDX-License-Identifier: MIT
/* The peer list as one peers-set request, which the kernel takes whole. */
#include <stdlib.h>

#include "common/netlink.h"
#include "common/text.h"
#include "peers.h"

/* More than one line takes: a peer's nest and name, and a key or a prefix. */
#define ENTRY_SPACE	96

static void put_prefix(struct nl_msg *request, const struct prefix *prefix)
{
	struct nlattr *nest = nla_nest_start(request, NPAMP_A_PEER_PREFIX | NLA_F_NESTED);

	nla_put(request, NPAMP_A_PREFIX_ADDRESS, prefix->size, prefix->address);
	nla_put_u8(request, NPAMP_A_PREFIX_LENGTH, prefix->length);
	nla_nest_end(request, nest);
}

static void put_entry(struct nl_msg *request, const struct entry *entry)
{
	if (entry->kind == ENTRY_KEY)
		nla_put(request, NPAMP_A_PEER_KEY, sizeof(entry->key), entry->key);
	else if (entry->kind == ENTRY_ADDRESS)
		put_prefix(request, &entry->prefix);
	else if (entry->setting && entry->kind == ENTRY_GENERATION)
		nla_put_u8(request, NPAMP_A_PEER_GENERATION, entry->setting);
	else if (entry->setting)
		nla_put_flag(request, NPAMP_A_PEER_FLOW_CONTROL);
}

static void put_peer(struct nl_msg *request, const struct entry **lines, size_t count)
{
	struct nlattr *nest;

	if (lines[0]->kind != ENTRY_KEY)
		return;
	nest = nla_nest_start(request, NPAMP_A_PEERS_PEER | NLA_F_NESTED);
	nla_put_string(request, NPAMP_A_PEER_NAME, lines[0]->name);
	while (count--)
		put_entry(request, *lines++);
	nla_nest_end(request, nest);
}

int peers_send(const struct peers *peers, struct netlink *nl)
{
	struct nl_msg *request = netlink_request(nl, NPAMP_CMD_PEERS_SET, 0);
	const struct entry **list = peers_sorted(peers), **at;
	size_t count;

	/* With this much room, no nla_put() can fail. */
	netlink_make_room(request, peers->count * ENTRY_SPACE);
	for (at = list; *at; at += count) {
		count = peers_run(at);
		put_peer(request, at, count);
	}
	free(list);
	if (!netlink_talk(nl, request, NULL, NULL))
		return 0;
	say("the kernel refused the peer list: %s", nl->error);
	return -1;
}
