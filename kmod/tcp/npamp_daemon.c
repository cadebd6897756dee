// SPDX-License-Identifier: GPL-2.0

#include <linux/crypto.h>
#include <linux/file.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>

#include "policy/npamp_genl.h"
#include "tcp/npamp_daemon.h"
#include "tcp/npamp_handshake.h"
#include "tcp/npamp_kem.h"
#include "tcp/npamp_listener.h"
#include "tcp/npamp_peer.h"

const struct nla_policy npamp_handshake_policy[NPAMP_A_HANDSHAKE_MAX + 1] = {
	[NPAMP_A_HANDSHAKE_ID] = { .type = NLA_U64 },
	[NPAMP_A_HANDSHAKE_KEY] = NLA_POLICY_EXACT_LEN(NPAMP_KEY_SIZE),
	[NPAMP_A_HANDSHAKE_REASON] = NLA_POLICY_RANGE(NLA_U16, 1, __NPAMP_R_COUNT - 1),
	[NPAMP_A_HANDSHAKE_MASTER] = NLA_POLICY_EXACT_LEN(NPAMP_SECRET_SIZE),
	[NPAMP_A_HANDSHAKE_INPUT] = { .type = NLA_BINARY },
	[NPAMP_A_HANDSHAKE_GENERATION] = NPAMP_NL_GENERATION,
	[NPAMP_A_HANDSHAKE_TLS_TX_SECRET] = NLA_POLICY_EXACT_LEN(NPAMP_SECRET_SIZE),
	[NPAMP_A_HANDSHAKE_TLS_RX_SECRET] = NLA_POLICY_EXACT_LEN(NPAMP_SECRET_SIZE),
	[NPAMP_A_HANDSHAKE_TLS_TX_SEQ] = { .type = NLA_U64 },
	[NPAMP_A_HANDSHAKE_TLS_RX_SEQ] = { .type = NLA_U64 },
	[NPAMP_A_HANDSHAKE_TLS_UPDATE_OWED] = { .type = NLA_FLAG },
};

int npamp_daemon_attach_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct npamp_inet *inet;
	int err = 0;

	/* Asking loads them now, so that no association has to wait for a module. */
	if (!crypto_has_alg("gcm(aes)", 0, 0) || !crypto_has_alg("hmac(sha256)", 0, 0))
		return NPAMP_NL_FAIL(info->extack, NULL,
				     "the kernel lacks gcm(aes) or hmac(sha256)", ENOENT);

	mutex_lock(&nn->lock);
	if (nn->tcp->daemon && nn->tcp->daemon != info->snd_portid)
		err = NPAMP_NL_FAIL(info->extack, NULL, "a daemon runs in this namespace already",
				    EBUSY);
	else
		WRITE_ONCE(nn->tcp->daemon, info->snd_portid);
	list_for_each_entry(inet, &nn->tcp->listeners, listener)
		npamp_inet_kick_listener(inet->nsk);
	mutex_unlock(&nn->lock);
	npamp_handshake_kick(nn);
	return err;
}

/* The netlink socket @portid has closed. */
void npamp_daemon_detach(struct npamp_net *nn, u32 portid)
{
	struct npamp_handshake *hs, *next;

	if (READ_ONCE(nn->tcp->daemon) != portid)
		return;
	mutex_lock(&nn->lock);
	WRITE_ONCE(nn->tcp->daemon, 0);
	list_for_each_entry_safe(hs, next, &nn->tcp->handshakes, list)
		npamp_handshake_finish(hs, NPAMP_R_NO_DAEMON);
	mutex_unlock(&nn->lock);
}

struct offer {
	const struct npamp_handshake *hs;
	int fd;
};

