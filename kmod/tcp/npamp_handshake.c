// SPDX-License-Identifier: GPL-2.0

#include <linux/crypto.h>
#include <linux/file.h>
#include <linux/kmod.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <net/tcp.h>

#include "policy/npamp_genl.h"
#include "proto/npamp_limits.h"
#include "socket/npamp_reason.h"
#include "tcp/npamp_handshake.h"
#include "tcp/npamp_inet.h"
#include "tcp/npamp_peer.h"
#include "tcp/npamp_tcp.h"
#include "tcp/npamp_tls.h"

#define RETRY_DELAY	(HZ / 10)
/* From one listener in one pass, which holds the namespace's lock. */
#define ACCEPT_BATCH	32

enum npamp_handshake_state {
	HANDSHAKE_CONNECTING,
	HANDSHAKE_READY,	/* for the daemon to take */
	HANDSHAKE_TAKEN,
	HANDSHAKE_VERIFIED,
};

/*
 * The namespace's lock covers it.  It ends in exactly one call of finish(): when
 * the daemon completes it or goes away, when its time is up, or when its owner
 * closes, which is why it needs no reference on the owner.
 */
struct npamp_handshake {
	struct list_head list;		/* in the namespace, oldest first */
	struct npamp_net *nn;
	struct npamp_sock *owner;	/* the connecting socket, or the listener */
	struct npamp_tcp_setup setup;	/* it holds the TCP socket's file */
	struct wait_queue_entry events;	/* on that socket, while connecting */
	struct sockaddr_npamp local;
	struct npamp_decision denial;	/* the rule that is failing it */
	enum npamp_handshake_state state;
	unsigned long deadline;
	u64 id;
};

const struct nla_policy npamp_handshake_policy[NPAMP_A_HANDSHAKE_MAX + 1] = {
	[NPAMP_A_HANDSHAKE_ID] = { .type = NLA_U64 },
	[NPAMP_A_HANDSHAKE_KEY] = NLA_POLICY_EXACT_LEN(NPAMP_KEY_SIZE),
	[NPAMP_A_HANDSHAKE_REASON] = NLA_POLICY_RANGE(NLA_U16, 1, __NPAMP_R_COUNT - 1),
	[NPAMP_A_HANDSHAKE_MASTER] = NLA_POLICY_EXACT_LEN(NPAMP_SECRET_SIZE),
	[NPAMP_A_HANDSHAKE_INPUT] = { .type = NLA_BINARY },
	[NPAMP_A_HANDSHAKE_GENERATION] = NPAMP_NL_GENERATION,
};

/* One worker for the namespace looks at all of its listeners and handshakes. */
void npamp_handshake_kick(struct npamp_net *nn)
{
	mod_delayed_work(npamp_wq, &nn->handshake_work, 0);
}

static int connect_event(struct wait_queue_entry *entry, unsigned int mode, int sync, void *key)
{
	npamp_handshake_kick(container_of(entry, struct npamp_handshake, events)->nn);
	return 0;
}

/* Each direction has its own limit, so strangers cannot use up that of connect(). */
static bool has_room(const struct npamp_net *nn, bool server)
{
	return nn->handshake_count[server] < READ_ONCE(npamp_limits.max_handshakes);
}

/* It takes over @sock, also when it fails. */
static struct npamp_handshake *begin(struct npamp_sock *owner, struct socket *sock, bool server)
{
	struct npamp_handshake *hs = kzalloc(sizeof(*hs), GFP_KERNEL_ACCOUNT);
	struct npamp_net *nn = npamp_net(&owner->sk);

	if (!hs) {
		npamp_inet_close(sock);
		return NULL;
	}
	hs->nn = nn;
	hs->owner = owner;
	hs->setup.sock = sock;
	hs->setup.server = server;
	hs->state = server ? HANDSHAKE_READY : HANDSHAKE_CONNECTING;
	hs->deadline = jiffies + READ_ONCE(npamp_limits.handshake_seconds) * HZ;
	hs->id = ++nn->last_job;
	list_add_tail(&hs->list, &nn->handshakes);
	nn->handshake_count[server]++;
	return hs;
}

/* The one who connected. */
static struct npamp_sender sender_of(struct npamp_handshake *hs)
{
	if (hs->setup.server)
		return (struct npamp_sender){ .peer = hs->setup.peer.name, .service = &hs->local };
	return (struct npamp_sender){ .caller = &hs->owner->caller, .service = &hs->setup.remote };
}

