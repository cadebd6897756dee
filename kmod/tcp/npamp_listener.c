// SPDX-License-Identifier: GPL-2.0

#include <linux/file.h>
#include <linux/once.h>
#include <linux/sched/mm.h>
#include <linux/siphash.h>
#include <net/ipv6.h>
#include <net/tcp.h>

#include "proto/npamp_limits.h"
#include "tcp/npamp_handshake.h"
#include "tcp/npamp_listener.h"

/* A listener's turn, after which other work goes first. */
#define ACCEPT_BATCH	32
/* For this long a handshake is safe from displacement, unless its source floods. */
#define GRACE		HZ

/* A source is an IPv4 address or an IPv6 /64.  The key keeps one from posing as another. */
static u8 hash_source(const struct sockaddr_npamp *addr)
{
	struct in6_addr ip = npamp_address_ip(addr);
	static siphash_key_t key __read_mostly;

	get_random_once(&key, sizeof(key));
	return siphash_3u32((__force u32)ip.s6_addr32[0], (__force u32)ip.s6_addr32[1],
			    ipv6_addr_v4mapped(&ip) ? (__force u32)ip.s6_addr32[3] : 0, &key);
}

/* A handshake that waits for our own daemon is not stalling. */
static bool waits_for_client(const struct npamp_handshake *hs)
{
	return hs->state != NPAMP_HANDSHAKE_VERIFIED && !npamp_inet_unread(hs->setup.sock);
}

/*
 * When every place is taken, end the oldest stalling handshake of the sources that
 * hold the most.  A listed peer cannot be told from a stranger until the end of its
 * handshake, and behind a stranger's connections in TCP's backlog it would never begin.
 */
static bool displace_handshake(struct npamp_net *nn)
{
	u16 places[U8_MAX + 1] = {}, most = 0;
	struct npamp_handshake *hs;
	bool flood;

	lockdep_assert_held(&nn->lock);
	list_for_each_entry(hs, &nn->tcp->handshakes, list) {
		places[hs->source] += hs->setup.server;
		most = max(most, places[hs->source]);
	}
	flood = most > nn->tcp->handshake_count[true] / 2;

	list_for_each_entry(hs, &nn->tcp->handshakes, list) {
		if (hs->setup.server && places[hs->source] > most / 2 && waits_for_client(hs) &&
		    (flood || time_after(jiffies, hs->begun + GRACE))) {
			npamp_handshake_finish(hs, NPAMP_R_HANDSHAKES);
			return true;
		}
	}
	return false;
}

/*
 * Returns the listening TCP socket with its file held, if a connection waits there
 * and has a place.  -EAGAIN means that we will be kicked, and -ENOBUFS that we will not.
 */
static struct socket *find_place(struct npamp_inet *inet)
{
	struct npamp_net *nn = inet->nn;

	lockdep_assert_held(&nn->lock);
	if (list_empty(&inet->listener) || !nn->tcp->daemon || sk_acceptq_is_full(&inet->nsk->sk) ||
	    reqsk_queue_empty(&inet_csk(inet->sock->sk)->icsk_accept_queue))
		return ERR_PTR(-EAGAIN);
	if (!npamp_handshake_has_room(nn, true) && !displace_handshake(nn))
		return ERR_PTR(-ENOBUFS);
	get_file(inet->sock->file);
	return inet->sock;
}

static int accept_one(struct npamp_inet *inet)
{
	struct npamp_net *nn = inet->nn;
	struct npamp_handshake *hs;
	struct socket *listener;
	int err;

	mutex_lock(&nn->lock);
	listener = find_place(inet);
	mutex_unlock(&nn->lock);
	if (IS_ERR(listener))
		return PTR_ERR(listener);
	hs = npamp_handshake_alloc(inet->nsk, npamp_inet_accept(listener), true);
	fput(listener->file);
	if (IS_ERR(hs))
		return PTR_ERR(hs);
	err = npamp_handshake_read_addresses(hs);
	hs->source = hash_source(&hs->setup.remote);

	mutex_lock(&nn->lock);
	npamp_handshake_begin(hs);
	if (err || list_empty(&inet->listener) || !nn->tcp->daemon)
		npamp_handshake_finish(hs, err ?: -ECONNABORTED);
	mutex_unlock(&nn->lock);
	return 0;
}

/* Each listener has its own worker, so a cgroup that is short of memory holds up no other. */
static void accept_connections(struct work_struct *work)
{
	struct npamp_inet *inet = container_of(work, struct npamp_inet, accept_work.work);
	struct mem_cgroup *memcg = set_active_memcg(inet->memcg);
	int err = 0;

	for (unsigned int count = 0; count < ACCEPT_BATCH && !err; count++)
		err = accept_one(inet);
	set_active_memcg(memcg);
	if (err != -EAGAIN)
		queue_delayed_work(npamp_wq, &inet->accept_work, err ? NPAMP_RETRY_DELAY : 0);
}

/* @nsk listens or has listened, and may be able to take a connection now. */
void npamp_inet_kick_listener(struct npamp_sock *nsk)
{
	mod_delayed_work(npamp_wq, &nsk->inet->accept_work, 0);
}

static int listener_event(struct wait_queue_entry *entry, unsigned int mode, int sync, void *key)
{
	npamp_inet_kick_listener(container_of(entry, struct npamp_inet, events)->nsk);
	return 0;
}

int npamp_inet_listen(struct npamp_sock *nsk, int backlog)
{
	struct npamp_inet *inet = nsk->inet;
	int err;

	lockdep_assert_held(&npamp_net(&nsk->sk)->lock);
	err = inet && inet->sock ? kernel_listen(inet->sock, backlog) : -EINVAL;
	if (err || !list_empty(&inet->listener))
		return err;
	/* After shutdown(), a port that TCP chose is chosen anew. */
	npamp_inet_name(inet->sock, false, &nsk->addr);
	list_add_tail(&inet->listener, &inet->nn->tcp->listeners);
	if (!inet->has_listened)
		INIT_DELAYED_WORK(&inet->accept_work, accept_connections);
	inet->has_listened = true;
	init_waitqueue_func_entry(&inet->events, listener_event);
	add_wait_queue(&inet->sock->wq.wait, &inet->events);
	return 0;
}

void npamp_inet_stop_listening(struct npamp_sock *nsk)
{
	struct npamp_inet *inet = nsk->inet;

	lockdep_assert_held(&npamp_net(&nsk->sk)->lock);
	if (!inet || list_empty(&inet->listener))
		return;
	list_del_init(&inet->listener);
	remove_wait_queue(&inet->sock->wq.wait, &inet->events);
	/* This frees the port at once, which the file's release would do later. */
	kernel_sock_shutdown(inet->sock, SHUT_RDWR);
	npamp_handshake_cancel(nsk);
}

/* @nsk is closing, and has stopped listening.  After this no handshake can give it an end. */
void npamp_inet_release(struct npamp_sock *nsk)
{
	struct npamp_inet *inet = nsk->inet;

	if (!inet)
		return;
	if (inet->has_listened)
		cancel_delayed_work_sync(&inet->accept_work);
	mutex_lock(&inet->nn->lock);
	npamp_handshake_cancel(nsk);
	nsk->inet = NULL;
	mutex_unlock(&inet->nn->lock);
	npamp_inet_free(inet);
}