static bool put_offer(struct sk_buff *skb, const void *object)
{
	const struct offer *offer = object;
	u8 generation = npamp_peer_generation_at(offer->hs->nn, &offer->hs->setup.remote);

	return !nla_put_u64_64bit(skb, NPAMP_A_HANDSHAKE_ID, offer->hs->id,
				  NPAMP_A_HANDSHAKE_PAD) &&
	       !nla_put_u32(skb, NPAMP_A_HANDSHAKE_FD, offer->fd) &&
	       !(generation && nla_put_u8(skb, NPAMP_A_HANDSHAKE_GENERATION, generation)) &&
	       !(offer->hs->setup.server && nla_put_flag(skb, NPAMP_A_HANDSHAKE_SERVER));
}

static int hand_out(struct npamp_handshake *hs, struct genl_info *info)
{
	struct offer offer = { hs, get_unused_fd_flags(O_CLOEXEC) };
	int err;

	if (offer.fd < 0)
		return offer.fd;
	err = npamp_nl_reply(info, put_offer, &offer);
	if (err) {
		put_unused_fd(offer.fd);
		return err;
	}
	fd_install(offer.fd, get_file(hs->setup.sock->file));
	hs->state = NPAMP_HANDSHAKE_TAKEN;
	return 0;
}

int npamp_handshake_accept_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct npamp_handshake *hs;
	int err = -EAGAIN;

	mutex_lock(&nn->lock);
	list_for_each_entry(hs, &nn->tcp->handshakes, list) {
		if (hs->state == NPAMP_HANDSHAKE_READY) {
			err = hand_out(hs, info);
			break;
		}
	}
	mutex_unlock(&nn->lock);
	return err;
}

/* What the daemon asks about one handshake.  All but @info are for handshake-done. */
struct request {
	struct genl_info *info;
	struct mem_cgroup *memcg;	/* the owner's, held */
	bool server;
	struct npamp_tcp *tcp;		/* this and @child are NULL once they are in use */
	struct npamp_sock *child;
};

/* Run @step, under the lock, on the handshake that the daemon names. */
static int with_handshake(struct request *request,
			  int (*step)(struct npamp_handshake *, struct request *))
{
	struct genl_info *info = request->info;
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct npamp_handshake *hs;
	int err = -ENOENT;

	if (GENL_REQ_ATTR_CHECK(info, NPAMP_A_HANDSHAKE_ID))
		return -EINVAL;
	mutex_lock(&nn->lock);
	list_for_each_entry(hs, &nn->tcp->handshakes, list) {
		if (hs->id == nla_get_u64(info->attrs[NPAMP_A_HANDSHAKE_ID]) &&
		    hs->state >= NPAMP_HANDSHAKE_TAKEN) {
			err = step(hs, request);
			break;
		}
	}
	mutex_unlock(&nn->lock);
	return err;
}

/* A connection to a peer's address must reach that peer. */
static int check_peer(struct npamp_handshake *hs)
{
	struct npamp_tcp_setup *setup = &hs->setup;
	const struct npamp_peer_key *listed = npamp_peer_find(hs->nn, setup->peer.key);
	struct npamp_sender sender = npamp_handshake_sender(hs);

	lockdep_assert_held(&hs->nn->lock);
	if (!listed)
		return NPAMP_R_KEY_UNLISTED;
	setup->peer = listed->info;
	setup->flow_control = listed->flow_control;
	if (setup->server ? !npamp_inet_admits(hs->owner->inet, setup->peer.name) :
			    !npamp_peer_has_address(hs->nn, setup->peer.name, &setup->remote))
		return NPAMP_R_WRONG_PEER;
	if (listed->generation && listed->generation != setup->generation->number)
		return NPAMP_R_GENERATION;
	hs->denial = npamp_policy_denies_connection(hs->nn, &sender);
	return hs->denial.rule ? NPAMP_R_RULE_DENIED : 0;
}