static void note_refusal(struct npamp_handshake *hs, enum npamp_reason reason)
{
	struct npamp_attempt attempt = {
		.socket = hs->owner->id,
		.sender = sender_of(hs),
		.source = hs->setup.server ? &hs->setup.remote : NULL,
		.decision = hs->denial,
	};

	npamp_history_add(hs->nn, &attempt, reason);
}

/* Rules and peer entries go by where the connection really leads. */
static int read_addresses(struct npamp_handshake *hs)
{
	return npamp_inet_name(hs->setup.sock, false, &hs->local) ?:
	       npamp_inet_name(hs->setup.sock, true, &hs->setup.remote);
}

/* @err is 0, a reason or a negative errno.  On success the socket has been handed on. */
static void finish(struct npamp_handshake *hs, int err)
{
	struct npamp_net *nn = hs->nn;
	struct sock *sk = &hs->owner->sk;

	if (hs->state == HANDSHAKE_CONNECTING)
		remove_wait_queue(&hs->setup.sock->wq.wait, &hs->events);
	npamp_count(nn, err ? NPAMP_A_STATS_HANDSHAKE_FAILURES : NPAMP_A_STATS_HANDSHAKES, 1);
	if (err)
		npamp_inet_close(hs->setup.sock);
	if (err > 0)
		note_refusal(hs, err);

	if (err > 0 && hs->setup.server) {
		npamp_count_refusal(nn, err);
	} else if (err && !hs->setup.server) {
		WRITE_ONCE(sk->sk_err, -(err > 0 ? npamp_refuse(sk, err) : err));
		mutex_lock(&hs->owner->lock);
		npamp_sock_set_state(hs->owner, TCP_CLOSE);
		mutex_unlock(&hs->owner->lock);
	}

	if (hs->setup.server && !has_room(nn, true))
		npamp_handshake_kick(nn);
	nn->handshake_count[hs->setup.server]--;
	list_del(&hs->list);
	kfree(hs);
}

void npamp_handshake_cancel(struct npamp_sock *owner)
{
	struct npamp_handshake *hs, *next;

	list_for_each_entry_safe(hs, next, &npamp_net(&owner->sk)->handshakes, list)
		if (hs->owner == owner)
			finish(hs, -ECONNABORTED);
}

/* Start connecting.  No SYN goes to an address that no peer entry lists. */
int npamp_handshake_connect(struct npamp_sock *nsk, const struct sockaddr_npamp *addr)
{
	struct npamp_net *nn = npamp_net(&nsk->sk);
	struct npamp_handshake *hs;
	struct socket *sock;

	if (!nn->daemon)
		return npamp_refuse_address(nsk, addr, NPAMP_R_NO_DAEMON);
	if (!npamp_peer_has_address(nn, NULL, addr))
		return npamp_refuse_address(nsk, addr, NPAMP_R_ADDRESS_UNLISTED);
	if (!has_room(nn, false))
		return npamp_refuse_address(nsk, addr, NPAMP_R_HANDSHAKES);

	sock = npamp_inet_connect(nsk, addr);
	if (IS_ERR(sock))
		return PTR_ERR(sock);
	hs = begin(nsk, sock, false);
	if (!hs)
		return -ENOMEM;
	hs->setup.remote = *addr;
	init_waitqueue_func_entry(&hs->events, connect_event);
	add_wait_queue(&sock->wq.wait, &hs->events);

	WRITE_ONCE(nsk->sk.sk_err, 0);
	npamp_sock_set_state(nsk, TCP_SYN_SENT);
	npamp_handshake_kick(nn);
	return 0;
}

/* Connections wait in TCP's backlog while there is no daemon, or no room. */
static int accept_connections(struct npamp_inet *inet)
{
	struct npamp_net *nn = inet->nn;

	for (unsigned int count = 0;
	     nn->daemon && has_room(nn, true) && !sk_acceptq_is_full(&inet->nsk->sk); count++) {
		struct npamp_handshake *hs;
		struct socket *sock;
		int err;

		if (count == ACCEPT_BATCH) {
			npamp_handshake_kick(nn);
			break;
		}
		sock = npamp_inet_accept(inet);
		if (IS_ERR(sock))
			return PTR_ERR(sock) == -EAGAIN ? 0 : PTR_ERR(sock);
		hs = begin(inet->nsk, sock, true);
		if (!hs)
			return -ENOMEM;
		err = read_addresses(hs);
		if (err)
			finish(hs, err);
	}
	return 0;
}

