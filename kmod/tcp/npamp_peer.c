// SPDX-License-Identifier: GPL-2.0

#include <linux/bsearch.h>
#include <linux/sort.h>
#include <net/ipv6.h>

#include "policy/npamp_address.h"
#include "policy/npamp_monitor.h"
#include "tcp/npamp_peer.h"
#include "tcp/npamp_tcp.h"

struct npamp_prefix {
	char name[NPAMP_NAME_SIZE];
	struct in6_addr address;	/* IPv4 is mapped */
	u8 length;
	u8 generation;
};

/* Replaced whole, and never changed. */
struct npamp_peers {
	struct npamp_peer_key *keys;	/* sorted by key */
	struct npamp_prefix *prefixes;
	size_t key_count;
	size_t prefix_count;
};

static const struct nla_policy prefix_policy[NPAMP_A_PREFIX_MAX + 1] = {
	[NPAMP_A_PREFIX_ADDRESS] = { .type = NLA_BINARY, .len = sizeof(struct in6_addr) },
	[NPAMP_A_PREFIX_LENGTH] = { .type = NLA_U8 },
};

static const struct nla_policy peer_policy[NPAMP_A_PEER_MAX + 1] = {
	[NPAMP_A_PEER_NAME] = NPAMP_NL_NAME(NPAMP_NAME_SIZE),
	[NPAMP_A_PEER_KEY] = NLA_POLICY_EXACT_LEN(NPAMP_KEY_SIZE),
	[NPAMP_A_PEER_PREFIX] = NLA_POLICY_NESTED(prefix_policy),
	[NPAMP_A_PEER_GENERATION] = NPAMP_NL_GENERATION,
	[NPAMP_A_PEER_FLOW_CONTROL] = { .type = NLA_FLAG },
};

const struct nla_policy npamp_peers_policy[NPAMP_A_PEERS_MAX + 1] = {
	[NPAMP_A_PEERS_PEER] = NLA_POLICY_NESTED(peer_policy),
};

static int key_cmp(const void *key, const void *listed)
{
	return memcmp(key, ((const struct npamp_peer_key *)listed)->info.key, NPAMP_KEY_SIZE);
}

static int listed_cmp(const void *a, const void *b)
{
	return key_cmp(((const struct npamp_peer_key *)a)->info.key, b);
}

const struct npamp_peer_key *npamp_peer_find(struct npamp_net *nn, const u8 *key)
{
	const struct npamp_peers *peers = nn->tcp->peers;

	lockdep_assert_held(&nn->lock);
	if (!peers)
		return NULL;
	return bsearch(key, peers->keys, peers->key_count, sizeof(*peers->keys), key_cmp);
}

/* Is that key still that peer's? */
static bool is_listed(struct npamp_net *nn, const struct npamp_peer_info *info)
{
	const struct npamp_peer_key *listed = npamp_peer_find(nn, info->key);

	return listed && !strcmp(listed->info.name, info->name);
}

/* The next prefix after @prefix, or with NULL the first, that holds the IP address. */
static const struct npamp_prefix *next_match(const struct npamp_peers *peers,
					     const struct npamp_prefix *prefix,
					     const struct sockaddr_npamp *addr)
{
	struct in6_addr address = npamp_address_ip(addr);

	if (!peers)
		return NULL;
	prefix = prefix ? prefix + 1 : peers->prefixes;
	/* A short IPv6 prefix would otherwise take in all of IPv4. */
	for (; prefix < peers->prefixes + peers->prefix_count; prefix++)
		if (ipv6_addr_v4mapped(&prefix->address) == ipv6_addr_v4mapped(&address) &&
		    ipv6_prefix_equal(&prefix->address, &address, prefix->length))
			return prefix;
	return NULL;
}

/* Does the peer @name, or with NULL any peer, list the IP address in @addr? */
bool npamp_peer_has_address(struct npamp_net *nn, const char *name,
			    const struct sockaddr_npamp *addr)
{
	const struct npamp_prefix *prefix = NULL;

	lockdep_assert_held(&nn->lock);
	while ((prefix = next_match(nn->tcp->peers, prefix, addr)))
		if (!name || !strcmp(prefix->name, name))
			return true;
	return false;
}

/* ALPN comes before any key: the generation that every peer at @addr pins, or 0. */
u8 npamp_peer_generation_at(struct npamp_net *nn, const struct sockaddr_npamp *addr)
{
	const struct npamp_prefix *prefix = next_match(nn->tcp->peers, NULL, addr);
	u8 generation = prefix ? prefix->generation : 0;

	lockdep_assert_held(&nn->lock);
	for (; prefix && generation; prefix = next_match(nn->tcp->peers, prefix, addr))
		if (prefix->generation != generation)
			return 0;
	return generation;
}

size_t npamp_peer_key_count(const struct npamp_net *nn)
{
	return nn->tcp->peers ? nn->tcp->peers->key_count : 0;
}