static int reject(struct npamp_handshake *hs, int reason, struct netlink_ext_ack *extack)
{
	npamp_handshake_finish(hs, reason);
	if (reason == NPAMP_R_KEY_UNLISTED)
		return NPAMP_NL_FAIL(extack, NULL, "no peer entry has that key", EKEYREJECTED);
	if (reason == NPAMP_R_GENERATION)
		return NPAMP_NL_FAIL(extack, NULL, "its entry pins another generation",
				     EKEYREJECTED);
	if (reason == NPAMP_R_RULE_DENIED)
		return NPAMP_NL_FAIL(extack, NULL, "a rule denies that connection", EKEYREJECTED);
	return NPAMP_NL_FAIL(extack, NULL, "that is not the peer of this address or listener",
			     EKEYREJECTED);
}

static int verify(struct npamp_handshake *hs, struct request *request)
{
	struct genl_info *info = request->info;
	int reason;

	if (GENL_REQ_ATTR_CHECK(info, NPAMP_A_HANDSHAKE_KEY) ||
	    GENL_REQ_ATTR_CHECK(info, NPAMP_A_HANDSHAKE_GENERATION))
		return -EINVAL;
	hs->setup.generation =
		npamp_generation(nla_get_u8(info->attrs[NPAMP_A_HANDSHAKE_GENERATION]));
	nla_memcpy(hs->setup.peer.key, info->attrs[NPAMP_A_HANDSHAKE_KEY], NPAMP_KEY_SIZE);
	reason = check_peer(hs);
	if (reason)
		return reject(hs, reason, info->extack);
	hs->state = NPAMP_HANDSHAKE_VERIFIED;
	return 0;
}

int npamp_handshake_verify_doit(struct sk_buff *skb, struct genl_info *info)
{
	return with_handshake(&(struct request){ .info = info }, verify);
}

static int fail(struct npamp_handshake *hs, struct request *request)
{
	npamp_handshake_finish(hs, nla_get_u16(request->info->attrs[NPAMP_A_HANDSHAKE_REASON]));
	return 0;
}

/* There is no cleartext mode. */
static int begin_hand_over(struct npamp_handshake *hs, struct request *request)
{
	struct nlattr **attrs = request->info->attrs;

	if (hs->state != NPAMP_HANDSHAKE_VERIFIED || !attrs[NPAMP_A_HANDSHAKE_MASTER] ||
	    !attrs[NPAMP_A_HANDSHAKE_TLS_TX_SECRET] || !attrs[NPAMP_A_HANDSHAKE_TLS_TX_SEQ] ||
	    !attrs[NPAMP_A_HANDSHAKE_TLS_RX_SECRET] || !attrs[NPAMP_A_HANDSHAKE_TLS_RX_SEQ]) {
		npamp_handshake_finish(hs, NPAMP_R_HANDSHAKE);
		return NPAMP_NL_FAIL(request->info->extack, NULL,
				     "a handshake needs a verified key, a master secret and TLS's keys",
				     EINVAL);
	}
	request->memcg = npamp_memcg_get(hs->owner->inet->memcg);
	request->server = hs->setup.server;
	return 0;
}

/* The memory is the owner's, so the namespace's lock is not held.  A failure shows later. */
static void allocate_association(struct request *request)
{
	struct nlattr **attrs = request->info->attrs, *input = attrs[NPAMP_A_HANDSHAKE_INPUT];
	struct mem_cgroup *memcg = set_active_memcg(request->memcg);
	struct net *net = genl_info_net(request->info);
	struct npamp_tcp_keys keys = {
		.server = request->server,
		.master = nla_data(attrs[NPAMP_A_HANDSHAKE_MASTER]),
		.tls.tx_secret = nla_data(attrs[NPAMP_A_HANDSHAKE_TLS_TX_SECRET]),
		.tls.rx_secret = nla_data(attrs[NPAMP_A_HANDSHAKE_TLS_RX_SECRET]),
		.tls.tx_seq = nla_get_u64(attrs[NPAMP_A_HANDSHAKE_TLS_TX_SEQ]),
		.tls.rx_seq = nla_get_u64(attrs[NPAMP_A_HANDSHAKE_TLS_RX_SEQ]),
		.tls.update_owed = attrs[NPAMP_A_HANDSHAKE_TLS_UPDATE_OWED],
	};

	if (input)
		keys.input = (struct npamp_span){ nla_data(input), nla_len(input) };
	request->tcp = npamp_tcp_alloc(npamp_pernet(net), request->memcg, &keys);
	if (request->server)
		request->child = npamp_sock_alloc(net, NULL);
	set_active_memcg(memcg);
}