/* Returns false if the handshake has ended. */
static bool advance(struct npamp_handshake *hs)
{
	struct socket *sock = hs->setup.sock;
	int state = inet_sk_state_load(sock->sk);

	if (time_after_eq(jiffies, hs->deadline)) {
		finish(hs, NPAMP_R_HANDSHAKE_TIME);
		return false;
	}
	if (hs->state != HANDSHAKE_CONNECTING || state == TCP_SYN_SENT)
		return true;
	if (state == TCP_CLOSE || read_addresses(hs)) {
		finish(hs, sock_error(sock->sk) ?: -ECONNABORTED);
		return false;
	}
	remove_wait_queue(&sock->wq.wait, &hs->events);
	hs->state = HANDSHAKE_READY;
	return true;
}

static void run(struct work_struct *work)
{
	struct npamp_net *nn = container_of(work, struct npamp_net, handshake_work.work);
	unsigned long delay = ULONG_MAX;
	struct npamp_handshake *hs, *next;
	struct npamp_inet *inet;
	bool ready = false;

	mutex_lock(&nn->lock);
	/* So that they take turns at a place that has become free. */
	list_rotate_left(&nn->listeners);
	list_for_each_entry(inet, &nn->listeners, listener) {
		struct mem_cgroup *memcg = set_active_memcg(inet->memcg);

		if (accept_connections(inet))
			delay = RETRY_DELAY;
		set_active_memcg(memcg);
	}
	list_for_each_entry_safe(hs, next, &nn->handshakes, list) {
		if (!advance(hs))
			continue;
		delay = min_t(unsigned long, delay, max_t(long, hs->deadline - jiffies, 1));
		ready |= hs->state == HANDSHAKE_READY;
	}

	ready |= nn->daemon && !list_empty(&nn->kem_jobs);
	if (ready && npamp_nl_send(nn->net, nn->daemon, 0, NPAMP_CMD_HANDSHAKE_READY, NULL, NULL))
		delay = min_t(unsigned long, delay, RETRY_DELAY);
	if (delay != ULONG_MAX)
		queue_delayed_work(npamp_wq, &nn->handshake_work, delay);
	mutex_unlock(&nn->lock);
}

void npamp_handshake_net_init(struct npamp_net *nn)
{
	INIT_LIST_HEAD(&nn->listeners);
	INIT_LIST_HEAD(&nn->handshakes);
	INIT_LIST_HEAD(&nn->connections);
	INIT_LIST_HEAD(&nn->kem_jobs);
	INIT_DELAYED_WORK(&nn->handshake_work, run);
}

int npamp_daemon_attach_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	int err = 0;

	/* Or the first handshake would hold up the daemon while modules load. */
	if (!crypto_has_alg("gcm(aes)", 0, 0))
		return NPAMP_NL_FAIL(info->extack, NULL, "the kernel has no gcm(aes)", ENOENT);
	request_module("tcp-ulp-tls");

	mutex_lock(&nn->lock);
	if (nn->daemon && nn->daemon != info->snd_portid)
		err = NPAMP_NL_FAIL(info->extack, NULL, "a daemon runs in this namespace already",
				    EBUSY);
	else
		WRITE_ONCE(nn->daemon, info->snd_portid);
	mutex_unlock(&nn->lock);
	npamp_handshake_kick(nn);
	return err;
}

/* The netlink socket @portid has closed. */
void npamp_daemon_detach(struct npamp_net *nn, u32 portid)
{
	struct npamp_handshake *hs, *next;

	if (READ_ONCE(nn->daemon) != portid)
		return;
	mutex_lock(&nn->lock);
	WRITE_ONCE(nn->daemon, 0);
	list_for_each_entry_safe(hs, next, &nn->handshakes, list)
		finish(hs, NPAMP_R_NO_DAEMON);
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
	hs->state = HANDSHAKE_TAKEN;
	return 0;
}