void npamp_peers_free(struct npamp_peers *peers)
{
	if (!peers)
		return;
	kvfree(peers->keys);
	kvfree(peers->prefixes);
	kfree(peers);
}

static int parse_prefix(struct npamp_prefix *prefix, const struct nlattr *nest,
			struct netlink_ext_ack *extack)
{
	const struct nlattr *address = nla_find_nested(nest, NPAMP_A_PREFIX_ADDRESS);
	const struct nlattr *length = nla_find_nested(nest, NPAMP_A_PREFIX_LENGTH);
	int size = address ? nla_len(address) : 0;

	if ((size != sizeof(__be32) && size != sizeof(struct in6_addr)) || !length ||
	    nla_get_u8(length) > size * BITS_PER_BYTE)
		return NPAMP_NL_FAIL(extack, nest, "not an IP address and prefix length", EINVAL);

	if (size == sizeof(__be32))
		ipv6_addr_set_v4mapped(nla_get_in_addr(address), &prefix->address);
	else
		prefix->address = nla_get_in6_addr(address);
	prefix->length = nla_get_u8(length) + (sizeof(struct in6_addr) - size) * BITS_PER_BYTE;
	return 0;
}

static int parse_peer(struct npamp_peers *peers, const struct nlattr *nest,
		      struct netlink_ext_ack *extack)
{
	const struct nlattr *attr = nla_find_nested(nest, NPAMP_A_PEER_GENERATION);
	struct npamp_peer_key peer = {
		.generation = attr ? nla_get_u8(attr) : 0,
		.flow_control = nla_find_nested(nest, NPAMP_A_PEER_FLOW_CONTROL),
	};
	int left, err;

	err = npamp_nl_get_name(peer.info.name, NPAMP_NAME_SIZE,
				nla_find_nested(nest, NPAMP_A_PEER_NAME), extack);
	nla_for_each_nested(attr, nest, left) {
		if (err)
			break;
		if (nla_type(attr) == NPAMP_A_PEER_KEY) {
			nla_memcpy(peer.info.key, attr, NPAMP_KEY_SIZE);
			peers->keys[peers->key_count++] = peer;
		} else if (nla_type(attr) == NPAMP_A_PEER_PREFIX) {
			struct npamp_prefix *prefix = &peers->prefixes[peers->prefix_count++];

			memcpy(prefix->name, peer.info.name, NPAMP_NAME_SIZE);
			prefix->generation = peer.generation;
			err = parse_prefix(prefix, attr, extack);
		}
	}
	return err;
}

static int parse_peers(struct npamp_peers *peers, struct genl_info *info)
{
	size_t keys = 0, prefixes = 0;
	const struct nlattr *peer;
	int left, err;

	nla_for_each_attr(peer, genlmsg_data(info->genlhdr), genlmsg_len(info->genlhdr), left) {
		if (nla_type(peer) != NPAMP_A_PEERS_PEER)
			continue;
		keys += npamp_nl_count(nla_data(peer), nla_len(peer), NPAMP_A_PEER_KEY);
		prefixes += npamp_nl_count(nla_data(peer), nla_len(peer), NPAMP_A_PEER_PREFIX);
	}
	peers->keys = kvcalloc(keys, sizeof(*peers->keys), GFP_KERNEL);
	peers->prefixes = kvcalloc(prefixes, sizeof(*peers->prefixes), GFP_KERNEL);
	if (!peers->keys || !peers->prefixes)
		return -ENOMEM;

	nla_for_each_attr(peer, genlmsg_data(info->genlhdr), genlmsg_len(info->genlhdr), left) {
		if (nla_type(peer) != NPAMP_A_PEERS_PEER)
			continue;
		err = parse_peer(peers, peer, info->extack);
		if (err)
			return err;
	}
	sort(peers->keys, keys, sizeof(*peers->keys), listed_cmp, NULL);
	for (size_t i = 1; i < keys; i++)
		if (!listed_cmp(&peers->keys[i - 1], &peers->keys[i]))
			return NPAMP_NL_FAIL(info->extack, NULL, "a key is listed twice", EEXIST);
	return 0;
}

static void end_revoked(struct npamp_net *nn)
{
	struct npamp_tcp *tcp;

	lockdep_assert_held(&nn->lock);
	list_for_each_entry(tcp, &nn->tcp->connections, list)
		if (!is_listed(nn, &tcp->transport.peer))
			npamp_tcp_end(tcp, NPAMP_R_KEY_REVOKED);
}

int npamp_peers_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_peers *peers = kzalloc(sizeof(*peers), GFP_KERNEL);
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	int err = peers ? parse_peers(peers, info) : -ENOMEM;

	if (!err) {
		mutex_lock(&nn->lock);
		swap(nn->tcp->peers, peers);
		end_revoked(nn);
		mutex_unlock(&nn->lock);
	}
	npamp_peers_free(peers);
	return npamp_nl_changed(info, err);
}