/* Give the connection to the connecting socket, or to a new one in the listener's backlog. */
static void establish(struct npamp_handshake *hs, struct npamp_tcp *tcp, struct npamp_sock *child)
{
	struct npamp_sock *owner = hs->owner, *nsk = child ?: owner;

	npamp_tcp_attach(tcp, nsk, &hs->setup);
	if (child)
		npamp_sock_init_as_child(owner, child, tcp->end->assoc);
	mutex_lock(&nsk->lock);
	nsk->addr = hs->local;
	mutex_unlock(&nsk->lock);
	tcp_sock_set_user_timeout(hs->setup.sock->sk, owner->inet->user_timeout);
	npamp_sock_establish(nsk, tcp->end->peer);
	npamp_tcp_start(tcp);
	if (child)
		npamp_listener_enqueue(owner, child);
}

static int end_hand_over(struct npamp_handshake *hs, struct request *request)
{
	/* The peer list may have changed since the key was verified. */
	int err = check_peer(hs);

	if (err)
		return reject(hs, err, request->info->extack);
	if (request->tcp && (request->child || !request->server)) {
		establish(hs, request->tcp, request->child);
		request->tcp = NULL;
		request->child = NULL;
	} else {
		err = -ENOMEM;
	}
	npamp_handshake_finish(hs, err);
	return err;
}

static int hand_over(struct request *request)
{
	int err = with_handshake(request, begin_hand_over);

	if (err)
		return err;
	allocate_association(request);
	err = with_handshake(request, end_hand_over);
	if (request->tcp)
		npamp_tcp_free_unused(request->tcp);
	if (request->child)
		npamp_sock_close(request->child);
	mem_cgroup_put(request->memcg);
	return err;
}

int npamp_handshake_done_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct request request = { .info = info };
	int err;

	err = info->attrs[NPAMP_A_HANDSHAKE_REASON] ? with_handshake(&request, fail) :
						      hand_over(&request);
	npamp_nl_erase(info->attrs[NPAMP_A_HANDSHAKE_MASTER]);
	npamp_nl_erase(info->attrs[NPAMP_A_HANDSHAKE_TLS_TX_SECRET]);
	npamp_nl_erase(info->attrs[NPAMP_A_HANDSHAKE_TLS_RX_SECRET]);
	return err;
}

int npamp_tcp_net_init(struct npamp_net *nn)
{
	struct npamp_tcp_net *tn = kzalloc(sizeof(*tn), GFP_KERNEL_ACCOUNT);

	if (!tn)
		return -ENOMEM;
	tn->nn = nn;
	INIT_LIST_HEAD(&tn->listeners);
	INIT_LIST_HEAD(&tn->handshakes);
	INIT_LIST_HEAD(&tn->connections);
	INIT_LIST_HEAD(&tn->kem_jobs);
	INIT_DELAYED_WORK(&tn->handshake_work, npamp_handshake_advance_all);
	nn->tcp = tn;
	return 0;
}

/* Every socket holds its namespace, so the lists are empty by now. */
void npamp_tcp_net_exit(struct npamp_net *nn)
{
	cancel_delayed_work_sync(&nn->tcp->handshake_work);
	npamp_kem_erase_reply(nn);
	npamp_peers_free(nn->tcp->peers);
	kfree(nn->tcp);
}