int npamp_handshake_accept_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct npamp_handshake *hs;
	int err = -EAGAIN;

	mutex_lock(&nn->lock);
	list_for_each_entry(hs, &nn->handshakes, list) {
		if (hs->state == HANDSHAKE_READY) {
			err = hand_out(hs, info);
			break;
		}
	}
	mutex_unlock(&nn->lock);
	return err;
}

/* Run @step, under the lock, on the handshake that the daemon names. */
static int with_handshake(struct genl_info *info,
			  int (*step)(struct npamp_handshake *, struct genl_info *))
{
	struct npamp_net *nn = npamp_pernet(genl_info_net(info));
	struct npamp_handshake *hs;
	int err = -ENOENT;

	if (GENL_REQ_ATTR_CHECK(info, NPAMP_A_HANDSHAKE_ID))
		return -EINVAL;
	mutex_lock(&nn->lock);
	list_for_each_entry(hs, &nn->handshakes, list) {
		if (hs->id == nla_get_u64(info->attrs[NPAMP_A_HANDSHAKE_ID]) &&
		    hs->state >= HANDSHAKE_TAKEN) {
			err = step(hs, info);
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
	struct npamp_sender sender = sender_of(hs);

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
	finish(hs, reason);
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

static int verify(struct npamp_handshake *hs, struct genl_info *info)
{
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
	hs->state = HANDSHAKE_VERIFIED;
	return 0;
}

int npamp_handshake_verify_doit(struct sk_buff *skb, struct genl_info *info)
{
	return with_handshake(info, verify);
}

/* Give the connection to the connecting socket, or to a new one in the listener's backlog. */
static int establish(struct npamp_handshake *hs)
{
	struct npamp_sock *owner = hs->owner, *nsk = owner;
	struct npamp_tcp_setup *setup = &hs->setup;
	struct npamp_end *end;

	if (setup->server)
		nsk = npamp_sock_alloc(sock_net(&owner->sk), NULL);
	if (!nsk)
		return -ENOMEM;
	setup->memcg = owner->inet->memcg;
	end = npamp_tcp_attach(hs->nn, nsk, setup);
	if (!end) {
		if (setup->server)
			sock_put(&nsk->sk);
		return -ENOMEM;
	}

	if (setup->server)
		npamp_listener_bequeath(owner, nsk);
	mutex_lock(&nsk->lock);
	nsk->addr = hs->local;
	mutex_unlock(&nsk->lock);
	tcp_sock_set_user_timeout(setup->sock->sk, owner->inet->user_timeout);
	npamp_sock_establish(nsk, end);
	npamp_tcp_start(npamp_tcp_of(end->assoc->transport));
	if (setup->server)
		npamp_listener_enqueue(owner, nsk);
	return 0;
}

static int complete_handshake(struct npamp_handshake *hs, struct genl_info *info)
{
	struct nlattr *master = info->attrs[NPAMP_A_HANDSHAKE_MASTER];
	struct nlattr *input = info->attrs[NPAMP_A_HANDSHAKE_INPUT];
	struct mem_cgroup *memcg;
	int err;

	if (info->attrs[NPAMP_A_HANDSHAKE_REASON]) {
		finish(hs, nla_get_u16(info->attrs[NPAMP_A_HANDSHAKE_REASON]));
		return 0;
	}
	/* There is no cleartext mode. */
	if (!master || hs->state != HANDSHAKE_VERIFIED || !npamp_tls_is_on(hs->setup.sock)) {
		finish(hs, NPAMP_R_HANDSHAKE);
		return NPAMP_NL_FAIL(info->extack, NULL,
				     "a handshake needs a verified key, kTLS and a master secret",
				     EINVAL);
	}
	/* The peer list may have changed meanwhile. */
	err = check_peer(hs);
	if (err)
		return reject(hs, err, info->extack);

	hs->setup.master = nla_data(master);
	if (input)
		hs->setup.input = (struct npamp_span){ nla_data(input), nla_len(input) };
	memcg = set_active_memcg(hs->owner->inet->memcg);
	err = establish(hs);
	set_active_memcg(memcg);
	finish(hs, err);
	return err;
}

int npamp_handshake_done_doit(struct sk_buff *skb, struct genl_info *info)
{
	int err = with_handshake(info, complete_handshake);

	npamp_nl_erase(info->attrs[NPAMP_A_HANDSHAKE_MASTER]);
	return err;
}
